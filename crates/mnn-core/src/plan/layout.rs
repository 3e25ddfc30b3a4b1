//! Where each storage and each piece of scratch lives, and for how long.

use std::ops::Range;

use mnn_core_api::{Constants, DataType, Limits, Operand, Target, TensorData};

use super::Task;
use super::placement::{self, Lifetime};
use crate::commands::{Slots, scratch_sizes};
use crate::program::{Constant, Program, Storage};

/// Where some bytes live.
#[derive(Clone, Debug)]
pub(crate) enum Home {
    /// At these addresses. Block `n` of the arena starts at `n` times the block limit.
    Arena(Range<usize>),
    /// In this part of a constant.
    Constant(Constants, Range<usize>),
}

impl Home {
    fn part(&self, window: &Range<usize>) -> Self {
        match self {
            Self::Arena(whole) => Self::Arena(whole.start + window.start..whole.start + window.end),
            Self::Constant(constants, _) => Self::Constant(constants.clone(), window.clone()),
        }
    }
}

pub(crate) struct Layout {
    /// Indexed by storage; `None` for one that nothing uses.
    pub(super) storages: Vec<Option<Home>>,
    /// Indexed by task.
    pub(super) tasks: Vec<Slots<Home>>,
    pub(super) block_limit: usize,
    /// The size that each block of the arena must have.
    pub block_bytes: Vec<usize>,
    /// The most bytes that are live at once.
    pub peak_bytes: usize,
}

impl Layout {
    pub(super) fn new(program: &Program, tasks: &[Task], target: &Target) -> Self {
        let spans = spans(program, tasks);
        let parallel_until = parallel_until(program, tasks);
        let lifetime = |bytes, first, last: usize| Lifetime {
            bytes,
            first,
            last,
            preferred_last: parallel_until.get(last).copied().unwrap_or(last),
        };
        let mut lifetimes = Vec::new();
        for (storage, span) in program.storages.iter().zip(&spans) {
            let span = span.filter(|_| storage.constant.is_none());
            lifetimes.extend(span.map(|(first, last)| lifetime(storage.bytes, first, last)));
        }
        for (time, task) in tasks.iter().enumerate() {
            lifetimes
                .extend(arena_scratch(task).into_iter().map(|bytes| lifetime(bytes, time, time)));
        }

        let max_image_texels =
            if target.prefer_images { target.limits.max_image_texels } else { 0 };
        let placement = placement::place(&lifetimes, &Limits { max_image_texels, ..target.limits });
        let addresses = placement.addresses.iter().zip(&lifetimes);
        let mut homes = addresses.map(|(&start, item)| Home::Arena(start..start + item.bytes));
        let storages: Vec<_> = (program.storages.iter().zip(&spans))
            .map(|(storage, span)| match &storage.constant {
                _ if span.is_none() => None,
                Some(constant) => Some(Home::Constant(stored(storage, constant), 0..storage.bytes)),
                None => homes.next(),
            })
            .collect();
        let slots = |task: &Task| {
            let mut windows = task.windows.iter();
            let mut bound = |operands: &[Operand]| {
                let home = |(operand, window): (&Operand, _)| {
                    Some(storages[operand.storage.0].as_ref()?.part(window))
                };
                operands.iter().zip(&mut windows).filter_map(home).collect()
            };
            Slots {
                inputs: bound(&task.node.inputs),
                outputs: bound(&task.node.outputs),
                scratch: homes.by_ref().take(arena_scratch(task).len()).collect(),
            }
        };
        Self {
            tasks: tasks.iter().map(slots).collect(),
            storages,
            block_limit: placement.block_limit,
            block_bytes: placement.block_bytes,
            peak_bytes: placement.peak_bytes,
        }
    }

    /// The constant storages that are in use.
    pub(super) fn constants(&self) -> impl Iterator<Item = &Constants> {
        self.storages.iter().filter_map(|home| match home {
            Some(Home::Constant(constants, _)) => Some(constants),
            _ => None,
        })
    }
}

/// A declined task has its scratch on the CPU backend.
fn arena_scratch(task: &Task) -> Vec<usize> {
    if task.declined { Vec::new() } else { scratch_sizes(&task.candidate) }
}

/// The first and last task that needs each storage. Inputs last to the end, so that a run can be
/// repeated without uploading them again.
fn spans(program: &Program, tasks: &[Task]) -> Vec<Option<(usize, usize)>> {
    let mut spans = vec![None; program.storages.len()];
    let mut touch = |operand: &Operand, time: usize| {
        if !operand.is_empty() {
            spans[operand.storage.0].get_or_insert((time, time)).1 = time;
        }
    };
    program.inputs.iter().for_each(|input| touch(input, 0));
    for (time, task) in tasks.iter().enumerate() {
        task.node.inputs.iter().chain(&task.node.outputs).for_each(|operand| touch(operand, time));
    }
    program.inputs.iter().chain(&program.outputs).for_each(|edge| touch(edge, tasks.len()));
    spans
}

/// For each task, the last one that could run beside it. Reusing its memory any sooner would put
/// two parallel branches in series.
fn parallel_until(program: &Program, tasks: &[Task]) -> Vec<usize> {
    // A task's height is the longest chain of readers that waits for it.
    let mut heights = vec![0; tasks.len()];
    let mut waiting = vec![0; program.storages.len()];
    for (task, height) in tasks.iter().zip(&mut heights).rev() {
        *height = task.node.outputs.iter().map(|out| waiting[out.storage.0]).max().unwrap_or(0);
        for input in &task.node.inputs {
            waiting[input.storage.0] = waiting[input.storage.0].max(*height + 1);
        }
    }
    let mut highest_from = heights.clone();
    for time in (1..tasks.len()).rev() {
        highest_from[time - 1] = highest_from[time - 1].max(highest_from[time]);
    }
    heights
        .iter()
        .map(|&height| highest_from.partition_point(|&later| later >= height) - 1)
        .collect()
}

/// The contents of a constant storage, as the device holds them.
fn stored(storage: &Storage, constant: &Constant) -> Constants {
    let (tensor, dtype, bytes) = (constant.tensor.clone(), storage.dtype, storage.bytes);
    Constants::new(("storage", constant.fingerprint, dtype, bytes), move || {
        let mut contents = match tensor.data() {
            TensorData::F32(values) if dtype == DataType::F16 => dtype.encode(values),
            _ => tensor.bytes().to_vec(),
        };
        contents.resize(bytes, 0);
        contents
    })
}
