//! The `mnn` command.

#![forbid(unsafe_code)]

mod classes;
mod commands;
mod files;
mod inputs;
mod model;
mod names;
mod options;
mod photo;
mod random;
mod shape;
mod terminal;
mod text;
mod workload;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use commands::{bench, check, compare, devices, inspect, profile, run};

const EXAMPLES: &str = "\
Examples:
  mnn devices
  mnn run mobilenet.mnn --input cat.jpg --labels labels.txt
  mnn bench mobilenet.mnn --shape 64x3x224x224 --precision f16 --tune wide
  mnn compare mobilenet.mnn --backend vulkan --precision f16

The exit status is 0 for success, 1 for a failure or a mismatch, and 2 for a wrong call.";

/// Runs, checks and times MNN vision models on CUDA, OpenCL, Vulkan or the CPU
#[derive(Parser)]
#[command(name = "mnn", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Also say why drivers were passed over, and the like
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices of every backend
    Devices(devices::Args),
    /// Run a model on tensors or on a photo
    Run(run::Args),
    /// Time a model, or a table of single ops
    Bench(bench::Args),
    /// Run conformance cases and judge their outputs
    Check(check::Args),
    /// Describe a model and, with --backend, its plan
    Inspect(inspect::Args),
    /// Time each step of a model
    Profile(profile::Args),
    /// Name the first node at which a device leaves the CPU's results
    Compare(compare::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(mnn completions bash)")]
    Completions {
        /// The shell to print it for
        shell: clap_complete::Shell,
    },
}

/// A mistake in the arguments that shows only once the model is known.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

fn main() -> ExitCode {
    let started = Instant::now();
    let cli = Cli::parse();
    terminal::show_warnings(cli.verbose);
    let Err(error) = execute(cli.command, started) else { return ExitCode::SUCCESS };
    terminal::note(format_args!("error: {error:#}"));
    if error.is::<WrongCall>() { ExitCode::from(2) } else { ExitCode::FAILURE }
}

fn execute(command: Command, started: Instant) -> Result<()> {
    match command {
        Command::Devices(args) => devices::execute(&args),
        Command::Run(args) => run::execute(&args),
        Command::Bench(args) => bench::execute(&args, started),
        Command::Check(args) => check::execute(&args),
        Command::Inspect(args) => inspect::execute(&args),
        Command::Profile(args) => profile::execute(&args),
        Command::Compare(args) => compare::execute(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mnn", &mut script);
            terminal::print(String::from_utf8(script)?)
        }
    }
}
