//! Launches of the portable product over tiles in shared memory.

use mnn_core_api::Candidate;
use mnn_kernels::{ConvParams, ConvShared, Spec};

use super::phase::Phase;
use super::problem::Problem;
use crate::cost::Cost;
use crate::launch::Grid;

/// The variants that can run the problem.
pub(super) fn specs(problem: &Problem) -> impl Iterator<Item = ConvShared> {
    ConvShared::variants(problem.gpu.half()).into_iter().filter(|spec| {
        (spec.source, spec.gated) == (problem.source, problem.is_gated())
            && problem.conv.groups == 1
            && !problem.has_empty_phase()
    })
}

fn steps(problem: &Problem, phase: &Phase) -> usize {
    problem.filter_view(phase).rows().div_ceil(ConvShared::DEPTH)
}

fn columns(problem: &Problem, spec: &ConvShared) -> usize {
    problem.conv.out_channels.div_ceil(spec.tile()[1])
}

fn grid(problem: &Problem, phase: &Phase, spec: &ConvShared) -> Grid {
    Grid {
        groups: problem.pixels(phase).div_ceil(spec.tile()[0]) * columns(problem, spec),
        group_size: spec.threads,
        shared_bytes: spec.shared_bytes(),
    }
}

pub(super) fn cost(problem: &Problem, spec: &ConvShared) -> Cost {
    let phase = &problem.phases[0];
    let (steps, sums) = (steps(problem, phase), spec.pixels * spec.lanes);
    let loads = spec.pixels + 4;
    let quads = problem.filter_view(phase).rows() / 4;
    Cost {
        threads: grid(problem, phase, spec).groups * spec.threads,
        group_size: spec.threads,
        instructions: 100
            + steps * (30 + 8 * spec.pixels)
            + quads * (4 * sums + 4 * loads)
            + sums * 5,
        registers: 40 + sums + 4 * loads,
        round_trips: steps + 1,
        launches: 1,
        bytes: problem.bytes(1),
        pace: 0.8,
    }
}

pub(super) fn build(problem: &Problem, spec: &ConvShared) -> Option<Candidate> {
    problem.launch(*spec, "", |phase, candidate| {
        let params = ConvParams {
            patches_across: columns(problem, spec).into(),
            steps: steps(problem, phase) as i32,
            ..problem.vector_params(phase, spec.lanes)
        };
        let weights =
            problem.filter.provide(&problem.gpu, problem.filter_view(phase), candidate)?;
        Some((params, grid(problem, phase, spec), weights))
    })
}
