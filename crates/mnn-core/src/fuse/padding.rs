//! Drops or halves the padding of an image of few channels, where it would multiply the traffic.

use mnn_core_api::{Image, Node, Op, Operand};

use super::Editor;
use crate::views;

/// Whether `node` can take `view` without the alignment of an image, and would gain by it.
pub(super) fn is_optional(node: &Node, view: &Operand) -> bool {
    let keeps_channels_apart = match &node.op {
        Op::Conv(conv) => conv.is_depthwise(),
        op => matches!(op, Op::Pool(_) | Op::GlobalPool(_)),
    };
    // Channel by channel, kernels reach about two thirds of their usual speed.
    let mostly_padding =
        |channels: usize| 3 * channels < 2 * channels.next_multiple_of(view.dtype.lanes());
    let gains = |image: Image| mostly_padding(image.channels) && has_several_pixels(&image);
    keeps_channels_apart && view.pixels().is_some_and(gains)
}

/// Whether `node` can write `view` with half the padding of an image.
pub(super) fn may_be_narrow(node: &Node, view: &Operand) -> bool {
    is_dense_conv(node) && view.narrow_image().is_some_and(|image| has_several_pixels(&image))
}

/// A lone pixel has no pitch, so it passes for an image, whose writer may fill a whole vector. A
/// batch of them could be cut into such parts, which would then write over each other.
fn has_several_pixels(image: &Image) -> bool {
    image.height * image.width > 1
}

fn is_dense_conv(node: &Node) -> bool {
    matches!(&node.op, Op::Conv(conv) if !conv.is_depthwise())
}

pub(super) fn remove(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    let input = node.inputs.first()?;
    let distinct = input.without_repeats().map(|(distinct, _)| distinct);
    let padded = [distinct.as_ref().unwrap_or(input), &node.outputs[0]]
        .into_iter()
        .find(|view| is_optional(node, view) && fills_its_storage(editor, view))?
        .clone();
    let tight = Operand::dense(padded.storage, padded.dtype, &padded.dims);
    // A first layer could read any view, but more slowly than an image.
    lay_out_as(editor, &padded, &tight, |user| !is_dense_conv(user))
}

/// A model's last convolution often makes a mask or a picture, which is then only copied out.
pub(super) fn halve(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let padded = editor.node(index).filter(|node| is_dense_conv(node))?.outputs[0].clone();
    let Image { batch, height, width, channels, pitch, .. } = padded.image()?;
    let suits = channels <= Image::NARROW_PITCH
        && pitch > Image::NARROW_PITCH
        && fills_its_storage(editor, &padded);
    let is_copy = |&reader: &usize| editor.node(reader).is_some_and(|it| matches!(it.op, Op::Copy));
    let users = editor.users(padded.storage);
    (suits && users.writers.len() == 1 && users.readers.iter().all(is_copy)).then_some(())?;

    let whole = [batch, height, width, Image::NARROW_PITCH];
    let whole = Operand::dense(padded.storage, padded.dtype, &whole);
    lay_out_as(editor, &padded, &Operand { dims: padded.dims.clone(), ..whole }, |_| true)
}

/// Whether `view` is an image of several pixels, and all that its storage holds.
fn fills_its_storage(editor: &Editor<'_>, view: &Operand) -> bool {
    views::same(view, &Operand::padded(view.storage, view.dtype, &view.dims))
        && view.pixels().is_some_and(|image| has_several_pixels(&image))
        && view.storage_bytes() == editor.storage(view.storage).bytes
}

/// Moves all users of `padded` to `tight`, if each of them `may_move`.
fn lay_out_as(
    editor: &mut Editor<'_>,
    padded: &Operand,
    tight: &Operand,
    may_move: impl Fn(&Node) -> bool,
) -> Option<()> {
    let users = editor.users(padded.storage);
    (!users.external && !users.writers.is_empty()).then_some(())?;

    let moved = |&user: &usize| {
        let mut node = editor.node(user)?.clone();
        for view in node
            .inputs
            .iter_mut()
            .chain(&mut node.outputs)
            .filter(|view| view.storage == padded.storage)
        {
            *view = views::follow(padded, tight, view)?;
        }
        may_move(&node).then_some((user, node))
    };
    let replacements = users.readers.union(&users.writers).map(moved).collect::<Option<_>>()?;
    editor.replace(replacements)?;
    editor.shrink(tight);
    Some(())
}

#[cfg(test)]
mod tests {
    use mnn_core_api::op::PoolKind;
    use mnn_core_api::{DataType, StorageId};

    use super::*;

    #[test]
    fn a_batch_of_lone_pixels_keeps_its_padding() {
        let [planes, pixels] = [[9, 40, 40, 3], [9, 1, 1, 3]]
            .map(|dims| Operand::dense(StorageId(0), DataType::F16, &dims));
        assert!(pixels.image().is_none() && views::slice(&pixels, 0, 8..9).image().is_some());
        let (inputs, outputs) = (vec![planes.clone()], vec![pixels.clone()]);
        let pool = Node { name: "pool".into(), op: Op::GlobalPool(PoolKind::Max), inputs, outputs };
        assert!(is_optional(&pool, &planes) && !is_optional(&pool, &pixels));
    }
}
