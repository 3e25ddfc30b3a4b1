//! An open device: its limits, memory and compiler.

use std::ptr;
use std::sync::Arc;

use mnn_core_api::{Api, Code, DeviceInfo, Dispatch, Error, Fingerprint, Limits, Region, Result};
use mnn_gpu::driver::Driver;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{
    CL_BUILD_PROGRAM_FAILURE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError,
};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_command_queue_properties};

use crate::error::Check;
use crate::image;
use crate::recording::Recording;
use crate::stream::{InOrder, Pinned};

/// No fast-math option: NaN and infinity must travel. Warnings would go to the user's terminal.
const BUILD_OPTIONS: &str = "-cl-std=CL1.2 -w";

/// A buffer binding takes 16 of the 1,024 bytes of arguments that every device allows.
const MAX_BINDINGS: usize = 16;

pub(crate) struct OpenCl {
    info: DeviceInfo,
    limits: Limits,
    /// Touches new buffers and maps stages, without waiting for a stream's work.
    pub chores: CommandQueue,
    pub context: Context,
}

impl OpenCl {
    pub fn open(info: DeviceInfo, device: Device) -> Result<Self> {
        let context = Context::from_device(&device).check("clCreateContext")?;
        let limits = limits(device, &context).check("clGetDeviceInfo")?;
        Ok(Self { info, limits, chores: command_queue(&context, 0)?, context })
    }

    /// As [`Check::check`], for a call that takes `bytes` of memory.
    pub fn check_allocation<T>(
        &self,
        result: opencl3::Result<T>,
        call: &'static str,
        bytes: usize,
    ) -> Result<T> {
        match result {
            Err(ClError(
                CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY,
            )) => Err(self.out_of_memory(bytes)),
            other => other.check(call),
        }
    }
}

pub(crate) fn command_queue(
    context: &Context,
    properties: cl_command_queue_properties,
) -> Result<CommandQueue> {
    #[allow(deprecated, reason = "its successor needs OpenCL 2.0")]
    CommandQueue::create_default(context, properties).check("clCreateCommandQueue")
}

pub(crate) fn entry_point(program: &Program) -> Result<Kernel> {
    Kernel::create(program, "entry").check("clCreateKernel")
}

pub(crate) fn is_nvidia(info: &DeviceInfo) -> bool {
    info.driver.starts_with("NVIDIA")
}

fn limits(device: Device, context: &Context) -> opencl3::Result<Limits> {
    let largest = usize::try_from(device.max_mem_alloc_size()?).unwrap_or(usize::MAX);
    let max_buffer_bytes = largest - largest % Region::ALIGNMENT;
    let widest = device.max_work_item_sizes()?.first().copied().unwrap_or(1);
    Ok(Limits {
        max_buffer_bytes,
        max_binding_bytes: max_buffer_bytes,
        max_bindings: MAX_BINDINGS,
        max_group_size: device.max_work_group_size()?.min(widest),
        max_shared_bytes: device.local_mem_size()? as usize,
        max_image_texels: image::max_texels(device, context)?,
        compute_units: device.max_compute_units()? as usize,
        half_storage: true,
        aliased_bindings: true,
        unaligned_pixels: true,
    })
}

impl Driver for OpenCl {
    type Memory = Buffer<u8>;
    type Program = Program;
    type Recording = Recording;
    type Stage = Pinned;
    type Stream = InOrder;

    const COMPILES_GROUP_SIZE: bool = false;

    fn device(&self) -> &DeviceInfo {
        &self.info
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Buffer<u8>> {
        // SAFETY: no host pointer is passed.
        let made =
            unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, ptr::null_mut()) };
        let mut buffer = self.check_allocation(made, "clCreateBuffer", bytes)?;
        // Drivers find room for a buffer at its first use, which would be too late to report it.
        // SAFETY: the buffer holds at least one byte, and the write blocks.
        let touched =
            unsafe { self.chores.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &[0], &[]) };
        self.check_allocation(touched.and_then(|e| e.wait()), "clEnqueueWriteBuffer", bytes)?;
        Ok(buffer)
    }

    fn stage(self: &Arc<Self>, bytes: usize) -> Result<Pinned> {
        Pinned::new(self, bytes)
    }

    unsafe fn compile(
        self: &Arc<Self>,
        dispatch: &Dispatch,
        _bindings: usize,
        binary: Option<&[u8]>,
    ) -> Result<Program> {
        let device = self.context.default_device();
        let mut program = if let Some(binary) = binary {
            // SAFETY: the device is the context's, and the caller vouches for the binary.
            unsafe { Program::create_from_binary(&self.context, &[device], &[binary]) }
                .check("clCreateProgramWithBinary")?
        } else if let Code::OpenCl(source) = dispatch.kernel().code() {
            Program::create_from_source(&self.context, &source)
                .check("clCreateProgramWithSource")?
        } else {
            return Err(self.foreign("a kernel that is not OpenCL C"));
        };
        let Err(error) = program.build(&[device], BUILD_OPTIONS) else {
            return Ok(program);
        };
        // NVIDIA reports errors in inline PTX with other codes, so any failure shows the log.
        let mut log = program.get_build_log(device).check("clGetProgramBuildInfo")?;
        if error.0 != CL_BUILD_PROGRAM_FAILURE {
            log = format!("{error}: {log}");
        }
        Err(Error::Compile { api: Api::OpenCl, kernel: dispatch.kernel().name().into(), log })
    }

    fn max_group_size(&self, program: &Program) -> Result<usize> {
        // NVIDIA's answer can be less than it launches, and the creators know its registers.
        if is_nvidia(&self.info) {
            return Ok(self.limits.max_group_size);
        }
        let size = entry_point(program)?.get_work_group_size(self.context.default_device());
        size.check("clGetKernelWorkGroupInfo")
    }

    fn binary(&self, program: &Program) -> Option<Vec<u8>> {
        program.get_binaries().ok()?.pop().filter(|binary| !binary.is_empty())
    }

    fn compiler(&self) -> Fingerprint {
        Fingerprint::of(BUILD_OPTIONS)
    }

    fn stream(self: &Arc<Self>) -> Result<InOrder> {
        InOrder::new(Arc::clone(self))
    }
}
