//! Dense and grouped convolution, as a matrix product per phase and group.
//!
//! A row of the left matrix is the patch of input under one output pixel. A pointwise convolution
//! reads it in place; the others gather a cache's worth of patches at a time.

use std::hash::Hash;
use std::ops::Range;

use mnn_core_api::op::{Conv, Epilogue, Window};
use mnn_core_api::{Image, Operand};
use rayon::prelude::*;

use super::patches::{Pass, Patches};
use super::phase::Phase;
use super::{Images, RawFilter, Sources};
use crate::gemm::{Panels, Product, ROW_MULTIPLE, SharedOutput};
use crate::microkernels::Matrix;
use crate::parallel::{self, with_buffer};
use crate::view::blocks;

/// The most pixels that are multiplied by one panel before the next.
const MAX_BLOCK: usize = 4 * ROW_MULTIPLE;

/// The floats of patches that stay in a core's cache beside a panel.
const CACHED_FLOATS: usize = 64 << 10;

pub(super) struct Dense {
    patches: Patches,
    images: Images,
    epilogue: Epilogue,
    transposed: bool,
    groups: usize,
    /// The input and output channels of one group.
    channels: [usize; 2],
    /// The input, if its pixels are the patches.
    in_place: Option<Image>,
    panels: Panels,
    phases: [Vec<Phase>; 2],
}

impl Dense {
    pub(super) fn new(conv: &Conv, input: &Operand, images: Images) -> Self {
        let Image { height, width, .. } = images.output;
        let channels = [conv.in_channels / conv.groups, conv.out_channels / conv.groups];
        let pointwise = Window { dilation: [1, 1], ..conv.window } == Window::POINT;
        let in_place = input.pixels().filter(|image| {
            pointwise && !conv.gated && (image.height, image.width) == (height, width)
        });
        let phases = [Phase::all(conv, 0, height), Phase::all(conv, 1, width)];
        Self {
            patches: Patches::new(input, channels[0], images.gate),
            images,
            epilogue: conv.epilogue,
            transposed: conv.transposed,
            groups: conv.groups,
            channels,
            in_place,
            panels: Panels::new(channels[1]),
            phases,
        }
    }

    fn passes(&self) -> impl Iterator<Item = Pass<'_>> {
        self.phases[0].iter().flat_map(move |rows| {
            self.phases[1].iter().map(move |columns| Pass {
                rows,
                columns,
                depth: rows.taps.len() * columns.taps.len() * self.channels[0],
            })
        })
    }

    /// What decides the packing, beyond the filter's shape.
    pub(super) fn layout(&self) -> impl Hash + use<> {
        let indices = |phase: &Phase| phase.taps.iter().map(|tap| tap.index).collect::<Vec<_>>();
        let taps = self.phases.each_ref().map(|axis| axis.iter().map(indices).collect::<Vec<_>>());
        (self.panels, taps)
    }

    /// The floats of one pass's panels, for one group.
    fn matrix_len(&self, pass: Pass) -> usize {
        self.panels.padded_columns() * (pass.depth + 1)
    }

    pub(super) fn packed_len(&self) -> usize {
        self.passes().map(|pass| self.groups * self.matrix_len(pass)).sum()
    }

    /// Packs the panels in the order `[pass][group][panel]`.
    pub(super) fn pack(&self, filter: &RawFilter, packed: &mut [f32]) {
        let [ins, outs] = self.channels;
        let mut slots = packed.iter_mut();
        for pass in self.passes() {
            for group in 0..self.groups {
                for (columns, width) in (0..self.panels.count()).map(|i| self.panels.get(i)) {
                    let mut push_row = |value: &dyn Fn(usize) -> f32| {
                        for (column, slot) in (columns.start..columns.start + width).zip(&mut slots)
                        {
                            *slot = if column < columns.end { value(column) } else { 0.0 };
                        }
                    };
                    push_row(&|out| filter.bias(group * outs + out));
                    for y in pass.rows.taps.iter().map(|tap| tap.index) {
                        for x in pass.columns.taps.iter().map(|tap| tap.index) {
                            for channel in 0..ins {
                                push_row(&|out| match self.transposed {
                                    true => filter.weight([group * ins + channel, out, y, x]),
                                    false => filter.weight([group * outs + out, channel, y, x]),
                                });
                            }
                        }
                    }
                }
            }
        }
    }

    pub(super) fn run(&self, mut sources: Sources, output: &mut [f32]) {
        let output = SharedOutput::new(output);
        for pass in self.passes() {
            let pixels = self.images.output.batch * pass.rows.len * pass.columns.len;
            let cost = pixels.max(4) * self.groups * self.panels.vectors() * (pass.depth + 8) / 2;
            let pieces = parallel::pieces(cost).div_ceil(self.groups);

            // A cut between pixels makes both sides read the whole filter, and a cut between
            // panels makes both read the whole input. Repeat the smaller.
            let by_pixels =
                pieces.min(pixels.div_ceil(self.channels[1].max(ROW_MULTIPLE)).next_power_of_two());
            let by_panels = pieces.div_ceil(by_pixels).min(self.panels.count());
            let by_pixels = pieces.div_ceil(by_panels).min(pixels.div_ceil(ROW_MULTIPLE));
            let task = |index: usize| {
                let share = |index: usize, parts: usize, len: usize| {
                    index * len / parts..(index + 1) * len / parts
                };
                let panels = share(index % by_panels, by_panels, self.panels.count());
                let group = index / by_panels % self.groups;
                let tiles = share(index / by_panels / self.groups, by_pixels, pixels.div_ceil(12));
                let pixels = tiles.start * 12..pixels.min(tiles.end * 12);
                // SAFETY: each index has its own pixels, group or panels, and an image's pixels
                // do not overlap.
                unsafe { self.multiply(pass, sources, &output, pixels, group, panels) };
            };
            let tasks = 0..by_pixels * self.groups * by_panels;
            if parallel::pieces(cost) > 1 {
                tasks.into_par_iter().with_max_len(1).for_each(task);
            } else {
                tasks.for_each(task);
            }
            sources.filter = &sources.filter[self.groups * self.matrix_len(pass)..];
        }
    }

    /// # Safety
    ///
    /// No other thread may use these panels' channels of these pixels of the output.
    unsafe fn multiply(
        &self,
        pass: Pass,
        sources: Sources,
        output: &SharedOutput,
        pixels: Range<usize>,
        group: usize,
        panels: Range<usize>,
    ) {
        let [ins, outs] = self.channels;
        let matrix = &sources.filter[group * self.matrix_len(pass)..];
        let block_len = (CACHED_FLOATS / pass.depth.max(1)).next_multiple_of(ROW_MULTIPLE);
        let block_len = block_len.clamp(ROW_MULTIPLE, MAX_BLOCK);
        let gathered = if self.in_place.is_some() { 0 } else { block_len.min(pixels.len()) };
        with_buffer(gathered * pass.depth, |patches| {
            for block in blocks(pixels, block_len) {
                let (mut output_rows, mut residual_rows) = ([0; MAX_BLOCK], [0; MAX_BLOCK]);
                for (row, pixel) in pass.pixels(block.clone()).enumerate() {
                    output_rows[row] = pass.position(&self.images.output, pixel);
                    if let Some(residual) = &self.images.residual {
                        residual_rows[row] = pass.position(residual, pixel);
                    }
                }
                let left = if let Some(Image { offset, pitch, .. }) = self.in_place {
                    let start = offset + block.start * pitch + group * ins;
                    Matrix { storage: sources.input, start, strides: [pitch as isize, 1] }
                } else {
                    self.patches.gather(pass, sources, block.clone(), group, patches)
                };
                for (columns, width) in panels.clone().map(|panel| self.panels.get(panel)) {
                    let product = Product {
                        left,
                        panel: &matrix[columns.start * (pass.depth + 1)..]
                            [..width * (pass.depth + 1)],
                        width,
                        columns: group * outs + columns.start..group * outs + columns.end,
                        epilogue: self.epilogue,
                        output,
                        output_rows: &output_rows[..block.len()],
                        residual: sources.residual,
                        residual_rows: &residual_rows,
                    };
                    // SAFETY: the caller keeps other threads from this part of the output.
                    unsafe { product.run() };
                }
            }
        });
    }
}
