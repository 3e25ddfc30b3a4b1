//! What the build scripts that compile kernels share.
//!
//! Results are cached by content in `$MNN_KERNEL_CACHE`, or else in `$OUT_DIR`, so an edit
//! recompiles only the variants that it changes.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use crate::embedded::inflate;

/// A message for whoever runs the build.
pub type Result<T> = std::result::Result<T, String>;

/// Something to compile.
#[derive(Debug)]
pub struct Job {
    /// Unique, and fit for a file name.
    pub name: String,
    /// The compiler's whole input.
    pub source: String,
}

/// The result of a [`Job`].
#[derive(Debug)]
pub struct Compiled {
    /// The job's name.
    pub name: String,
    /// What the compiler produced.
    pub bytes: Vec<u8>,
    hash: u128,
    deflated: Vec<u8>,
}

/// Runs a build script that returns its modules, and writes their table to
/// `$OUT_DIR/modules.rs`, as an expression of type `&[Embedded]`. For docs.rs the table is empty.
pub fn embed(script: impl FnOnce() -> Result<Vec<Compiled>>) -> process::ExitCode {
    let modules = if setting("DOCS_RS").is_some() { Ok(Vec::new()) } else { script() };
    match modules.and_then(write_table) {
        Ok(()) => process::ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            process::ExitCode::FAILURE
        }
    }
}

/// Reads a build setting, and has Cargo run the script again when it changes.
pub fn setting(name: &str) -> Option<std::ffi::OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Compiles the jobs that are not cached, in parallel. `compiler` names the tool, its version and
/// its options. `compile` also gets the source as a file with that `extension`.
pub fn compile_all(
    jobs: &[Job],
    compiler: &str,
    extension: &str,
    compile: impl Fn(&Job, &Path) -> Result<Vec<u8>> + Sync,
) -> Result<Vec<Compiled>> {
    let cache = setting("MNN_KERNEL_CACHE").map_or_else(|| out_dir().join("cache"), PathBuf::from);
    fs::create_dir_all(&cache).map_err(about(&cache))?;
    let run = |job: &Job| {
        let name = job.name.clone();
        let hash = xxh3_128([compiler, &name, &job.source].join("\0").as_bytes());
        let entry = cache.join(format!("{hash:032x}"));
        let cached = fs::read(&entry).ok().and_then(|file| Some((inflate(&file)?, file)));
        if let Some((bytes, deflated)) = cached {
            return Ok(Compiled { name, bytes, hash, deflated });
        }

        let file = out_dir().join(format!("{name}.{extension}"));
        fs::write(&file, &job.source).map_err(about(&file))?;
        let bytes = compile(job, &file)
            .map_err(|log| format!("cannot compile `{name}`, in {}:\n{log}", file.display()))?;
        let deflated = miniz_oxide::deflate::compress_to_vec_zlib(&bytes, 6);
        // Builds that share the cache must never see half an entry.
        let partial = entry.with_extension(process::id().to_string());
        fs::write(&partial, &deflated)
            .and_then(|()| fs::rename(&partial, &entry))
            .map_err(about(&entry))?;
        Ok(Compiled { name, bytes, hash, deflated })
    };
    jobs.par_iter().map(run).collect()
}

fn write_table(mut modules: Vec<Compiled>) -> Result<()> {
    modules.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some([twin, _]) = modules.array_windows().find(|[a, b]| a.name == b.name) {
        return Err(format!("two variants are named `{}`", twin.name));
    }
    let mut table = String::from("&[\n");
    for Compiled { name, hash, deflated, .. } in modules {
        let file = out_dir().join(format!("{name}.deflated"));
        fs::write(&file, deflated).map_err(about(&file))?;
        table += &format!(
            "Embedded {{ name: {name:?}, hash: {hash:#x}, \
             deflated: include_bytes!(\"{name}.deflated\") }},\n"
        );
    }
    let file = out_dir().join("modules.rs");
    fs::write(&file, table + "]\n").map_err(about(&file))
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("Cargo sets it for build scripts").into()
}

fn about(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("cannot write {}: {error}", path.display())
}
