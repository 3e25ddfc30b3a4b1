//! Operators that put tensors side by side.

use mnn_core_api::{DataType, Dims, Operand};
use smallvec::SmallVec;

use super::Value;
use super::builder::Builder;
use super::fault::{Result, ensure};
use super::view::{self, View};

/// Says that `whole` is `parts` side by side.
pub(super) struct Join {
    parts: Vec<Operand>,
    whole: Operand,
}

impl Builder {
    pub(super) fn concat(&mut self, inputs: &[&Operand], axis: i32) -> Result<Operand> {
        // Shape arithmetic joins scalars as if they were vectors.
        let vector = |x: &&Operand| if x.rank() == 0 { x.unsqueezed(0) } else { (*x).clone() };
        let mut parts: SmallVec<Operand, 4> = inputs.iter().map(vector).collect();
        // An empty input may have any dims, unless all are empty.
        if parts.iter().any(|part| !part.is_empty()) {
            parts.retain(|part| !part.is_empty());
        } else {
            let rank = parts.iter().map(View::rank).max();
            parts.retain(|part| Some(part.rank()) == rank);
        }
        self.join(&parts, view::axis(axis, parts[0].rank())?)
    }

    pub(super) fn pack(&mut self, inputs: &[&Operand], axis: i32) -> Result<Operand> {
        // It also stacks scalars with vectors of one element.
        let first = inputs[0];
        let axis = view::axis(axis, first.rank() + 1)?;
        let part = |x: &&Operand| match x.len() == 1 && first.len() == 1 {
            true => Ok(self.reshape(x, &first.dims)?.unsqueezed(axis)),
            false => {
                ensure!(x.dims == first.dims, "it cannot stack {:?} and {:?}", first.dims, x.dims);
                Ok(x.unsqueezed(axis))
            }
        };
        let parts = inputs.iter().map(part).collect::<Result<SmallVec<Operand, 4>>>()?;
        self.join(&parts, axis)
    }

    fn join(&mut self, parts: &[Operand], axis: usize) -> Result<Operand> {
        if let [only] = parts {
            return Ok(only.clone());
        }
        let first = &parts[0].dims;
        let mut dims = first.clone();
        dims[axis] = 0;
        for Operand { dims: other, .. } in parts {
            let agrees = |each: usize| each == axis || other[each] == first[each];
            let fits = other.len() == first.len() && (0..first.len()).all(agrees);
            ensure!(fits, "it cannot join dims {first:?} and {other:?} along axis {axis}");
            dims[axis] += other[axis];
        }
        let dtype = if parts.iter().any(View::is_float) { self.float } else { DataType::I32 };
        let output = self.like(self.dominant(parts), &dims, dtype)?;
        self.fill_join(parts, axis, &output)?;
        Ok(output)
    }

    /// A dense block joins all its results so far at each layer. Starting from the last such join
    /// takes two copies, and lets fusion nest them all in one storage.
    fn fill_join(&mut self, parts: &[Operand], axis: usize, output: &Operand) -> Result<()> {
        let key = (parts[0].clone(), axis, output.dtype);
        let is_computed = !self.is_constant(output);
        let earlier = self.joins.get(&key).filter(|it| is_computed && parts.starts_with(&it.parts));
        let rest = &parts[earlier.map_or(0, |earlier| earlier.parts.len())..];
        let mut start = 0;
        for part in earlier.map(|earlier| earlier.whole.clone()).iter().chain(rest) {
            self.copy(part, &output.narrowed(axis, start, part.dims[axis]))?;
            start += part.dims[axis];
        }
        if is_computed {
            self.joins.insert(key, Join { parts: parts.to_vec(), whole: output.clone() });
        }
        Ok(())
    }

    pub(super) fn tile(&mut self, x: &Value, repeats: &Operand) -> Result<Operand> {
        let repeats = view::dims_from(&self.ints(repeats)?)?;
        let mut view = x.view.clone();
        ensure!(repeats.len() == view.rank(), "it cannot tile {:?} by {repeats:?}", view.dims);
        for (axis, &times) in repeats.iter().enumerate().rev().filter(|(_, times)| **times != 1) {
            let mut dims: Dims = view.dims.clone();
            dims[axis] *= times;
            view::check_dims(&dims)?;
            view = self.reshape_as(&view.repeated(axis, times), &dims, Some(x.layout))?;
        }
        Ok(view)
    }
}
