//! The errors of every fallible call.

use crate::{Api, ModelError};

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is explained by its message")]
pub enum Error {
    /// The model file was refused.
    #[error(transparent)]
    Model(#[from] ModelError),

    /// A node cannot work on the shapes or values that reach it.
    #[error("node {node:?} cannot run: {reason}")]
    Node { node: String, reason: String },

    /// A tensor's dims do not match its data.
    #[error("dims {dims:?} do not describe {len} elements")]
    TensorSize { dims: Vec<usize>, len: usize },

    /// An array cannot be borrowed as it lies in memory.
    #[error("the array's elements are not in row-major order; copy it with `as_standard_layout`")]
    NotRowMajor,

    /// A tensor was asked for elements of another type than it holds.
    #[error("the tensor holds {actual:?} elements, not {wanted:?}")]
    ElementType { actual: crate::DataType, wanted: crate::DataType },

    /// The model has no tensor of this name.
    #[error("the model has no {role} called {name:?}; its {role}s are {known:?}")]
    UnknownTensor { role: &'static str, name: String, known: Vec<String> },

    /// A run was not given exactly one tensor for each input, or one buffer for each output.
    #[error("expected one for each of the {role}s {expected:?}, but got {given}")]
    TensorCount { role: &'static str, expected: Vec<String>, given: usize },

    /// A tensor or buffer does not suit the input or output that it was given for.
    #[error("{role} {name:?} needs {expected}, but got {given}")]
    TensorMismatch { role: &'static str, name: String, expected: String, given: String },

    /// A session's calls came in the wrong order.
    #[error("the session is not ready: call `{first}` first")]
    NotReady { first: &'static str },

    /// No creator accepts a node.
    #[error("no creator accepts node {node:?} ({kind}); register one with the runtime")]
    NoCreator { node: String, kind: String },

    /// A node would have to run on the CPU backend, which the configuration forbids.
    #[error("the {api} backend declines node {node:?} ({kind}), and CPU fallback is turned off")]
    Fallback { api: Api, node: String, kind: String },

    /// A plan needs more device memory than the configuration allows.
    #[error(
        "the plan needs {arena} bytes for tensors and {weights} for weights, but the memory limit \
         is {limit}; raise it, or use a smaller batch or input size"
    )]
    MemoryLimit { arena: usize, weights: usize, limit: usize },

    /// The API has no driver, or not the device that was asked for.
    #[error("no {api} device: {reason}")]
    NoDevice { api: Api, reason: String },

    /// A driver call failed.
    #[error("the {api} driver failed in {call}")]
    Driver { api: Api, call: &'static str, source: Box<dyn std::error::Error + Send + Sync> },

    /// The driver refused a kernel.
    #[error("the {api} driver cannot compile kernel `{kernel}`: {log}")]
    Compile { api: Api, kernel: String, log: String },

    /// The driver allows a kernel smaller groups than the device's limit, for its registers' sake.
    /// A session gives this only for a node that it has no other way to run.
    #[error("the {api} driver allows kernel `{kernel}` {limit} threads a group, not {needed}")]
    GroupTooLarge { api: Api, kernel: String, needed: usize, limit: usize },

    /// The device has no room for an allocation.
    #[error("{device} has no room for {needed} more bytes; use a smaller batch or input size")]
    OutOfMemory { device: String, needed: usize },

    /// A tensor is larger than the device can address.
    #[error(
        "node {node:?} needs a {needed}-byte buffer, but {device} allows at most {limit} bytes; \
         use a smaller batch or input size"
    )]
    BufferTooLarge { node: String, device: String, needed: usize, limit: usize },

    /// A backend was handed something that it did not make, or cannot run.
    #[error("the {api} backend cannot use {what}")]
    Foreign { api: Api, what: &'static str },
}
