//! Launches of the product that stages its operands in shared memory.

use mnn_core_api::{Candidate, Constants, DataType, Slot, VECTOR_BYTES};
use mnn_kernels::{ConvParams, ConvSource, ConvStaged, Spec};

use super::phase::Phase;
use super::problem::Problem;
use crate::cost::{Cost, registers_for_shared};
use crate::filter::FilterView;
use crate::launch::Grid;

/// The rows of weights among which a thread finds a run of adjacent channels.
const RUN: usize = 32;

/// Zeros after the bias and after the weights, which the last column of groups may reach into.
const SLACK_ROWS: usize = 128;

/// What CUDA keeps of the shared memory for each group.
const RESERVED_BYTES: usize = 1024;

/// The variants that can run the problem. A tile that would be mostly empty never wins.
pub(super) fn specs(problem: &Problem) -> impl Iterator<Item = ConvStaged> {
    let outputs = problem.conv.out_channels;
    let deep = problem.filter_view(&problem.phases[0]).rows() >= ConvStaged::DEPTH;
    ConvStaged::variants(problem.gpu.half()).into_iter().filter(move |spec| {
        (spec.source, spec.gated) == (problem.source, problem.is_gated())
            && problem.conv.groups == 1
            && deep
            && 2 * outputs > spec.channels
    })
}

fn steps(problem: &Problem, phase: &Phase) -> usize {
    problem.filter_view(phase).rows().div_ceil(ConvStaged::DEPTH)
}

fn grid(problem: &Problem, phase: &Phase, spec: &ConvStaged) -> Grid {
    let columns = problem.conv.out_channels.div_ceil(spec.channels);
    let groups = problem.pixels(phase).div_ceil(spec.pixels()) * columns;
    // A kernel that starts early fills the multiprocessors that come free first, and leaves the
    // others idle. Asking for more shared memory than it needs keeps each to its share.
    let limits = &problem.gpu.target.limits;
    let share = groups.div_ceil(limits.compute_units.max(1));
    let crowding = limits.max_shared_bytes / (share + 1) + RESERVED_BYTES;
    Grid { groups, group_size: spec.threads, shared_bytes: crowding.max(spec.shared_bytes()) }
}

pub(super) fn cost(problem: &Problem, spec: &ConvStaged) -> Cost {
    let phase = &problem.phases[0];
    let (grid, steps) = (grid(problem, phase, spec), steps(problem, phase));
    let sums = spec.tiles * spec.channels / 2;
    let copies = spec.shared_bytes() / spec.stages / VECTOR_BYTES / spec.threads;
    let per_copy = if spec.source == ConvSource::Window { 36 } else { 32 };
    let per_step = (4 * sums).max(copies * per_copy) + 20 + usize::from(spec.gated) * 60;
    Cost {
        threads: grid.groups * spec.threads,
        group_size: spec.threads,
        instructions: 250 + steps * per_step + sums * 4,
        registers: (50 + sums)
            .max(registers_for_shared(&Grid { shared_bytes: spec.shared_bytes(), ..grid })),
        round_trips: 3 + steps / (spec.stages - 1),
        launches: 1,
        bytes: problem.bytes(1),
        // Lone warps each read all the weights from shared memory, which seldom pays.
        pace: if problem.gpu.library().has_warp_groups() { 0.85 } else { 2.0 },
    }
}

pub(super) fn build(problem: &Problem, spec: &ConvStaged) -> Option<Candidate> {
    let (weights, bias) = problem.filter.constant()?;
    let rows = problem.conv.out_channels.next_multiple_of(RUN);
    problem.launch(*spec, "", |phase, candidate| {
        let params = ConvParams {
            patches_across: problem.conv.out_channels.div_ceil(spec.channels).into(),
            columns: rows as i32,
            filter_vectors: (steps(problem, phase) * rows * ConvStaged::DEPTH / spec.lanes) as i32,
            steps: steps(problem, phase) as i32,
            filter_rows: ((rows + SLACK_ROWS) * size_of::<f32>() / VECTOR_BYTES) as i32,
            ..problem.vector_params(phase, spec.lanes)
        };
        let (weights, bias) = (weights.clone(), bias.clone());
        let view = problem.filter_view(phase);
        let key = ("stages", weights.clone(), bias.clone(), view);
        let packed = move || pack(&weights.decode(), &bias.decode(), &view);
        candidate.constants.push(Constants::new(key, packed));
        let slot = Slot::Constants(candidate.constants.len() - 1);
        Some((params, grid(problem, phase, spec), slot))
    })
}

/// The bias, then each step's rows of weights as `stages.h` holds them.
fn pack(weights: &[f32], bias: &[f32], view: &FilterView) -> Vec<u8> {
    let (rows, steps) = (bias.len().next_multiple_of(RUN), view.rows().div_ceil(ConvStaged::DEPTH));
    let (matrix, mut bias) = (view.matrix(weights), bias.to_vec());
    bias.resize(rows + SLACK_ROWS, 0.0);
    let mut values = Vec::with_capacity((steps * rows + SLACK_ROWS) * ConvStaged::DEPTH);
    for (step, row) in (0..steps * rows).map(|at| (at / rows, at % rows)) {
        // A thread holds two adjacent rows of every eight.
        let (tile, member) = (row % RUN / 8, row % 8 / 2);
        let channel = row / RUN * RUN + member * 8 + tile * 2 + row % 2;
        let depth = |at: usize| step * ConvStaged::DEPTH + (at ^ (row % 8 * 8));
        values.extend((0..ConvStaged::DEPTH).map(|at| matrix(channel, depth(at))));
    }
    values.resize(values.len() + SLACK_ROWS * ConvStaged::DEPTH, 0.0);
    [DataType::F32.encode(&bias), DataType::F16.encode(&values)].concat()
}
