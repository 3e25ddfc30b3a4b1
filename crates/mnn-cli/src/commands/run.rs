//! `mnn run`

use std::path::{Path, PathBuf};

use anyhow::Result;
use mnn_cli::npy;
use mnn_core::{Config, Model, Tensor, TensorData};

use crate::classes::Ranking;
use crate::files::{self, Staged};
use crate::model::Weights;
use crate::options::Options;
use crate::photo::Preprocessing;
use crate::terminal::{self, Table};
use crate::{inputs, names, shape};

const EXAMPLES: &str = "\
Examples:
  mnn run mobilenet.mnn --input cat.jpg --labels labels.txt
  mnn run tflite.mnn --input cat.png --mean 127.5 --scale 1/127.5
  mnn run detector.mnn --input frame.npy --output boxes=boxes.npy --output scores=scores.npy";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The .mnn file
    model: PathBuf,
    /// A .npy, JPEG or PNG file for an input
    #[arg(long, value_name = "[NAME=]FILE")]
    input: Vec<String>,
    /// A .npy file for an output, or for any tensor inside the model [default: print a summary]
    #[arg(long, value_name = "[NAME=]FILE")]
    output: Vec<String>,
    #[command(flatten)]
    weights: Weights,
    #[command(flatten)]
    preprocessing: Preprocessing,
    #[command(flatten)]
    ranking: Ranking,
    #[command(flatten)]
    options: Options,
}

pub fn execute(args: &Args) -> Result<()> {
    let model = args.weights.load(&args.model)?;
    let (outputs, paths) = destinations(&model, &args.output)?;
    files::check_destinations(&paths, &args.model)?;
    let inputs = inputs::read(&model, &args.input, &args.preprocessing)?;
    let runtime = args.options.runtime()?;
    let mut session = runtime.session(&model, &Config { outputs, ..args.options.config() })?;
    let results = session.run(&inputs.tensors)?;
    terminal::note(format_args!("Ran on {}", args.options.setting(&runtime)));

    let wants_classes = args.ranking.is_asked_for() || (inputs.has_photo && paths.is_empty());
    let classes = match &results[..] {
        [scores] if wants_classes => args.ranking.table(scores)?,
        _ => None,
    };
    if classes.is_none() && args.ranking.is_asked_for() {
        tracing::warn!("there are no classes to print: the result is not one list of scores");
    }
    let stage = |(path, tensor): (&&Path, _)| Staged::write(path, |out| npy::write(tensor, out));
    let staged = paths.iter().zip(&results).map(stage).collect::<Result<Vec<_>>>()?;
    staged.into_iter().try_for_each(Staged::commit)?;
    match classes {
        Some(classes) => terminal::print(classes),
        None if paths.is_empty() => terminal::print(summary(session.output_names(), &results)),
        None => Ok(()),
    }
}

/// The tensors that `arguments` ask for, and the file of each.
fn destinations<'a>(
    model: &Model,
    arguments: &'a [String],
) -> Result<(Vec<String>, Vec<&'a Path>)> {
    let own = model.output_names();
    let destination = |argument: &'a String| {
        let is_tensor = |name: &str| model.graph().tensor(name).is_some();
        let (name, file) = names::split(argument, "output", &own, is_tensor)?;
        Ok((name, Path::new(file)))
    };
    arguments.iter().map(destination).collect()
}

fn summary(names: &[String], tensors: &[Tensor]) -> Table {
    let mut table = Table::new(["Output", "Type", "Shape", ">Min", ">Max", ">Mean"]);
    for (name, tensor) in names.iter().zip(tensors) {
        let figures = match tensor.data() {
            TensorData::F32(values) => min_max_mean(values),
            TensorData::I32(values) => min_max_mean(values),
        };
        let [min, max, mean] = figures.map(|figure| match figure {
            _ if tensor.is_empty() => "-".into(),
            small if small != 0.0 && small.abs() < 1e-3 => format!("{small:.3e}"),
            figure => format!("{figure:.4}"),
        });
        let dtype = npy::type_name(tensor.dtype());
        table.row([name, &dtype, &shape::format(tensor.dims()), &min, &max, &mean]);
    }
    table
}

/// A NaN shows in the mean.
fn min_max_mean<T: Copy + Into<f64>>(values: &[T]) -> [f64; 3] {
    let add = |[min, max, sum]: [f64; 3], x: f64| [min.min(x), max.max(x), sum + x];
    let [min, max, sum] = values.iter().map(|&x| x.into()).fold([f64::NAN, f64::NAN, 0.0], add);
    [min, max, sum / values.len() as f64]
}
