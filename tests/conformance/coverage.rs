//! Checks that the trials of single nodes leave no kernel variant untried.

use std::sync::Arc;

use anyhow::{Result, ensure};
use mnn_core::DataType;
use mnn_kernels::{Storage, Variant};

use crate::setting::Setting;
use crate::{Check, nodes};

pub fn check(setting: &Arc<Setting>) -> Option<Check> {
    (setting.is_gpu() && setting.unrestricted.is_none())
        .then(|| Check::new(setting, "every-variant-is-forced", every_variant_is_forced))
}

/// Lists what those trials force rather than watching them, so that no filter changes the verdict.
fn every_variant_is_forced(setting: &Setting) -> Result<()> {
    // A variant that is too large for this device is not offered here. It still needs a case.
    let mut roomy = setting.target();
    (roomy.limits.max_shared_bytes, roomy.limits.max_group_size) = (usize::MAX, 1024);
    let forced = nodes::kernels(setting, &roomy);

    let storage = Storage { half: setting.float() == DataType::F16, image: setting.images };
    let mut variants = mnn_kernels::catalogue();
    variants.retain(|variant| variant.storage == storage);
    // A device has all the variants that need one kind of hardware, or none of them.
    for needs in [|v: &Variant| v.needs_sm80, |v: &Variant| v.matrix_units] {
        let has_it = variants.iter().any(|v| needs(v) && forced.contains(v.name()));
        variants.retain(|variant| has_it || !needs(variant));
    }

    let names = variants.iter().map(|variant| variant.name());
    let missed: Vec<&str> = names.filter(|&name| !forced.contains(name)).collect();
    let total = variants.len();
    ensure!(missed.is_empty(), "of {total} variants, no case reaches:\n{}", missed.join("\n"));
    Ok(())
}
