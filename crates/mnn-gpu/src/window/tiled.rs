//! The register-tiled launches of a window problem, and how they rank.

use mnn_core_api::Candidate;
use mnn_kernels::{
    Spec, WindowBlock, WindowChunks, WindowMode, WindowParams, WindowTile, WindowWalk,
};

use super::problem::{Axis, Problem};
use crate::cost::Cost;
use crate::launch::Grid;

/// The longest strip of each walk that is tried. Strips are then evened out.
const STRIP_ROWS: [usize; 10] = [1, 2, 4, 7, 10, 16, 24, 32, 64, 256];
pub(crate) const GROUP_SIZES: [usize; 3] = [128, 64, 256];

/// Channels whose weights lie together. Groups that keep to them find those weights in their cache.
const FILTER_BLOCK: usize = 32;
const BLOCKED_TAPS: usize = 256;

/// The bytes that memory moves at the least.
const SECTOR: usize = 32;

/// The largest window whose weights fit the registers for a pair of halves.
const PAIRED_SIDE: usize = 7;

/// The entries of [`STRIP_ROWS`] that divide `rows` differently.
pub(crate) fn strip_lengths(rows: usize) -> Vec<usize> {
    let mut lengths = STRIP_ROWS.to_vec();
    lengths.dedup_by_key(|&mut longest| rows.div_ceil(longest));
    lengths
}

/// The rows of each strip, when none may have more than `longest`.
pub(crate) fn strip_rows(rows: usize, longest: usize) -> usize {
    rows.div_ceil(rows.div_ceil(longest))
}

/// One phase of an axis: a dense window (see `window_tile.h`).
#[derive(Clone, Copy)]
struct Phase {
    count: usize,
    /// The most outputs in one phase.
    outputs: usize,
    taps: usize,
    stride: usize,
    step: usize,
    tap_step: i32,
    map: [i32; 4],
}

impl Phase {
    fn of(axis: Axis, transposed: bool) -> Option<Self> {
        let Axis { taps, stride, dilation, pad, output, .. } = axis;
        if !transposed {
            let count = if taps == 1 { 1 } else { dilation };
            let map = [-(pad as i32), stride as i32, count as i32, 0];
            let outputs = output.div_ceil(count);
            return Some(Self { count, outputs, taps, stride, step: count, tap_step: 1, map });
        }
        (dilation == 1).then(|| {
            // Where the stride does not divide the taps, some phases lack their first.
            let taps = taps.next_multiple_of(stride);
            let first_input = (pad / stride) as i32 - (taps / stride - 1) as i32;
            let map = [
                first_input,
                0,
                (stride - pad % stride) as i32,
                (pad % stride + taps - stride) as i32,
            ];
            let (outputs, tap_step) = (output.div_ceil(stride), -(stride as i32));
            Self { count: stride, outputs, taps: taps / stride, stride: 1, step: 1, tap_step, map }
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Body {
    /// With its entry of [`STRIP_ROWS`].
    Walk(usize),
    Block,
    /// With whether groups keep to one [`FILTER_BLOCK`].
    Chunks(bool),
}

#[derive(Clone, Copy)]
pub(super) struct Launch {
    body: Body,
    tile: WindowTile,
    group_size: usize,
}

/// How a launch divides the work.
struct Division {
    rows: usize,
    strips: usize,
    column_tiles: usize,
    block_vectors: usize,
    threads: usize,
}

pub(super) struct Tiling<'a> {
    problem: &'a Problem,
    y: Phase,
    x: Phase,
}

impl<'a> Tiling<'a> {
    /// `None` if only the general kernel can run the problem.
    pub fn new(problem: &'a Problem) -> Option<Self> {
        let [y, x] = problem.axes.map(|axis| Phase::of(axis, problem.transposed));
        (!problem.needs_direct()).then_some(Self { problem, y: y?, x: x? })
    }

    /// The launches of each kernel.
    pub fn families(&self) -> Vec<Vec<Launch>> {
        let launches = |(tile, bodies): (WindowTile, Vec<Body>)| {
            let sized = |body| GROUP_SIZES.map(|group_size| Launch { body, tile, group_size });
            bodies.into_iter().flat_map(sized).collect()
        };
        self.kernels().into_iter().map(launches).collect()
    }

    /// The tiles that can run the problem, each with its ways to divide the work.
    fn kernels(&self) -> Vec<(WindowTile, Vec<Body>)> {
        let Self { problem, y, x } = self;
        let half = problem.gpu.half();
        let ragged =
            problem.transposed && problem.axes.iter().any(|axis| axis.taps % axis.stride != 0);
        let spreads = |tile: &WindowTile| match tile.spread {
            0 => problem.multiplier == 1,
            1 => problem.multiplier.is_multiple_of(2),
            _ => problem.multiplier > 1,
        };
        let suits = |tile: &WindowTile| {
            tile.mode == problem.mode
                && tile.stride == x.stride
                && spreads(tile)
                && if problem.unaligned {
                    tile.lanes == 1
                } else {
                    tile.lanes > 1 || !half || tile.kernel_w > PAIRED_SIDE
                }
        };
        let is_exact = |tile: &WindowTile| {
            suits(tile)
                && tile.ragged == ragged
                && [y.taps, x.taps] == [tile.kernel_w; 2]
                && y.stride == tile.stride
        };

        let walks: Vec<Body> = strip_lengths(y.outputs).into_iter().map(Body::Walk).collect();
        let many_weights =
            problem.mode == WindowMode::Depthwise && problem.input.channels > FILTER_BLOCK;
        // Keeping to a block of channels scatters a group's accesses, which only large windows repay.
        let blocked = many_weights && y.taps * x.taps >= BLOCKED_TAPS;
        let chunks =
            &[Body::Chunks(blocked), Body::Chunks(!blocked)][..1 + usize::from(many_weights)];

        let walk = WindowWalk::variants(half).into_iter().map(|spec| spec.0).filter(is_exact);
        let block = WindowBlock::variants(half).into_iter().map(|spec| spec.0).filter(is_exact);
        let chunked = WindowChunks::variants(half).into_iter().map(|spec| spec.0);
        let fills = |tile: &WindowTile| {
            tile.kernel_w < 3 * x.taps && tile.kernel_w <= x.taps.next_multiple_of(8)
        };
        let chunked = chunked.filter(|tile| suits(tile) && !problem.transposed && fills(tile));
        (walk.map(|tile| (tile, walks.clone())))
            .chain(block.map(|tile| (tile, vec![Body::Block])))
            .chain(chunked.map(|tile| (tile, chunks.to_vec())))
            .collect()
    }

    fn divide(&self, Launch { body, tile, .. }: &Launch) -> Division {
        let Self { problem, y, x } = self;
        let rows = match body {
            Body::Walk(longest) => strip_rows(y.outputs, *longest),
            Body::Block | Body::Chunks(_) => tile.tile_h,
        };
        let vectors = problem.vectors(tile.lanes);
        let block_vectors =
            if *body == Body::Chunks(true) { FILTER_BLOCK / tile.lanes } else { vectors };
        let (strips, column_tiles) = (y.outputs.div_ceil(rows), x.outputs.div_ceil(tile.tile_w));
        let tiles = problem.input.batch * y.count * strips * x.count * column_tiles;
        Division {
            rows,
            strips,
            column_tiles,
            block_vectors,
            threads: tiles * vectors.next_multiple_of(block_vectors),
        }
    }

    /// The bytes that a launch moves, as device memory sees them.
    fn traffic(&self, launch: &Launch) -> usize {
        let Self { problem, y, x } = self;
        let Division { rows, strips, .. } = self.divide(launch);
        let [input, output] = problem.bytes();
        // A strip starts with the rows that the one above it ends with, long before that one does.
        let is_walk = matches!(launch.body, Body::Walk(_));
        let shared_rows = if is_walk { (strips - 1) * y.taps.saturating_sub(y.stride) } else { 0 };
        let reread = input * shared_rows / (strips * ((rows - 1) * y.stride + y.taps));
        // Where one store fills only part of a sector, the tile's next stores write it again.
        let run = problem.output.pitch * x.count * problem.gpu.target.float.size();
        let rewrites =
            if problem.unaligned { (SECTOR / run).clamp(1, launch.tile.tile_w) } else { 1 };
        input + reread + output * rewrites
    }

    pub fn cost(&self, launch: &Launch) -> Cost {
        let Self { problem, y, x } = self;
        let WindowTile { kernel_w, stride, lanes, tile_w, mode, .. } = launch.tile;
        let Division { rows, strips, threads, .. } = self.divide(launch);
        let weighted = mode == WindowMode::Depthwise;
        let element = problem.gpu.target.float.size();
        let words = (lanes * element).div_ceil(4);
        // Maxima of halves stay packed, and run at half the rate of sums.
        let (values, work) =
            if mode == WindowMode::Max { (words, 2 * words) } else { (lanes, lanes) };

        let columns = (tile_w - 1) * stride + kernel_w;
        let input_rows = (rows - 1) * y.stride + y.taps;
        let per_pixel = 3 * launch.tile.spread.max(1) + if values > words { lanes } else { 0 };
        let read_row = columns * per_pixel + 10;
        let store_row = tile_w * (3 * lanes + 3) + 8;
        let weights = if weighted { y.taps * x.taps } else { 0 };
        let row_of_taps = tile_w * work * if weighted { kernel_w } else { 1 };
        let along_row = if weighted { 0 } else { tile_w * work * kernel_w.min(4) };
        let outputs = tile_w * values;

        let (body, registers, round_trips) = match launch.body {
            Body::Walk(_) => {
                let open = kernel_w.div_ceil(stride);
                let iterations = rows + open - 1;
                // Large windows skip the arithmetic of rows outside the image.
                let skipped = if kernel_w >= 5 { (kernel_w - 1) / stride / strips } else { 0 };
                let arithmetic =
                    (iterations - skipped) * (kernel_w * row_of_taps + stride * along_row);
                let registers = weights * lanes
                    + open * outputs
                    + columns * (launch.tile.tile_h * stride * words + values);
                (
                    weights * 3 + iterations * stride * read_row + arithmetic,
                    registers,
                    iterations.div_ceil(launch.tile.tile_h),
                )
            }
            Body::Block => {
                let arithmetic = rows * kernel_w * row_of_taps + input_rows * along_row;
                let registers = weights * lanes + rows * outputs + input_rows * columns * words;
                (weights * 3 + input_rows * read_row + arithmetic, registers, 1)
            }
            Body::Chunks(_) => {
                let phase_rows = problem.axes[0].input.div_ceil(y.count);
                let (tall, wide) = (y.taps.min(phase_rows), problem.axes[1].live_taps().len());
                let (chunks, loads) = (wide.div_ceil(kernel_w), input_rows.min(phase_rows));
                let arithmetic = if weighted {
                    rows * tall * (wide * (outputs + 2) + chunks * (kernel_w + 6))
                } else {
                    loads * wide * (tile_w * work + 2) + rows * tall * chunks * (row_of_taps + 4)
                };
                let registers = kernel_w * lanes + rows * outputs + columns * values;
                (
                    loads * chunks * read_row + arithmetic,
                    registers,
                    loads * chunks * (1 + usize::from(weighted)),
                )
            }
        };

        let pace = match launch.body {
            Body::Walk(_) => 0.85,
            Body::Block => 0.76,
            Body::Chunks(_) => 1.11,
        };
        Cost {
            threads,
            group_size: launch.group_size,
            instructions: 90 + body + rows * store_row,
            registers: registers + 28,
            round_trips: round_trips + usize::from(weighted),
            launches: 1,
            bytes: self.traffic(launch),
            pace,
        }
    }

    pub fn build(&self, launch: &Launch) -> Option<Candidate> {
        let Self { problem, y, x } = self;
        let division = self.divide(launch);
        let params = WindowParams {
            block_vectors: division.block_vectors.into(),
            column_phases: x.count.into(),
            column_tiles: division.column_tiles.into(),
            row_phases: y.count.into(),
            strips: division.strips.into(),
            map_y: y.map,
            map_x: x.map,
            threads: division.threads.try_into().ok()?,
            rows: division.rows as i32,
            stride_y: y.stride as i32,
            stride_x: x.stride as i32,
            step_y: y.step as i32,
            step_x: x.step as i32,
            tap_step_y: y.tap_step,
            tap_step_x: x.tap_step,
            ..problem.params(launch.tile.lanes)
        };
        let grid = Grid::covering(division.threads, launch.group_size);
        match launch.body {
            Body::Walk(longest) => {
                problem.launch(WindowWalk(launch.tile), &params, grid, &format!("rows{longest}"))
            }
            Body::Block => problem.launch(WindowBlock(launch.tile), &params, grid, ""),
            Body::Chunks(blocked) => problem.launch(
                WindowChunks(launch.tile),
                &params,
                grid,
                if blocked { "blocked" } else { "" },
            ),
        }
    }
}
