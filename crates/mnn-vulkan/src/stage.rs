//! Mapped host memory, with the command buffer and fence of its copies.

use std::ptr;
use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use mnn_core_api::Result;
use mnn_gpu::driver::{Driver, Range, Stage};

use crate::commands::{CommandBuffer, Fence, User, barrier};
use crate::device::Vulkan;
use crate::error::Check;
use crate::memory::unbound_buffer;
use crate::owned::Owned;
use crate::validation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Upload,
    Download,
}

/// Has an allocation of its own, because `gpu-allocator` takes only coherent memory, which on many
/// phones is uncached and very slow to read.
pub(crate) struct Mapped {
    pub fence: Fence,
    commands: CommandBuffer,
    buffer: Owned<vk::Buffer>,
    memory: Owned<vk::DeviceMemory>,
    address: *mut u8,
    len: usize,
    coherent: bool,
    /// Whether the host's caches may hide what the device wrote.
    stale: bool,
}

// SAFETY: this value alone uses the mapping, which belongs to no thread.
unsafe impl Send for Mapped {}

impl Mapped {
    pub fn new(device: &Arc<Vulkan>, len: usize) -> Result<Self> {
        let (buffer, requirements) = unbound_buffer(device, len, vk::BufferUsageFlags::empty())?;
        let types = (0..).zip(device.adapter.memory.memory_types_as_slice());
        let (index, flags) = types
            .map(|(index, kind)| (index, kind.property_flags))
            .filter(|(index, _)| requirements.memory_type_bits >> index & 1 == 1)
            .filter(|(_, flags)| flags.contains(Flags::HOST_VISIBLE))
            .min_by_key(|(_, flags)| {
                [Flags::HOST_CACHED, Flags::HOST_COHERENT].map(|f| !flags.contains(f))
            })
            .ok_or_else(|| device.out_of_memory(len))?;
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(index);

        let raw = &device.raw;
        // SAFETY: the memory is new, visible to the host, and meets the buffer's requirements.
        let (memory, address) = unsafe {
            let memory = device.check_allocation(
                raw.allocate_memory(&info, None),
                "vkAllocateMemory",
                len,
            )?;
            let memory = Owned::new(device, Ok(memory))?;
            raw.bind_buffer_memory(*buffer, *memory, 0).check("vkBindBufferMemory")?;
            let mapped = raw.map_memory(*memory, 0, vk::WHOLE_SIZE, Default::default());
            (memory, mapped.check("vkMapMemory")?.cast())
        };
        let (fence, commands) = (Fence::new(device)?, CommandBuffer::new(device)?);
        // Flushing coherent memory is harmless, and lets the layer check those calls on any device.
        let coherent = flags.contains(Flags::HOST_COHERENT) && !validation::is_requested();
        Ok(Self { fence, commands, buffer, memory, address, len, coherent, stale: false })
    }

    /// Records a copy between the head of this memory and `range`, after all earlier work.
    ///
    /// # Safety
    ///
    /// The last copy has finished, and the range is no longer than this memory.
    pub unsafe fn prepare(
        &mut self,
        direction: Direction,
        range: Range<'_, Vulkan>,
    ) -> Result<vk::CommandBuffer> {
        if !self.coherent && direction == Direction::Upload {
            // SAFETY: the whole memory is mapped.
            unsafe { self.memory.device.raw.flush_mapped_memory_ranges(&self.whole()) }
                .check("vkFlushMappedMemoryRanges")?;
        }
        self.stale = !self.coherent && direction == Direction::Download;
        let (host, device) = (*self.buffer, *range.memory.buffer);
        let (offset, copy) =
            (range.offset as u64, vk::BufferCopy::default().size(range.size as u64));
        // SAFETY: the command buffer is idle, and both ends hold the copy.
        unsafe {
            self.commands.record(
                vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT,
                |raw, commands| {
                    barrier(raw, commands, User::Queue, User::Copies);
                    if direction == Direction::Upload {
                        raw.cmd_copy_buffer(commands, host, device, &[copy.dst_offset(offset)]);
                    } else {
                        raw.cmd_copy_buffer(commands, device, host, &[copy.src_offset(offset)]);
                        barrier(raw, commands, User::Copies, User::Host);
                    }
                },
            )?;
        }
        Ok(self.commands.handle)
    }

    fn whole(&self) -> [vk::MappedMemoryRange<'static>; 1] {
        [vk::MappedMemoryRange::default().memory(*self.memory).size(vk::WHOLE_SIZE)]
    }
}

impl Stage for Mapped {
    fn finish(&mut self) -> Result<()> {
        self.fence.wait()?;
        if std::mem::take(&mut self.stale) {
            // SAFETY: the whole memory is mapped.
            unsafe { self.memory.device.raw.invalidate_mapped_memory_ranges(&self.whole()) }
                .check("vkInvalidateMappedMemoryRanges")?;
        }
        self.memory.device.adapter.instance.check_messages()
    }

    fn bytes(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.address, self.len)
    }
}
