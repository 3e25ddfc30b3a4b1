//! Batched matrix products of operands with any strides.

use mnn_core_api::Result;
use mnn_core_api::op::Epilogue;

use crate::gemm::{Panels, Product, ROW_MULTIPLE, SharedOutput};
use crate::microkernels::Matrix;
use crate::operands::{Operands, refuse};
use crate::parallel::with_buffer;
use crate::view::{View, blocks, step};

/// The rows that are computed before they are copied to the output.
const ROWS: usize = 2 * ROW_MULTIPLE;

pub(crate) fn matmul(mut operands: Operands) -> Result<()> {
    let (left, right) = (operands.input::<f32>(0)?, operands.input::<f32>(1)?);
    let output = operands.next_output::<f32>()?;
    let (&[.., height, depth], &[.., width]) = (&*left.operand.dims, &*right.operand.dims) else {
        return Err(refuse(operands.node, "a matrix has fewer than two axes"));
    };
    let leading = left.operand.dims.len() - 2;
    let [(lefts, left_strides), (rights, right_strides)] = [left.operand, right.operand]
        .map(|o| (View::leading(o, leading), [o.strides[leading], o.strides[leading + 1]]));
    let (view, panels) = (View::new(output.operand), Panels::new(width));
    let result_rows: [usize; ROWS] = std::array::from_fn(|row| row * width);
    let packed_len = panels.padded_columns() * (depth + 1);
    let panel_range = |first: usize, len: usize| first * (depth + 1)..(first + len) * (depth + 1);

    let pack = |matrix: usize, packed: &mut [f32]| {
        packed.fill(0.0);
        for (columns, padded) in (0..panels.count()).map(|panel| panels.get(panel)) {
            let rows = packed[panel_range(columns.start, padded)].chunks_exact_mut(padded);
            for (k, row) in rows.skip(1).enumerate() {
                let start = step(matrix, k, right_strides[0]);
                for (slot, column) in row.iter_mut().zip(columns.clone()) {
                    *slot = right.storage[step(start, column, right_strides[1])];
                }
            }
        }
    };

    let cost = view.len().saturating_mul(depth) / 16;
    view.split_rows(output.storage, width, cost, |rows, part| {
        with_buffer(packed_len + rows.len().min(ROWS) * width, |buffer| {
            let (packed, results) = buffer.split_at_mut(packed_len);
            let mut writer = view.cursor(rows.start * width);
            let mut packed_matrix = None;
            for item in rows.start / height..rows.end.div_ceil(height) {
                // A matrix that is broadcast over the batch is packed once.
                let matrix = rights.position(item);
                if packed_matrix.replace(matrix) != Some(matrix) {
                    pack(matrix, packed);
                }
                let first = item * height;
                for block in blocks(rows.start.max(first)..rows.end.min(first + height), ROWS) {
                    let start = step(lefts.position(item), block.start - first, left_strides[0]);
                    let shared = SharedOutput::new(results);
                    for (columns, padded) in (0..panels.count()).map(|panel| panels.get(panel)) {
                        let product = Product {
                            left: Matrix { storage: left.storage, start, strides: left_strides },
                            panel: &packed[panel_range(columns.start, padded)],
                            width: padded,
                            columns,
                            epilogue: Epilogue::default(),
                            output: &shared,
                            output_rows: &result_rows[..block.len()],
                            residual: &[],
                            residual_rows: &[],
                        };
                        // SAFETY: the results are in this thread's own buffer.
                        unsafe { product.run() };
                    }
                    writer.write(part, &results[..block.len() * width]);
                }
            }
        });
    });
    Ok(())
}
