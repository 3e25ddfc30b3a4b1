//! Compiled kernels that pass from one open device to the next.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use mnn_core::backend::{BinaryCache, Fingerprint, Work};

use crate::rig::{Rig, ramp};

#[derive(Default)]
struct Shelf {
    binaries: Mutex<HashMap<Fingerprint, Arc<[u8]>>>,
    puts: AtomicUsize,
}

// SAFETY: the map returns what was put in it.
unsafe impl BinaryCache for Shelf {
    fn get(&self, key: Fingerprint) -> Option<Arc<[u8]>> {
        self.binaries.lock().unwrap().get(&key).cloned()
    }

    unsafe fn put(&self, key: Fingerprint, binary: Vec<u8>) {
        self.puts.fetch_add(1, SeqCst);
        self.binaries.lock().unwrap().insert(key, binary.into());
    }
}

/// A device that had to compile the kernel again would also save it again.
pub fn a_saved_binary_serves_the_next_device(first: Rig) -> Result<()> {
    let (shelf, second) = (Arc::new(Shelf::default()), Rig::open(first.backend.device())?);
    for (mut rig, saved_before) in [(first, 0), (second, 1)] {
        rig.backend.use_binary_cache(shelf.clone());
        let x = rig.upload(&ramp(1000, 1, 0))?;
        let command = rig.add([&x; 3], 5, &[]);
        rig.run(std::slice::from_ref(&command))?;
        ensure!(rig.download(&x)? == ramp(1000, 2, 5));
        ensure!(shelf.puts.load(SeqCst) == saved_before, "only what is asked for is saved");

        let Work::Dispatch(dispatch) = &command.work else { unreachable!() };
        let accesses: Vec<_> = command.bindings.iter().map(|bound| bound.access).collect();
        (0..2).for_each(|_| rig.backend.save_binary(dispatch, &accesses));
        ensure!(shelf.puts.load(SeqCst) == 1);
    }
    Ok(())
}
