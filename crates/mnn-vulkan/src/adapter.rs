//! Finds the physical devices, ranks them, and reads their limits.

use std::ffi::CStr;
use std::num::NonZero;

use ash::{amd, khr, nv, vk};
use mnn_core_api::{Api, DeviceInfo, Limits, Region, Result};

use crate::capabilities::Capabilities;
use crate::error::{Check, no_device};
use crate::instance::Instance;

/// Far more than any kernel takes; some drivers report billions.
const MAX_BINDINGS: usize = 16;

/// A physical device that can run the kernels.
pub(crate) struct Adapter {
    pub instance: &'static Instance,
    pub handle: vk::PhysicalDevice,
    pub info: DeviceInfo,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// A queue family that computes. Each of those can copy too.
    pub family_index: u32,
    pub family: vk::QueueFamilyProperties,
    extensions: Vec<vk::ExtensionProperties>,
}

/// Best first, and never none.
pub(crate) fn adapters() -> Result<Vec<Adapter>> {
    let instance = Instance::get()?;
    // SAFETY: the instance is never destroyed.
    let handles = unsafe { instance.raw.enumerate_physical_devices() }
        .map_err(|error| no_device(format!("listing the devices failed: {error}")))?;
    let mut reason = "no driver reports a device with Vulkan 1.1".to_owned();
    let mut adapters = Vec::new();
    for handle in handles {
        match Adapter::new(instance, handle) {
            Ok(adapter) => adapters.extend(adapter),
            Err(error) => reason = error.to_string(),
        }
    }
    if adapters.is_empty() {
        return Err(no_device(reason));
    }
    adapters.sort_by_key(|adapter| match adapter.properties.device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => 0,
        vk::PhysicalDeviceType::INTEGRATED_GPU => 1,
        vk::PhysicalDeviceType::CPU => 3,
        _ => 2,
    });
    adapters.iter_mut().enumerate().for_each(|(index, adapter)| adapter.info.index = index);
    Ok(adapters)
}

impl Adapter {
    fn new(instance: &'static Instance, handle: vk::PhysicalDevice) -> Result<Option<Self>> {
        // SAFETY: the handle came from this instance.
        let (properties, memory, families, extensions) = unsafe {
            (
                instance.raw.get_physical_device_properties(handle),
                instance.raw.get_physical_device_memory_properties(handle),
                instance.raw.get_physical_device_queue_family_properties(handle),
                instance.raw.enumerate_device_extension_properties(handle),
            )
        };
        let computing = (0..).zip(families).filter(|(_, family)| {
            family.queue_flags.contains(vk::QueueFlags::COMPUTE)
                && properties.api_version >= vk::API_VERSION_1_1
        });
        // Kernels that use shared memory take up to 1.6 times as long on NVIDIA's graphics queues.
        let computing = computing
            .min_by_key(|(_, family)| family.queue_flags.contains(vk::QueueFlags::GRAPHICS));
        let Some((family_index, family)) = computing else { return Ok(None) };
        let info = DeviceInfo {
            api: Api::Vulkan,
            index: 0,
            name: text(properties.device_name_as_c_str().ok()),
            driver: format!("version {:#x}", properties.driver_version),
            software: properties.device_type == vk::PhysicalDeviceType::CPU,
        };
        let extensions = extensions.check("vkEnumerateDeviceExtensionProperties")?;
        let mut adapter =
            Self { instance, handle, info, properties, memory, family_index, family, extensions };
        if adapter.has(khr::driver_properties::NAME) {
            let driver: vk::PhysicalDeviceDriverProperties<'_> = adapter.property();
            let (name, version) = (driver.driver_name_as_c_str(), driver.driver_info_as_c_str());
            adapter.info.driver = format!("{} {}", text(name.ok()), text(version.ok()));
        }
        Ok(Some(adapter))
    }

    pub fn has(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|offered| offered.extension_name_as_c_str() == Ok(extension))
    }

    /// A struct of Vulkan 1.1, or of an extension that the device has.
    pub fn property<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut value = T::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut value);
        // SAFETY: the device has Vulkan 1.1, and the chain outlives the call.
        unsafe { self.instance.raw.get_physical_device_properties2(self.handle, &mut chain) };
        value
    }

    /// As [`Adapter::property`].
    pub fn feature<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(&self) -> T {
        let mut value = T::default();
        let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut value);
        // SAFETY: the device has Vulkan 1.1, and the chain outlives the call.
        unsafe { self.instance.raw.get_physical_device_features2(self.handle, &mut chain) };
        value
    }

    pub fn limits(&self, capabilities: Capabilities) -> Limits {
        let limits = &self.properties.limits;
        let heaps = self.memory.memory_heaps_as_slice().iter();
        let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let allocation = self.property::<vk::PhysicalDeviceMaintenance3Properties<'_>>();
        let largest = local.map(|heap| heap.size).max().unwrap_or(0);
        let largest = largest.min(allocation.max_memory_allocation_size);
        let aligned = |bytes: u64| {
            usize::try_from(bytes).unwrap_or(usize::MAX) / Region::ALIGNMENT * Region::ALIGNMENT
        };
        let threads =
            limits.max_compute_work_group_invocations.min(limits.max_compute_work_group_size[0]);
        Limits {
            max_buffer_bytes: aligned(largest),
            max_binding_bytes: aligned(largest.min(limits.max_storage_buffer_range.into())),
            max_bindings: MAX_BINDINGS
                .min(limits.max_per_stage_descriptor_storage_buffers as usize),
            max_group_size: threads as usize,
            max_shared_bytes: limits.max_compute_shared_memory_size as usize,
            max_image_texels: 0,
            compute_units: self.compute_units(),
            half_storage: true,
            // Without it, halves are stored by atomics that read too. Steps that share a storage
            // then run in series, which the validation layer insists on.
            aliased_bindings: capabilities.shaders.storage_16bit,
            unaligned_pixels: true,
        }
    }

    fn compute_units(&self) -> usize {
        if self.has(nv::shader_sm_builtins::NAME) {
            let nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'_> = self.property();
            return nvidia.shader_sm_count as usize;
        }
        if self.has(amd::shader_core_properties::NAME) {
            let amd: vk::PhysicalDeviceShaderCorePropertiesAMD<'_> = self.property();
            let arrays = amd.shader_engine_count * amd.shader_arrays_per_engine_count;
            return (arrays * amd.compute_units_per_shader_array) as usize;
        }
        match self.properties.device_type {
            vk::PhysicalDeviceType::CPU => {
                std::thread::available_parallelism().map_or(1, NonZero::get)
            }
            vk::PhysicalDeviceType::DISCRETE_GPU => 32,
            _ => 8,
        }
    }
}

fn text(name: Option<&CStr>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}
