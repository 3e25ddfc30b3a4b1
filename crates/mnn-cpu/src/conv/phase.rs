//! One description of the taps of convolutions and of their transposes.
//!
//! The outputs of a transposed convolution that are a whole stride apart use the same taps, so each
//! such phase is an ordinary convolution with a smaller window. An ordinary one is a single phase.

use std::ops::Range;

use mnn_core_api::op::Conv;

/// Evenly spaced outputs along one axis that share their taps.
#[derive(Clone, Debug)]
pub(super) struct Phase {
    /// The number of outputs.
    pub(super) len: usize,
    first_output: usize,
    pub(super) output_step: usize,
    /// How far the inputs move from one output to the next.
    pub(super) input_step: usize,
    /// In ascending order of their offsets.
    pub(super) taps: Vec<Tap>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tap {
    /// Its position in the filter along this axis.
    pub(super) index: usize,
    /// The input that it reads for the phase's first output.
    pub(super) offset: isize,
}

impl Phase {
    /// The phases that make up `outputs` outputs along `axis`.
    pub(super) fn all(conv: &Conv, axis: usize, outputs: usize) -> Vec<Self> {
        let window = &conv.window;
        let (stride, indices) = (window.stride[axis], 0..window.size[axis]);
        let reach = |index| (index * window.dilation[axis]) as isize - window.pad[axis] as isize;
        if !conv.transposed {
            let taps = indices.map(|index| Tap { index, offset: reach(index) }).collect();
            return vec![Self {
                len: outputs,
                first_output: 0,
                output_step: 1,
                input_step: stride,
                taps,
            }];
        }
        let phase = |first_output: usize| {
            let tap = |index| {
                let (distance, stride) = (first_output as isize - reach(index), stride as isize);
                (distance % stride == 0).then_some(Tap { index, offset: distance / stride })
            };
            let taps = indices.clone().rev().filter_map(tap).collect();
            let len = (outputs - first_output).div_ceil(stride);
            Self { len, first_output, output_step: stride, input_step: 1, taps }
        };
        (0..stride.min(outputs)).map(phase).collect()
    }

    /// The position of the phase's `index`th output.
    #[inline(always)]
    pub(super) fn output(&self, index: usize) -> usize {
        self.first_output + index * self.output_step
    }

    /// The input that `tap` reads for that output. One before the start wraps round.
    #[inline(always)]
    pub(super) fn input(&self, index: usize, tap: &Tap) -> usize {
        (index * self.input_step).wrapping_add_signed(tap.offset)
    }

    /// The taps of that output that fall within `inputs` inputs.
    pub(super) fn inside(&self, index: usize, inputs: usize) -> Range<usize> {
        let before =
            |edge| self.taps.partition_point(|tap| (self.input(index, tap) as isize) < edge);
        before(0)..before(inputs as isize)
    }

    /// The first output for which `tap` reads input `edge` or a later one. It may be past the last.
    pub(super) fn reaching(&self, tap: &Tap, edge: usize) -> usize {
        edge.checked_add_signed(-tap.offset).map_or(0, |far| far.div_ceil(self.input_step))
    }

    /// The first output after `index` at which a tap enters or leaves the inputs, or else the end.
    pub(super) fn same_taps_until(&self, index: usize, inputs: usize) -> usize {
        let inside = self.inside(index, inputs);
        let crossing = |(position, edge): (usize, usize)| {
            let nearest = &self.taps[position.checked_sub(1)?];
            Some(self.reaching(nearest, edge))
        };
        [(inside.start, 0), (inside.end, inputs)]
            .into_iter()
            .filter_map(crossing)
            .fold(self.len, usize::min)
    }
}
