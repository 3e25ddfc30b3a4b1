//! Ops along the last axes.

use mnn_core::op::{CumSum, Normalize, Reduce, Reduction, TopK};

use super::scalar::{activate, maximum, minimum};
use crate::array::Array;

fn rows(input: &Array, axes: usize) -> impl Iterator<Item = &[f64]> {
    input.values.chunks(input.dims.iter().rev().take(axes).product())
}

fn map_rows(input: &Array, axes: usize, dims: &[usize], map: impl Fn(&[f64]) -> Vec<f64>) -> Array {
    Array { dims: dims.to_vec(), values: rows(input, axes).flat_map(map).collect() }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let len = values.len() as f64;
    values.sum::<f64>() / len
}

pub fn reduce(Reduce { reduction, axes }: Reduce, input: &Array, ints: bool) -> Array {
    map_rows(input, axes, &input.dims[..input.dims.len() - axes], |row| {
        let values = || row.iter().copied();
        let max = values().fold(f64::NEG_INFINITY, maximum);
        let min = values().fold(f64::INFINITY, minimum);
        let find = |best| values().take_while(|&x| x != best && !x.is_nan()).count() as f64;
        let value = match reduction {
            Reduction::Sum => values().sum(),
            Reduction::Mean => mean(values()),
            Reduction::Product if ints => {
                values().fold(1, |a, b| (b as i32).wrapping_mul(a)).into()
            }
            Reduction::Product => values().product(),
            Reduction::Max => max,
            Reduction::Min => min,
            Reduction::ArgMax => find(max),
            Reduction::ArgMin => find(min),
        };
        vec![if ints { value.trunc() } else { value }]
    })
}

pub fn concat(parts: &[&Array]) -> Array {
    let (mut dims, last) = (parts[0].dims.clone(), parts[0].dims.len() - 1);
    dims[last] = parts.iter().map(|part| part.dims[last]).sum();
    let row = |row: usize| {
        parts.iter().flat_map(move |part| &part.values[row * part.dims[last]..][..part.dims[last]])
    };
    Array { values: (0..dims[..last].iter().product()).flat_map(row).copied().collect(), dims }
}

pub fn softmax(input: &Array) -> Array {
    map_rows(input, 1, &input.dims, |row| {
        let max = row.iter().copied().fold(f64::NEG_INFINITY, maximum);
        let sum: f64 = row.iter().map(|x| (x - max).exp()).sum();
        row.iter().map(|x| (x - max).exp() / sum).collect()
    })
}

pub fn normalize(settings: Normalize, inputs: &[&Array]) -> Array {
    let Normalize { axes, epsilon, centred, activation } = settings;
    let normalized = map_rows(inputs[0], axes, &inputs[0].dims, |row| {
        let centre = if centred { mean(row.iter().copied()) } else { 0.0 };
        let variance = mean(row.iter().map(|x| (x - centre).powi(2)));
        row.iter().map(|x| (x - centre) / (variance + f64::from(epsilon)).sqrt()).collect()
    });
    Array::from_fn(&normalized.dims, |i| match inputs {
        [_, scale, shift] => activate(activation, normalized.at(i) * scale.at(i) + shift.at(i)),
        _ => activate(activation, normalized.at(i)),
    })
}

/// The values, then their positions.
pub fn top_k(TopK { largest }: TopK, input: &Array, dims: &[usize]) -> [Array; 2] {
    let best = |row: &[f64]| {
        let mut order: Vec<usize> = (0..row.len()).collect();
        let key = |i: usize| (row[i].is_nan(), if row[i].is_nan() { 0.0 } else { row[i] });
        order.sort_by(|&a, &b| {
            let (first, second) = if largest { (b, a) } else { (a, b) };
            key(first).partial_cmp(&key(second)).expect("no key is NaN")
        });
        order.into_iter().take(dims[dims.len() - 1])
    };
    [
        map_rows(input, 1, dims, |row| best(row).map(|position| row[position]).collect()),
        map_rows(input, 1, dims, |row| best(row).map(|position| position as f64).collect()),
    ]
}

pub fn cumsum(CumSum { exclusive }: CumSum, input: &Array) -> Array {
    map_rows(input, 1, &input.dims, |row| {
        (0..row.len()).map(|i| row[..i + usize::from(!exclusive)].iter().sum()).collect()
    })
}

fn resolve(index: f64, len: usize) -> Option<usize> {
    let index = if index < 0.0 { index + len as f64 } else { index };
    (0.0..len as f64).contains(&index).then_some(index as usize)
}

pub fn gather(data: &Array, indices: &Array) -> Array {
    let pick = |(row, &index): (&[f64], &f64)| resolve(index, row.len()).map_or(0.0, |i| row[i]);
    let values = rows(data, 1).zip(&indices.values).map(pick).collect();
    Array { dims: indices.dims.clone(), values }
}

/// An axis of size 1 of `before` takes all the updates along it, and keeps the last.
pub fn scatter(updates: &Array, indices: &Array, before: &Array) -> Array {
    let mut output = before.clone();
    let starts = Array::from_fn(&updates.dims, |index| {
        let own = index.iter().zip(&before.dims).map(|(&index, &dim)| index.min(dim - 1));
        before.position(&own.chain([0]).collect::<Vec<_>>()) as f64
    });
    for ((&start, &index), &update) in
        starts.values.iter().zip(&indices.values).zip(&updates.values)
    {
        if let Some(index) = resolve(index, before.dims[updates.dims.len()]) {
            output.values[start as usize + index] = update;
        }
    }
    output
}

pub fn matmul(left: &Array, right: &Array, dims: &[usize]) -> Array {
    let (depth, width) = (left.dims[dims.len() - 1], dims[dims.len() - 1]);
    let lefts = rows(left, 2).zip(rows(right, 2));
    let values = lefts.flat_map(|(left, right)| {
        left.chunks(depth).flat_map(move |row| {
            (0..width)
                .map(move |column| (0..depth).map(|k| row[k] * right[k * width + column]).sum())
        })
    });
    Array { dims: dims.to_vec(), values: values.collect() }
}
