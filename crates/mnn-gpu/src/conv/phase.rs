//! Splits a transposed convolution into ordinary ones.
//!
//! Outputs that are a stride apart use the same taps, and read adjacent inputs. So each residue of
//! the output position is a convolution of its own, which multiplies no inserted zeros.

use mnn_core_api::op::Window;

use crate::filter::TapRange;

/// One axis of an ordinary convolution.
#[derive(Clone, Copy, Debug)]
pub(super) struct PhaseAxis {
    pub outputs: usize,
    /// Where its outputs go: `first_output + i · output_step`.
    pub first_output: usize,
    pub output_step: usize,
    /// Tap `k` of output `i` reads `origin + i · stride + k · step`.
    pub origin: isize,
    pub stride: usize,
    pub step: isize,
    pub taps: TapRange,
}

/// The height, then the width.
pub(super) type Phase = [PhaseAxis; 2];

pub(super) fn phases(window: &Window, transposed: bool, output: [usize; 2]) -> Vec<Phase> {
    let split = if transposed { transposed_axis } else { plain_axis };
    let [rows, columns] = [0, 1].map(|axis| split(window, axis, output[axis]));
    rows.iter().flat_map(|&y| columns.iter().map(move |&x| [y, x])).collect()
}

fn plain_axis(window: &Window, axis: usize, outputs: usize) -> Vec<PhaseAxis> {
    vec![PhaseAxis {
        outputs,
        first_output: 0,
        output_step: 1,
        origin: -(window.pad[axis] as isize),
        stride: window.stride[axis],
        step: window.dilation[axis] as isize,
        taps: TapRange { first: 0, step: 1, count: window.size[axis] },
    }]
}

fn transposed_axis(window: &Window, axis: usize, outputs: usize) -> Vec<PhaseAxis> {
    let (stride, dilation) = (window.stride[axis], window.dilation[axis]);
    let phase = |first_output: usize| {
        let reach =
            |tap: usize| (first_output + window.pad[axis]) as isize - (tap * dilation) as isize;
        let taps: Vec<usize> =
            (0..window.size[axis]).filter(|&tap| reach(tap) % stride as isize == 0).collect();
        let first = taps.first().copied().unwrap_or(0);
        let step = taps.get(1).map_or(1, |second| second - first);
        PhaseAxis {
            outputs: (outputs - first_output).div_ceil(stride),
            first_output,
            output_step: stride,
            origin: reach(first) / stride as isize,
            stride: 1,
            step: -((step * dilation / stride) as isize),
            taps: TapRange { first, step, count: taps.len() },
        }
    };
    (0..stride.min(outputs)).map(phase).collect()
}

/// Whether the phases differ only in their weights and in where their outputs go, as when a window
/// is as large as its stride.
pub(super) fn read_the_same_inputs(phases: &[Phase]) -> bool {
    let reads =
        |phase: &Phase| phase.map(|axis| (axis.outputs, axis.origin, axis.step, axis.taps.count));
    phases.iter().all(|phase| reads(phase) == reads(&phases[0]))
}
