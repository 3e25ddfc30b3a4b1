//! Reductions and scans. Their axes are moved to the end of a view, where the primitives work.

use std::cmp::Reverse;

use mnn_core_api::op::{CumSum, PoolKind, Reduce, Reduction, TopK};
use mnn_core_api::{DataType, Dims, Op, Operand};
use mnn_model::ReduceKind;

use super::builder::Builder;
use super::fault::{Result, bail, ensure};
use super::operator::Results;
use super::view::{self, View};

impl Builder {
    pub(super) fn reduction(
        &mut self,
        kind: ReduceKind,
        x: &Operand,
        axes: &[i32],
        keep_dims: bool,
    ) -> Result<Operand> {
        let listed = view::axes(axes, x.rank().max(1))?;
        let (axes, kept): (Vec<usize>, Vec<usize>) =
            (0..x.rank()).partition(|axis| listed.is_empty() || listed.contains(axis));
        let result = match kind {
            ReduceKind::Plain(reduction) => self.reduce(reduction, x, &axes)?,
            ReduceKind::SumOf(op) => {
                let terms = self.in_f32(|this| this.unary(op, x))?;
                self.reduce(Reduction::Sum, &terms, &axes)?
            }
        };
        Ok(if keep_dims { result } else { result.permuted(&kept) })
    }

    /// Reduces each of `axes`, which ascend, to size 1.
    pub(super) fn reduce(
        &mut self,
        reduction: Reduction,
        x: &Operand,
        axes: &[usize],
    ) -> Result<Operand> {
        let positions = matches!(reduction, Reduction::ArgMax | Reduction::ArgMin);
        let mut dims = x.dims.clone();
        axes.iter().for_each(|&axis| dims[axis] = 1);
        if dims == x.dims && !positions {
            return Ok(x.clone());
        }
        if x.is_empty() && !dims.contains(&0) {
            let neutral = match reduction {
                Reduction::Sum => 0.0,
                Reduction::Product => 1.0,
                Reduction::Mean => f32::NAN,
                Reduction::Max => f32::NEG_INFINITY,
                Reduction::Min => f32::INFINITY,
                Reduction::ArgMax | Reduction::ArgMin => bail!("the axis to search is empty"),
            };
            return self.scalar_like(x, neutral).broadcast(&dims);
        }
        let kept: Dims = (0..x.rank()).filter(|axis| !axes.contains(axis)).collect();
        if let Some(pooled) = self.reduce_image(reduction, x, axes, &kept)? {
            return Ok(pooled);
        }

        let mut walked = Dims::from(axes);
        if !positions {
            walked.sort_by_key(|&axis| Reverse(x.strides[axis].unsigned_abs()));
        }
        let dtype = if positions { DataType::I32 } else { self.dtype_like(x) };
        let output = self.like(x, &dims, dtype)?;
        let op = Op::Reduce(Reduce { reduction, axes: axes.len() });
        self.emit(op, vec![x.with_last(&walked)], vec![output.permuted(&kept)])?;
        Ok(output)
    }

    /// The reduction as a global pool, if it is over the pixels of an image.
    fn reduce_image(
        &mut self,
        reduction: Reduction,
        x: &Operand,
        axes: &[usize],
        kept: &[usize],
    ) -> Result<Option<Operand>> {
        let kind = match reduction {
            Reduction::Mean => PoolKind::Average,
            Reduction::Max => PoolKind::Max,
            _ => return Ok(None),
        };
        let image = match (kept, axes) {
            (&[batch, channels], &[height, width]) => x.permuted(&[batch, height, width, channels]),
            (&[batch, channels], &[length]) => x.permuted(&[batch, length, channels]).unsqueezed(2),
            _ => return Ok(None),
        };
        if !self.is_image(&image) {
            return Ok(None);
        }
        let output = self.new_image([image.dims[0], 1, 1, image.dims[3]])?;
        self.emit(Op::GlobalPool(kind), vec![image], vec![output.clone()])?;
        let mut order: Dims = smallvec::from_elem(1, x.rank());
        (order[kept[0]], order[kept[1]]) = (0, 3);
        Ok(Some(output.permuted(&order)))
    }

    pub(super) fn arg_extreme(&mut self, x: &Operand, axis: i32, largest: bool) -> Result<Operand> {
        let axis = view::axis(axis, x.rank())?;
        let reduction = if largest { Reduction::ArgMax } else { Reduction::ArgMin };
        Ok(self.reduce(reduction, x, &[axis])?.selected(axis, 0))
    }

    pub(super) fn softmax(&mut self, x: &Operand, axis: i32) -> Result<Operand> {
        let last = [view::axis(axis, x.rank())?];
        let x = self.floats(x)?;
        let output = self.like(&x, &x.dims, self.float)?;
        self.emit(Op::Softmax, vec![x.with_last(&last)], vec![output.with_last(&last)])?;
        Ok(output)
    }

    pub(super) fn top_k(
        &mut self,
        x: &Operand,
        k: &Operand,
        axis: Option<&Operand>,
        largest: bool,
    ) -> Result<Results> {
        let (k, axis) = (self.int(k)?, self.axis_or(x, axis, -1)?);
        let len = x.dims[axis];
        ensure!(k >= 0 && k as usize <= len, "it cannot take the top {k} of {len} elements");
        let mut dims = x.dims.clone();
        dims[axis] = k as usize;
        let outputs: Results =
            [self.dense(&dims, self.dtype_like(x))?, self.dense(&dims, DataType::I32)?].into();
        let rows = outputs.iter().map(|output| output.with_last(&[axis])).collect();
        self.emit(Op::TopK(TopK { largest }), vec![x.with_last(&[axis])], rows)?;
        Ok(outputs)
    }

    pub(super) fn cum_sum(
        &mut self,
        x: &Operand,
        axis: &Operand,
        exclusive: bool,
        reverse: bool,
    ) -> Result<Operand> {
        let axis = self.axis_or(x, Some(axis), 0)?;
        let output = self.like(x, &x.dims, self.dtype_like(x))?;
        let len = x.dims[axis];
        let (start, step) = if reverse { (len.saturating_sub(1), -1) } else { (0, 1) };
        let rows = |view: &Operand| vec![view.stepped(axis, start, len, step).with_last(&[axis])];
        self.emit(Op::CumSum(CumSum { exclusive }), rows(x), rows(&output))?;
        Ok(output)
    }
}
