//! Fuses the small layers after a global average with each other and with it, where that is faster.

use mnn_core_api::op::{Conv, PoolKind, Squeeze};
use mnn_core_api::{Node, Op};

use super::Editor;
use super::bottleneck::pointwise;
use crate::views;

/// Joins two layers.
pub(super) fn pair(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let last = layer(editor.node(index)?)?.clone();
    take_producer(editor, index, |before| {
        Some(Squeeze { hidden: Some(layer(before)?.clone()), last })
    })
}

/// Lets one layer or a pair take in the average before it.
pub(super) fn pool(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    let block = match &node.op {
        Op::Squeeze(block) if has_one_pixel(node) => (**block).clone(),
        _ => Squeeze { hidden: None, last: layer(node)?.clone() },
    };
    take_producer(editor, index, |before| {
        matches!(before.op, Op::GlobalPool(PoolKind::Average)).then_some(block)
    })
}

fn take_producer(
    editor: &mut Editor<'_>,
    index: usize,
    join: impl FnOnce(&Node) -> Option<Squeeze>,
) -> Option<()> {
    let node = editor.node(index)?;
    let (producer, before) = editor.private_producer(node, 0)?;
    views::same(&before.outputs[0], &node.inputs[0]).then_some(())?;
    let op = Op::Squeeze(Box::new(join(before)?));
    let fused = Node { op, inputs: before.inputs.clone(), ..node.clone() };
    editor.merge_if_faster(&[producer, index], index, fused)
}

fn has_one_pixel(node: &Node) -> bool {
    node.inputs[0].dims[1..3] == [1, 1]
}

fn layer(node: &Node) -> Option<&Conv> {
    pointwise(node).filter(|conv| has_one_pixel(node) && !conv.epilogue.residual)
}
