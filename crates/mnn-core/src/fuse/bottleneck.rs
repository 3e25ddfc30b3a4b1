//! Fuses a depthwise convolution with the pointwise ones around it, where that is faster.

use mnn_core_api::op::{Bottleneck, Conv, Filter, PoolKind, Window};
use mnn_core_api::{Node, Op};

use super::Editor;
use crate::views;

/// Takes in the pointwise convolution before a depthwise one, and a global average after it.
pub(super) fn expand(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    let mut block = lone_depthwise(node)?;
    let (producer, before) = editor.private_producer(node, 0)?;
    views::same(&before.outputs[0], &node.inputs[0]).then_some(())?;
    block.expand = Some(pointwise(before).filter(|conv| !conv.epilogue.residual)?.clone());

    let is_average = |reader: &Node| {
        matches!(reader.op, Op::GlobalPool(PoolKind::Average))
            && views::same(&reader.inputs[0], &node.outputs[0])
    };
    let readers = editor.users(node.outputs[0].storage).readers.iter();
    let pool = readers
        .filter_map(|&at| Some((at, editor.node(at)?)))
        .find(|(_, reader)| is_average(reader));
    block.pooled = pool.is_some();

    let mut fused =
        Node { op: Op::Bottleneck(block), inputs: before.inputs.clone(), ..node.clone() };
    fused.outputs.extend(pool.map(|(_, pool)| pool.outputs[0].clone()));
    let parts: Vec<_> = [producer, index].into_iter().chain(pool.map(|(at, _)| at)).collect();
    editor.merge_if_faster(&parts, index, fused)
}

/// Takes in the pointwise convolution after a depthwise one.
pub(super) fn project(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    let conv = pointwise(node)?;
    let (producer, before) = editor.private_producer(node, 0)?;
    views::same(&before.outputs[0], &node.inputs[0]).then_some(())?;
    let mut block = match &before.op {
        Op::Bottleneck(block) if block.project.is_none() => block.clone(),
        _ => lone_depthwise(before)?,
    };
    block.project = Some(conv.clone());

    let mut fused = Node { op: Op::Bottleneck(block), ..node.clone() };
    fused.inputs[0] = before.inputs[0].clone();
    editor.merge_if_faster(&[producer, index], index, fused)
}

fn plain_conv(node: &Node) -> Option<&Conv> {
    match &node.op {
        Op::Conv(
            conv @ Conv { transposed: false, gated: false, filter: Filter::Constant { .. }, .. },
        ) => Some(conv),
        _ => None,
    }
}

pub(super) fn pointwise(node: &Node) -> Option<&Conv> {
    let same_pixels = || node.inputs[0].dims[..3] == node.outputs[0].dims[..3];
    plain_conv(node)
        .filter(|conv| conv.window == Window::POINT && conv.groups == 1 && same_pixels())
}

fn lone_depthwise(node: &Node) -> Option<Box<Bottleneck>> {
    let depthwise =
        plain_conv(node).filter(|conv| conv.is_depthwise() && !conv.epilogue.residual)?.clone();
    Some(Box::new(Bottleneck { expand: None, depthwise, project: None, pooled: false }))
}
