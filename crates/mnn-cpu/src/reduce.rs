//! Reductions. Floats are summed in f64, so that a long sum loses nothing.

use std::ops::Range;

use bytemuck::{Pod, cast};
use mnn_core_api::op::{Reduce, Reduction};
use mnn_core_api::{DataType, Result};

use crate::elementwise::{maximum, minimum};
use crate::operands::Operands;
use crate::parallel::Part;
use crate::simd::zip;
use crate::view::{BLOCK, View, blocks, memory_order};

/// Fewer elements than this are not worth a loop of their own.
const FEW: usize = 16;

pub(crate) fn reduce(reduce: Reduce, operands: Operands) -> Result<()> {
    match operands.input::<u32>(0)?.operand.dtype {
        DataType::I32 => reduce_ints(reduce.reduction, operands),
        _ => reduce_floats(reduce.reduction, operands),
    }
}

fn reduce_floats(reduction: Reduction, operands: Operands) -> Result<()> {
    let add = |sum: f64, x: f32| sum + f64::from(x);
    let multiply = |product: f64, x: f32| product * f64::from(x);
    match reduction {
        Reduction::Sum => fold(operands, 0.0, add, |sum, _| cast(sum as f32)),
        Reduction::Mean => fold(operands, 0.0, add, |sum, len| cast((sum / len as f64) as f32)),
        Reduction::Product => fold(operands, 1.0, multiply, |product, _| cast(product as f32)),
        Reduction::Max => fold(operands, f32::NEG_INFINITY, maximum, |best, _| cast(best)),
        Reduction::Min => fold(operands, f32::INFINITY, minimum, |best, _| cast(best)),
        Reduction::ArgMax => {
            locate(operands, |x: f32, best| x > best || (x.is_nan() && !best.is_nan()))
        }
        Reduction::ArgMin => {
            locate(operands, |x: f32, best| x < best || (x.is_nan() && !best.is_nan()))
        }
    }
}

fn reduce_ints(reduction: Reduction, operands: Operands) -> Result<()> {
    let add = |sum: i64, x: i32| sum.wrapping_add(x.into());
    match reduction {
        Reduction::Sum => fold(operands, 0, add, |sum, _| sum as u32),
        Reduction::Mean => fold(operands, 0, add, |sum, len| (sum / len as i64) as u32),
        Reduction::Product => fold(operands, 1, i32::wrapping_mul, |product, _| cast(product)),
        Reduction::Max => fold(operands, i32::MIN, i32::max, |best, _| cast(best)),
        Reduction::Min => fold(operands, i32::MAX, i32::min, |best, _| cast(best)),
        Reduction::ArgMax => locate(operands, |x: i32, best| x > best),
        Reduction::ArgMin => locate(operands, |x: i32, best| x < best),
    }
}

/// Stores the position of the first element of each row that no other `beats`.
fn locate<T: Pod + Sync>(operands: Operands, beats: impl Fn(T, T) -> bool + Sync) -> Result<()> {
    let visit = |(next, position, best): (u32, u32, T), x| {
        if next == 0 || beats(x, best) { (next + 1, next, x) } else { (next + 1, position, best) }
    };
    fold(operands, (0, 0, T::zeroed()), visit, |(_, position, _), _| position)
}

/// Folds each row. `finish` turns the total and the row's length into the bits to store.
fn fold<T: Pod + Sync, A: Copy + Sync>(
    mut operands: Operands,
    start: A,
    visit: impl Fn(A, T) -> A + Sync,
    finish: impl Fn(A, usize) -> u32 + Sync,
) -> Result<()> {
    let (input, output) = (operands.input::<T>(0)?, operands.next_output::<u32>()?);
    let kept = memory_order(output.operand);
    let reduced = kept.len()..input.operand.dims.len();
    let [to, firsts] = [output.operand, input.operand].map(|it| View::permuted(it, kept.clone()));
    let first_row = View::permuted(input.operand, reduced.clone());
    let from = View::permuted(input.operand, kept.iter().copied().chain(reduced));
    let len = first_row.len();

    // Both ways visit a row's elements in order, so they give the same bits.
    let one_by_one = |rows: Range<usize>, part: &mut Part<u32>| {
        let (mut reader, mut writer) = (from.cursor(rows.start * len), to.cursor(rows.start));
        let mut buffer = [T::zeroed(); BLOCK];
        for _ in rows {
            let total = blocks(0..len, BLOCK).fold(start, |total, block| {
                let values = &mut buffer[..block.len()];
                reader.read(input.storage, values);
                values.iter().fold(total, |total, &value| visit(total, value))
            });
            writer.write(part, &[finish(total, len)]);
        }
    };
    let abreast = |rows: Range<usize>, part: &mut Part<u32>| {
        let (mut values, mut results) = ([T::zeroed(); BLOCK], [0; BLOCK]);
        for rows in blocks(rows, BLOCK) {
            let (totals, corner) = (&mut [start; BLOCK][..rows.len()], firsts.cursor(rows.start));
            let (values, results) = (&mut values[..rows.len()], &mut results[..rows.len()]);
            for position in first_row.cursor(0).take(len) {
                corner
                    .moved(position.wrapping_sub(input.operand.offset))
                    .read(input.storage, values);
                zip(totals, values, &visit);
            }
            zip(results, totals, |_, total| finish(total, len));
            to.cursor(rows.start).write(part, results);
        }
    };
    let is_abreast = to.len() >= FEW && (len < FEW || !first_row.is_adjacent());
    to.split_rows(output.storage, 1, from.len(), |rows, part| match is_abreast {
        true => abreast(rows, part),
        false => one_by_one(rows, part),
    });
    Ok(())
}
