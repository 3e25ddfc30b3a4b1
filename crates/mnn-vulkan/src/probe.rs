//! Asks the device how its cooperative matrices are laid out.

use mnn_core_api::{Access, Backend, Bound, Command, Dispatch, Kernel, Region, Result, Work};

const THREADS: usize = 32;

/// Whether they are laid out as the kernels assume. `probe` is `Module::layout_probe`.
pub(crate) fn has_expected_layout(backend: &dyn Backend, probe: Kernel) -> Result<bool> {
    let mut verdicts = [0; THREADS * size_of::<u32>()];
    let region = Region::whole(backend.allocate(verdicts.len())?);
    // SAFETY: the shader reads no parameter, and each thread writes one word of its one binding.
    let dispatch = unsafe { Dispatch::new(probe, 1, THREADS as u32, 0, vec![0; 16]) };
    backend.save_binary(&dispatch, &[Access::Write]);
    let bindings = vec![Bound { region: region.clone(), access: Access::Write }];
    let command = Command { work: Work::Dispatch(dispatch), bindings, after: Vec::new() };

    let mut queue = backend.queue()?;
    // SAFETY: the region has a word per thread, and no other queue knows it.
    let recording = unsafe { queue.record(&[command])? };
    queue.submit(&recording)?;
    queue.read(&region, &mut verdicts)?;
    Ok(verdicts.as_chunks().0.iter().all(|&word| u32::from_ne_bytes(word) == 1))
}
