//! The OpenCL backend of `mnn-core`, which users enable with its feature `opencl`.
//!
//! It needs OpenCL 1.2, and loads the driver at run time. Kernels are compiled from source when a
//! plan first needs them.

mod device;
mod discover;
mod error;
mod image;
pub mod interop;
mod library;
mod recording;
mod stream;

use std::sync::Arc;

use mnn_core_api::{Api, Backend, DeviceInfo, Registry, Result};
use mnn_gpu::driver;

/// The devices that the drivers report, best first.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(discover::devices()?.into_iter().map(|(info, _)| info).collect())
}

/// Opens the device at `index` of [`devices`], with the creators that run on it.
pub fn open(index: usize) -> Result<(Arc<dyn Backend>, Registry)> {
    let (info, device) = driver::select(Api::OpenCl, discover::devices()?, index)?;
    let mut registry = Registry::default();
    mnn_gpu::register(&mut registry, library::Sources::new(&info, device)?);
    Ok((driver::backend(Arc::new(device::OpenCl::open(info, device)?)), registry))
}
