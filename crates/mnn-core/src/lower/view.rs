//! Changes of view, which move no data, and the arithmetic of axes.

use mnn_core_api::{DataType, Dims, Operand, Strides};
use mnn_model::{Layout, limits};

use super::fault::{Result, bail, ensure};

/// The product of `dims`, or `usize::MAX` if it overflows.
pub(super) fn product(dims: &[usize]) -> usize {
    dims.iter().fold(1, |len, &dim| len.saturating_mul(dim))
}

/// Refuses dims past the limits. Within them, no product of dims and strides overflows.
pub(super) fn check_dims(dims: &[usize]) -> Result<()> {
    let (rank, most) = (limits::RANK, limits::ELEMENTS);
    ensure!(dims.len() <= rank, "a tensor has {} axes, but the limit is {rank}", dims.len());
    let span = dims.iter().fold(1usize, |len, &dim| len.saturating_mul(dim.max(1)));
    ensure!(
        span <= most,
        "a tensor of dims {dims:?} is past the limit of {most} elements; \
         use a smaller batch or input size"
    );
    Ok(())
}

/// Dims that the model gives as signed numbers.
pub(super) fn dims_from(values: &[i32]) -> Result<Dims> {
    ensure!(values.iter().all(|&dim| dim >= 0), "the dims {values:?} are negative");
    let dims: Dims = values.iter().map(|&dim| dim as usize).collect();
    check_dims(&dims)?;
    Ok(dims)
}

/// An axis of a tensor of `rank` axes. A negative one counts from the end.
pub(super) fn axis(axis: i32, rank: usize) -> Result<usize> {
    let from_start = i64::from(axis) + if axis < 0 { rank as i64 } else { 0 };
    ensure!((0..rank as i64).contains(&from_start), "there is no axis {axis} among {rank}");
    Ok(from_start as usize)
}

pub(super) fn axes(axes: &[i32], rank: usize) -> Result<Dims> {
    axes.iter().map(|&each| axis(each, rank)).collect()
}

/// The axis that holds the channels of a tensor of at least two axes.
pub(super) fn channel_axis(layout: Layout, rank: usize) -> Result<usize> {
    ensure!(rank >= 2, "its input has {rank} axes, but needs a batch and channels");
    Ok(if layout == Layout::Nhwc { rank - 1 } else { 1 })
}

/// The dims that NumPy broadcasts `a` and `b` to.
pub(super) fn broadcast_dims(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = Dims::from(long);
    for (dim, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        match (*dim, other) {
            (1, _) => *dim = other,
            (this, _) if this == other || other == 1 => {}
            _ => bail!("the dims {a:?} and {b:?} do not broadcast"),
        }
    }
    check_dims(&dims)?;
    Ok(dims)
}

/// Other views of the same elements.
pub(super) trait View: Sized {
    fn rank(&self) -> usize;

    fn is_float(&self) -> bool;

    /// Whether the elements are consecutive and in row-major order.
    fn is_contiguous(&self) -> bool;

    /// Axis `i` of the result is axis `order[i]`. Axes of size 1 may be left out.
    fn permuted(&self, order: &[usize]) -> Self;

    /// Moves one axis and keeps the order of the others.
    fn moved(&self, from: usize, to: usize) -> Self;

    /// Moves `axes`, in that order, to the end.
    fn with_last(&self, axes: &[usize]) -> Self;

    /// `len` positions along `axis`, `step` apart.
    fn stepped(&self, axis: usize, start: usize, len: usize, step: isize) -> Self;

    /// `len` consecutive positions along `axis`.
    fn narrowed(&self, axis: usize, start: usize, len: usize) -> Self {
        self.stepped(axis, start, len, 1)
    }

    /// One position along `axis`, which is removed.
    fn selected(&self, axis: usize, position: usize) -> Self;

    /// With a new axis along which the elements repeat.
    fn repeated(&self, axis: usize, times: usize) -> Self;

    /// With a new axis of size 1.
    fn unsqueezed(&self, axis: usize) -> Self;

    /// Repeated along new leading axes and those of size 1, to `dims`.
    fn broadcast(&self, dims: &[usize]) -> Result<Self>;

    /// The same elements in row-major order with other dims, if strides can express that.
    fn reshaped(&self, dims: &[usize]) -> Option<Self>;
}

impl View for Operand {
    fn rank(&self) -> usize {
        self.dims.len()
    }

    fn is_float(&self) -> bool {
        self.dtype != DataType::I32
    }

    fn is_contiguous(&self) -> bool {
        self.reshaped(&[self.len()]).is_some_and(|flat| flat.dims[0] <= 1 || flat.strides[0] == 1)
    }

    fn permuted(&self, order: &[usize]) -> Self {
        let dims = order.iter().map(|&axis| self.dims[axis]).collect();
        let strides = order.iter().map(|&axis| self.strides[axis]).collect();
        Self { dims, strides, ..*self }
    }

    fn moved(&self, from: usize, to: usize) -> Self {
        let mut order: Dims = (0..self.rank()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.permuted(&order)
    }

    fn with_last(&self, axes: &[usize]) -> Self {
        let others = (0..self.rank()).filter(|axis| !axes.contains(axis));
        self.permuted(&others.chain(axes.iter().copied()).collect::<Dims>())
    }

    fn stepped(&self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        let mut view = self.clone();
        view.dims[axis] = len;
        if !view.is_empty() {
            view.offset = view.offset.wrapping_add_signed(start as isize * view.strides[axis]);
            view.strides[axis] *= if len > 1 { step } else { 1 };
        }
        view
    }

    fn selected(&self, axis: usize, position: usize) -> Self {
        let mut view = self.narrowed(axis, position, 1);
        view.dims.remove(axis);
        view.strides.remove(axis);
        view
    }

    fn repeated(&self, axis: usize, times: usize) -> Self {
        let mut view = self.clone();
        view.dims.insert(axis, times);
        view.strides.insert(axis, 0);
        view
    }

    fn unsqueezed(&self, axis: usize) -> Self {
        let mut view = self.repeated(axis, 1);
        // If the axis grows, it lies just outside those that follow it.
        view.strides[axis] = extent(&self.dims[axis..], &self.strides[axis..]);
        view
    }

    fn broadcast(&self, dims: &[usize]) -> Result<Self> {
        let mut pairs = self.dims.iter().rev().zip(dims.iter().rev());
        let fits = self.rank() <= dims.len() && pairs.all(|(&from, &to)| from == to || from == 1);
        ensure!(fits, "the dims {:?} do not broadcast to {dims:?}", self.dims);
        let mut strides: Strides = smallvec::from_elem(0, dims.len());
        let added = dims.len() - self.rank();
        for axis in (added..dims.len()).filter(|&axis| dims[axis] == self.dims[axis - added]) {
            strides[axis] = self.strides[axis - added];
        }
        Ok(Self { dims: Dims::from(dims), strides, ..*self })
    }

    fn reshaped(&self, dims: &[usize]) -> Option<Self> {
        if self.dims.as_slice() == dims {
            return Some(self.clone());
        }
        if self.is_empty() {
            return Some(Self::dense(self.storage, self.dtype, dims));
        }
        let mut source = self.dims.iter().zip(&self.strides).rev().filter(|(dim, _)| **dim > 1);
        let mut strides: Strides =
            smallvec::from_elem(extent(&self.dims, &self.strides), dims.len());
        // `left` elements, `stride` apart, have been taken from the source but not yet given out.
        let (mut left, mut stride) = (1, 1);
        let leading_ones = dims.iter().take_while(|&&dim| dim == 1).count();
        for axis in (leading_ones..dims.len()).rev() {
            while left % dims[axis] != 0 {
                let (&next_dim, &next_stride) = source.next()?;
                if left == 1 {
                    stride = next_stride;
                } else if next_stride != stride * left as isize {
                    return None;
                }
                left *= next_dim;
            }
            strides[axis] = stride;
            stride *= dims[axis] as isize;
            left /= dims[axis];
        }
        Some(Self { dims: Dims::from(dims), strides, ..*self })
    }
}

/// The stride of an axis that would lie just outside all of these.
fn extent(dims: &[usize], strides: &[isize]) -> isize {
    dims.iter().zip(strides).map(|(&dim, stride)| dim as isize * stride.abs()).max().unwrap_or(1)
}
