//! Copies and chains of scalar functions, applied a block of elements at a time.

mod binary;
mod unary;

use bytemuck::{cast, cast_slice, cast_slice_mut};
use mnn_core_api::op::{Argument, BinaryOp, Chain, Scalar, Stage};
use mnn_core_api::{DataType, Result};
use smallvec::SmallVec;

pub(crate) use self::binary::{maximum, minimum};
use crate::activation::activate;
use crate::operands::{Operands, refuse};
use crate::parallel::with_buffer;
use crate::simd::map;
use crate::view::{BLOCK, View, blocks, memory_order};

pub(crate) fn copy(operands: Operands) -> Result<()> {
    let from = operands.input::<u32>(0)?.operand.dtype;
    match (from, operands.node.outputs.first().map(|output| output.dtype)) {
        (DataType::F32, Some(DataType::I32)) => chain(&[Stage::ToInt], operands),
        (DataType::I32, Some(DataType::F32)) => chain(&[Stage::ToFloat], operands),
        _ => chain(&[], operands),
    }
}

pub(crate) fn chain(stages: &[Stage], mut operands: Operands) -> Result<()> {
    let output = operands.next_output::<u32>()?;
    // Any order gives the same result, so follow the output's memory.
    let order = memory_order(output.operand);

    let mut sources = Sources(SmallVec::new());
    for index in 0..operands.node.inputs.len().max(1) {
        let input = operands.input(index)?;
        if input.operand.dims != output.operand.dims {
            return Err(refuse(operands.node, "its operands differ in their dims"));
        }
        let view = View::permuted(input.operand, order.iter().copied());
        sources.0.push(Source { view, storage: input.storage, dtype: input.operand.dtype });
    }

    let view = View::permuted(output.operand, order.iter().copied());
    let cost = view.len() * (stages.len() + 1) / 4;
    view.split_rows(output.storage, 1, cost, |elements, part| {
        with_buffer(3 * elements.len().min(BLOCK), |buffer| {
            let mut cursor = view.cursor(elements.start);
            for block in blocks(elements, BLOCK) {
                let (values, spare) = cast_slice_mut(buffer).split_at_mut(block.len());
                let mut dtype = sources.read(Argument::Input(0), block.start, values);
                for &stage in stages {
                    dtype = sources.apply(stage, block.start, dtype, values, spare);
                }
                cursor.write(part, values);
            }
        });
    });
    Ok(())
}

struct Source<'a> {
    view: View,
    storage: &'a [u32],
    dtype: DataType,
}

struct Sources<'a>(SmallVec<Source<'a>, { Chain::MAX_INPUTS }>);

impl Sources<'_> {
    /// Fills `values` with the argument's elements from `first` on, and returns their type.
    fn read(&self, argument: Argument, first: usize, values: &mut [u32]) -> DataType {
        let (bits, dtype) = match argument {
            Argument::Input(index) => {
                let source = &self.0[index];
                source.view.cursor(first).read(source.storage, values);
                return source.dtype;
            }
            Argument::Scalar(Scalar::Float(value)) => (cast(value), DataType::F32),
            Argument::Scalar(Scalar::Int(value)) => (cast(value), DataType::I32),
        };
        values.fill(bits);
        dtype
    }

    /// Passes the elements from `first` on through `stage`, and returns their new type.
    fn apply(
        &self,
        stage: Stage,
        first: usize,
        dtype: DataType,
        values: &mut [u32],
        spare: &mut [u32],
    ) -> DataType {
        let (others, spare) = spare.split_at_mut(values.len());
        match stage {
            Stage::Unary(op) if dtype == DataType::I32 => unary::ints(op, cast_slice_mut(values)),
            Stage::Unary(op) => unary::floats(op, cast_slice_mut(values)),
            Stage::Activate(activation) => activate(activation, cast_slice_mut(values)),
            Stage::Binary(op, argument) => {
                self.read(argument, first, others);
                return combine(op, dtype, values, others);
            }
            Stage::Reversed(op, argument) => {
                others.copy_from_slice(values);
                self.read(argument, first, values);
                return combine(op, dtype, values, others);
            }
            Stage::Select(if_true, if_false) => {
                let rejected = &mut spare[..values.len()];
                self.read(if_false, first, rejected);
                let dtype = self.read(if_true, first, others);
                for ((value, &yes), &no) in values.iter_mut().zip(&*others).zip(&*rejected) {
                    *value = if *value != 0 { yes } else { no };
                }
                return dtype;
            }
            Stage::ToFloat if dtype == DataType::F32 => {}
            Stage::ToFloat => {
                map(values, |bits| cast(bits as i32 as f32));
                return DataType::F32;
            }
            Stage::ToInt if dtype == DataType::I32 => {}
            Stage::ToInt => {
                map(values, |bits| cast(f32::from_bits(bits) as i32));
                return DataType::I32;
            }
        }
        dtype
    }
}

fn combine(op: BinaryOp, dtype: DataType, values: &mut [u32], others: &[u32]) -> DataType {
    if dtype == DataType::I32 {
        binary::ints(op, cast_slice_mut(values), cast_slice(others));
        DataType::I32
    } else {
        binary::floats(op, cast_slice_mut(values), cast_slice(others))
    }
}
