//! Lets a dense convolution apply the gate of a squeeze-and-excitation block as it loads.

use mnn_core_api::op::{BinaryOp, Conv};
use mnn_core_api::{Node, Op};

use super::Editor;
use super::pipe::{Pipe, other_input};
use crate::views;

pub(super) fn absorb(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    let Op::Conv(conv @ Conv { groups: 1, transposed: false, gated: false, .. }) = &node.op else {
        return None;
    };
    let (producer, product) = editor.private_producer(node, 0)?;
    let pipe = Pipe::of(product)?.along(&product.outputs[0], &node.inputs[0])?;
    let [stage] = pipe.stages[..] else { return None };
    let other = other_input(stage, BinaryOp::Mul)?;
    let (a, b) = (&pipe.inputs[0], &pipe.inputs[other]);
    let (image, gate) =
        [(a, b), (b, a)].into_iter().find(|(_, gate)| gate.strides[1..3] == [0, 0])?;

    let conv = Conv { gated: true, ..conv.clone() };
    let mut inputs = node.inputs.clone();
    inputs[0] = image.clone();
    inputs.insert(conv.inputs().gate?, views::slice(&views::slice(gate, 1, 0..1), 2, 0..1));
    let fused = Node { op: Op::Conv(conv), inputs, ..node.clone() };
    editor.merge(producer, index, fused)
}
