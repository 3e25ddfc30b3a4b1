//! Depthwise convolution, its transpose, and pooling. They differ only in what they do with a
//! window, so they share their kernels and this code.

mod banded;
mod problem;
mod sweep;
mod tiled;

use mnn_core_api::{Candidate, Execution, Node, Tuning};
use mnn_kernels::WindowMatrix;

use crate::choices::choices;
use crate::cost::{estimate, shortlist};
use crate::launch::Gpu;
pub(crate) use problem::Problem;
use tiled::Tiling;
pub(crate) use tiled::{GROUP_SIZES, strip_lengths, strip_rows};

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let problem = Problem::new(node, gpu)?;
    // Without a tiled kernel, it is faster to repeat the channels first.
    if problem.multiplier > 1 && candidates(&problem, Tuning::None).is_empty() {
        return None;
    }
    Some(choices(problem.direct()?, move |tuning| candidates(&problem, tuning)))
}

enum Launch {
    Tiled(tiled::Launch),
    Banded(WindowMatrix),
    Sweep(sweep::Launch),
}

fn candidates(problem: &Problem, tuning: Tuning) -> Vec<Candidate> {
    let Some(tiling) = Tiling::new(problem) else { return Vec::new() };
    let mut families: Vec<Vec<Launch>> = (tiling.families().into_iter())
        .map(|launches| launches.into_iter().map(Launch::Tiled).collect())
        .collect();
    // Emulated matrix units are there to be tested, and never win.
    if tuning == Tuning::Heavy || !problem.gpu.library().emulates_matrix_units() {
        families.extend(banded::specs(problem).into_iter().map(|spec| vec![Launch::Banded(spec)]));
        let sweeps = sweep::families(problem).into_iter();
        families.extend(sweeps.map(|launches| launches.into_iter().map(Launch::Sweep).collect()));
    }
    let cost = |launch: &Launch| match launch {
        Launch::Tiled(launch) => tiling.cost(launch),
        Launch::Banded(spec) => banded::cost(problem, spec),
        Launch::Sweep(launch) => launch.cost(problem),
    };
    shortlist(estimate(families, cost), &problem.gpu, tuning, |launch| match launch {
        Launch::Tiled(launch) => tiling.build(launch),
        Launch::Banded(spec) => banded::build(problem, spec),
        Launch::Sweep(launch) => launch.build(problem),
    })
}
