//! Normalisation. Squares are kept in f32, because they overflow f16 long before their roots do.

use std::ops::Range;

use mnn_core_api::op::{Activation, BinaryOp, Normalize, Reduction, UnaryOp};
use mnn_core_api::{Dims, Op, Operand};
use mnn_model::{ConstantTensor, LayerNorm, Lrn};

use super::Value;
use super::builder::Builder;
use super::fault::{Result, bail, ensure};
use super::pad::Margins;
use super::view::{self, View, channel_axis, product};

impl Builder {
    pub(super) fn layer_norm(&mut self, norm: &LayerNorm, x: &Operand) -> Result<Operand> {
        let x = self.floats(x)?;
        let rank = x.rank();
        if norm.groups > 1 {
            let (groups, item) = (norm.groups, product(x.dims.get(1..).unwrap_or_default()));
            ensure!(item.is_multiple_of(groups), "{groups} groups do not divide {:?}", x.dims);
            let grouped = self.reshape(&x, &[x.dims[0], groups, item / groups])?;
            let result = self.normalize(norm, &grouped, 2..3)?;
            return self.reshape(&result, &x.dims);
        }
        let axes = view::axes(&norm.axes, rank)?;
        let (count, consecutive) = (axes.len(), axes.is_sorted_by(|a, b| a + 1 == *b));
        match axes.last() {
            Some(&last) if (last + 1 == rank && count <= rank) || consecutive => {
                self.normalize(norm, &x, last + 1 - count..last + 1)
            }
            _ => bail!("its axes {:?} are not consecutive", norm.axes),
        }
    }

    fn normalize(&mut self, norm: &LayerNorm, x: &Operand, axes: Range<usize>) -> Result<Operand> {
        let last: Dims = axes.clone().collect();
        let mut inputs = vec![x.with_last(&last)];
        for values in norm.affine.iter().flatten() {
            let values = self.stored(values);
            let (len, group) = (values.len(), product(&x.dims[axes.clone()]));
            let varying = match len {
                _ if len == group => axes.clone(),
                1 => 0..0,
                // The converter can fuse a scale per channel into a normalisation over pixels.
                _ if axes.start == 2 && len == x.dims[1] && norm.groups == 1 => 1..2,
                _ => bail!("it has {len} scales for groups of {group} elements"),
            };
            let mut dims: Dims = smallvec::from_elem(1, x.rank());
            dims[varying.clone()].copy_from_slice(&x.dims[varying]);
            inputs.push(self.reshape(&values, &dims)?.broadcast(&x.dims)?.with_last(&last));
        }
        let output = self.like(x, &x.dims, self.float)?;
        let LayerNorm { epsilon, centred, .. } = *norm;
        let op = Normalize { axes: last.len(), epsilon, centred, activation: Activation::Identity };
        self.emit(Op::Normalize(op), inputs, vec![output.with_last(&last)])?;
        Ok(output)
    }

    pub(super) fn lrn(&mut self, lrn: &Lrn, x: &Value) -> Result<Operand> {
        let rank = x.view.rank();
        let channels = channel_axis(x.layout, rank)?;
        let axes = (1..rank).filter(|&axis| (axis == channels) == lrn.across_channels);
        let x = self.floats(&x.view)?;
        let factor = self.in_f32(|this| {
            let mut mean = this.unary(UnaryOp::Square, &x)?;
            for axis in axes {
                mean = this.sliding_mean(&mean, axis, lrn.size)?;
            }
            let scaled = this.with_scalar(BinaryOp::Mul, &mean, lrn.alpha)?;
            let base = this.with_scalar(BinaryOp::Add, &scaled, lrn.bias)?;
            this.with_scalar(BinaryOp::Pow, &base, -lrn.beta)
        })?;
        self.binary(BinaryOp::Mul, &x, &factor)
    }

    /// The mean of a centred window along `axis`, with zeros beyond the ends.
    fn sliding_mean(&mut self, x: &Operand, axis: usize, size: usize) -> Result<Operand> {
        let mut margins: Margins = smallvec::from_elem([0, 0], x.rank());
        margins[axis] = [(size - 1) / 2, size / 2];
        let padded = self.pad_with_zeros(x, &margins)?;
        // A last axis that steps as `axis` does sees each position's window.
        let last = x.rank();
        let mut windows = padded.narrowed(axis, 0, x.dims[axis]).repeated(last, size);
        windows.strides[last] = padded.strides[axis];
        Ok(self.reduce(Reduction::Mean, &windows, &[last])?.selected(last, 0))
    }

    pub(super) fn l2_normalize(
        &mut self,
        x: &Value,
        across_spatial: bool,
        epsilon: f32,
        scale: &ConstantTensor,
    ) -> Result<Operand> {
        let channels = channel_axis(x.layout, x.view.rank())?;
        let axes: Dims = (1..x.view.rank()).filter(|&a| across_spatial || a == channels).collect();
        let scale = self.per_channel(x, scale)?;
        let x = self.floats(&x.view)?;
        let factor = self.in_f32(|this| {
            let squares = this.unary(UnaryOp::Square, &x)?;
            let sum = this.reduce(Reduction::Sum, &squares, &axes)?;
            let sum = this.with_scalar(BinaryOp::Add, &sum, epsilon)?;
            this.unary(UnaryOp::Rsqrt, &sum)
        })?;
        let unit = self.binary(BinaryOp::Mul, &x, &factor)?;
        self.binary(BinaryOp::Mul, &unit, &scale)
    }
}
