//! Matrix products.

use mnn_core_api::op::{BinaryOp, Conv, Epilogue, Reduction, Window};
use mnn_core_api::{Dims, Op, Operand};

use super::builder::Builder;
use super::fault::{Result, ensure};
use super::order::split_pixels;
use super::view::{View, broadcast_dims, check_dims, product};

impl Builder {
    pub(super) fn mat_mul(
        &mut self,
        sides: [&Operand; 2],
        transposed: [bool; 2],
        bias: Option<&Operand>,
    ) -> Result<Operand> {
        let is_float = sides.iter().any(|side| side.is_float());
        let mut matrix = |side: usize| {
            let view = if is_float { self.floats(sides[side])? } else { sides[side].clone() };
            let rank = view.rank();
            ensure!(rank > 0, "it cannot multiply a scalar as a matrix");
            Ok(match (rank, transposed[side]) {
                // A vector is a row on the left and a column on the right.
                (1, _) => view.unsqueezed(side),
                (_, true) => view.moved(rank - 1, rank - 2),
                (_, false) => view,
            })
        };
        let (a, b) = (matrix(0)?, matrix(1)?);
        let fits = a.dims[a.rank() - 1] == b.dims[b.rank() - 2];
        ensure!(fits, "it cannot multiply matrices of dims {:?} and {:?}", a.dims, b.dims);

        let bias = bias.filter(|bias| !bias.is_empty());
        let mut result = match self.pointwise(&a, &b, bias)? {
            Some(result) => result,
            None => {
                let result = if is_float { self.batched(&a, &b)? } else { self.exact(&a, &b)? };
                bias.map_or(Ok(result.clone()), |bias| self.binary(BinaryOp::Add, &result, bias))?
            }
        };
        match sides.map(View::rank) {
            [_, 1] => result = result.selected(result.rank() - 1, 0),
            [1, _] => result = result.selected(result.rank() - 2, 0),
            _ => {}
        }
        if is_float { Ok(result) } else { self.integers(&result) }
    }

    /// The product of integers, term by term, since floats would round it.
    fn exact(&mut self, a: &Operand, b: &Operand) -> Result<Operand> {
        let terms =
            self.binary(BinaryOp::Mul, &a.unsqueezed(a.rank()), &b.unsqueezed(b.rank() - 2))?;
        let depth = terms.rank() - 2;
        Ok(self.reduce(Reduction::Sum, &terms, &[depth])?.selected(depth, 0))
    }

    fn batched(&mut self, a: &Operand, b: &Operand) -> Result<Operand> {
        let (a_batch, a_matrix) = a.dims.split_at(a.rank() - 2);
        let (b_batch, b_matrix) = b.dims.split_at(b.rank() - 2);
        let batch = broadcast_dims(a_batch, b_batch)?;
        let dims = |matrix: &[usize]| batch.iter().chain(matrix).copied().collect::<Dims>();
        let output_dims = dims(&[a_matrix[0], b_matrix[1]]);
        check_dims(&output_dims)?;
        if a_matrix[1] == 0 {
            return self.float_scalar(0.0).broadcast(&output_dims);
        }
        let inputs = vec![a.broadcast(&dims(a_matrix))?, b.broadcast(&dims(b_matrix))?];
        let output = self.dense(&output_dims, self.float)?;
        self.emit(Op::MatMul, inputs, vec![output.clone()])?;
        Ok(output)
    }

    /// The product as a 1×1 convolution, if `b` is one constant matrix and the rows of `a` already
    /// lie as the pixels of an image.
    fn pointwise(
        &mut self,
        a: &Operand,
        b: &Operand,
        bias: Option<&Operand>,
    ) -> Result<Option<Operand>> {
        let &[in_channels, out_channels] = b.dims.as_slice() else { return Ok(None) };
        let rows = product(&a.dims[..a.rank() - 1]);
        let image = a.reshaped(&[rows, 1, 1, in_channels]).filter(|image| self.is_image(image));
        let constant = b.is_float() && self.is_constant(b) && !b.is_empty();
        let per_column = bias.is_none_or(|bias| bias.is_float() && *bias.dims == [out_channels]);
        let (Some(image), true) = (image, constant && per_column) else { return Ok(None) };

        let mut inputs = vec![image];
        let weights = b.permuted(&[1, 0]).unsqueezed(2).unsqueezed(3);
        let op = Op::Conv(Conv {
            window: Window::POINT,
            in_channels,
            out_channels,
            groups: 1,
            transposed: false,
            filter: self.filter(weights, bias, out_channels, &mut inputs)?,
            gated: false,
            epilogue: Epilogue::default(),
        });
        let output = self.new_image([rows, 1, 1, out_channels])?;
        self.emit(op, inputs, vec![output.clone()])?;
        let mut dims = a.dims.clone();
        dims[a.rank() - 1] = out_channels;
        Ok(Some(split_pixels(&output, &dims)))
    }
}
