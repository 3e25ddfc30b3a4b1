//! What a session's current plan does.

use std::collections::HashSet;

use mnn_core_api::{Access, OpKind, Result, Slot};

use super::Session;
use crate::commands::kernels;
use crate::plan::{Task, work};

/// A session's plan at its current input sizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Kernel launches per inference.
    pub dispatches: usize,
    /// The device memory of the session's weights, which other sessions may share.
    pub weight_bytes: usize,
    /// The device memory that the session holds for tensors, which suits all its plans.
    pub arena_bytes: usize,
    /// The most bytes that this plan's tensors take at any one time.
    pub peak_live_bytes: usize,
    /// How many tensors are read through image objects.
    pub image_tensors: usize,
    /// The names of the nodes that the device declined, which run on the CPU backend.
    pub cpu_fallback: Vec<String>,
    /// The nodes that are left after fusion, in order.
    pub nodes: Vec<NodeReport>,
}

/// One node of a plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeReport {
    /// The name of the model's node, or the names of those that were fused, joined by ` + `.
    pub name: String,
    /// The primitive that runs.
    pub kind: OpKind,
    /// The name of the candidate that was chosen.
    pub candidate: String,
    /// The kernel of each of the candidate's steps that is a dispatch.
    pub kernels: Vec<String>,
    /// The dims of the first output, in the order of the primitive: NHWC for an image.
    pub dims: Vec<usize>,
    /// The bytes of the inputs and outputs, without padding.
    pub tensor_bytes: usize,
    /// The bytes of the packed weights.
    pub weight_bytes: usize,
    /// The multiply-adds of a convolution or matrix product; else 0.
    pub multiply_adds: u64,
    /// Whether the device declined the node, so that it runs on the CPU backend.
    pub cpu_fallback: bool,
}

impl Session {
    /// Describes the plan of the last run or resize.
    pub fn report(&self) -> Result<Report> {
        let plan = self.plans.current()?;
        let node = |task: &Task| NodeReport {
            name: task.node.name.to_string(),
            kind: task.node.kind(),
            candidate: task.candidate.name.clone(),
            kernels: kernels(&task.candidate).map(|kernel| kernel.name().to_owned()).collect(),
            dims: task.node.outputs.first().map(|output| output.dims.to_vec()).unwrap_or_default(),
            tensor_bytes: work::tensor_bytes(&task.node),
            weight_bytes: (task.candidate.constants.iter())
                .filter_map(|constants| Some(plan.weights.get(&constants.fingerprint())?.size))
                .sum(),
            multiply_adds: work::multiply_adds(&task.node),
            cpu_fallback: task.declined,
        };
        let (declined, on_device): (Vec<_>, Vec<_>) =
            plan.tasks.iter().partition(|task| task.declined);
        let images: HashSet<_> = on_device.iter().flat_map(|task| images(task)).collect();
        Ok(Report {
            dispatches: on_device.iter().map(|task| task.candidate.steps.len()).sum(),
            weight_bytes: self.plans.weight_bytes(),
            arena_bytes: self.plans.arena().bytes(),
            peak_live_bytes: plan.layout.peak_bytes,
            image_tensors: images.len(),
            cpu_fallback: declined.iter().map(|task| task.node.name.to_string()).collect(),
            nodes: plan.tasks.iter().map(node).collect(),
        })
    }
}

fn images(task: &Task) -> impl Iterator<Item = usize> {
    let bindings = task.candidate.steps.iter().flat_map(|step| &step.bindings);
    bindings.filter_map(|binding| match (binding.slot, binding.access) {
        (Slot::Input(index), Access::ReadImage(_)) => Some(task.node.inputs.get(index)?.storage.0),
        _ => None,
    })
}
