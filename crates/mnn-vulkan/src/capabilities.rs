//! The optional features that the kernels use, and a logical device that has them enabled.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use mnn_core_api::Result;
use mnn_shaders::Features;

use crate::adapter::Adapter;
use crate::error::Check;

const NVIDIA: u32 = 0x10de;

/// What [`Features::direct`] needs, and what cooperative matrices need beyond that.
const DIRECT_EXTENSIONS: [&CStr; 2] =
    [khr::shader_float16_int8::NAME, khr::buffer_device_address::NAME];
const COOPERATIVE_EXTENSIONS: [&CStr; 3] = [
    khr::cooperative_matrix::NAME,
    khr::vulkan_memory_model::NAME,
    ext::subgroup_size_control::NAME,
];

#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    pub shaders: Features,
    /// Whether a shader can forbid the compiler to assume that values are finite.
    pub preserves_nan: bool,
}

impl Capabilities {
    pub fn of(adapter: &Adapter) -> Result<Self> {
        let storage: vk::PhysicalDevice16BitStorageFeatures<'_> = adapter.feature();
        let storage_16bit = storage.storage_buffer16_bit_access == vk::TRUE;
        let controls = adapter
            .has(khr::shader_float_controls::NAME)
            .then(|| adapter.property::<vk::PhysicalDeviceFloatControlsProperties<'_>>());
        let preserves_nan =
            controls.is_some_and(|it| it.shader_signed_zero_inf_nan_preserve_float32 == vk::TRUE);
        let direct = storage_16bit
            && preserves_nan
            && controls
                .is_some_and(|it| it.shader_signed_zero_inf_nan_preserve_float16 == vk::TRUE)
            && DIRECT_EXTENSIONS.iter().all(|extension| adapter.has(extension))
            && adapter.feature::<vk::PhysicalDeviceShaderFloat16Int8Features<'_>>().shader_float16
                == vk::TRUE
            && adapter
                .feature::<vk::PhysicalDeviceBufferDeviceAddressFeatures<'_>>()
                .buffer_device_address
                == vk::TRUE;
        let cooperative_matrix = direct && has_nvidia_matrices(adapter)?;
        Ok(Self { shaders: Features { storage_16bit, direct, cooperative_matrix }, preserves_nan })
    }

    pub fn has_cooperative_matrices(self) -> bool {
        self.shaders.cooperative_matrix
    }

    pub fn create_device(self, adapter: &Adapter, queues: u32) -> Result<ash::Device> {
        let priorities = vec![1.0; queues as usize];
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(adapter.family_index)
            .queue_priorities(&priorities)];
        let mut storage = vk::PhysicalDevice16BitStorageFeatures::default()
            .storage_buffer16_bit_access(self.shaders.storage_16bit);
        let mut info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut storage);
        let mut extensions = vec![khr::portability_subset::NAME, khr::shader_float_controls::NAME];
        extensions.retain(|extension| adapter.has(extension));

        let mut halves =
            vk::PhysicalDeviceShaderFloat16Int8Features::default().shader_float16(true);
        let mut addresses =
            vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
        if self.shaders.direct {
            extensions.extend(DIRECT_EXTENSIONS);
            info = info.push_next(&mut halves).push_next(&mut addresses);
        }

        let mut matrices =
            vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
        let mut memory_model =
            vk::PhysicalDeviceVulkanMemoryModelFeatures::default().vulkan_memory_model(true);
        let mut subgroups =
            vk::PhysicalDeviceSubgroupSizeControlFeatures::default().compute_full_subgroups(true);
        if self.has_cooperative_matrices() {
            let offered: vk::PhysicalDeviceVulkanMemoryModelFeatures<'_> = adapter.feature();
            memory_model.vulkan_memory_model_device_scope =
                offered.vulkan_memory_model_device_scope;
            extensions.extend(COOPERATIVE_EXTENSIONS);
            info = info.push_next(&mut matrices);
            info = info.push_next(&mut memory_model).push_next(&mut subgroups);
        }

        let extensions: Vec<_> = extensions.into_iter().map(CStr::as_ptr).collect();
        let info = info.enabled_extension_names(&extensions);
        // SAFETY: the adapter offers all of this, and all that `info` points to outlives the call.
        unsafe { adapter.instance.raw.create_device(adapter.handle, &info, None) }
            .check("vkCreateDevice")
    }
}

/// The kernels fill matrices element by element, and only NVIDIA's order of elements is known.
fn has_nvidia_matrices(adapter: &Adapter) -> Result<bool> {
    let usable = adapter.properties.vendor_id == NVIDIA
        && COOPERATIVE_EXTENSIONS.iter().all(|extension| adapter.has(extension))
        && adapter.property::<vk::PhysicalDeviceDriverProperties<'_>>().driver_id
            == vk::DriverId::NVIDIA_PROPRIETARY
        && adapter.property::<vk::PhysicalDeviceSubgroupProperties<'_>>().subgroup_size == 32
        && adapter
            .feature::<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'_>>()
            .cooperative_matrix
            == vk::TRUE;
    if !usable {
        return Ok(false);
    }
    let instance = adapter.instance;
    let extension = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
    // SAFETY: the device has the extension.
    let shapes =
        unsafe { extension.get_physical_device_cooperative_matrix_properties(adapter.handle) }
            .check("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")?;
    let (half, float) = (vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32);
    Ok(shapes.iter().any(|shape| {
        (shape.m_size, shape.n_size, shape.k_size, shape.scope)
            == (16, 8, 16, vk::ScopeKHR::SUBGROUP)
            && [shape.a_type, shape.b_type, shape.c_type, shape.result_type]
                == [half, half, float, float]
    }))
}
