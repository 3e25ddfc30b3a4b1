//! The options that choose a device and configure a session on it.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use clap::ValueEnum;
use mnn_core::{Api, Config, ProgressCallback, Runtime, RuntimeConfig, Tuning};
use serde::Serialize;

use crate::terminal::{self, escape};

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct Options {
    /// `auto` takes the best real GPU, else the CPU [default: auto]
    #[arg(long)]
    backend: Option<Backend>,
    /// The index within the backend, as `mnn devices` lists it [default: the best]
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// How tensors and weights are stored; sums are always f32
    #[arg(long, default_value = "f32")]
    precision: Precision,
    /// How hard to search for the fastest kernels; `none` uses cached results, else rules
    #[arg(long, default_value = "none")]
    tune: Tune,
    /// What OpenCL kernels read tensors through
    #[arg(long, default_value = "buffer")]
    opencl_memory: OpenClMemory,
    /// Fail rather than run any op on the CPU backend
    #[arg(long)]
    no_fallback: bool,
    /// Run every op by itself
    #[arg(long)]
    no_fusion: bool,
    /// Where tuning results and compiled kernels are kept [default: in the user's cache folder]
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    /// Neither read nor write a cache
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Threads of the CPU backend [default: one per core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<usize>,
    /// The most device memory for weights and tensors
    #[arg(long, value_name = "BYTES")]
    memory_limit: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    Auto,
    Cuda,
    Opencl,
    Vulkan,
    Cpu,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    F16,
}

#[derive(Clone, Copy, Debug, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Tune {
    None,
    Fast,
    Normal,
    Wide,
    Heavy,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OpenClMemory {
    Buffer,
    Image,
}

fn threads(text: &str) -> Result<usize, String> {
    const MOST: usize = 1024;
    let count = text.parse().map(NonZeroUsize::get).ok().filter(|&count| count <= MOST);
    count.ok_or_else(|| format!("expected 1 to {MOST}"))
}

/// What ran, as every report says.
#[derive(Clone, Serialize)]
pub struct Setting {
    backend: String,
    device: String,
    precision: String,
    tuning: Tune,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}), {}", self.backend, escape(&self.device), self.precision)
    }
}

impl Options {
    pub fn names_backend(&self) -> bool {
        self.backend.is_some()
    }

    pub fn runtime(&self) -> Result<Runtime> {
        let usual_cache = || Some(dirs::cache_dir()?.join("mnn").join("cache.bin"));
        self.runtime_with_cache(self.cache.clone().or_else(usual_cache).filter(|_| !self.no_cache))
    }

    pub fn runtime_with_cache(&self, cache_file: Option<PathBuf>) -> Result<Runtime> {
        let api = match self.backend.unwrap_or(Backend::Auto) {
            Backend::Auto => None,
            Backend::Cuda => Some(Api::Cuda),
            Backend::Opencl => Some(Api::OpenCl),
            Backend::Vulkan => Some(Api::Vulkan),
            Backend::Cpu => Some(Api::Cpu),
        };
        let config = RuntimeConfig { api, device: self.device, threads: self.threads, cache_file };
        Ok(Runtime::open(&config)?)
    }

    /// The CPU backend, against which results are checked.
    pub fn reference(&self) -> Result<Runtime> {
        let api = Some(Api::Cpu);
        Ok(Runtime::open(&RuntimeConfig { api, threads: self.threads, ..Default::default() })?)
    }

    /// The session's settings, with a progress bar for tuning.
    pub fn config(&self) -> Config {
        Config {
            precision: match self.precision {
                Precision::F32 => mnn_core::Precision::F32,
                Precision::F16 => mnn_core::Precision::F16,
            },
            tuning: match self.tune {
                Tune::None => Tuning::None,
                Tune::Fast => Tuning::Fast,
                Tune::Normal => Tuning::Normal,
                Tune::Wide => Tuning::Wide,
                Tune::Heavy => Tuning::Heavy,
            },
            images: self.opencl_memory == OpenClMemory::Image,
            fallback: !self.no_fallback,
            fusion: !self.no_fusion,
            memory_limit: self.memory_limit,
            progress: Some(tuning_bar()),
            ..Config::default()
        }
    }

    pub fn setting(&self, runtime: &Runtime) -> Setting {
        Setting {
            backend: runtime.device().api.to_string(),
            device: runtime.device().name.clone(),
            precision: self.config().precision.to_string(),
            tuning: self.tune,
        }
    }
}

fn tuning_bar() -> ProgressCallback {
    let shown = Mutex::new(None);
    ProgressCallback::new(move |progress| {
        let mut shown = shown.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = shown.get_or_insert_with(|| terminal::progress_bar("Tuning", progress.total));
        bar.set_position(progress.done as u64);
        bar.set_message(escape(progress.node));
        shown.take_if(|_| progress.done == progress.total);
        ControlFlow::Continue(())
    })
}
