//! Launches of the product on the matrix units.

use mnn_core_api::{Candidate, Constants, Slot, Tuning, VECTOR_BYTES};
use mnn_kernels::{ConvMatrix, ConvParams, ConvSource, ConvStaged, Spec};

use super::phase::{Phase, read_the_same_inputs};
use super::problem::Problem;
use super::shares::Sharing;
use super::{staged, stem};
use crate::cost::{Cost, estimate, shortlist};
use crate::filter::FilterView;
use crate::fragments::{Fragments, WARP, step_depth};
use crate::launch::Grid;

/// Groups with less output per pixel leave most of a product empty.
const FEWEST_GROUP_BYTES: usize = 16;

pub(super) fn candidates(problem: &Problem, tuning: Tuning) -> Vec<Candidate> {
    if problem.filter.constant().is_none() || problem.has_empty_phase() {
        return Vec::new();
    }
    let specs = ConvMatrix::variants(problem.gpu.half()).into_iter();
    let specs = specs.filter(|spec| suits(problem, spec) && problem.can_store(spec.lanes));
    let products = specs.map(|spec| {
        let splits: &[usize] = if spec.split { &[1, 2, 4, 8] } else { &[1] };
        let [_, columns] = shares(problem, &problem.phases[0], &spec);
        let sharings = Sharing::options(spec.threads / WARP, splits, &[2, 1, 4, 16], columns);
        sharings.into_iter().map(|sharing| Launch::Product(spec, sharing)).collect()
    });
    let stems = stem::families(problem).into_iter();
    let stems = stems.map(|launches| launches.into_iter().map(Launch::Stem).collect());
    let staged = staged::specs(problem).map(|spec| vec![Launch::Staged(spec)]);
    let phases = problem.phases.len();
    let estimates = estimate(products.chain(stems).chain(staged), |launch| match launch {
        Launch::Product(spec, sharing) => cost(problem, spec, sharing).times(phases / set(problem)),
        Launch::Staged(spec) => staged::cost(problem, spec).times(phases),
        Launch::Stem(launch) => launch.cost(problem),
    });
    shortlist(estimates, &problem.gpu, tuning, |launch| match launch {
        Launch::Product(spec, sharing) => build(problem, spec, sharing),
        Launch::Staged(spec) => staged::build(problem, spec),
        Launch::Stem(launch) => launch.build(problem),
    })
}

fn suits(problem: &Problem, spec: &ConvMatrix) -> bool {
    let Problem { conv, gpu, .. } = problem;
    if conv.groups == 1 {
        return (spec.source, spec.gated) == (problem.source, problem.is_gated());
    }
    // A product cannot take several groups: the zeros between them would spread a NaN.
    (spec.source, spec.gated) == (ConvSource::Window, problem.is_gated())
        && !conv.transposed
        && problem.has_whole_groups(spec.lanes)
        && problem.group_outputs() * gpu.target.float.size() >= FEWEST_GROUP_BYTES
}

enum Launch {
    Product(ConvMatrix, Sharing),
    Staged(ConvStaged),
    Stem(stem::Launch),
}

/// Adds `views` to the candidate's constants, each in `params.steps` steps, and says where they
/// will be.
pub(super) fn provide_fragments(
    problem: &Problem,
    views: &[FilterView],
    lanes: usize,
    params: &mut ConvParams,
    candidate: &mut Candidate,
) -> Option<Slot> {
    let (weights, bias) = problem.filter.constant()?;
    let fragments = |&view| Fragments {
        weights: weights.clone(),
        bias: bias.clone(),
        view,
        lanes,
        steps: params.steps as usize,
        dtype: problem.gpu.target.float,
    };
    let all: Vec<_> = views.iter().map(fragments).collect();
    params.section_columns = all[0].columns().into();
    params.section_steps[2] = (all[0].bytes() / VECTOR_BYTES) as i32;
    params.filter_rows = (all[0].bias_bytes() / VECTOR_BYTES) as i32;
    // With fewer steps, a warp has asked for all its weights before it starts.
    let is_deep = params.part_steps > 4;
    params.filter_vectors = if is_deep { params.section_steps[2] * all.len() as i32 } else { 0 };
    let key = ("fragments", all.clone());
    candidate.constants.push(Constants::new(key, move || Fragments::pack_views(&all)));
    Some(Slot::Constants(candidate.constants.len() - 1))
}

/// The phases that run in one launch.
fn set(problem: &Problem) -> usize {
    if read_the_same_inputs(&problem.phases) { problem.phases.len() } else { 1 }
}

fn shares(problem: &Problem, phase: &Phase, spec: &ConvMatrix) -> [usize; 2] {
    [
        problem.pixels(phase).div_ceil(8 * spec.tiles),
        problem.group_outputs().div_ceil(8 * spec.lanes) * problem.conv.groups * set(problem),
    ]
}

fn steps(problem: &Problem, phase: &Phase) -> usize {
    problem.filter_view(phase).rows().div_ceil(step_depth(problem.gpu.target.float))
}

fn cost(problem: &Problem, spec: &ConvMatrix, sharing: &Sharing) -> Cost {
    let phase = &problem.phases[0];
    let shares = shares(problem, phase, spec);
    let part_steps = steps(problem, phase).div_ceil(sharing.splits);
    let sums = 2 * spec.lanes * spec.tiles;
    let inputs = spec.tiles * (1 + usize::from(spec.gated));
    let per_load = match spec.source {
        ConvSource::Pointwise => 20,
        ConvSource::Window => 24,
        ConvSource::Strided => 160,
    };
    // A product and a 16-byte load each take several issue slots' worth of their unit.
    let products = if problem.gpu.half() { 3 * sums } else { 9 * sums };
    let per_step = products.max(inputs * per_load + spec.lanes * 16) + 20;
    let groups = sharing.groups(shares);
    Cost {
        threads: groups * spec.threads,
        group_size: spec.threads,
        instructions: 100
            + part_steps * per_step
            + sums * 4
            + spec.tiles * 30
            + sums * (sharing.splits - 1) * 2,
        registers: 36 + sums + 4 * spec.ahead * (inputs + spec.lanes),
        round_trips: part_steps.div_ceil(spec.ahead) + 1,
        launches: 1,
        bytes: problem.bytes(set(problem)),
        pace: 0.97,
    }
}

fn build(problem: &Problem, spec: &ConvMatrix, sharing: &Sharing) -> Option<Candidate> {
    problem.launch_in_sets(set(problem), *spec, &sharing.detail(), |phases, candidate| {
        let phase = &phases[0];
        let views: Vec<_> =
            phases.iter().flat_map(|phase| problem.filter_view(phase).groups()).collect();
        let shares = shares(problem, phase, spec);
        let mut params = sharing.apply(
            problem.vector_params(phase, spec.lanes),
            shares[1],
            steps(problem, phase),
        );
        params.section_steps = if problem.conv.groups == 1 {
            [0, 0, 0, params.out_vectors]
        } else {
            let outputs = (problem.group_outputs() / spec.lanes) as i32;
            [
                (problem.group_inputs() / problem.gpu.target.float.lanes()) as i32,
                outputs,
                0,
                outputs,
            ]
        };
        let weights = provide_fragments(problem, &views, spec.lanes, &mut params, candidate)?;
        let partial_vectors = usize::from(spec.split) * spec.threads * spec.lanes / 2 * spec.tiles;
        let grid = Grid {
            groups: sharing.groups(shares),
            group_size: spec.threads,
            shared_bytes: partial_vectors * VECTOR_BYTES,
        };
        Some((params, grid, weights))
    })
}
