//! A classifier's best classes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use mnn_core::Tensor;

use crate::terminal::Table;
use crate::text;

#[derive(clap::Args)]
#[command(next_help_heading = "Classes")]
pub struct Ranking {
    /// The names of the classes, one a line, in the order of the output
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// How many of the best classes to print [default: 5 for a photo or with --labels]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
}

impl Ranking {
    pub fn is_asked_for(&self) -> bool {
        self.labels.is_some() || self.top.is_some()
    }

    /// The best classes of each batch item, if `output` is a list of scores for each.
    pub fn table(&self, output: &Tensor) -> Result<Option<String>> {
        let (Some(scores), Some(classes)) = (output.as_f32(), class_count(output.dims())) else {
            return Ok(None);
        };
        let labels = self.labels(classes)?;
        let tables = scores.chunks(classes).map(|scores| self.rank(scores, &labels).to_string());
        Ok(Some(tables.collect::<Vec<_>>().join("\n")))
    }

    fn rank(&self, scores: &[f32], labels: &[String]) -> Table {
        let mut order: Vec<usize> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let probabilities = probabilities(scores);
        let mut table = Table::new([">Class", ">Score", ">Probability", "Label"]);
        for class in order.into_iter().take(self.top.map_or(5, NonZeroUsize::get)) {
            let score = format!("{:.4}", scores[class]);
            let probability = format!("{:.1}%", 100.0 * probabilities[class]);
            table.row([
                &class,
                &score,
                &probability,
                &labels.get(class).map_or("", String::as_str),
            ]);
        }
        table
    }

    fn labels(&self, classes: usize) -> Result<Vec<String>> {
        let Some(path) = &self.labels else { return Ok(Vec::new()) };
        let text = text::read(path).with_context(|| format!("cannot read {path:?}"))?;
        let lines = text.trim_end().lines();
        let labels: Vec<String> = lines.map(|line| line.trim().to_owned()).collect();
        ensure!(
            labels.len() == classes,
            "{path:?} has {} lines, but the model has {classes} classes; give one label a line",
            labels.len()
        );
        Ok(labels)
    }
}

/// The size of the one axis that is neither the batch nor of size 1.
fn class_count(dims: &[usize]) -> Option<usize> {
    let item = if dims.len() > 1 { &dims[1..] } else { dims };
    let mut long = item.iter().copied().filter(|&dim| dim != 1);
    long.next().filter(|&classes| classes > 0 && long.next().is_none())
}

/// The softmax of the scores, unless the model has taken it already.
fn probabilities(scores: &[f32]) -> Vec<f32> {
    let sums_to_one = (scores.iter().sum::<f32>() - 1.0).abs() < 0.01;
    if sums_to_one && scores.iter().all(|&score| score >= 0.0) {
        return scores.to_vec();
    }
    let best = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let weights = scores.iter().map(|score| (score - best).exp());
    let total: f32 = weights.clone().sum();
    weights.map(|weight| weight / total).collect()
}
