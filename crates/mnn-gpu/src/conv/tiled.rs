//! Launches of the register-tiled product.

use mnn_core_api::{Candidate, Tuning};
use mnn_kernels::{ConvShared, ConvSource, ConvTiled, Spec};

use super::phase::Phase;
use super::problem::Problem;
use super::shared;
use super::shares::Sharing;
use crate::cost::{Cost, estimate, shortlist};
use crate::launch::Grid;

pub(super) fn candidates(problem: &Problem, tuning: Tuning) -> Vec<Candidate> {
    let Problem { conv, gpu, .. } = problem;
    let specs = ConvTiled::variants(gpu.half()).into_iter().filter(|spec| {
        (spec.source, spec.gated) == (problem.source, problem.is_gated())
            && (conv.groups == 1 || (spec.vectors == 1 && problem.has_whole_groups(spec.lanes)))
    });
    let registers = specs.map(|spec| {
        let splits: &[usize] = if spec.split { &[4, 8, 16, 32] } else { &[1] };
        let [_, columns] = shares(problem, &problem.phases[0], &spec);
        let sharings = Sharing::options(spec.threads, splits, &[8, 16, 32], columns);
        sharings.into_iter().map(|sharing| Launch::Registers(spec, sharing)).collect()
    });
    let shared = shared::specs(problem).map(|spec| vec![Launch::Shared(spec)]);
    let estimates = estimate(registers.chain(shared), |launch| match launch {
        Launch::Registers(spec, sharing) => cost(problem, spec, sharing),
        Launch::Shared(spec) => shared::cost(problem, spec),
    });
    shortlist(estimates, &problem.gpu, tuning, |launch| match launch {
        Launch::Registers(spec, sharing) => build(problem, spec, sharing),
        Launch::Shared(spec) => shared::build(problem, spec),
    })
}

enum Launch {
    Registers(ConvTiled, Sharing),
    Shared(ConvShared),
}

fn shares(problem: &Problem, phase: &Phase, spec: &ConvTiled) -> [usize; 2] {
    [
        problem.pixels(phase).div_ceil(spec.pixels),
        problem.conv.out_channels.div_ceil(spec.lanes * spec.vectors),
    ]
}

fn cost(problem: &Problem, spec: &ConvTiled, sharing: &Sharing) -> Cost {
    let phase = &problem.phases[0];
    let shares = shares(problem, phase, spec);
    let depths = problem.gpu.target.float.lanes();
    let (steps, sums) =
        (problem.vectors(phase).div_ceil(sharing.splits), spec.pixels * spec.vectors * spec.lanes);
    let per_load = match spec.source {
        ConvSource::Pointwise => 8,
        ConvSource::Window => 12,
        ConvSource::Strided => 10 * depths,
    };
    // A 16-byte load keeps the cache busy for as long as about 24 instructions take to issue.
    let (arithmetic, loads) =
        (sums * depths + spec.pixels * per_load, spec.pixels + depths * spec.vectors);
    let per_step = (arithmetic + loads * 2).max(loads * 24) + 10;
    let groups = sharing.groups(shares);
    Cost {
        threads: groups * spec.threads,
        group_size: spec.threads,
        instructions: 100 + steps * per_step + sums * (5 + 2 * (sharing.splits - 1)),
        registers: 40 + sums + 4 * (spec.pixels + depths * spec.vectors),
        round_trips: steps + 1,
        launches: 1,
        bytes: problem.bytes(1),
        pace: 1.0,
    }
}

fn build(problem: &Problem, spec: &ConvTiled, sharing: &Sharing) -> Option<Candidate> {
    problem.launch(*spec, &sharing.detail(), |phase, candidate| {
        let shares = shares(problem, phase, spec);
        let params = sharing.apply(
            problem.vector_params(phase, spec.lanes),
            shares[1],
            problem.vectors(phase),
        );
        let partial_sums =
            usize::from(spec.split) * spec.threads * spec.pixels * spec.vectors * spec.lanes;
        let grid = Grid {
            groups: sharing.groups(shares),
            group_size: spec.threads,
            shared_bytes: partial_sums * size_of::<f32>(),
        };
        Some((
            params,
            grid,
            problem.filter.provide(&problem.gpu, problem.filter_view(phase), candidate)?,
        ))
    })
}
