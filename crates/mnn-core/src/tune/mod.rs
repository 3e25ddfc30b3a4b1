//! Choosing among a node's candidates: from the cache, else by measurement, else by rule.

mod bandwidth;
mod bench;
mod key;
mod race;
pub(crate) mod timing;
mod verify;

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::ControlFlow;
use std::slice;
use std::time::{Duration, Instant, SystemTime};

pub(crate) use bandwidth::copy_bandwidth;
pub(crate) use bench::Bench;
pub(crate) use key::Key;
use key::digest;
use mnn_core_api::{Candidate, Execution, Node, Queue, Target, Tuning};
use race::Race;
use rayon::prelude::*;

use crate::cache::Verdict;
use crate::{Config, Progress, Runtime};

/// The time after which the tuning of one input size starts no more compilations or trials.
fn budget(level: Tuning) -> Duration {
    Duration::from_secs(match level {
        Tuning::None => 0,
        Tuning::Fast => 10,
        Tuning::Normal => 30,
        Tuning::Wide => 120,
        Tuning::Heavy => 600,
    })
}

/// The candidate that runs when nothing was measured.
pub(crate) fn by_rule(execution: &dyn Execution) -> Candidate {
    execution.candidates(Tuning::None).into_iter().next().unwrap_or_else(|| execution.general())
}

/// A node, and the ways to run it.
pub(crate) struct Problem<'a> {
    pub node: &'a Node,
    pub execution: &'a dyn Execution,
}

/// Tunes one plan.
pub(crate) struct Tuner<'a> {
    runtime: &'a Runtime,
    config: &'a Config,
    target: &'a Target,
    /// `None` once the time is up or the user has cancelled.
    deadline: Cell<Option<Instant>>,
}

impl<'a> Tuner<'a> {
    pub fn new(runtime: &'a Runtime, config: &'a Config, target: &'a Target) -> Self {
        Self {
            runtime,
            config,
            target,
            deadline: Cell::new(Some(Instant::now() + budget(config.tuning))),
        }
    }

    /// The time of the node's best candidate, if it was ever measured at this size.
    pub fn measured(&self, node: &Node) -> Option<Duration> {
        let cache = Some(&self.runtime.cache).filter(|cache| cache.has_verdicts())?;
        Some(cache.verdict(&Key::new(node, self.runtime.device(), self.target))?.time)
    }

    /// One candidate per problem. Whatever goes wrong in tuning, there is still the rule.
    pub fn choose(&self, problems: &[Problem<'_>], queue: &mut dyn Queue) -> Vec<Candidate> {
        let cache = &self.runtime.cache;
        // Ranking the candidates is most of the time that a new size takes, so it is shared out.
        if self.config.tuning == Tuning::None && !cache.has_verdicts() {
            return problems.par_iter().map(|problem| by_rule(problem.execution)).collect();
        }
        let key = |node| Key::new(node, self.runtime.device(), self.target);
        let keyed: Vec<_> = problems.iter().map(|problem| (key(problem.node), problem)).collect();
        if self.config.tuning > Tuning::None {
            self.tune(&keyed, queue);
        }
        let choose = |(key, problem): &(Key, &Problem<'_>)| {
            let winner = cache.nearest_verdict(key).and_then(|verdict| problem.winner(&verdict));
            winner.unwrap_or_else(|| by_rule(problem.execution))
        };
        keyed.par_iter().map(choose).collect()
    }

    /// Races the problems that the cache has not settled, and puts the verdicts there.
    fn tune(&self, problems: &[(Key, &Problem<'_>)], queue: &mut dyn Queue) {
        let (level, cache) = (self.config.tuning, &self.runtime.cache);
        let Some(deadline) = self.deadline.get() else { return };
        let mut seen = HashSet::new();
        let mut open: Vec<_> = (problems.iter())
            .filter(|(key, _)| seen.insert(key))
            .filter(|(key, problem)| {
                !cache.verdict(key).is_some_and(|old| problem.is_settled(&old, level))
            })
            .map(|&(key, problem)| (key, problem, problem.execution.candidates(level)))
            .filter(|(_, _, candidates)| candidates.len() > 1)
            .collect();
        if open.is_empty() {
            return;
        }
        // The largest have most to gain if time runs out, and their memory serves the rest.
        open.sort_by_key(|(_, problem, _)| Reverse(bench::set_bytes(problem.node)));

        let total = open.len();
        let mut bench = Bench::new(&self.runtime.engine, queue, self.config.memory_limit);
        for (done, (key, problem, candidates)) in open.into_iter().enumerate() {
            let Problem { node, execution } = *problem;
            if self.report(Progress { done, total, node: &node.name }).is_break() {
                self.deadline.set(None);
                break;
            }
            if Instant::now() >= deadline {
                tracing::warn!("tuning ran out of time after {done} of {total} problems");
                self.deadline.set(None);
                break;
            }
            let race = Race { bench: &mut bench, node, float: self.target.float, deadline };
            match race.run(&candidates, execution.general()) {
                Ok(Some(winner)) => cache.insert_verdict(
                    key,
                    Verdict {
                        level,
                        rivals: winner.complete.then(|| digest(&candidates)),
                        code: digest(slice::from_ref(&winner.candidate)),
                        winner: winner.candidate.name,
                        time: winner.time,
                        made: SystemTime::now(),
                    },
                ),
                Ok(None) => {}
                Err(error) => tracing::warn!("cannot tune node {:?}: {error}", node.name),
            }
        }
        cache.save();
        let _ = self.report(Progress { done: total, total, node: "" });
    }

    fn report(&self, progress: Progress<'_>) -> ControlFlow<()> {
        let callback = self.config.progress.as_ref();
        callback.map_or(ControlFlow::Continue(()), |callback| (callback.0)(progress))
    }
}

impl Problem<'_> {
    /// Whether `verdict` comes from a full race, at `level` or above, among today's candidates.
    fn is_settled(&self, verdict: &Verdict, level: Tuning) -> bool {
        verdict.level >= level
            && verdict.rivals == Some(digest(&self.execution.candidates(verdict.level)))
    }

    /// The candidate that `verdict` names, if this problem has it with the same code.
    fn winner(&self, verdict: &Verdict) -> Option<Candidate> {
        let mut all = (self.execution.candidates(verdict.level).into_iter())
            .chain(std::iter::once_with(|| self.execution.general()));
        let winner = all.find(|candidate| candidate.name == verdict.winner)?;
        (digest(slice::from_ref(&winner)) == verdict.code).then_some(winner)
    }
}

#[cfg(test)]
mod tests {
    use mnn_core_api::{DataType, Op, Operand, Precision, StorageId};

    use super::*;
    use crate::{Api, RuntimeConfig};

    /// The same candidate under two names.
    struct Twins(Candidate);

    impl Execution for Twins {
        fn general(&self) -> Candidate {
            self.0.clone()
        }

        fn candidates(&self, _: Tuning) -> Vec<Candidate> {
            vec![self.general(), Candidate { name: "twin".to_owned(), ..self.general() }]
        }
    }

    #[test]
    fn no_race_starts_once_the_time_is_up_and_the_next_plan_continues() {
        let cpu = RuntimeConfig { api: Some(Api::Cpu), threads: Some(1), ..Default::default() };
        let runtime = Runtime::open(&cpu).unwrap();
        let target = runtime.engine.target(Precision::F32, false);
        let dense = |storage| vec![Operand::dense(StorageId(storage), DataType::F32, &[64])];
        let node = Node::new("copy", Op::Copy, dense(0), dense(1));
        let execution = Twins(runtime.registry().create(&node, &target).unwrap().general());
        let config = Config { tuning: Tuning::Heavy, ..Config::default() };
        for (time, is_raced) in [(Duration::ZERO, false), (budget(config.tuning), true)] {
            let tuner = Tuner::new(&runtime, &config, &target);
            tuner.deadline.set(Some(Instant::now() + time));
            let mut queue = runtime.backend().queue().unwrap();
            let chosen =
                tuner.choose(&[Problem { node: &node, execution: &execution }], &mut *queue);
            assert_eq!((chosen.len(), tuner.measured(&node).is_some()), (1, is_raced));
        }
    }
}
