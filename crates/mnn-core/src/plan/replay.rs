//! A plan that is recorded for one arena, and ready to run.

use std::ops::Range;
use std::time::Duration;

use mnn_core_api::{Operand, Queue, Recording, Region, Result};

use super::fallback::Fallback;
use super::{Arena, Plan, Task, work};
use crate::Runtime;
use crate::commands::Commands;
use crate::tune::timing;

pub(crate) struct Replay {
    /// One recording, unless the device declined a node or the plan is very long.
    segments: Vec<Segment>,
    /// `None` stands for an empty tensor.
    pub inputs: Vec<Option<Region>>,
    pub outputs: Vec<Option<Region>>,
}

enum Segment {
    Device(Recording),
    Cpu(Fallback),
}

impl Replay {
    pub fn record(
        plan: &Plan,
        arena: &Arena,
        runtime: &Runtime,
        queue: &mut dyn Queue,
    ) -> Result<Self> {
        let mut segments = Vec::new();
        let mut recorded = 0;
        for mut run in runs(&plan.tasks, work::per_submission(&**runtime.backend())) {
            if plan.tasks[run.start].declined {
                segments.push(Segment::Cpu(plan.fallback(run.start, arena, runtime)?));
                continue;
            }
            let mut commands = Commands::default();
            run.try_for_each(|index| plan.push_commands(index, arena, &mut commands))?;
            // Earlier segments have finished before this one starts.
            let within = |after: &Vec<usize>| {
                after.iter().filter_map(|earlier| earlier.checked_sub(recorded)).collect()
            };
            commands.reorder(plan.after[recorded..].iter().map(within));
            recorded += commands.len();
            segments.push(Segment::Device(commands.record(queue)?));
        }
        let regions = |edges: &[Operand]| edges.iter().map(|edge| plan.edge(edge, arena)).collect();
        Ok(Self { segments, inputs: regions(&plan.inputs), outputs: regions(&plan.outputs) })
    }

    pub fn submit(&mut self, queue: &mut dyn Queue) -> Result<()> {
        self.segments.iter_mut().try_for_each(|segment| match segment {
            Segment::Device(recording) => queue.submit(recording),
            Segment::Cpu(fallback) => fallback.run(queue),
        })
    }

    /// The median time of a run. The device's clock times one recording; several need the host's.
    pub fn time(&mut self, queue: &mut dyn Queue) -> Result<Duration> {
        match self.segments.as_slice() {
            [Segment::Device(recording)] => timing::replay_time(queue, recording),
            _ => timing::wall_time(|| self.submit(queue).and_then(|()| queue.wait())),
        }
    }
}

/// The tasks of each segment: one that was declined, or as many others as one submission may have.
fn runs(tasks: &[Task], most: u64) -> Vec<Range<usize>> {
    let (mut runs, mut total) = (Vec::<Range<usize>>::new(), 0u64);
    for (index, Task { node, declined, .. }) in tasks.iter().enumerate() {
        let work = work::total(node);
        total = total.saturating_add(work);
        match runs.last_mut() {
            Some(run) if total <= most && !declined && !tasks[run.start].declined => run.end += 1,
            _ => {
                runs.push(index..index + 1);
                total = work;
            }
        }
    }
    runs
}
