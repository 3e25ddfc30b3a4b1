//! `mnn bench`, and its form for a whole model.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::HumanBytes;
use mnn_cli::profile::micros;
use mnn_core::{Model, OutputBuffer, Session, Tensor, TensorView};
use serde::Serialize;

use super::{bench_ops, bench_session};
use crate::inputs::{self, Shapes};
use crate::model::Weights;
use crate::options::{Options, Setting};
use crate::shape;
use crate::terminal::{Format, escape};

/// Runs from host to host are repeated for this long, and at least [`MIN_RUNS`] times.
const HOST_TIMING: Duration = Duration::from_millis(300);
const MIN_RUNS: usize = 3;

const EXAMPLES: &str = "\
Examples:
  mnn bench mobilenet.mnn --shape 64x3x224x224 --precision f16 --tune wide
  mnn bench mobilenet.mnn --session start,resizing
  mnn bench --ops workloads.csv --filter dw7 --candidates --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The .mnn file; one without weights gets random ones
    #[arg(required_unless_present = "ops", conflicts_with_all = ["ops", "filter", "candidates"])]
    model: Option<PathBuf>,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    weights: Weights,
    /// Time the single ops of this table instead of a model
    #[arg(long, value_name = "WORKLOADS.csv", conflicts_with_all = ["shape", "weights", "session"])]
    ops: Option<PathBuf>,
    #[command(flatten)]
    selection: bench_ops::Selection,
    #[command(flatten)]
    session: bench_session::Selection,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Timings {
    model: String,
    shapes: Vec<Vec<usize>>,
    /// Whether the shapes are the default ones, but for the batch.
    default_size: bool,
    #[serde(flatten)]
    setting: Setting,
    device_us: f64,
    host_to_host_us: f64,
    first_result_ms: f64,
    driver_init_ms: f64,
    dispatches: usize,
    weight_bytes: usize,
    arena_bytes: usize,
    image_tensors: usize,
    cpu_fallback_ops: Vec<String>,
}

pub fn execute(args: &Args, started: Instant) -> Result<()> {
    match (&args.model, &args.ops) {
        (Some(model), _) if args.session.is_given() => {
            let model = args.weights.load_or_invent(model)?;
            let inputs = args.shapes.random(&model)?;
            args.format.print(&args.session.measure(&model, &inputs, &args.options, started)?)
        }
        (Some(model), _) => args.format.print(&time_model(model, args, started)?),
        (_, Some(table)) => bench_ops::execute(table, &args.selection, &args.format, &args.options),
        (None, None) => unreachable!("clap requires one of them"),
    }
}

fn time_model(path: &Path, args: &Args, started: Instant) -> Result<Timings> {
    let model = args.weights.load_or_invent(path)?;
    let inputs = args.shapes.random(&model)?;
    let opening = Instant::now();
    let runtime = args.options.runtime()?;
    let driver_init = opening.elapsed();
    let mut session = runtime.session(&model, &args.options.config())?;
    let mut outputs = session.run(&inputs)?;
    let first_result = started.elapsed();

    let report = session.report()?;
    Ok(Timings {
        model: model_name(path),
        shapes: inputs.iter().map(|input| input.dims().to_vec()).collect(),
        default_size: has_default_size(&model, &inputs),
        setting: args.options.setting(&runtime),
        device_us: micros(session.device_time()?),
        host_to_host_us: micros(host_to_host(&mut session, &views(&inputs), &mut outputs)?),
        first_result_ms: first_result.as_micros() as f64 / 1e3,
        driver_init_ms: driver_init.as_micros() as f64 / 1e3,
        dispatches: report.dispatches,
        weight_bytes: report.weight_bytes,
        arena_bytes: report.arena_bytes,
        image_tensors: report.image_tensors,
        cpu_fallback_ops: report.cpu_fallback,
    })
}

/// The median wall time of a run into ordinary memory.
pub(super) fn host_to_host(
    session: &mut Session,
    inputs: &[TensorView<'_>],
    outputs: &mut [Tensor],
) -> Result<Duration> {
    let mut outputs: Vec<_> = outputs.iter_mut().map(OutputBuffer::from).collect();
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < MIN_RUNS || start.elapsed() < HOST_TIMING {
        let run = Instant::now();
        session.run_into(inputs, &mut outputs)?;
        times.push(run.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2])
}

pub(super) fn views(tensors: &[Tensor]) -> Vec<TensorView<'_>> {
    tensors.iter().map(TensorView::from).collect()
}

/// The file's stem, or its folder's name if that is only `model`, as in a conformance case.
fn model_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    let folder = path.parent().and_then(Path::file_name).filter(|_| stem == "model");
    folder.unwrap_or(stem).to_string_lossy().into_owned()
}

fn has_default_size(model: &Model, tensors: &[Tensor]) -> bool {
    model.inputs().iter().zip(tensors).all(|(input, tensor)| {
        inputs::default_dims(input).is_some_and(|dims| dims.get(1..) == tensor.dims().get(1..))
    })
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shapes: Vec<String> = self.shapes.iter().map(|dims| shape::format(dims)).collect();
        writeln!(f, "{} at {} on {}", escape(&self.model), shapes.join(", "), self.setting)?;
        writeln!(f, "On the device  {:.1} µs", self.device_us)?;
        writeln!(f, "Host to host   {:.1} µs", self.host_to_host_us)?;
        let (first, driver) = (self.first_result_ms, self.driver_init_ms);
        writeln!(f, "First result   {first:.0} ms, of which the driver's start took {driver:.0}")?;
        writeln!(f, "Dispatches     {}", self.dispatches)?;
        writeln!(f, "Weights        {}", HumanBytes(self.weight_bytes as u64))?;
        writeln!(f, "Arena          {}", HumanBytes(self.arena_bytes as u64))?;
        if self.image_tensors > 0 {
            writeln!(f, "Image tensors  {}", self.image_tensors)?;
        }
        if !self.cpu_fallback_ops.is_empty() {
            writeln!(f, "On the CPU     {:?}", self.cpu_fallback_ops)?;
        }
        Ok(())
    }
}
