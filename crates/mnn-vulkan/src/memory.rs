//! Buffers in the device's own memory.

use std::mem;
use std::sync::{Arc, PoisonError};

use ash::khr::buffer_device_address;
use ash::vk;
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use mnn_core_api::Result;
use mnn_gpu::driver::Driver;

use crate::adapter::Adapter;
use crate::device::Vulkan;
use crate::error::Check;
use crate::owned::Owned;

/// Smaller buffers share blocks of this size, since a device may allow only 4,096 allocations.
const BLOCK_BYTES: u64 = 32 << 20;

pub(crate) fn allocator(
    adapter: &Adapter,
    device: &ash::Device,
    buffer_device_address: bool,
) -> Result<Allocator> {
    Allocator::new(&AllocatorCreateDesc {
        instance: adapter.instance.raw.clone(),
        device: device.clone(),
        physical_device: adapter.handle,
        debug_settings: Default::default(),
        buffer_device_address,
        allocation_sizes: AllocationSizes::new(BLOCK_BYTES, BLOCK_BYTES),
    })
    .check("vkGetPhysicalDeviceMemoryProperties")
}

/// A buffer that can be copied from and to, and the memory that it must be bound to.
pub(crate) fn unbound_buffer(
    device: &Arc<Vulkan>,
    bytes: usize,
    usage: vk::BufferUsageFlags,
) -> Result<(Owned<vk::Buffer>, vk::MemoryRequirements)> {
    let usage = usage | vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
    let info = vk::BufferCreateInfo::default().size(bytes as u64).usage(usage);
    // SAFETY: the buffer is new, and queues keep what their work uses.
    unsafe {
        let created = device.raw.create_buffer(&info, None);
        let buffer = device.check_allocation(created, "vkCreateBuffer", bytes)?;
        Ok((Owned::new(device, Ok(buffer))?, device.raw.get_buffer_memory_requirements(buffer)))
    }
}

pub(crate) struct DeviceBuffer {
    pub buffer: Owned<vk::Buffer>,
    /// Where it starts for the kernels that take addresses, or 0 on a device without them.
    pub address: u64,
    _memory: Lease,
}

impl DeviceBuffer {
    pub fn new(device: &Arc<Vulkan>, bytes: usize, usage: vk::BufferUsageFlags) -> Result<Self> {
        let addressed =
            device.addresses.as_ref().map(|_| vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
        let (buffer, requirements) =
            unbound_buffer(device, bytes, usage | addressed.unwrap_or_default())?;
        let description = AllocationCreateDesc {
            name: "",
            requirements,
            location: MemoryLocation::GpuOnly,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocated =
            device.allocator.lock().unwrap_or_else(PoisonError::into_inner).allocate(&description);
        let allocation = match allocated {
            Err(AllocationError::OutOfMemory) => return Err(device.out_of_memory(bytes)),
            other => other.check("vkAllocateMemory")?,
        };
        let lease = Lease { allocation, device: Arc::clone(device) };
        let memory = &lease.allocation;
        // SAFETY: the allocation meets this buffer's requirements, and stays with it.
        let bound =
            unsafe { device.raw.bind_buffer_memory(*buffer, memory.memory(), memory.offset()) };
        device.check_allocation(bound, "vkBindBufferMemory", bytes)?;
        let info = vk::BufferDeviceAddressInfo::default().buffer(*buffer);
        // SAFETY: the buffer is bound, and was made for this.
        let address = |calls: &buffer_device_address::Device| unsafe {
            calls.get_buffer_device_address(&info)
        };
        Ok(Self { address: device.addresses.as_ref().map_or(0, address), buffer, _memory: lease })
    }
}

/// Goes back to the allocator when dropped.
struct Lease {
    allocation: Allocation,
    device: Arc<Vulkan>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut allocator = self.device.allocator.lock().unwrap_or_else(PoisonError::into_inner);
        // This fails only for another allocator's memory.
        let _ = allocator.free(mem::take(&mut self.allocation));
    }
}
