//! Tuning results and compiled kernels, in memory and in the file that the user names.

mod binaries;
mod file;
#[cfg(test)]
mod tests;
mod verdicts;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use binaries::Binaries;
use mnn_core_api::{BinaryCache, Fingerprint};
use serde::{Deserialize, Serialize};
pub(crate) use verdicts::Verdict;
use verdicts::Verdicts;

use crate::tune::Key;

pub(crate) struct Cache {
    file: Option<PathBuf>,
    contents: Mutex<Contents>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Contents {
    verdicts: Verdicts,
    binaries: Binaries,
    #[serde(skip)]
    unsaved: bool,
}

impl Cache {
    pub fn open(file: Option<PathBuf>) -> Self {
        Self { contents: Mutex::new(file.as_deref().map(file::load).unwrap_or_default()), file }
    }

    pub fn has_verdicts(&self) -> bool {
        !self.lock().verdicts.current.is_empty()
    }

    pub fn verdict(&self, key: &Key) -> Option<Verdict> {
        self.lock().verdicts.current.get(key).cloned()
    }

    /// The verdict on this problem, or else on the same layer at the nearest size.
    pub fn nearest_verdict(&self, key: &Key) -> Option<Verdict> {
        self.lock().verdicts.nearest(key).cloned()
    }

    pub fn insert_verdict(&self, key: Key, verdict: Verdict) {
        let mut contents = self.lock();
        contents.verdicts.insert(key, verdict);
        contents.unsaved = true;
    }

    /// If anything is new, merges with what other processes have written since, and writes the file.
    pub fn save(&self) {
        let mut contents = self.lock();
        if !std::mem::take(&mut contents.unsaved) {
            return;
        }
        let theirs = self.file.as_deref().map(file::load).unwrap_or_default();
        contents.verdicts.merge(theirs.verdicts);
        contents.binaries.merge(theirs.binaries);
        if let Some(path) = &self.file
            && let Err(error) = file::store(path, &contents)
        {
            tracing::warn!("cannot write the cache {path:?}: {error}");
        }
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: a binary comes from `put`, or from a file whose checksum shows that it is as it was saved.
unsafe impl BinaryCache for Cache {
    fn get(&self, key: Fingerprint) -> Option<Arc<[u8]>> {
        self.lock().binaries.get(key.0)
    }

    unsafe fn put(&self, key: Fingerprint, binary: Vec<u8>) {
        let mut contents = self.lock();
        contents.binaries.insert(key.0, binary);
        contents.unsaved = true;
    }
}
