//! Ops on images, which are `[batch, height, width, channels]`.

use mnn_core::op::{Bottleneck, Conv, Filter, GridSample, Pool, PoolKind, Resample, Taps, Window};

use super::scalar::{activate, maximum};
use crate::array::Array;

/// The taps of output `position` along `axis` that meet an input, each with that input.
fn taps(conv: &Conv, axis: usize, position: usize, inputs: usize) -> Vec<(usize, usize)> {
    let Window { size, stride, dilation, pad } = conv.window;
    let meets = |&(tap, input): &(usize, usize)| {
        let (strided, plain) = if conv.transposed { (input, position) } else { (position, input) };
        strided * stride[axis] + tap * dilation[axis] == plain + pad[axis]
    };
    (0..size[axis])
        .flat_map(|tap| (0..inputs).map(move |input| (tap, input)))
        .filter(meets)
        .collect()
}

pub fn convolve(conv: &Conv, inputs: &[&Array], dims: &[usize]) -> Array {
    let (image, positions) = (inputs[0], conv.inputs());
    let optional = |position: Option<usize>| position.map(|position| inputs[position]);
    let widen = |values: Vec<f32>| values.into_iter().map(f64::from).collect::<Vec<_>>();
    let (weights, bias) = match &conv.filter {
        Filter::Constant { weights, bias } => (widen(weights.decode()), widen(bias.decode())),
        Filter::Runtime { .. } => {
            let bias = optional(positions.bias).map(|bias| bias.values.clone());
            (inputs[1].values.clone(), bias.unwrap_or(vec![0.0; conv.out_channels]))
        }
    };
    // Repeats of a channel come as a fifth axis.
    let dims_in = [&image.dims[..3], &[conv.in_channels]].concat();
    let image = &Array { dims: dims_in, values: image.values.clone() };
    let image = match optional(positions.gate) {
        Some(gate) => &Array::from_fn(&image.dims, |index| image.at(index) * gate.at(index)),
        None => image,
    };
    let (ins, outs) = (conv.in_channels / conv.groups, conv.out_channels / conv.groups);
    let [rows, columns] = [0, 1].map(|axis| {
        let taps = |position| taps(conv, axis, position, image.dims[axis + 1]);
        (0..dims[axis + 1]).map(taps).collect::<Vec<_>>()
    });

    Array::from_fn(dims, |index| {
        let (item, out) = (index[0], index[3]);
        let first = out / outs * ins;
        let mut sum = bias[out];
        for &(tap_y, y) in &rows[index[1]] {
            for &(tap_x, x) in &columns[index[2]] {
                let pixel = &image.values[image.position(&[item, y, x, first])..][..ins];
                for (channel, value) in pixel.iter().enumerate() {
                    let pair = match conv.transposed {
                        true => (first + channel) * outs + out % outs,
                        false => out * ins + channel,
                    };
                    sum += value
                        * weights[pair * conv.window.taps() + tap_y * conv.window.size[1] + tap_x];
                }
            }
        }
        let residual = optional(positions.residual).map_or(0.0, |residual| residual.at(index));
        activate(conv.epilogue.last, activate(conv.epilogue.first, sum) + residual)
    })
}

/// The output, then the means of its planes.
pub fn bottleneck(block: &Bottleneck, inputs: &[&Array], dims: &[usize]) -> [Array; 2] {
    let apply = |image: Array, conv: &Conv| {
        let plane = if conv.window == Window::POINT { &image.dims[..3] } else { &dims[..3] };
        let dims = [plane, &[conv.out_channels]].concat();
        convolve(conv, &[&[&image], &inputs[1..]].concat(), &dims)
    };
    let layers = block.expand.iter().chain([&block.depthwise]).chain(&block.project);
    let output = layers.fold(inputs[0].clone(), apply);
    let means = global_pool(PoolKind::Average, &output);
    [output, means]
}

/// The pooled values, then the positions of the maxima.
pub fn pool(pool: &Pool, image: &Array, dims: &[usize]) -> [Array; 2] {
    let Window { size, stride, pad, .. } = pool.window;
    let mut positions = Vec::new();
    let pooled = Array::from_fn(dims, |index| {
        let mut divisor = 1;
        let [rows, columns] = [0, 1].map(|axis| {
            let start = (index[axis + 1] * stride[axis]) as isize - pad[axis] as isize;
            let (window, len) = (start..start + size[axis] as isize, image.dims[axis + 1] as isize);
            let counted =
                -(pool.counted_before[axis] as isize)..len + pool.counted_after[axis] as isize;
            divisor *= window.clone().filter(|position| counted.contains(position)).count();
            let read = window.filter(|at| pool.kind == PoolKind::Max || (0..len).contains(at));
            read.map(|position| position.clamp(0, len - 1) as usize).collect::<Vec<_>>()
        });
        let pixels = rows.iter().flat_map(|&y| columns.iter().map(move |&x| (y, x)));
        let value = |(y, x): (usize, usize)| image.at(&[index[0], y, x, index[3]]);
        if pool.kind == PoolKind::Average {
            return pixels.map(value).sum::<f64>() / divisor.max(1) as f64;
        }
        let max = pixels.clone().map(value).fold(f64::NEG_INFINITY, maximum);
        let first = pixels.clone().find(|&pixel| value(pixel) == max || value(pixel).is_nan());
        positions.extend(first.map(|(y, x)| (y * image.dims[2] + x) as f64));
        max
    });
    [pooled, Array { dims: dims.to_vec(), values: positions }]
}

pub fn global_pool(kind: PoolKind, image: &Array) -> Array {
    let window = Window { size: [image.dims[1], image.dims[2]], ..Window::POINT };
    let whole = Pool { kind, window, counted_before: [0; 2], counted_after: [0; 2] };
    let [pooled, _] = pool(&whole, image, &[image.dims[0], 1, 1, image.dims[3]]);
    pooled
}

pub fn resample(resample: &Resample, image: &Array, dims: &[usize]) -> Array {
    let terms = |taps: &Taps, output: usize| {
        let term = |tap: usize| (taps.positions[tap] as usize, f64::from(taps.weights[tap]));
        (output * taps.count..(output + 1) * taps.count).map(term).collect::<Vec<_>>()
    };
    Array::from_fn(dims, |index| {
        blend(image, index, &terms(&resample.rows, index[1]), &terms(&resample.columns, index[2]))
    })
}

pub fn grid_sample(sample: GridSample, image: &Array, grid: &Array, dims: &[usize]) -> Array {
    Array::from_fn(dims, |index| {
        let [rows, columns] = [(1, 1), (0, 2)].map(|(component, axis)| {
            let unit = (grid.at(&[index[0], index[1], index[2], component]) + 1.0) / 2.0;
            let len = image.dims[axis] as f64;
            let centre = if sample.align_corners { unit * (len - 1.0) } else { unit * len - 0.5 };
            let (below, fraction) = (centre.floor(), centre - centre.floor());
            let terms = match sample.nearest {
                true => vec![((centre + 0.5).floor(), 1.0)],
                false => vec![(below, 1.0 - fraction), (below + 1.0, fraction)],
            };
            let read = terms.into_iter().filter(|(at, _)| sample.clamp || (0.0..len).contains(at));
            read.map(|(at, weight)| (at.clamp(0.0, len - 1.0) as usize, weight)).collect::<Vec<_>>()
        });
        blend(image, index, &rows, &columns)
    })
}

/// The weighted sum of some rows and columns, in the batch item and channel of `index`.
fn blend(image: &Array, index: &[usize], rows: &[(usize, f64)], columns: &[(usize, f64)]) -> f64 {
    let row = |y| -> f64 {
        columns.iter().map(|&(x, weight)| weight * image.at(&[index[0], y, x, index[3]])).sum()
    };
    rows.iter().map(|&(y, weight)| weight * row(y)).sum()
}
