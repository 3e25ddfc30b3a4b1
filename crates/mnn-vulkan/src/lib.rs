//! The Vulkan backend of `mnn-core`, which users enable with its feature `vulkan`.
//!
//! It needs Vulkan 1.1, and loads the driver at run time. The kernels come as SPIR-V from
//! `mnn-shaders`.

mod adapter;
mod capabilities;
mod clocks;
mod commands;
mod device;
mod error;
mod instance;
pub mod interop;
mod library;
mod memory;
mod owned;
mod pipeline;
mod probe;
mod recording;
mod spirv;
mod stage;
mod stopwatch;
mod stream;
mod validation;

use std::sync::Arc;

use mnn_core_api::{Api, Backend, DeviceInfo, Registry, Result};
use mnn_gpu::driver;
use mnn_shaders::Features;

/// The devices that the drivers report, best first.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(adapter::adapters()?.into_iter().map(|adapter| adapter.info).collect())
}

/// Opens the device at `index` of [`devices`], with the creators that run on it.
pub fn open(index: usize) -> Result<(Arc<dyn Backend>, Registry)> {
    open_with(index, |offered| offered)
}

/// As [`open`], with only the shaders that every Vulkan 1.1 device can run.
pub fn open_plain(index: usize) -> Result<(Arc<dyn Backend>, Registry)> {
    open_with(index, |_| Features {
        storage_16bit: false,
        direct: false,
        cooperative_matrix: false,
    })
}

fn open_with(index: usize, used: fn(Features) -> Features) -> Result<(Arc<dyn Backend>, Registry)> {
    let adapter = driver::select(Api::Vulkan, adapter::adapters()?, index)?;
    let mut capabilities = capabilities::Capabilities::of(&adapter)?;
    capabilities.shaders = used(capabilities.shaders);
    let backend = driver::backend(Arc::new(device::Vulkan::open(adapter, capabilities)?));
    let mut registry = Registry::default();
    mnn_gpu::register(&mut registry, library::Shaders::new(capabilities, Arc::clone(&backend)));
    Ok((backend, registry))
}
