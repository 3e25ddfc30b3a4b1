//! Images that share the memory of a buffer.

use std::{mem, ptr};

use mnn_core_api::{DataType, Result};
use mnn_gpu::driver::{Driver, Range};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::memory::{
    CL_FLOAT, CL_HALF_FLOAT, CL_MEM_OBJECT_IMAGE1D_BUFFER, CL_MEM_READ_ONLY, CL_RGBA, ClMem, Image,
};
use opencl3::types::{cl_image_desc, cl_image_format};

use crate::device::OpenCl;
use crate::error::Check;

/// The most texels of an image, which kernels count in an `int`.
pub(crate) fn max_texels(device: Device, context: &Context) -> opencl3::Result<usize> {
    if !device.image_support()? {
        return Ok(0);
    }
    let formats =
        context.get_supported_image_formats(CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE1D_BUFFER)?;
    let has_formats = [CL_FLOAT, CL_HALF_FLOAT].iter().all(|&channel| {
        let mut rgba = formats.iter().filter(|format| format.image_channel_order == CL_RGBA);
        rgba.any(|format| format.image_channel_data_type == channel)
    });
    let texels = if has_formats { device.image_max_buffer_size()? } else { 0 };
    Ok(texels.min(i32::MAX as usize))
}

/// An image from the start of a buffer to the end of a range. One of a sub-buffer could start later,
/// but PoCL makes none, and NVIDIA's driver crashes on those of a whole network.
pub(crate) struct ImageView {
    pub image: Image,
    /// Where the range starts.
    pub first_texel: i32,
}

impl ImageView {
    pub fn new(device: &OpenCl, range: &Range<'_, OpenCl>, channel: DataType) -> Result<Self> {
        let (image_channel_data_type, texel_bytes) = match channel {
            DataType::F32 => (CL_FLOAT, 16),
            DataType::F16 => (CL_HALF_FLOAT, 8),
            _ => return Err(device.foreign("an image that holds no floats")),
        };
        let image_width = (range.offset + range.size) / texel_bytes;
        if image_width > device.limits().max_image_texels {
            return Err(
                device.foreign("an image that ends further into its buffer than the device allows")
            );
        }
        let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type };
        let description = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE1D_BUFFER,
            image_width,
            buffer: range.memory.get(),
            // SAFETY: the other fields are integers.
            ..unsafe { mem::zeroed() }
        };
        // SAFETY: both structs outlive the call, and the buffer holds the texels.
        let image = unsafe {
            Image::create(&device.context, CL_MEM_READ_ONLY, &format, &description, ptr::null_mut())
        };
        Ok(Self {
            image: image.check("clCreateImage")?,
            first_texel: (range.offset / texel_bytes) as i32,
        })
    }
}
