//! Cutting a node into parts when one binding cannot cover its tensors, or one submission its work.

use std::ops::Range;

use mnn_core_api::op::{Argument, BinaryOp, Chain, PoolKind, Scalar, Stage, Window};
use mnn_core_api::{Node, Op, Operand, StorageId};

use super::work;
use crate::program::{Program, Storage};
use crate::views;

/// A node that needs more parts than this is refused.
const MAX_PARTS: usize = 4096;

/// A node is halved for its work's sake at most this often, which keeps absurd ones quick to plan.
const MAX_HALVINGS: u32 = 8;

/// Splits the nodes that have more than `most` work, where `can_run` accepts the parts.
pub(super) fn by_work(program: &mut Program, most: u64, can_run: &dyn Fn(&Node) -> bool) {
    let mut waiting: Vec<_> = program.nodes.drain(..).rev().map(|node| (node, 0)).collect();
    while let Some((node, halvings)) = waiting.pop() {
        if halvings < MAX_HALVINGS
            && work::total(&node) > most
            && let Some(halves) = node.outputs.first().and_then(|output| halves(&node, output))
            && halves.iter().all(can_run)
        {
            waiting.extend(halves.into_iter().rev().map(|half| (half, halvings + 1)));
        } else {
            program.nodes.push(node);
        }
    }
}

/// Splits the nodes that need it and allow it. Choosing reports the others.
pub(super) fn to_fit(program: &mut Program, binding_limit: usize) {
    if program.storages.iter().any(|storage| storage.bytes > binding_limit) {
        let nodes = std::mem::take(&mut program.nodes).into_iter();
        let split = |node| parts(&node, binding_limit, &mut program.storages).unwrap_or(vec![node]);
        program.nodes = nodes.flat_map(split).collect();
    }
}

/// Whether the node's operands each fit a binding, or those of its parts would.
pub(super) fn can_fit(node: &Node, binding_limit: usize) -> bool {
    too_large(node, binding_limit).is_none()
        || parts(node, binding_limit, &mut Vec::new()).is_some()
}

fn too_large(node: &Node, limit: usize) -> Option<&Operand> {
    node.inputs.iter().chain(&node.outputs).find(|view| views::window(view).len() > limit)
}

/// What passes between the parts is added to `storages`.
fn parts(node: &Node, limit: usize, storages: &mut Vec<Storage>) -> Option<Vec<Node>> {
    let (mut fitting, mut waiting) = (Vec::new(), vec![node.clone()]);
    while let Some(node) = waiting.pop() {
        match too_large(&node, limit) {
            Some(large) => match halves(&node, large) {
                Some(halves) => waiting.extend(halves.into_iter().rev()),
                None => waiting.extend(pooled_halves(&node, storages)?.into_iter().rev()),
            },
            None if fitting.len() < MAX_PARTS => fitting.push(node),
            None => return None,
        }
    }
    Some(fitting)
}

/// Two nodes that each touch less of `large`.
fn halves(node: &Node, large: &Operand) -> Option<[Node; 2]> {
    let reach = |&axis: &usize| (large.dims[axis] - 1) * large.strides[axis].unsigned_abs();
    let independent = (0..independent_axes(node).min(large.dims.len()))
        .filter(|axis| reach(axis) > 0 && node.outputs[0].dims[*axis] > 1)
        .max_by_key(reach);
    let axis =
        independent.or_else(|| (1..3).find(|&axis| node.outputs[0].dims.get(axis) > Some(&1)))?;
    let len = node.outputs[0].dims[axis];
    let part = |range| match independent {
        Some(_) => Some(independent_part(node, axis, range)),
        None => window_part(node, axis, range),
    };
    Some([part(0..len / 2)?, part(len / 2..len)?])
}

/// A global pool of one image, as a pool of each half and a node that combines the two.
fn pooled_halves(node: &Node, storages: &mut Vec<Storage>) -> Option<[Node; 3]> {
    let Op::GlobalPool(kind) = node.op else { return None };
    let (input, output) = (&node.inputs[0], &node.outputs[0]);
    let axis = (1..3).find(|&axis| input.dims[axis] > 1)?;
    let (len, cut) = (input.dims[axis], input.dims[axis] / 2);
    let [first, second] = [0..cut, cut..len].map(|range| {
        let result = Operand::padded(StorageId(storages.len()), output.dtype, &output.dims);
        storages.push(Storage {
            dtype: result.dtype,
            bytes: result.storage_bytes(),
            channels: None,
            constant: None,
        });
        Node {
            inputs: vec![views::slice(input, axis, range)],
            outputs: vec![result],
            ..node.clone()
        }
    });

    let with_second = |op| Stage::Binary(op, Argument::Input(1));
    let times = |above: usize, below: usize| {
        Stage::Binary(BinaryOp::Mul, Argument::Scalar(Scalar::Float(above as f32 / below as f32)))
    };
    let stages = match kind {
        PoolKind::Max => vec![with_second(BinaryOp::Max)],
        PoolKind::Average => {
            vec![times(cut, len - cut), with_second(BinaryOp::Add), times(len - cut, len)]
        }
    };
    let inputs = [&first.outputs[..], &second.outputs].concat();
    Some([first, second, Node { op: Op::Elementwise(Chain { stages }), inputs, ..node.clone() }])
}

/// How many leading axes every operand shares, with no element depending on another position.
fn independent_axes(node: &Node) -> usize {
    let rank = node.outputs[0].dims.len();
    match &node.op {
        Op::Copy | Op::Elementwise(_) | Op::Reduce(_) | Op::Gather => rank,
        Op::Concat | Op::Softmax | Op::TopK(_) | Op::CumSum(_) => rank.saturating_sub(1),
        Op::Normalize(normalize) => rank.saturating_sub(normalize.axes),
        Op::MatMul => rank.saturating_sub(2),
        Op::Conv(_)
        | Op::Bottleneck(_)
        | Op::Squeeze(_)
        | Op::Pool(_)
        | Op::GlobalPool(_)
        | Op::Resample(_)
        | Op::GridSample(_) => 1,
        _ => 0,
    }
}

fn independent_part(node: &Node, axis: usize, range: Range<usize>) -> Node {
    let filter = match &node.op {
        Op::Conv(conv) => [conv.inputs().weights, conv.inputs().bias],
        _ => [None; 2],
    };
    let mut part = node.clone();
    let output = &node.outputs[0];
    part.owns_vectors &= output.strides[axis].unsigned_abs().is_multiple_of(output.dtype.lanes());
    let inputs = part.inputs.iter_mut().enumerate().filter(|(i, _)| !filter.contains(&Some(*i)));
    for view in inputs.map(|(_, view)| view).chain(&mut part.outputs) {
        *view = views::slice(view, axis, range.clone());
    }
    part
}

/// The output rows or columns `range` of a convolution or pool, with the inputs under them.
fn window_part(node: &Node, axis: usize, range: Range<usize>) -> Option<Node> {
    let mut part = node.clone();
    let (window, residual): (&mut Window, _) = match &mut part.op {
        Op::Conv(conv) if !conv.transposed => {
            let residual = conv.inputs().residual;
            (&mut conv.window, residual)
        }
        // Positions would count from the start of the part.
        Op::Pool(pool) if node.outputs.len() == 1 => (&mut pool.window, None),
        _ => return None,
    };
    let along = axis - 1;
    let (stride, pad) = (window.stride[along], window.pad[along]);
    let extent = (window.size[along] - 1) * window.dilation[along] + 1;
    let start = (range.start * stride).saturating_sub(pad);
    let end =
        ((range.end - 1) * stride + extent).saturating_sub(pad).min(node.inputs[0].dims[axis]);
    window.pad[along] = pad.saturating_sub(range.start * stride);

    part.inputs[0] = views::slice(&node.inputs[0], axis, (start < end).then_some(start..end)?);
    part.outputs[0] = views::slice(&node.outputs[0], axis, range.clone());
    if let Some(residual) = residual {
        part.inputs[residual] = views::slice(&node.inputs[residual], axis, range);
    }
    // A lone pixel passes for an image, whatever lies next to it.
    let images = |node: &Node| [&node.inputs[0], &node.outputs[0]].map(|it| it.image().is_some());
    (images(&part) == images(node)).then_some(part)
}
