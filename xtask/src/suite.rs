//! Runs built tests. Nothing here needs Cargo.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;
use serde::Deserialize;

use crate::conformance;
use crate::process::{Run, is_ci};
use crate::summary::{Row, Summary};

/// The conformance cases that the repository holds.
pub const CASES: &str = "tests/cases";

const VALIDATION_LAYER: &str = "vulkan/explicit_layer.d/VkLayer_khronos_validation.json";

/// Test data that is kept outside the repository.
#[derive(clap::Args)]
pub struct ExtraData {
    /// If this folder exists, also run the cases under its corpus/, and the weightless graphs in
    /// its corpus/benchmark-models/ and bench/models/
    #[arg(long, value_name = "FOLDER", default_value = "../shared")]
    data: PathBuf,
}

/// The executables of a test run.
pub struct Suite {
    pub mnn: PathBuf,
    pub conformance: PathBuf,
    /// Unit and integration tests.
    pub programs: Vec<TestProgram>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TestProgram {
    /// The folder to run it in.
    pub folder: PathBuf,
    pub executable: PathBuf,
}

/// An entry of `mnn devices --json`.
#[derive(Deserialize)]
struct Device {
    backend: String,
    index: usize,
    name: String,
}

impl Suite {
    /// Runs everything, with paths taken from `root`. A failed test goes into `summary`.
    pub fn run(&self, root: &Path, extra: &ExtraData, summary: &mut Summary) -> Result<()> {
        let data = root.join(&extra.data);
        let listing = Command::new(&self.mnn).args(["devices", "--json"]).read()?;
        let devices: Vec<Device> = serde_json::from_str(&listing)?;

        for TestProgram { folder, executable } in &self.programs {
            summary.note(test_command(executable).current_dir(folder).arg("--quiet").run());
        }
        self.run_conformance(root, &data, summary)?;
        let graphs = weightless_graphs(&data)?;
        for device in &devices {
            self.run_graphs(&graphs, device, summary);
        }
        for backend in ["cuda", "opencl", "vulkan"] {
            if devices.iter().all(|device| device.backend != backend) {
                summary.miss_device(backend);
            }
        }
        Ok(())
    }

    fn run_conformance(&self, root: &Path, data: &Path, summary: &mut Summary) -> Result<()> {
        let corpus = Some(data.join("corpus")).filter(|corpus| corpus.is_dir());
        let cases = env::join_paths([root.join(CASES)].into_iter().chain(corpus))?;
        let command = || {
            let mut command = test_command(&self.conformance);
            command.env("MNN_CASES", &cases);
            command
        };
        conformance::run_all(command, summary)
    }

    /// These graphs have no expected outputs: one passes if, with random weights, it runs whole on
    /// the device and agrees with the CPU backend.
    fn run_graphs(&self, graphs: &[PathBuf], device: &Device, summary: &mut Summary) {
        let compare = |graph: &PathBuf| {
            let mut command = test_command(&self.mnn);
            command.arg("compare").arg(graph);
            command.args(["--backend", &device.backend, "--device", &device.index.to_string()]);
            let outcome = command.args(["--no-fallback", "--no-cache", "--outputs-only"]).read();
            let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
            eprintln!("{} on {} ... {verdict}", graph.display(), device.backend);
            outcome
        };
        for outcome in graphs.par_iter().map(compare).collect::<Vec<_>>() {
            summary.add(Row {
                passed: outcome.is_ok().into(),
                failed: outcome.is_err().into(),
                ..Row::new(&device.backend, &device.name)
            });
            summary.note(outcome.map(drop));
        }
    }
}

/// A command under which a message of Vulkan's validation layer is an error.
fn test_command(executable: &Path) -> Command {
    let mut command = Command::new(executable);
    let folders = ["/usr/share", "/usr/local/share", "/etc"];
    if is_ci() || folders.iter().any(|folder| Path::new(folder).join(VALIDATION_LAYER).exists()) {
        command.env("MNN_VULKAN_VALIDATION", "1");
    }
    command
}

fn weightless_graphs(data: &Path) -> Result<Vec<PathBuf>> {
    let mut graphs = Vec::new();
    let folders = ["corpus/benchmark-models", "bench/models"].map(|folder| data.join(folder));
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        for entry in folder.read_dir()? {
            graphs.push(entry?.path());
        }
    }
    graphs.retain(|path| path.extension().is_some_and(|extension| extension == "mnn"));
    graphs.sort();
    Ok(graphs)
}
