//! Reading and writing strided operands in row-major order.

use std::array;
use std::cmp::Reverse;
use std::ops::Range;

use mnn_core_api::op::MAX_RANK;
use mnn_core_api::{Dims, Operand};

use crate::parallel::{self, Part};

/// How many elements an op handles at a time, so that they stay in the nearest cache.
pub(crate) const BLOCK: usize = 1024;

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    stride: isize,
}

/// Where the elements of an operand are. Axes that continue one another are merged.
pub(crate) struct View {
    /// Innermost first.
    axes: [Axis; MAX_RANK],
    rank: usize,
    offset: usize,
}

impl View {
    pub(crate) fn new(operand: &Operand) -> Self {
        Self::leading(operand, operand.dims.len())
    }

    /// The elements that are first along all but the leading `rank` axes.
    pub(crate) fn leading(operand: &Operand, rank: usize) -> Self {
        Self::permuted(operand, 0..rank)
    }

    /// The operand with its axes in `order`, outermost first.
    pub(crate) fn permuted(
        operand: &Operand,
        order: impl IntoIterator<Item = usize, IntoIter: DoubleEndedIterator>,
    ) -> Self {
        let mut axes = [Axis { len: 1, stride: 1 }; MAX_RANK];
        let mut rank = 0;
        for axis in order.into_iter().rev().filter(|&axis| operand.dims[axis] > 1) {
            let (len, stride) = (operand.dims[axis], operand.strides[axis]);
            match axes[..rank].last_mut() {
                Some(inner) if inner.stride * inner.len as isize == stride => inner.len *= len,
                _ => {
                    axes[rank] = Axis { len, stride };
                    rank += 1;
                }
            }
        }
        Self { axes, rank: rank.max(1), offset: operand.offset }
    }

    pub(crate) fn len(&self) -> usize {
        self.axes[..self.rank].iter().map(|axis| axis.len).product()
    }

    /// Whether the elements along the innermost axis are neighbours in memory.
    pub(crate) fn is_adjacent(&self) -> bool {
        self.axes[0].stride == 1
    }

    /// The position in the storage of the element that is `index`th in row-major order.
    pub(crate) fn position(&self, index: usize) -> usize {
        self.cursor(index).position
    }

    /// A cursor at that element.
    pub(crate) fn cursor(&self, mut index: usize) -> Cursor<'_> {
        let mut cursor =
            Cursor { axes: &self.axes[..self.rank], indices: [0; MAX_RANK], position: self.offset };
        for (axis, along) in cursor.axes.iter().zip(&mut cursor.indices) {
            (index, *along) = (index / axis.len, index % axis.len);
            cursor.position = step(cursor.position, *along, axis.stride);
        }
        cursor
    }

    /// Whether each element lies after the one before it, which proves that none is repeated.
    pub(crate) fn ascends(&self) -> bool {
        let reach = |reach: isize, axis: &Axis| {
            (axis.stride > reach).then(|| reach + axis.stride * (axis.len as isize - 1))
        };
        self.axes[..self.rank].iter().try_fold(0, reach).is_some()
    }

    /// Shares out the rows of this output, each of `row_len` elements, between threads. `cost` is
    /// that of the whole, as for [`parallel::pieces`].
    pub(crate) fn split_rows<T: Send>(
        &self,
        storage: &mut [T],
        row_len: usize,
        cost: usize,
        body: impl Fn(Range<usize>, &mut Part<T>) + Sync,
    ) {
        let pieces = if self.ascends() { parallel::pieces(cost) } else { 1 };
        let position = |row| self.position(row * row_len);
        parallel::split(storage, self.len() / row_len, pieces, position, body);
    }
}

/// The operand's axes, from the one with the longest stride.
pub(crate) fn memory_order(operand: &Operand) -> Dims {
    let mut order: Dims = (0..operand.dims.len()).collect();
    order.sort_by_key(|&axis| Reverse(operand.strides[axis]));
    order
}

/// The position `count` strides after `position`.
#[inline(always)]
pub(crate) fn step(position: usize, count: usize, stride: isize) -> usize {
    position.wrapping_add_signed(count as isize * stride)
}

/// Fills `run`, which is not empty, with the elements that are `stride` apart, from `start` on.
#[inline(always)]
pub(crate) fn read_run<T: Copy>(storage: &[T], start: usize, stride: isize, run: &mut [T]) {
    const CHUNK: usize = 8;
    let (len, rest) = (run.len(), &storage[start..]);
    match stride {
        0 => run.fill(rest[0]),
        1 => run.copy_from_slice(&rest[..len]),
        // The stride of nearly every stem. The last chunk overlaps its neighbour.
        2 if len >= CHUNK && rest.len() >= 2 * len => {
            for at in (0..len).step_by(CHUNK).map(|at| at.min(len - CHUNK)) {
                let pairs = &rest[2 * at..][..2 * CHUNK];
                run[at..][..CHUNK]
                    .copy_from_slice(&array::from_fn::<_, CHUNK, _>(|i| pairs[2 * i]));
            }
        }
        2.. => {
            let spaced = rest[..=(len - 1) * stride as usize].iter().step_by(stride as usize);
            run.iter_mut().zip(spaced).for_each(|(value, &element)| *value = element);
        }
        _ => (0..len).for_each(|i| run[i] = storage[step(start, i, stride)]),
    }
}

/// `range` in pieces of at most `len`.
pub(crate) fn blocks(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(len).map(move |start| start..range.end.min(start + len))
}

/// Moves through a [`View`]. As an iterator it yields positions, starting over at the end.
pub(crate) struct Cursor<'a> {
    axes: &'a [Axis],
    indices: [usize; MAX_RANK],
    position: usize,
}

impl Cursor<'_> {
    /// The same walk, `distance` further on in the storage. A negative distance wraps round.
    pub(crate) fn moved(&self, distance: usize) -> Self {
        Self { position: self.position.wrapping_add(distance), ..*self }
    }

    /// Fills `values` with the next elements.
    pub(crate) fn read<T: Copy>(&mut self, storage: &[T], mut values: &mut [T]) {
        let stride = self.axes[0].stride;
        while !values.is_empty() {
            let (start, len) = self.advance(values.len());
            let run;
            (run, values) = values.split_at_mut(len);
            read_run(storage, start, stride, run);
        }
    }

    /// Stores `values` as the next elements.
    pub(crate) fn write<T: Copy>(&mut self, storage: &mut Part<T>, mut values: &[T]) {
        let stride = self.axes[0].stride;
        while !values.is_empty() {
            let (start, len) = self.advance(values.len());
            let run;
            (run, values) = values.split_at(len);
            match stride {
                1 => storage.slice(start, len).copy_from_slice(run),
                _ => (0..len).for_each(|i| storage.slice(step(start, i, stride), 1)[0] = run[i]),
            }
        }
    }

    /// Passes up to `limit` elements of the innermost axis: the first's position, and how many.
    #[inline(always)]
    fn advance(&mut self, limit: usize) -> (usize, usize) {
        let run = (self.position, limit.min(self.axes[0].len - self.indices[0]));
        let mut count = run.1;
        for (axis, index) in self.axes.iter().zip(&mut self.indices) {
            *index += count;
            self.position = step(self.position, count, axis.stride);
            if *index < axis.len {
                break;
            }
            self.position = step(self.position, axis.len, -axis.stride);
            (*index, count) = (0, 1);
        }
        run
    }
}

impl Iterator for Cursor<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        Some(self.advance(1).0)
    }
}
