//! Ops that turn each row into another: softmax, normalisation, running sums and top-k.

use std::cmp::Ordering;

use bytemuck::{Pod, cast_slice_mut};
use mnn_core_api::op::{CumSum, Normalize, TopK};
use mnn_core_api::{DataType, Operand, Result};

use crate::activation::{activate, exp};
use crate::operands::{Input, Operands};
use crate::parallel::{Part, with_buffer};
use crate::simd::{map, zip};
use crate::view::View;

pub(crate) fn softmax(operands: Operands) -> Result<()> {
    map_rows(operands, 1, |_, row: &mut [f32], _| {
        let max = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        map(row, move |x| exp(x - max));
        let scale = sum(row, |x| x).recip() as f32;
        map(row, move |x| x * scale);
    })
}

pub(crate) fn normalize(normalize: Normalize, operands: Operands) -> Result<()> {
    let viewed = |input: Input<'_, f32>| View::new(input.operand);
    let mut affine = None;
    if operands.node.inputs.len() > 1 {
        let (scale, shift) = (operands.input(1)?, operands.input(2)?);
        affine = Some(((scale.storage, viewed(scale)), (shift.storage, viewed(shift))));
    }
    map_rows(operands, normalize.axes, |first, row: &mut [f32], spare| {
        let len = row.len() as f64;
        let mean = if normalize.centred { sum(row, |x| x) / len } else { 0.0 };
        let variance = sum(row, |x| (x - mean) * (x - mean)) / len;
        let factor = (variance + f64::from(normalize.epsilon)).sqrt().recip();
        map(row, move |x| ((f64::from(x) - mean) * factor) as f32);
        if let Some(((scales, scale_view), (shifts, shift_view))) = &affine {
            scale_view.cursor(first).read(scales, spare);
            zip(row, spare, |x, scale| x * scale);
            shift_view.cursor(first).read(shifts, spare);
            zip(row, spare, |x, shift| x + shift);
        }
        activate(normalize.activation, row);
    })
}

pub(crate) fn cumsum(CumSum { exclusive }: CumSum, operands: Operands) -> Result<()> {
    if operands.input::<u32>(0)?.operand.dtype == DataType::I32 {
        return map_rows(operands, 1, |_, row: &mut [i32], _| {
            row.iter_mut().fold(0, |before: i32, value| {
                let after = before.wrapping_add(*value);
                *value = if exclusive { before } else { after };
                after
            });
        });
    }
    map_rows(operands, 1, |_, row: &mut [f32], _| {
        row.iter_mut().fold(0.0, |before, value| {
            let after = before + f64::from(*value);
            *value = if exclusive { before } else { after } as f32;
            after
        });
    })
}

pub(crate) fn top_k(top_k: TopK, operands: Operands) -> Result<()> {
    if operands.input::<u32>(0)?.operand.dtype == DataType::I32 {
        return select(top_k, operands, i32::cmp);
    }
    select(top_k, operands, |a: &f32, b| {
        a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
    })
}

fn select<T: Pod>(
    TopK { largest }: TopK,
    mut operands: Operands,
    ascending: impl Fn(&T, &T) -> Ordering,
) -> Result<()> {
    let input = operands.input::<T>(0)?;
    let (values, positions) = (operands.next_output::<T>()?, operands.next_output::<u32>()?);
    let len = row_len(input.operand, 1);
    let kept = row_len(values.operand, 1).min(len);
    let views = [input.operand, values.operand, positions.operand].map(View::new);
    let [mut reader, mut value_writer, mut position_writer] = views.each_ref().map(|v| v.cursor(0));
    let (mut values, mut positions) = (Part::whole(values.storage), Part::whole(positions.storage));

    with_buffer(2 * len, |buffer| {
        let (row, order) = buffer.split_at_mut(len);
        let (row, order): (&mut [T], &mut [u32]) = (cast_slice_mut(row), cast_slice_mut(order));
        for _ in 0..views[0].len() / len {
            reader.read(input.storage, row);
            order.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
            let rank = |a: &u32, b: &u32| {
                let ordering = ascending(&row[*a as usize], &row[*b as usize]);
                if largest { ordering.reverse() } else { ordering }.then(a.cmp(b))
            };
            order.select_nth_unstable_by(kept - 1, rank);
            order[..kept].sort_unstable_by(rank);
            position_writer.write(&mut positions, &order[..kept]);
            for &position in &order[..kept] {
                value_writer.write(&mut values, &[row[position as usize]]);
            }
        }
    });
    Ok(())
}

/// The number of elements in the operand's last `axes` axes.
fn row_len(operand: &Operand, axes: usize) -> usize {
    operand.dims.iter().rev().take(axes).product()
}

/// The sum of `term` of each value, in several lanes so that the additions overlap.
fn sum(values: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| lanes[lane] + term(chunk[lane].into()));
    }
    lanes.into_iter().chain(rest.iter().map(|&value| term(value.into()))).sum()
}

/// Calls `transform` with the index of each row's first element, the row, and a spare row.
fn map_rows<T: Pod + Send + Sync>(
    mut operands: Operands,
    axes: usize,
    transform: impl Fn(usize, &mut [T], &mut [T]) + Sync,
) -> Result<()> {
    let (input, output) = (operands.input::<T>(0)?, operands.next_output::<T>()?);
    let (from, to) = (View::new(input.operand), View::new(output.operand));
    let len = row_len(output.operand, axes);
    to.split_rows(output.storage, len, to.len(), |rows, part| {
        let (mut reader, mut writer) = (from.cursor(rows.start * len), to.cursor(rows.start * len));
        with_buffer(2 * len, |buffer| {
            let (row, spare) = cast_slice_mut(buffer).split_at_mut(len);
            for index in rows {
                reader.read(input.storage, row);
                transform(index * len, row, spare);
                writer.write(part, row);
            }
        });
    });
    Ok(())
}
