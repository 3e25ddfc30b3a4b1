//! From a candidate and its memory to commands.

use mnn_core_api::{
    Access, Backend, Bound, Candidate, Command, Dispatch, Error, Kernel, Queue, Recording, Region,
    Result, Slot, Work,
};

use crate::memory::whole_vectors;
use crate::weights::Resident;

/// The memory that a candidate's [`Slot`]s name, as regions or as addresses.
#[derive(Clone, Debug)]
pub(crate) struct Slots<T> {
    pub inputs: Vec<T>,
    pub outputs: Vec<T>,
    pub scratch: Vec<T>,
}

impl<T> Slots<T> {
    /// Constants are not here: they never move, and nothing writes them.
    pub fn get(&self, slot: Slot) -> Option<&T> {
        match slot {
            Slot::Input(index) => self.inputs.get(index),
            Slot::Output(index) => self.outputs.get(index),
            Slot::Scratch(index) => self.scratch.get(index),
            Slot::Constants(_) => None,
        }
    }

    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Slots<U> {
        let all = |list: &[T]| list.iter().map(&convert).collect();
        Slots {
            inputs: all(&self.inputs),
            outputs: all(&self.outputs),
            scratch: all(&self.scratch),
        }
    }
}

/// Commands whose regions are as large as their steps expect, which is what recording demands.
#[derive(Debug, Default)]
pub(crate) struct Commands(Vec<Command>);

impl Commands {
    /// Appends the steps of `candidate`, each after the command before it.
    ///
    /// Every region of `slots` must hold the operand or scratch that the candidate was made for.
    pub fn push(
        &mut self,
        node: &str,
        candidate: &Candidate,
        slots: &Slots<Region>,
        weights: &Resident,
    ) -> Result<()> {
        let region = |slot| match slot {
            Slot::Constants(index) => {
                weights.get(&candidate.constants.get(index)?.fingerprint()).map(|region| &**region)
            }
            slot => slots.get(slot),
        };
        let refuse = |reason| Error::Node { node: node.to_owned(), reason };
        for step in &candidate.steps {
            if matches!(&step.work, Work::Dispatch(dispatch) if !dispatch.is_vouched_for()) {
                let reason = "its creator launches a kernel; add it with `register_kernels`";
                return Err(refuse(reason.to_owned()));
            }
            let bindings = step.bindings.iter().map(|binding| {
                // A closure would get `&mut` to memory that other threads' sessions may be reading.
                if matches!(step.work, Work::Host(_))
                    && binding.access == Access::Write
                    && matches!(binding.slot, Slot::Input(_) | Slot::Constants(_))
                {
                    let slot = binding.slot;
                    return Err(refuse(format!("its creator writes {slot:?}, which is read-only")));
                }
                let region = region(binding.slot).cloned().ok_or_else(|| {
                    refuse(format!("its creator binds {:?}, which does not exist", binding.slot))
                })?;
                Ok(Bound { region, access: binding.access })
            });
            self.0.push(Command {
                work: step.work.clone(),
                bindings: bindings.collect::<Result<_>>()?,
                after: self.0.len().checked_sub(1).into_iter().collect(),
            });
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Replaces the serial order with one list of predecessors per command.
    pub fn reorder(&mut self, after: impl IntoIterator<Item = Vec<usize>>) {
        for (command, after) in self.0.iter_mut().zip(after) {
            command.after = after;
        }
    }

    pub fn record(&self, queue: &mut dyn Queue) -> Result<Recording> {
        // SAFETY: `push` is given regions that hold what each candidate was made for. Arenas and
        // benches are each used by one queue, and constants are uploaded before they are shared.
        unsafe { queue.record(&self.0) }
    }
}

/// Compiles the kernels of `candidate`, unless that was done before.
pub(crate) fn compile(backend: &dyn Backend, candidate: &Candidate) -> Result<()> {
    dispatches(candidate).try_for_each(|(dispatch, accesses)| backend.compile(dispatch, &accesses))
}

/// The bytes to give each piece of the scratch of `candidate`.
pub(crate) fn scratch_sizes(candidate: &Candidate) -> Vec<usize> {
    candidate.scratch.iter().copied().map(whole_vectors).collect()
}

/// The kernels that `candidate` launches, in order.
pub(crate) fn kernels(candidate: &Candidate) -> impl Iterator<Item = &Kernel> {
    candidate.steps.iter().filter_map(|step| match &step.work {
        Work::Dispatch(dispatch) => Some(dispatch.kernel()),
        Work::Host(_) => None,
    })
}

/// The launches of `candidate`, each with what it does to its bindings.
pub(crate) fn dispatches(candidate: &Candidate) -> impl Iterator<Item = (&Dispatch, Vec<Access>)> {
    candidate.steps.iter().filter_map(|step| match &step.work {
        Work::Dispatch(dispatch) => {
            Some((dispatch, step.bindings.iter().map(|binding| binding.access).collect()))
        }
        Work::Host(_) => None,
    })
}
