use mnn_cuda::interop::cudarc::driver::{CudaStream, DeviceSlice};
use mnn_cuda::interop::{Destination, Source};

use crate::session::output::Sink;
use crate::session::view::Place;
use crate::{Element, OutputBuffer, TensorView};

impl<'a> TensorView<'a> {
    /// Borrows a `CudaSlice`, `CudaView` or `CudaViewMut`. A run reads it after the work that is
    /// already on `stream` and before any that follows, and the host does not wait for that.
    pub fn cuda<T: Element>(
        dims: &'a [usize],
        buffer: &'a (impl Source + DeviceSlice<T>),
        stream: &'a CudaStream,
    ) -> Self {
        Self::new(dims, T::TYPE, Place::Cuda(buffer, stream))
    }
}

impl<'a> OutputBuffer<'a> {
    /// Borrows a `CudaSlice` or `CudaViewMut`. It is filled after the work that is already on
    /// `stream` and before any that follows, and the host does not wait for that.
    pub fn cuda<T: Element>(
        buffer: &'a mut (impl Destination + DeviceSlice<T>),
        stream: &'a CudaStream,
    ) -> Self {
        Self { element: T::TYPE, sink: Sink::Cuda(buffer, stream) }
    }
}
