//! `mnn compare`

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use mnn_cli::accuracy;
use mnn_cli::compare::{Comparison, Difference, Status};
use serde::Serialize;

use crate::inputs::{self, Shapes};
use crate::model::Weights;
use crate::options::{Options, Setting};
use crate::photo::Preprocessing;
use crate::shape;
use crate::terminal::{Format, Table};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  mnn compare mobilenet.mnn --input cat.jpg --precision f16")]
pub struct Args {
    /// The .mnn file; one without weights gets random ones
    model: PathBuf,
    /// A .npy, JPEG or PNG file for an input [default: random data]
    #[arg(long, value_name = "[NAME=]FILE", conflicts_with = "shape")]
    input: Vec<String>,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    weights: Weights,
    /// The largest error, relative to a tensor's largest value [default: 1e-3 in f32, 3e-2 in f16]
    #[arg(long, value_parser = tolerance)]
    tolerance: Option<f32>,
    /// Compare the model's outputs, but not the tensors inside it
    #[arg(long)]
    outputs_only: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    preprocessing: Preprocessing,
    #[command(flatten)]
    options: Options,
}

fn tolerance(text: &str) -> Result<f32, &'static str> {
    let value = text.parse().ok().filter(|value| (0.0..f32::INFINITY).contains(value));
    value.ok_or("expected a number that is not negative")
}

#[derive(Serialize)]
struct Differences {
    #[serde(flatten)]
    setting: Setting,
    tolerance: f32,
    /// The first of `layers`, or else of `outputs`, that does not agree.
    first: Option<Difference>,
    layers: Vec<Difference>,
    outputs: Vec<Difference>,
}

pub fn execute(args: &Args) -> Result<()> {
    let model = &args.weights.load_or_invent(&args.model)?;
    let inputs = &match args.input.as_slice() {
        [] => args.shapes.random(model)?,
        files => inputs::read(model, files, &args.preprocessing)?.tensors,
    };
    let (runtime, reference) = (&args.options.runtime()?, &args.options.reference()?);
    let config = &args.options.config();
    let tolerance = args.tolerance.unwrap_or(accuracy::model_tolerance(config.precision));
    let comparison = Comparison { model, inputs, runtime, config, reference, tolerance };
    let layers = if args.outputs_only { Vec::new() } else { comparison.layers()? };
    let outputs = comparison.outputs()?;

    let first = layers.iter().chain(&outputs).find(|each| each.status != Status::Agrees).cloned();
    let setting = args.options.setting(runtime);
    let differences = Differences { setting, tolerance, first, layers, outputs };
    args.format.print(&differences)?;
    match differences.first {
        Some(first) => bail!("node {:?} {}", first.node, verb(first.status)),
        None => Ok(()),
    }
}

fn verb(status: Status) -> &'static str {
    match status {
        Status::Agrees => "agrees",
        Status::Diverges => "diverges",
        Status::Saturates => "saturates",
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Compared {} with the CPU in f32", self.setting)?;
        let parts = [("Layer by layer", &self.layers), ("Outputs of a normal run", &self.outputs)];
        for (title, differences) in parts.iter().filter(|(_, part)| !part.is_empty()) {
            let mut table = Table::new([">Error", ">Largest", "Verdict", "Shape", "Node"]);
            for each in *differences {
                let largest = each.magnitude.map_or("-".into(), |value| format!("{value:.2e}"));
                let (error, dims) = (format!("{:.1e}", each.error), shape::format(&each.dims));
                table.row([&error, &largest, &verb(each.status), &dims, &each.node]);
            }
            write!(f, "\n{title}\n{table}")?;
        }
        match &self.first {
            None => writeln!(f, "\nEverything agrees within {:e}.", self.tolerance),
            Some(Difference { node, status, .. }) => {
                writeln!(f, "\nThe first node that {} is {node:?}.", verb(*status))
            }
        }
    }
}
