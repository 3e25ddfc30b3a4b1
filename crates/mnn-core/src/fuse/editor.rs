//! A program that knows who reads and writes each storage, while rules change it.

use std::collections::BTreeSet;
use std::sync::Arc;

use mnn_core_api::{Node, Op, Operand, StorageId, Target};

use super::{CanRun, Judge, multiplier, padding, source};
use crate::program::{Program, Storage};

/// The most nodes that become one. It bounds fused names and the nesting of folded weights.
const MAX_PARTS: usize = 32;

/// Nodes keep their positions, so a removed one leaves a gap.
pub(super) struct Editor<'a> {
    program: &'a mut Program,
    target: &'a Target,
    can_run: CanRun<'a>,
    judge: Judge<'a>,
    nodes: Vec<Option<Node>>,
    /// How many of the original nodes each one stands for.
    parts: Vec<usize>,
    users: Vec<Users>,
}

/// The nodes that touch a storage.
#[derive(Clone, Default)]
pub(super) struct Users {
    pub readers: BTreeSet<usize>,
    pub writers: BTreeSet<usize>,
    /// Whether it holds an input or an output of the program.
    pub external: bool,
}

impl<'a> Editor<'a> {
    pub fn new(
        program: &'a mut Program,
        target: &'a Target,
        can_run: CanRun<'a>,
        judge: Judge<'a>,
    ) -> Self {
        let mut users = vec![Users::default(); program.storages.len()];
        for edge in program.inputs.iter().chain(&program.outputs).filter(|edge| !edge.is_empty()) {
            users[edge.storage.0].external = true;
        }
        let originals = std::mem::take(&mut program.nodes);
        let (nodes, parts) = (vec![None; originals.len()], vec![1; originals.len()]);
        let mut editor = Self { program, target, can_run, judge, nodes, parts, users };
        originals.into_iter().enumerate().for_each(|(index, node)| editor.put(index, node));
        editor
    }

    pub fn finish(self) {
        self.program.nodes = self.nodes.into_iter().flatten().collect();
    }

    pub fn node(&self, index: usize) -> Option<&Node> {
        self.nodes[index].as_ref()
    }

    pub fn storage(&self, storage: StorageId) -> &Storage {
        &self.program.storages[storage.0]
    }

    pub fn users(&self, storage: StorageId) -> &Users {
        &self.users[storage.0]
    }

    /// The node that alone writes the storage of `view`, and writes nothing else.
    pub fn producer(&self, view: &Operand) -> Option<(usize, &Node)> {
        let writers = &self.users(view.storage).writers;
        let index = *writers.first().filter(|_| writers.len() == 1)?;
        self.node(index).filter(|node| node.outputs.len() == 1).map(|node| (index, node))
    }

    /// The producer of one of a node's inputs, if nothing else needs its result.
    pub fn private_producer(&self, consumer: &Node, input: usize) -> Option<(usize, &Node)> {
        let view = &consumer.inputs[input];
        let users = self.users(view.storage);
        let uses = consumer.inputs.iter().filter(|other| other.storage == view.storage).count();
        self.producer(view).filter(|_| users.readers.len() == 1 && uses == 1 && !users.external)
    }

    pub fn remove(&mut self, index: usize) -> Option<Node> {
        let node = self.nodes[index].take()?;
        for input in &node.inputs {
            self.users[input.storage.0].readers.remove(&index);
        }
        for output in &node.outputs {
            self.users[output.storage.0].writers.remove(&index);
        }
        Some(node)
    }

    /// Makes all the replacements, or none unless the device can run each of them.
    pub fn replace(&mut self, replacements: Vec<(usize, Node)>) -> Option<()> {
        let accepted = replacements.iter().all(|(_, node)| self.accepts(node));
        accepted.then(|| replacements.into_iter().for_each(|(index, node)| self.put(index, node)))
    }

    /// Puts `fused` in the place of `consumer`, where all its inputs are ready, and removes
    /// `producer`.
    pub fn merge(&mut self, producer: usize, consumer: usize, mut fused: Node) -> Option<()> {
        fused.name = self.merged_name(producer, consumer)?;
        self.replace(vec![(consumer, fused)])?;
        self.remove(producer);
        self.parts[consumer] += self.parts[producer];
        Some(())
    }

    /// Removes `consumer`, whose work each of the `producers` now shares. The `others` change too.
    pub fn merge_into_each(
        &mut self,
        consumer: usize,
        producers: Vec<(usize, Node)>,
        mut others: Vec<(usize, Node)>,
    ) -> Option<()> {
        let positions: Vec<_> = producers.iter().map(|&(index, _)| index).collect();
        for (index, node) in producers {
            others.push((index, Node { name: self.merged_name(index, consumer)?, ..node }));
        }
        self.replace(others)?;
        positions.into_iter().for_each(|index| self.parts[index] += self.parts[consumer]);
        self.remove(consumer).map(drop)
    }

    /// What the two nodes are called as one, unless that would have too many parts.
    fn merged_name(&self, producer: usize, consumer: usize) -> Option<Arc<str>> {
        (self.parts[producer] + self.parts[consumer] <= MAX_PARTS).then_some(())?;
        let (first, second) = (&self.node(producer)?.name, &self.node(consumer)?.name);
        // The primitives of one op share its name.
        Some(if first.ends_with(&**second) {
            first.clone()
        } else if second.split_once(" + ").is_some_and(|(start, _)| start == &**first) {
            second.clone()
        } else {
            format!("{first} + {second}").into()
        })
    }

    /// Puts `fused` at `index` in place of all the `parts`, if the judge finds it faster.
    pub fn merge_if_faster(
        &mut self,
        parts: &[usize],
        index: usize,
        mut fused: Node,
    ) -> Option<()> {
        self.accepts(&fused).then_some(())?;
        let nodes: Vec<_> = parts.iter().filter_map(|&part| self.nodes[part].as_ref()).collect();
        fused.name = nodes.iter().map(|node| &*node.name).collect::<Vec<_>>().join(" + ").into();
        (self.judge)(&fused, &nodes).then_some(())?;
        for &part in parts {
            self.remove(part);
        }
        self.put(index, fused);
        Some(())
    }

    /// Gives a storage the size and type of `view`, which must hold all of it that is in use.
    pub fn fit_storage(&mut self, view: &Operand) {
        let (dtype, bytes) = (view.dtype, view.storage_bytes());
        self.program.storages[view.storage.0] =
            Storage { dtype, bytes, channels: None, constant: None };
    }

    /// See [`Limits::unaligned_pixels`](mnn_core_api::Limits::unaligned_pixels).
    pub fn takes_unaligned_pixels(&self) -> bool {
        self.target.limits.unaligned_pixels && !self.target.prefer_images
    }

    /// Unlike [`Editor::replace`], this does not ask the device.
    pub fn put(&mut self, index: usize, node: Node) {
        self.remove(index);
        for input in &node.inputs {
            self.users[input.storage.0].readers.insert(index);
        }
        for output in &node.outputs {
            self.users[output.storage.0].writers.insert(index);
        }
        self.nodes[index] = Some(node);
    }

    fn accepts(&self, node: &Node) -> bool {
        let written = |input: &Operand| node.outputs.iter().any(|out| out.storage == input.storage);
        (self.target.limits.aliased_bindings || !node.inputs.iter().any(written))
            && self.keeps_contract(node)
            && (self.can_run)(node)
    }

    /// Creators may rely on the layouts that an op promises them.
    fn keeps_contract(&self, node: &Node) -> bool {
        let unaligned = self.takes_unaligned_pixels();
        let is_image = |view: &Operand| {
            view.dtype == self.target.float
                && (view.image().is_some() || (unaligned && padding::is_optional(node, view)))
        };
        match &node.op {
            Op::Conv(conv) => {
                let extras = [conv.inputs().gate, conv.inputs().residual];
                let repeats = conv.is_depthwise() && multiplier::repeats_image(&node.inputs[0]);
                let narrow = unaligned && padding::may_be_narrow(node, &node.outputs[0]);
                (is_image(&node.inputs[0]) || source::is_stem(conv) || repeats)
                    && extras.into_iter().flatten().all(|input| is_image(&node.inputs[input]))
                    && (is_image(&node.outputs[0]) || narrow)
            }
            Op::Resample(_) if unaligned => true,
            Op::Pool(_) | Op::GlobalPool(_) | Op::Resample(_) => {
                is_image(&node.inputs[0]) && is_image(&node.outputs[0])
            }
            Op::DetectionPostProcess(_) | Op::Custom(_) => false,
            _ => true,
        }
    }
}
