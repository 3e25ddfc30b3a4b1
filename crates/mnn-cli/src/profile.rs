//! Where the time of an inference goes.

use std::time::Duration;

use mnn_core::{Result, Session};
use serde::Serialize;
use serde_json::json;

use crate::inspect::Step;

/// Microseconds, to the nanosecond.
pub fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

/// The device time of each step of a plan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// Of a whole inference, in which steps can overlap or find colder caches.
    pub device_us: f64,
    /// The sum over the steps.
    pub total_us: f64,
    /// In the order of the plan.
    pub steps: Vec<TimedStep>,
}

/// A step that was repeated in place, with warm caches and nothing beside it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TimedStep {
    /// What ran.
    #[serde(flatten)]
    pub step: Step,
    /// Its median time.
    pub device_us: f64,
    /// Its part of [`Profile::total_us`], from 0 to 1.
    pub share: f64,
    /// Its bytes over its time.
    pub gb_per_s: f64,
    /// Its multiply-adds over its time.
    pub multiply_adds_per_s: f64,
}

impl Profile {
    /// Times the plan of the session's last run. Ordinary runs time nothing.
    pub fn measure(session: &mut Session) -> Result<Self> {
        let device_us = micros(session.device_time()?);
        let times = session.profile()?;
        let total_us = micros(times.iter().sum());
        let timed = |(step, device_us): (Step, f64)| TimedStep {
            device_us,
            share: device_us / total_us,
            gb_per_s: step.bytes as f64 / device_us / 1e3,
            multiply_adds_per_s: step.multiply_adds as f64 / device_us * 1e6,
            step,
        };
        let steps = session.report()?.nodes.into_iter().map(Step::from);
        let steps = steps.zip(times.into_iter().map(micros)).map(timed).collect();
        Ok(Self { device_us, total_us, steps })
    }

    /// The steps laid end to end under `title`, in Chrome's trace event format.
    pub fn trace(&self, title: &str) -> serde_json::Value {
        let process = json!({ "name": title });
        let mut events =
            vec![json!({ "name": "process_name", "ph": "M", "pid": 1, "args": process })];
        // Whole nanoseconds, since viewers drop an event that overlaps the one before it.
        let mut start_ns = 0.0;
        for timed in &self.steps {
            events.push(json!({
                "name": timed.step.node, "cat": timed.step.op, "ph": "X", "pid": 1, "tid": 1,
                "ts": start_ns / 1e3, "dur": timed.device_us, "args": timed,
            }));
            start_ns += (timed.device_us * 1e3).round();
        }
        json!({ "traceEvents": events, "displayTimeUnit": "ns" })
    }
}
