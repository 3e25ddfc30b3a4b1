//! Conformance cases: folders that hold a model, its inputs and the outputs that it must give.
//!
//! ```no_run
//! use mnn_cli::cases;
//! use mnn_core::{Config, Runtime};
//!
//! let runtime = Runtime::new()?;
//! for folder in cases::find("tests/cases".as_ref())? {
//!     println!("{folder:?}: {:?}", cases::check(&folder, &runtime, &Config::default()));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use mnn_core::{Config, DataType, Model, Precision, Runtime};
use serde::Deserialize;
use serde::de::IgnoredAny;
use walkdir::WalkDir;

use crate::accuracy::{self, Mismatch};
use crate::npy;

const MANIFEST: &str = "case.json";
const MODEL: &str = "model.mnn";

/// Why a case is skipped in f16.
const F32_ONLY: &str = "the case is for f32 only: rounding to half can change a right answer";

/// Why a case failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is explained by its message")]
pub enum CaseError {
    /// The case's description is missing or wrong.
    #[error("cannot read {MANIFEST}")]
    Manifest(#[source] io::Error),
    /// An input or an expected output cannot be read.
    #[error(transparent)]
    Tensor(#[from] npy::ReadError),
    /// The model cannot be loaded or run.
    #[error(transparent)]
    Run(#[from] mnn_core::Error),
    /// An output differs in a way that no tolerance allows.
    #[error("output {output:?} is wrong")]
    Mismatch { output: String, source: Mismatch },
    /// An output is too far from the expected one.
    #[error("output {output:?} has an error of {error:.2e}, above the tolerance {tolerance:e}")]
    Inaccurate { output: String, error: f32, tolerance: f32 },
}

impl CaseError {
    /// The message, followed by those of its causes.
    pub fn explain(&self) -> String {
        let causes = iter::successors(Some(self as &dyn Error), |&error| error.source());
        causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }
}

/// How a case ended.
#[derive(Debug)]
pub enum Outcome {
    /// With this error in its worst output.
    Passed(f32),
    /// It gave a wrong answer, or none.
    Failed(CaseError),
    /// For this reason.
    Skipped(&'static str),
}

#[derive(Deserialize)]
struct Manifest {
    inputs: BTreeMap<String, PathBuf>,
    outputs: BTreeMap<String, PathBuf>,
    #[serde(default)]
    f32_only: bool,
    preprocessing: Option<IgnoredAny>,
}

/// A case whose description has been read.
struct Case {
    folder: PathBuf,
    manifest: Manifest,
}

/// The cases in and under `folder`, in order of their paths.
///
/// A folder with a model and tensors counts even without a description, so that it fails rather
/// than goes unnoticed.
pub fn find(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut cases = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        let has = |name| path.join(name).exists();
        if has(MANIFEST) || (has(MODEL) && has("out0.npy")) {
            cases.push(path);
        }
    }
    Ok(cases)
}

/// Loads, runs and judges the case in `folder`. It sets [`Config::outputs`] itself.
pub fn check(folder: &Path, runtime: &Runtime, config: &Config) -> Outcome {
    match Case::load(folder) {
        Ok(case) if case.manifest.f32_only && config.precision != Precision::F32 => {
            Outcome::Skipped(F32_ONLY)
        }
        Ok(case) => case.run(runtime, config).map_or_else(Outcome::Failed, Outcome::Passed),
        Err(error) => Outcome::Failed(error),
    }
}

impl Case {
    /// Reads the description in `folder`.
    fn load(folder: &Path) -> Result<Self, CaseError> {
        let parse = |bytes: Vec<u8>| match serde_json::from_slice::<Manifest>(&bytes)? {
            manifest if manifest.outputs.is_empty() => Err(io::Error::other("it lists no output")),
            manifest => Ok(manifest),
        };
        let manifest = fs::read(folder.join(MANIFEST)).and_then(parse);
        Ok(Self { folder: folder.into(), manifest: manifest.map_err(CaseError::Manifest)? })
    }

    /// The largest error that passes. A case is a whole model, rather than a few ops, if it lies
    /// in a folder called `models` or says how its input was preprocessed.
    fn tolerance(&self, precision: Precision) -> f32 {
        let is_among_models =
            |folder: PathBuf| folder.parent().is_some_and(|p| p.ends_with("models"));
        let is_model = self.manifest.preprocessing.is_some()
            || self.folder.canonicalize().is_ok_and(is_among_models);
        if is_model {
            accuracy::model_tolerance(precision)
        } else {
            accuracy::op_tolerance(precision)
        }
    }

    fn run(&self, runtime: &Runtime, config: &Config) -> Result<f32, CaseError> {
        let model = Model::load(self.folder.join(MODEL))?;
        let outputs = self.manifest.outputs.keys().cloned().collect();
        let mut session = runtime.session(&model, &Config { outputs, ..config.clone() })?;
        let mut inputs = Vec::new();
        for (name, file) in &self.manifest.inputs {
            let input = model.inputs().iter().find(|input| input.name == *name);
            let dtype = input.map_or(DataType::F32, |input| input.dtype);
            inputs.push((name.as_str(), npy::read(&self.folder.join(file), dtype)?));
        }
        let inputs: Vec<_> = inputs.iter().map(|(name, tensor)| (*name, tensor)).collect();
        let results = session.run_named(&inputs)?;

        let mut worst = ("", 0.0);
        for (actual, (name, file)) in results.iter().zip(&self.manifest.outputs) {
            // Integers stay integers, so that a wrong type shows.
            let expected = npy::read(&self.folder.join(file), DataType::I32)?;
            let mismatch = |source| CaseError::Mismatch { output: name.into(), source };
            let error = accuracy::tensor_error(actual, &expected).map_err(mismatch)?;
            if error > worst.1 {
                worst = (name, error);
            }
        }
        let ((output, error), tolerance) = (worst, self.tolerance(config.precision));
        if error > tolerance {
            return Err(CaseError::Inaccurate { output: output.into(), error, tolerance });
        }
        Ok(error)
    }
}
