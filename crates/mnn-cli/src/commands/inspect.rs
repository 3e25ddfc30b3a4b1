//! `mnn inspect`

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use mnn_cli::inspect::{Description, Edge, Plan, Unsupported};
use mnn_core::{Config, Error};
use serde::Serialize;

use crate::inputs::Shapes;
use crate::model::Weights;
use crate::options::{Options, Setting};
use crate::shape;
use crate::terminal::{Format, Table, escape};

const EXAMPLES: &str = "\
Examples:
  mnn inspect mobilenet.mnn
  mnn inspect mobilenet.mnn --backend auto --precision f16 --shape 8x3x320x320";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The .mnn file, which need not be one that can run
    model: PathBuf,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    weights: Weights,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Inspected {
    #[serde(flatten)]
    model: Description,
    plan: Option<Planned>,
}

#[derive(Serialize)]
struct Planned {
    #[serde(flatten)]
    setting: Setting,
    #[serde(flatten)]
    plan: Plan,
}

pub fn execute(args: &Args) -> Result<()> {
    let mut model = Description::from(args.weights.summarise(&args.model)?);
    let planned = model.unsupported.is_empty().then(|| plan(&mut model, args)).transpose();
    let (plan, outcome) = match planned {
        Ok(plan) => (plan.filter(|_| args.options.names_backend()), Ok(())),
        Err(error) => (None, Err(error)),
    };
    args.format.print(&Inspected { model, plan })?;
    // A size that was only guessed may not suit a sound model.
    let is_guess = !args.options.names_backend() && !args.shapes.are_given();
    match outcome {
        Err(error) if is_guess && !matches!(error.downcast_ref(), Some(Error::Model(_))) => {
            tracing::warn!("the sizes of the outputs are unknown: {error:#}");
            Ok(())
        }
        outcome => outcome,
    }
}

/// Without `--backend`, no driver is opened: the CPU's plan gives the sizes.
fn plan(description: &mut Description, args: &Args) -> Result<Planned> {
    let model = args.weights.load_or_invent(&args.model)?;
    let dims = args.shapes.dims(&model)?;
    let (runtime, config) = match args.options.names_backend() {
        true => (args.options.runtime()?, args.options.config()),
        false => (args.options.reference()?, Config::default()),
    };
    let dims: Vec<_> = dims.iter().map(Vec::as_slice).collect();
    let plan = description.plan(&mut runtime.session(&model, &config)?, &dims)?;
    Ok(Planned { setting: args.options.setting(&runtime), plan })
}

impl fmt::Display for Inspected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = &self.model;
        let mut edges = Table::new(["Role", "Name", "Type", "Layout", "Declared", "Planned"]);
        for (role, list) in [("input", &model.inputs), ("output", &model.outputs)] {
            for Edge { name, dtype, layout, dims, shape, .. } in list {
                let dims = dims.as_deref().map_or("-".into(), shape::format_open);
                let shape = shape.as_deref().map_or("-".into(), shape::format);
                let (dtype, layout) = (dtype.unwrap_or("-"), layout.as_deref().unwrap_or("-"));
                edges.row([&role, name, &dtype, &layout, &dims, &shape]);
            }
        }
        writeln!(f, "{edges}")?;
        for (title, counts) in [("Op", &model.op_counts), ("Weights", &model.weight_encodings)] {
            let mut table = Table::new([title, ">Nodes"]);
            counts.iter().for_each(|(name, count)| table.row([name, count]));
            if !counts.is_empty() {
                writeln!(f, "{table}")?;
            }
        }
        writeln!(f, "Parameters     {}", HumanCount(model.parameters as u64))?;
        if let Some(multiply_adds) = model.multiply_adds {
            writeln!(f, "Multiply-adds  {}", HumanCount(multiply_adds))?;
        }
        for Unsupported { op, node } in &model.unsupported {
            writeln!(f, "Unsupported    {} (node {node:?})", escape(op))?;
        }
        self.plan.iter().try_for_each(|plan| write!(f, "\n{plan}"))
    }
}

impl fmt::Display for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = &self.plan;
        let mut table = Table::new(["Op", "Output", "Kernel", "Nodes"]);
        for step in &plan.steps {
            table.row([&step.op, &shape::format(&step.dims), &step.kernel, &step.node]);
        }
        writeln!(f, "Planned for {}\n{table}", self.setting)?;
        let bytes = [plan.weight_bytes, plan.arena_bytes, plan.peak_live_bytes];
        let [weights, arena, peak] = bytes.map(|bytes| HumanBytes(bytes as u64));
        writeln!(f, "Dispatches     {}", plan.dispatches)?;
        writeln!(f, "Weights        {weights}")?;
        writeln!(f, "Arena          {arena}, for at most {peak} of live tensors")
    }
}
