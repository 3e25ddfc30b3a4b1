//! Installs what the tests need on Debian or Ubuntu.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::Run;
use crate::toolchain::{Toolchain, has_cxx, provisioned_cuda};

/// Software devices for OpenCL and Vulkan, their loaders, and their checkers.
const DRIVER_PACKAGES: [&str; 6] = [
    "ocl-icd-libopencl1",
    "pocl-opencl-icd",
    "oclgrind",
    "libvulkan1",
    "mesa-vulkan-drivers",
    "vulkan-validationlayers",
];

/// Later releases write PTX that driver 580 refuses.
const CUDA_WHEELS: [&str; 5] = [
    "nvidia-cuda-nvcc==13.0.*",
    "nvidia-cuda-runtime==13.0.*",
    "nvidia-cuda-cccl==13.0.*",
    "nvidia-cuda-crt==13.0.*",
    "nvidia-nvvm==13.0.*",
];

pub fn run() -> Result<()> {
    ensure!(
        Command::new("apt-get").arg("--version").works(),
        "--provision needs Debian or Ubuntu; elsewhere, install the drivers that \
         docs/testing.md lists and leave the flag out"
    );
    let needs_nvcc = !Toolchain::find().has_nvcc();
    let mut packages = DRIVER_PACKAGES.to_vec();
    packages.retain(|package| !is_installed(package));
    if !has_cxx() {
        packages.push("g++");
    }
    if needs_nvcc && !pip().arg("--version").works() {
        packages.push("python3-pip");
    }
    if !packages.is_empty() {
        install(&packages).with_context(|| format!("cannot install {}", packages.join(", ")))?;
    }
    if needs_nvcc {
        let mut pip = pip();
        pip.args(["install", "--quiet", "--upgrade", "--only-binary=:all:", "--target"]);
        // The wheels do not exist for every platform; the other backends are still worth testing.
        if let Err(error) = pip.arg(provisioned_cuda()).args(CUDA_WHEELS).run() {
            eprintln!("warning: cannot install nvcc: {error:#}");
        }
    }
    Ok(())
}

fn is_installed(package: &str) -> bool {
    let query = Command::new("dpkg-query").args(["-Wf", "${db:Status-Status}", package]).output();
    query.is_ok_and(|output| output.stdout.starts_with(b"installed"))
}

fn install(packages: &[&str]) -> Result<()> {
    let is_root = Command::new("id").arg("-u").read()?.trim() == "0";
    let apt_get = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"]);
        command
    };
    // One unreachable third-party source fails the update, though the packages can still be had.
    if let Err(error) = apt_get().arg("update").run() {
        eprintln!("warning: {error:#}");
    }
    apt_get().args(["install", "--no-install-recommends"]).args(packages).run()
}

fn pip() -> Command {
    let mut command = Command::new("python3");
    command.args(["-m", "pip", "--disable-pip-version-check"]);
    command
}
