//! Runs the parts of a fused node one after another, as one candidate.

use mnn_core_api::{Candidate, Node, Operand, Slot, StorageId};

use crate::Create;
use crate::launch::Gpu;

/// The operands of a fused node, and the images that pass between its parts.
pub(crate) struct Wiring {
    /// Indexed by the storage of an operand that [`Wiring`] hands out.
    slots: Vec<Slot>,
    scratch: Vec<usize>,
}

impl Wiring {
    pub const fn new() -> Self {
        Self { slots: Vec::new(), scratch: Vec::new() }
    }

    /// An operand of the fused node, for a part to use.
    pub fn outer(&mut self, slot: Slot, operand: &Operand) -> Operand {
        self.slots.push(slot);
        Operand { storage: StorageId(self.slots.len() - 1), ..operand.clone() }
    }

    /// An image in scratch, like `model` but with other channels.
    pub fn inner(&mut self, model: &Operand, channels: usize) -> Operand {
        let dims = [model.dims[0], model.dims[1], model.dims[2], channels];
        let image = Operand::padded(StorageId(0), model.dtype, &dims);
        self.scratch.push(image.storage_bytes());
        self.outer(Slot::Scratch(self.scratch.len() - 1), &image)
    }

    /// Joins the general candidates of parts whose operands came from here.
    pub fn in_turn<'a>(
        &self,
        parts: impl Iterator<Item = (&'a Node, Create)>,
        gpu: &Gpu,
    ) -> Option<Candidate> {
        let mut whole = Candidate {
            name: "parts".into(),
            scratch: self.scratch.clone(),
            ..Candidate::default()
        };
        for (node, create) in parts {
            let mut part = create(node, gpu)?.general();
            for binding in part.steps.iter_mut().flat_map(|step| &mut step.bindings) {
                binding.slot = match binding.slot {
                    Slot::Input(i) => self.slots[node.inputs[i].storage.0],
                    Slot::Output(i) => self.slots[node.outputs[i].storage.0],
                    Slot::Constants(i) => Slot::Constants(whole.constants.len() + i),
                    Slot::Scratch(i) => Slot::Scratch(whole.scratch.len() + i),
                };
            }
            whole.constants.extend(part.constants);
            whole.scratch.extend(part.scratch);
            whole.steps.extend(part.steps);
        }
        Some(whole)
    }
}
