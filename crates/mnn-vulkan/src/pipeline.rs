//! A kernel, compiled for one group size.

use std::sync::Arc;

use ash::vk;
use mnn_core_api::{Api, Code, Dispatch, Error, Result};
use mnn_gpu::driver::Driver;

use crate::device::Vulkan;
use crate::owned::Owned;
use crate::spirv;

pub(crate) struct Pipeline {
    pub pipeline: Owned<vk::Pipeline>,
    pub layout: Owned<vk::PipelineLayout>,
    pub set_layout: Owned<vk::DescriptorSetLayout>,
    /// Holds this pipeline alone, so that its data serves any model that uses the kernel.
    cache: Owned<vk::PipelineCache>,
}

/// The push constants: the number of groups, then the address of each of the first eight bindings.
pub(crate) type Pushed = [u64; 9];

/// The kind of descriptor at each binding: the buffers, then the parameter block.
pub(crate) fn descriptor_types(buffers: usize) -> impl Iterator<Item = (u32, vk::DescriptorType)> {
    let storage = std::iter::repeat_n(vk::DescriptorType::STORAGE_BUFFER, buffers);
    (0..).zip(storage.chain([vk::DescriptorType::UNIFORM_BUFFER]))
}

impl Pipeline {
    /// # Safety
    ///
    /// `cache_data` is what [`Pipeline::cache_data`] gave, or empty.
    pub unsafe fn new(
        device: &Arc<Vulkan>,
        dispatch: &Dispatch,
        buffers: usize,
        cache_data: &[u8],
    ) -> Result<Self> {
        let words = match dispatch.kernel().code() {
            Code::SpirV(words) if spirv::has_header(&words) => words,
            _ => return Err(device.foreign("a kernel that is not SPIR-V")),
        };
        let refused = |error: vk::Result| Error::Compile {
            api: Api::Vulkan,
            kernel: dispatch.kernel().name().into(),
            log: error.to_string(),
        };
        let (set_layout, layout) = layouts(device, buffers)?;
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: whoever made the dispatch vouches for the code, and a pipeline does not need its
        // module once it exists.
        let module = unsafe {
            Owned::new(device, Ok(device.raw.create_shader_module(&info, None).map_err(refused)?))?
        };

        let group_size = dispatch.group_size().to_ne_bytes();
        let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&group_size);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(*module)
            .name(c"main")
            .specialization_info(&constants);
        if device.capabilities.has_cooperative_matrices()
            && spirv::uses_cooperative_matrices(&words)
        {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
        let info = vk::PipelineCacheCreateInfo::default().initial_data(cache_data);
        // SAFETY: the caller vouches for the data, and nothing but this call uses the cache.
        let cache = unsafe { Owned::new(device, device.raw.create_pipeline_cache(&info, None))? };
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(*layout)];
        // SAFETY: all that `info` points to outlives the call, and recordings keep their pipelines.
        let pipeline = unsafe {
            let created = device.raw.create_compute_pipelines(*cache, &info, None);
            Owned::new(device, Ok(created.map_err(|(_, error)| refused(error))?[0]))?
        };
        Ok(Self { pipeline, layout, set_layout, cache })
    }

    pub fn cache_data(&self) -> Option<Vec<u8>> {
        // SAFETY: the cache is this device's, and nothing changes it any more.
        unsafe { self.cache.device.raw.get_pipeline_cache_data(*self.cache) }.ok()
    }
}

fn layouts(
    device: &Arc<Vulkan>,
    buffers: usize,
) -> Result<(Owned<vk::DescriptorSetLayout>, Owned<vk::PipelineLayout>)> {
    let stage_flags = vk::ShaderStageFlags::COMPUTE;
    let binding = |(binding, kind)| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(binding)
            .descriptor_type(kind)
            .descriptor_count(1)
            .stage_flags(stage_flags)
    };
    let bindings: Vec<_> = descriptor_types(buffers).map(binding).collect();
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    // SAFETY: the layout is new, and lives as long as its pipeline.
    let set = unsafe { Owned::new(device, device.raw.create_descriptor_set_layout(&info, None))? };

    let size = size_of::<Pushed>() as u32;
    let (sets, pushed) = ([*set], [vk::PushConstantRange { stage_flags, offset: 0, size }]);
    let info =
        vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&pushed);
    // SAFETY: as above.
    Ok((set, unsafe { Owned::new(device, device.raw.create_pipeline_layout(&info, None))? }))
}
