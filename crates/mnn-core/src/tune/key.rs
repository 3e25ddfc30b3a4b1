//! The identities under which tuning results are kept.

use mnn_core_api::{Candidate, DeviceInfo, Fingerprint, Kernel, Node, Op, Operand, Target};
use serde::{Deserialize, Serialize};

use crate::commands::kernels;

/// A node on a device, without its name, its storages or the values of its weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    /// Shared by the same layer at every batch and image size.
    pub family: u128,
    /// The elements of the outputs, by which the members of a family are near or far.
    pub size: u64,
    pub operands: u128,
}

impl Key {
    pub fn new(node: &Node, device: &DeviceInfo, target: &Target) -> Self {
        let operands = || node.inputs.iter().chain(&node.outputs);
        // The last axis holds an image's channels, which belong to the layer.
        let lasting = |view: &Operand| (view.dtype, view.dims.len(), view.dims.last().copied());
        let mut op = node.op.clone();
        // SAME padding changes with the size of the input.
        let pad = match &mut op {
            Op::Conv(conv) => std::mem::take(&mut conv.window.pad),
            _ => [0; 2],
        };
        let family = Fingerprint::of((
            (device.api, &device.name, &device.driver),
            (target.float, target.prefer_images),
            format!("{op:?}"),
            operands().map(lasting).collect::<Vec<_>>(),
        ));
        let exact = operands().map(|view| (&view.dims, &view.strides, view.offset));
        Self {
            family: family.0,
            size: node.outputs.iter().map(|output| output.len() as u64).sum(),
            operands: Fingerprint::of((pad, node.owns_vectors, exact.collect::<Vec<_>>())).0,
        }
    }
}

/// The identity of the names and the code of candidates, so that an edited kernel loses its verdict.
pub(super) fn digest(candidates: &[Candidate]) -> u128 {
    let code = |candidate| kernels(candidate).map(Kernel::fingerprint).collect::<Vec<_>>();
    let all = candidates.iter().map(|candidate| (&candidate.name, code(candidate)));
    Fingerprint::of(all.collect::<Vec<_>>()).0
}
