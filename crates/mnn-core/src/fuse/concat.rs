//! Joins copies that write neighbouring parts of the same vectors.
//!
//! Apart, each of them stores single elements, and makes the device read what the others wrote.

use std::cmp::Reverse;

use mnn_core_api::{DataType, Node, Op, Operand};

use super::Editor;
use crate::views;

/// The most inputs of an [`Op::Concat`].
pub(super) const MAX_PARTS: usize = 3;

/// The most users of the output's storage, which are compared in pairs.
const MAX_USERS: usize = 64;

/// A copy with its axes in the order of the output's memory. The last is contiguous there.
struct Part {
    index: usize,
    source: Operand,
    target: Operand,
}

pub(super) fn join(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let first = Part::of(editor, index)?;
    let (users, lanes) = (editor.users(first.target.storage), first.target.dtype.lanes());
    (users.readers.len() + users.writers.len() <= MAX_USERS).then_some(())?;

    let (mut whole, mut parts) = (first.target.clone(), vec![first]);
    let last = whole.dims.len() - 1;
    while parts.len() < MAX_PARTS && !(whole.offset + whole.dims[last]).is_multiple_of(lanes) {
        let mut others = users.writers.iter().filter_map(|&writer| Part::of(editor, writer));
        let Some(next) = others.find(|part| part.continues(&whole)) else { break };
        whole.dims[last] += next.target.dims[last];
        parts.push(next);
    }
    let positions: Vec<_> = parts.iter().map(|part| part.index).collect();
    let (&earliest, &latest) = (positions.iter().min()?, positions.iter().max()?);
    let is_unaffected = |&writer: &usize| {
        let mut written = editor.node(writer).into_iter().flat_map(|node| &node.outputs);
        positions.contains(&writer) || written.all(|other| views::apart(&whole, other))
    };
    let can_wait = users.readers.range(earliest..=latest).next().is_none()
        && users.writers.range(earliest..latest).all(is_unaffected);
    (parts.len() > 1 && can_wait).then_some(())?;

    let sources = parts.into_iter().map(|part| part.source).collect();
    let joined = Node::new(editor.node(latest)?.name.clone(), Op::Concat, sources, vec![whole]);
    editor.replace(vec![(latest, joined)])?;
    for &position in positions.iter().filter(|&&position| position != latest) {
        editor.remove(position);
    }
    Some(())
}

impl Part {
    fn of(editor: &Editor<'_>, index: usize) -> Option<Self> {
        let copy = editor.node(index).filter(|node| matches!(node.op, Op::Copy))?;
        let (source, target) = (&copy.inputs[0], &copy.outputs[0]);
        let mut axes: Vec<_> = (0..target.dims.len()).filter(|&a| target.dims[a] > 1).collect();
        axes.sort_by_key(|&axis| Reverse(target.strides[axis]));
        let has_rows = axes.last().is_some_and(|&axis| target.strides[axis] == 1);
        let arranged = |view: &Operand| {
            let axes = axes.iter().map(|&axis| (view.dims[axis], view.strides[axis]));
            let (dims, strides) = axes.chain((!has_rows).then_some((1, 1))).unzip();
            Operand { dims, strides, ..*view }
        };
        let (source, target) = (arranged(source), arranged(target));
        // A long transposition is best left to a copy.
        let is_near =
            source.strides.last()?.abs() <= 1 || *source.dims.last()? <= target.dtype.lanes();
        let floats = source.dtype != DataType::I32 && target.dtype != DataType::I32;
        (is_near && floats).then_some(Self { index, source, target })
    }

    /// Whether its rows start where those of `earlier` end.
    fn continues(&self, earlier: &Operand) -> bool {
        let (own, last) = (&self.target, earlier.dims.len() - 1);
        own.strides == earlier.strides
            && own.dims[..last] == earlier.dims[..last]
            && own.offset == earlier.offset + earlier.dims[last]
    }
}
