//! Operators that address one tensor by the values of another.

use mnn_core_api::op::{BinaryOp, Reduction};
use mnn_core_api::{Dims, Op, Operand};

use super::builder::Builder;
use super::constant::LONGEST_LIST;
use super::fault::{Result, bail, ensure};
use super::view::{self, View, check_dims, product};

impl Builder {
    pub(super) fn gather(
        &mut self,
        x: &Operand,
        indices: &Operand,
        axis: usize,
    ) -> Result<Operand> {
        let indices = self.integers(indices)?;
        if let Some(slice) = self.gather_as_slice(x, &indices, axis)? {
            return Ok(slice);
        }
        let dims: Dims = [&x.dims[..axis], &indices.dims, &x.dims[axis + 1..]].concat().into();
        check_dims(&dims)?;
        let insert = |view: Operand, &dim: &usize| view.repeated(axis, dim);
        let data = indices.dims.iter().rev().fold(x.with_last(&[axis]), insert);
        let append = |view: Operand, _| view.unsqueezed(view.rank());
        let spread = (axis + 1..x.rank()).fold(indices.clone(), append).broadcast(&dims)?;
        let output = match indices.rank() {
            1 => self.like(x, &dims, self.dtype_like(x))?,
            _ => self.dense(&dims, self.dtype_like(x))?,
        };
        self.emit(Op::Gather, vec![data, spread], vec![output.clone()])?;
        Ok(output)
    }

    /// The gather as a view, if its indices are constant, in range and evenly spaced.
    fn gather_as_slice(
        &mut self,
        x: &Operand,
        indices: &Operand,
        axis: usize,
    ) -> Result<Option<Operand>> {
        let count = indices.len();
        let short = indices.rank() <= 1 && (1..=LONGEST_LIST).contains(&count);
        if !short || !self.is_constant(indices) {
            return Ok(None);
        }
        let positions = self.ints(indices)?;
        let Ok(positions) = view::axes(&positions, x.dims[axis]) else { return Ok(None) };
        let step = positions.get(1).map_or(1, |&second| second as isize - positions[0] as isize);
        let even = positions.is_sorted_by(|&a, &b| b as isize - a as isize == step);
        Ok(even.then(|| match indices.rank() {
            0 => x.selected(axis, positions[0]),
            _ => x.stepped(axis, positions[0], count, step),
        }))
    }

    pub(super) fn gather_elements(
        &mut self,
        x: &Operand,
        indices: &Operand,
        axis: usize,
    ) -> Result<Operand> {
        let indices = self.integers(indices)?;
        let within = |each: usize| each == axis || indices.dims[each] <= x.dims[each];
        let fits = indices.rank() == x.rank() && (0..x.rank()).all(within);
        ensure!(fits, "indices of dims {:?} do not address dims {:?}", indices.dims, x.dims);
        let mut data = x.with_last(&[axis]).repeated(axis, 1);
        data.dims[..x.rank()].copy_from_slice(&indices.dims);
        let output = self.dense(&indices.dims, self.dtype_like(x))?;
        self.emit(Op::Gather, vec![data, indices], vec![output.clone()])?;
        Ok(output)
    }

    /// Row-major positions among the first of `dims`, from coordinates along the last axis of
    /// `indices`; and how many of `dims` those address. If a coordinate is out of range, so is its
    /// position.
    fn flat_indices(&mut self, indices: &Operand, dims: &[usize]) -> Result<(Operand, usize)> {
        let Some(&depth) = indices.dims.last().filter(|depth| (1..=dims.len()).contains(depth))
        else {
            bail!("indices of dims {:?} do not address dims {dims:?}", indices.dims);
        };
        let last = indices.rank() - 1;
        let flat = self.folding(&[indices], |this| {
            let indices = this.integers(indices)?;
            if depth == 1 {
                return Ok(indices);
            }
            let sizes = this.vector(dims[..depth].iter().map(|&dim| dim as i32));
            let strides = this.vector((1..=depth).map(|next| product(&dims[next..depth]) as i32));
            let wrapped = this.binary(BinaryOp::FloorRem, &indices, &sizes)?;
            let terms = this.binary(BinaryOp::Mul, &wrapped, &strides)?;
            let positions = this.reduce(Reduction::Sum, &terms, &[last])?;

            let lowest = this.vector(dims[..depth].iter().map(|&dim| -(dim as i32)));
            let too_low = this.binary(BinaryOp::Less, &indices, &lowest)?;
            let too_high = this.binary(BinaryOp::GreaterEqual, &indices, &sizes)?;
            let outside = this.binary(BinaryOp::BitOr, &too_low, &too_high)?;
            let outside = this.reduce(Reduction::Max, &outside, &[last])?;
            let past_the_end = this.int_scalar(product(&dims[..depth]) as i32);
            this.select(&outside, &past_the_end, &positions)
        })?;
        Ok((flat.selected(last, 0), depth))
    }

    pub(super) fn gather_nd(&mut self, x: &Operand, indices: &Operand) -> Result<Operand> {
        let (flat, depth) = self.flat_indices(indices, &x.dims)?;
        let rows = self.reshape(x, &[&[product(&x.dims[..depth])], &x.dims[depth..]].concat())?;
        self.gather(&rows, &flat, 0)
    }

    pub(super) fn scatter_nd(
        &mut self,
        indices: &Operand,
        updates: &Operand,
        dims: &Operand,
        base: Option<&Operand>,
    ) -> Result<Operand> {
        let dims = view::dims_from(&self.ints(dims)?)?;
        let base = base.cloned().unwrap_or_else(|| self.scalar_like(updates, 0.0));
        let output = self.dense(&dims, self.dtype_like(updates))?;
        self.copy(&base.broadcast(&dims)?, &output)?;

        let (flat, depth) = self.flat_indices(indices, &dims)?;
        let update_dims = [&flat.dims, &dims[depth..]].concat();
        let updates = self.reshape(updates, &update_dims)?;
        let rows = self.reshape(&output, &[&[product(&dims[..depth])], &dims[depth..]].concat())?;
        let prepend = |view: Operand, &dim: &usize| view.repeated(0, dim);
        let target = flat.dims.iter().rev().fold(rows.with_last(&[0]), prepend);
        let spread = dims[depth..].iter().fold(flat, |view, &dim| view.repeated(view.rank(), dim));
        self.emit(Op::Scatter, vec![updates, spread], vec![target])?;
        Ok(output)
    }

    pub(super) fn one_hot(
        &mut self,
        indices: &Operand,
        depth: &Operand,
        [on, off]: [&Operand; 2],
        axis: i32,
    ) -> Result<Operand> {
        let (depth, axis) = (self.int(depth)?, view::axis(axis, indices.rank() + 1)?);
        ensure!(depth >= 0, "its depth is {depth}");
        self.spend(depth as usize)?;
        let append = |view: Operand, _| view.unsqueezed(1);
        let positions = (axis..indices.rank()).fold(self.vector(0..depth), append);
        let indices = self.integers(indices)?.unsqueezed(axis);
        let hot = self.binary(BinaryOp::Equal, &indices, &positions)?;
        let (on, off) = (self.reshape(on, &[])?, self.reshape(off, &[])?);
        self.select(&hot, &on, &off)
    }
}
