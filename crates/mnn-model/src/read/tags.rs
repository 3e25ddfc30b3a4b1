//! The layout tags of tensors, as far as they are known without the sizes of the inputs.

use std::collections::{HashMap, HashSet};

use super::{Refusal, Result};
use crate::{GraphNode, Layout, LayoutSource, Operator};

#[derive(Default)]
pub(super) struct Tags {
    /// The tags that each tensor can have. There are several where ranks decide.
    possible: HashMap<usize, Vec<Layout>>,
    /// The constants without axes, which never pass their tag to a binary op's result.
    scalars: HashSet<usize>,
}

impl Tags {
    pub fn certain(&self, tensor: usize) -> Option<Layout> {
        if let [layout] = self.possible.get(&tensor)?[..] { Some(layout) } else { None }
    }

    pub fn add_input(&mut self, tensor: usize, layout: Layout) {
        self.possible.insert(tensor, vec![layout]);
    }

    /// Refuses what two op types mean on NC4HW4: Caffe's top-k, and a form for language models.
    pub fn add_node(&mut self, node: &GraphNode) -> Result<()> {
        let depends_on_tag =
            matches!(node.op, Operator::ArgExtreme { .. } | Operator::LayerNorm(_));
        if depends_on_tag && self.of_input(node, 0).contains(&Layout::Nc4hw4) {
            return Err(Refusal::Unsupported("on NC4HW4 data".to_owned()));
        }
        if matches!(&node.op, Operator::Constant(values, _) if values.tensor().dims().is_empty()) {
            self.scalars.extend(&node.outputs);
        }
        for (position, &output) in node.outputs.iter().enumerate() {
            let tags = match node.op.layout_source(position) {
                LayoutSource::Fixed(layout) => vec![layout],
                LayoutSource::Input(input) => self.of_input(node, input).to_vec(),
                LayoutSource::HigherRank => self.of_either_input(node),
            };
            self.possible.insert(output, tags);
        }
        Ok(())
    }

    fn of_input(&self, node: &GraphNode, position: usize) -> &[Layout] {
        node.inputs
            .get(position)
            .and_then(|input| self.possible.get(input))
            .map_or(&[], |tags| tags)
    }

    fn of_either_input(&self, node: &GraphNode) -> Vec<Layout> {
        let has_scalar = node.inputs.get(1).is_some_and(|second| self.scalars.contains(second));
        let second = if has_scalar { &[] } else { self.of_input(node, 1) };
        let is_possible =
            |tag: &Layout| self.of_input(node, 0).contains(tag) || second.contains(tag);
        [Layout::Nchw, Layout::Nhwc, Layout::Nc4hw4].into_iter().filter(is_possible).collect()
    }
}
