//! The OpenCL objects behind a runtime, for the application's own commands.

use std::sync::Arc;

use mnn_core_api::{Api, Backend, Region, Result};
use mnn_gpu::driver;
pub use opencl3;
use opencl3::memory::ClMem;
use opencl3::types::{cl_context, cl_device_id, cl_mem};

use crate::device::OpenCl;

/// The handles of an open device. They stay valid while this or the runtime lives, and are not the
/// caller's to release.
#[derive(Clone)]
pub struct Handles(Arc<OpenCl>);

impl Handles {
    /// Fails unless `backend` is an OpenCL one.
    pub fn of(backend: &Arc<dyn Backend>) -> Result<Self> {
        driver::driver(Api::OpenCl, &**backend).map(Self)
    }

    /// The context, in which the application makes queues of its own.
    pub fn context(&self) -> cl_context {
        self.0.context.get()
    }

    /// The context's one device.
    pub fn device(&self) -> cl_device_id {
        self.0.context.default_device()
    }

    /// The buffer that `region` lies in, at `region.offset`. It is valid while the region lives.
    pub fn buffer(&self, region: &Region) -> Result<cl_mem> {
        driver::allocation(&self.0, region).map(ClMem::get)
    }
}
