//! The variants for which NVIDIA's compiler would pick the wrong number of registers.

/// Up to so many registers, a scheduler holds three warps, and beyond that two.
const THREE_WARPS: usize = 168;

/// These fit three warps without spilling, and run up to a third faster. Most others that are above
/// the limit would spill.
const LIMITED: [&str; 7] = [
    "bottleneck_f16_m0_kw3_s1_l2_tw7_s1_p0",
    "bottleneck_f16_m0_kw3_s1_l2_tw7_s2_p0",
    "bottleneck_f16_m0_kw3_s2_l2_tw4_s1_p0",
    "bottleneck_f32_m0_kw3_s1_l2_tw4_s2_p0",
    "bottleneck_f32_m0_kw3_s2_l2_tw4_s1_p0",
    "window_block_f16_m0_kw5_s1_l2_th7_tw2_r0_s0",
    "window_walk_f32_m0_kw7_s1_l1_th2_tw7_r0_s0",
];

/// Parts of the names of variants that live on having all their loads in flight. To fill the device
/// with threads, the compiler would squeeze them into 32 registers, and load one value at a time.
const UNSQUEEZED: [[&str; 2]; 3] =
    [["global_pool", "_t128_"], ["window_block", "_th1_"], ["window_block", "_th2_"]];

/// The constant to add to a variant's own, if it needs one. `cuda.cu` makes it a launch bound.
pub(crate) fn register_hint(variant: &str) -> Option<(&'static str, usize)> {
    if LIMITED.contains(&variant) {
        return Some(("most_registers", THREE_WARPS));
    }
    UNSQUEEZED.iter().any(|parts| has_parts(variant, parts)).then_some(("fewest_groups", 1))
}

fn has_parts(variant: &str, parts: &[&str]) -> bool {
    parts.iter().all(|part| variant.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_variant_exists() {
        let catalogue = crate::catalogue();
        for name in LIMITED {
            assert!(catalogue.iter().any(|variant| variant.name() == name), "{name}");
        }
        for parts in UNSQUEEZED {
            assert!(catalogue.iter().any(|variant| has_parts(variant.name(), &parts)), "{parts:?}");
        }
    }
}
