//! A depthwise convolution fused with the pointwise ones around it.

mod parts;
mod walk;

use mnn_core_api::{Execution, Node, Op, Tuning};

use crate::choices::fused_choices;
use crate::launch::Gpu;
use parts::Parts;
use walk::Walk;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let Op::Bottleneck(block) = &node.op else { return None };
    // The fused kernel reads buffers, and a session that asks for images should get them.
    if gpu.target.prefer_images {
        return None;
    }
    let parts = Parts::new(node, block);
    let walk = Walk::new(&parts, gpu)?;
    walk.candidates(Tuning::None).first()?;
    let beats_its_parts = !gpu.library().emulates_matrix_units() && walk.beats_its_parts();
    Some(fused_choices(parts.general(gpu)?, beats_its_parts, move |tuning| walk.candidates(tuning)))
}
