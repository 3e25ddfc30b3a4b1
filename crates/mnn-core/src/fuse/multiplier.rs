//! Lets a depthwise convolution with a channel multiplier read each input channel where it is.

use mnn_core_api::{Op, Operand};

use super::Editor;
use crate::views;

/// Whether `view` repeats the channels of an image, which need not be aligned.
pub(super) fn repeats_image(view: &Operand) -> bool {
    view.without_repeats().is_some_and(|(distinct, _)| distinct.pixels().is_some())
}

/// Removes the copy that repeats the channels.
pub(super) fn read_source(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    matches!(&node.op, Op::Conv(conv) if conv.is_depthwise()).then_some(())?;
    let (producer, copy) = editor.private_producer(node, 0)?;
    let (source, image) = (&copy.inputs[0], &node.inputs[0]);
    (matches!(copy.op, Op::Copy) && repeats_image(source)).then_some(())?;

    let mut split = image.clone();
    (split.dims, split.strides[3]) = (source.dims.clone(), source.dims[4] as isize);
    split.strides.push(1);
    let same_pixels = image.dims[..3] == source.dims[..3] && image.len() == source.len();
    (same_pixels && views::same(&split, &copy.outputs[0])).then_some(())?;
    let mut fused = node.clone();
    fused.inputs[0] = source.clone();
    editor.merge(producer, index, fused)
}
