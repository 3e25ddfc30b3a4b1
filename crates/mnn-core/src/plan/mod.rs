//! From a program to a plan, in stages: fuse, split, choose, lay out, upload, order.
//!
//! A [`Plan`] knows addresses but owns no arena. [`Replay`] records it for the arena of the moment.

mod arena;
mod choose;
mod fallback;
mod fusion;
mod hazards;
mod layout;
mod placement;
mod replay;
mod schedule;
mod split;
pub(crate) mod work;

use std::collections::HashSet;
use std::ops::Range;
use std::time::Instant;

pub(crate) use arena::Arena;
pub(crate) use choose::Task;
use fallback::Fallback;
use layout::{Home, Layout};
use mnn_core_api::{Constants, Error, Node, Operand, Queue, Region, Result, StorageId, Target};
use rayon::prelude::*;
pub(crate) use replay::Replay;

use crate::commands::{self, Commands, Slots};
use crate::program::Program;
use crate::tune::Tuner;
use crate::weights::Resident;
use crate::{Config, Runtime, memory};

/// Everything that is decided for one set of input sizes.
pub(crate) struct Plan {
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    pub tasks: Vec<Task>,
    pub layout: Layout,
    pub weights: Resident,
    /// For each step that runs on the device, the steps that must finish first.
    after: Vec<Vec<usize>>,
}

pub(crate) struct Planner<'a> {
    pub runtime: &'a Runtime,
    pub config: &'a Config,
    pub target: &'a Target,
}

impl Planner<'_> {
    pub fn plan(&self, mut program: Program, queue: &mut dyn Queue) -> Result<Plan> {
        let start = Instant::now();
        let tuner = Tuner::new(self.runtime, self.config, self.target);
        self.fuse(&mut program, &tuner, queue);
        split::to_fit(&mut program, self.binding_limit());
        let can_run = |node: &Node| self.runtime.registry().create(node, self.target).is_some();
        split::by_work(&mut program, work::per_submission(&**self.runtime.backend()), &can_run);
        let mut tasks = self.choose(&program, &tuner, queue)?;
        tracing::debug!("choosing took {:.1?}", start.elapsed());
        let (layout, weights) = match self.load(&program, &tasks, queue) {
            Err(Error::GroupTooLarge { .. }) => {
                tasks.par_iter_mut().try_for_each(|task| self.shrink_groups(task))?;
                self.load(&program, &tasks, queue)?
            }
            outcome => outcome?,
        };
        let after = schedule::predecessors(&tasks, &layout, &self.target.limits);
        Ok(Plan { inputs: program.inputs, outputs: program.outputs, tasks, layout, weights, after })
    }

    /// Lays the tensors out, and gives the device the weights and the kernels.
    fn load(
        &self,
        program: &Program,
        tasks: &[Task],
        queue: &mut dyn Queue,
    ) -> Result<(Layout, Resident)> {
        let layout = Layout::new(program, tasks, self.target);
        let start = Instant::now();
        let weights = self.upload(tasks, &layout, queue)?;
        self.check_weights(tasks, &weights)?;
        let uploaded = start.elapsed();
        self.compile(tasks)?;
        let compiled = start.elapsed() - uploaded;
        tracing::debug!("weights took {uploaded:.1?}, and kernels {compiled:.1?}");
        Ok((layout, weights))
    }

    /// Compiles each kernel in a job of its own, so that no thread waits for another's.
    fn compile(&self, tasks: &[Task]) -> Result<()> {
        let on_device = tasks.iter().filter(|task| !task.declined);
        let mut kernels: Vec<_> =
            on_device.flat_map(|task| commands::dispatches(&task.candidate)).collect();
        let mut seen = HashSet::new();
        kernels.retain(|(launch, _)| {
            seen.insert((launch.kernel().fingerprint(), launch.group_size()))
        });
        let backend = self.runtime.backend();
        let compiled = kernels.par_iter().with_max_len(1).try_for_each(|(dispatch, accesses)| {
            backend.compile(dispatch, accesses).map(|()| backend.save_binary(dispatch, accesses))
        });
        self.runtime.cache.save();
        compiled
    }

    fn upload(&self, tasks: &[Task], layout: &Layout, queue: &mut dyn Queue) -> Result<Resident> {
        let on_device = tasks.iter().filter(|task| !task.declined);
        let packed = on_device.flat_map(|task| &task.candidate.constants);
        let wanted: Vec<&Constants> = packed.chain(layout.constants()).collect();
        let arena = layout.block_bytes.iter().sum();
        self.runtime.engine.weights.upload(queue, wanted, |weights| {
            match self.config.memory_limit.filter(|&limit| arena + weights > limit) {
                Some(limit) => Err(Error::MemoryLimit { arena, weights, limit }),
                None => Ok(()),
            }
        })
    }

    /// Weights are bound whole, and their size is known only once they are packed.
    fn check_weights(&self, tasks: &[Task], weights: &Resident) -> Result<()> {
        for task in tasks.iter().filter(|task| !task.declined) {
            for constants in &task.candidate.constants {
                let bytes = weights[&constants.fingerprint()].size;
                self.check_size(&task.node.name, bytes, self.target.limits.max_binding_bytes)?;
            }
        }
        Ok(())
    }
}

impl Plan {
    /// Appends the steps of a task that runs on the device.
    pub fn push_commands(
        &self,
        index: usize,
        arena: &Arena,
        commands: &mut Commands,
    ) -> Result<()> {
        let task = &self.tasks[index];
        commands.push(&task.node.name, &task.candidate, &self.slots(index, arena), &self.weights)
    }

    /// Prepares a task that the device declined.
    pub fn fallback(&self, index: usize, arena: &Arena, runtime: &Runtime) -> Result<Fallback> {
        let cpu = runtime.fallback.as_ref().unwrap_or(&runtime.engine);
        Fallback::new(cpu, &self.tasks[index], self.slots(index, arena))
    }

    fn slots(&self, index: usize, arena: &Arena) -> Slots<Region> {
        self.layout.tasks[index].map(|home| self.region(home, arena))
    }

    /// The memory of an input or output, unless it is empty.
    fn edge(&self, operand: &Operand, arena: &Arena) -> Option<Region> {
        let StorageId(storage) = operand.storage;
        let home = self.layout.storages.get(storage)?.as_ref().filter(|_| !operand.is_empty())?;
        Some(self.region(home, arena))
    }

    fn region(&self, home: &Home, arena: &Arena) -> Region {
        match home {
            Home::Arena(Range { start, end }) => {
                let limit = self.layout.block_limit;
                arena.region(start / limit, start % limit, end - start)
            }
            Home::Constant(constants, range) => {
                memory::part(&self.weights[&constants.fingerprint()], range.clone())
            }
        }
    }
}
