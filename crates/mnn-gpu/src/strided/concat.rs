//! The creator of concatenations that take one pass.

use mnn_core_api::{DataType, Execution, Node, Operand, Slot};
use mnn_kernels::{Concat, ConcatParams, strip_lanes};

use super::layout::{Axis, DST, Layout, simplified, take_first};
use super::strips::{Cut, thread_per_point};
use crate::choices::candidate;
use crate::launch::Gpu;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let ([first, second, third @ ..], [output]) = (&*node.inputs, &*node.outputs) else {
        return None;
    };
    let operands = [Some(first), Some(second), third.first(), Some(output)];
    let layout = Layout::new(gpu, &output.dims, operands)?.of_node(gpu, node);
    let (&row, outer) = layout.axes.split_last()?;
    let length = |part: &Operand| part.dims.last().map_or(0, |&length| length as i32);
    let ends = [1, 2, 3, 3].map(|parts| node.inputs.iter().take(parts).map(length).sum());
    if third.len() > 1 || ends[2] != row.size as i32 || layout.types.contains(&DataType::I32) {
        return None;
    }

    let (lanes, mut rest) = (strip_lanes(gpu.half()), simplified(outer, DST));
    let interleaves = !row.size.is_multiple_of(lanes)
        && rest.first().is_some_and(|rows| row.continues_into(rows, DST));
    let rows = if interleaves { take_first(&mut rest) } else { Axis::UNIT };
    let stored = Axis { size: row.size * rows.size, strides: [0, 0, 0, row.strides[DST]] };
    let cut = Cut::adjacent(gpu, stored).filling(&layout, &rest);
    let params = ConcatParams {
        views: layout.views(),
        strips: cut.strips(),
        ends,
        row_length: row.size.into(),
        inner_strides: row.strides_of(1),
        outer_strides: rows.strides_of(1),
        interleaves: interleaves.into(),
        points: cut.space(&rest),
    };
    // The first input stands in for a third that is absent.
    let inputs = [0, 1, 2 * third.len()].map(Slot::Input);
    let slots = [&inputs[..], &[Slot::Output(0)]].concat();
    let grid = thread_per_point(gpu, params.points.count());
    Some(Box::new(candidate(vec![gpu.step(Concat { lanes }, &params, grid, &slots)?], "")))
}
