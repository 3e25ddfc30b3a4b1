//! Text files that people write.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

/// Reads UTF-8, or what a byte-order mark announces: Excel and PowerShell also save UTF-16.
pub fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not Unicode text; save it as UTF-8");
    Ok(text.into_owned())
}
