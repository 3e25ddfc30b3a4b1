//! Launches of large depthwise windows on the matrix units.

use mnn_core_api::{Candidate, Constants, DataType, Slot};
use mnn_kernels::{Spec, WindowMatrix, WindowParams};

use super::problem::Problem;
use crate::choices::{candidate, with_constants};
use crate::cost::{Cost, registers_for_shared};
use crate::fragments::WARP;
use crate::launch::Grid;

/// Halves in a 16-byte vector.
const VECTOR: usize = 8;

/// With fewer taps, plain arithmetic already keeps up with memory.
const FEWEST_TAPS: usize = 36;

/// The zeros before each row of taps.
const LEAD: usize = 7;

/// The variants that can run the problem.
pub(super) fn specs(problem: &Problem) -> Vec<WindowMatrix> {
    let [y, x] = problem.axes;
    let suits = problem.suits_bands()
        && problem.axes.iter().all(|axis| axis.dilation == 1)
        && y.taps * x.taps >= FEWEST_TAPS;
    let fits = |spec: &WindowMatrix| suits && y.taps <= spec.tallest && x.taps <= spec.widest();
    WindowMatrix::variants(problem.gpu.half()).into_iter().filter(fits).collect()
}

/// Groups across the channels, the width and the height.
fn divide(problem: &Problem, spec: &WindowMatrix) -> [usize; 3] {
    let [y, x] = problem.axes;
    let blocks = problem.input.channels.div_ceil(2 * spec.threads / WARP);
    [blocks, x.output.div_ceil(8 * spec.tile_w), y.output.div_ceil(8 * spec.tile_h)]
}

fn grid(problem: &Problem, spec: &WindowMatrix) -> Grid {
    Grid {
        groups: problem.input.batch * divide(problem, spec).iter().product::<usize>(),
        group_size: spec.threads,
        shared_bytes: (spec.input_pixels() + 4) * 4 * spec.threads / WARP,
    }
}

pub(super) fn cost(problem: &Problem, spec: &WindowMatrix) -> Cost {
    let grid = grid(problem, spec);
    let (tiles, loads) = (spec.tile_h * spec.tile_w, spec.input_pixels().div_ceil(128));
    // A product takes about eight issue slots' worth of the matrix unit.
    let row_of_taps = 8 * tiles * spec.bands + 8 * spec.bands + 10;
    let [input_bytes, output_bytes] = problem.bytes();
    Cost {
        threads: grid.groups * spec.threads,
        group_size: spec.threads,
        instructions: 120 + loads * 40 + problem.axes[0].taps * row_of_taps + tiles * 50,
        registers: (40 + 4 * tiles).max(registers_for_shared(&grid)),
        round_trips: loads.div_ceil(12) + 1,
        launches: 1,
        // A group of one vector uses half of each 32-byte sector.
        bytes: (input_bytes + output_bytes) * if spec.threads == 4 * WARP { 2 } else { 1 },
        pace: 0.8,
    }
}

pub(super) fn build(problem: &Problem, spec: &WindowMatrix) -> Option<Candidate> {
    let (weights, bias) = problem.filter.as_ref()?.constant()?;
    let [blocks, column_tiles, strips] = divide(problem, spec);
    let params = WindowParams {
        block_vectors: blocks.into(),
        column_tiles: column_tiles.into(),
        strips: strips.into(),
        taps_at: bias.len().next_multiple_of(VECTOR) as i32,
        ..problem.params(VECTOR)
    };
    let slots = [Slot::Input(0), Slot::Constants(0), Slot::Output(0)];
    let step = problem.gpu.step(*spec, &params, grid(problem, spec), &slots)?;

    let (weights, bias) = (weights.clone(), bias.clone());
    let (size, tap_row) = (problem.axes.map(|axis| axis.taps), 8 * spec.bands + 8);
    let key = ("bands", weights.clone(), bias.clone(), size, tap_row);
    let constants =
        Constants::new(key, move || pack(&weights.decode(), &bias.decode(), size, tap_row));
    Some(with_constants(candidate(vec![step], ""), constants))
}

fn pack(weights: &[f32], bias: &[f32], [height, width]: [usize; 2], tap_row: usize) -> Vec<u8> {
    let mut bias = bias.to_vec();
    bias.resize(bias.len().next_multiple_of(VECTOR), 0.0);
    let mut taps = vec![0.0; bias.len() * height * tap_row];
    for (index, &weight) in weights.iter().enumerate() {
        let (channel, ky, kx) = (index / (height * width), index / width % height, index % width);
        taps[((channel / 2 * height + ky) * tap_row + LEAD + kx) * 2 + channel % 2] = weight;
    }
    [DataType::F32.encode(&bias), DataType::F16.encode(&taps)].concat()
}
