//! Removes a copy by keeping its source at the destination from the start.
//!
//! That is how producers come to write straight into a concatenation, or into an output.

use mnn_core_api::{Node, Op, Operand};

use super::pipe::changes_kind;
use super::{Editor, concat};
use crate::views;

/// The most users of either storage. The writers of both are compared in pairs.
const MAX_USERS: usize = 64;

/// The most channels that a thread per pixel writes to planes.
const FEW_PLANES: usize = 32;

/// The fewest neighbouring elements that make a row of a plane.
const SHORTEST_ROW: usize = 8;

pub(super) fn write_in_place(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let copy = editor.node(index).filter(|node| matches!(node.op, Op::Copy))?;
    let (source, destination) = (&copy.inputs[0], &copy.outputs[0]);
    let (users, neighbours) = (editor.users(source.storage), editor.users(destination.storage));
    let movable = !users.external
        && !users.writers.is_empty()
        && !changes_kind(copy)
        && source.storage != destination.storage
        && (source.dtype == destination.dtype || users.readers.len() == 1)
        && (users.readers.len() + users.writers.len()).max(neighbours.writers.len()) <= MAX_USERS;
    movable.then_some(())?;

    let others = |&&other: &&usize| other != index;
    let neighbours: Vec<_> = (neighbours.writers.iter().filter(others))
        .filter_map(|&other| editor.node(other))
        .flat_map(|node| &node.outputs)
        .filter(|output| output.storage == destination.storage)
        .collect();
    // The writers of a tensor that is only copied may change its order themselves, if that suits them.
    let may_transpose = users.readers.len() == 1 && editor.takes_unaligned_pixels();
    let is_shallow = editor.storage(source.storage).channels.is_some_and(|it| it <= FEW_PLANES);
    let moved = |&user: &usize| {
        let mut node: Node = editor.node(user)?.clone();
        // A node that writes one storage twice cannot borrow it for each output.
        let written = |output: &Operand| output.storage == destination.storage;
        (node.outputs.len() == 1 || !node.outputs.iter().any(written)).then_some(())?;
        let suits = |old: &Operand, new: &Operand| match node.op {
            Op::Resample(_) => new.image().is_some() || (may_transpose && new.strides[3] != 1),
            Op::Copy if may_transpose && users.writers.len() <= concat::MAX_PARTS => true,
            Op::Copy if may_transpose => as_fast(old, new) || is_planar(new),
            Op::Softmax | Op::GridSample(_) if may_transpose && is_shallow => {
                as_fast(old, new) || is_planar(new)
            }
            _ => as_fast(old, new),
        };
        for view in node.inputs.iter_mut().chain(&mut node.outputs) {
            if view.storage == source.storage {
                *view = views::follow(source, destination, view).filter(|new| suits(view, new))?;
            }
        }
        let clear = |output: &Operand| neighbours.iter().all(|other| views::apart(output, other));
        let moves_output = users.writers.contains(&user);
        let mut outputs = node.outputs.iter().filter(|output| moves_output && written(output));
        outputs.all(clear).then_some((user, node))
    };
    let replacements = users.readers.union(&users.writers).filter(others).map(moved);
    editor.replace(replacements.collect::<Option<_>>()?)?;
    editor.remove(index).map(drop)
}

/// Whether neighbouring elements stay neighbours. A transposition is best left to a copy.
pub(super) fn as_fast(old: &Operand, new: &Operand) -> bool {
    let contiguous = |&axis: &usize| old.dims[axis] > 1 && old.strides[axis] == 1;
    (0..old.dims.len()).filter(contiguous).all(|axis| new.strides[axis] == 1)
}

/// Whether threads that take neighbouring pixels store neighbouring elements.
fn is_planar(view: &Operand) -> bool {
    (0..view.dims.len()).any(|axis| view.strides[axis] == 1 && view.dims[axis] >= SHORTEST_ROW)
}
