//! Cases of resizing and of sampling at coordinates.

use mnn_core::DataType;
use mnn_core::op::{GridSample, Op, Resample, Taps};

use super::case::{Case, Generator, Layout};
use super::geometry::CHANNELS;

fn random_dims(g: &mut Generator, batch: usize, channels: usize) -> [usize; 4] {
    [batch, g.rng.usize(1..20), g.rng.usize(1..20), channels]
}

const TAP_COUNTS: [[usize; 2]; 5] = [[1, 1], [2, 2], [4, 4], [1, 2], [4, 1]];

/// A resize with random taps or a sliding window, and the dims that it reads and writes.
fn resample(g: &mut Generator, counts: [usize; 2], channels: usize) -> (Op, [[usize; 4]; 2]) {
    let batch = g.rng.usize(1..3);
    let (from, to) = (random_dims(g, batch, channels), random_dims(g, batch, channels));
    let [rows, columns] = [0, 1].map(|axis| {
        let (count, len) = (counts[axis], counts[axis] * to[axis + 1]);
        let (last, mut start, slides) = (from[axis + 1] - 1, 0, g.rng.bool());
        let position = |term: usize| {
            if term.is_multiple_of(count) {
                start += g.pick(&[0, 0, 1, 1, 2]);
            }
            let in_window = (start + term % count).saturating_sub(2).min(last);
            (if slides { in_window } else { g.rng.usize(..=last) }) as u32
        };
        let positions = (0..len).map(position).collect();
        let weights =
            if count == 1 { vec![1.0; len] } else { g.values(&[len], [-0.25, 1.0]).to_f32() };
        Taps { count, positions, weights }
    });
    (Op::Resample(Resample { rows, columns }), [from, to])
}

pub fn resamples(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for counts in TAP_COUNTS.repeat(4) {
        let channels = g.pick(&CHANNELS);
        let (op, [from, to]) = resample(g, counts, channels);
        let values = g.values(&from, [-2.0, 2.0]);
        let (input, output) = (g.image(values), g.image_output(&to));
        cases.push(g.case(op, vec![input], vec![output]));
    }
    cases
}

/// Masks and pictures between every pair of layouts, as a device with unaligned pixels gets them.
pub fn resampled_views(g: &mut Generator) -> Vec<Case> {
    use Layout::*;
    let layouts = [Image, Narrow, Unaligned, Planar, Scattered];
    let mut cases = Vec::new();
    for (source, target) in layouts.into_iter().flat_map(|a| layouts.map(|b| (a, b))) {
        for _ in 0..3 {
            let most = if [source, target].contains(&Narrow) { 4 } else { 21 };
            let (counts, channels) = (g.pick(&TAP_COUNTS), g.pick(&[1, 2, 3, most]));
            let (op, [from, to]) = resample(g, counts, channels);
            let [read, written] = [(); 2].map(|()| g.pick(&[g.float, g.float, DataType::F32]));
            let values = g.values(&from, [-2.0, 2.0]);
            let (input, output) = (g.input(values, read, source), g.output(&to, written, target));
            cases.push(g.case(op, vec![input], vec![output]));
        }
    }
    cases
}

pub fn grid_samples(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for flags in 0..16 {
        let sample = GridSample {
            nearest: flags & 1 != 0,
            clamp: flags & 2 != 0,
            align_corners: flags & 4 != 0,
        };
        let batch = g.rng.usize(1..3);
        let channels = if flags < 8 { g.pick(&CHANNELS) } else { 1 + flags % 3 };
        let (from, to) = (random_dims(g, batch, channels), random_dims(g, batch, channels));
        // Coordinates are exact in f32 at these steps, so no rounding can pick another pixel.
        let grid = g.coarse(&[batch, to[1], to[2], 2], [-1.5, 1.5], 1.0 / 64.0);
        let values = g.values(&from, [-2.0, 2.0]);
        let layout = g.pick(&[Layout::Image, Layout::Planar, Layout::Scattered]);
        let inputs =
            vec![g.input(values, g.float, layout), g.input(grid, DataType::F32, Layout::Dense)];
        let output = g.output(&to, g.float, layout);
        cases.push(g.case(Op::GridSample(sample), inputs, vec![output]));
    }
    cases
}
