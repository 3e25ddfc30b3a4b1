//! Lets a first convolution or a resize read its input where and how it is, usually as f32 planes.

use mnn_core_api::op::Conv;
use mnn_core_api::{Node, Op, Operand};

use super::pipe::changes_kind;
use super::{Editor, dead_code};
use crate::views;

/// Whether the input of `conv` need not be an image.
pub(super) fn is_stem(conv: &Conv) -> bool {
    conv.in_channels <= 4 && conv.groups == 1 && !conv.transposed && !conv.is_depthwise()
}

fn gains_nothing_from_an_image(node: &Node) -> bool {
    match &node.op {
        Op::Conv(conv) => is_stem(conv),
        Op::Resample(_) => node.outputs[0].image().is_none(),
        _ => false,
    }
}

/// Reads past the copy that makes the node's image. The last reader to do so removes it.
pub(super) fn read_in_place(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index).filter(|node| gains_nothing_from_an_image(node))?;
    let (producer, copy) = editor.producer(&node.inputs[0])?;
    let mut direct = node.clone();
    direct.inputs[0] = before_copy(copy, &node.inputs[0])?;
    editor.replace(vec![(index, direct)])?;
    dead_code::remove(editor, producer);
    Some(())
}

/// Where `copy`, if it is a plain one, reads the elements that it writes to `view`.
pub(super) fn before_copy(copy: &Node, view: &Operand) -> Option<Operand> {
    (matches!(copy.op, Op::Copy) && !changes_kind(copy)).then_some(())?;
    views::follow(&copy.outputs[0], &copy.inputs[0], view)
}
