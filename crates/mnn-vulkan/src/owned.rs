//! Handles that destroy themselves.

use std::ops::Deref;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use mnn_core_api::Result;

use crate::device::Vulkan;
use crate::error::Check;

/// A child of a device, which it keeps alive.
pub(crate) struct Owned<H: Child> {
    handle: H,
    pub device: Arc<Vulkan>,
}

impl<H: Child> Owned<H> {
    /// Takes the result of the call that creates an `H`.
    ///
    /// # Safety
    ///
    /// The handle is `device`'s, has no other owner, and is out of use when this is dropped.
    pub unsafe fn new(device: &Arc<Vulkan>, created: VkResult<H>) -> Result<Self> {
        Ok(Self { handle: created.check(H::CREATE)?, device: Arc::clone(device) })
    }
}

impl<H: Child> Deref for Owned<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.handle
    }
}

impl<H: Child> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: whoever called `new` vouched for it.
        unsafe { self.handle.destroy(&self.device.raw) }
    }
}

pub(crate) trait Child: Copy {
    /// The call that makes one.
    const CREATE: &'static str;

    /// # Safety
    ///
    /// The handle is `device`'s, and is out of use for good.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! children {
    ($($handle:ident: $create:literal, $destroy:ident;)*) => {$(
        impl Child for vk::$handle {
            const CREATE: &'static str = $create;

            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: the contract is the same.
                unsafe { device.$destroy(self, None) }
            }
        }
    )*};
}

children! {
    Buffer: "vkCreateBuffer", destroy_buffer;
    CommandPool: "vkCreateCommandPool", destroy_command_pool;
    DescriptorPool: "vkCreateDescriptorPool", destroy_descriptor_pool;
    DescriptorSetLayout: "vkCreateDescriptorSetLayout", destroy_descriptor_set_layout;
    DeviceMemory: "vkAllocateMemory", free_memory;
    Fence: "vkCreateFence", destroy_fence;
    Pipeline: "vkCreateComputePipelines", destroy_pipeline;
    PipelineCache: "vkCreatePipelineCache", destroy_pipeline_cache;
    PipelineLayout: "vkCreatePipelineLayout", destroy_pipeline_layout;
    QueryPool: "vkCreateQueryPool", destroy_query_pool;
    ShaderModule: "vkCreateShaderModule", destroy_shader_module;
}
