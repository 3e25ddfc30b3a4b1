//! The variants that NVIDIA's compiler must fit into fewer registers than it would like.
//!
//! Up to 168 registers, a scheduler holds three warps, and beyond that two. These variants fit
//! without spilling, and run up to a third faster. Most others that are above it would spill.

/// The limit, which kernels see as `MOST_REGISTERS`.
const THREE_WARPS: usize = 168;

const LIMITED: [&str; 6] = [
    "bottleneck_f16_m0_kw3_s1_l2_tw7_s1_p0",
    "bottleneck_f16_m0_kw3_s1_l2_tw7_s2_p0",
    "bottleneck_f16_m0_kw3_s2_l2_tw4_s1_p0",
    "bottleneck_f32_m0_kw3_s1_l2_tw4_s2_p0",
    "bottleneck_f32_m0_kw3_s2_l2_tw4_s1_p0",
    "window_block_f16_m0_kw5_s1_l2_th7_tw2_r0_s0",
];

/// The constant to add to a variant's own, if it has a limit.
pub(crate) fn register_limit(variant: &str) -> Option<(&'static str, usize)> {
    LIMITED.contains(&variant).then_some(("most_registers", THREE_WARPS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limited_variant_exists() {
        let catalogue = crate::catalogue();
        for name in LIMITED {
            assert!(catalogue.iter().any(|variant| variant.name() == name), "{name}");
        }
    }
}
