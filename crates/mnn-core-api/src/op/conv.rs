//! Convolution, with what can be fused around it.

use super::{Activation, Window};
use crate::Weights;

/// Convolution from one image to another. Taps outside the input count as zero.
///
/// The node's inputs are the image, then those that [`Conv::inputs`] locates. As a fusion, the
/// planner may also offer a dense convolution of at most four input channels whose input is any
/// `[batch, height, width, channels]` view, and a depthwise one whose input
/// [repeats its channels](crate::Operand::without_repeats). A creator may decline those, a gate or a
/// residual.
#[derive(Clone, Debug)]
pub struct Conv {
    /// The window.
    pub window: Window,
    /// The channels of the input, in all groups.
    pub in_channels: usize,
    /// The channels of the output, in all groups.
    pub out_channels: usize,
    /// It divides both channel counts.
    pub groups: usize,
    /// Whether this is a deconvolution.
    pub transposed: bool,
    /// The weights and the bias.
    pub filter: Filter,
    /// Whether the input is first multiplied by an image of one pixel per batch item, as in
    /// squeeze-and-excitation.
    pub gated: bool,
    /// What happens to each sum before it is stored.
    pub epilogue: Epilogue,
}

/// Weights in the order `[out][in / groups][height][width]`, or `[in][out / groups][height][width]`
/// if transposed, and a bias per output channel.
#[derive(Clone, Debug)]
pub enum Filter {
    /// Known when planning.
    Constant {
        /// In the order above.
        weights: Weights,
        /// Zeros if the layer has none.
        bias: Weights,
    },
    /// An input with those four axes, and perhaps one with the bias as its only axis.
    Runtime {
        /// Whether there is a bias.
        bias: bool,
    },
}

/// `output = last(first(sum + bias) + residual)`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Epilogue {
    /// Applied after the bias.
    pub first: Activation,
    /// Whether an image of the output's dims is added.
    pub residual: bool,
    /// Applied after the residual: a clamp, or the identity, which it is without a residual.
    pub last: Activation,
}

/// The positions of a convolution's optional inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvInputs {
    /// Run-time weights.
    pub weights: Option<usize>,
    /// A run-time bias.
    pub bias: Option<usize>,
    /// See [`Conv::gated`].
    pub gate: Option<usize>,
    /// See [`Epilogue::residual`].
    pub residual: Option<usize>,
}

impl Conv {
    /// Whether each output channel depends on the input channel of the same number alone.
    pub const fn is_depthwise(&self) -> bool {
        self.groups == self.in_channels && self.groups == self.out_channels
    }

    /// Where the optional inputs are. Those present follow the image, in the order of the fields.
    pub fn inputs(&self) -> ConvInputs {
        let mut positions = 1..;
        let mut next_if = |present: bool| if present { positions.next() } else { None };
        ConvInputs {
            weights: next_if(matches!(self.filter, Filter::Runtime { .. })),
            bias: next_if(matches!(self.filter, Filter::Runtime { bias: true })),
            gate: next_if(self.gated),
            residual: next_if(self.epilogue.residual),
        }
    }
}

/// A depthwise convolution fused with its neighbours, as in an inverted-residual block.
///
/// All three convolutions have constant filters and no gate, and only `project` can have a residual.
/// The inputs are the image and then that residual. Any creator may decline this op.
#[derive(Clone, Debug)]
pub struct Bottleneck {
    /// A dense 1×1 convolution before it.
    pub expand: Option<Conv>,
    /// Not transposed.
    pub depthwise: Conv,
    /// A dense 1×1 convolution after it.
    pub project: Option<Conv>,
    /// Whether a second output gets the mean of each plane of the first, as
    /// [`Op::GlobalPool`](super::Op::GlobalPool) makes it. Never together with `project`.
    pub pooled: bool,
}

/// The mean of each plane of an image, passed through dense 1×1 convolutions: the gate of a
/// squeeze-and-excitation block, or a classifier.
///
/// The convolutions have constant filters, and neither a gate nor a residual. Any creator may decline
/// this op.
#[derive(Clone, Debug)]
pub struct Squeeze {
    /// The first of two layers.
    pub hidden: Option<Conv>,
    /// The layer that makes the output, an image of one pixel per batch item.
    pub last: Conv,
}

impl Squeeze {
    /// The one or two layers, in order.
    pub fn layers(&self) -> impl Iterator<Item = &Conv> {
        self.hidden.iter().chain([&self.last])
    }
}
