//! Runs one candidate directly on a backend, in poisoned memory with guards around it.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use mnn_core::Backend;
use mnn_core::backend::{
    Bound, Candidate, Command, Fingerprint, Queue, Region, Slot, VECTOR_BYTES,
};

use super::case::{Case, Expected, POISON};
use crate::simulator::{self, is_simulator};

/// The memory of one case, which its candidates use in turn.
pub struct Rig<'a> {
    backend: &'a dyn Backend,
    queue: &'a mut dyn Queue,
    inputs: Vec<Region>,
    /// With what each holds before a run, and must hold after it.
    outputs: Vec<(Region, Vec<u8>, Expected)>,
    constants: HashMap<Fingerprint, Region>,
}

impl<'a> Rig<'a> {
    pub fn new(backend: &'a dyn Backend, queue: &'a mut dyn Queue, case: &Case) -> Result<Self> {
        let mut rig = Self {
            backend,
            queue,
            inputs: Vec::new(),
            outputs: Vec::new(),
            constants: HashMap::new(),
        };
        for input in &case.inputs {
            let region = rig.upload(&input.contents())?;
            rig.inputs.push(region);
        }
        for (output, expected) in case.outputs.iter().zip(case.expected()) {
            let contents = output.contents();
            let region = rig.upload(&contents)?;
            rig.outputs.push((region, contents, expected));
        }
        Ok(rig)
    }

    pub fn check(&mut self, candidate: &Candidate) -> Result<()> {
        for constants in &candidate.constants {
            if !self.constants.contains_key(&constants.fingerprint()) {
                let region = self.upload(&constants.pack())?;
                self.constants.insert(constants.fingerprint(), region);
            }
        }
        let scratch = candidate.scratch.iter().map(|&bytes| self.upload(&vec![POISON; bytes]));
        let scratch = scratch.collect::<Result<Vec<_>>>()?;
        for (region, contents, _) in &self.outputs {
            fill(self.queue, region, contents)?;
        }

        let region = |slot| match slot {
            Slot::Input(index) => &self.inputs[index],
            Slot::Output(index) => &self.outputs[index].0,
            Slot::Constants(index) => &self.constants[&candidate.constants[index].fingerprint()],
            Slot::Scratch(index) => &scratch[index],
        };
        let commands = candidate.steps.iter().enumerate().map(|(position, step)| Command {
            work: step.work.clone(),
            bindings: (step.bindings.iter())
                .map(|binding| Bound {
                    region: region(binding.slot).clone(),
                    access: binding.access,
                })
                .collect(),
            after: position.checked_sub(1).into_iter().collect(),
        });
        // SAFETY: each region has the size that the node or the candidate asked for, and only this
        // queue knows it.
        let recording = unsafe { self.queue.record(&commands.collect::<Vec<_>>()) }?;
        self.queue.submit(&recording)?;
        if is_simulator(self.backend.device()) {
            self.queue.wait()?;
            let messages = simulator::messages()?;
            ensure!(
                messages.is_empty(),
                "{}",
                messages.lines().take(24).collect::<Vec<_>>().join("\n")
            );
        }

        for (region, _, expected) in &self.outputs {
            expected.check(&download(self.queue, region)?)?;
        }
        scratch.iter().try_for_each(|region| download(self.queue, region).map(drop))
    }

    fn upload(&mut self, contents: &[u8]) -> Result<Region> {
        let size = contents.len().next_multiple_of(VECTOR_BYTES);
        // The bytes on each side must stay poisoned. The simulator sees more without them.
        let guard = if is_simulator(self.backend.device()) { 0 } else { Region::ALIGNMENT };
        let region =
            Region { buffer: self.backend.allocate(size + 2 * guard)?, offset: guard, size };
        fill(self.queue, &region, contents)?;
        Ok(region)
    }
}

fn fill(queue: &mut dyn Queue, region: &Region, contents: &[u8]) -> Result<()> {
    let mut bytes = vec![POISON; region.buffer.size()];
    bytes[region.offset..][..contents.len()].copy_from_slice(contents);
    Ok(queue.write(&Region::whole(region.buffer.clone()), &bytes)?)
}

/// The region's contents, if its guards are intact.
fn download(queue: &mut dyn Queue, region: &Region) -> Result<Vec<u8>> {
    let mut bytes = vec![0; region.buffer.size()];
    queue.read(&Region::whole(region.buffer.clone()), &mut bytes)?;
    let contents = bytes.drain(region.offset..region.offset + region.size).collect();
    ensure!(bytes.iter().all(|&byte| byte == POISON), "it wrote outside a storage");
    Ok(contents)
}
