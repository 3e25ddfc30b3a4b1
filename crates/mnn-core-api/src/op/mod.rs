//! The primitives that every model is lowered to.
//!
//! Shapes, padding modes and broadcasting are resolved before a backend sees a node. No operand is
//! empty, and no output overlaps an input or itself. Unless an op asks for an [`Image`], an operand
//! may have any strides and either float type, and the op writes only the elements of its outputs.
//! An operand has at most [`MAX_RANK`] axes.
//!
//! NaN propagates through every op, clamps and maxima included.
//!
//! [`Image`]: crate::Image

mod conv;
mod custom;
mod elementwise;
mod rows;
mod sampling;
mod window;

use std::sync::Arc;

pub use conv::{Bottleneck, Conv, ConvInputs, Epilogue, Filter, Squeeze};
pub use custom::{Attribute, Custom, DetectionPostProcess};
pub use elementwise::{Activation, Argument, BinaryOp, Chain, Scalar, Stage, UnaryOp};
pub use rows::{CumSum, Normalize, Reduce, Reduction, TopK};
pub use sampling::{GridSample, Resample, Taps};
pub use window::{Pool, PoolKind, Window};

use crate::Operand;

/// The most axes of an operand.
pub const MAX_RANK: usize = 8;

/// A primitive applied to operands.
#[derive(Clone, Debug)]
pub struct Node {
    /// The name of the model's node that this comes from.
    pub name: Arc<str>,
    /// What it computes.
    pub op: Op,
    /// What it reads, in the order that the op states.
    pub inputs: Vec<Operand>,
    /// What it writes.
    pub outputs: Vec<Operand>,
    /// Whether nothing else lies in the [vectors](crate::VECTOR_BYTES) that the first output
    /// touches, so that the node may overwrite the rest of them.
    pub owns_vectors: bool,
}

/// What a node computes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Op {
    /// Convolution or its transpose, of an image.
    Conv(Conv),
    /// Several convolutions whose intermediate images stay on the chip.
    Bottleneck(Box<Bottleneck>),
    /// A global average and the small layers after it.
    Squeeze(Box<Squeeze>),
    /// Pooling of an image over a sliding window.
    Pool(Pool),
    /// The maximum or mean of each plane of an image, as an image of one pixel per batch item.
    GlobalPool(PoolKind),
    /// Copies the input to an output of the same dims, converting the element type. Floats become
    /// integers by truncation.
    Copy,
    /// Puts two or three float inputs end to end along the last axis. Where a backend lacks it, each
    /// input is an [`Op::Copy`].
    Concat,
    /// Applies a chain of scalar functions. All operands have the same dims.
    Elementwise(Chain),
    /// Reduces the last axes.
    Reduce(Reduce),
    /// `exp(x − max) / Σ` along the last axis.
    Softmax,
    /// Normalises over the last axes.
    Normalize(Normalize),
    /// The largest or smallest elements along the last axis.
    TopK(TopK),
    /// Running sums along the last axis.
    CumSum(CumSum),
    /// `output[i] = data[i, indices[i]]`, from inputs `data` and `indices`. The indices have the
    /// output's dims; the data has one more axis. A negative index counts from the end, and one
    /// that is out of range gives 0.
    Gather,
    /// `output[i, indices[i]] = updates[i]`, from inputs `updates` and `indices` of equal dims.
    /// The output has one more axis, may have zero strides, and keeps its other elements. Indices
    /// are as for [`Op::Gather`]; one that is out of range stores nothing.
    Scatter,
    /// `[..., M, K] × [..., K, N] → [..., M, N]`, with equal leading dims.
    MatMul,
    /// Resizes an image with a separable filter.
    Resample(Resample),
    /// Samples at coordinates given by a second input.
    GridSample(GridSample),
    /// Decodes boxes and suppresses overlaps. Only the CPU backend has it.
    DetectionPostProcess(DetectionPostProcess),
    /// An op that the user defines.
    Custom(Custom),
}

/// The key under which a creator is registered.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants mirror `Op`")]
pub enum OpKind {
    /// An [`Op::Conv`] with one input and one output channel per group.
    Depthwise,
    /// The transpose of that.
    DepthwiseDeconv,
    /// Any other [`Op::Conv`].
    Conv,
    /// The transpose of that.
    Deconv,
    Bottleneck,
    Squeeze,
    Pool,
    GlobalPool,
    Copy,
    Concat,
    Elementwise,
    Reduce,
    Softmax,
    Normalize,
    TopK,
    CumSum,
    Gather,
    Scatter,
    MatMul,
    Resample,
    GridSample,
    DetectionPostProcess,
    /// An [`Op::Custom`] with this type name.
    Custom(String),
}

impl Node {
    /// A node that owns no more than its op says.
    pub fn new(
        name: impl Into<Arc<str>>,
        op: Op,
        inputs: Vec<Operand>,
        outputs: Vec<Operand>,
    ) -> Self {
        Self { name: name.into(), op, inputs, outputs, owns_vectors: false }
    }

    /// The key under which the node's creators are registered.
    pub fn kind(&self) -> OpKind {
        match &self.op {
            Op::Conv(conv) => match (conv.is_depthwise(), conv.transposed) {
                (true, false) => OpKind::Depthwise,
                (true, true) => OpKind::DepthwiseDeconv,
                (false, false) => OpKind::Conv,
                (false, true) => OpKind::Deconv,
            },
            Op::Bottleneck(_) => OpKind::Bottleneck,
            Op::Squeeze(_) => OpKind::Squeeze,
            Op::Pool(_) => OpKind::Pool,
            Op::GlobalPool(_) => OpKind::GlobalPool,
            Op::Copy => OpKind::Copy,
            Op::Concat => OpKind::Concat,
            Op::Elementwise(_) => OpKind::Elementwise,
            Op::Reduce(_) => OpKind::Reduce,
            Op::Softmax => OpKind::Softmax,
            Op::Normalize(_) => OpKind::Normalize,
            Op::TopK(_) => OpKind::TopK,
            Op::CumSum(_) => OpKind::CumSum,
            Op::Gather => OpKind::Gather,
            Op::Scatter => OpKind::Scatter,
            Op::MatMul => OpKind::MatMul,
            Op::Resample(_) => OpKind::Resample,
            Op::GridSample(_) => OpKind::GridSample,
            Op::DetectionPostProcess(_) => OpKind::DetectionPostProcess,
            Op::Custom(custom) => OpKind::Custom(custom.type_name.clone()),
        }
    }
}
