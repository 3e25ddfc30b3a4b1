//! The CUDA backend of `mnn-core`, which users enable with its feature `cuda`.
//!
//! Building it needs `nvcc`. Running it needs only NVIDIA's driver, which is loaded at run time,
//! and a GPU of compute capability 7.5 or later.

mod context;
mod device;
mod discover;
mod error;
mod graph;
pub mod interop;
mod library;
mod module;
mod ptx;
mod stream;

use std::sync::Arc;

use mnn_core_api::{Api, Backend, DeviceInfo, Registry, Result};
use mnn_gpu::driver;

/// The devices that the driver reports, best first.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(discover::adapters()?.into_iter().map(|adapter| adapter.info).collect())
}

/// Opens the device at `index` of [`devices`], with the creators that run on it.
pub fn open(index: usize) -> Result<(Arc<dyn Backend>, Registry)> {
    let adapter = driver::select(Api::Cuda, discover::adapters()?, index)?;
    let mut registry = Registry::default();
    mnn_gpu::register(&mut registry, library::Modules { architecture: adapter.architecture });
    let device = device::Cuda::open(adapter)?;
    // Failing now, rather than in a session, lets the caller go on to another device.
    if let Some(kernel) = library::trial_kernel(device.adapter.driver_version) {
        module::Module::load(&device, &kernel)?;
    }
    Ok((driver::backend(Arc::new(device)), registry))
}
