//! Depthwise convolution and its transpose, in tiles of a few pixels by a few vectors of channels.
//!
//! Each row is cut into runs of pixels that have the same taps inside the input, so the inner loop
//! never tests for an edge.

use std::ops::Range;

use mnn_core_api::Image;
use mnn_core_api::op::{Conv, Epilogue};
use pulp::{Simd, WithSimd};

use super::phase::{Phase, Tap};
use super::{Images, RawFilter, Sources};
use crate::epilogue::{activate_tile, unrolled};
use crate::parallel::{self, Part};
use crate::simd::{arch, load, load_unchecked, store};

const TILE_PIXELS: usize = 4;

pub(super) struct Depthwise {
    input: Image,
    images: Images,
    epilogue: Epilogue,
    window: [usize; 2],
    /// The floats per tap in the packed filter, which is the bias and then `[row][column]`.
    filter_pitch: usize,
    phases: [Vec<Phase>; 2],
    runs: Vec<Run>,
}

/// Outputs of one horizontal phase for which the same taps fall inside the input.
struct Run {
    phase: usize,
    outputs: Range<usize>,
    taps: Range<usize>,
}

impl Depthwise {
    pub(super) fn new(conv: &Conv, input: Image, images: Images) -> Self {
        let Image { height, width, channels, .. } = images.output;
        let phases = [Phase::all(conv, 0, height), Phase::all(conv, 1, width)];
        let mut runs: Vec<Run> = Vec::new();
        for (phase, columns) in phases[1].iter().enumerate() {
            let mut start = 0;
            while start < columns.len {
                let end = columns.same_taps_until(start, input.width);
                let taps = columns.inside(start, input.width);
                runs.push(Run { phase, outputs: start..end, taps });
                start = end;
            }
        }
        let (epilogue, window) = (conv.epilogue, conv.window.size);
        let filter_pitch = channels.next_multiple_of(16);
        Self { input, images, epilogue, window, filter_pitch, phases, runs }
    }

    pub(super) fn packed_len(&self) -> usize {
        (1 + self.window[0] * self.window[1]) * self.filter_pitch
    }

    pub(super) fn pack(&self, filter: &RawFilter, packed: &mut [f32]) {
        let rows = packed[..self.packed_len()].chunks_exact_mut(self.filter_pitch);
        for (row, values) in rows.enumerate() {
            for (channel, value) in values[..self.input.channels].iter_mut().enumerate() {
                *value = match row.checked_sub(1) {
                    Some(tap) => {
                        filter.weight([channel, 0, tap / self.window[1], tap % self.window[1]])
                    }
                    None => filter.bias(channel),
                };
            }
        }
    }

    pub(super) fn run(&self, sources: Sources, output: &mut [f32]) {
        let (from, to) = (self.input, self.images.output);
        // The inner loop relies on these.
        assert!(
            from.offset + (from.pixels() - 1) * from.pitch + from.channels <= sources.input.len()
        );
        assert!(self.packed_len() <= sources.filter.len());
        assert_eq!((from.batch, from.channels), (to.batch, to.channels));

        let taps = self.phases[0][0].taps.len() * self.phases[1][0].taps.len();
        let pieces = parallel::pieces(to.pixels() * (taps + 4) * to.channels.div_ceil(16));
        let position = |row| to.offset + row * to.width * to.pitch;
        parallel::split(output, to.batch * to.height, pieces, position, |rows, output| {
            arch().dispatch(Rows { layer: self, sources, rows, output });
        });
    }
}

/// Rows of the output, counted through the batch, whose sources have been checked.
struct Rows<'a, 'part> {
    layer: &'a Depthwise,
    sources: Sources<'a>,
    rows: Range<usize>,
    output: &'a mut Part<'part, f32>,
}

/// Output pixels that share their taps, all of which are inside the input.
struct Strip<'a> {
    item: usize,
    /// The output row, counted through the batch.
    row: usize,
    /// That row's index within its phase.
    y: usize,
    phases: [&'a Phase; 2],
    taps: [&'a [Tap]; 2],
}

impl WithSimd for Rows<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (channels, lanes) = (self.layer.input.channels, S::F32_LANES);
        for row in self.rows.clone() {
            // A few vectors at a time keep a row's inputs and weights in the nearest cache.
            let mut channel = 0;
            while channel < channels {
                channel += lanes
                    * match (channels - channel) / lanes {
                        4.. if S::REGISTER_COUNT >= 32 => {
                            self.row::<S, 4, false>(simd, row, channel)
                        }
                        2.. => self.row::<S, 2, false>(simd, row, channel),
                        _ if channels < lanes => self.row::<S, 1, true>(simd, row, 0),
                        // The last vector overlaps its neighbour rather than being cut short.
                        _ => self.row::<S, 1, false>(simd, row, channel.min(channels - lanes)),
                    };
            }
        }
    }
}

impl Rows<'_, '_> {
    /// Computes some channels of a row, and returns how many vectors of them.
    #[inline(always)]
    fn row<S: Simd, const VECTORS: usize, const NARROW: bool>(
        &mut self,
        simd: S,
        row: usize,
        channel: usize,
    ) -> usize {
        let Depthwise { input, images, phases, runs, .. } = self.layer;
        let (item, y) = (row / images.output.height, row % images.output.height);
        let (vertical, y) = (&phases[0][y % phases[0].len()], y / phases[0].len());
        let row_taps = &vertical.taps[vertical.inside(y, input.height)];
        for run in runs {
            let horizontal = &phases[1][run.phase];
            let taps = [row_taps, &horizontal.taps[run.taps.clone()]];
            let strip = Strip { item, row, y, phases: [vertical, horizontal], taps };
            let (mut x, end) = (run.outputs.start, run.outputs.end);
            // One vector of so few pixels would leave the multipliers waiting for their sums.
            while VECTORS == 1 && x + 2 * TILE_PIXELS <= end {
                self.tile::<S, { 2 * TILE_PIXELS }, 1, NARROW>(simd, &strip, x, channel);
                x += 2 * TILE_PIXELS;
            }
            while x + TILE_PIXELS <= end {
                self.tile::<S, TILE_PIXELS, VECTORS, NARROW>(simd, &strip, x, channel);
                x += TILE_PIXELS;
            }
            for x in x..end {
                self.tile::<S, 1, VECTORS, NARROW>(simd, &strip, x, channel);
            }
        }
        VECTORS
    }

    /// Unless the image is `NARROW`er than a vector, the tile's channels all exist.
    #[inline(always)]
    fn tile<S: Simd, const PIXELS: usize, const VECTORS: usize, const NARROW: bool>(
        &mut self,
        simd: S,
        strip: &Strip,
        x: usize,
        channel: usize,
    ) {
        let Depthwise { input: from, ref images, epilogue, window, filter_pitch, .. } = *self.layer;
        let Sources { input, filter, gate, residual } = self.sources;
        let ([vertical, horizontal], lanes) = (strip.phases, S::F32_LANES);
        let len = if NARROW { from.channels } else { VECTORS * lanes };
        let pixel_step = horizontal.input_step * from.pitch;

        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; PIXELS];
        for row_tap in strip.taps[0] {
            let row = strip.item * from.height + vertical.input(strip.y, row_tap);
            for tap in strip.taps[1] {
                let first =
                    from.offset + (row * from.width + horizontal.input(x, tap)) * from.pitch;
                let weights = (1 + row_tap.index * window[1] + tap.index) * filter_pitch;
                unrolled!(vector < VECTORS => {
                    let channel = channel + vector * lanes;
                    // SAFETY: `run` checked the filter's length, and its rows hold whole vectors.
                    let weight = unsafe { load_unchecked::<S>(filter.as_ptr().add(weights + channel)) };
                    unrolled!(pixel < PIXELS => {
                        let position = first + pixel * pixel_step + channel;
                        let value = if NARROW {
                            // The lanes past the last channel are never stored.
                            load(simd, &input[position..])
                        } else {
                            // SAFETY: the tap and the channels are inside the image, and `run`
                            // checked that the storage holds the image.
                            unsafe { load_unchecked::<S>(input.as_ptr().add(position)) }
                        };
                        sums[pixel][vector] = simd.mul_add_e_f32s(value, weight, sums[pixel][vector]);
                    });
                });
            }
        }

        if let Some(image) = &images.gate {
            let gate = &gate[image.offset + strip.item * image.pitch + channel..][..len];
            unrolled!(pixel < PIXELS => unrolled!(vector < VECTORS => {
                let factor = load(simd, &gate[vector * lanes..]);
                sums[pixel][vector] = simd.mul_f32s(sums[pixel][vector], factor);
            }));
        }
        let bias = &filter[channel..][..VECTORS * lanes];
        unrolled!(pixel < PIXELS => unrolled!(vector < VECTORS => {
            sums[pixel][vector] = simd.add_f32s(sums[pixel][vector], load(simd, &bias[vector * lanes..]));
        }));
        activate_tile(simd, epilogue.first, &mut sums);

        let position = |image: &Image, pixel: usize| {
            let column = horizontal.output(x + pixel);
            image.offset + (strip.row * image.width + column) * image.pitch + channel
        };
        if let Some(image) = &images.residual {
            unrolled!(pixel < PIXELS => {
                let values = &residual[position(image, pixel)..][..len];
                unrolled!(vector < VECTORS => {
                    let value = load(simd, &values[vector * lanes..]);
                    sums[pixel][vector] = simd.add_f32s(sums[pixel][vector], value);
                });
            });
            activate_tile(simd, epilogue.last, &mut sums);
        }
        unrolled!(pixel < PIXELS => {
            let values = self.output.slice(position(&images.output, pixel), len);
            unrolled!(vector < VECTORS => store(simd, &mut values[vector * lanes..], sums[pixel][vector]));
        });
    }
}
