//! What a file holds, whether or not it can run.

use std::collections::BTreeMap;

use mnn_core_api::Unsupported;

use crate::{Encoding, Input, Layout};

/// What a `.mnn` file holds, whether or not it can run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The inputs and their names.
    pub inputs: Vec<(String, Input)>,
    /// The names of the outputs, and their layouts unless those depend on the inputs' ranks.
    pub outputs: Vec<(String, Option<Layout>)>,
    /// The number of nodes of each of MNN's op types.
    pub op_counts: BTreeMap<String, usize>,
    /// The number of weights, biases and floating-point constants.
    pub parameters: usize,
    /// The number of convolutions whose weights are stored in each way.
    pub encodings: BTreeMap<Encoding, usize>,
    /// What keeps the model from running.
    pub unsupported: Vec<Unsupported>,
}
