//! The patches of input under output pixels, which are the rows of a convolution's left matrix.

use std::ops::Range;

use mnn_core_api::{Image, Operand};

use super::Sources;
use super::phase::Phase;
use crate::microkernels::Matrix;
use crate::simd::vectorised;
use crate::view::{read_run, step};

/// Fewer channels or pixels than this make too short a run to copy.
const FEW: usize = 8;

/// A vertical and a horizontal phase.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) rows: &'a Phase,
    pub(super) columns: &'a Phase,
    /// The length of a patch.
    pub(super) depth: usize,
}

impl Pass<'_> {
    /// The batch item, row and column of each of `pixels`, all counted within the pass.
    #[inline(always)]
    pub(super) fn pixels(&self, pixels: Range<usize>) -> impl Iterator<Item = [usize; 3]> {
        let (height, width, first) = (self.rows.len, self.columns.len, pixels.start);
        let start = [first / width / height, first / width % height, first % width];
        let next = move |&[item, y, x]: &[usize; 3]| {
            Some(match (y + 1 == height, x + 1 == width) {
                (_, false) => [item, y, x + 1],
                (false, true) => [item, y + 1, 0],
                (true, true) => [item + 1, 0, 0],
            })
        };
        std::iter::successors(Some(start), next).take(pixels.len())
    }

    /// The position in `image` of one of those pixels.
    #[inline(always)]
    pub(super) fn position(&self, image: &Image, [item, y, x]: [usize; 3]) -> usize {
        let row = item * image.height + self.rows.output(y);
        image.offset + (row * image.width + self.columns.output(x)) * image.pitch
    }
}

/// Gathers patches from an input with any strides, in the order `[row][column][channel]`.
pub(super) struct Patches {
    offset: usize,
    strides: [isize; 4],
    /// The input's height and width.
    size: [usize; 2],
    /// The channels of one group.
    channels: usize,
    gate: Option<Image>,
}

impl Patches {
    pub(super) fn new(input: &Operand, channels: usize, gate: Option<Image>) -> Self {
        let (size, strides) =
            ([input.dims[1], input.dims[2]], [0, 1, 2, 3].map(|axis| input.strides[axis]));
        Self { offset: input.offset, strides, size, channels, gate }
    }

    /// The patches of `pixels` as a matrix in `buffer`.
    pub(super) fn gather<'a>(
        &self,
        pass: Pass,
        sources: Sources,
        pixels: Range<usize>,
        group: usize,
        buffer: &'a mut [f32],
    ) -> Matrix<'a> {
        let len = pixels.len() as isize;
        let by_columns = self.channels < FEW && pass.columns.len >= FEW && self.gate.is_none();
        vectorised(
            #[inline(always)]
            || match by_columns {
                true => self.gather_columns(pass, sources.input, pixels, group, buffer),
                false => self.gather_rows(pass, sources, pixels, group, buffer),
            },
        );
        let strides = if by_columns { [1, len] } else { [pass.depth as isize, 1] };
        Matrix { storage: buffer, start: 0, strides }
    }

    /// The position of a batch item's first element in `group`.
    #[inline(always)]
    fn plane(&self, item: usize, group: usize) -> usize {
        step(step(self.offset, group * self.channels, self.strides[3]), item, self.strides[0])
    }

    /// Fills the matrix a column at a time, each from runs of pixels along a row of the input.
    #[inline(always)]
    fn gather_columns(
        &self,
        pass: Pass,
        input: &[f32],
        pixels: Range<usize>,
        group: usize,
        buffer: &mut [f32],
    ) {
        let Self { strides, size: [height, width], channels, .. } = *self;
        let pixel_stride = (pass.columns.input_step as isize).wrapping_mul(strides[2]);
        let mut done = 0;
        while let Some([item, y, x]) = pass.pixels(pixels.start + done..pixels.end).next() {
            let len = (pass.columns.len - x).min(pixels.len() - done);
            for (across, tap) in pass.columns.taps.iter().enumerate() {
                let [start, end] =
                    [0, width].map(|edge| pass.columns.reaching(tap, edge).clamp(x, x + len) - x);
                let column = pass.columns.input(x + start, tap);
                for (down, row_tap) in pass.rows.taps.iter().enumerate() {
                    let row = pass.rows.input(y, row_tap);
                    let depth = (down * pass.columns.taps.len() + across) * channels;
                    for channel in 0..channels {
                        let run = &mut buffer[(depth + channel) * pixels.len() + done..][..len];
                        if row >= height || end - start < len {
                            run.fill(0.0);
                        }
                        if row < height && start < end {
                            let first = step(self.plane(item, group), channel, strides[3]);
                            let first = step(step(first, row, strides[1]), column, strides[2]);
                            read_run(input, first, pixel_stride, &mut run[start..end]);
                        }
                    }
                }
            }
            done += len;
        }
    }

    #[inline(always)]
    fn gather_rows(
        &self,
        pass: Pass,
        sources: Sources,
        pixels: Range<usize>,
        group: usize,
        buffer: &mut [f32],
    ) {
        let patches = buffer.chunks_exact_mut(pass.depth.max(1));
        for ([item, y, x], patch) in pass.pixels(pixels).zip(patches) {
            self.gather_taps(pass, sources.input, self.plane(item, group), [y, x], patch);
            if let Some(gate) = self.gate {
                let gate = &sources.gate[gate.offset + item * gate.pitch + group * self.channels..];
                for tap in patch.chunks_exact_mut(self.channels) {
                    tap.iter_mut().zip(gate).for_each(|(value, gate)| *value *= gate);
                }
            }
        }
    }

    #[inline(always)]
    fn gather_taps(
        &self,
        pass: Pass,
        input: &[f32],
        plane: usize,
        [y, x]: [usize; 2],
        mut patch: &mut [f32],
    ) {
        let Self { strides, size: [height, width], channels, .. } = *self;
        for row in pass.rows.taps.iter().map(|tap| pass.rows.input(y, tap)) {
            for column in pass.columns.taps.iter().map(|tap| pass.columns.input(x, tap)) {
                let values;
                (values, patch) = patch.split_at_mut(channels);
                if row >= height || column >= width {
                    values.fill(0.0);
                    continue;
                }
                let pixel = step(step(plane, row, strides[1]), column, strides[2]);
                read_run(input, pixel, strides[3], values);
            }
        }
    }
}
