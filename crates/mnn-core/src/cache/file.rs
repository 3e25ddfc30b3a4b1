//! The cache's file: a checksum, then the contents. Whatever is wrong with it, it counts as empty.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use mnn_core_api::Fingerprint;

use super::{Contents, binaries};

/// The verdicts take far less than the addition.
const MAX_BYTES: u64 = binaries::MAX_BYTES as u64 + (16 << 20);
/// Part of the checksum, so that another format reads as damage.
const FORMAT: &str = "mnn cache 2";

fn checksum(body: &[u8]) -> [u8; 16] {
    Fingerprint::of((FORMAT, body)).0.to_le_bytes()
}

pub(super) fn load(path: &Path) -> Contents {
    let read = || {
        // Opening a pipe could wait for ever.
        let size = path.metadata().ok().filter(|file| file.is_file())?.len();
        let mut bytes = Vec::with_capacity(size.min(MAX_BYTES) as usize);
        File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        let (_, body) = bytes.split_first_chunk().filter(|(sum, body)| **sum == checksum(body))?;
        postcard::from_bytes(body).ok()
    };
    read().unwrap_or_default()
}

/// Replaces the file in one step, so that a reader sees the old one or the new one.
pub(super) fn store(path: &Path, contents: &Contents) -> io::Result<()> {
    if let Ok(old) = path.metadata() {
        if !old.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        // Renaming would replace it all the same.
        if old.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
    }
    let body = postcard::to_stdvec(contents).map_err(io::Error::other)?;
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&checksum(&body))?;
    file.write_all(&body)?;
    file.persist(&path)?;
    Ok(())
}
