//! The promises of `Backend` and `Queue`, on every GPU device that is present, with small kernels
//! that owe nothing to the catalogue. `sessions` has those that sessions build on them.

macro_rules! checks {
    ($($module:ident::$check:ident),* $(,)?) => {
        &[$((stringify!($check), $module::$check)),*]
    };
}

mod allocations;
mod binaries;
mod launches;
mod lifetimes;
mod refusals;
mod rig;
mod sessions;
mod transfers;

use std::process::ExitCode;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use mnn_core::{Api, Runtime};

use crate::rig::Rig;

type Check = (&'static str, fn(Rig) -> Result<()>);

const EVERY_API: &[Check] = checks![
    transfers::every_size_makes_the_round_trip,
    transfers::writes_and_runs_keep_their_order,
    transfers::pinned_memory_is_read_before_it_changes,
    transfers::a_copy_follows_earlier_work_and_stays_in_bounds,
    launches::dependencies_are_obeyed,
    launches::empty_work_is_skipped,
    launches::large_grids_are_covered_exactly,
    launches::timing_runs_every_repeat,
    lifetimes::values_drop_in_any_order,
    lifetimes::threads_share_a_device,
    refusals::foreign_things_are_refused,
    refusals::a_huge_buffer_is_out_of_memory,
    refusals::a_broken_kernel_is_an_error,
];
const BINARIES: &[Check] = checks![binaries::a_saved_binary_serves_the_next_device];
const IMAGES: &[Check] = checks![launches::images_see_their_region];
const VALIDATED: &[Check] = checks![refusals::validation_finds_a_missing_dependency];

/// CUDA's driver keeps what it compiles to itself.
fn gives_binaries(api: Api) -> bool {
    matches!(api, Api::OpenCl | Api::Vulkan)
}

fn main() -> ExitCode {
    // A message of the validation layer fails whichever queue is used next.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    let validating = std::env::var_os("MNN_VULKAN_VALIDATION").is_some_and(|value| value == "1");
    let mut trials = Vec::new();
    for device in Runtime::devices() {
        trials.extend(sessions::trials(&device));
        let special = match device.api {
            Api::Cpu => continue,
            Api::OpenCl => IMAGES,
            Api::Vulkan if validating => VALIDATED,
            _ => &[],
        };
        let binaries = BINARIES.iter().filter(|_| gives_binaries(device.api));
        for &(name, check) in EVERY_API.iter().chain(binaries).chain(special) {
            let (name, device) =
                (format!("{}:{}/{name}", device.api, device.index), device.clone());
            let run = move || Rig::open(&device).and_then(check);
            trials.push(Trial::test(name, move || {
                run().map_err(|error| format!("{error:#}").into())
            }));
        }
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}
