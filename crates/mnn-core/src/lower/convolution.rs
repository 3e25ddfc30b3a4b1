//! Convolution and deconvolution.

use std::array;

use mnn_core_api::op::{Conv, Epilogue, Filter, Window};
use mnn_core_api::{Fingerprint, Op, Operand, Weights};
use mnn_model::{Convolution, Layout, Padding, limits};

use super::Value;
use super::builder::Builder;
use super::fault::{Result, bail, ensure};
use super::unfold::blocks_as_channels;
use super::view::{View, channel_axis, check_dims, product};

/// `x` as `[batch, height, width, channels]`. Missing spatial axes have size 1.
pub(super) fn channels_last(x: &Value) -> Result<Operand> {
    let rank = x.view.rank();
    ensure!(rank <= 4, "its input has dims {:?}, but must be an image", x.view.dims);
    let moved = x.view.moved(channel_axis(x.layout, rank)?, rank - 1);
    Ok((rank..4).fold(moved, |view, rank| view.unsqueezed(rank - 1)))
}

/// The inverse of [`channels_last`] for a result of `x`. Added axes that grew are kept.
pub(super) fn in_order_of(x: &Value, image: &Operand) -> Operand {
    let mut view = image.clone();
    while view.rank() > x.view.rank() && view.dims[view.rank() - 2] == 1 {
        view = view.selected(view.rank() - 2, 0);
    }
    if x.layout == Layout::Nhwc { view } else { view.moved(view.rank() - 1, 1) }
}

/// The padding before and after one axis of a window that covers `extent` inputs.
pub(super) fn resolve_padding(
    padding: Padding,
    axis: usize,
    input: usize,
    extent: usize,
    stride: usize,
) -> (usize, usize) {
    match padding {
        Padding::Explicit { before, after } => (before[axis], after[axis]),
        Padding::Same => {
            let last_start = input.div_ceil(stride).saturating_sub(1) * stride;
            let total = (last_start + extent).saturating_sub(input);
            (total / 2, total - total / 2)
        }
    }
}

/// Refuses a window whose coordinates would not fit the 32 bits that kernels use.
pub(super) fn check_reach(reach: usize) -> Result<()> {
    let limit = limits::ELEMENTS;
    ensure!(reach <= limit, "its padded input spans {reach} pixels, but the limit is {limit}");
    Ok(())
}

/// Creators make tables of the taps, and of the phases of a transposed convolution.
fn check_tables(conv: &Convolution, size: [usize; 2]) -> Result<()> {
    let (taps, phases) = (limits::TAPS, limits::UPSAMPLING);
    ensure!(product(&size) <= taps, "its window is {size:?}, but the limit is {taps} taps");
    ensure!(
        !conv.transposed || product(&conv.stride) <= phases,
        "its stride is {:?}, but the limit on their product is {phases}",
        conv.stride
    );
    Ok(())
}

/// The output size and the padding before, along one axis.
fn geometry(
    conv: &Convolution,
    axis: usize,
    input: usize,
    taps: usize,
    given: Option<usize>,
) -> Result<(usize, usize)> {
    let (stride, extent) = (conv.stride[axis], (taps - 1) * conv.dilation[axis] + 1);
    let too_small = || format!("its input of {input} pixels is too small for a window of {extent}");
    ensure!(input > 0, "{}", too_small());
    if !conv.transposed {
        let (before, after) = resolve_padding(conv.padding, axis, input, extent, stride);
        let padded = input + before + after;
        ensure!(padded >= extent, "{}; use a larger input", too_small());
        check_reach(padded)?;
        return Ok(((padded - extent) / stride + 1, before));
    }
    let full = (input - 1) * stride + extent + conv.output_padding[axis];
    let (output, before) = match conv.padding {
        Padding::Same => {
            let output = given.unwrap_or(input * stride);
            (output, full.saturating_sub(output) / 2)
        }
        Padding::Explicit { before, after } => {
            (given.unwrap_or(full.saturating_sub(before[axis] + after[axis])), before[axis])
        }
    };
    ensure!(output > 0, "its padding crops all of its {full} outputs; use a larger input");
    check_reach(full.max(output + before))?;
    Ok((output, before))
}

impl Builder {
    /// `extras` are the node's inputs after the image.
    pub(super) fn convolution(
        &mut self,
        conv: &Convolution,
        x: &Value,
        mut extras: &[&Operand],
    ) -> Result<Operand> {
        let mut source = channels_last(x)?;
        let mut given = [None; 2];
        if let (true, [rest @ .., shape]) = (conv.output_shape, extras) {
            if let [_, height @ (1..), width @ (1..), _] = *self.ints(shape)? {
                given = [Some(height as usize), Some(width as usize)];
            }
            extras = rest;
        }

        let in_channels = source.dims[3];
        let groups = conv.groups.unwrap_or(in_channels);
        let (out_channels, size) = filter_shape(conv, groups, extras.first().copied())?;
        check_tables(conv, size)?;
        let weights = conv.filter.as_ref().map_or_else(|| extras[0].len(), |f| f.weights.len());
        let per_group = weights / product(&[out_channels, size[0], size[1]]);
        let expected = conv.groups.map_or(out_channels, |groups| groups * per_group);
        let fits = in_channels > 0 && out_channels.is_multiple_of(groups);
        ensure!(
            fits && in_channels == groups * per_group,
            "it takes {expected} channels, but its input has {in_channels}"
        );

        let along =
            |axis: usize| geometry(conv, axis, source.dims[1 + axis], size[axis], given[axis]);
        let ((height, top), (width, left)) = (along(0)?, along(1)?);
        let mut pad = [top, left];
        if !conv.transposed
            && let Some(inner) = self.inside_zero_padding(&source)
        {
            pad = array::from_fn(|axis| pad[axis] + inner.before[axis]);
            source = inner.view;
        }

        let weight_dims = match conv.transposed {
            _ if groups > 1 && per_group == 1 => [out_channels, 1, size[0], size[1]],
            true => [in_channels, out_channels / groups, size[0], size[1]],
            false => [out_channels, per_group, size[0], size[1]],
        };
        let (image, groups) = if groups > 1 && per_group == 1 {
            (self.repeat_channels(&source, out_channels)?, out_channels)
        } else {
            (self.image(&source, array::from_fn(|axis| source.dims[axis]))?, groups)
        };
        let mut inputs = vec![image];
        let filter = match &conv.filter {
            Some(stored) => {
                Filter::Constant { weights: stored.weights.clone(), bias: stored.bias.clone() }
            }
            None => {
                let weights = self.reshape(extras[0], &weight_dims)?;
                self.filter(weights, extras.get(1).copied(), out_channels, &mut inputs)?
            }
        };
        let layer = Conv {
            window: Window { size, stride: conv.stride, dilation: conv.dilation, pad },
            in_channels: inputs[0].dims[3],
            out_channels,
            groups,
            transposed: conv.transposed,
            filter,
            gated: false,
            epilogue: Epilogue { first: conv.activation, ..Epilogue::default() },
        };
        let output = self.new_image([source.dims[0], height, width, out_channels])?;
        match blocks_as_channels(&layer, &inputs[0], &output) {
            Some(pointwise) => self.unfold_blocks(pointwise, inputs, &output)?,
            None => self.emit(Op::Conv(layer), inputs, vec![output.clone()])?,
        }
        Ok(in_order_of(x, &output))
    }

    /// An image of `channels` that repeats each of `source`'s, which makes a channel multiplier an
    /// ordinary depthwise convolution.
    fn repeat_channels(&mut self, source: &Operand, channels: usize) -> Result<Operand> {
        let [batch, height, width, distinct] = array::from_fn(|axis| source.dims[axis]);
        let source = self.image(source, [batch, height, width])?;
        if channels == distinct {
            return Ok(source);
        }
        let repeated = source.repeated(4, channels / distinct);
        let image = self.new_image([batch, height, width, channels])?;
        let target = self.reshape(&image, &repeated.dims)?;
        self.copy(&repeated, &target)?;
        Ok(image)
    }

    /// The filter for weights that are a tensor. Unless it is constant, they join `inputs`.
    pub(super) fn filter(
        &mut self,
        weights: Operand,
        bias: Option<&Operand>,
        channels: usize,
        inputs: &mut Vec<Operand>,
    ) -> Result<Filter> {
        let bias = bias.filter(|bias| !bias.is_empty());
        let bias = bias.map(|bias| self.reshape(bias, &[channels])).transpose()?;
        let floats = weights.is_float() && bias.as_ref().is_none_or(View::is_float);
        ensure!(floats, "its weights hold integers, but must hold floats");
        let constant_bias = match &bias {
            Some(bias) => self.weights(bias),
            None => {
                let fingerprint = Fingerprint::of(("zeros", channels));
                Some(Weights::lazy(fingerprint, channels, move || vec![0.0; channels]))
            }
        };
        if let (Some(weights), Some(bias)) = (self.weights(&weights), constant_bias) {
            return Ok(Filter::Constant { weights, bias });
        }
        let filter = Filter::Runtime { bias: bias.is_some() };
        inputs.extend([weights].into_iter().chain(bias));
        Ok(filter)
    }
}

/// The output channels and the window, from the attributes or else from the dims of the weights.
fn filter_shape(
    conv: &Convolution,
    groups: usize,
    weights: Option<&Operand>,
) -> Result<(usize, [usize; 2])> {
    let Some(weights) = weights.filter(|_| conv.out_channels == 0) else {
        return Ok((conv.out_channels, conv.size));
    };
    let [first, second, height, width] = match *weights.dims {
        [first, second, height, width] => [first, second, height, width],
        [first, second, height] => [first, second, height, 1],
        _ => bail!("its weights have dims {:?}, but need four axes", weights.dims),
    };
    let channels = match (conv.groups, conv.transposed) {
        (None, _) => first * second,
        (Some(_), true) => second * groups,
        (Some(_), false) => first,
    };
    ensure!(!weights.is_empty(), "its weights of dims {:?} are empty", weights.dims);
    check_dims(&[channels])?;
    Ok((channels, [height, width]))
}
