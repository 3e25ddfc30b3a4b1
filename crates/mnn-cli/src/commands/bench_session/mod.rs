//! `mnn bench --session`: what a service pays besides the time of one inference.

mod memory;
mod resizing;
mod start;
mod throughput;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use clap::ValueEnum;
use mnn_core::graph::Layout;
use mnn_core::{Config, DataType, Model, Runtime, Session, Tensor};
use serde::Serialize;

use crate::WrongCall;
use crate::options::Options;
use crate::terminal::Table;

#[derive(clap::Args)]
#[group(id = "sessions")]
pub struct Selection {
    /// Measure these sides of a session instead of one inference
    #[arg(long, value_name = "PART,...", value_delimiter = ',')]
    session: Vec<Part>,
    /// The input sizes of `resizing`
    #[arg(long, value_name = "N", default_value = "2000", requires = "session")]
    sizes: NonZeroUsize,
    /// The sessions of `cycles`
    #[arg(long, value_name = "N", default_value = "1000", requires = "session")]
    cycles: NonZeroUsize,
    /// The batch of `pipeline`
    #[arg(long, value_name = "N", default_value = "64", requires = "session")]
    batch: NonZeroUsize,
    /// Makes this one of the processes that `start` times
    #[arg(long, hide = true, requires = "session")]
    start_with_cache: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The first result of a new process, with empty and with warm caches
    Start,
    /// Planning new sizes, switching to known ones, and the memory that they take
    Resizing,
    /// Eight threads against one
    Threads,
    /// Large batches from ordinary and from pinned memory
    Pipeline,
    /// The cost of one run's transfers, and the arena against its tensors
    Overhead,
    /// The memory that sessions leave behind
    Cycles,
}

/// What is measured.
struct Subject<'a> {
    runtime: Runtime,
    model: &'a Model,
    config: Config,
    inputs: &'a [Tensor],
}

/// Values under names that end in their unit, in the order of their measurement.
#[derive(Default)]
pub struct Figures(Vec<(String, f64)>);

impl Selection {
    pub fn is_given(&self) -> bool {
        !self.session.is_empty()
    }

    pub fn measure(
        &self,
        model: &Model,
        inputs: &[Tensor],
        options: &Options,
        started: Instant,
    ) -> Result<Figures> {
        if let Some(cache) = &self.start_with_cache {
            return start::first_result(model, inputs, options, cache, started);
        }
        let mut figures = Figures::default();
        // Opened late, so that the processes of `start` can have the device to themselves.
        let mut opened = None;
        for part in &self.session {
            let measure: &dyn Fn(&Subject<'_>, &mut Figures) -> Result<()> = match part {
                Part::Start => {
                    opened = None;
                    start::measure(&mut figures)?;
                    continue;
                }
                Part::Resizing => &|subject, to| resizing::measure(subject, self.sizes.get(), to),
                Part::Threads => &throughput::threads,
                Part::Pipeline => {
                    &|subject, to| throughput::pipeline(subject, self.batch.get(), to)
                }
                Part::Overhead => &throughput::overhead,
                Part::Cycles => &|subject, to| memory::cycles(subject, self.cycles.get(), to),
            };
            let runtime = opened.take().map_or_else(|| options.runtime(), Ok)?;
            let subject = Subject { runtime, model, config: options.config(), inputs };
            measure(&subject, &mut figures)?;
            opened = Some(subject.runtime);
        }
        Ok(figures)
    }
}

impl Subject<'_> {
    fn session(&self) -> Result<Session> {
        Ok(self.runtime.session(self.model, &self.config)?)
    }

    /// The dims and the layout of the one input, for the parts that change its size.
    fn image(&self) -> Result<([usize; 4], Layout)> {
        if let ([input], [tensor]) = (self.model.inputs(), self.inputs)
            && let Ok(dims) = tensor.dims().try_into()
            && tensor.dtype() == DataType::F32
            && !tensor.is_empty()
        {
            return Ok((dims, input.layout));
        }
        bail!(WrongCall(
            "`resizing` and `pipeline` need a model whose one input is an image".into()
        ))
    }
}

impl Figures {
    fn add(&mut self, name: impl Into<String>, value: f64) {
        self.0.push((name.into(), value));
    }
}

/// The value that `share` of `values` lie below. They must not be empty.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share) as usize).min(values.len() - 1)]
}

impl Serialize for Figures {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["Figure", ">Value"]);
        for (name, value) in &self.0 {
            table.row([name, &format_args!("{value:.2}")]);
        }
        table.fmt(f)
    }
}
