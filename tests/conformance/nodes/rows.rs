//! Cases of the ops along the last axes, and of matrix products.

use mnn_core::DataType;
use mnn_core::op::{Activation, CumSum, Normalize, Op, Reduce, Reduction, TopK};

use super::ACTIVATIONS;
use super::case::{Case, Generator, Layout, Placed};
use crate::array::Array;

/// Many short rows, a few long ones, and what lies between.
const SHAPES: [&[usize]; 8] = [
    &[1, 1],
    &[3, 301, 2],
    &[2, 5, 7, 21],
    &[2, 37, 96],
    &[3, 2, 1000],
    &[2, 3, 4, 5, 3, 2],
    &[1, 24, 197],
    &[1, 9001],
];

fn layout(g: &mut Generator) -> Layout {
    g.pick(&[Layout::Dense, Layout::Image, Layout::Planar, Layout::Scattered])
}

fn input(g: &mut Generator, values: Array, dtype: DataType) -> Placed {
    let layout = layout(g);
    g.input(values, dtype, layout)
}

fn output(g: &mut Generator, dims: &[usize], dtype: DataType) -> Placed {
    let layout = if dims.is_empty() { Layout::Dense } else { layout(g) };
    g.output(dims, dtype, layout)
}

/// Each shape with floats, with floats that include NaN and infinities, and with integers.
fn forms(g: &Generator) -> impl Iterator<Item = (&'static [usize], DataType, bool)> + use<> {
    let kinds = [(g.float, false), (g.float, true), (DataType::I32, false)];
    SHAPES.into_iter().flat_map(move |dims| kinds.map(|(dtype, special)| (dims, dtype, special)))
}

pub fn reductions(g: &mut Generator) -> Vec<Case> {
    use Reduction::*;
    let mut cases = Vec::new();
    for (dims, dtype, special) in forms(g) {
        g.special = special;
        for reduction in [Sum, Mean, Product, Max, Min, ArgMax, ArgMin] {
            let values = match (reduction, dtype) {
                (_, DataType::I32) => g.coarse(dims, [-30.0, 50.0], 1.0),
                (Product, _) => g.values(dims, [0.96, 1.04]),
                (Sum | Mean, _) => g.values(dims, [-1.0, 2.0]),
                _ => g.coarse(dims, [-4.0, 4.0], 0.125),
            };
            let axes = g.pick(&[1, 1, 2, dims.len()]);
            let to = if matches!(reduction, ArgMax | ArgMin) { DataType::I32 } else { dtype };
            let (input, output) =
                (input(g, values, dtype), output(g, &dims[..dims.len() - axes], to));
            cases.push(g.case(Op::Reduce(Reduce { reduction, axes }), vec![input], vec![output]));
        }
    }
    cases
}

pub fn softmaxes(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for dims in SHAPES {
        for (range, special) in
            [([-4.0, 4.0], false), ([990.0, 1000.0], false), ([-4.0, 4.0], true)]
        {
            g.special = special;
            let values = g.values(dims, range);
            let (input, output) = (input(g, values, g.float), output(g, dims, g.float));
            cases.push(g.case(Op::Softmax, vec![input], vec![output]));
        }
    }
    cases
}

pub fn normalizations(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for dims in SHAPES {
        // The second range defeats a variance taken as the mean square less the squared mean.
        for (range, affine) in [([-2.0, 2.0], false), ([-2.0, 2.0], true), ([30.0, 34.0], true)] {
            let (axes, centred) = (g.pick(&[1, 1, 2]), g.rng.u8(..4) > 0);
            let activation = if g.rng.bool() { g.pick(&ACTIVATIONS) } else { Activation::Identity };
            let normalize = Normalize { axes, epsilon: 0.01, centred, activation };
            let values = g.values(dims, range);
            let mut inputs = vec![input(g, values, g.float)];
            let mut row = dims.to_vec();
            row[..dims.len() - normalize.axes].fill(1);
            for _ in 0..if affine { 2 } else { 0 } {
                let values = g.values(&row, [-2.0, 2.0]);
                inputs.push(input(g, values, DataType::F32).broadcast(dims));
            }
            let output = output(g, dims, g.float);
            cases.push(g.case(Op::Normalize(normalize), inputs, vec![output]));
        }
    }
    cases
}

pub fn scans(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for (dims, dtype, special) in forms(g) {
        g.special = special;
        let values = g.coarse(dims, [-8.0, 8.0], 0.25);
        let (inputs, outputs) =
            (vec![input(g, values.clone(), dtype)], vec![output(g, dims, dtype)]);
        let exclusive = g.rng.bool();
        cases.push(g.case(Op::CumSum(CumSum { exclusive }), inputs, outputs));

        let (mut kept, last) = (dims.to_vec(), dims.len() - 1);
        kept[last] = dims[last].min(g.pick(&[1, 5, 100]));
        let inputs = vec![input(g, values, dtype)];
        let outputs = vec![output(g, &kept, dtype), output(g, &kept, DataType::I32)];
        let largest = g.rng.bool();
        cases.push(g.case(Op::TopK(TopK { largest }), inputs, outputs));
    }
    cases
}

/// Indices run from beyond one end of a row to beyond the other.
pub fn indexing(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for (dims, dtype, _) in forms(g) {
        let (rows, reach) = (&dims[..dims.len() - 1], 1.25 * dims[dims.len() - 1] as f64);
        let mut indices = Array::uniform(&mut g.rng, rows, [-reach, reach]);
        indices.values[0] = g.pick(&[i32::MIN, -1, i32::MAX]).into();
        let (data, updates) = (g.values(dims, [-99.0, 99.0]), g.values(rows, [-99.0, 99.0]));

        let inputs = vec![input(g, data.clone(), dtype), input(g, indices.clone(), DataType::I32)];
        let outputs = vec![output(g, rows, dtype)];
        cases.push(g.case(Op::Gather, inputs, outputs));

        let inputs = vec![input(g, updates, dtype), input(g, indices, DataType::I32)];
        let outputs = vec![input(g, data, dtype)];
        cases.push(g.case(Op::Scatter, inputs, outputs));
    }
    cases
}

pub fn products(g: &mut Generator) -> Vec<Case> {
    let shapes = [
        [1, 1, 1],
        [1, 515, 70],
        [7, 3, 5],
        [49, 32, 49],
        [64, 64, 64],
        [131, 67, 97],
        [70, 300, 1],
    ];
    let mut cases = Vec::new();
    for [height, depth, width] in shapes.repeat(3) {
        let batch: &[usize] = g.pick(&[&[][..], &[3], &[2, 2]]);
        let dims = |batch: &[usize], rows, columns| [batch, &[rows, columns]].concat();
        let shared: Vec<usize> = batch.iter().map(|&dim| g.pick(&[1, dim])).collect();
        let left = g.values(&dims(batch, height, depth), [-1.0, 1.0]);
        let right = g.values(&dims(&shared, depth, width), [-1.0, 1.0]);
        let constant = g.pick(&[g.float, DataType::F32]);
        let inputs = vec![
            input(g, left, g.float),
            input(g, right, constant).broadcast(&dims(batch, depth, width)),
        ];
        let output = output(g, &dims(batch, height, width), g.float);
        cases.push(g.case(Op::MatMul, inputs, vec![output]));
    }
    cases
}
