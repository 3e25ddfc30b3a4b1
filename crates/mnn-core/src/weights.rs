//! Packed weights on a device, shared between shapes, sessions and threads.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use mnn_core_api::{Backend, Constants, Fingerprint, Queue, Region, Result};
use rayon::prelude::*;

use crate::memory;

/// Constants on the device, by fingerprint. They stay there for as long as someone holds them.
pub(crate) type Resident = HashMap<Fingerprint, Arc<Region>>;

/// Knows which constants are on a device, without keeping them there.
pub(crate) struct WeightStore {
    backend: Arc<dyn Backend>,
    known: Mutex<HashMap<Fingerprint, Weak<Region>>>,
}

impl WeightStore {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, known: Mutex::default() }
    }

    /// Puts on the device those of `wanted` that are not there yet, in as few buffers as it can.
    ///
    /// `admit` learns the bytes of all of them before anything is allocated, and may refuse.
    pub fn upload<'a>(
        &self,
        queue: &mut dyn Queue,
        wanted: impl IntoIterator<Item = &'a Constants>,
        admit: impl FnOnce(usize) -> Result<()>,
    ) -> Result<Resident> {
        let mut resident = Resident::new();
        let mut seen = HashSet::new();
        let mut missing: Vec<_> =
            wanted.into_iter().filter(|constants| seen.insert(constants.fingerprint())).collect();
        let known = self.lock();
        missing.retain(|constants| !share(&known, constants.fingerprint(), &mut resident));
        // A rayon worker that waits for packing takes other jobs, which may want the lock.
        drop(known);
        let mut packed: Vec<_> = missing.into_par_iter().map(pack).collect();

        let mut known = self.lock();
        packed.retain(|&(fingerprint, _)| !share(&known, fingerprint, &mut resident));
        let sizes: Vec<_> = packed.iter().map(|(_, bytes)| bytes.len()).collect();
        admit(bytes_of(resident.values()) + sizes.iter().sum::<usize>())?;
        if packed.is_empty() {
            return Ok(resident);
        }
        let regions = memory::allocate_together(&*self.backend, &sizes)?;
        for (region, (_, bytes)) in regions.iter().zip(&packed) {
            queue.write(region, bytes)?;
        }
        // Other queues may read them as soon as they are known.
        queue.wait()?;
        known.retain(|_, region| region.strong_count() > 0);
        for (region, (fingerprint, _)) in regions.into_iter().zip(packed) {
            let region = Arc::new(region);
            known.insert(fingerprint, Arc::downgrade(&region));
            resident.insert(fingerprint, region);
        }
        Ok(resident)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Fingerprint, Weak<Region>>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The device memory that `regions` take.
pub(crate) fn bytes_of<'a>(regions: impl IntoIterator<Item = &'a Arc<Region>>) -> usize {
    regions.into_iter().map(|region| region.size).sum()
}

/// Adds the constants to `resident` if they are on the device, and says whether they were.
fn share(
    known: &HashMap<Fingerprint, Weak<Region>>,
    fingerprint: Fingerprint,
    resident: &mut Resident,
) -> bool {
    let region = known.get(&fingerprint).and_then(Weak::upgrade);
    region.map(|region| resident.insert(fingerprint, region)).is_some()
}

fn pack(constants: &Constants) -> (Fingerprint, Vec<u8>) {
    let mut bytes = constants.pack();
    bytes.resize(memory::whole_vectors(bytes.len()), 0);
    (constants.fingerprint(), bytes)
}
