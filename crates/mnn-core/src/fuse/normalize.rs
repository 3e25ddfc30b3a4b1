//! Moves a scale, a shift and an activation into the normalisation before them.
//!
//! Group normalisation is spelled with reshapes, which copy an image to planes and back. With its
//! rows cut into channels and pixels, it needs neither copy.

use mnn_core_api::op::{Activation, BinaryOp, MAX_RANK, Normalize, Stage};
use mnn_core_api::{Node, Op, Operand};

use super::copies::as_fast;
use super::pipe::{Pipe, other_input};
use super::source::before_copy;
use super::{Editor, dead_code};
use crate::views;

pub(super) fn absorb(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let consumer = editor.node(index)?;
    let pipe = Pipe::of(consumer)?;
    let (producer, mut node) = (0..consumer.inputs.len()).find_map(|input| {
        let (producer, node) = editor.private_producer(consumer, input)?;
        Some((producer, absorbed(node, pipe.clone().starting_at(input)?)?))
    })?;
    // A transposition is best left to a copy, unless it only undoes another.
    let mut bypassed = None;
    if !as_fast(&node.inputs[0], &node.outputs[0]) {
        let (copy, source) = source_of(editor, &node)?;
        as_fast(&source, &node.outputs[0]).then_some(())?;
        (bypassed, node.inputs[0]) = (Some(copy), source);
    }
    editor.merge(producer, index, node)?;
    bypassed.and_then(|copy| dead_code::remove(editor, copy));
    Some(())
}

/// `node`, if it is a normalisation that can do the work of `pipe`, which starts from its result.
fn absorbed(node: &Node, pipe: Pipe) -> Option<Node> {
    let Op::Normalize(settings @ Normalize { activation: Activation::Identity, .. }) = node.op
    else {
        return None;
    };
    let read = &pipe.inputs[0];
    views::same_elements(read, &node.outputs[0]).then_some(())?;
    let (mut node, mut settings) = cut_like(node.clone(), settings, read)?;
    let pipe = pipe.along(read, &node.outputs[0])?;

    let mut stages = pipe.stages.as_slice();
    if let ([_], [first, second, rest @ ..]) = (node.inputs.as_slice(), stages) {
        let affine = [other_input(*first, BinaryOp::Mul)?, other_input(*second, BinaryOp::Add)?];
        node.inputs.extend(affine.map(|input| pipe.inputs[input].clone()));
        stages = rest;
    }
    settings.activation = match *stages {
        [] => Activation::Identity,
        [Stage::Activate(activation)] => activation,
        _ => return None,
    };
    Some(Node { op: Op::Normalize(settings), outputs: vec![pipe.output], ..node })
}

/// The same normalisation, with no axis that spans two of `read`, another view of its result.
fn cut_like(mut node: Node, mut settings: Normalize, read: &Operand) -> Option<(Node, Normalize)> {
    while let Some((axis, inner)) = views::straddling_axis(&node.outputs[0], read) {
        let rank = Some(node.outputs[0].dims.len()).filter(|&rank| rank < MAX_RANK)?;
        settings.axes += usize::from(axis + settings.axes >= rank);
        for view in node.inputs.iter_mut().chain(&mut node.outputs) {
            views::cut_axis(view, axis, inner);
        }
    }
    Some((node, settings))
}

/// The copy that only makes the node's input, and that input where the copy reads it. Rows that
/// fill only parts of vectors there are faster in the copy.
fn source_of(editor: &Editor<'_>, node: &Node) -> Option<(usize, Operand)> {
    let (position, copy) = editor.private_producer(node, 0)?;
    let source = before_copy(copy, &node.inputs[0])?;
    let mut axes = source.dims.iter().zip(&source.strides);
    let fills = axes.any(|(dim, &stride)| stride == 1 && dim.is_multiple_of(source.dtype.lanes()));
    fills.then_some((position, source))
}
