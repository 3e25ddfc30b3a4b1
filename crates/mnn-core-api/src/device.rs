//! What a device is and what it can do.

use std::fmt;

use crate::DataType;

/// The interface through which a device is driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// NVIDIA's driver API.
    Cuda,
    /// OpenCL 1.2 or later.
    OpenCl,
    /// Vulkan 1.1 or later.
    Vulkan,
    /// The host's own cores.
    Cpu,
    /// A backend implemented outside this project.
    Other(&'static str),
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
            Self::Vulkan => "vulkan",
            Self::Cpu => "cpu",
            Self::Other(name) => name,
        })
    }
}

/// A device that a driver reports.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceInfo {
    /// The interface that found it.
    pub api: Api,
    /// Its position among that API's devices, which are listed best first.
    pub index: usize,
    /// The product name.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it is a GPU driver that runs on the CPU, such as PoCL or lavapipe.
    pub software: bool,
}

/// What creators and the planner must respect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest allocation.
    pub max_buffer_bytes: usize,
    /// The largest region that one binding can cover.
    pub max_binding_bytes: usize,
    /// The most bindings of one dispatch; at least 4.
    pub max_bindings: usize,
    /// The most threads in a group; at least 128.
    pub max_group_size: usize,
    /// The most shared memory of one group; at least 16 KiB.
    pub max_shared_bytes: usize,
    /// The most four-channel texels from the start of a buffer to the end of an image binding; 0
    /// without images.
    pub max_image_texels: usize,
    /// Multiprocessors or cores, or an estimate where the API does not tell.
    pub compute_units: usize,
    /// Whether tensors can be stored as f16. If not, f16 sessions store f32.
    pub half_storage: bool,
    /// Whether one step may read and write disjoint parts of the same storage.
    pub aliased_bindings: bool,
    /// Whether depthwise and pooling nodes of few channels may be offered
    /// [`Operand::pixels`](crate::Operand::pixels) in place of images, whose padding would multiply
    /// their traffic. Other convolutions may then be offered an
    /// [`Operand::narrow_image`](crate::Operand::narrow_image) as their output, and a resize any views.
    pub unaligned_pixels: bool,
}

impl Limits {
    /// The most bytes that an image binding covers, if its channels are of type `channel`.
    pub fn max_image_bytes(&self, channel: DataType) -> usize {
        self.max_image_texels.saturating_mul(4 * channel.size())
    }

    /// How far into a buffer a region of `bytes` may end. An image starts with its buffer, so a
    /// region that is small enough for one must end within its reach.
    pub fn furthest_end(&self, bytes: usize) -> usize {
        let reaches = [DataType::F16, DataType::F32].map(|float| self.max_image_bytes(float));
        let holds = |reach: &usize| (1..=*reach).contains(&bytes);
        reaches.into_iter().filter(holds).fold(self.max_buffer_bytes, usize::min)
    }
}

/// How float tensors and weights are stored. Sums are kept in f32 either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// Single precision.
    #[default]
    F32,
    /// Half precision: half the memory traffic, and access to matrix units.
    F16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
        })
    }
}

/// What a creator plans for.
#[derive(Clone, Debug)]
pub struct Target {
    /// The device's limits.
    pub limits: Limits,
    /// The element type of the session's float tensors, and of every [`Image`](crate::Image).
    pub float: DataType,
    /// Whether to read through image objects where the op and the limits allow it.
    pub prefer_images: bool,
}
