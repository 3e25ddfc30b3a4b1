//! A deconvolution to a mask or a picture, as a pointwise convolution and a copy.
//!
//! Where its windows do not overlap, each input pixel makes a block of outputs on its own. Taking
//! the block as channels fills the vectors and products that so few channels would leave empty.

use mnn_core_api::op::{Conv, Filter, Window};
use mnn_core_api::{Fingerprint, Op, Operand, Weights};

use super::builder::Builder;
use super::fault::Result;
use super::order::split_pixels;
use super::view::View;

/// The most output channels that gain.
const FEW_CHANNELS: usize = 4;

/// The convolution whose channels are the `[row][column][channel]` of the blocks of `layer`.
pub(super) fn blocks_as_channels(layer: &Conv, input: &Operand, output: &Operand) -> Option<Conv> {
    let Conv { window, in_channels, out_channels, .. } = *layer;
    let Filter::Constant { weights, bias } = layer.filter.clone() else { return None };
    let tiles = window == Window { size: window.stride, stride: window.stride, ..Window::POINT }
        && [0, 1].iter().all(|&a| output.dims[1 + a] == input.dims[1 + a] * window.stride[a]);
    let suits = layer.transposed && layer.groups == 1 && in_channels > 1 && window.taps() > 1;
    (suits && tiles && out_channels <= FEW_CHANNELS).then_some(())?;

    let (taps, channels) = (window.taps(), window.taps() * out_channels);
    let fingerprint = Fingerprint::of(("blocks", &weights, taps, out_channels));
    let weights = Weights::lazy(fingerprint, weights.len(), move || {
        let values = weights.decode();
        let weight = |position: usize| {
            let (channel, input) = (position / in_channels, position % in_channels);
            values[(input * out_channels + channel % out_channels) * taps + channel / out_channels]
        };
        (0..values.len()).map(weight).collect()
    });
    let fingerprint = Fingerprint::of(("blocks", &bias, taps));
    let bias = Weights::lazy(fingerprint, channels, move || bias.decode().repeat(taps));
    Some(Conv {
        window: Window::POINT,
        out_channels: channels,
        transposed: false,
        filter: Filter::Constant { weights, bias },
        ..layer.clone()
    })
}

impl Builder {
    /// Fills `output` from the result of a convolution made by [`blocks_as_channels`].
    pub(super) fn unfold_blocks(
        &mut self,
        pointwise: Conv,
        inputs: Vec<Operand>,
        output: &Operand,
    ) -> Result<()> {
        let [batch, height, width] = [0, 1, 2].map(|axis| inputs[0].dims[axis]);
        let (rows, columns) = (output.dims[1] / height, output.dims[2] / width);
        let blocks = self.new_image([batch, height, width, pointwise.out_channels])?;
        self.emit(Op::Conv(pointwise), inputs, vec![blocks.clone()])?;
        let blocks =
            self.reshape(&blocks, &[batch, height, width, rows, columns, output.dims[3]])?;
        let unfolded = blocks.moved(3, 2);
        self.copy(&unfolded, &split_pixels(output, &unfolded.dims))
    }
}
