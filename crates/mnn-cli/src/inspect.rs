//! What a model holds, and how a device would run it.
//!
//! ```no_run
//! use mnn_cli::inspect::Description;
//! use mnn_core::graph::Summary;
//! use mnn_core::{Config, Model, Runtime};
//!
//! let path = std::path::Path::new("mobilenet.mnn");
//! let mut description = Description::from(Summary::load(path, &Default::default())?);
//! if description.unsupported.is_empty() {
//!     let mut session = Runtime::new()?.session(&Model::load(path)?, &Config::default())?;
//!     let plan = description.plan(&mut session, &[&[1, 3, 224, 224]])?;
//!     println!("{:?} multiply-adds in {} steps", description.multiply_adds, plan.steps.len());
//! }
//! # Ok::<(), mnn_core::Error>(())
//! ```

use std::collections::BTreeMap;

use mnn_core::graph::{Layout, Summary};
use mnn_core::{NodeReport, Result, Session};
use serde::Serialize;

use crate::npy;

/// A model, whether or not it can run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// In the order that a run takes them.
    pub inputs: Vec<Edge>,
    /// In the order that a run gives them.
    pub outputs: Vec<Edge>,
    /// The number of nodes of each of MNN's op types.
    pub op_counts: BTreeMap<String, usize>,
    /// The number of weights, biases and floating-point constants.
    pub parameters: usize,
    /// Of one inference, once it is planned.
    pub multiply_adds: Option<u64>,
    /// The number of convolutions whose weights are stored in each way.
    pub weight_encodings: BTreeMap<String, usize>,
    /// What keeps the model from running.
    pub unsupported: Vec<Unsupported>,
}

/// An input or an output. A file says little of its outputs; planning finds the rest.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Edge {
    /// The tensor's name.
    pub name: String,
    /// What NumPy calls its element type.
    pub dtype: Option<&'static str>,
    /// `NCHW`, `NHWC` or `NC4HW4`.
    pub layout: Option<String>,
    /// As the file has them, with `None` for an open axis.
    pub dims: Option<Vec<Option<usize>>>,
    /// As planned.
    pub shape: Option<Vec<usize>>,
}

/// An op type, or a form of one, that cannot run.
#[derive(Clone, Debug, Serialize)]
pub struct Unsupported {
    /// The type, and the attribute at fault if other forms do run.
    pub op: String,
    /// The first node that needs it.
    pub node: String,
}

/// How a device runs a model at one size.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// Kernel launches per inference.
    pub dispatches: usize,
    /// The device memory of the weights.
    pub weight_bytes: usize,
    /// The device memory that is held for tensors.
    pub arena_bytes: usize,
    /// The most of it that is in use at any one time.
    pub peak_live_bytes: usize,
    /// What is left after fusion, in order.
    pub steps: Vec<Step>,
}

/// One step of a plan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The names of the model's nodes that it runs, joined by ` + `.
    pub node: String,
    /// The primitive.
    pub op: String,
    /// The candidate that was chosen.
    pub kernel: String,
    /// Those of its first output.
    pub dims: Vec<usize>,
    /// Of the inputs, the outputs and the weights.
    pub bytes: usize,
    /// Of a convolution or a matrix product; else 0.
    pub multiply_adds: u64,
    /// Whether the device declined it.
    pub cpu_fallback: bool,
}

impl From<Summary> for Description {
    fn from(summary: Summary) -> Self {
        let spell = |layout: Layout| format!("{layout:?}").to_uppercase();
        let inputs = summary.inputs.into_iter().map(|(name, input)| Edge {
            name,
            dtype: Some(npy::type_name(input.dtype)),
            layout: Some(spell(input.layout)),
            dims: Some(input.dims),
            shape: None,
        });
        let output = |(name, layout): (_, Option<_>)| Edge {
            name,
            layout: layout.map(spell),
            ..Edge::default()
        };
        let encodings = summary.encodings.iter().map(|(name, &count)| (name.to_string(), count));
        let unsupported = summary.unsupported.into_iter();
        Self {
            inputs: inputs.collect(),
            outputs: summary.outputs.into_iter().map(output).collect(),
            op_counts: summary.op_counts,
            parameters: summary.parameters,
            multiply_adds: None,
            weight_encodings: encodings.collect(),
            unsupported: unsupported.map(|it| Unsupported { op: it.what, node: it.node }).collect(),
        }
    }
}

impl Description {
    /// Plans a session of the model for inputs of these dims, and fills in what depends on them.
    pub fn plan(&mut self, session: &mut Session, dims: &[&[usize]]) -> Result<Plan> {
        session.resize(dims)?;
        self.inputs
            .iter_mut()
            .zip(dims)
            .for_each(|(input, dims)| input.shape = Some(dims.to_vec()));
        for (index, name) in session.output_names().iter().enumerate() {
            for output in self.outputs.iter_mut().filter(|output| output.name == *name) {
                output.dtype = session.output_dtype(index).map(npy::type_name);
                output.shape = session.output_dims(index).map(Vec::from);
            }
        }
        let report = session.report()?;
        let work = report.nodes.iter().map(|node| node.multiply_adds);
        self.multiply_adds = Some(work.fold(0, u64::saturating_add));
        Ok(Plan {
            dispatches: report.dispatches,
            weight_bytes: report.weight_bytes,
            arena_bytes: report.arena_bytes,
            peak_live_bytes: report.peak_live_bytes,
            steps: report.nodes.into_iter().map(Step::from).collect(),
        })
    }
}

impl From<NodeReport> for Step {
    fn from(node: NodeReport) -> Self {
        let place = if node.cpu_fallback { " (on the CPU)" } else { "" };
        Self {
            node: node.name,
            op: format!("{:?}", node.kind),
            kernel: node.candidate + place,
            dims: node.dims,
            bytes: node.tensor_bytes + node.weight_bytes,
            multiply_adds: node.multiply_adds,
            cpu_fallback: node.cpu_fallback,
        }
    }
}
