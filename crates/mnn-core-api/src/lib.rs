//! The lower half of `mnn-core`: the traits that backends implement and the ops that they run.
//!
//! Users depend on `mnn-core`, which re-exports all of this. The crate exists only because
//! `mnn-core` depends on the backends, and Cargo forbids the way back.
//!
//! The planner lowers a model to [`Node`]s. For each, it asks the [`Registry`] for a [`Creator`],
//! whose [`Execution`] lists [`Candidate`]s. The chosen candidates' steps get their memory and
//! become [`Command`]s, which a [`Backend`] records once and replays for every run.

mod backend;
mod device;
mod error;
mod execution;
mod kernel;
mod model_error;
#[cfg(feature = "ndarray")]
mod ndarray;
pub mod op;
mod operand;
mod pinned;
mod registry;
mod tensor;
mod weights;

pub use backend::{Backend, BinaryCache, Bound, Buffer, Command, Memory, Queue, Recording, Region};
pub use device::{Api, DeviceInfo, Limits, Precision, Target};
pub use error::{Error, Result};
pub use execution::{
    Access, Binding, Candidate, Constants, Creator, Execution, HostBuffers, HostStep, Slot, Step,
    Tuning, Work,
};
pub use kernel::{Code, Dispatch, Kernel};
pub use model_error::{ModelError, Unsupported};
pub use op::{Node, Op, OpKind};
pub use operand::{DataType, Dims, Image, Operand, StorageId, Strides, VECTOR_BYTES};
pub use pinned::PinnedMemory;
pub use registry::Registry;
pub use tensor::{Tensor, TensorData};
pub use weights::{Fingerprint, Weights};
