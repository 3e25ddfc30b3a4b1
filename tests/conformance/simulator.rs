//! Oclgrind, an OpenCL device that interprets kernels and reports races and stray accesses.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use mnn_core::DeviceInfo;
use mnn_core::backend::{
    Access, Bound, Candidate, Code, Command, Dispatch, Fingerprint, Kernel, Region, Work,
};

use crate::setting::Setting;
use crate::{Check, candidates};

/// Both threads write the first byte, and one reads past the end.
const FAULTY: &str = "kernel void entry(global uchar* bytes, ulong start) {
    bytes[0] = bytes[15 + get_local_id(0)] + get_local_id(0) + 1;
}";

/// A case with more takes it many minutes.
const MOST_ELEMENTS: usize = 1 << 18;

pub fn is_simulator(device: &DeviceInfo) -> bool {
    device.name.starts_with("Oclgrind")
}

/// Whether it has time for one run on so many `elements`. Emulating the matrix units would take it
/// hours.
pub fn has_time_for(candidate: &Candidate, elements: usize) -> bool {
    elements <= MOST_ELEMENTS && !candidates::needs_matrix_units(candidate)
}

/// What Oclgrind has reported since the last call.
pub fn messages() -> Result<String> {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let path = env::var_os("OCLGRIND_LOG").context("Oclgrind needs OCLGRIND_LOG to be set")?;
    let mut log = fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(log.split_off(SEEN.swap(log.len(), SeqCst)))
}

/// Shows that its silence in the other trials means something.
pub fn check(setting: &Arc<Setting>) -> Check {
    Check::new(setting, "simulator/sees-faults", |setting| {
        let backend = setting.runtime.backend();
        let kernel = Kernel::new("faulty", Fingerprint::of(FAULTY), || Code::OpenCl(FAULTY.into()));
        // SAFETY: the simulator checks each access before it makes it.
        let work = Work::Dispatch(unsafe { Dispatch::new(kernel, 1, 2, 0, Vec::new()) });
        let bound = Bound { region: Region::whole(backend.allocate(16)?), access: Access::Write };
        let mut queue = backend.queue()?;
        // SAFETY: as above.
        let recording =
            unsafe { queue.record(&[Command { work, bindings: vec![bound], after: vec![] }]) }?;
        queue.submit(&recording)?;
        queue.wait()?;
        let messages = messages()?;
        let sees_both = messages.contains("data race") && messages.contains("Invalid read");
        ensure!(sees_both, "Oclgrind reports only {messages:?}");
        Ok(())
    })
}
