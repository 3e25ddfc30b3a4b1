//! Launches as one command buffer that can be submitted again and again.

use std::slice;
use std::sync::Arc;

use ash::vk;
use mnn_core_api::{Region, Result};
use mnn_gpu::driver::{Driver, Launch};

use crate::commands::{CommandBuffer, User, barrier};
use crate::device::Vulkan;
use crate::error::Check;
use crate::memory::DeviceBuffer;
use crate::owned::Owned;
use crate::pipeline::{Pushed, descriptor_types};

/// The largest uniform block that every device takes.
const MAX_PARAMS_BYTES: usize = 16 << 10;

pub(crate) struct Recording {
    pub commands: CommandBuffer,
    _descriptors: Owned<vk::DescriptorPool>,
    /// All parameter blocks, in the device's own memory.
    pub params: DeviceBuffer,
}

impl Recording {
    /// Returns the recording, and what `params` must hold before it runs.
    ///
    /// # Safety
    ///
    /// As for [`Stream::record`](mnn_gpu::driver::Stream::record).
    pub unsafe fn new(
        device: &Arc<Vulkan>,
        launches: &[Launch<'_, Vulkan>],
    ) -> Result<(Self, Vec<u8>)> {
        let mut bytes = Vec::new();
        let mut blocks = Vec::with_capacity(launches.len());
        for params in launches.iter().map(|launch| launch.dispatch.params()) {
            if params.len() > MAX_PARAMS_BYTES {
                return Err(device.foreign("more than 16 KiB of parameters"));
            }
            let start = bytes.len();
            bytes.extend_from_slice(params);
            bytes.resize(start + params.len().max(1).next_multiple_of(Region::ALIGNMENT), 0);
            blocks.push((start, bytes.len() - start));
        }
        let params =
            DeviceBuffer::new(device, bytes.len().max(1), vk::BufferUsageFlags::UNIFORM_BUFFER)?;

        let descriptors = descriptor_pool(device, launches)?;
        let [max_x, max_y, _] = device.adapter.properties.limits.max_compute_work_group_count;
        let mut prepared = Vec::with_capacity(launches.len());
        for ((launch, block), level) in launches.iter().zip(blocks).zip(levels(launches)) {
            let grid = fold(launch.dispatch.groups(), max_x);
            if grid[1] > max_y {
                return Err(device.foreign("more groups than the device can launch"));
            }
            let set = descriptor_set(&descriptors, launch, buffer_info(&params, block))?;
            prepared.push((level, launch, set, grid));
        }
        prepared.sort_by_key(|(level, ..)| *level);

        let mut commands = CommandBuffer::new(device)?;
        let (point, stage) = (vk::PipelineBindPoint::COMPUTE, vk::ShaderStageFlags::COMPUTE);
        // SAFETY: the buffer is new, each set has its pipeline's layout, and the caller vouches for
        // the kernels.
        unsafe {
            commands.record(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE, |raw, commands| {
                for level in prepared.chunk_by(|a, b| a.0 == b.0) {
                    let earlier = if level[0].0 == 0 { User::Queue } else { User::Kernels };
                    barrier(raw, commands, earlier, User::Kernels);
                    for &(_, launch, set, [x, y]) in level {
                        let (layout, pushed) = (*launch.program.layout, pushed(launch));
                        raw.cmd_bind_pipeline(commands, point, *launch.program.pipeline);
                        raw.cmd_bind_descriptor_sets(commands, point, layout, 0, &[set], &[]);
                        raw.cmd_push_constants(
                            commands,
                            layout,
                            stage,
                            0,
                            bytemuck::bytes_of(&pushed),
                        );
                        raw.cmd_dispatch(commands, x, y, 1);
                    }
                }
            })?;
        }
        Ok((Self { commands, _descriptors: descriptors, params }, bytes))
    }
}

fn pushed(launch: &Launch<'_, Vulkan>) -> Pushed {
    let mut pushed = Pushed::default();
    pushed[0] = bytemuck::cast([launch.dispatch.groups(), 0]);
    for (address, (range, _)) in pushed[1..].iter_mut().zip(&launch.bindings) {
        *address = range.memory.address + range.offset as u64;
    }
    pushed
}

/// The length of the longest chain that each launch waits for. Launches of one level are
/// independent, so running level by level takes the fewest barriers.
fn levels(launches: &[Launch<'_, Vulkan>]) -> Vec<usize> {
    let mut levels: Vec<usize> = Vec::with_capacity(launches.len());
    for launch in launches {
        levels.push(launch.after.iter().map(|&earlier| levels[earlier] + 1).max().unwrap_or(0));
    }
    levels
}

/// A grid of at least `groups` groups, in rows of at most `max_x`.
fn fold(groups: u32, max_x: u32) -> [u32; 2] {
    let rows = groups.div_ceil(max_x);
    [groups.div_ceil(rows), rows]
}

fn buffer_info(buffer: &DeviceBuffer, (offset, size): (usize, usize)) -> vk::DescriptorBufferInfo {
    vk::DescriptorBufferInfo { buffer: *buffer.buffer, offset: offset as u64, range: size as u64 }
}

fn descriptor_pool(
    device: &Arc<Vulkan>,
    launches: &[Launch<'_, Vulkan>],
) -> Result<Owned<vk::DescriptorPool>> {
    let sets = launches.len().max(1) as u32;
    let buffers = launches.iter().map(|launch| launch.bindings.len()).sum::<usize>().max(1) as u32;
    let sizes =
        [(vk::DescriptorType::STORAGE_BUFFER, buffers), (vk::DescriptorType::UNIFORM_BUFFER, sets)]
            .map(|(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(sets).pool_sizes(&sizes);
    // SAFETY: the pool is new, and lives as long as its recording.
    unsafe { Owned::new(device, device.raw.create_descriptor_pool(&info, None)) }
}

fn descriptor_set(
    pool: &Owned<vk::DescriptorPool>,
    launch: &Launch<'_, Vulkan>,
    params: vk::DescriptorBufferInfo,
) -> Result<vk::DescriptorSet> {
    let layouts = [*launch.program.set_layout];
    let info =
        vk::DescriptorSetAllocateInfo::default().descriptor_pool(**pool).set_layouts(&layouts);
    // SAFETY: no other thread has the pool yet.
    let set = unsafe { pool.device.raw.allocate_descriptor_sets(&info) }
        .check("vkAllocateDescriptorSets")?[0];

    let ranges = launch.bindings.iter().map(|(range, _)| range);
    let buffers = ranges.map(|range| buffer_info(range.memory, (range.offset, range.size)));
    let buffers: Vec<_> = buffers.chain([params]).collect();
    let write = |((binding, kind), buffer)| {
        vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(binding)
            .descriptor_type(kind)
            .buffer_info(slice::from_ref(buffer))
    };
    let writes: Vec<_> = descriptor_types(launch.bindings.len()).zip(&buffers).map(write).collect();
    // SAFETY: the set is unused, and each range lies within its buffer.
    unsafe { pool.device.raw.update_descriptor_sets(&writes, &[]) };
    Ok(set)
}
