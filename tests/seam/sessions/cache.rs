//! The cache file, with a real driver behind it.

use std::fs;

use anyhow::{Result, ensure};
use mnn_core::{Runtime, RuntimeConfig};

use super::{agrees_with_the_cpu, choosing, network, on_device, random};

pub fn kernels_are_compiled_once_and_damage_is_repaired(runtime: &Runtime) -> Result<()> {
    let (folder, model, inputs) = (tempfile::tempdir()?, network(8)?, [random(&[1, 3, 8, 8])]);
    let path = folder.path().join("cache");
    let config = RuntimeConfig { cache_file: Some(path.clone()), ..choosing(runtime.device()) };
    let start = || -> Result<_> {
        let outputs = Runtime::open(&config)?.session(&model, &on_device())?.run(&inputs)?;
        agrees_with_the_cpu(&model, &inputs, &outputs)?;
        Ok(fs::read(&path)?)
    };
    let written = start()?;
    // Saving would change the times of use in it.
    ensure!(start()? == written, "a warm start compiled something");

    let mut flipped = written.clone();
    flipped[written.len() / 2] ^= 1;
    for damaged in [&flipped[..], &written[..written.len() - 1]] {
        fs::write(&path, damaged)?;
        let repaired = start()?;
        ensure!(repaired != damaged && start()? == repaired);
    }
    Ok(())
}
