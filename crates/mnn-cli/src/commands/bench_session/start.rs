//! The time to the first result, in processes of their own.

use std::collections::HashMap;
use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use mnn_core::{Model, Tensor};

use super::{Figures, quantile};
use crate::options::Options;

/// The variables that move the caches of NVIDIA's, Mesa's, PoCL's and other drivers.
const DRIVER_CACHES: [&str; 5] = [
    "CUDA_CACHE_PATH",
    "__GL_SHADER_DISK_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "POCL_CACHE_DIR",
    "XDG_CACHE_HOME",
];
const WARM_RUNS: usize = 3;
const FIGURE: &str = "beyond_driver_init_ms";

pub(super) fn measure(figures: &mut Figures) -> Result<()> {
    let (ours, drivers) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let cache = ours.path().join("cache");
    figures.add("start_cold_ms", time_process(&cache, drivers.path())?);
    let (mut warm, mut only_ours) = (Vec::new(), Vec::new());
    for _ in 0..WARM_RUNS {
        warm.push(time_process(&cache, drivers.path())?);
        only_ours.push(time_process(&cache, tempfile::tempdir()?.path())?);
    }
    figures.add("start_warm_ms", quantile(&mut warm, 0.5));
    figures.add("start_warm_without_driver_cache_ms", quantile(&mut only_ours, 0.5));
    figures.add(
        "cache_mib",
        super::memory::mib(cache.metadata().map_or(0, |file| file.len() as usize)),
    );
    Ok(())
}

/// Repeats this process's command with other caches.
fn time_process(cache: &Path, driver_caches: &Path) -> Result<f64> {
    let mut command = Command::new(env::current_exe()?);
    let mut arguments = env::args_os().skip(1).filter(|argument| argument != "--json");
    // The new options go straight after the subcommand, since `--` may come later.
    command.args(arguments.by_ref().take_while(|argument| argument != "bench"));
    command.args(["bench", "--json", "--start-with-cache"]).arg(cache).args(arguments);
    command.envs(DRIVER_CACHES.map(|variable| (variable, driver_caches)));
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "a timed process failed: {}", output.status);
    let figures: HashMap<String, f64> = serde_json::from_slice(&output.stdout)?;
    figures.get(FIGURE).copied().context("a timed process gave no time")
}

/// What such a process does.
pub(super) fn first_result(
    model: &Model,
    inputs: &[Tensor],
    options: &Options,
    cache: &Path,
    started: Instant,
) -> Result<Figures> {
    let opening = Instant::now();
    let runtime = options.runtime_with_cache(Some(cache.to_owned()))?;
    let driver_init = opening.elapsed();
    let mut session = runtime.session(model, &options.config())?;
    session.run(inputs)?;
    let mut figures = Figures::default();
    figures.add(FIGURE, (started.elapsed() - driver_init).as_secs_f64() * 1e3);
    Ok(figures)
}
