//! Dense and grouped convolution and deconvolution, as matrix products.

mod matrix;
mod phase;
mod problem;
mod shared;
mod shares;
mod staged;
mod stem;
mod tiled;

use mnn_core_api::{Candidate, Execution, Node, Tuning};
use mnn_kernels::{ConvDirect, ConvSource};

use crate::choices::choices;
use crate::launch::{Gpu, Grid};
use problem::Problem;

type List = fn(&Problem, Tuning) -> Vec<Candidate>;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let problem = Problem::new(node, gpu)?;
    Some(choices(direct(&problem)?, move |tuning| {
        let (mut first, mut second): (List, List) = (matrix::candidates, tiled::candidates);
        // Real matrix units beat plain arithmetic at every size.
        if problem.gpu.library().emulates_matrix_units() {
            std::mem::swap(&mut first, &mut second);
        }
        let mut candidates = first(&problem, tuning);
        if candidates.is_empty() || tuning == Tuning::Heavy {
            candidates.extend(second(&problem, tuning));
        }
        candidates
    }))
}

/// One output pixel per thread, reading element by element.
fn direct(problem: &Problem) -> Option<Candidate> {
    let source = if problem.source == ConvSource::Strided {
        ConvSource::Strided
    } else {
        ConvSource::Window
    };
    let spec = ConvDirect { source, gated: problem.is_gated(), lanes: 4, pixels: 1 };
    problem.launch(spec, "", |phase, candidate| {
        let mut params = problem.params(phase, 1, spec.lanes);
        params.patch_columns = (params.out_vectors as usize).into();
        let grid = Grid::covering(problem.pixels(phase) * params.out_vectors as usize, 128);
        Some((
            params,
            grid,
            problem.filter.provide(&problem.gpu, problem.filter_view(phase), candidate)?,
        ))
    })
}
