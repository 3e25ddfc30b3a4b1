//! A bottleneck as the nodes that it was fused from.

use mnn_core_api::op::{Bottleneck, Conv, PoolKind};
use mnn_core_api::{Candidate, Node, Op, Operand, Slot};

use crate::compose::Wiring;
use crate::launch::Gpu;
use crate::{Create, conv, global_pool, window};

pub(super) struct Parts {
    pub expand: Option<Node>,
    pub depthwise: Node,
    pub project: Option<Node>,
    pub pool: Option<Node>,
    wiring: Wiring,
}

impl Parts {
    pub fn new(node: &Node, block: &Bottleneck) -> Self {
        let mut wiring = Wiring::new();
        let mut outer = |slot: fn(usize) -> Slot, operands: &[Operand]| -> Vec<Operand> {
            operands.iter().enumerate().map(|(i, operand)| wiring.outer(slot(i), operand)).collect()
        };
        let (inputs, outputs) =
            (outer(Slot::Input, &node.inputs), outer(Slot::Output, &node.outputs));
        let channels = block.depthwise.in_channels;
        let mut wide = |between: &Option<Conv>, outer: &Operand| match between {
            Some(_) => wiring.inner(outer, channels),
            None => outer.clone(),
        };
        let (before, after) = (wide(&block.expand, &inputs[0]), wide(&block.project, &outputs[0]));

        let part = |op: Op, inputs: &[Operand], output: &Operand| {
            Node::new(node.name.clone(), op, inputs.to_vec(), vec![output.clone()])
        };
        let projected = [std::slice::from_ref(&after), &inputs[1..]].concat();
        Self {
            expand: block.expand.clone().map(|conv| part(Op::Conv(conv), &inputs[..1], &before)),
            depthwise: part(Op::Conv(block.depthwise.clone()), &[before], &after),
            project: block
                .project
                .clone()
                .map(|conv| part(Op::Conv(conv), &projected, &outputs[0])),
            pool: outputs
                .get(1)
                .map(|means| part(Op::GlobalPool(PoolKind::Average), &outputs[..1], means)),
            wiring,
        }
    }

    /// Each part's general candidate in turn, which is what the fused kernel is checked against.
    pub fn general(&self, gpu: &Gpu) -> Option<Candidate> {
        let parts: [(Option<&Node>, Create); 4] = [
            (self.expand.as_ref(), conv::create),
            (Some(&self.depthwise), window::create),
            (self.project.as_ref(), conv::create),
            (self.pool.as_ref(), global_pool::create),
        ];
        let present = parts.into_iter().filter_map(|(node, create)| Some((node?, create)));
        self.wiring.in_turn(present, gpu)
    }
}
