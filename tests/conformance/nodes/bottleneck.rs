//! Cases of the fused parts of an inverted-residual block.

use mnn_core::op::{Activation, Bottleneck, Conv, Epilogue, Filter, Op, Squeeze, Window};

use super::case::{Case, Generator};
use super::convolution::{ACTIVATIONS, weights};
use super::geometry::{Geometry, square};

/// Multiply-adds that keep a case quick on the reference.
const BUDGET: usize = 16 << 20;

/// One width or more in each multiple of 32 channels, which is how deep matrix products step.
const NARROW: [usize; 10] = [8, 16, 24, 40, 64, 80, 112, 160, 184, 192];

/// What a case fixes. The rest is drawn.
#[derive(Clone, Copy)]
struct Block {
    geometry: Geometry,
    /// The channels before an expansion.
    narrow: Option<usize>,
    wide: usize,
    /// The channels after a projection.
    projected: Option<usize>,
}

impl Block {
    fn case(self, g: &mut Generator) -> Case {
        let Self { narrow, wide, projected, .. } = self;
        let window = self.geometry.window;
        let depth =
            narrow.unwrap_or(0) * window.stride[0] * window.stride[1] + projected.unwrap_or(0);
        let geometry = self.geometry.within(BUDGET / wide / (depth + window.taps()));
        let output = geometry.output_dims(projected.unwrap_or(wide));
        let (residual, pooled) =
            (projected.is_some() && g.rng.bool(), projected.is_none() && g.rng.bool());

        let expand = narrow.map(|narrow| layer(g, Window::POINT, [narrow, wide], 1));
        let depthwise = layer(g, window, [wide; 2], wide);
        let mut project = projected.map(|projected| layer(g, Window::POINT, [wide, projected], 1));
        let values = g.values(&geometry.input_dims(narrow.unwrap_or(wide)), [-2.0, 2.0]);
        let mut inputs = vec![g.image(values)];
        if let Some(project) = project.as_mut().filter(|_| residual) {
            project.epilogue =
                Epilogue { residual, last: g.pick(&ACTIVATIONS[..3]), ..project.epilogue };
            let values = g.values(&output, [-2.0, 2.0]);
            inputs.push(g.image(values));
        }
        let mut outputs = vec![g.image_output(&output)];
        outputs.extend(pooled.then(|| g.image_output(&[output[0], 1, 1, wide])));
        let block = Bottleneck { expand, depthwise, project, pooled };
        g.case(Op::Bottleneck(Box::new(block)), inputs, outputs)
    }
}

fn layer(g: &mut Generator, window: Window, [ins, outs]: [usize; 2], groups: usize) -> Conv {
    use Activation::{Gelu, HardSwish, Identity, Leaky, Silu};
    let weights = weights(g, &[outs, ins / groups, window.taps()], ins / groups * window.taps());
    let bias = g.values(&[outs], [-1.0, 1.0]);
    let first = g.pick(&[
        Identity,
        Activation::RELU,
        Activation::RELU6,
        HardSwish,
        Silu,
        Gelu,
        Leaky(0.25),
    ]);
    Conv {
        window,
        in_channels: ins,
        out_channels: outs,
        groups,
        transposed: false,
        filter: Filter::Constant { weights: weights.to_f32().into(), bias: bias.to_f32().into() },
        gated: false,
        epilogue: Epilogue { first, ..Epilogue::default() },
    }
}

fn geometries(g: &mut Generator) -> Vec<Geometry> {
    let forms = [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)];
    Geometry::around(g, forms.map(|(size, stride)| square(size, stride)))
}

pub fn expanding(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for narrow in NARROW.map(Some).into_iter().chain([None, Some(12)]) {
        for geometry in geometries(g) {
            let wide = g.pick(&[16, 35, 72, 88, 96, 150, 240]);
            cases.push(Block { geometry, narrow, wide, projected: None }.case(g));
        }
    }
    cases
}

pub fn projecting(g: &mut Generator) -> Vec<Case> {
    let mut cases = Vec::new();
    for narrow in [None, None, Some(8), Some(16), Some(24), Some(32), Some(64)] {
        for geometry in geometries(g) {
            let wide = g.pick(&[11, 32, 44, 72, 96, 128, 176]);
            let projected = Some(g.pick(&[5, 8, 16, 24, 32, 42, 64]));
            cases.push(Block { geometry, narrow, wide, projected }.case(g));
        }
    }
    cases
}

/// NaN and infinities, which must reach the outputs whose windows hold them and no others.
pub fn extremes(g: &mut Generator) -> Vec<Case> {
    g.special = true;
    let mut cases = Vec::new();
    for geometry in geometries(g) {
        for (narrow, projected) in [(Some(24), None), (None, Some(16)), (Some(16), Some(24))] {
            cases.push(Block { geometry, narrow, wide: 72, projected }.case(g));
        }
    }
    cases
}

/// A global average with one layer or two after it.
pub fn squeezes(g: &mut Generator) -> Vec<Case> {
    let shapes = [
        ([1, 1, 1, 16], Some(8), 16),
        ([1, 7, 7, 288], Some(72), 288),
        ([2, 14, 13, 96], Some(4), 96),
        ([2, 1, 1, 1152], Some(20), 1152),
        ([2, 5, 3, 35], Some(11), 67),
        ([1, 9, 9, 3], Some(1), 3),
        ([1, 3, 3, 130], None, 1001),
        ([2, 2, 1, 17], None, 5),
    ];
    let mut cases = Vec::new();
    for ((dims, hidden, outs), special) in
        shapes.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let last = layer(g, Window::POINT, [hidden.unwrap_or(dims[3]), outs], 1);
        let hidden = hidden.map(|hidden| layer(g, Window::POINT, [dims[3], hidden], 1));
        let values = g.values(&dims, [-1.0, 3.0]);
        let (input, output) = (g.image(values), g.image_output(&[dims[0], 1, 1, outs]));
        g.special = special;
        cases.push(g.case(
            Op::Squeeze(Box::new(Squeeze { hidden, last })),
            vec![input],
            vec![output],
        ));
    }
    cases
}
