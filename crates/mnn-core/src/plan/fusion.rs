//! Fuses a program for the device. Measurements, if there are any, settle the fusions that are not
//! always a gain.

use std::time::Duration;

use mnn_core_api::{Node, Queue, Tuning};

use super::{Planner, split};
use crate::fuse::{self, Judge};
use crate::program::Program;
use crate::tune::{Problem, Tuner};

impl Planner<'_> {
    pub(super) fn fuse(&self, program: &mut Program, tuner: &Tuner<'_>, queue: &mut dyn Queue) {
        let create = |node: &Node| self.runtime.registry().create(node, self.target);
        let can_run =
            |node: &Node| create(node).is_some() && split::can_fit(node, self.binding_limit());
        let simplify = |program: &mut Program, judge: Judge<'_>| {
            fuse::simplify(program, self.target, self.config.fusion, &can_run, judge);
        };

        if self.config.tuning > Tuning::None {
            // A rehearsal that takes every fusion finds all that has to be timed.
            let (mut rehearsal, mut nodes) = (program.clone(), Vec::new());
            simplify(&mut rehearsal, &mut |fused, parts| {
                nodes.extend(parts.iter().copied().chain([fused]).cloned());
                true
            });
            if !nodes.is_empty() {
                nodes.append(&mut rehearsal.nodes);
            }
            let offers: Vec<_> =
                nodes.iter().filter_map(|node| Some((node, create(node)?))).collect();
            let problems =
                offers.iter().map(|(node, execution)| Problem { node, execution: &**execution });
            tuner.choose(&problems.collect::<Vec<_>>(), queue);
        }

        simplify(program, &mut |fused, parts| {
            let apart: Option<Duration> = parts.iter().map(|part| tuner.measured(part)).sum();
            match (tuner.measured(fused), apart) {
                (Some(together), Some(apart)) => together < apart,
                _ => create(fused).is_some_and(|execution| execution.beats_its_parts()),
            }
        });
    }
}
