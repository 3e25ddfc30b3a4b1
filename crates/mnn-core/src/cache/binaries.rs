//! Kernels as the drivers compiled them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize};

/// The most that they take together; those unused for longest go first.
pub(super) const MAX_BYTES: usize = 32 << 20;
/// More than the file spends on a binary's key, time and length.
const OVERHEAD_BYTES: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Binaries(BTreeMap<u128, Binary>);

#[derive(Debug, Serialize, Deserialize)]
struct Binary {
    used: SystemTime,
    #[serde(with = "in_one_piece")]
    bytes: Arc<[u8]>,
}

/// By default Serde would take each byte by itself.
mod in_one_piece {
    use super::*;

    pub fn serialize<S: serde::Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Arc<[u8]>, D::Error> {
        <&[u8]>::deserialize(from).map(Arc::from)
    }
}

impl Binaries {
    pub fn get(&mut self, key: u128) -> Option<Arc<[u8]>> {
        let binary = self.0.get_mut(&key)?;
        binary.used = SystemTime::now();
        Some(binary.bytes.clone())
    }

    pub fn insert(&mut self, key: u128, bytes: Vec<u8>) {
        self.0.insert(key, Binary { used: SystemTime::now(), bytes: bytes.into() });
    }

    /// Takes in another process's binaries, and keeps the most recently used of all.
    pub fn merge(&mut self, others: Self) {
        let mut all: Vec<_> = std::mem::take(&mut self.0).into_iter().chain(others.0).collect();
        all.sort_by_key(|(_, binary)| Reverse(binary.used));
        let mut room = MAX_BYTES;
        for (key, binary) in all {
            let bytes = binary.bytes.len() + OVERHEAD_BYTES;
            if bytes <= room && !self.0.contains_key(&key) {
                room -= bytes;
                self.0.insert(key, binary);
            }
        }
    }
}
