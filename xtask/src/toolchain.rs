//! Which backends this machine can build.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{Run, target, workspace};

/// The compilers that the backends need beyond Rust's.
pub struct Toolchain {
    nvcc: Option<PathBuf>,
    has_cxx: bool,
}

/// A backend that cannot be built here.
pub struct LeftOut {
    pub backend: &'static str,
    pub reason: &'static str,
}

impl Toolchain {
    pub fn find() -> Self {
        Self { nvcc: find_nvcc(), has_cxx: has_cxx() }
    }

    pub fn has_nvcc(&self) -> bool {
        self.nvcc.is_some()
    }

    pub fn left_out(&self) -> Vec<LeftOut> {
        let needs_cxx = "it needs a C++ compiler; `cargo xtask test-all --provision` installs one";
        let needs_nvcc = "nvcc was not found; `cargo xtask test-all --provision` installs it";
        let lacks: &[_] = match (self.has_cxx, self.has_nvcc()) {
            (true, true) => &[],
            (true, false) => &[("cuda", needs_nvcc)],
            (false, _) => &[("cuda", needs_cxx), ("vulkan", needs_cxx)],
        };
        lacks.iter().map(|&(backend, reason)| LeftOut { backend, reason }).collect()
    }

    /// Tells the user what will not be built, and why.
    pub fn explain(&self) {
        for LeftOut { backend, reason } in self.left_out() {
            eprintln!("The {backend} backend is left out: {reason}.");
        }
    }

    /// The GPU backends that can be built.
    pub fn backends(&self) -> Vec<&'static str> {
        let left_out = self.left_out();
        let mut backends = vec!["cuda", "opencl", "vulkan"];
        backends.retain(|&backend| left_out.iter().all(|left| left.backend != backend));
        backends
    }

    /// The arguments that turn on exactly those.
    pub fn features(&self) -> [String; 2] {
        ["--no-default-features".into(), format!("--features={}", self.backends().join(","))]
    }

    /// The arguments that select every crate and feature that can be built.
    pub fn workspace(&self) -> Vec<String> {
        let mut crates: Vec<_> = self.left_out().iter().map(|left| left.backend).collect();
        crates.extend((!self.has_cxx).then_some("shaders"));
        let excluded = crates.into_iter().map(|name| format!("--exclude=mnn-{name}"));
        let all = ["--workspace", "--locked"].map(String::from);
        all.into_iter().chain(self.features()).chain(excluded).collect()
    }

    /// A Cargo subcommand, run in the workspace with the `nvcc` that was found.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        command.current_dir(workspace()).arg(subcommand);
        // `cargo run` describes xtask in these, and build scripts that watch them would run again.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                command.env_remove(&name);
            }
        }
        command.envs(self.nvcc.iter().map(|nvcc| ("NVCC", nvcc)));
        command
    }

    /// A Cargo subcommand over every crate and feature that can be built.
    pub fn cargo_workspace(&self, subcommand: &str) -> Command {
        let mut command = self.cargo(subcommand);
        command.args(self.workspace());
        command
    }
}

/// Where provisioning unpacks NVIDIA's wheels.
pub fn provisioned_cuda() -> PathBuf {
    target().join("nvcc")
}

/// Whether there is a C++ compiler, which both nvcc and the GLSL compiler's build need.
pub fn has_cxx() -> bool {
    let compiler = env::var_os("CXX").unwrap_or_else(|| OsString::from("c++"));
    cfg!(windows) || Command::new(compiler).arg("--version").works()
}

/// Looks where the CUDA backend's build script does, then under `target/`.
fn find_nvcc() -> Option<PathBuf> {
    let named = env::var_os("NVCC").map(PathBuf::from);
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let in_homes = homes.map(|home| Path::new(&home).join("bin/nvcc"));
    let usual = ["nvcc", "/usr/local/cuda/bin/nvcc"].map(PathBuf::from);
    let provisioned = provisioned_cuda().join("nvidia/cu13/bin/nvcc");
    let mut places = named.into_iter().chain(in_homes).chain(usual).chain([provisioned]);
    places.find(|nvcc| Command::new(nvcc).arg("--version").works())
}
