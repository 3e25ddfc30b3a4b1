//! What the fuzz targets do with their input. Any error is a good outcome; a panic, a hang or a
//! large allocation is a finding.

#![deny(unsafe_code)]

mod idle_gpu;
mod idst;
mod load_and_plan;

use std::alloc::System;

use cap::Cap;
pub use idle_gpu::IDLE_GPU;
pub use idst::idst;
pub use load_and_plan::{CPU, load_and_plan};

/// A process that needs more aborts.
#[global_allocator]
pub static HEAP: Cap<System> = Cap::new(System, 1 << 30);

/// Makes a fuzz target of a function. Built without `cargo fuzz`, it runs the files that it is given.
#[macro_export]
macro_rules! target {
    ($function:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|data: &[u8]| {
            let _ = $function(data);
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            for path in std::env::args_os().skip(1) {
                println!("{path:?}: {:?}", $function(&std::fs::read(&path)?));
            }
            Ok(())
        }
    };
}
