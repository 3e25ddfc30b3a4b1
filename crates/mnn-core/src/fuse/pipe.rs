//! Elementwise nodes and copies, in a form that rules can rearrange.

use mnn_core_api::op::{Argument, BinaryOp, Chain, Stage};
use mnn_core_api::{DataType, Node, Op, Operand};

use crate::views;

/// A [`Chain`] with its operands, and of any length. A copy has no stages.
#[derive(Clone)]
pub(super) struct Pipe {
    pub stages: Vec<Stage>,
    pub inputs: Vec<Operand>,
    pub output: Operand,
}

impl Pipe {
    pub fn of(node: &Node) -> Option<Self> {
        let stages = match &node.op {
            Op::Elementwise(chain) => chain.stages.clone(),
            Op::Copy if !changes_kind(node) => Vec::new(),
            _ => return None,
        };
        Some(Self { stages, inputs: node.inputs.clone(), output: node.outputs[0].clone() })
    }

    /// The same computation, starting from input `input` and never reading it again.
    pub fn starting_at(mut self, input: usize) -> Option<Self> {
        let start = Argument::Input(input);
        let reads = self.stages.iter_mut().flat_map(arguments).filter(|a| **a == start).count();
        if input == 0 {
            return (reads == 0).then_some(self);
        }
        let flipped = match *self.stages.first().filter(|_| reads == 1)? {
            Stage::Binary(op, other) if other == start => Stage::Reversed(op, start),
            Stage::Reversed(op, other) if other == start => Stage::Binary(op, start),
            _ => return None,
        };
        self.inputs.swap(0, input);
        self.renumber(|old| if old == 0 { input } else { old });
        self.stages[0] = flipped;
        Some(self)
    }

    /// The part of the computation where the operand `own` has the elements of `view`, in the
    /// order and with the dims of `view`.
    pub fn along(&self, own: &Operand, view: &Operand) -> Option<Self> {
        let follow = |operand| views::follow(own, operand, view);
        Some(Self {
            stages: self.stages.clone(),
            inputs: self.inputs.iter().map(follow).collect::<Option<_>>()?,
            output: follow(&self.output)?,
        })
    }

    /// This pipe, then `next`, which starts from its output and has the same dims.
    pub fn then(mut self, mut next: Self) -> Self {
        let mut positions = vec![0];
        for input in next.inputs.drain(1..) {
            let known = self.inputs.iter().position(|other| views::same(other, &input));
            positions.push(known.unwrap_or(self.inputs.len()));
            self.inputs.extend(known.is_none().then_some(input));
        }
        next.renumber(|old| positions[old]);
        self.stages.append(&mut next.stages);
        Self { output: next.output, ..self }
    }

    /// A node called like `like`, unless the pipe is too long for one.
    pub fn into_node(self, like: &Node) -> Option<Node> {
        let Self { stages, inputs, output } = self;
        let fits = stages.len() <= Chain::MAX_STAGES && inputs.len() <= Chain::MAX_INPUTS;
        let op = if stages.is_empty() { Op::Copy } else { Op::Elementwise(Chain { stages }) };
        fits.then(|| Node::new(like.name.clone(), op, inputs, vec![output]))
    }

    fn renumber(&mut self, new: impl Fn(usize) -> usize) {
        for argument in self.stages.iter_mut().flat_map(arguments) {
            if let Argument::Input(input) = argument {
                *input = new(*input);
            }
        }
    }
}

/// The other input of a stage that applies the commutative `op`.
pub(super) fn other_input(stage: Stage, op: BinaryOp) -> Option<usize> {
    match stage {
        Stage::Binary(found, Argument::Input(input))
        | Stage::Reversed(found, Argument::Input(input)) => (found == op).then_some(input),
        _ => None,
    }
}

/// Whether a copy turns floats into integers, or the reverse.
pub(super) fn changes_kind(copy: &Node) -> bool {
    (copy.inputs[0].dtype == DataType::I32) != (copy.outputs[0].dtype == DataType::I32)
}

fn arguments(stage: &mut Stage) -> impl Iterator<Item = &mut Argument> {
    let pair = match stage {
        Stage::Binary(_, argument) | Stage::Reversed(_, argument) => [Some(argument), None],
        Stage::Select(first, second) => [Some(first), Some(second)],
        _ => [None, None],
    };
    pair.into_iter().flatten()
}
