//! Runs MNN vision models on CUDA, OpenCL, Vulkan or the CPU.
//!
//! ```no_run
//! use mnn_core::{Config, Model, Runtime, Tensor};
//!
//! let model = Model::load("mobilenet.mnn")?;
//! let runtime = Runtime::new()?; // The best GPU, or else the CPU.
//! let mut session = runtime.session(&model, &Config::default())?;
//!
//! let image = Tensor::new([1, 3, 224, 224], vec![0.5; 3 * 224 * 224])?;
//! let outputs = session.run(&[image])?;
//! println!("{:?}", outputs[0].as_f32());
//! # Ok::<(), mnn_core::Error>(())
//! ```
//!
//! A [`Model`] is a graph and its weights. A [`Runtime`] is an open device. A [`Session`] runs one
//! on the other, and plans each new input size by itself.
//!
//! The features `cuda`, `opencl` and `vulkan` add the GPU backends. Their drivers are loaded at run
//! time, so a program starts on a machine that has none. The features `image` and `ndarray` add
//! conversions from those crates' types.
//!
//! To add or replace an op, put a [`Creator`] in the runtime's [`Registry`]. To add a device,
//! implement [`Backend`]. The [`backend`] module has the types that those work with.

mod builder;
mod cache;
mod commands;
mod config;
mod drivers;
mod fuse;
mod lower;
mod memory;
mod model;
mod plan;
mod program;
mod runtime;
mod session;
mod tune;
mod views;
mod weights;

pub use builder::{GraphBuilder, Value};
pub use config::{Config, Progress, ProgressCallback, RuntimeConfig};
pub use half::f16;
pub use mnn_core_api::{
    Api, Backend, Creator, DataType, DeviceInfo, Error, Execution, ModelError, Precision, Registry,
    Result, Tensor, TensorData, Tuning, Unsupported, op,
};
pub use mnn_model::LoadOptions;
pub use model::{InputInfo, Model};
pub use runtime::Runtime;
pub use session::{
    CandidateTime, DeviceBuffer, Element, NodeReport, OutputBuffer, PinnedBuffer, Preprocess,
    Report, Session, TensorView,
};

/// For CUDA code of your own, with [`TensorView::cuda`] and [`OutputBuffer::cuda`].
#[cfg(feature = "cuda")]
pub mod cuda {
    pub use mnn_cuda::interop::{Destination, Source, context, cudarc};
}

/// For OpenCL code of your own, on a [`DeviceBuffer`] or a session's outputs.
#[cfg(feature = "opencl")]
pub mod opencl {
    pub use mnn_opencl::interop::{Handles, opencl3};
}

/// For Vulkan code of your own, on a [`DeviceBuffer`] or a session's outputs.
#[cfg(feature = "vulkan")]
pub mod vulkan {
    pub use mnn_vulkan::interop::{Handles, ash};
}

/// What implementers of [`Backend`], [`Creator`] and [`Execution`] work with.
pub mod backend {
    pub use mnn_core_api::{
        Access, BinaryCache, Binding, Bound, Buffer, Candidate, Code, Command, Constants, Dims,
        Dispatch, Fingerprint, HostBuffers, HostStep, Image, Kernel, Limits, Memory, Operand,
        PinnedMemory, Queue, Recording, Region, Slot, Step, StorageId, Strides, Target,
        VECTOR_BYTES, Weights, Work,
    };
}

/// A model's graph, as [`Model::graph`] shows it and [`GraphBuilder`] extends it.
pub mod graph {
    pub use mnn_model::*;
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sessions.md")]
struct Sessions;
