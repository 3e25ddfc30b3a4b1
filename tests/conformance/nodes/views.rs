//! Cases of the strided ops in the layouts that their fast paths look for, and at the sizes where
//! they take several passes.

use mnn_core::DataType;
use mnn_core::op::{
    Activation, Argument, BinaryOp, Chain, CumSum, Normalize, Op, Reduce, Reduction, Scalar, Stage,
    TopK,
};

use super::case::{Case, Generator, Layout, Placed};
use crate::array::Array;

/// Orders in memory, outermost first, of the axes batch, channels, height and width.
const NCHW: &[usize] = &[0, 1, 2, 3];
const NHWC: &[usize] = &[0, 2, 3, 1];

/// A slice that starts at a vector's start, or anywhere.
fn slice(g: &mut Generator, dims: &[usize], dtype: DataType, order: &[usize]) -> Placed {
    let start = g.pick(&[0, 0, 8, 3, 4]);
    Placed::slice(dims, dtype, order, start)
}

fn any_float(g: &mut Generator) -> DataType {
    g.pick(&[g.float, g.float, DataType::F32])
}

/// Changes of layout, channel slices and channel shuffles.
pub fn copies(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for dims in [[2, 3, 9, 15], [1, 58, 3, 5], [2, 72, 8, 9], [1, 133, 7, 19], [1, 19, 12, 12]] {
        for (from, to) in [(NCHW, NHWC), (NHWC, NCHW), (NHWC, NHWC)].repeat(3) {
            let mut place = |order| match (any_float(g), order) {
                (dtype, NCHW) => g.output(&dims, dtype, Layout::Dense),
                (dtype, _) => slice(g, &dims, dtype, order),
            };
            let (input, output) = (place(from), place(to));
            let input = input.holding(g.values(&dims, [-9.0, 9.0]));
            cases.push(g.case(Op::Copy, vec![input], vec![output]));
        }
    }
    for [groups, channels] in [[2, 58], [3, 8], [4, 17], [9, 3]].repeat(3) {
        let dims = [11, channels, groups];
        let input = slice(g, &dims, g.float, &[0, 2, 1]).holding(g.values(&dims, [-9.0, 9.0]));
        let output = slice(g, &[11, channels * groups], g.float, &[0, 1]).split_last(groups);
        cases.push(g.case(Op::Copy, vec![input], vec![output]));
    }
    cases
}

/// Parts that end anywhere in a vector, side by side in pixels or interleaved as by a shuffle.
pub fn concatenations(g: &mut Generator) -> Vec<Case> {
    let widths: [&[usize]; 8] =
        [&[1, 1], &[3, 1], &[1, 1, 1], &[5, 12], &[21, 3], &[58, 58], &[3, 2, 19], &[8, 7, 9]];
    let mut cases = Vec::new();
    for widths in widths.repeat(8) {
        let (rows, whole) = (g.pick(&[1, 7, 58]), widths.iter().sum());
        let part = |&width: &usize| {
            let (dims, dtype) = ([5, rows, width], any_float(g));
            let order = g.pick(&[[0, 1, 2], [0, 1, 2], [0, 2, 1]]);
            let own = g.pick(&[dims, dims, dims, [5, 1, 1]]);
            slice(g, &own, dtype, &order).holding(g.values(&own, [-9.0, 9.0])).broadcast(&dims)
        };
        let (inputs, dtype) = (widths.iter().map(part).collect(), any_float(g));
        let output = match g.rng.u8(..3) {
            0 => slice(g, &[5, rows, whole], dtype, &[0, 1, 2]),
            1 => slice(g, &[5, rows * whole], dtype, &[0, 1]).split_last(whole),
            _ => g.output(&[5, rows, whole], dtype, Layout::Dense),
        };
        cases.push(g.case(Op::Concat, inputs, vec![output]));
    }
    cases
}

/// Rows of up to a few vectors, such as the classes of a pixel, with results as pixels or planes.
pub fn short_rows(g: &mut Generator) -> Vec<Case> {
    use Reduction::*;
    let mut cases = Vec::new();
    for (classes, special) in [1, 2, 3, 8, 13, 16, 21, 32, 33].into_iter().zip([0, 1].repeat(5)) {
        g.special = special == 1;
        let dims = [2, 9, 15, classes];
        let input = |g: &mut Generator| {
            let values = g.coarse(&dims, [-4.0, 4.0], 0.25);
            vec![g.input(values, g.float, Layout::Image)]
        };
        for (dtype, layout) in [(g.float, Layout::Image), (DataType::F32, Layout::Planar)] {
            let (inputs, output) = (input(g), g.output(&dims, dtype, layout));
            cases.push(g.case(Op::Softmax, inputs, vec![output]));
        }
        for reduction in [Sum, Mean, Max, Min, ArgMax, ArgMin] {
            let dtype = if matches!(reduction, ArgMax | ArgMin) { DataType::I32 } else { g.float };
            let (inputs, output) = (input(g), g.output(&dims[..3], dtype, Layout::Dense));
            cases.push(g.case(Op::Reduce(Reduce { reduction, axes: 1 }), inputs, vec![output]));
        }
    }
    cases
}

/// Every arrangement of a product and a sum, with constants per channel and gates per pixel.
pub fn affine_chains(g: &mut Generator) -> Vec<Case> {
    use {Argument::Input, BinaryOp::*, Stage::*};
    let (constant, relu) = (Argument::Scalar(Scalar::Float(0.75)), Activate(Activation::RELU));
    let chains: [&[Stage]; 8] = [
        &[Binary(Mul, Input(1)), Binary(Add, Input(2)), relu],
        &[Binary(Sub, Input(1)), Binary(Mul, Input(2))],
        &[Reversed(Mul, Input(2)), Binary(Sub, constant)],
        &[Reversed(Add, Input(2)), Binary(Mul, constant), Activate(Activation::Silu)],
        &[Activate(Activation::Sigmoid), Binary(Mul, Input(1)), relu],
        &[Binary(Mul, Input(0)), Binary(Add, Input(0))],
        &[Reversed(Sub, Input(1)), Binary(Mul, Input(2))],
        &[Binary(Add, Input(1)), Binary(Mul, Input(2)), Binary(Add, constant)],
    ];
    let mut cases = Vec::new();
    for stages in chains.repeat(5) {
        let dims = [2, g.pick(&[1, 3, 12, 32, 45]), 5, 7];
        let (per_channel, per_pixel) = ([1, dims[1], 1, 1], [2, 1, 5, 7]);
        let inputs = [dims, g.pick(&[dims, per_channel, per_pixel]), per_channel].map(|own| {
            let (dtype, order) = (any_float(g), g.pick(&[NHWC, NHWC, NCHW]));
            slice(g, &own, dtype, order).holding(g.values(&own, [-2.0, 2.0])).broadcast(&dims)
        });
        let (dtype, layout) = (any_float(g), g.pick(&[Layout::Planar, Layout::Dense]));
        let output = if g.rng.bool() {
            slice(g, &dims, dtype, NHWC)
        } else {
            g.output(&dims, dtype, layout)
        };
        let chain = Chain { stages: stages.to_vec() };
        cases.push(g.case(Op::Elementwise(chain), inputs.into(), vec![output]));
    }
    cases
}

/// Dims, their order in memory, and how many of the last form a row.
const ROWS: [(&[usize], &[usize], usize); 12] = [
    // Over channels, with and without a partial vector.
    (&[45, 96], &[0, 1], 1),
    (&[7, 768], &[0, 1], 1),
    (&[131, 21], &[0, 1], 1),
    // Over the pixels of each channel, of each group of channels, and of all.
    (&[2, 20, 5, 6], NHWC, 2),
    (&[1, 12, 47, 53], NHWC, 2),
    (&[2, 6, 35], &[0, 2, 1], 1),
    (&[3, 2, 1100], &[2, 0, 1], 2),
    (&[2, 3, 8, 23, 29], &[0, 3, 4, 1, 2], 3),
    (&[1, 24, 19, 23], NHWC, 3),
    // The same for a picture, and down its columns.
    (&[2, 3, 37, 41], NHWC, 2),
    (&[2, 19, 3, 23], &[0, 3, 1, 2], 1),
    // More elements than a loop on lavapipe has turns.
    (&[2, 70_001], &[0, 1], 1),
];

fn rows(g: &mut Generator, values: Array, dtype: DataType, order: &[usize]) -> Vec<Placed> {
    vec![slice(g, &values.dims, dtype, order).holding(values)]
}

pub fn reductions(g: &mut Generator) -> Vec<Case> {
    use {DataType::I32, Reduction::*};
    let mut cases = Vec::new();
    for (dims, order, axes) in ROWS {
        for (reduction, from, to) in [
            (Mean, g.float, g.float),
            (Min, g.float, g.float),
            (ArgMax, g.float, I32),
            (Mean, I32, I32),
        ] {
            // The integers' sums overflow 32 bits.
            let range = if from == I32 { [-2e9, 1e9] } else { [-1.0, 3.0] };
            let values = Array::uniform(&mut g.rng, dims, range);
            let (inputs, kept) = (rows(g, values, from, order), &dims[..dims.len() - axes]);
            let output = g.output(kept, to, Layout::Dense);
            cases.push(g.case(Op::Reduce(Reduce { reduction, axes }), inputs, vec![output]));
        }
    }
    cases
}

pub fn normalizations(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for (dims, order, axes) in ROWS {
        for (start, centred, activation) in
            [(0, true, Activation::Leaky(0.5)), (3, false, Activation::Identity)]
        {
            let place = |dims: &[usize], dtype, order| Placed::slice(dims, dtype, order, start);
            let channel = order[order.len() - 1];
            let own: Vec<_> =
                (0..dims.len()).map(|a| if a == channel { dims[a] } else { 1 }).collect();
            let mut inputs =
                vec![place(dims, g.float, order).holding(g.values(dims, [30.0, 34.0]))];
            for _ in 0..2 {
                let values = g.values(&own, [-2.0, 2.0]);
                inputs.push(place(&own, DataType::F32, order).holding(values).broadcast(dims));
            }
            let op = Op::Normalize(Normalize { axes, epsilon: 1e-5, centred, activation });
            cases.push(g.case(op, inputs, vec![place(dims, g.float, order)]));
        }
        // A mask of −∞ must not disturb the other elements, wherever a thread starts.
        let masked =
            g.values(dims, [-9.0, 9.0]).map(|x| if x < -7.0 { f64::NEG_INFINITY } else { x });
        let (inputs, output) =
            (rows(g, masked, g.float, order), slice(g, dims, DataType::F32, order));
        cases.push(g.case(Op::Softmax, inputs, vec![output]));
    }
    cases
}

/// Rows that take several passes, and a product whose depth does.
pub fn long_rows(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for (dims, order, wanted) in [
        ([1, 70_001], [0, 1], 300),
        ([2, 9_300], [0, 1], 9_300),
        ([3, 2_500], [1, 0], 1_500),
        ([5, 1_025], [0, 1], 1),
    ] {
        for dtype in [g.float, DataType::I32] {
            let values = g.coarse(&dims, [-50.0, 50.0], 1.0);
            let inputs = rows(g, values.clone(), dtype, &order);
            let (op, output) = (CumSum { exclusive: g.rng.bool() }, slice(g, &dims, dtype, &order));
            cases.push(g.case(Op::CumSum(op), inputs, vec![output]));

            let outputs = [dtype, DataType::I32].map(|to| slice(g, &[dims[0], wanted], to, &order));
            let (op, inputs) = (TopK { largest: g.rng.bool() }, rows(g, values, dtype, &order));
            cases.push(g.case(Op::TopK(op), inputs, outputs.into()));
        }
    }
    let factors = [[2, 66_001], [66_001, 3]].map(|dims| {
        let values = g.values(&dims, [0.0, 0.5]);
        g.input(values, g.float, Layout::Dense)
    });
    let output = slice(g, &[2, 3], g.float, &[0, 1]);
    cases.push(g.case(Op::MatMul, factors.into(), vec![output]));
    cases
}

/// Indices that move whole slices or single elements, many of them to the same place.
pub fn indexing(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for (width, whole_slices) in [(24, true), (13, true), (24, false), (1, false)].repeat(2) {
        let (dims, table) = ([2, 300, width], [2, 1, width, 40]);
        let own = [2, 300, if whole_slices { 1 } else { width }];
        let indices = g.coarse(&own, [-45.0, 45.0], 1.0);
        let indices = || Placed::slice(&own, DataType::I32, &[0, 1, 2], 0).holding(indices.clone());
        let tables = [(); 2].map(|()| {
            let values = g.values(&table, [-9.0, 9.0]);
            slice(g, &table, g.float, &[0, 1, 3, 2]).holding(values).broadcast(&[2, 300, width, 40])
        });
        let ([data, target], output) = (tables, slice(g, &dims, g.float, &[0, 1, 2]));
        cases.push(g.case(Op::Gather, vec![data, indices().broadcast(&dims)], vec![output]));

        let updates = slice(g, &dims, g.float, &[0, 1, 2]).holding(g.values(&dims, [-9.0, 9.0]));
        cases.push(g.case(Op::Scatter, vec![updates, indices().broadcast(&dims)], vec![target]));
    }
    cases
}
