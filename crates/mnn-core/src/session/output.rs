//! The caller's memory for an output, and the way there from the arena.

use std::fmt;

use mnn_core_api::{DataType, Error, Operand, Queue, Region, Result, Tensor};
#[cfg(feature = "cuda")]
use mnn_cuda::interop::{self as cuda, cudarc::driver::CudaStream};

use super::element::{Element, ElementType};

/// The caller's memory for an output: exactly as many elements as it has.
pub struct OutputBuffer<'a> {
    pub(super) element: ElementType,
    pub(super) sink: Sink<'a>,
}

pub(super) enum Sink<'a> {
    Host(&'a mut [u8]),
    Device(&'a Region),
    #[cfg(feature = "cuda")]
    Cuda(&'a mut dyn cuda::Destination, &'a CudaStream),
}

impl<'a> OutputBuffer<'a> {
    /// Borrows floats.
    pub fn f32(values: &'a mut [f32]) -> Self {
        Self::host(values)
    }

    /// Borrows integers.
    pub fn i32(values: &'a mut [i32]) -> Self {
        Self::host(values)
    }

    pub(super) fn host<T: Element>(values: &'a mut [T]) -> Self {
        Self { element: T::TYPE, sink: Sink::Host(bytemuck::cast_slice_mut(values)) }
    }

    pub(super) fn check(&self, name: &str, output: &Operand) -> Result<()> {
        if self.element == output.dtype.into() && self.len() == output.len() {
            return Ok(());
        }
        Err(Error::TensorMismatch {
            role: "output",
            name: name.to_owned(),
            expected: format!("a buffer of {:?} elements for dims {:?}", output.dtype, output.dims),
            given: format!("{} {:?} elements", self.len(), self.element),
        })
    }

    pub(super) fn download(&mut self, queue: &mut dyn Queue, source: &Region) -> Result<()> {
        match &mut self.sink {
            Sink::Host(bytes) => queue.read(source, bytes),
            Sink::Device(region) => queue.copy(source, region, region.size),
            #[cfg(feature = "cuda")]
            Sink::Cuda(buffer, stream) => cuda::copy_out(queue, stream, source, *buffer),
        }
    }

    fn len(&self) -> usize {
        let bytes = match &self.sink {
            Sink::Host(bytes) => bytes.len(),
            Sink::Device(region) => region.size,
            #[cfg(feature = "cuda")]
            Sink::Cuda(buffer, _) => buffer.bytes(),
        };
        bytes / self.element.size()
    }
}

impl<'a> From<&'a mut Tensor> for OutputBuffer<'a> {
    fn from(tensor: &'a mut Tensor) -> Self {
        Self { element: tensor.dtype().into(), sink: Sink::Host(tensor.bytes_mut()) }
    }
}

impl fmt::Debug for OutputBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OutputBuffer({} {:?})", self.len(), self.element)
    }
}

pub(super) fn zeros(dims: &[usize], dtype: DataType) -> Result<Tensor> {
    let len = dims.iter().product();
    match dtype {
        DataType::I32 => Tensor::new(dims, vec![0; len]),
        DataType::F32 | DataType::F16 => Tensor::new(dims, vec![0.0; len]),
    }
}
