//! The creator of sampling at given coordinates.

use mnn_core_api::{Execution, Node, Op, Slot};
use mnn_kernels::{GridSample, GridSampleParams};

use super::layout::{DST, Layout, SRC, simplified};
use super::strips::{Cut, thread_per_point};
use crate::choices::candidate;
use crate::launch::Gpu;

const GRID: usize = 1;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let (Op::GridSample(op), [input, grid], [output]) = (&node.op, &*node.inputs, &*node.outputs)
    else {
        return None;
    };
    let layout = Layout::new(gpu, &output.dims, [Some(input), Some(grid), None, Some(output)])?;
    let layout = layout.of_node(gpu, node);
    let [batch, mut rows, mut columns, mut channels] = *layout.axes.as_slice() else { return None };
    (rows.strides[SRC], columns.strides[SRC], channels.strides[GRID]) = (0, 0, 0);
    let channels = layout.lone_lane().filter(|_| channels.size == 1).unwrap_or(channels);
    let rest = simplified(&[batch, rows, columns], DST);
    let cut = Cut::new(gpu, &layout, channels, &rest);
    let planar = rest.first().is_some_and(|pixels| pixels.reach(DST) < channels.reach(DST));
    let params = GridSampleParams {
        views: layout.views(),
        strips: cut.strips(),
        height: *input.dims.get(1)? as i32,
        width: *input.dims.get(2)? as i32,
        row_stride: input.strides[1] as i32,
        column_stride: input.strides[2] as i32,
        coordinate_stride: *grid.strides.get(3)? as i32,
        nearest: op.nearest.into(),
        clamps: op.clamp.into(),
        align_corners: op.align_corners.into(),
        points: if planar { cut.tiled_space(&rest, 0) } else { cut.space(&rest) },
    };
    let spec = GridSample::new(gpu.half(), channels.size);
    let launch = thread_per_point(gpu, params.points.count());
    let step =
        gpu.step(spec, &params, launch, &[Slot::Input(0), Slot::Input(1), Slot::Output(0)])?;
    Some(Box::new(candidate(vec![step], "")))
}
