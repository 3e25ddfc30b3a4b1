//! A model at one set of input shapes, lowered to primitives.

use std::sync::Arc;

use mnn_core_api::{DataType, Fingerprint, Node, Operand, Tensor};

/// Primitives in an order that can run, and the storages that they view.
///
/// Each element of a storage is written once, before it is read, with two exceptions: a scatter
/// overwrites part of a copy, and a padded tensor's interior may overwrite its fill. Several nodes
/// may write parts of one storage, as in a concatenation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    /// Indexed by `StorageId`.
    pub storages: Vec<Storage>,
    pub nodes: Vec<Node>,
    /// One per input of the model: a dense f32 or i32 view of a whole storage.
    pub inputs: Vec<Operand>,
    /// One per requested output: a dense f32 or i32 view from the start of a storage. It may be
    /// empty, a constant, an input, or the same as another output.
    pub outputs: Vec<Operand>,
}

/// A flat array.
#[derive(Clone, Debug)]
pub(crate) struct Storage {
    pub dtype: DataType,
    /// A multiple of `VECTOR_BYTES`, and never 0.
    pub bytes: usize,
    /// The elements of each pixel, if it is all pixels that are padded to whole vectors.
    pub channels: Option<usize>,
    /// The contents, if they are known when planning. They may be shorter than `bytes`.
    pub constant: Option<Constant>,
}

/// The contents of a storage that no node writes.
#[derive(Clone, Debug)]
pub(crate) struct Constant {
    pub tensor: Arc<Tensor>,
    /// Determines the bytes of `tensor`.
    pub fingerprint: Fingerprint,
}
