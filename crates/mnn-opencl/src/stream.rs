//! An in-order command queue, and its pinned memory.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use mnn_core_api::Result;
use mnn_gpu::driver::{Launch, Range, Stage, Stream};
use opencl3::command_queue::{
    CL_QUEUE_PROFILING_ENABLE, CommandQueue, enqueue_copy_buffer, enqueue_read_buffer,
    enqueue_write_buffer,
};
use opencl3::event::Event;
use opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_event};

use crate::device::{OpenCl, command_queue};
use crate::error::Check;
use crate::recording::Recording;

pub(crate) struct InOrder {
    queue: CommandQueue,
    /// Profiling slows every launch of a queue, so timing has a queue of its own.
    profiled: Option<CommandQueue>,
    device: Arc<OpenCl>,
}

impl InOrder {
    pub fn new(device: Arc<OpenCl>) -> Result<Self> {
        Ok(Self { queue: command_queue(&device.context, 0)?, profiled: None, device })
    }

    fn start(&self, stage: &mut Pinned, copy: cl_event) -> Result<()> {
        stage.copy = Some(Event::new(copy));
        self.queue.flush().check("clFlush")
    }
}

impl Stream<OpenCl> for InOrder {
    unsafe fn upload(&mut self, stage: &mut Pinned, range: Range<'_, OpenCl>) -> Result<()> {
        let (queue, buffer, host) = (self.queue.get(), range.memory.get(), stage.address.cast());
        let Range { offset, size, .. } = range;
        // SAFETY: the caller vouches for the sizes and lifetimes of both ends.
        let copy = unsafe {
            enqueue_write_buffer(queue, buffer, CL_NON_BLOCKING, offset, size, host, 0, ptr::null())
        };
        self.start(stage, copy.check("clEnqueueWriteBuffer")?)
    }

    unsafe fn download(&mut self, stage: &mut Pinned, range: Range<'_, OpenCl>) -> Result<()> {
        let (queue, buffer, host) = (self.queue.get(), range.memory.get(), stage.address.cast());
        let Range { offset, size, .. } = range;
        // SAFETY: the caller vouches for the sizes and lifetimes of both ends.
        let copy = unsafe {
            enqueue_read_buffer(queue, buffer, CL_NON_BLOCKING, offset, size, host, 0, ptr::null())
        };
        self.start(stage, copy.check("clEnqueueReadBuffer")?)
    }

    unsafe fn copy(&mut self, from: Range<'_, OpenCl>, to: Range<'_, OpenCl>) -> Result<()> {
        let (queue, source, target) = (self.queue.get(), from.memory.get(), to.memory.get());
        // SAFETY: the caller vouches for the sizes and lifetimes of both ends.
        let copy = unsafe {
            enqueue_copy_buffer(
                queue,
                source,
                target,
                from.offset,
                to.offset,
                to.size,
                0,
                ptr::null(),
            )
        };
        copy.map(Event::new).map(drop).check("clEnqueueCopyBuffer")
    }

    unsafe fn record(&mut self, launches: &[Launch<'_, OpenCl>]) -> Result<Recording> {
        // SAFETY: the contract is the same.
        unsafe { Recording::new(&self.device, launches) }
    }

    unsafe fn submit(&mut self, recording: &Recording) -> Result<()> {
        recording.enqueue(&self.queue)?;
        self.queue.flush().check("clFlush")
    }

    unsafe fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration> {
        self.wait()?;
        let queue = match &mut self.profiled {
            Some(queue) => queue,
            none => none.insert(command_queue(&self.device.context, CL_QUEUE_PROFILING_ENABLE)?),
        };
        let enqueue = || -> Result<_> {
            let first = recording.enqueue_with_event(queue)?;
            (1..repeats).try_for_each(|_| recording.enqueue(queue))?;
            let last = if repeats == 0 { None } else { recording.enqueue_with_event(queue)? };
            Ok(first.zip(last))
        };
        let events = enqueue();
        queue.finish().check("clFinish")?;
        let Some((first, last)) = events? else { return Ok(Duration::ZERO) };
        let end = |event: Event| event.profiling_command_end().check("clGetEventProfilingInfo");
        Ok(Duration::from_nanos(end(last)?.saturating_sub(end(first)?)))
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.finish().check("clFinish")
    }
}

/// A buffer that stays mapped: the only way that OpenCL offers to get pinned memory.
pub(crate) struct Pinned {
    address: *mut u8,
    len: usize,
    copy: Option<Event>,
    buffer: Buffer<u8>,
    device: Arc<OpenCl>,
}

// SAFETY: this value alone uses the mapping, which belongs to no thread.
unsafe impl Send for Pinned {}

impl Pinned {
    pub fn new(device: &Arc<OpenCl>, len: usize) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        // SAFETY: no host pointer is passed.
        let made = unsafe { Buffer::create(&device.context, flags, len, ptr::null_mut()) };
        let buffer = device.check_allocation(made, "clCreateBuffer", len)?;
        let (mut address, access) = (ptr::null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the whole buffer is mapped, and the call blocks.
        let mapped = unsafe {
            device.chores.enqueue_map_buffer(
                &buffer,
                CL_BLOCKING,
                access,
                0,
                len,
                &mut address,
                &[],
            )
        };
        device.check_allocation(mapped, "clEnqueueMapBuffer", len)?;
        Ok(Self { address: address.cast(), len, copy: None, buffer, device: Arc::clone(device) })
    }
}

impl Stage for Pinned {
    fn finish(&mut self) -> Result<()> {
        self.copy.take().map_or(Ok(()), |copy| copy.wait().check("clWaitForEvents"))
    }

    fn bytes(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.address, self.len)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let (buffer, address) = (self.buffer.get(), self.address.cast());
        // SAFETY: this is the buffer's mapping, and nothing borrows it any more.
        let unmapped = unsafe { self.device.chores.enqueue_unmap_mem_object(buffer, address, &[]) };
        // The buffer is released whether or not that worked.
        let _ = unmapped.and_then(|event| event.wait());
    }
}
