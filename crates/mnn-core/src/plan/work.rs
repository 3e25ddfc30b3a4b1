//! How much a node has to do.

use mnn_core_api::op::Conv;
use mnn_core_api::{Api, Backend, Node, Op, Operand};

use crate::views::distinct_elements;

/// The multiply-adds of one submission, for each compute unit. A desktop resets a GPU that is busy
/// for two seconds, and a slow unit does this many in about a quarter of a second.
const SUBMISSION_WORK: u64 = 1 << 31;

/// The multiply-adds that take about as long as moving a byte.
const BYTE_WORK: u64 = 4;

/// The most of [`total`] that the device may be given at once.
pub(super) fn per_submission(backend: &dyn Backend) -> u64 {
    match backend.device().api {
        Api::Cpu => u64::MAX,
        _ => SUBMISSION_WORK.saturating_mul(backend.limits().compute_units as u64),
    }
}

/// Arithmetic and traffic together, in multiply-adds.
pub(super) fn total(node: &Node) -> u64 {
    multiply_adds(node).saturating_add(BYTE_WORK * tensor_bytes(node) as u64)
}

/// The bytes of the node's inputs and outputs, without padding. Broadcast elements count once.
pub(crate) fn tensor_bytes(node: &Node) -> usize {
    let bytes = |view: &Operand| distinct_elements(view) * view.dtype.size();
    node.inputs.iter().chain(&node.outputs).map(bytes).sum()
}

pub(crate) fn multiply_adds(node: &Node) -> u64 {
    let (elements, each) = match &node.op {
        Op::Conv(conv) if conv.transposed => {
            (node.inputs[0].len(), conv.window.taps() * (conv.out_channels / conv.groups))
        }
        Op::Conv(conv) => {
            (node.outputs[0].len(), conv.window.taps() * (conv.in_channels / conv.groups))
        }
        Op::Bottleneck(block) => {
            let pixels = |image: &Operand| image.dims[..3].iter().product::<usize>();
            let narrow =
                |conv: &Option<Conv>, image: &Operand| conv.as_ref().map_or(0, |_| image.len());
            let (input, output) = (&node.inputs[0], &node.outputs[0]);
            let per_wide_channel = narrow(&block.expand, input)
                + pixels(output) * block.depthwise.window.taps()
                + narrow(&block.project, output);
            (per_wide_channel, block.depthwise.in_channels)
        }
        Op::Squeeze(block) => {
            let weights = block.layers().map(|conv| conv.in_channels * conv.out_channels);
            (node.outputs[0].dims[0], weights.sum())
        }
        Op::MatMul => (node.outputs[0].len(), node.inputs[0].dims.last().copied().unwrap_or(1)),
        _ => (0, 0),
    };
    (elements as u64).saturating_mul(each as u64)
}
