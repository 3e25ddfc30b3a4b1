//! The axes that several operands share, in the order and number that suit a kernel.

use mnn_core_api::{DataType, Node, Operand};
use mnn_kernels::{ElementType, Space, Views};

use crate::launch::Gpu;

/// The first input's place among a kernel's four operands.
pub(super) const SRC: usize = 0;
/// The output's place.
pub(super) const DST: usize = 3;

/// An axis, with its stride in each operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub size: usize,
    pub strides: [isize; 4],
}

impl Axis {
    /// What stands in where a kernel needs an axis and the operands have none.
    pub const UNIT: Self = Self { size: 1, strides: [0; 4] };

    /// How far a step moves in one operand. A broadcast counts as furthest.
    pub fn reach(&self, operand: usize) -> usize {
        match self.strides[operand] {
            0 => usize::MAX,
            stride => stride.unsigned_abs(),
        }
    }

    /// Whether `outer` carries on in `operand` where this axis ends.
    pub fn continues_into(&self, outer: &Self, operand: usize) -> bool {
        self.strides[operand] * self.size as isize == outer.strides[operand]
    }

    /// The strides of `steps` steps at once, as kernels take them.
    pub fn strides_of(&self, steps: usize) -> [i32; 4] {
        self.strides.map(|stride| (stride * steps as isize) as i32)
    }
}

/// Up to four operands of one kernel.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// In the operands' own order.
    pub axes: Vec<Axis>,
    pub present: [bool; 4],
    pub origins: [usize; 4],
    pub types: [DataType; 4],
    /// See [`Node::owns_vectors`].
    owns_vectors: bool,
}

impl Layout {
    /// The first `dims.len()` axes of `operands`; one with fewer is broadcast along the rest.
    /// `None` if the kernels cannot address them.
    pub fn new(gpu: &Gpu, dims: &[usize], operands: [Option<&Operand>; 4]) -> Option<Self> {
        let types = operands.map(|operand| operand.map_or(DataType::F32, |o| o.dtype));
        let len = dims.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim))?;
        let supported = dims.len() <= Space::MAX_AXES
            && (1..=i32::MAX as usize).contains(&len)
            && (gpu.half() || !types.contains(&DataType::F16));
        let axis = |(axis, &size): (usize, &usize)| {
            let stride = |o: Option<&Operand>| o?.strides.get(axis).copied().filter(|_| size > 1);
            Axis { size, strides: operands.map(|operand| stride(operand).unwrap_or(0)) }
        };
        supported.then(|| Self {
            axes: dims.iter().enumerate().map(axis).collect(),
            present: operands.map(|operand| operand.is_some()),
            origins: operands.map(|operand| operand.map_or(0, |o| o.offset)),
            types,
            owns_vectors: false,
        })
    }

    /// The same, where the output is that of `node`.
    pub fn of_node(self, gpu: &Gpu, node: &Node) -> Self {
        // A strip of any other type is not one vector.
        Self { owns_vectors: node.owns_vectors && self.types[DST] == gpu.target.float, ..self }
    }

    /// Whether strips along `axis` may be stored as whole vectors, however short the last one is.
    pub fn fills(&self, axis: &Axis, rest: &[Axis]) -> bool {
        self.owns_vectors && self.is_aligned(DST, axis, rest)
    }

    /// If each element of the output has a vector to itself, an axis that leads along that vector.
    pub fn lone_lane(&self) -> Option<Axis> {
        Some(Axis { size: 1, strides: [0, 0, 0, 1] }).filter(|lane| self.fills(lane, &self.axes))
    }

    /// The origins and types, as kernels take them.
    pub fn views(&self) -> Views {
        let types = self.types.map(|dtype| match dtype {
            DataType::F32 => ElementType::F32,
            DataType::F16 => ElementType::F16,
            DataType::I32 => ElementType::I32,
        } as i32);
        Views { origins: self.origins.map(|origin| origin as i32), types }
    }

    /// Whether `operand` is contiguous along `axis`, from a vector's start at every point of `rest`.
    pub fn is_aligned(&self, operand: usize, axis: &Axis, rest: &[Axis]) -> bool {
        let lanes = self.types[operand].lanes();
        axis.strides[operand] == 1
            && self.origins[operand].is_multiple_of(lanes)
            && rest.iter().all(|other| other.strides[operand].unsigned_abs().is_multiple_of(lanes))
    }
}

/// The fewest axes that visit the same points, those densest in `operand` first.
pub(super) fn simplified(axes: &[Axis], operand: usize) -> Vec<Axis> {
    let mut axes: Vec<Axis> = axes.iter().rev().filter(|axis| axis.size > 1).copied().collect();
    axes.sort_by_key(|axis| axis.reach(operand));
    axes.dedup_by(|outer, inner| {
        let merges = (0..4).all(|operand| inner.continues_into(outer, operand));
        if merges {
            inner.size *= outer.size;
        }
        merges
    });
    axes
}

/// Removes and returns the first axis.
pub(super) fn take_first(axes: &mut Vec<Axis>) -> Axis {
    if axes.is_empty() { Axis::UNIT } else { axes.remove(0) }
}

/// `inner` with `axes` around it.
pub(super) fn space(mut inner: Space, axes: &[Axis]) -> Space {
    axes.iter().for_each(|axis| inner.push(axis.size, axis.strides_of(1), 0));
    inner
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_merge_only_where_every_operand_allows() {
        let axis = |size, src, dst| Axis { size, strides: [src, 0, 0, dst] };
        let nchw_to_nhwc = [axis(1, 9, 9), axis(3, 20, 1), axis(4, 5, 40), axis(5, 1, 8)];
        assert_eq!(simplified(&nchw_to_nhwc, DST), [axis(3, 20, 1), axis(20, 1, 8)]);
        assert_eq!(simplified(&nchw_to_nhwc, SRC), [axis(20, 1, 8), axis(3, 20, 1)]);
    }
}
