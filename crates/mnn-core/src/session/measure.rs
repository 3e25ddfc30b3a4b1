//! Timing a session's current plan, whole and node by node.

use std::time::Duration;

use mnn_core_api::{Candidate, Error, Node, Result, Tuning};

use super::Session;
use crate::tune::{Bench, timing};

/// Launches in one recording when a node is profiled, so that submitting costs next to nothing.
const PROFILE_LAUNCHES: usize = 16;

/// How one candidate of a node fared.
#[derive(Debug)]
#[non_exhaustive]
pub struct CandidateTime {
    /// The candidate's name.
    pub name: String,
    /// Its median time per launch, or why the device refused it.
    pub time: Result<Duration>,
}

impl Session {
    /// The median device time of one inference, with inputs and outputs on the device. The runs
    /// are back to back, on the inputs of the last run.
    pub fn device_time(&mut self) -> Result<Duration> {
        self.plans.replay()?.time(&mut *self.queue)
    }

    /// The device time of each of [`Report::nodes`](crate::Report::nodes), on the tensors that the
    /// last run's inputs lead to. Each node is repeated in place, so caches are warm.
    pub fn profile(&mut self) -> Result<Vec<Duration>> {
        // The arena holds a plan that is recorded.
        self.plans.replay()?;
        let queue = &mut *self.queue;
        let mut times = Vec::new();
        for index in 0..self.plans.current()?.tasks.len() {
            let (plan, arena) = (self.plans.current()?, self.plans.arena());
            times.push(if plan.tasks[index].declined {
                let mut fallback = plan.fallback(index, arena, &self.runtime)?;
                timing::wall_time(|| fallback.run(queue).and_then(|()| queue.wait()))?
            } else {
                timing::launch_time(queue, PROFILE_LAUNCHES, |commands, _| {
                    plan.push_commands(index, arena, commands)
                })?
            });
        }
        Ok(times)
    }

    /// The median device time of one of [`Report::nodes`](crate::Report::nodes) in isolation.
    ///
    /// The node runs on random data in the backend's layout. Its launches follow one another in one
    /// recording, and rotate over 4 to 64 sets of tensors, 256 MiB in all, to defeat the caches.
    /// Under a [memory limit](crate::Config::memory_limit), there are only as many sets as fit it.
    pub fn time_node(&mut self, index: usize) -> Result<Duration> {
        let (node, chosen) = self.device_node(index)?;
        let mut bench =
            Bench::new(&self.runtime.engine, &mut *self.queue, self.config.memory_limit);
        let sets = bench.rotating_sets(&node)?;
        bench.launch_time(&sets, &chosen)
    }

    /// As [`Session::time_node`], for every candidate that the node has at `tuning`.
    pub fn time_candidates(&mut self, index: usize, tuning: Tuning) -> Result<Vec<CandidateTime>> {
        let (node, _) = self.device_node(index)?;
        let execution = self.runtime.registry().create(&node, &self.target);
        let candidates =
            execution.map(|execution| execution.candidates(tuning)).unwrap_or_default();
        let mut bench =
            Bench::new(&self.runtime.engine, &mut *self.queue, self.config.memory_limit);
        let compiled = bench.compile(&candidates, None);
        let sets = bench.rotating_sets(&node)?;
        let times = candidates.into_iter().zip(compiled).map(|(candidate, compiled)| {
            let time = compiled.and_then(|_| bench.launch_time(&sets, &candidate));
            CandidateTime { name: candidate.name, time }
        });
        Ok(times.collect())
    }

    fn device_node(&self, index: usize) -> Result<(Node, Candidate)> {
        let task = self.plans.current()?.tasks.get(index).filter(|task| !task.declined);
        task.map(|task| (task.node.clone(), task.candidate.clone())).ok_or_else(|| Error::Node {
            node: format!("#{index}"),
            reason: "the plan has no such node on the device".to_owned(),
        })
    }
}
