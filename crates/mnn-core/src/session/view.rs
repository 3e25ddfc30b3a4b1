//! A borrowed input, and its way into the arena.

use std::fmt;

use half::f16;
use half::slice::HalfFloatSliceExt;
use mnn_core_api::{DataType, Error, PinnedMemory, Queue, Region, Result, Tensor};
#[cfg(feature = "cuda")]
use mnn_cuda::interop::{self as cuda, cudarc::driver::CudaStream};

use super::checks::{check_dims, element_count, mismatch};
use super::element::{Element, ElementType};
use crate::InputInfo;

/// A dense, row-major input that stays where the caller has it. Making one allocates nothing.
#[derive(Clone, Copy)]
pub struct TensorView<'a> {
    pub(super) shape: Shape<'a>,
    pub(super) element: ElementType,
    pub(super) place: Place<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    Borrowed(&'a [usize]),
    /// A picture has no list of dims to borrow.
    #[cfg(feature = "image")]
    Picture([usize; 4]),
}

#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Host(&'a [u8]),
    /// The elements are at its start.
    Pinned(&'a dyn PinnedMemory),
    /// Likewise.
    Device(&'a Region),
    #[cfg(feature = "cuda")]
    Cuda(&'a dyn cuda::Source, &'a CudaStream),
}

impl<'a> TensorView<'a> {
    /// Borrows floats. A run refuses the view unless they are as many as `dims` describes.
    pub fn f32(dims: &'a [usize], values: &'a [f32]) -> Self {
        Self::host(dims, values)
    }

    /// The same for integers.
    pub fn i32(dims: &'a [usize], values: &'a [i32]) -> Self {
        Self::host(dims, values)
    }

    /// Halves for a float input, which an f16 session uploads as they are.
    pub fn f16(dims: &'a [usize], values: &'a [f16]) -> Self {
        Self::host(dims, values)
    }

    /// Bytes for a float input. The device turns them into the floats 0 to 255.
    pub fn u8(dims: &'a [usize], values: &'a [u8]) -> Self {
        Self::host(dims, values)
    }

    /// The size of each axis.
    pub fn dims(&self) -> &[usize] {
        match &self.shape {
            Shape::Borrowed(dims) => dims,
            #[cfg(feature = "image")]
            Shape::Picture(dims) => dims,
        }
    }

    /// Where the elements are, if they are in the runtime's device memory, as the outputs of
    /// [`Session::finish_on_device`](crate::Session::finish_on_device) are.
    ///
    /// # Safety
    ///
    /// An output's region is a part of its session's arena or weights. Only read it, and only until
    /// that session is next used: on the CPU backend and on software drivers, anything else is a
    /// data race.
    pub unsafe fn region(&self) -> Option<&'a Region> {
        match self.place {
            Place::Device(region) => Some(region),
            _ => None,
        }
    }

    pub(super) fn host<T: Element>(dims: &'a [usize], values: &'a [T]) -> Self {
        Self::new(dims, T::TYPE, Place::Host(bytemuck::cast_slice(values)))
    }

    pub(super) fn new(dims: &'a [usize], element: ElementType, place: Place<'a>) -> Self {
        Self { shape: Shape::Borrowed(dims), element, place }
    }

    pub(super) fn check(&self, input: &InputInfo, float: DataType) -> Result<()> {
        if (self.element == ElementType::I32) != (input.dtype == DataType::I32) {
            let (expected, given) = (input.dtype, self.element);
            return Err(mismatch(input, format!("{expected:?} elements"), format!("{given:?}")));
        }
        let (bytes, may_be_longer) = match self.place {
            Place::Host(bytes) => (bytes.len(), false),
            Place::Pinned(memory) => (memory.bytes().len(), true),
            Place::Device(region) => (region.size, true),
            #[cfg(feature = "cuda")]
            Place::Cuda(buffer, _) => (buffer.bytes(), false),
        };
        let len = bytes / self.element.size();
        if !element_count(self.dims()).is_some_and(|n| n == len || (may_be_longer && n < len)) {
            return Err(Error::TensorSize { dims: self.dims().to_vec(), len });
        }
        if self.received_as(float) != self.element && self.on_host().is_none() {
            let expected = "f32 or u8 elements on the device, since the session stores f32";
            return Err(mismatch(input, expected.to_owned(), "f16".to_owned()));
        }
        check_dims(input, self.dims())
    }

    /// The type in which a session that stores `float` receives the elements. The kernels of an
    /// f32 session know no halves, so the host widens those.
    pub(super) fn received_as(&self, float: DataType) -> ElementType {
        match self.element {
            ElementType::F16 if float != DataType::F16 => ElementType::F32,
            other => other,
        }
    }

    /// The elements, if the host has them in one of the types of a [`Tensor`].
    pub(super) fn plain(&self) -> Option<(DataType, &'a [u8])> {
        match self.element {
            ElementType::F32 => Some((DataType::F32, self.on_host()?)),
            ElementType::I32 => Some((DataType::I32, self.on_host()?)),
            _ => None,
        }
    }

    /// Brings a checked view to `destination`, in the type that [`Self::received_as`] gives.
    /// `widened` is kept between runs, so that a steady one allocates nothing.
    pub(super) fn upload(
        &self,
        queue: &mut dyn Queue,
        float: DataType,
        destination: &Region,
        widened: &mut Vec<f32>,
    ) -> Result<()> {
        if let Some(bytes) = self.on_host().filter(|_| self.received_as(float) != self.element) {
            let halves: &[f16] = bytemuck::cast_slice(bytes);
            widened.resize(halves.len(), 0.0);
            halves.convert_to_f32_slice(widened);
            return queue.write(destination, bytemuck::cast_slice(widened));
        }
        match self.place {
            Place::Host(bytes) => queue.write(destination, bytes),
            Place::Pinned(memory) => queue.write_pinned(destination, memory, self.bytes()),
            Place::Device(source) => queue.copy(source, destination, self.bytes()),
            #[cfg(feature = "cuda")]
            Place::Cuda(source, stream) => cuda::copy_in(queue, stream, source, destination),
        }
    }

    fn bytes(&self) -> usize {
        self.dims().iter().product::<usize>() * self.element.size()
    }

    fn on_host(&self) -> Option<&'a [u8]> {
        match self.place {
            Place::Host(bytes) => Some(bytes),
            Place::Pinned(memory) => memory.bytes().get(..self.bytes()),
            _ => None,
        }
    }
}

impl<'a> From<&'a Tensor> for TensorView<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::new(tensor.dims(), tensor.dtype().into(), Place::Host(tensor.bytes()))
    }
}

impl fmt::Debug for TensorView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TensorView({:?} {:?})", self.element, self.dims())
    }
}
