//! Choosing who runs each node, and how.

use std::ops::Range;

use mnn_core_api::{
    Candidate, Error, Execution, Node, Operand, Precision, Queue, Region, Result, Target, Tuning,
};

use super::{Planner, fallback};
use crate::program::Program;
use crate::tune::{Problem, Tuner};
use crate::{commands, views};

/// A node with the candidate that runs it.
pub(crate) struct Task {
    /// Its operands' offsets count from the start of their windows.
    pub node: Node,
    /// For each input and then each output, the bytes of its storage that are bound.
    pub windows: Vec<Range<usize>>,
    pub candidate: Candidate,
    /// Whether the device declined the node, so that the candidate is the CPU backend's.
    pub declined: bool,
}

/// What a node's creator gave.
enum Offer {
    Device(Box<dyn Execution>),
    Cpu(Candidate),
}

impl Planner<'_> {
    pub(super) fn choose(
        &self,
        program: &Program,
        tuner: &Tuner<'_>,
        queue: &mut dyn Queue,
    ) -> Result<Vec<Task>> {
        for edge in program.inputs.iter().chain(&program.outputs).filter(|edge| !edge.is_empty()) {
            let bytes = program.storages[edge.storage.0].bytes;
            self.check_size("an input or output", bytes, self.target.limits.max_buffer_bytes)?;
        }
        let mut offers = Vec::with_capacity(program.nodes.len());
        for node in &program.nodes {
            let mut node = node.clone();
            let windows = (node.inputs.iter_mut().chain(&mut node.outputs))
                .map(|operand| self.window(program, &node.name, operand))
                .collect::<Result<Vec<_>>>()?;
            let offer = match self.create(&node, &windows) {
                Some(execution) => Offer::Device(execution),
                None => Offer::Cpu(self.on_cpu(&node)?),
            };
            offers.push((offer, node, windows));
        }

        let problems = offers.iter().filter_map(|(offer, node, _)| match offer {
            Offer::Device(execution) => Some(Problem { node, execution: &**execution }),
            Offer::Cpu(_) => None,
        });
        let mut chosen = tuner.choose(&problems.collect::<Vec<_>>(), queue).into_iter();
        let tasks = offers.into_iter().filter_map(|(offer, node, windows)| match offer {
            Offer::Device(_) => {
                Some(Task { node, windows, candidate: chosen.next()?, declined: false })
            }
            Offer::Cpu(candidate) => Some(Task { node, windows, candidate, declined: true }),
        });
        let tasks: Vec<_> = tasks.collect();
        tasks.iter().filter(|task| !task.declined).try_for_each(|task| self.check_scratch(task))?;
        Ok(tasks)
    }

    /// Replaces a candidate whose groups the driver refuses, which it tells only after compiling.
    pub(super) fn shrink_groups(&self, task: &mut Task) -> Result<()> {
        let compile = |candidate: &_| commands::compile(&**self.runtime.backend(), candidate);
        let (refusal, limit) = match compile(&task.candidate) {
            Err(refusal @ Error::GroupTooLarge { limit, .. }) => (refusal, limit),
            outcome => return outcome,
        };
        let Some(execution) = self.create(&task.node, &task.windows) else { return Err(refusal) };
        // Compiling is slow, so the only larger groups that get a try are the general kernel's.
        let smaller = execution.candidates(Tuning::Wide).into_iter().filter(|candidate| {
            commands::dispatches(candidate).all(|(launch, _)| launch.group_size() as usize <= limit)
        });
        for candidate in smaller.chain([execution.general()]) {
            match compile(&candidate) {
                Err(Error::GroupTooLarge { .. }) => {}
                outcome => {
                    task.candidate = candidate;
                    return outcome.and_then(|()| self.check_scratch(task));
                }
            }
        }
        task.candidate = self.on_cpu(&task.node).map_err(|_| refusal)?;
        task.declined = true;
        Ok(())
    }

    fn check_scratch(&self, task: &Task) -> Result<()> {
        let largest = task.candidate.scratch.iter().copied().max().unwrap_or(0);
        self.check_size(&task.node.name, largest, self.binding_limit())
    }

    fn create(&self, node: &Node, windows: &[Range<usize>]) -> Option<Box<dyn Execution>> {
        // A creator sees only the operand, which may be a small slice of what is bound.
        let fits_image = |(input, bound): (&Operand, &Range<usize>)| {
            bound.len() <= self.target.limits.max_image_bytes(input.dtype)
        };
        let prefer_images =
            self.target.prefer_images && node.inputs.iter().zip(windows).all(fits_image);
        self.runtime.registry().create(node, &Target { prefer_images, ..self.target.clone() })
    }

    /// The CPU backend's candidate for a node that the device cannot run.
    fn on_cpu(&self, node: &Node) -> Result<Candidate> {
        let (name, kind) = (node.name.to_string(), format!("{:?}", node.kind()));
        let on_cpu = self.runtime.fallback.as_ref().and_then(|cpu| {
            cpu.registry.create(&fallback::widened(node), &cpu.target(Precision::F32, false))
        });
        let api = self.runtime.device().api;
        match on_cpu {
            None => Err(Error::NoCreator { node: name, kind }),
            Some(_) if !self.config.fallback => Err(Error::Fallback { api, node: name, kind }),
            Some(execution) => {
                tracing::warn!(
                    "the {api} backend declines node {name:?} ({kind}): it runs on the CPU"
                );
                Ok(crate::tune::by_rule(&*execution))
            }
        }
    }

    /// The bytes to bind for `operand`: its whole storage if the device can, else just enough,
    /// in which case the operand is moved to match.
    fn window(&self, program: &Program, node: &str, operand: &mut Operand) -> Result<Range<usize>> {
        let bytes = program.storages[operand.storage.0].bytes;
        self.check_size(node, bytes, self.target.limits.max_buffer_bytes)?;
        if bytes <= self.binding_limit() {
            return Ok(0..bytes);
        }
        let window = views::window(operand);
        self.check_size(node, window.len(), self.binding_limit())?;
        operand.offset -= window.start / operand.dtype.size();
        Ok(window)
    }

    pub(super) fn binding_limit(&self) -> usize {
        let limits = &self.target.limits;
        limits
            .max_binding_bytes
            .min(limits.max_buffer_bytes / Region::ALIGNMENT * Region::ALIGNMENT)
    }

    pub(super) fn check_size(&self, node: &str, needed: usize, limit: usize) -> Result<()> {
        if needed <= limit {
            return Ok(());
        }
        let device = self.runtime.device().name.clone();
        Err(Error::BufferTooLarge { node: node.to_owned(), device, needed, limit })
    }
}
