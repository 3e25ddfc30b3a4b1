//! From the command line to a model.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mnn_core::graph::Summary;
use mnn_core::{LoadOptions, Model};

#[derive(clap::Args)]
pub struct Weights {
    /// The file of external weights [default: MODEL.weight]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
}

impl Weights {
    /// The model, which must have its own weights.
    pub fn load(&self, path: &Path) -> Result<Model> {
        self.load_with(path, false)
    }

    /// The model, with random weights if it is a benchmark graph.
    pub fn load_or_invent(&self, path: &Path) -> Result<Model> {
        self.load_with(path, true)
    }

    /// What the file holds, whether or not it can run.
    pub fn summarise(&self, path: &Path) -> Result<Summary> {
        Summary::load(path, &self.options(true)).with_context(|| format!("cannot load {path:?}"))
    }

    fn load_with(&self, path: &Path, invent_weights: bool) -> Result<Model> {
        let model = Model::load_with(path, &self.options(invent_weights));
        model.with_context(|| format!("cannot load {path:?}"))
    }

    fn options(&self, invent_weights: bool) -> LoadOptions {
        LoadOptions { weight_file: self.weights.clone(), invent_weights, ..Default::default() }
    }
}
