//! The conformance suite: one list of cases, run on every device that is present.
//!
//! A trial is named like `opencl:0/f16/depthwise/square-3`, and the usual test filters select among
//! them. `tests/README.md` lists the trials and the environment variables.

mod array;
mod candidates;
mod corpus;
mod coverage;
mod graphs;
mod nodes;
mod reference;
mod report;
mod restricted;
mod setting;
mod simulator;

use std::env;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use libtest_mimic::Arguments;
use mnn_core::{Api, DeviceInfo, Runtime};

use crate::corpus::Cases;
use crate::report::Report;
use crate::setting::Setting;

/// Each GPU backend, and whether it was compiled in.
const BACKENDS: [(Api, bool); 3] = [
    (Api::Cuda, cfg!(feature = "cuda")),
    (Api::OpenCl, cfg!(feature = "opencl")),
    (Api::Vulkan, cfg!(feature = "vulkan")),
];

/// Something to try in a setting.
pub struct Check {
    name: String,
    run: Box<dyn FnOnce() -> Result<Verdict> + Send>,
}

/// How a check that did not fail ended.
pub enum Verdict {
    /// All was as it should be.
    Passed,
    /// It does not apply, for this reason.
    Skipped(String),
}

impl Check {
    fn new(
        setting: &Arc<Setting>,
        name: &str,
        run: impl FnOnce(&Setting) -> Result<()> + Send + 'static,
    ) -> Self {
        Self::skippable(setting, name, |setting| run(setting).map(|()| Verdict::Passed))
    }

    fn skippable(
        setting: &Arc<Setting>,
        name: &str,
        run: impl FnOnce(&Setting) -> Result<Verdict> + Send + 'static,
    ) -> Self {
        let setting = Arc::clone(setting);
        Self { name: format!("{setting}/{name}"), run: Box::new(move || run(&setting)) }
    }

    fn decided(name: String, outcome: Result<Verdict>) -> Self {
        Self { name, run: Box::new(|| outcome) }
    }
}

/// Software drivers spend far longer compiling most variants than running them, and lavapipe's code
/// grows with the width of its vectors.
const QUICK_COMPILERS: [(&str, &str); 4] = [
    ("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable"),
    ("POCL_WORK_GROUP_METHOD", "loops"),
    ("GALLIVM_PERF", "nopt"),
    ("LP_NATIVE_VECTOR_WIDTH", "128"),
];

/// The one device that a filter like `vulkan:0/f16` can match. Starting the others would be wasted.
fn named_device(filter: &str) -> Option<(Api, usize)> {
    let (name, index) = filter.split_once('/')?.0.split_once(':')?;
    let mut apis = BACKENDS.into_iter().map(|(api, _)| api).chain([Api::Cpu]);
    Some((apis.find(|api| api.to_string() == name)?, index.parse().ok()?))
}

/// The name of a device, and all its checks.
fn checks(api: Api, index: usize, seed: u64, cases: &Cases) -> Result<(String, Vec<Check>)> {
    let runtime = setting::open(api, index)?;
    let mut checks = Vec::new();
    for setting in &Setting::all(&runtime, seed)? {
        checks.extend(nodes::checks(setting));
        if setting.is_simulated() {
            // Whole models would take it hours.
            checks.push(simulator::check(setting));
            continue;
        }
        checks.extend(graphs::checks(setting));
        checks.extend(coverage::check(setting));
        checks.extend(corpus::checks(setting, cases));
    }
    Ok((runtime.device().name.clone(), checks))
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    for (name, value) in QUICK_COMPILERS.into_iter().filter(|(name, _)| env::var_os(name).is_none())
    {
        // SAFETY: no other thread exists yet.
        unsafe { env::set_var(name, value) };
    }
    let seed = env::var("MNN_SEED").map_or(Ok(0), |seed| seed.parse());
    let seed = seed.context("MNN_SEED must be a whole number")?;
    let (cases, mut report) = (corpus::find()?, Report::default());

    if let Some((api, index)) = arguments.filter.as_deref().and_then(named_device) {
        let (name, checks) = checks(api, index, seed, &cases)?;
        report.add(api, &name, checks);
        return report.run(&arguments);
    }
    let devices = Runtime::devices();
    for &DeviceInfo { api, index, ref name, .. } in &devices {
        let unopened = |error| vec![Check::decided(format!("{api}:{index}/open"), Err(error))];
        let checks = checks(api, index, seed, &cases).map_or_else(unopened, |(_, checks)| checks);
        report.add(api, name, checks);
    }
    for (api, is_built) in BACKENDS {
        if is_built && devices.iter().all(|device| device.api != api) {
            let skip = Verdict::Skipped("no device was found".into());
            report.add(api, "none", vec![Check::decided(api.to_string(), Ok(skip))]);
        }
    }
    report.run(&arguments)
}
