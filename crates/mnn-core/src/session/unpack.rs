//! Float inputs that are uploaded as bytes or halves, and widened on the device.

use std::sync::Arc;

use mnn_core_api::op::{Argument, BinaryOp, Chain, Scalar, Stage};
use mnn_core_api::{DataType, Fingerprint, Node, Op, Operand, Result, StorageId, Tensor};

use super::element::ElementType;
use crate::program::{Constant, Program, Storage};

/// Makes input `index` of `program` take `element`s, by putting a conversion in front.
pub(super) fn prepend(
    program: &mut Program,
    index: usize,
    name: &str,
    element: ElementType,
) -> Result<()> {
    let floats = program.inputs[index].clone();
    let (op, inputs, output) = match element {
        _ if floats.is_empty() => return Ok(()),
        ElementType::F32 | ElementType::I32 => return Ok(()),
        ElementType::F16 => {
            program.inputs[index] = add_storage(program, DataType::F16, &floats.dims, None);
            (Op::Copy, vec![program.inputs[index].clone()], floats)
        }
        // No kernel knows bytes, so each is shifted out of the word that holds it.
        ElementType::U8 => {
            let dims = [floats.len().div_ceil(4), 4];
            let shifts = [0, 1, 2, 3].map(|byte| {
                i32::from_ne_bytes(std::array::from_fn(|i| u8::from(i == byte))).trailing_zeros()
                    as i32
            });
            let tensor = Arc::new(Tensor::new([4], shifts.to_vec())?);
            let constant = Constant { fingerprint: Fingerprint::of(tensor.bytes()), tensor };
            let shifts = add_storage(program, DataType::I32, &[4], Some(constant));
            program.inputs[index] = add_storage(program, DataType::I32, &dims[..1], None);
            let spread = |view: &Operand, strides: [isize; 2]| Operand {
                dims: dims[..].into(),
                strides: strides[..].into(),
                ..*view
            };
            let stages = vec![
                Stage::Binary(BinaryOp::ShiftRight, Argument::Input(1)),
                Stage::Binary(BinaryOp::BitAnd, Argument::Scalar(Scalar::Int(0xff))),
                Stage::ToFloat,
            ];
            let inputs = vec![spread(&program.inputs[index], [1, 0]), spread(&shifts, [0, 1])];
            // A storage holds whole vectors, so the last word's four floats fit.
            (Op::Elementwise(Chain { stages }), inputs, spread(&floats, [4, 1]))
        }
    };
    program.nodes.insert(0, Node::new(name, op, inputs, vec![output]));
    Ok(())
}

fn add_storage(
    program: &mut Program,
    dtype: DataType,
    dims: &[usize],
    constant: Option<Constant>,
) -> Operand {
    let view = Operand::dense(StorageId(program.storages.len()), dtype, dims);
    program.storages.push(Storage { dtype, bytes: view.storage_bytes(), channels: None, constant });
    view
}
