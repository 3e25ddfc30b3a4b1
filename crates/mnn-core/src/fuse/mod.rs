//! Rewrites of a program that save launches and memory traffic.
//!
//! Each rule looks at one node and its neighbours, and proposes a change through the [`Editor`],
//! which makes it only if the device can run the result.

mod activations;
mod after_concat;
mod after_conv;
mod bottleneck;
mod chains;
mod concat;
mod copies;
mod dead_code;
mod editor;
mod epilogue;
mod form;
mod gate;
mod multiplier;
mod normalize;
mod padding;
mod pipe;
mod scale_shift;
mod source;
mod spare_lanes;
mod squeeze;

use editor::Editor;
use mnn_core_api::{Node, Target};

use crate::program::Program;

/// Says whether the device can run a node.
type CanRun<'a> = &'a dyn Fn(&Node) -> bool;

/// Says whether a fused node is faster than its parts.
pub(crate) type Judge<'a> = &'a mut dyn FnMut(&Node, &[&Node]) -> bool;

/// Returns `Some` if it changed the program at this node.
type Rule = fn(&mut Editor<'_>, usize) -> Option<()>;

enum Sweep {
    /// Tries the rules at each node from the first, until none applies there.
    Forward(&'static [Rule]),
    /// Tries the rule once at each node from the last.
    Backward(Rule),
}

/// Convolutions take what they can before the rest is merged into chains, which they cannot take.
const SWEEPS: &[Sweep] = &[
    // Backward, so that a whole pattern is found before a part of it.
    Sweep::Backward(activations::recognise),
    Sweep::Backward(dead_code::remove),
    Sweep::Forward(&[scale_shift::fold, epilogue::absorb, after_concat::distribute, gate::absorb]),
    Sweep::Forward(&[multiplier::read_source]),
    Sweep::Forward(&[chains::merge, source::read_in_place]),
    Sweep::Forward(&[normalize::absorb]),
    // Backward, so that the parts of nested concatenations move only once.
    Sweep::Backward(copies::write_in_place),
    // Last, so that the nodes that are timed are those that will run.
    Sweep::Forward(&[padding::remove]),
    Sweep::Forward(&[source::read_in_place, concat::join]),
    Sweep::Forward(&[bottleneck::expand, bottleneck::project]),
    Sweep::Forward(&[squeeze::pair]),
    Sweep::Forward(&[squeeze::pool]),
    // After them, as it would keep a convolution out of a fused block.
    Sweep::Forward(&[padding::halve]),
];

/// Drops the nodes that no output needs, and if `fusion` is on, applies every rule.
pub(crate) fn simplify(
    program: &mut Program,
    target: &Target,
    fusion: bool,
    can_run: CanRun<'_>,
    judge: Judge<'_>,
) {
    let count = program.nodes.len();
    let mut editor = Editor::new(program, target, can_run, judge);
    let sweeps = if fusion { SWEEPS } else { &[] };
    let (first, last) = (Sweep::Backward(dead_code::remove), Sweep::Backward(spare_lanes::grant));
    for sweep in [&first].into_iter().chain(sweeps).chain([&last]) {
        match sweep {
            Sweep::Forward(rules) => (0..count).for_each(|index| {
                while rules.iter().any(|rule| rule(&mut editor, index).is_some()) {}
            }),
            Sweep::Backward(rule) => (0..count).rev().for_each(|index| {
                rule(&mut editor, index);
            }),
        }
    }
    editor.finish();
}
