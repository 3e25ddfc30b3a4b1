//! The cache's file: a signature, a checksum, then the contents. Whatever is wrong with it, it
//! counts as empty.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use mnn_core_api::Fingerprint;

use super::{Contents, binaries};

/// The verdicts take far less than the addition.
const MAX_BYTES: u64 = binaries::MAX_BYTES as u64 + (16 << 20);
/// The same in every format: it tells a cache, which may be replaced, from a user's other files.
const SIGNATURE: &[u8] = b"mnn-core kernel cache\n";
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
        let (sum, body) = bytes.strip_prefix(SIGNATURE)?.split_first_chunk()?;
        (*sum == checksum(body)).then(|| postcard::from_bytes(body).ok())?
    };
    read().unwrap_or_default()
}

/// Whether the file starts as a cache does, even one that is cut off or a little damaged.
fn is_cache(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(SIGNATURE.len() as u64).read_to_end(&mut start)?;
    let wrong = start.iter().zip(SIGNATURE).filter(|(found, expected)| found != expected).count();
    Ok(2 * wrong <= start.len())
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
        if !is_cache(path)? {
            return Err(io::Error::other("it holds something else; delete it, or name another"));
        }
    }
    let body = postcard::to_vec(contents).map_err(io::Error::other)?;
    // A symbolic link stays, and its target is replaced.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(SIGNATURE)?;
    file.write_all(&checksum(&body))?;
    file.write_all(&body)?;
    file.persist(&path)?;
    Ok(())
}
