//! Builds a model and, layer by layer, the values that it must compute.

use anyhow::{Context, Result};
use fastrand::Rng;
use mnn_core::graph::{
    Convolution, Coordinates, Interp, InterpFilter, InterpSize, LayerNorm, Operator, PadMode,
    Padding, Pooling,
};
use mnn_core::op::{
    Activation, BinaryOp, Conv, Epilogue, Filter, Normalize, Pool, PoolKind, Resample, Taps, Window,
};
use mnn_core::{GraphBuilder, Model, Tensor, Value};

use crate::array::Array;
use crate::reference;

/// The order that turns the reference's images into a model's.
const TO_NCHW: [usize; 4] = [0, 3, 1, 2];

/// A tensor of a [`Net`], with its true values as `[batch, height, width, channels]`.
#[derive(Clone)]
pub struct Map {
    value: Value,
    values: Array,
}

impl Map {
    pub fn channels(&self) -> usize {
        self.values.dims[3]
    }

    /// The dims after a window of an odd `size` that is centred on every `stride`th pixel.
    fn strided(&self, stride: usize, channels: usize) -> [usize; 4] {
        let dims = &self.values.dims;
        [dims[0], dims[1].div_ceil(stride), dims[2].div_ceil(stride), channels]
    }
}

/// A model, an input, and the outputs that the reference gives.
pub struct Problem {
    pub model: Model,
    pub inputs: Vec<Tensor>,
    expected: Vec<Array>,
}

impl Problem {
    pub fn check(&self, outputs: &[Tensor], tolerance: f32) -> Result<()> {
        for (position, expected) in self.expected.iter().enumerate() {
            let output = &outputs[position];
            let actual = Array::decode(output.dims(), output.dtype(), output.bytes());
            actual
                .check(expected, tolerance.into())
                .with_context(|| format!("in output {position}"))?;
        }
        Ok(())
    }
}

pub struct Net {
    pub rng: Rng,
    builder: GraphBuilder,
    inputs: Vec<Tensor>,
    outputs: Vec<Map>,
}

impl Net {
    pub fn new(rng: Rng) -> Self {
        Self { rng, builder: GraphBuilder::new(), inputs: Vec::new(), outputs: Vec::new() }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn random(&mut self, dims: &[usize], limit: f64) -> Array {
        Array::uniform(&mut self.rng, dims, [-limit, limit])
    }

    pub fn input(&mut self, values: Array) -> Map {
        let tensor = tensor(&values);
        let value = self.builder.input(&format!("input{}", self.inputs.len()), tensor.dims());
        self.inputs.push(tensor);
        Map { value, values }
    }

    pub fn constant(&mut self, values: Array) -> Map {
        Map { value: self.builder.constant(tensor(&values)), values }
    }

    pub fn output(&mut self, map: &Map) {
        if self.outputs.iter().all(|output| output.value != map.value) {
            self.outputs.push(map.clone());
        }
    }

    pub fn finish(self) -> Result<Problem> {
        let values: Vec<Value> = self.outputs.iter().map(|output| output.value).collect();
        let expected = self.outputs.iter().map(|output| output.values.permuted(TO_NCHW)).collect();
        Ok(Problem { model: self.builder.build(&values)?, inputs: self.inputs, expected })
    }

    pub fn pointwise(&mut self, x: &Map, channels: usize) -> Map {
        self.conv(x, channels, 1, 1)
    }

    pub fn conv(&mut self, x: &Map, channels: usize, size: usize, stride: usize) -> Map {
        self.filter(x, centred(size, stride), Some(1), false, x.strided(stride, channels))
    }

    pub fn depthwise(&mut self, x: &Map, size: usize, stride: usize) -> Map {
        self.filter(x, centred(size, stride), None, false, x.strided(stride, x.channels()))
    }

    /// A depthwise convolution with `multiplier` outputs per channel.
    pub fn multiplied(&mut self, x: &Map, multiplier: usize, size: usize, stride: usize) -> Map {
        let dims = x.strided(stride, multiplier * x.channels());
        self.filter(x, centred(size, stride), Some(x.channels()), false, dims)
    }

    /// A depthwise convolution with the padding as an op of its own, as models from TensorFlow have it.
    pub fn padded_depthwise(&mut self, x: &Map, size: usize, stride: usize) -> Map {
        let (pad, dims) = (size / 2, &x.values.dims);
        let values =
            Array::from_fn(&[dims[0], dims[1] + 2 * pad, dims[2] + 2 * pad, dims[3]], |i| {
                let inside = [1, 2].iter().all(|&axis| (pad..pad + dims[axis]).contains(&i[axis]));
                if inside { x.values.at(&[i[0], i[1] - pad, i[2] - pad, i[3]]) } else { 0.0 }
            });
        let pads = self.ints(&[0, 0, 0, 0, pad, pad, pad, pad]);
        let padded = self.node(Operator::Pad(PadMode::Constant), &[x.value, pads], values);
        let window = Window { pad: [0; 2], ..centred(size, stride) };
        self.filter(&padded, window, None, false, x.strided(stride, x.channels()))
    }

    /// Doubles the height and the width with a transposed convolution.
    pub fn upsample(&mut self, x: &Map, channels: Option<usize>, size: usize) -> Map {
        let window = Window { pad: [size / 2 - 1; 2], ..centred(size, 2) };
        let dims = &x.values.dims;
        let dims = [dims[0], 2 * dims[1], 2 * dims[2], channels.unwrap_or(dims[3])];
        self.filter(x, window, channels.map(|_| 1), true, dims)
    }

    pub fn pool(&mut self, x: &Map, kind: PoolKind, size: usize, stride: usize) -> Map {
        let window = centred(size, stride);
        let pool = Pool { kind, window, counted_before: [0; 2], counted_after: [0; 2] };
        let [values, _] = reference::pool(&pool, &x.values, &x.strided(stride, x.channels()));
        let Window { size, stride, pad, .. } = window;
        let padding = Padding::Explicit { before: pad, after: pad };
        let layer = Pooling { kind, size, stride, padding, ceil: false, count_padding: false };
        Map { value: self.builder.pool(x.value, layer), values }
    }

    pub fn global_pool(&mut self, x: &Map, kind: PoolKind) -> Map {
        let values = reference::global_pool(kind, &x.values);
        Map { value: self.builder.global_pool(x.value, kind), values }
    }

    pub fn activate(&mut self, x: &Map, activation: Activation) -> Map {
        let values = x.values.map(|value| reference::activate(activation, value));
        Map { value: self.builder.activate(x.value, activation), values }
    }

    /// `b` is broadcast to the dims of `a`.
    pub fn add(&mut self, a: &Map, b: &Map) -> Map {
        let values = Array::from_fn(&a.values.dims, |i| a.values.at(i) + b.values.at(i));
        Map { value: self.commutative(BinaryOp::Add, a, b), values }
    }

    /// `b` is broadcast to the dims of `a`.
    pub fn multiply(&mut self, a: &Map, b: &Map) -> Map {
        let values = Array::from_fn(&a.values.dims, |i| a.values.at(i) * b.values.at(i));
        Map { value: self.commutative(BinaryOp::Mul, a, b), values }
    }

    pub fn concat(&mut self, a: &Map, b: &Map) -> Map {
        let values = reference::concat(&[&a.values, &b.values]);
        Map { value: self.builder.concat(1, &[a.value, b.value]), values }
    }

    /// Deals the two halves of the channels out in turn.
    pub fn shuffle(&mut self, x: &Map) -> Map {
        let [batch, height, width, channels] = x.strided(1, x.channels());
        let source = |channel: usize| channel % 2 * channels / 2 + channel / 2;
        let values =
            Array::from_fn(&x.values.dims, |i| x.values.at(&[i[0], i[1], i[2], source(i[3])]));
        let halves = self.value(reshape(&[batch, 2, channels / 2, height, width]), &[x.value]);
        let pairs = self.value(Operator::Permute(vec![0, 2, 1, 3, 4]), &[halves]);
        self.node(reshape(&[batch, channels, height, width]), &[pairs], values)
    }

    /// Over the pixels of each group of channels, between reshapes as exporters write it.
    pub fn normalize(&mut self, x: &Map, groups: usize) -> Map {
        // Large enough that a group of equal values does not magnify rounding errors.
        let (epsilon, centred) = (0.25, true);
        let planes = x.values.permuted(TO_NCHW);
        let grouped = [planes.dims[0], groups, planes.values.len() / planes.dims[0] / groups];
        let rows = Array { dims: grouped.to_vec(), values: planes.values };
        let settings = Normalize { axes: 1, epsilon, centred, activation: Activation::Identity };
        let planes = Array { dims: planes.dims, ..reference::normalize(settings, &[&rows]) };

        let rows = self.value(reshape(&grouped), &[x.value]);
        let norm = LayerNorm { axes: vec![2], groups: 1, epsilon, centred, affine: None };
        let normal = self.value(Operator::LayerNorm(norm), &[rows]);
        self.node(reshape(&planes.dims), &[normal], planes.permuted([0, 2, 3, 1]))
    }

    /// Over the channels.
    pub fn softmax(&mut self, x: &Map) -> Map {
        self.node(Operator::Softmax(1), &[x.value], reference::softmax(&x.values))
    }

    /// Doubles the height and the width, with the nearest pixel or linearly.
    pub fn resize(&mut self, x: &Map, linear: bool) -> Map {
        let dims = &x.values.dims;
        let [rows, columns] = [dims[1], dims[2]].map(|len| {
            let neighbours = |at: usize| [at / 2, (at / 2 + at % 2 * linear as usize).min(len - 1)];
            let positions = (0..2 * len).flat_map(neighbours).map(|at| at as u32).collect();
            Taps { count: 2, positions, weights: vec![0.5; 4 * len] }
        });
        let dims = [dims[0], 2 * dims[1], 2 * dims[2], dims[3]];
        let values = reference::resample(&Resample { rows, columns }, &x.values, &dims);
        let filter = if linear { InterpFilter::Linear } else { InterpFilter::Nearest(0.0) };
        let size = InterpSize::Fixed([1, dims[1], dims[2]]);
        let interp = Interp { size, coordinates: Coordinates::Asymmetric, filter };
        self.node(Operator::Interp(interp), &[x.value], values)
    }

    pub fn channel_slice(&mut self, x: &Map, first: usize, len: usize) -> Map {
        let dims = x.strided(1, len);
        let values = Array::from_fn(&dims, |i| x.values.at(&[i[0], i[1], i[2], first + i[3]]));
        let (begin, size) =
            (self.ints(&[0, first, 0, 0]), self.ints(&TO_NCHW.map(|axis| dims[axis])));
        self.node(Operator::Slice, &[x.value, begin, size], values)
    }

    /// An op that the caller describes: it applies `function` to each element.
    pub fn elementwise(&mut self, x: &Map, op: Operator, function: fn(f64) -> f64) -> Map {
        self.node(op, &[x.value], x.values.map(function))
    }

    fn node(&mut self, op: Operator, inputs: &[Value], values: Array) -> Map {
        Map { value: self.value(op, inputs), values }
    }

    fn value(&mut self, op: Operator, inputs: &[Value]) -> Value {
        self.builder.node(&format!("node{}", self.rng.u64(..)), op, inputs)
    }

    /// Takes the operands in either order.
    fn commutative(&mut self, op: BinaryOp, a: &Map, b: &Map) -> Value {
        let (left, right) = if self.rng.bool() { (a, b) } else { (b, a) };
        self.builder.binary(op, left.value, right.value)
    }

    fn ints(&mut self, values: &[usize]) -> Value {
        let values: Vec<i32> = values.iter().map(|&value| value as i32).collect();
        self.builder.constant(Tensor::new([values.len()], values).expect("the dims are the length"))
    }

    /// A convolution with random weights that keep its values near the size of its input's.
    fn filter(
        &mut self,
        x: &Map,
        window: Window,
        groups: Option<usize>,
        transposed: bool,
        dims: [usize; 4],
    ) -> Map {
        let (in_channels, out_channels) = (x.channels(), dims[3]);
        let fan_in = groups.map_or(1, |groups| in_channels / groups) * window.taps();
        let weights = self.random(&[out_channels * fan_in], 2.0 / (fan_in as f64).sqrt()).to_f32();
        let bias = self.random(&[out_channels], 0.5).to_f32();
        let conv = Conv {
            window,
            in_channels,
            out_channels,
            groups: groups.unwrap_or(in_channels),
            transposed,
            filter: Filter::Constant { weights: weights.clone().into(), bias: bias.clone().into() },
            gated: false,
            epilogue: Epilogue::default(),
        };
        let values = reference::convolve(&conv, &[&x.values], &dims);
        let Window { size, stride, pad, .. } = window;
        let padding = Padding::Explicit { before: pad, after: pad };
        let layer = Convolution { size, stride, padding, groups, transposed, ..Default::default() };
        Map { value: self.builder.conv(x.value, layer, weights, bias), values }
    }
}

fn centred(size: usize, stride: usize) -> Window {
    Window { size: [size; 2], stride: [stride; 2], dilation: [1; 2], pad: [size / 2; 2] }
}

fn reshape(dims: &[usize]) -> Operator {
    Operator::Reshape { dims: dims.iter().map(|&dim| dim as i32).collect(), channels_last: false }
}

fn tensor(image: &Array) -> Tensor {
    let planar = image.permuted(TO_NCHW);
    Tensor::new(planar.dims.clone(), planar.to_f32()).expect("an array fills its dims")
}
