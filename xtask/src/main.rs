//! The project's tasks. Run them with `cargo xtask`.

#![forbid(unsafe_code)]

mod artifacts;
mod conformance;
mod demo;
mod lint;
mod oclgrind;
mod pack;
mod package;
mod process;
mod provision;
mod report;
mod suite;
mod summary;
mod table;
mod test_all;
mod toolchain;
mod workloads;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "The project's tasks")]
enum Task {
    /// Classify the bundled photo on the best device
    Demo {
        /// More options for `mnn run`, such as `--backend vulkan`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        options: Vec<String>,
    },
    /// Run every test, on every device that is present
    TestAll {
        /// First install what is missing: software drivers from the system's packages, and nvcc
        /// under target/
        #[arg(long)]
        provision: bool,
        #[command(flatten)]
        data: suite::ExtraData,
    },
    /// Run every portable kernel under Oclgrind
    Oclgrind {
        /// Run only the trials whose names hold one of these, such as `f16/pool/`
        filters: Vec<String>,
    },
    /// Run rustfmt, clippy and rustdoc, and check each feature alone
    Lint,
    /// Use the library and install the command outside the checkout, from packages and from git
    Package,
    /// Pack the device tests for a machine that has no Cargo
    Pack {
        /// The folder to fill; its .tar.xz is put beside it [default: target/pack]
        folder: Option<PathBuf>,
    },
    /// Run the packed tests that lie beside this executable
    TestPacked {
        #[command(flatten)]
        data: suite::ExtraData,
    },
    /// Print random depthwise and pooling workloads for `mnn bench --ops`
    Workloads {
        /// The same seed gives the same workloads
        #[arg(long)]
        seed: u64,
        /// How many
        #[arg(long, default_value_t = 48)]
        count: usize,
    },
    /// Turn the results of `mnn bench --json` into Markdown tables and a chart
    #[command(subcommand)]
    Report(report::Report),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { options } => demo::run(&options),
        Task::TestAll { provision, data } => test_all::run(provision, &data),
        Task::Oclgrind { filters } => test_all::run_oclgrind(&filters),
        Task::Lint => lint::run(),
        Task::Package => package::verify(&toolchain::Toolchain::find()),
        Task::Pack { folder } => pack::write(folder),
        Task::TestPacked { data } => pack::run(&data),
        Task::Workloads { seed, count } => workloads::write(seed, count, std::io::stdout()),
        Task::Report(report) => report.run(),
    }
}
