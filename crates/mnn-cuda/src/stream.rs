//! A stream, and its pinned memory.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUdeviceptr, CUevent, CUevent_flags, CUstream, CUstream_flags};
use mnn_core_api::Result;
use mnn_gpu::driver::{Launch, Range, Stage, Stream};

use crate::context::Owned;
use crate::device::Cuda;
use crate::error::Check;
use crate::graph::{self, Graph};

/// A stream that does not wait for the application's default stream.
pub(crate) struct NonBlocking {
    stream: Owned<CUstream>,
    start: Owned<CUevent>,
    stop: Owned<CUevent>,
    /// Orders this stream with the application's.
    handover: Owned<CUevent>,
    pub device: Arc<Cuda>,
}

impl NonBlocking {
    pub fn new(device: Arc<Cuda>) -> Result<Self> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the two calls are a pair, and a queue waits before it drops its stream.
        let stream = unsafe {
            let create =
                |stream: &mut _| sys::cuStreamCreate(stream, flags).check("cuStreamCreate");
            Owned::create(&device.context, create, sys::cuStreamDestroy_v2)?
        };
        let timed = || event(&device, CUevent_flags::CU_EVENT_DEFAULT);
        let handover = event(&device, CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        Ok(Self { stream, start: timed()?, stop: timed()?, handover, device })
    }

    /// Starts a copy within the device that follows all earlier work of this stream and of
    /// `theirs`, and precedes all later work of both.
    ///
    /// # Safety
    ///
    /// `theirs` is a stream of this context, and both ends hold `bytes` until the copy has finished.
    pub unsafe fn copy_in_turn_with(
        &self,
        theirs: CUstream,
        [source, destination]: [CUdeviceptr; 2],
        bytes: usize,
    ) -> Result<()> {
        let _current = self.device.context.enter()?;
        // SAFETY: both streams are alive. A wait refers to the recording before it, so one event
        // serves for all.
        let order = |earlier, later| unsafe {
            sys::cuEventRecord(*self.handover, earlier).check("cuEventRecord")?;
            sys::cuStreamWaitEvent(later, *self.handover, 0).check("cuStreamWaitEvent")
        };
        order(theirs, *self.stream)?;
        // SAFETY: the caller vouches for both ends.
        unsafe { sys::cuMemcpyDtoDAsync_v2(destination, source, bytes, *self.stream) }
            .check("cuMemcpyDtoDAsync")?;
        order(*self.stream, theirs)
    }

    /// The context must be current.
    fn mark(&self, event: &Owned<CUevent>) -> Result<()> {
        // SAFETY: both handles are alive, and the driver checks that they share a context.
        unsafe { sys::cuEventRecord(**event, *self.stream) }.check("cuEventRecord")
    }

    fn copying(&self, stage: &mut Pinned) -> Result<()> {
        stage.unfinished = true;
        self.mark(&stage.copied)
    }
}

pub(crate) fn address(range: &Range<'_, Cuda>) -> CUdeviceptr {
    **range.memory + range.offset as u64
}

fn event(device: &Cuda, flags: CUevent_flags) -> Result<Owned<CUevent>> {
    // SAFETY: the two calls are a pair, and an event may be destroyed at any time.
    unsafe {
        let create = |event: &mut _| sys::cuEventCreate(event, flags as u32).check("cuEventCreate");
        Owned::create(&device.context, create, sys::cuEventDestroy_v2)
    }
}

impl Stream<Cuda> for NonBlocking {
    unsafe fn upload(&mut self, stage: &mut Pinned, range: Range<'_, Cuda>) -> Result<()> {
        let _current = self.device.context.enter()?;
        // SAFETY: the caller vouches for the sizes and lifetimes of both ends.
        unsafe {
            sys::cuMemcpyHtoDAsync_v2(address(&range), *stage.memory, range.size, *self.stream)
        }
        .check("cuMemcpyHtoDAsync")?;
        self.copying(stage)
    }

    unsafe fn download(&mut self, stage: &mut Pinned, range: Range<'_, Cuda>) -> Result<()> {
        let _current = self.device.context.enter()?;
        // SAFETY: the caller vouches for the sizes and lifetimes of both ends.
        unsafe {
            sys::cuMemcpyDtoHAsync_v2(*stage.memory, address(&range), range.size, *self.stream)
        }
        .check("cuMemcpyDtoHAsync")?;
        self.copying(stage)
    }

    unsafe fn copy(&mut self, source: Range<'_, Cuda>, destination: Range<'_, Cuda>) -> Result<()> {
        let _current = self.device.context.enter()?;
        let (from, to) = (address(&source), address(&destination));
        // SAFETY: the caller vouches for the sizes and lifetimes of both ends.
        unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, source.size, *self.stream) }
            .check("cuMemcpyDtoDAsync")
    }

    unsafe fn record(&mut self, launches: &[Launch<'_, Cuda>]) -> Result<Graph> {
        // SAFETY: the contract is the same.
        unsafe { graph::instantiate(&self.device, launches) }
    }

    unsafe fn submit(&mut self, graph: &Graph) -> Result<()> {
        let _current = self.device.context.enter()?;
        // SAFETY: the caller keeps the graph and all that it uses.
        unsafe { sys::cuGraphLaunch(**graph, *self.stream) }.check("cuGraphLaunch")
    }

    unsafe fn time(&mut self, graph: &Graph, repeats: u32) -> Result<Duration> {
        let _current = self.device.context.enter()?;
        // SAFETY: the caller keeps the graph and all that it uses.
        let launch = || unsafe { sys::cuGraphLaunch(**graph, *self.stream) }.check("cuGraphLaunch");
        launch()?;
        self.mark(&self.start)?;
        (0..repeats).try_for_each(|_| launch())?;
        self.mark(&self.stop)?;
        // SAFETY: both events are alive and recorded.
        let milliseconds = unsafe {
            sys::cuEventSynchronize(*self.stop).check("cuEventSynchronize")?;
            result::event::elapsed(*self.start, *self.stop).check("cuEventElapsedTime")?
        };
        Ok(Duration::from_nanos((f64::from(milliseconds) * 1e6) as u64))
    }

    fn wait(&mut self) -> Result<()> {
        let _current = self.device.context.enter()?;
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamSynchronize(*self.stream) }.check("cuStreamSynchronize")
    }
}

pub(crate) struct Pinned {
    memory: Owned<*mut c_void>,
    len: usize,
    copied: Owned<CUevent>,
    unfinished: bool,
}

impl Pinned {
    pub fn new(device: &Cuda, len: usize) -> Result<Self> {
        // SAFETY: the two calls are a pair, and whoever has a stage waits before dropping it.
        let memory = unsafe {
            let allocate = |address: &mut _| {
                device.check_allocation(sys::cuMemHostAlloc(address, len, 0), "cuMemHostAlloc", len)
            };
            Owned::create(&device.context, allocate, sys::cuMemFreeHost)?
        };
        let copied = event(device, CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        Ok(Self { memory, len, copied, unfinished: false })
    }
}

impl Stage for Pinned {
    fn finish(&mut self) -> Result<()> {
        if self.unfinished {
            let _current = self.copied.context.enter()?;
            // SAFETY: the event is alive.
            unsafe { sys::cuEventSynchronize(*self.copied) }.check("cuEventSynchronize")?;
            self.unfinished = false;
        }
        Ok(())
    }

    fn bytes(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.memory.cast(), self.len)
    }
}
