//! An open device.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use ash::khr::buffer_device_address;
use ash::prelude::VkResult;
use ash::vk;
use gpu_allocator::vulkan::Allocator;
use mnn_core_api::{DeviceInfo, Dispatch, Fingerprint, Limits, Result};
use mnn_gpu::driver::Driver;

use crate::adapter::Adapter;
use crate::capabilities::Capabilities;
use crate::clocks::Clocks;
use crate::error::Check;
use crate::memory::{self, DeviceBuffer};
use crate::pipeline::Pipeline;
use crate::recording::Recording;
use crate::stage::Mapped;
use crate::stream::Submitter;

/// Each hardware queue adds to the time that opening takes.
const MAX_QUEUES: u32 = 4;

/// Some drivers deadlock when devices are created and destroyed at the same time.
static OPENING_OR_CLOSING: Mutex<()> = Mutex::new(());

pub(crate) struct Vulkan {
    pub adapter: Adapter,
    pub capabilities: Capabilities,
    limits: Limits,
    /// Streams take these in turn, and share them when there are more streams.
    pub queues: Vec<Mutex<vk::Queue>>,
    streams: AtomicUsize,
    pub clocks: Clocks,
    /// The calls for buffer addresses, if the kernels take those.
    pub addresses: Option<buffer_device_address::Device>,
    pub allocator: Mutex<Allocator>,
    /// Last, because the allocator frees its blocks through it.
    pub raw: Logical,
}

impl Vulkan {
    pub fn open(adapter: Adapter, capabilities: Capabilities) -> Result<Self> {
        let count = adapter.family.queue_count.min(MAX_QUEUES);
        let raw = {
            let _alone = OPENING_OR_CLOSING.lock().unwrap_or_else(PoisonError::into_inner);
            Logical(capabilities.create_device(&adapter, count)?)
        };
        // SAFETY: the device was created with `count` queues of this family.
        let queue =
            |index| Mutex::new(unsafe { raw.get_device_queue(adapter.family_index, index) });
        let direct = capabilities.shaders.direct;
        Ok(Self {
            limits: adapter.limits(capabilities),
            queues: (0..count).map(queue).collect(),
            streams: AtomicUsize::new(0),
            clocks: Clocks::new(adapter.info.software),
            addresses: direct
                .then(|| buffer_device_address::Device::new(&adapter.instance.raw, &raw)),
            allocator: Mutex::new(memory::allocator(&adapter, &raw, direct)?),
            adapter,
            capabilities,
            raw,
        })
    }

    /// As [`Check::check`], for a call that takes `bytes` of memory.
    pub fn check_allocation<T>(
        &self,
        result: VkResult<T>,
        call: &'static str,
        bytes: usize,
    ) -> Result<T> {
        match result {
            Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY) => {
                Err(self.out_of_memory(bytes))
            }
            other => other.check(call),
        }
    }
}

impl Driver for Vulkan {
    type Memory = DeviceBuffer;
    type Program = Pipeline;
    type Recording = Recording;
    type Stage = Mapped;
    type Stream = Submitter;

    const COMPILES_GROUP_SIZE: bool = true;

    fn device(&self) -> &DeviceInfo {
        &self.adapter.info
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(self: &Arc<Self>, bytes: usize) -> Result<DeviceBuffer> {
        DeviceBuffer::new(self, bytes, vk::BufferUsageFlags::STORAGE_BUFFER)
    }

    fn stage(self: &Arc<Self>, bytes: usize) -> Result<Mapped> {
        Mapped::new(self, bytes)
    }

    unsafe fn compile(
        self: &Arc<Self>,
        dispatch: &Dispatch,
        bindings: usize,
        binary: Option<&[u8]>,
    ) -> Result<Pipeline> {
        // SAFETY: the contract is the same.
        unsafe { Pipeline::new(self, dispatch, bindings, binary.unwrap_or_default()) }
    }

    fn binary(&self, pipeline: &Pipeline) -> Option<Vec<u8>> {
        pipeline.cache_data()
    }

    fn compiler(&self) -> Fingerprint {
        Fingerprint::of(self.adapter.properties.pipeline_cache_uuid)
    }

    fn stream(self: &Arc<Self>) -> Result<Submitter> {
        Submitter::new(self, self.streams.fetch_add(1, Ordering::Relaxed) % self.queues.len())
    }
}

pub(crate) struct Logical(ash::Device);

impl Deref for Logical {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.0
    }
}

impl Drop for Logical {
    fn drop(&mut self) {
        let _alone = OPENING_OR_CLOSING.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: every child keeps the device alive, so none is left, and streams wait when they
        // are dropped.
        unsafe { self.0.destroy_device(None) };
    }
}
