//! A model's graph, independent of the sizes of its inputs.

mod custom;
mod image;
mod layout;
mod operator;
mod validate;

use std::sync::Arc;

pub use custom::{CustomNode, CustomOp, TensorType};
pub use image::{
    Convolution, Coordinates, Interp, InterpFilter, InterpSize, Padding, Pooling, Pooling3d,
    StoredFilter,
};
pub use layout::{Layout, LayoutSource};
use mnn_core_api::{DataType, Fingerprint, Tensor};
pub use operator::{
    Arithmetic, Blocks, CastTo, LayerNorm, Lrn, Operator, PadMode, ReduceKind, SliceMasks, Split,
};

pub(crate) use validate::within;

/// Nodes that compute tensors from tensors. A tensor is known by its index in `tensor_names`.
///
/// The reader returns valid graphs. One built by hand must pass [`Graph::validate`] before use.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The name of each tensor.
    pub tensor_names: Vec<String>,
    /// The tensors that the user supplies.
    pub inputs: Vec<Input>,
    /// The tensors that the user gets unless they ask for others.
    pub outputs: Vec<usize>,
    /// In an order that can run. Each tensor is an input or is written by one node.
    pub nodes: Vec<GraphNode>,
}

impl Graph {
    /// Adds a tensor, which an input or a node must then write, and returns its index.
    pub fn add_tensor(&mut self, name: impl Into<String>) -> usize {
        self.tensor_names.push(name.into());
        self.tensor_names.len() - 1
    }

    /// Adds a node with one output of the node's name, and returns that tensor's index.
    pub fn add_node(&mut self, name: &str, op: Operator, inputs: &[usize]) -> usize {
        let output = self.add_tensor(name);
        let (inputs, outputs) = (inputs.to_vec(), vec![output]);
        self.nodes.push(GraphNode { name: name.into(), op, inputs, outputs });
        output
    }

    /// The index of the tensor called `name`, if an input or a node writes it.
    pub fn tensor(&self, name: &str) -> Option<usize> {
        let inputs = self.inputs.iter().map(|input| &input.tensor);
        let computed = self.nodes.iter().flat_map(|node| &node.outputs);
        let mut tensors = self.outputs.iter().chain(inputs).chain(computed).copied();
        tensors.find(|&tensor| self.tensor_names.get(tensor).is_some_and(|other| other == name))
    }
}

/// A tensor that the user supplies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The tensor's index.
    pub tensor: usize,
    /// The dims that the model suggests, with `None` for an open axis. Many models run at other
    /// sizes too. No dims mean a scalar or an unknown rank.
    pub dims: Vec<Option<usize>>,
    /// [`DataType::F32`] or [`DataType::I32`].
    pub dtype: DataType,
    /// Where the channels are.
    pub layout: Layout,
}

/// An operator applied to tensors.
#[derive(Clone, Debug)]
pub struct GraphNode {
    /// For messages; it need not be unique.
    pub name: Arc<str>,
    /// What it computes.
    pub op: Operator,
    /// The tensors that it reads.
    pub inputs: Vec<usize>,
    /// The tensors that it writes.
    pub outputs: Vec<usize>,
}

/// A tensor that the model holds, hashed once.
#[derive(Clone, Debug)]
pub struct ConstantTensor {
    tensor: Arc<Tensor>,
    fingerprint: Fingerprint,
}

impl ConstantTensor {
    /// The values.
    pub fn tensor(&self) -> &Arc<Tensor> {
        &self.tensor
    }

    /// A hash of the elements' bytes.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}

impl From<Tensor> for ConstantTensor {
    fn from(tensor: Tensor) -> Self {
        Self { fingerprint: Fingerprint::of(tensor.bytes()), tensor: Arc::new(tensor) }
    }
}
