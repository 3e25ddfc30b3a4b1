//! The Vulkan objects behind a runtime, for the application's own commands.

use std::sync::{Arc, PoisonError};

pub use ash;
use ash::vk;
use mnn_core_api::{Api, Backend, Region, Result};
use mnn_gpu::driver;

use crate::device::Vulkan;

/// The handles of an open device. They stay valid while this or the runtime lives, and are not the
/// caller's to destroy.
#[derive(Clone)]
pub struct Handles(Arc<Vulkan>);

impl Handles {
    /// Fails unless `backend` is a Vulkan one.
    pub fn of(backend: &Arc<dyn Backend>) -> Result<Self> {
        driver::driver(Api::Vulkan, &**backend).map(Self)
    }

    /// The instance.
    pub fn instance(&self) -> &ash::Instance {
        &self.0.adapter.instance.raw
    }

    /// The physical device.
    pub fn physical_device(&self) -> vk::PhysicalDevice {
        self.0.adapter.handle
    }

    /// The logical device.
    pub fn device(&self) -> &ash::Device {
        &self.0.raw
    }

    /// The family of all its queues, which owns every buffer.
    pub fn queue_family(&self) -> u32 {
        self.0.adapter.family_index
    }

    /// Lends a queue to submit to. Sessions that share it block meanwhile, so `submit` must not use
    /// one, and should leave waiting until afterwards.
    pub fn with_queue<T>(&self, submit: impl FnOnce(vk::Queue) -> T) -> T {
        let queue = self.0.queues[0].lock().unwrap_or_else(PoisonError::into_inner);
        submit(*queue)
    }

    /// The buffer that `region` lies in, at `region.offset`. It is valid while the region lives, as
    /// a storage buffer and for transfers.
    pub fn buffer(&self, region: &Region) -> Result<vk::Buffer> {
        driver::allocation(&self.0, region).map(|memory| *memory.buffer)
    }
}
