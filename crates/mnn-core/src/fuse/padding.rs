//! Drops the padding of an image of few channels, where it would multiply the traffic.

use mnn_core_api::{Node, Op, Operand};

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
    keeps_channels_apart && view.pixels().is_some_and(|image| mostly_padding(image.channels))
}

pub(super) fn remove(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    let input = node.inputs.first()?;
    let distinct = input.without_repeats().map(|(distinct, _)| distinct);
    let padded =
        [distinct.as_ref().unwrap_or(input), &node.outputs[0]].into_iter().find(|view| {
            is_optional(node, view)
                && views::same(view, &Operand::padded(view.storage, view.dtype, &view.dims))
                && view.dims[..3] != [1; 3]
                && view.storage_bytes() == editor.storage(view.storage).bytes
        })?;
    let users = editor.users(padded.storage);
    (!users.external && !users.writers.is_empty()).then_some(())?;

    let tight = Operand::dense(padded.storage, padded.dtype, &padded.dims);
    let moved = |&user: &usize| {
        let mut node = editor.node(user)?.clone();
        for view in node
            .inputs
            .iter_mut()
            .chain(&mut node.outputs)
            .filter(|view| view.storage == padded.storage)
        {
            *view = views::follow(padded, &tight, view)?;
        }
        // A first layer could read any view, but more slowly than an image.
        (!matches!(&node.op, Op::Conv(conv) if !conv.is_depthwise())).then_some((user, node))
    };
    let replacements = users.readers.union(&users.writers).map(moved).collect::<Option<_>>()?;
    editor.replace(replacements)?;
    editor.shrink(&tight);
    Some(())
}
