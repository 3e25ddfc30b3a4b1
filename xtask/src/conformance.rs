//! Runs the conformance suite as many processes.
//!
//! Each family of trials gets one, on each device and in each setting. Lavapipe keeps megabytes for
//! each kernel that a process has compiled, drivers compile little in parallel within one process,
//! and one that crashes then takes no other results with it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::process::Run;
use crate::summary::{Row, Summary};

/// The families whose time on PoCL goes into emulating the matrix units. Unlike the others, they
/// end sooner if it optimises them, as long as it need not inline every function.
const MATRIX_FAMILIES: [&str; 2] = ["/conv/", "/deconv/"];

/// The names of the trials that `command` would run.
pub fn list(mut command: Command) -> Result<Vec<String>> {
    let listing = command.arg("--list").read()?;
    let names = listing.lines().filter_map(|line| line.strip_suffix(": test"));
    let names: Vec<_> = names.filter(|name| name.contains('/')).map(String::from).collect();
    ensure!(!names.is_empty(), "the conformance suite lists no trial");
    Ok(names)
}

/// Runs every trial. `command` starts the suite.
pub fn run_all(command: impl Fn() -> Command + Sync, summary: &mut Summary) -> Result<()> {
    let family = |filter: &str, _: &Path| {
        let mut command = command();
        command.arg(filter);
        if MATRIX_FAMILIES.iter().any(|family| filter.ends_with(family)) {
            command.env("POCL_EXTRA_BUILD_FLAGS", "-DFUNCTION=static");
        }
        command
    };
    run_each(&families(&list(command())?), family, summary);
    Ok(())
}

/// Runs the suite once for each filter. `command` also gets a folder of its own.
pub fn run_each(
    filters: &[&str],
    command: impl Fn(&str, &Path) -> Command + Sync,
    summary: &mut Summary,
) {
    let run = |filter: &&str| -> Result<(Result<()>, Vec<Row>)> {
        let scratch = tempfile::tempdir()?;
        let report = scratch.path().join("report.json");
        let outcome =
            command(filter, scratch.path()).arg("--quiet").env("MNN_REPORT", &report).run();
        match fs::read(report) {
            Ok(report) => Ok((outcome, serde_json::from_slice(&report)?)),
            Err(error) => outcome.and(Err(error).context("the suite wrote no report")),
        }
    };
    for result in filters.par_iter().with_max_len(1).map(run).collect::<Vec<_>>() {
        let (outcome, rows) = result.unwrap_or_else(|error| (Err(error), Vec::new()));
        summary.note(outcome);
        rows.into_iter().filter(Row::ran).for_each(|row| summary.add(row));
    }
}

/// Filters like `vulkan:0/f16/pool/`, which between them select each trial once.
fn families(names: &[String]) -> Vec<&str> {
    let mut families: Vec<&str> = (names.iter())
        .map(|name| name.match_indices('/').nth(2).map_or(&**name, |(slash, _)| &name[..=slash]))
        .collect();
    families.sort_unstable();
    families.dedup();
    families
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_trial_of_a_device_is_in_one_family() {
        let names = [
            "cpu:0/f32/depthwise/square-1",
            "cpu:0/f32/depthwise-deconv/windows",
            "cpu:0/f32/depthwise/lines",
            "cpu:0/f16/cases/ops/pool/max",
            "vulkan:0/open",
        ];
        let expected = [
            "cpu:0/f16/cases/",
            "cpu:0/f32/depthwise-deconv/",
            "cpu:0/f32/depthwise/",
            "vulkan:0/open",
        ];
        assert_eq!(families(&names.map(String::from)), expected);
    }
}
