//! Cases of depthwise and dense convolution, and of their transposes.

use mnn_core::DataType;
use mnn_core::op::{Activation, Conv, Epilogue, Filter, Op, Window};

use super::case::{Case, Generator, Layout};
use super::geometry::{CHANNELS, Geometry, LINES, line, square};
use crate::array::Array;

pub const ACTIVATIONS: [Activation; 11] = [
    Activation::Identity,
    Activation::RELU,
    Activation::RELU6,
    Activation::Clamp(-0.5, 0.75),
    Activation::Leaky(0.125),
    Activation::HardSigmoid(0.25, 0.5),
    Activation::HardSwish,
    Activation::Sigmoid,
    Activation::Silu,
    Activation::Gelu,
    Activation::GeluTanh,
];

/// The sizes and strides of the transposed convolutions that upsample.
const UPSAMPLERS: [(usize, usize); 9] =
    [(2, 2), (3, 2), (4, 2), (8, 4), (16, 8), (3, 1), (5, 2), (4, 4), (2, 3)];

/// Multiply-adds that keep a case quick on the reference and on software devices.
const BUDGET: usize = 6 << 20;

/// What a case fixes. The rest is drawn.
#[derive(Clone, Copy)]
struct Layer {
    geometry: Geometry,
    /// Input and output channels.
    channels: [usize; 2],
    groups: usize,
    activation: Activation,
    runtime_weights: bool,
    gated: bool,
    residual: bool,
    /// The layout of an input that is not an image.
    stem: Option<Layout>,
    /// Whether the output is a [`Layout::Narrow`] image.
    narrow: bool,
    /// How often the input repeats each of its channels.
    multiplier: usize,
    /// The range of the input's values.
    range: [f64; 2],
}

impl Layer {
    fn new(g: &mut Generator, geometry: Geometry, channels: [usize; 2], groups: usize) -> Self {
        let per_pixel = channels[0] * channels[1] / groups * geometry.taps_per_output();
        Self {
            geometry: geometry.within(BUDGET / per_pixel),
            channels,
            groups,
            // A saturating activation would hide most errors.
            activation: g.pick(&[
                Activation::Identity,
                Activation::Identity,
                Activation::Leaky(0.5),
            ]),
            runtime_weights: false,
            gated: false,
            residual: false,
            stem: None,
            narrow: false,
            multiplier: 1,
            range: [-2.0, 2.0],
        }
    }

    fn depthwise(g: &mut Generator, geometry: Geometry) -> Self {
        let channels = g.channels();
        Self::new(g, geometry, [channels; 2], channels)
    }

    fn dense(g: &mut Generator, geometry: Geometry) -> Self {
        let channels = [g.pick(&CHANNELS), g.pick(&CHANNELS[1..])];
        Self::new(g, geometry, channels, 1)
    }

    fn grouped(g: &mut Generator, geometry: Geometry) -> Self {
        let groups = g.pick(&[2, 3, 4, 7, 16]);
        let channels = [g.pick(&[1, 2, 3, 4, 8, 12, 16]), g.pick(&[2, 3, 4, 8, 9, 16, 24])];
        Self::new(g, geometry, channels.map(|channels| channels * groups), groups)
    }

    /// Groups of whole vectors, as in RegNet and ResNeXt.
    fn widely_grouped(g: &mut Generator, geometry: Geometry) -> Self {
        let groups = g.pick(&[2, 3, 5]);
        let channels = [g.pick(&[8, 16, 24]), g.pick(&[8, 16, 24, 40, 72])];
        Self::new(g, geometry, channels.map(|channels| channels * groups), groups)
    }

    fn case(self, g: &mut Generator) -> Case {
        let Self { geometry, channels: [ins, outs], groups, gated, residual, .. } = self;
        let Geometry { window, transposed, .. } = geometry;
        let (input, output) = (geometry.input_dims(ins), geometry.output_dims(outs));
        let values = g.values(&geometry.input_dims(ins / self.multiplier), self.range);
        let mut inputs = vec![match self.stem {
            Some(layout) => g.input(values, DataType::F32, layout),
            None if self.multiplier > 1 => {
                let layout = g.pick(&[Layout::Image, Layout::Slice, Layout::Unaligned]);
                g.input(values, g.float, layout).repeated(self.multiplier)
            }
            None => g.image(values),
        }];

        let [outer, inner] = if transposed { [ins, outs] } else { [outs, ins] };

        let weights = weights(
            g,
            &[outer, inner / groups, window.size[0], window.size[1]],
            ins / groups * geometry.taps_per_output(),
        );
        let bias = g.values(&[outs], [-1.0, 1.0]);
        let filter = if self.runtime_weights {
            let has_bias = g.rng.bool();
            for values in [weights, bias].into_iter().take(1 + usize::from(has_bias)) {
                let dtype = g.pick(&[g.float, DataType::F32]);
                let layout = g.pick(&[Layout::Dense, Layout::Scattered]);
                inputs.push(g.input(values, dtype, layout));
            }
            Filter::Runtime { bias: has_bias }
        } else {
            Filter::Constant { weights: weights.to_f32().into(), bias: bias.to_f32().into() }
        };

        let gate = gated.then(|| g.values(&[input[0], 1, 1, ins], [0.125, 1.0]));
        let shortcut = residual.then(|| g.values(&output, [-2.0, 2.0]));
        inputs.extend(gate.into_iter().chain(shortcut).map(|values| g.image(values)));
        let last = if residual { g.pick(&ACTIVATIONS[..3]) } else { Activation::Identity };
        let epilogue = Epilogue { first: self.activation, residual, last };
        let conv = Conv {
            window,
            in_channels: ins,
            out_channels: outs,
            groups,
            transposed,
            filter,
            gated,
            epilogue,
        };
        let output = match self.narrow {
            true => g.output(&output, g.float, Layout::Narrow),
            false => g.image_output(&output),
        };
        g.case(Op::Conv(conv), inputs, vec![output])
    }
}

/// Weights that keep a sum of `terms` terms near the size of the input.
pub fn weights(g: &mut Generator, dims: &[usize], terms: usize) -> Array {
    let limit = 2.0 / (terms as f64).sqrt();
    g.values(dims, [-limit, limit])
}

type Kind = fn(&mut Generator, Geometry) -> Layer;

fn cases(g: &mut Generator, kind: Kind, geometries: Vec<Geometry>) -> Vec<Case> {
    geometries.into_iter().map(|geometry| kind(g, geometry).case(g)).collect()
}

fn dilated_windows() -> impl Iterator<Item = Window> {
    let forms =
        [(3, 1, 2), (3, 2, 2), (3, 1, 3), (3, 1, 6), (3, 1, 12), (5, 1, 2), (5, 2, 2), (7, 1, 3)];
    forms
        .into_iter()
        .map(|(size, stride, gap)| Window { dilation: [gap; 2], ..square(size, stride) })
}

fn upsampling(g: &mut Generator) -> Vec<Geometry> {
    let windows = UPSAMPLERS.map(|(size, stride)| square(size, stride));
    let geometries = Geometry::around(g, windows.into_iter().chain(dilated_windows().take(2)));
    geometries.into_iter().chain(Geometry::random(g, 16)).map(Geometry::transposed).collect()
}

/// The windows that models use most, for the features that do not depend on the window.
fn common(g: &mut Generator, transposed: bool) -> Vec<Geometry> {
    let forms: &[_] = match transposed {
        true => &UPSAMPLERS[..3],
        false => &[(1, 1), (3, 1), (3, 2), (5, 1), (7, 1)],
    };
    let geometries = Geometry::around(g, forms.iter().map(|&(size, stride)| square(size, stride)));
    geometries
        .into_iter()
        .map(|plain| if transposed { plain.transposed() } else { plain })
        .collect()
}

/// Run-time weights, and every epilogue with and without a gate and a residual.
fn features(g: &mut Generator, kind: Kind, transposed: bool) -> Vec<Case> {
    let geometries = common(g, transposed);
    let mut layers = Vec::new();
    for &geometry in &geometries {
        layers.push(Layer { runtime_weights: true, ..kind(g, geometry) });
    }
    let forms = [(false, false), (false, true), (true, false), (true, true)];
    let epilogues =
        forms.into_iter().flat_map(|form| ACTIVATIONS.map(|activation| (form, activation)));
    for (((gated, residual), activation), &geometry) in epilogues.zip(geometries.iter().cycle()) {
        let runtime_weights = g.rng.u8(..8) == 0;
        layers.push(Layer { activation, gated, residual, runtime_weights, ..kind(g, geometry) });
    }
    layers.into_iter().map(|layer| layer.case(g)).collect()
}

/// NaN and infinities, which must pass through a clamp, and sums beyond the range of f16.
fn extremes(g: &mut Generator, kind: Kind, transposed: bool) -> Vec<Case> {
    let mut cases = Vec::new();
    for geometry in common(g, transposed) {
        g.special = true;
        let activation = g.pick(&ACTIVATIONS[..3]);
        cases.push(Layer { activation, ..kind(g, geometry) }.case(g));
        g.special = false;
        cases.push(Layer { range: [-6e4, 6e4], ..kind(g, geometry) }.case(g));
    }
    cases
}

pub fn depthwise_squares(g: &mut Generator, size: usize) -> Vec<Case> {
    let geometries = Geometry::around(g, (1..=4).map(|stride| square(size, stride)));
    // Some kernels take only whole vectors of channels.
    let whole = [8, 40].map(|channels| [channels; 2]).into_iter().zip(geometries.clone());
    let mut all: Vec<Case> =
        whole.map(|(c, geometry)| Layer::new(g, geometry, c, c[0]).case(g)).collect();
    all.extend(cases(g, Layer::depthwise, geometries));
    all
}

pub fn depthwise_unaligned(g: &mut Generator) -> Vec<Case> {
    g.unaligned = true;
    let geometries = [Geometry::assorted(g), upsampling(g)].concat();
    let mut all = cases(g, Layer::depthwise, geometries);
    all.extend(features(g, Layer::depthwise, false));
    all
}

pub fn depthwise_multipliers(g: &mut Generator) -> Vec<Case> {
    let forms = [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)];
    let windows = forms.map(|(size, stride)| square(size, stride)).into_iter();
    let mut cases = Vec::new();
    for geometry in Geometry::around(g, windows.chain(dilated_windows().take(1))) {
        for multiplier in [g.pick(&[2, 4, 8]), g.pick(&[3, 5])] {
            let channels = multiplier * g.pick(&[1, 3, 8, 13]);
            let layer = Layer::new(g, geometry, [channels; 2], channels);
            let runtime_weights = g.rng.u8(..4) == 0;
            cases.push(Layer { multiplier, runtime_weights, ..layer }.case(g));
        }
    }
    cases
}

/// Batches that fill more than one span and one row of cells, where kernels lay images on a sheet.
pub fn depthwise_batches(g: &mut Generator) -> Vec<Case> {
    let windows = [square(5, 1), square(7, 1), Window { dilation: [2, 3], ..square(5, 1) }];
    let geometries = Geometry::around(g, windows);
    let mut case = |geometry: Geometry| {
        let (geometry, channels) = (geometry.within(150).batched(23), g.pick(&[12, 40]));
        Layer { geometry, ..Layer::new(g, geometry, [channels; 2], channels) }.case(g)
    };
    geometries.into_iter().map(&mut case).collect()
}

pub fn depthwise_lines(g: &mut Generator) -> Vec<Case> {
    let geometries = Geometry::around(g, LINES.into_iter().flat_map(line));
    let mut all = cases(g, Layer::depthwise, geometries);
    // Some kernels take only pixels of one vector.
    let geometries = Geometry::around(g, line(31).into_iter().take(2));
    all.extend(cases(g, |g, geometry| Layer::new(g, geometry, [8; 2], 8), geometries));
    all
}

pub fn depthwise_dilated(g: &mut Generator) -> Vec<Case> {
    // The last is so much wider than its image that some taps only ever meet padding.
    let sparse = Window { dilation: [12; 2], ..square(7, 1) };
    let geometries = Geometry::around(g, dilated_windows().chain([sparse]));
    cases(g, Layer::depthwise, geometries)
}

pub fn depthwise_random(g: &mut Generator) -> Vec<Case> {
    let geometries = Geometry::random(g, 48);
    cases(g, Layer::depthwise, geometries)
}

pub fn depthwise_features(g: &mut Generator) -> Vec<Case> {
    features(g, Layer::depthwise, false)
}

pub fn depthwise_extremes(g: &mut Generator) -> Vec<Case> {
    extremes(g, Layer::depthwise, false)
}

pub fn depthwise_deconv_windows(g: &mut Generator) -> Vec<Case> {
    let geometries = upsampling(g);
    cases(g, Layer::depthwise, geometries)
}

pub fn depthwise_deconv_features(g: &mut Generator) -> Vec<Case> {
    let mut cases = features(g, Layer::depthwise, true);
    cases.extend(extremes(g, Layer::depthwise, true));
    cases
}

/// Matrix products of every proportion, from a classifier's one row to a wide image.
pub fn pointwise(g: &mut Generator) -> Vec<Case> {
    let shapes = [
        ([1, 1, 1], [1280, 1000]),
        ([1, 1, 1], [24, 6]),
        ([3, 1, 1], [576, 145]),
        ([67, 1, 1], [130, 70]),
        ([1, 7, 7], [960, 96]),
        ([1, 5, 3], [2051, 33]),
        ([2, 7, 7], [160, 264]),
        ([1, 14, 14], [64, 128]),
        ([3, 37, 29], [16, 96]),
        ([1, 57, 55], [96, 24]),
        ([2, 33, 31], [32, 16]),
    ];
    let mut cases = Vec::new();
    for (pixels, channels) in shapes {
        let geometry = Geometry::pointwise(pixels);
        let layer = Layer { geometry, ..Layer::new(g, geometry, channels, 1) };
        let fused = Layer { gated: g.rng.bool(), residual: true, ..layer };
        cases.extend([layer.case(g), fused.case(g)]);
    }
    let geometries = Geometry::around(g, [Window::POINT; 6]);
    cases.extend(self::cases(g, Layer::dense, geometries));
    cases
}

pub fn dense_windows(g: &mut Generator) -> Vec<Case> {
    let forms = [(1, 2), (2, 2), (3, 1), (3, 1), (3, 2), (4, 4), (5, 1), (5, 2), (7, 2), (11, 4)];
    let windows = forms.map(|(size, stride)| square(size, stride));
    let windows = windows.into_iter().chain([3, 7].into_iter().flat_map(line));
    let mut geometries = Geometry::around(g, windows.chain(dilated_windows().take(4)));
    geometries.extend(Geometry::random(g, 16));
    cases(g, Layer::dense, geometries)
}

/// First layers, which read a few channels from an image or straight from the user's tensor.
pub fn stems(g: &mut Generator) -> Vec<Case> {
    let forms = [(3, 2), (3, 1), (7, 2), (4, 4), (5, 2), (6, 2), (16, 16), (1, 1)];
    let mut cases = Vec::new();
    for geometry in Geometry::around(g, forms.map(|(size, stride)| square(size, stride))) {
        let strided = g.pick(&[Layout::Dense, Layout::Scattered]);
        for (stem, ins) in
            [(Some(Layout::Planar), 3), (Some(strided), g.rng.usize(1..=4)), (None, 3)]
        {
            let outs = g.pick(&[5, 8, 16, 24, 32, 40, 64, 96]);
            cases.push(Layer { stem, ..Layer::new(g, geometry, [ins, outs], 1) }.case(g));
        }
    }
    cases
}

/// Last layers, which make a mask or a picture.
pub fn heads(g: &mut Generator) -> Vec<Case> {
    let plain = Geometry::around(g, [Window::POINT, square(3, 1)]);
    let upsampling = Geometry::around(g, [square(2, 2), square(4, 2)]);
    let head = |(index, geometry): (usize, Geometry)| {
        let (ins, residual) = (g.pick(&[5, 16, 40]), g.rng.u8(..4) == 0);
        Layer { narrow: true, residual, ..Layer::new(g, geometry, [ins, 1 + index % 4], 1) }.case(g)
    };
    let transposed = upsampling.into_iter().map(Geometry::transposed);
    plain.into_iter().chain(transposed).enumerate().map(head).collect()
}

pub fn grouped(g: &mut Generator) -> Vec<Case> {
    let geometries = [common(g, false), Geometry::random(g, 12), upsampling(g)].concat();
    let mut cases = cases(g, Layer::grouped, geometries);
    cases.extend(features(g, Layer::grouped, false));
    // A NaN must stay in its group.
    cases.extend(extremes(g, Layer::widely_grouped, false));
    cases
}

pub fn dense_features(g: &mut Generator) -> Vec<Case> {
    features(g, Layer::dense, false)
}

pub fn dense_extremes(g: &mut Generator) -> Vec<Case> {
    extremes(g, Layer::dense, false)
}

pub fn deconv_windows(g: &mut Generator) -> Vec<Case> {
    // Windows that tile the output exactly, whose phases can share a launch.
    let tiling = |size| Geometry::tiling(Window { size, stride: size, ..Window::POINT }, [2, 5, 7]);
    let geometries = [upsampling(g), [[2, 2], [2, 2], [3, 2], [1, 4]].map(tiling).into()].concat();
    cases(g, Layer::dense, geometries)
}

pub fn deconv_features(g: &mut Generator) -> Vec<Case> {
    let mut cases = features(g, Layer::dense, true);
    cases.extend(extremes(g, Layer::dense, true));
    cases
}
