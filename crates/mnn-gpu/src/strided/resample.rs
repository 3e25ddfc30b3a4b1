//! The creator of resizes.

use mnn_core_api::op::Taps;
use mnn_core_api::{Candidate, Constants, Execution, Node, Op, Slot};
use mnn_kernels::{Resample, ResampleParams, strip_lanes};

use super::layout::{DST, Layout, SRC};
use crate::choices::{candidate, choices, with_constants};
use crate::launch::{Gpu, Grid};

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let down = launch(node, gpu, true)?;
    let Some(image) = gpu.image(&node.inputs[0]) else { return Some(Box::new(down)) };
    let mut candidates = vec![launch(node, gpu, false)?];
    // A strip of so few channels would be mostly empty, unless it is stored as one vector.
    if 2 * image.channels < strip_lanes(gpu.half()) && !node.owns_vectors {
        candidates.clear();
    }
    Some(choices(down, move |_| candidates.clone()))
}

/// With strips that run `down` the rows, or else along the channels of an image.
fn launch(node: &Node, gpu: &Gpu, down: bool) -> Option<Candidate> {
    let (Op::Resample(op), [input], [output]) = (&node.op, &*node.inputs, &*node.outputs) else {
        return None;
    };
    let layout = Layout::new(gpu, &output.dims, [Some(input), None, None, Some(output)])?;
    let layout = layout.of_node(gpu, node);
    let [batch, rows, columns, channels] = *layout.axes.as_slice() else { return None };
    let [_, height, width, _] = *input.dims else { return None };
    let taps = op.rows.count.max(op.columns.count);
    let spec = Resample::new(gpu.half(), taps, down);
    let unit = if down { 1 } else { spec.lanes };

    let distance = |axis: usize| (input.strides[axis] / unit as isize) as i32;
    let table = [
        terms(&op.rows, taps, [height, rows.size], distance(1))?,
        terms(&op.columns, taps, [width, columns.size], distance(2))?,
    ]
    .concat();

    let channels = layout.lone_lane().filter(|_| channels.size == 1).unwrap_or(channels);
    let fills = !down && layout.fills(&channels, &[batch, rows, columns]);
    let (strips, row_steps) = (channels.size.div_ceil(unit), rows.size.div_ceil(spec.rows));
    let columns_first = columns.reach(DST) < channels.reach(DST);
    let [inner, outer] =
        if columns_first { [columns.size, strips] } else { [strips, columns.size] };
    let mut views = layout.views();
    views.origins[SRC] /= unit as i32;
    let params = ResampleParams {
        views,
        inner: inner.into(),
        outer: outer.into(),
        row_steps: row_steps.into(),
        src_strides: [distance(0), 0, 0, if down { distance(3) } else { 1 }],
        dst_strides: [batch, rows, columns, channels].map(|axis| axis.strides[DST] as i32),
        batch: batch.size as i32,
        rows: rows.size as i32,
        stored_channels: if fills { strips * unit } else { channels.size } as i32,
        columns_first: columns_first.into(),
    };
    let threads = batch.size * row_steps * columns.size * strips;
    let grid = Grid::covering(threads, gpu.target.limits.max_group_size.min(256));
    let slots = [Slot::Input(0), Slot::Constants(0), Slot::Output(0)];
    let step = gpu.step(spec, &params, grid, &slots)?;
    let table =
        Constants::new(("resample", table.clone()), move || bytemuck::cast_slice(&table).to_vec());
    Some(with_constants(candidate(vec![step], ""), table))
}

/// `count` pairs of a distance and a weight's bits per output. Fewer terms are repeated with a share
/// of their weight, because a term of weight 0 would turn an infinity into NaN. `None` if the taps
/// do not lead from `src_len` to `dst_len` positions.
fn terms(
    taps: &Taps,
    count: usize,
    [src_len, dst_len]: [usize; 2],
    stride: i32,
) -> Option<Vec<[i32; 2]>> {
    let copies = count.checked_div(taps.count).filter(|_| matches!(count, 1 | 2 | 4))?;
    taps.positions.iter().all(|&position| (position as usize) < src_len).then_some(())?;
    let term = |(&position, &weight): (&u32, &f32)| {
        let share = weight / copies as f32;
        std::iter::repeat_n([position as i32 * stride, share.to_bits() as i32], copies)
    };
    let terms: Vec<_> = taps.positions.iter().zip(&taps.weights).flat_map(term).collect();
    (terms.len() == dst_len * count).then_some(terms)
}
