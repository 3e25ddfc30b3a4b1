//! A list of kernel objects whose arguments are already set.

use std::ptr;

use mnn_core_api::{Access, Result};
use mnn_gpu::driver::Launch;
use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};
use opencl3::event::Event;
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::ClMem;
use opencl3::types::cl_event;

use crate::device::{OpenCl, entry_point};
use crate::error::Check;
use crate::image::ImageView;

/// The launches run one after the other, which satisfies every dependency.
pub(crate) struct Recording(Vec<BoundKernel>);

impl Recording {
    /// # Safety
    ///
    /// As for [`Stream::record`](mnn_gpu::driver::Stream::record).
    pub unsafe fn new(device: &OpenCl, launches: &[Launch<'_, OpenCl>]) -> Result<Self> {
        let kernels = launches.iter().map(|launch| BoundKernel::new(device, launch));
        kernels.collect::<Result<_>>().map(Self)
    }

    /// Asks for no events, which would slow every launch.
    pub fn enqueue(&self, queue: &CommandQueue) -> Result<()> {
        self.0.iter().try_for_each(|kernel| kernel.enqueue(queue, None))
    }

    /// Returns the event of the last launch, if there is one.
    pub fn enqueue_with_event(&self, queue: &CommandQueue) -> Result<Option<Event>> {
        let Some((last, others)) = self.0.split_last() else { return Ok(None) };
        others.iter().try_for_each(|kernel| kernel.enqueue(queue, None))?;
        let mut event = ptr::null_mut();
        last.enqueue(queue, Some(&mut event))?;
        Ok(Some(Event::new(event)))
    }
}

struct BoundKernel {
    kernel: Kernel,
    threads: usize,
    group_size: usize,
    /// A kernel object does not keep its arguments alive.
    images: Vec<ImageView>,
}

impl BoundKernel {
    fn new(device: &OpenCl, launch: &Launch<'_, OpenCl>) -> Result<Self> {
        let group_size = launch.dispatch.group_size() as usize;
        let mut bound = Self {
            kernel: entry_point(&launch.program)?,
            threads: (launch.dispatch.groups() as usize).saturating_mul(group_size),
            group_size,
            images: Vec::new(),
        };
        let mut positions = 0..;
        let mut push = |value: &[u8]| {
            let position = positions.next().unwrap_or_default();
            // SAFETY: the driver copies `value`, and whoever made the dispatch vouches that the
            // kernel takes these arguments.
            unsafe {
                set_kernel_arg(bound.kernel.get(), position, value.len(), value.as_ptr().cast())
            }
            .check("clSetKernelArg")
        };
        let handle = |memory: &dyn ClMem| memory.get().expose_provenance().to_ne_bytes();
        for (range, access) in &launch.bindings {
            if let Access::ReadImage(channel) = *access {
                let view = ImageView::new(device, range, channel)?;
                push(&handle(&view.image))?;
                push(&view.first_texel.to_ne_bytes())?;
                bound.images.push(view);
            } else {
                push(&handle(range.memory))?;
                push(&(range.offset as u64).to_ne_bytes())?;
            }
        }
        if !launch.dispatch.params().is_empty() {
            push(launch.dispatch.params())?;
        }
        Ok(bound)
    }

    /// Goes below `opencl3`, whose own call always makes an event.
    fn enqueue(&self, queue: &CommandQueue, event: Option<&mut cl_event>) -> Result<()> {
        let status = cl3::load_library().as_ref().ok().and_then(|library| {
            library.clEnqueueNDRangeKernel(
                queue.get(),
                self.kernel.get(),
                1,
                ptr::null(),
                &self.threads,
                &self.group_size,
                0,
                ptr::null(),
                event.map_or(ptr::null_mut(), ptr::from_mut),
            )
        });
        match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            CL_SUCCESS => Ok(()),
            failure => Err(failure).check("clEnqueueNDRangeKernel"),
        }
    }
}
