//! `mnn bench --ops`: single ops, each planned as a model of one node.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mnn_cli::accuracy;
use mnn_cli::profile::micros;
use mnn_core::{
    Config, Model, NodeReport, OutputBuffer, Precision, Runtime, Session, Tensor, TensorView,
    Tuning,
};
use serde::Serialize;

use crate::options::{Options, Setting};
use crate::random;
use crate::terminal::{self, Format, Table, escape};
use crate::workload::{self, Workload};

#[derive(clap::Args)]
pub struct Selection {
    /// With --ops: only the rows whose name holds this text; repeat it for more
    #[arg(long, value_name = "SUBSTRING")]
    filter: Vec<String>,
    /// With --ops: also time every candidate of --tune's level, or of `wide` if that is `none`
    #[arg(long)]
    candidates: bool,
}

#[derive(Serialize)]
struct Rows(Vec<Row>);

#[derive(Serialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    setting: Setting,
    device_us: f64,
    copy_us: f64,
    /// Of the input and the output, without padding.
    bytes: usize,
    multiply_adds: u64,
    kernel: String,
    error: f32,
    /// Fastest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<Candidate>,
}

#[derive(Serialize)]
struct Candidate {
    name: String,
    device_us: f64,
}

pub fn execute(
    table: &Path,
    selection: &Selection,
    format: &Format,
    options: &Options,
) -> Result<()> {
    let Selection { filter, candidates } = selection;
    let mut workloads = workload::read(table)?;
    workloads.retain(|row| filter.is_empty() || filter.iter().any(|text| row.name.contains(text)));
    ensure!(!workloads.is_empty(), "no workload's name holds any of {filter:?}");

    let mut bench = Bench::new(options, *candidates)?;
    let tolerance = accuracy::op_tolerance(bench.config.precision);
    let bar = terminal::progress_bar("Timing", workloads.len());
    let (mut rows, mut failures) = (Vec::new(), 0);
    // One row's failure does not cost the others their results.
    for workload in bar.wrap_iter(workloads.iter()) {
        bar.set_message(escape(&workload.name));
        let judged = bench.measure(workload).and_then(|row| {
            let error = row.error;
            rows.push(row);
            ensure!(error <= tolerance, "its error {error:.2e} is above {tolerance:e}");
            Ok(())
        });
        if let Err(error) = judged {
            bar.suspend(|| terminal::note(format_args!("{:?} failed: {error:#}", workload.name)));
            failures += 1;
        }
    }
    bar.finish_and_clear();
    format.print(&Rows(rows))?;
    ensure!(failures == 0, "{failures} of {} workloads failed", workloads.len());
    Ok(())
}

struct Bench {
    runtime: Runtime,
    reference: Runtime,
    config: Config,
    setting: Setting,
    lists_candidates: bool,
    bytes_per_us: f64,
    /// Host memory that serves every workload, because touching new pages is slow.
    input: Vec<f32>,
    output: Vec<f32>,
}

impl Bench {
    fn new(options: &Options, lists_candidates: bool) -> Result<Self> {
        let runtime = options.runtime()?;
        Ok(Self {
            reference: options.reference()?,
            config: Config { progress: None, ..options.config() },
            setting: options.setting(&runtime),
            lists_candidates,
            bytes_per_us: runtime.copy_bandwidth()? / 1e6,
            input: Vec::new(),
            output: Vec::new(),
            runtime,
        })
    }

    fn measure(&mut self, workload: &Workload) -> Result<Row> {
        let input_len = random::element_count(&workload.input)?;
        let (model, filter) = workload.model()?;
        let mut session = self.runtime.session(&model, &self.config)?;
        let dims = [&workload.input[..]].into_iter().chain(filter.iter().map(Tensor::dims));
        session.resize(&dims.collect::<Vec<_>>())?;
        let output_len = session.output_dims(0).unwrap_or_default().iter().product();
        let error = self.verify(&mut session, &model, workload.input, &filter, output_len)?;

        // The plan's copies only move the tensors into and out of the backend's layout.
        let nodes = session.report()?.nodes.into_iter().enumerate();
        let nodes: Vec<(usize, NodeReport)> =
            nodes.filter(|(_, node)| node.kind != mnn_core::op::OpKind::Copy).collect();
        ensure!(!nodes.is_empty(), "it only copies its input");
        let (mut time, mut candidates) = (Duration::ZERO, Vec::new());
        for &(index, _) in &nodes {
            time += session.time_node(index)?;
            candidates.extend(self.candidates(&mut session, index)?);
        }
        let is_half =
            self.config.precision == Precision::F16 && self.runtime.backend().limits().half_storage;
        let bytes = (input_len + output_len) * if is_half { 2 } else { 4 };
        let kernels: Vec<&str> = nodes.iter().map(|(_, node)| node.candidate.as_str()).collect();
        Ok(Row {
            name: workload.name.clone(),
            setting: self.setting.clone(),
            device_us: micros(time),
            copy_us: bytes as f64 / self.bytes_per_us,
            bytes,
            multiply_adds: nodes.iter().map(|(_, node)| node.multiply_adds).sum(),
            kernel: kernels.join(" + "),
            error,
            candidates,
        })
    }

    /// Runs the whole batch, and returns the error of its first and last image.
    fn verify(
        &mut self,
        session: &mut Session,
        model: &Model,
        dims: [usize; 4],
        filter: &[Tensor],
        output_len: usize,
    ) -> Result<f32> {
        let (batch, input_len) = (dims[0], dims.iter().product());
        if self.input.len() < input_len {
            self.input = random::uniform(input_len, 0)?;
        }
        random::reserve(&mut self.output, output_len)?;
        self.output.resize(self.output.len().max(output_len), 0.0);
        let (input, output) = (&self.input[..input_len], &mut self.output[..output_len]);
        run(session, &dims, input, filter, output)?;

        let mut reference = self.reference.session(model, &Config::default())?;
        let one_image = [1, dims[1], dims[2], dims[3]];
        let mut expected = vec![0.0; output_len / batch];
        let images = input.chunks(input_len / batch).zip(output.chunks(expected.len().max(1)));
        let mut worst = 0f32;
        for (input, actual) in images.step_by((batch - 1).max(1)) {
            run(&mut reference, &one_image, input, filter, &mut expected)
                .context("the CPU backend cannot check it")?;
            worst = worst.max(accuracy::relative_error(actual, &expected));
        }
        Ok(worst)
    }

    fn candidates(&self, session: &mut Session, node: usize) -> Result<Vec<Candidate>> {
        let level = match self.config.tuning {
            _ if !self.lists_candidates => return Ok(Vec::new()),
            Tuning::None => Tuning::Wide,
            level => level,
        };
        let mut timed = Vec::new();
        for candidate in session.time_candidates(node, level)? {
            match candidate.time {
                Ok(time) => timed.push(Candidate { name: candidate.name, device_us: micros(time) }),
                Err(error) => tracing::warn!("cannot time {}: {error}", candidate.name),
            }
        }
        timed.sort_by(|a, b| a.device_us.total_cmp(&b.device_us));
        Ok(timed)
    }
}

fn run(
    session: &mut Session,
    dims: &[usize],
    input: &[f32],
    filter: &[Tensor],
    output: &mut [f32],
) -> Result<()> {
    let inputs = [TensorView::f32(dims, input)].into_iter().chain(filter.iter().map(Into::into));
    Ok(session.run_into(&inputs.collect::<Vec<_>>(), &mut [OutputBuffer::f32(output)])?)
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.0.first() else { return Ok(()) };
        let mut table = Table::new(["Name", ">µs", ">Copy µs", ">Copy ÷ µs", ">Error", "Kernel"]);
        for row in &self.0 {
            let time = |us: f64| format!("{us:.1}");
            let share = |us: f64| format!("{:.0}%", 100.0 * row.copy_us / us);
            let (us, error) = (row.device_us, format!("{:.1e}", row.error));
            table.row([&row.name, &time(us), &time(row.copy_us), &share(us), &error, &row.kernel]);
            for Candidate { name, device_us } in &row.candidates {
                table.row([&"", &time(*device_us), &"", &share(*device_us), &"", name]);
            }
        }
        write!(f, "Timed on {}\n{table}", first.setting)
    }
}
