//! Drops or halves the padding of an image of few channels, where it would multiply the traffic.

use mnn_core_api::{DataType, Image, Node, Op, Operand};

use super::{Editor, source};
use crate::views;

/// The most nodes that move with one storage.
const MAX_USERS: usize = 64;

/// Whether `node` can take `view` without the alignment of an image, and would gain by it.
pub(super) fn is_optional(node: &Node, view: &Operand) -> bool {
    let gains =
        |image: Image| is_mostly_padding(image.channels, view.dtype) && has_several_pixels(&image);
    takes_images(node) && !is_dense_conv(node) && view.pixels().is_some_and(gains)
}

/// Whether `node` can write `view` with half the padding of an image.
pub(super) fn may_be_narrow(node: &Node, view: &Operand) -> bool {
    is_dense_conv(node) && view.narrow_image().is_some_and(|image| has_several_pixels(&image))
}

/// Channel by channel, kernels reach about two thirds of their usual speed.
fn is_mostly_padding(channels: usize, dtype: DataType) -> bool {
    3 * channels < 2 * channels.next_multiple_of(dtype.lanes())
}

/// A lone pixel has no pitch, so it passes for an image, whose writer may fill a whole vector. A
/// batch of them could be cut into such parts, which would then write over each other.
fn has_several_pixels(image: &Image) -> bool {
    image.height * image.width > 1
}

fn takes_images(node: &Node) -> bool {
    matches!(
        node.op,
        Op::Conv(_) | Op::Bottleneck(_) | Op::Squeeze(_) | Op::Pool(_) | Op::GlobalPool(_)
    )
}

fn is_dense_conv(node: &Node) -> bool {
    matches!(&node.op, Op::Conv(conv) if !conv.is_depthwise())
}

/// Stores the node's output as planes, which suit the strided ops best, or else as plain pixels.
pub(super) fn remove(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let padded = wasteful_output(editor, index)?;
    let (pixels, channels) = (padded.dims[0], padded.dims[1]);
    // A first layer reads f32 in any layout, and in f16 twice as fast as it does an image.
    let is_stem = |node: &Node| matches!(&node.op, Op::Conv(conv) if source::is_stem(conv));
    let mut readers = editor.users(padded.storage).readers.iter();
    let feeds_stem = readers.any(|&reader| editor.node(reader).is_some_and(is_stem));
    let dtype = if feeds_stem { DataType::F32 } else { padded.dtype };

    let mut planes = Operand::padded(padded.storage, dtype, &[channels, pixels]);
    planes.dims.reverse();
    planes.strides.reverse();
    let interleaved = Operand::dense(padded.storage, dtype, &padded.dims);
    [planes, interleaved].iter().find_map(|tight| lay_out_as(editor, &padded, tight))
}

/// A convolution must write whole pixels, but those of a mask or a picture can be half as wide.
pub(super) fn halve(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let padded = wasteful_output(editor, index)?;
    let users = editor.users(padded.storage);
    let is_conv = |&user: &usize| editor.node(user).is_some_and(is_dense_conv);
    let suits = padded.dims[1] <= Image::NARROW_PITCH
        && padded.dtype.lanes() > Image::NARROW_PITCH
        && users.writers.len() == 1
        && is_conv(&index);
    suits.then_some(())?;
    let whole = [padded.dims[0], Image::NARROW_PITCH];
    let whole = Operand::dense(padded.storage, padded.dtype, &whole);
    lay_out_as(editor, &padded, &Operand { dims: padded.dims.clone(), ..whole })
}

/// The storage that the node is the first to write, as `[pixels, channels]`, if it is worth moving.
fn wasteful_output(editor: &Editor<'_>, index: usize) -> Option<Operand> {
    let id = editor.node(index)?.outputs.first()?.storage;
    let (storage, users) = (editor.storage(id), editor.users(id));
    let channels =
        storage.channels.filter(|&channels| is_mostly_padding(channels, storage.dtype))?;
    let pitch = channels.next_multiple_of(storage.dtype.lanes());
    let pixels = storage.bytes / storage.dtype.size() / pitch;
    let may_move = editor.takes_unaligned_pixels()
        && !users.external
        && users.writers.first() == Some(&index)
        && users.readers.len() + users.writers.len() <= MAX_USERS;
    (may_move && pixels > 1).then(|| Operand::padded(id, storage.dtype, &[pixels, channels]))
}

/// Moves all users of `padded` to `tight`, if the device can run them so.
fn lay_out_as(editor: &mut Editor<'_>, padded: &Operand, tight: &Operand) -> Option<()> {
    let users = editor.users(padded.storage);
    let moved = |&user: &usize| {
        let mut node = editor.node(user)?.clone();
        let is_moved = |view: &Operand| view.storage == padded.storage;
        for view in node.inputs.iter_mut().chain(&mut node.outputs).filter(|view| is_moved(view)) {
            *view = views::follow(padded, tight, view)?;
        }
        // Its neighbours now lie where the writer of an image expects spare lanes.
        let passes_for_image = |view: &Operand| is_moved(view) && view.image().is_some();
        let overwrites = takes_images(&node) && node.outputs.iter().any(passes_for_image);
        (!overwrites).then_some((user, node))
    };
    let replacements = users.readers.union(&users.writers).map(moved).collect::<Option<_>>()?;
    editor.replace(replacements)?;
    editor.fit_storage(tight);
    Some(())
}

#[cfg(test)]
mod tests {
    use mnn_core_api::StorageId;
    use mnn_core_api::op::PoolKind;

    use super::*;

    #[test]
    fn a_batch_of_lone_pixels_keeps_its_padding() {
        let [planes, pixels] = [[9, 40, 40, 3], [9, 1, 1, 3]]
            .map(|dims| Operand::dense(StorageId(0), DataType::F16, &dims));
        assert!(pixels.image().is_none() && views::slice(&pixels, 0, 8..9).image().is_some());
        let (inputs, outputs) = (vec![planes.clone()], vec![pixels.clone()]);
        let pool = Node::new("pool", Op::GlobalPool(PoolKind::Max), inputs, outputs);
        assert!(is_optional(&pool, &planes) && !is_optional(&pool, &pixels));
    }
}
