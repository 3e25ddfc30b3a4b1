//! Copies between a queue and the application's own `cudarc` buffers, in the order of its stream.

use std::sync::Arc;

pub use cudarc;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut,
    DeviceSlice, SyncOnDrop, result,
};
use mnn_core_api::{Api, Backend, Error, Queue, Region, Result};
use mnn_gpu::driver::{self, Driver};

use crate::device::Cuda;
use crate::error::Check;
use crate::stream::address;

/// `cudarc`'s handle to the context that `backend` works in: its device's primary one.
pub fn context(backend: &Arc<dyn Backend>) -> Result<Arc<CudaContext>> {
    let device = driver::driver::<Cuda>(Api::Cuda, &**backend)?;
    let count = result::device::get_count().check("cuDeviceGetCount")?;
    let ordinal = (0..count).find(|&n| result::device::get(n) == Ok(device.adapter.handle));
    CudaContext::new(ordinal.ok_or_else(another_api)? as usize).check("cuDevicePrimaryCtxRetain")
}

fn another_api() -> Error {
    Error::Foreign { api: Api::Cuda, what: "a runtime of another API" }
}

mod sealed {
    use super::*;

    /// Only `cudarc`'s own types can be trusted to give a valid address.
    pub trait Readable: Sync {
        fn bytes(&self) -> usize;
        fn context(&self) -> &CudaContext;
        fn read<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>);
    }

    pub trait Writable: Readable + Send {
        fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>);
    }
}

/// A `CudaSlice`, `CudaView` or `CudaViewMut`, whatever its elements.
pub trait Source: sealed::Readable {}

/// A `CudaSlice` or `CudaViewMut`, whatever its elements.
pub trait Destination: sealed::Writable {}

macro_rules! sources {
    ($($buffer:ty),*) => {$(
        impl<T: Sync> Source for $buffer {}

        impl<T: Sync> sealed::Readable for $buffer {
            fn bytes(&self) -> usize {
                DeviceSlice::num_bytes(self)
            }

            fn context(&self) -> &CudaContext {
                DeviceSlice::stream(self).context()
            }

            fn read<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.device_ptr(stream)
            }
        }
    )*};
}

macro_rules! destinations {
    ($($buffer:ty),*) => {$(
        impl<T: Send + Sync> Destination for $buffer {}

        impl<T: Send + Sync> sealed::Writable for $buffer {
            fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.device_ptr_mut(stream)
            }
        }
    )*};
}

sources!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
destinations!(CudaSlice<T>, CudaViewMut<'_, T>);

/// Starts copying all of `source` to `destination`, in turn with the work of `queue` and `stream`.
pub fn copy_in(
    queue: &mut dyn Queue,
    stream: &CudaStream,
    source: &dyn Source,
    destination: &Region,
) -> Result<()> {
    check_context(source.context(), stream)?;
    let (theirs, _in_use) = source.read(stream);
    copy(queue, stream, destination, source.bytes(), |ours| [theirs, ours])
}

/// Starts filling all of `destination` from `source`, likewise.
pub fn copy_out(
    queue: &mut dyn Queue,
    stream: &CudaStream,
    source: &Region,
    destination: &mut dyn Destination,
) -> Result<()> {
    check_context(destination.context(), stream)?;
    let bytes = destination.bytes();
    let (theirs, _in_use) = destination.write(stream);
    copy(queue, stream, source, bytes, |ours| [ours, theirs])
}

/// `cudarc` orders streams only within one of its context objects, though several share a handle.
fn check_context(context: &CudaContext, stream: &CudaStream) -> Result<()> {
    if !std::ptr::eq(context, &**stream.context()) {
        let what = "a buffer and a stream from different `CudaContext`s";
        return Err(Error::Foreign { api: Api::Cuda, what });
    }
    stream.context().bind_to_thread().check("cuCtxSetCurrent")
}

fn copy(
    queue: &mut dyn Queue,
    theirs: &CudaStream,
    region: &Region,
    bytes: usize,
    ends: impl FnOnce(CUdeviceptr) -> [CUdeviceptr; 2],
) -> Result<()> {
    let copied = driver::with_stream::<Cuda>(queue, region, bytes, |stream, range| {
        if theirs.context().cu_ctx() != stream.device.context.handle {
            return Err(stream.device.foreign("a stream of another device or context"));
        }
        // SAFETY: the queue keeps its end. To `cudarc` the other is in use by `theirs`, which waits
        // for the copy.
        unsafe { stream.copy_in_turn_with(theirs.cu_stream(), ends(address(&range)), bytes) }
    });
    copied.unwrap_or_else(|| Err(another_api()))
}
