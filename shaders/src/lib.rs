//! The kernels of `mnn-core` as SPIR-V 1.3, compiled when this crate is built.
//!
//! It is an implementation detail of `mnn-core`.

#![forbid(unsafe_code)]

mod features;

use mnn_kernels::{Embedded, Variant};

pub use features::Features;

static MODULES: &[Embedded] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// A compiled variant.
#[derive(Clone, Copy, Debug)]
pub struct Module(&'static Embedded);

impl Module {
    /// `None` if the variant is not in the catalogue, or a device with `features` cannot run it.
    pub fn find(variant: &Variant, features: Features) -> Option<Self> {
        Embedded::find(MODULES, &features.build_of(variant)?.0).map(Self)
    }

    /// One group of 32 threads, each of which writes a 1 to the one binding if its elements of a
    /// cooperative matrix are those that the kernels expect.
    pub fn layout_probe() -> Option<Self> {
        Embedded::find(MODULES, features::LAYOUT_PROBE).map(Self)
    }

    /// The identity of the code.
    pub fn hash(self) -> u128 {
        self.0.hash
    }

    /// Decompresses the code.
    pub fn words(self) -> Vec<u32> {
        self.0.inflate().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variant_is_built_for_the_devices_that_can_run_it() {
        assert!(Module::layout_probe().is_some());
        for variant in mnn_kernels::catalogue() {
            for cooperative_matrix in [false, true] {
                let direct = cooperative_matrix;
                let features = Features { storage_16bit: true, direct, cooperative_matrix };
                let module = Module::find(&variant, features);
                let runs = !variant.storage.image
                    && !variant.needs_sm80
                    && (!variant.matrix_units || cooperative_matrix);
                let header = module.map(|module| module.words()[..2].to_vec());
                assert_eq!(header, runs.then(|| vec![0x0723_0203, 0x1_0300]), "{}", variant.name());
            }
        }
    }
}
