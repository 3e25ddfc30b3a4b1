//! The checks that run no test.

use anyhow::Result;

use crate::process::{Run, target};
use crate::toolchain::Toolchain;

/// The features of `mnn-core` that are not backends.
const CONVERSIONS: [&str; 2] = ["image", "ndarray"];

pub fn run() -> Result<()> {
    let toolchain = Toolchain::find();
    toolchain.explain();
    toolchain.cargo("fmt").args(["--all", "--check"]).run()?;
    toolchain.cargo_workspace("clippy").args(["--all-targets", "--", "--deny=warnings"]).run()?;

    // These builds get what docs.rs gives: no `nvcc`, a variable that says so, and nothing that was
    // built without that variable.
    let without_kernels = |subcommand| {
        let mut cargo = toolchain.cargo(subcommand);
        cargo.env("DOCS_RS", "1").env("NVCC", target().join("absent"));
        cargo.arg("--target-dir").arg(target().join("docs-rs"));
        cargo
    };
    let mut doc = without_kernels("doc");
    doc.args(toolchain.workspace()).args(["--exclude=mnn-tests", "--no-deps"]);
    doc.env("RUSTDOCFLAGS", "--deny=warnings").run()?;
    for feature in [""].into_iter().chain(CONVERSIONS).chain(toolchain.backends()) {
        let options = ["--locked", "--package=mnn-core", "--features", feature];
        without_kernels("clippy").args(options).args(["--", "--deny=warnings"]).run()?;
    }
    let options = ["--locked", "--package=mnn-cli", "--no-default-features"];
    without_kernels("clippy").args(options).args(["--", "--deny=warnings"]).run()
}
