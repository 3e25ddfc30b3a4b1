//! Launches of a model's first layer on the matrix units.

use mnn_core_api::Candidate;
use mnn_kernels::{ConvParams, ConvSource, ConvStem, Spec};

use super::matrix::provide_fragments;
use super::problem::Problem;
use crate::cost::Cost;
use crate::fragments::{WARP, step_depth};
use crate::launch::Grid;

/// The channels of a staged pixel.
const CHANNELS: usize = 4;

/// The output rows of a group.
const ROWS: [usize; 5] = [1, 2, 4, 8, 16];

#[derive(Clone, Copy)]
pub(super) struct Launch {
    spec: ConvStem,
    rows: usize,
}

/// The launches of each kernel that can run the problem.
pub(super) fn families(problem: &Problem) -> Vec<Vec<Launch>> {
    let suits = problem.source == ConvSource::Strided && problem.conv.in_channels <= CHANNELS;
    let launches = |spec: ConvStem| {
        let fits =
            |launch: &Launch| launch.inputs(problem).iter().product::<usize>() <= spec.staged;
        ROWS.into_iter().map(|rows| Launch { spec, rows }).filter(fits).collect()
    };
    let specs = ConvStem::variants(problem.gpu.half()).into_iter();
    specs.filter(|spec| suits && problem.can_store(spec.lanes)).map(launches).collect()
}

impl Launch {
    /// The rows and columns that a group stages.
    fn inputs(&self, problem: &Problem) -> [usize; 2] {
        let window = problem.conv.window;
        let outputs = [self.rows, 8 * self.spec.tiles];
        [0, 1].map(|a| {
            (outputs[a] - 1) * window.stride[a] + (window.size[a] - 1) * window.dilation[a] + 1
        })
    }

    /// Groups down and across one image.
    fn groups(&self, problem: &Problem) -> [usize; 2] {
        let [y, x] = problem.phases[0];
        [y.outputs.div_ceil(self.rows), x.outputs.div_ceil(8 * self.spec.tiles)]
    }

    fn grid(&self, problem: &Problem) -> Grid {
        Grid {
            groups: problem.output.batch * self.groups(problem).iter().product::<usize>(),
            group_size: self.spec.threads,
            shared_bytes: (self.spec.staged + 1) * CHANNELS * 2,
        }
    }

    fn columns(&self, problem: &Problem) -> usize {
        problem.conv.out_channels.div_ceil(8 * self.spec.lanes)
    }

    pub fn cost(&self, problem: &Problem) -> Cost {
        let ConvStem { lanes, tiles, threads, .. } = self.spec;
        let loads = self.inputs(problem).iter().product::<usize>().div_ceil(5 * threads);
        let rounds = (self.rows * self.columns(problem)).div_ceil(threads / WARP);
        let half_steps = problem.conv.window.taps().div_ceil(4);
        let sums = 2 * lanes * tiles;
        Cost {
            threads: self.grid(problem).groups * threads,
            group_size: threads,
            instructions: 50
                + loads * 200
                + rounds * (60 + sums * 5 + half_steps * (20 + tiles * 6 + sums * 2)),
            registers: 48 + sums,
            round_trips: loads + rounds,
            launches: 1,
            bytes: problem.bytes(1),
            pace: 1.4,
        }
    }

    pub fn build(&self, problem: &Problem) -> Option<Candidate> {
        problem.launch(self.spec, &format!("rows{}", self.rows), |phase, candidate| {
            let ([rows, columns], [down, across]) = (self.inputs(problem), self.groups(problem));
            let view = problem.filter.part([phase[0].taps, phase[1].taps], CHANNELS);
            let mut params = ConvParams {
                patch_columns: columns.into(),
                patch_rows: down.into(),
                patches_across: across.into(),
                shares_per_group: self.columns(problem).into(),
                columns: self.columns(problem) as i32,
                depth: problem.conv.window.taps() as i32,
                steps: view.rows().div_ceil(step_depth(problem.gpu.target.float)) as i32,
                part_steps: self.rows as i32,
                staged_pixels: (rows * columns) as i32,
                ..problem.params(phase, 1, self.spec.lanes)
            };
            let weights =
                provide_fragments(problem, &[view], self.spec.lanes, &mut params, candidate)?;
            Some((params, self.grid(problem), weights))
        })
    }
}
