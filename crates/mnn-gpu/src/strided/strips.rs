//! Cuts an axis into strips: the few elements that a thread moves together.

use mnn_kernels::{Space, Strips, strip_lanes};

use super::layout::{Axis, DST, Layout, space};
use crate::launch::{Gpu, Grid};

/// An axis cut into strips.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub axis: Axis,
    lanes: usize,
    /// Whether a strip holds neighbours. If not, neighbours go to neighbouring threads, so that
    /// accesses of single elements coalesce.
    adjacent: bool,
    /// See [`Layout::fills`].
    fills: bool,
}

impl Cut {
    /// Strips of neighbours.
    pub fn adjacent(gpu: &Gpu, axis: Axis) -> Self {
        Self { axis, lanes: strip_lanes(gpu.half()), adjacent: true, fills: false }
    }

    /// Strips whose elements are evenly spread over the axis.
    pub fn spaced(gpu: &Gpu, axis: Axis) -> Self {
        Self { adjacent: false, ..Self::adjacent(gpu, axis) }
    }

    /// Strips of neighbours where that allows vector accesses and does not scatter the stores.
    pub fn new(gpu: &Gpu, layout: &Layout, axis: Axis, rest: &[Axis]) -> Self {
        let aligned = |operand| layout.is_aligned(operand, &axis, rest);
        let adjacent = aligned(DST) || (axis.strides[DST] != 1 && (0..DST).any(aligned));
        Self { adjacent, ..Self::adjacent(gpu, axis) }.filling(layout, rest)
    }

    /// The same strips, stored as whole vectors if `layout` allows it.
    pub fn filling(self, layout: &Layout, rest: &[Axis]) -> Self {
        Self { fills: layout.fills(&self.axis, rest), ..self }
    }

    /// Whether every strip is a full, aligned vector of each operand.
    pub fn is_whole(&self, layout: &Layout, rest: &[Axis]) -> bool {
        let whole = |operand: usize| {
            !layout.present[operand] || layout.is_aligned(operand, &self.axis, rest)
        };
        self.axis.size.is_multiple_of(self.lanes) && (0..4).all(whole)
    }

    pub fn count(&self) -> usize {
        self.axis.size.div_ceil(self.lanes)
    }

    /// The elements of the axis from one strip to the next.
    pub fn strip_pitch(&self) -> usize {
        if self.adjacent { self.lanes } else { 1 }
    }

    /// The elements of the axis from one lane to the next.
    pub fn lane_pitch(&self) -> usize {
        if self.adjacent { 1 } else { self.count() }
    }

    pub fn strips(&self) -> Strips {
        let (size, count) = (self.axis.size, self.count());
        let (long_strips, long_length, short_length) = if self.adjacent {
            (count - 1, self.lanes, size - (count - 1) * self.lanes)
        } else {
            (size % count, size / count + 1, size / count)
        };
        Strips {
            lane_strides: self.axis.strides_of(self.lane_pitch()),
            strips: count as i32,
            long_strips: long_strips as i32,
            long_length: long_length as i32,
            short_length: short_length as i32,
            least_stored: if self.fills { self.lanes as i32 } else { 0 },
        }
    }

    /// The strips, with `rest` around them.
    pub fn space(&self, rest: &[Axis]) -> Space {
        self.space_around(&[], rest)
    }

    /// The same, with the `inner` axes visited at each strip.
    pub fn space_around(&self, inner: &[Axis], rest: &[Axis]) -> Space {
        space(self.around(space(Space::default(), inner), self.count(), 1), rest)
    }

    /// The same points with axis `crossing` of `rest` visited after every few strips, so that a
    /// warp covers whole sectors of an operand that is contiguous along it.
    pub fn tiled_space(&self, rest: &[Axis], crossing: usize) -> Space {
        let mut rest = rest.to_vec();
        let crossing = rest.remove(crossing);
        let has_room = rest.len() + 3 <= Space::MAX_AXES;
        let tile =
            if has_room { (32 / crossing.size.next_power_of_two()).max(4) } else { usize::MAX };
        let tile = tile.min(self.count());
        let inner = space(self.around(Space::default(), tile, 1), &[crossing]);
        space(self.around(inner, self.count().div_ceil(tile), tile), &rest)
    }

    fn around(&self, mut inner: Space, size: usize, strips: usize) -> Space {
        inner.push(size, self.axis.strides_of(strips * self.strip_pitch()), strips);
        inner
    }
}

/// The axis of `rest` along which an input is contiguous, if that input strides along `axis`.
pub(super) fn crossing_axis(axis: &Axis, rest: &[Axis]) -> Option<usize> {
    let mut strided = (0..DST).filter(|&input| axis.strides[input].unsigned_abs() > 1);
    strided.find_map(|input| rest.iter().position(|other| other.reach(input) == 1))
}

/// About as many threads as keep the device's memory busy.
pub(super) fn saturating_threads(gpu: &Gpu) -> usize {
    gpu.target.limits.compute_units.max(1) * 1024
}

/// A thread per point. Small launches get small groups, which spread over more of the device.
pub(super) fn thread_per_point(gpu: &Gpu, points: usize) -> Grid {
    let group_size = if points > saturating_threads(gpu) { 256 } else { 128 };
    Grid::covering(points, group_size.min(gpu.target.limits.max_group_size))
}
