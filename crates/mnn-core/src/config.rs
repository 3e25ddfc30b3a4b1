//! The settings of runtimes and sessions.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use mnn_core_api::{Api, Precision, Tuning};

use crate::Preprocess;

/// Which device a [`Runtime`](crate::Runtime) opens, and what its sessions share.
#[derive(Clone, Debug, Default)]
pub struct RuntimeConfig {
    /// `None` takes the best real GPU, else the CPU backend, and never a software GPU driver.
    pub api: Option<Api>,
    /// The device's [`index`](crate::DeviceInfo::index) within the API. `None` takes the best.
    pub device: Option<usize>,
    /// The threads of the CPU backend. `None` takes one per core.
    pub threads: Option<usize>,
    /// Where tuning results and compiled kernels are kept between processes. Without it, nothing is
    /// written to disk. Damage is detected, but the file holds code: keep it where only those whom
    /// you trust can write.
    pub cache_file: Option<PathBuf>,
}

/// How a [`Session`](crate::Session) plans and runs a model.
#[derive(Clone, Debug)]
pub struct Config {
    /// How float tensors and weights are stored on the device.
    pub precision: Precision,
    /// How hard to search for the fastest kernels at each new input size.
    pub tuning: Tuning,
    /// The tensors to compute, which may be intermediate ones. Empty means the model's outputs.
    pub outputs: Vec<String>,
    /// What the device does to image inputs, by their names, before the model sees them.
    pub preprocess: BTreeMap<String, Preprocess>,
    /// Whether OpenCL kernels read through image objects where they can.
    pub images: bool,
    /// Whether a node that the device declines may run on the CPU backend. On by default.
    pub fallback: bool,
    /// The most device memory, in bytes, for the session's weights and tensors.
    pub memory_limit: Option<usize>,
    /// Told how tuning advances.
    pub progress: Option<ProgressCallback>,
    /// Whether neighbouring nodes are merged. On by default; turn it off to debug.
    pub fusion: bool,
    /// Fills the arena with NaN before each run, to expose reads of memory that nothing wrote.
    pub poison: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            precision: Precision::default(),
            tuning: Tuning::default(),
            outputs: Vec::new(),
            preprocess: BTreeMap::new(),
            images: false,
            fallback: true,
            memory_limit: None,
            progress: None,
            fusion: true,
            poison: false,
        }
    }
}

/// How far the tuning of one input size has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The problems that are tuned.
    pub done: usize,
    /// The problems that need tuning. The last report has `done == total`.
    pub total: usize,
    /// The node that is tuned next, or an empty name in the last report.
    pub node: &'a str,
}

type Callback = dyn Fn(Progress<'_>) -> ControlFlow<()> + Send + Sync;

/// A function that follows tuning and can cancel it.
#[derive(Clone)]
pub struct ProgressCallback(pub(crate) Arc<Callback>);

impl ProgressCallback {
    /// If `callback` breaks, the results so far are kept and the other nodes are chosen by rule.
    pub fn new(callback: impl Fn(Progress<'_>) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }
}

impl fmt::Debug for ProgressCallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ProgressCallback")
    }
}
