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
    /// Its node, with the output that it is to write.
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
            let pipe = || Pipe::of(consumer)?.starting_at(input);
            let mut found = Self::behind(editor, consumer, input, pipe)?;
            // Another writer may own the lanes that a convolution is free to overwrite.
            editor.producer(&found.pipe.output)?;
            found.node.outputs = vec![found.pipe.output.clone()];
            Some(found)
        };
        let mut all: Vec<_> = (0..consumer.inputs.len()).filter_map(through).collect();
        all.sort_by_key(|found| std::cmp::Reverse(found.producer));
        all
    }

    /// The convolution whose whole result only that input of `reader` reads, still with its own
    /// output. `pipe` has the axes of that input.
    pub fn behind(
        editor: &Editor<'_>,
        reader: &Node,
        input: usize,
        pipe: impl FnOnce() -> Option<Pipe>,
    ) -> Option<Self> {
        let (producer, node) = editor.private_producer(reader, input)?;
        let Op::Conv(conv) = &node.op else { return None };
        let (read, written) = (&reader.inputs[input], &node.outputs[0]);
        views::same_elements(read, written).then_some(())?;
        let pipe = pipe()?.along(read, written)?;
        Some(Self { producer, node: node.clone(), conv: conv.clone(), pipe })
    }

    /// Replaces both nodes with `self.conv`.
    pub fn merge(self, editor: &mut Editor<'_>, consumer: usize) -> Option<()> {
        editor.merge(self.producer, consumer, self.into_node())
    }

    pub fn into_node(self) -> Node {
        Node { op: Op::Conv(self.conv), ..self.node }
    }
}
