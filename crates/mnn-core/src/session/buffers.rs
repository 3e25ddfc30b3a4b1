//! Pinned and device memory that the caller owns.

use std::fmt;
use std::marker::PhantomData;

use mnn_core_api::{PinnedMemory, Region, Result};

use super::element::Element;
use super::output::{OutputBuffer, Sink};
use super::view::{Place, TensorView};
use crate::Runtime;

/// Host memory that the device reads where it is, which spares an input the copy to staging memory.
///
/// ```
/// use mnn_core::{Config, GraphBuilder, PinnedBuffer, Runtime};
///
/// let mut graph = GraphBuilder::new();
/// let x = graph.input("x", &[3]);
/// let runtime = Runtime::new()?;
/// let mut session = runtime.session(&graph.build(&[x])?, &Config::default())?;
///
/// let mut frame = PinnedBuffer::<u8>::new(&runtime, 3)?;
/// frame.as_mut_slice()?.copy_from_slice(&[1, 2, 3]);
/// session.submit(&[frame.view(&[3])])?;
/// frame.as_mut_slice()?.fill(0); // Waits for the upload, but not for the run.
/// assert_eq!(session.finish()?[0].as_f32(), Some(&[1.0, 2.0, 3.0][..]));
/// # Ok::<(), mnn_core::Error>(())
/// ```
pub struct PinnedBuffer<T> {
    memory: Box<dyn PinnedMemory>,
    element: PhantomData<T>,
}

impl<T: Element> PinnedBuffer<T> {
    /// Allocates `len` zeros. That is slow, so keep the buffer.
    pub fn new(runtime: &Runtime, len: usize) -> Result<Self> {
        let memory = runtime.backend().pin(len.saturating_mul(size_of::<T>()))?;
        Ok(Self { memory, element: PhantomData })
    }

    /// The elements.
    pub fn as_slice(&self) -> &[T] {
        bytemuck::cast_slice(self.memory.bytes())
    }

    /// The elements to fill, once the device has finished reading them.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.memory.bytes_mut().map(bytemuck::cast_slice_mut)
    }

    /// The first elements as an input of these dims.
    pub fn view<'a>(&'a self, dims: &'a [usize]) -> TensorView<'a> {
        TensorView::new(dims, T::TYPE, Place::Pinned(&*self.memory))
    }
}

impl<T: Element> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PinnedBuffer({} {:?})", self.as_slice().len(), T::TYPE)
    }
}

/// Device memory for an input that the application's own kernels fill, or for an output that must
/// outlast its session's next run.
///
/// ```
/// use mnn_core::{Config, DeviceBuffer, GraphBuilder, Runtime, TensorView, op::BinaryOp};
///
/// let mut graph = GraphBuilder::new();
/// let x = graph.input("x", &[2]);
/// let doubled = graph.binary(BinaryOp::Add, x, x);
/// let runtime = Runtime::new()?;
/// let mut session = runtime.session(&graph.build(&[doubled])?, &Config::default())?;
///
/// let mut state = DeviceBuffer::<f32>::new(&runtime, 2)?;
/// session.run_into(&[TensorView::f32(&[2], &[1.0, 3.0])], &mut [state.output()])?;
/// session.submit(&[state.view(&[2])])?;
/// assert_eq!(session.finish()?[0].as_f32(), Some(&[4.0, 12.0][..]));
/// # Ok::<(), mnn_core::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceBuffer<T> {
    region: Region,
    element: PhantomData<T>,
}

impl<T: Element> DeviceBuffer<T> {
    /// Allocates `len` elements, which may have any values.
    pub fn new(runtime: &Runtime, len: usize) -> Result<Self> {
        let size = len.saturating_mul(size_of::<T>());
        let buffer = runtime.backend().allocate(size)?;
        Ok(Self { region: Region { buffer, offset: 0, size }, element: PhantomData })
    }

    /// The memory, from which the modules `opencl` and `vulkan` get a raw handle.
    pub fn region(&self) -> &Region {
        &self.region
    }

    /// The first elements as an input of these dims.
    pub fn view<'a>(&'a self, dims: &'a [usize]) -> TensorView<'a> {
        TensorView::new(dims, T::TYPE, Place::Device(&self.region))
    }

    /// All elements as the place for an output.
    pub fn output(&mut self) -> OutputBuffer<'_> {
        OutputBuffer { element: T::TYPE, sink: Sink::Device(&self.region) }
    }
}
