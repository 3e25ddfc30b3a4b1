//! Output files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use image::ImageFormat;
use tempfile::NamedTempFile;

use crate::WrongCall;

/// Refuses destinations that would replace the model, a photo or each other.
pub fn check_destinations(paths: &[&Path], model: &Path) -> Result<(), WrongCall> {
    let mut taken = Vec::new();
    for path in paths {
        let file = resolve(path).unwrap_or_else(|_| path.into());
        let fault = if resolve(model).is_ok_and(|model| model == file) {
            "is the model"
        } else if ImageFormat::from_path(path).is_ok() {
            "is named as an image, but no image is written; tensors are saved as .npy"
        } else if taken.contains(&file) {
            "is named for two outputs"
        } else {
            taken.push(file);
            continue;
        };
        return Err(WrongCall(format!("the output file {path:?} {fault}")));
    }
    Ok(())
}

/// The one spelling of a file that need not exist yet, though its folder must.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|missing| {
        let is_folder = path.to_string_lossy().ends_with(path::is_separator);
        let name = path.file_name().filter(|_| !is_folder).ok_or(missing)?;
        Ok(path::absolute(path)?.with_file_name("").canonicalize()?.join(name))
    })
}

/// A file that is written, but takes its name only on [`Staged::commit`].
pub struct Staged(Option<(NamedTempFile, PathBuf)>);

impl Staged {
    pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        stage(path, fill).with_context(|| format!("cannot write {path:?}"))
    }

    pub fn commit(self) -> Result<()> {
        let Some((file, path)) = self.0 else { return Ok(()) };
        let renamed = file.persist(&path).map_err(io::Error::from);
        renamed.map(drop).with_context(|| format!("cannot write {path:?}"))
    }
}

fn stage(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Staged> {
    let write = |file: &File| {
        let mut out = BufWriter::new(file);
        fill(&mut out).and_then(|()| out.flush())
    };
    // Opening what is there fails if it is protected, which would not stop a rename.
    let permissions = match File::options().write(true).open(path) {
        Ok(old) if old.metadata()?.is_file() => Some(old.metadata()?.permissions()),
        // Renaming would replace a pipe or a device, such as /dev/stdout.
        Ok(stream) => match write(&stream) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(error),
            _ => return Ok(Staged(None)),
        },
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = resolve(path)?;
    // Made as any other file, since a temporary file's usual permissions are private.
    let file = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))?;
    if let Some(permissions) = permissions {
        // Some file systems have none to set.
        let _ = file.as_file().set_permissions(permissions);
    }
    write(file.as_file())?;
    Ok(Staged(Some((file, path))))
}
