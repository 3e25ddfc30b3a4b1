//! Folds a constant scale and shift per channel into the convolution before it.

use mnn_core_api::op::{Activation, Argument, BinaryOp, Conv, Epilogue, Filter, Scalar, Stage};
use mnn_core_api::{Fingerprint, Weights};

use super::Editor;
use super::after_conv::AfterConv;
use super::pipe::Pipe;

/// `(scale, shift)` for each output channel.
type Affine = Vec<[f32; 2]>;

pub(super) fn fold(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let all = AfterConv::all(editor, index);
    all.iter().find_map(|found| folded_in(editor, found)?.merge(editor, index))
}

/// `found`, with its pipe as part of the weights.
pub(super) fn folded_in(editor: &Editor<'_>, found: &AfterConv) -> Option<AfterConv> {
    let affine = affine(editor, &found.pipe)?;
    let mut found = found.clone();
    found.conv.epilogue.first = moved_behind(found.conv.epilogue, &affine)?;
    found.conv.filter = folded(&found.conv, affine)?;
    Some(found)
}

/// The activation that, applied after `affine`, gives what `epilogue` does before it.
fn moved_behind(epilogue: Epilogue, affine: &Affine) -> Option<Activation> {
    match epilogue {
        Epilogue { residual: true, .. } => None,
        Epilogue { first: Activation::Identity, .. } => Some(Activation::Identity),
        Epilogue { first: Activation::Clamp(lower, upper), .. } => {
            let moved = |&[scale, shift]: &[f32; 2]| {
                (scale > 0.0)
                    .then_some(Activation::Clamp(lower * scale + shift, upper * scale + shift))
            };
            let first = moved(affine.first()?);
            first.filter(|_| affine.iter().all(|channel| moved(channel) == first))
        }
        _ => None,
    }
}

fn affine(editor: &Editor<'_>, pipe: &Pipe) -> Option<Affine> {
    let mut affine = vec![[1.0, 0.0]; pipe.output.dims[3]];
    for &stage in &pipe.stages {
        let (Stage::Binary(op, argument) | Stage::Reversed(op, argument)) = stage else {
            return None;
        };
        for ([scale, shift], value) in affine.iter_mut().zip(per_channel(editor, pipe, argument)?) {
            (*scale, *shift) = match (op, stage) {
                (BinaryOp::Add, _) => (*scale, *shift + value),
                (BinaryOp::Mul, _) => (*scale * value, *shift * value),
                (BinaryOp::Sub, Stage::Binary(..)) => (*scale, *shift - value),
                (BinaryOp::Sub, _) => (-*scale, value - *shift),
                (BinaryOp::Div, Stage::Binary(..)) => (*scale / value, *shift / value),
                _ => return None,
            };
        }
    }
    affine.as_flattened().iter().all(|value| value.is_finite()).then_some(affine)
}

/// The value of `argument` in each channel, if it is a constant that is the same at every pixel.
fn per_channel(editor: &Editor<'_>, pipe: &Pipe, argument: Argument) -> Option<Vec<f32>> {
    let channels = pipe.output.dims[3];
    let view = match argument {
        Argument::Scalar(Scalar::Float(value)) => return Some(vec![value; channels]),
        Argument::Scalar(Scalar::Int(_)) => return None,
        Argument::Input(input) => {
            Some(&pipe.inputs[input]).filter(|view| view.strides[..3] == [0; 3])?
        }
    };
    let values = editor.storage(view.storage).constant.as_ref()?.tensor.as_f32()?;
    let position = |channel: isize| view.offset.wrapping_add_signed(channel * view.strides[3]);
    (0..channels as isize).map(|channel| values.get(position(channel)).copied()).collect()
}

/// The new weights are computed only if a device has to pack them.
fn folded(conv: &Conv, affine: Affine) -> Option<Filter> {
    let Filter::Constant { weights, bias } = conv.filter.clone() else { return None };
    let factors = Fingerprint::of(bytemuck::cast_slice::<_, u8>(&affine));
    let scales: Vec<_> = affine.iter().map(|&[scale, _]| scale).collect();
    let new_bias =
        Weights::lazy(Fingerprint::of(("bias", &bias, factors)), bias.len(), move || {
            bias.decode()
                .iter()
                .zip(&affine)
                .map(|(bias, [scale, shift])| bias * scale + shift)
                .collect()
        });

    let (taps, transposed) = (conv.window.taps(), conv.transposed);
    let (inputs, outputs) = (conv.in_channels / conv.groups, conv.out_channels / conv.groups);
    let channel = move |window: usize| match transposed {
        true => window / (outputs * inputs) * outputs + window % outputs,
        false => window / inputs,
    };
    let fingerprint = Fingerprint::of((&weights, factors, taps, transposed, inputs, outputs));
    let new_weights = Weights::lazy(fingerprint, weights.len(), move || {
        let mut values = weights.decode();
        for (window, taps) in values.chunks_mut(taps).enumerate() {
            let scale = scales[channel(window)];
            taps.iter_mut().for_each(|tap| *tap *= scale);
        }
        values
    });
    Some(Filter::Constant { weights: new_weights, bias: new_bias })
}
