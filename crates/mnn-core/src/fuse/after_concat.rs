//! Moves a scale, shift or activation of a concatenation into the convolutions that make its parts.

use mnn_core_api::{Node, Op};

use super::after_conv::AfterConv;
use super::pipe::Pipe;
use super::{Editor, epilogue, scale_shift};

pub(super) fn distribute(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let consumer = editor.node(index).filter(|node| matches!(node.op, Op::Elementwise(_)))?;
    let is_constant =
        |input: usize| editor.storage(consumer.inputs[input].storage).constant.is_some();
    // The convolutions run earlier, when only constants are sure to be ready.
    let mut computed = (0..consumer.inputs.len()).filter(|&input| !is_constant(input));
    let input = computed.next().filter(|_| computed.next().is_none())?;
    let users = editor.users(consumer.inputs[input].storage);
    (users.writers.len() > 1 && users.readers.len() == 1 && !users.external).then_some(())?;
    let pipe = Pipe::of(consumer)?.starting_at(input)?;
    editor.producer(&pipe.output).filter(|_| pipe.output.dtype == pipe.inputs[0].dtype)?;

    let (mut convs, mut copies, mut covered) = (Vec::new(), Vec::new(), 0);
    for &writer in &users.writers {
        let copy = editor.node(writer).filter(|node| matches!(node.op, Op::Copy))?;
        let part = pipe.along(&pipe.inputs[0], &copy.outputs[0])?;
        convs.push(conv_with(editor, copy, &part)?);
        covered += part.output.len();
        copies.push((writer, Node { outputs: vec![part.output], ..copy.clone() }));
    }
    (covered == pipe.output.len()).then_some(())?;
    editor.merge_into_each(index, convs, copies)
}

/// The convolution whose result `copy` alone reads, with `part` applied to that result.
fn conv_with(editor: &Editor<'_>, copy: &Node, part: &Pipe) -> Option<(usize, Node)> {
    (copy.inputs[0].dtype == part.output.dtype).then_some(())?;
    let found = AfterConv::behind(editor, copy, 0, || Some(part.clone()))?;
    let found = scale_shift::folded_in(editor, &found).or_else(|| epilogue::absorbed(found))?;
    Some((found.producer, found.into_node()))
}
