//! The catalogue's kernels, as the build script compiled them.

use mnn_core_api::{Code, Fingerprint, Kernel};
use mnn_gpu::Library;
use mnn_kernels::{Embedded, Variant};

use crate::ptx;

static MODULES: &[Embedded] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

pub(crate) struct Modules {
    pub architecture: u32,
}

impl Library for Modules {
    fn has_slow_launches(&self) -> bool {
        false
    }

    fn has_warp_groups(&self) -> bool {
        self.architecture == ptx::HOPPER
    }

    fn kernel(&self, variant: &Variant) -> Option<Kernel> {
        if variant.needs_sm80 && self.architecture < 80 {
            return None;
        }
        Embedded::find(MODULES, variant.name()).map(kernel)
    }
}

fn text(module: &Embedded) -> String {
    String::from_utf8_lossy(&module.inflate()).into_owned()
}

fn kernel(module: &'static Embedded) -> Kernel {
    Kernel::new(module.name, Fingerprint(module.hash), || Code::Ptx(text(module)))
}

/// A kernel to try the driver with, if that is older than the build's `nvcc` and so may refuse all.
pub(crate) fn trial_kernel(driver_version: i32) -> Option<Kernel> {
    // The table is sorted, so a kernel's PTX comes before its machine code.
    let module = MODULES.first()?;
    (ptx::toolkit(&text(module))? > driver_version).then(|| kernel(module))
}

/// The machine code of one of the catalogue's kernels, if the build has any that runs on
/// `architecture`: code for an earlier member of the same generation does.
pub(crate) fn machine_code(kernel: &Kernel, architecture: u32) -> Option<Vec<u8>> {
    Embedded::find(MODULES, kernel.name()).filter(|ptx| ptx.hash == kernel.fingerprint().0)?;
    let built_for =
        |target| Embedded::find(MODULES, &ptx::machine_code_name(kernel.name(), target));
    (architecture / 10 * 10..=architecture).rev().find_map(built_for).map(Embedded::inflate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_driver_older_than_the_toolkit_is_tried() {
        let toolkit = ptx::toolkit(&text(&MODULES[0])).unwrap();
        assert!((12_000..100_000).contains(&toolkit), "{toolkit}");
        assert!(trial_kernel(toolkit - 10).is_some() && trial_kernel(toolkit).is_none());
    }

    #[test]
    fn every_variant_is_built_and_awaits_its_inputs() {
        for variant in mnn_kernels::catalogue().iter().filter(|variant| !variant.storage.image) {
            let name = variant.name();
            let kernel = Modules { architecture: 90 }.kernel(variant);
            let Some(Code::Ptx(code)) = kernel.map(|kernel| kernel.code()) else {
                panic!("{name} is missing");
            };
            assert!(ptx::awaits_inputs(&ptx::specialise(&code, 90, true)), "{name} does not wait");
            // Such a load may be moved above the wait.
            assert!(!code.contains("ld.global.nc"), "{name} assumes that its inputs never change");
        }
    }
}
