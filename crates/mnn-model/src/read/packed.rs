//! Which tensors can be tagged NC4HW4. On those, a few op types mean something else.

use std::collections::HashSet;

use super::{Refusal, Result};
use crate::{GraphNode, Layout, LayoutSource, Operator};

#[derive(Default)]
pub(super) struct PackedTensors(HashSet<usize>);

impl PackedTensors {
    pub fn add_input(&mut self, tensor: usize, layout: Layout) {
        self.0.extend((layout == Layout::Nc4hw4).then_some(tensor));
    }

    /// Refuses Caffe's `ArgMax`, which is a top-k, and the `LayerNorm` of language models.
    pub fn add_node(&mut self, node: &GraphNode) -> Result<()> {
        let is_packed =
            |input| node.inputs.get(input).is_some_and(|tensor| self.0.contains(tensor));
        if matches!(node.op, Operator::ArgExtreme { .. } | Operator::LayerNorm(_)) && is_packed(0) {
            return Err(Refusal::Unsupported("on NC4HW4 data".to_owned()));
        }
        let stays_packed = |&(position, _): &(usize, _)| match node.op.layout_source(position) {
            LayoutSource::Fixed(layout) => layout == Layout::Nc4hw4,
            LayoutSource::Input(input) => is_packed(input),
            // Ranks are not known yet.
            LayoutSource::HigherRank => is_packed(0) || is_packed(1),
        };
        let packed: Vec<_> = node.outputs.iter().enumerate().filter(stays_packed).collect();
        self.0.extend(packed.into_iter().map(|(_, tensor)| tensor));
        Ok(())
    }
}
