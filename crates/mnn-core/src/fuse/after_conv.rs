//! The pattern that the rules for a convolution's result start from.

use mnn_core_api::op::Conv;
use mnn_core_api::{Node, Op};

use super::Editor;
use super::pipe::Pipe;
use crate::views;

/// An elementwise node that alone reads all of a convolution's result.
#[derive(Clone)]
pub(super) struct AfterConv {
    /// The convolution's position.
    pub producer: usize,
    /// Its node, with the elementwise node's output.
    pub node: Node,
    pub conv: Conv,
    /// Starts from the convolution's result, and has its axes.
    pub pipe: Pipe,
}

impl AfterConv {
    /// Each way to see the node at `index` like that, the latest convolution first.
    pub fn all(editor: &Editor<'_>, index: usize) -> Vec<Self> {
        let Some(consumer @ Node { op: Op::Elementwise(_), .. }) = editor.node(index) else {
            return Vec::new();
        };
        let through = |input| {
            let (producer, node) = editor.private_producer(consumer, input)?;
            let Op::Conv(conv) = &node.op else { return None };
            let (read, written) = (&consumer.inputs[input], &node.outputs[0]);
            views::same_elements(read, written).then_some(())?;
            let pipe = Pipe::of(consumer)?.starting_at(input)?.along(read, written)?;
            // Another writer may own the lanes that a convolution is free to overwrite.
            editor.producer(&pipe.output)?;
            let node = Node { outputs: vec![pipe.output.clone()], ..node.clone() };
            Some(Self { producer, node, conv: conv.clone(), pipe })
        };
        let mut all: Vec<_> = (0..consumer.inputs.len()).filter_map(through).collect();
        all.sort_by_key(|found| std::cmp::Reverse(found.producer));
        all
    }

    /// Replaces both nodes with `self.conv`.
    pub fn merge(self, editor: &mut Editor<'_>, consumer: usize) -> Option<()> {
        editor.merge(self.producer, consumer, self.into_node())
    }

    pub fn into_node(self) -> Node {
        Node { op: Op::Conv(self.conv), ..self.node }
    }
}
