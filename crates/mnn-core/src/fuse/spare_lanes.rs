//! Tells a node when the rest of its output's vectors is unused, so that it can store them whole.

use mnn_core_api::Node;

use super::Editor;
use crate::views;

/// The most writers of a storage, which are compared in pairs.
const MAX_WRITERS: usize = 64;

pub(super) fn grant(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let node = editor.node(index)?;
    let [output] = node.outputs.as_slice() else { return None };
    let (vectors, users) = (views::rounded_to_vectors(output)?, editor.users(output.storage));
    (!users.external && users.writers.len() <= MAX_WRITERS).then_some(())?;

    let others = users.writers.iter().filter(|&&writer| writer != index);
    let mut written = others.filter_map(|&writer| editor.node(writer)).flat_map(|it| &it.outputs);
    let is_alone =
        written.all(|other| other.storage != output.storage || views::apart(&vectors, other));
    let owner = is_alone.then(|| Node { owns_vectors: true, ..node.clone() })?;
    editor.put(index, owner);
    Some(())
}
