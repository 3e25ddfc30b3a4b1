//! Runs the portable kernels under Oclgrind, which reports races and stray accesses.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::conformance;
use crate::summary::Summary;

/// Where Debian and Ubuntu put its driver. The `oclgrind` program is of no use: it replaces a
/// linked library, and ours is loaded at run time.
const DRIVER: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// For the integer code of the glue kernels, in which the optimiser finds a funnel shift that the
/// interpreter lacks. The other kernels would take several times as long.
const UNOPTIMISED: &str = "-cl-opt-disable -Dalways_inline=unused";

/// What `test-all` has time for: the commonest windows, and the kernels that share memory.
pub const QUICK: [&str; 8] = [
    "/f16/simulator/",
    "/f16/depthwise/square-3",
    "/f16/pool/square-3",
    "/f16/pool/global",
    "/f16/glue/reductions",
    "/f16/glue/softmaxes",
    "/f16/glue/scans",
    "/f16/glue/indexing",
];

pub fn is_installed() -> bool {
    Path::new(DRIVER).exists()
}

/// Runs the trials whose names hold one of `filters`, or all if there is none.
pub fn run(suite: &Path, filters: &[&str], summary: &mut Summary) -> Result<()> {
    ensure!(is_installed(), "{DRIVER} is missing; install the package `oclgrind`");
    let command = || {
        let mut command = Command::new(suite);
        // With its own 32 KiB of shared memory, the largest variants would not be offered.
        command.env("OCL_ICD_VENDORS", DRIVER).env("OCLGRIND_LOCAL_MEM_SIZE", "262144");
        command.envs(["DATA_RACES", "CHECK_API"].map(|check| (format!("OCLGRIND_{check}"), "1")));
        command
    };
    let mut listing = command();
    listing.arg("opencl:0/");
    let names = conformance::list(listing)?;
    ensure!(names.iter().any(|name| name.contains("/simulator/")), "Oclgrind did not start");
    for filter in filters {
        ensure!(names.iter().any(|name| name.contains(filter)), "no trial matches {filter:?}");
    }
    let is_wanted = |name: &&str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    let wanted: Vec<_> = names.iter().map(String::as_str).filter(is_wanted).collect();

    // A process runs one trial, because Oclgrind crashes if two threads compile at once.
    let trial = |name: &str, scratch: &Path| {
        let mut command = command();
        command.args([name, "--exact"]).env("OCLGRIND_LOG", scratch.join("log"));
        command.env("OCLGRIND_NUM_THREADS", "1");
        if name.contains("/glue/") {
            command.env("OCLGRIND_BUILD_OPTIONS", UNOPTIMISED);
        }
        command
    };
    conformance::run_each(&wanted, trial, summary);
    Ok(())
}
