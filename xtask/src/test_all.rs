//! Builds and runs every test.

use anyhow::Result;

use crate::process::{Run, is_ci, workspace};
use crate::suite::ExtraData;
use crate::summary::Summary;
use crate::toolchain::Toolchain;
use crate::{artifacts, oclgrind, provision};

pub fn run(provision: bool, data: &ExtraData) -> Result<()> {
    if provision {
        provision::run()?;
    }
    let toolchain = Toolchain::find();
    toolchain.explain();
    let suite = artifacts::tests(&toolchain)?;

    let mut summary = Summary::default();
    for left_out in toolchain.left_out() {
        summary.leave_out(left_out.backend, left_out.reason);
    }
    summary.note(toolchain.cargo_workspace("test").args(["--doc", "--quiet"]).run());
    suite.run(workspace(), data, &mut summary)?;
    if oclgrind::is_installed() || is_ci() {
        let outcome = oclgrind::run(&suite.conformance, &oclgrind::QUICK, &mut summary);
        summary.note(outcome);
    }
    summary.finish()
}

pub fn run_oclgrind(filters: &[String]) -> Result<()> {
    let (suite, mut summary) = (artifacts::tests(&Toolchain::find())?, Summary::default());
    let filters: Vec<_> = filters.iter().map(String::as_str).collect();
    oclgrind::run(&suite.conformance, &filters, &mut summary)?;
    summary.finish()
}
