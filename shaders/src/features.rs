//! Which build of a variant suits a device. The build script reads this file too.

use mnn_kernels::Variant;

/// What a device adds to Vulkan 1.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    /// `storageBuffer16BitAccess`. Without it, storing a single half takes two atomic operations.
    pub storage_16bit: bool,
    /// That, `shaderFloat16` and `bufferDeviceAddress`. The kernels then reach their buffers through
    /// addresses, which follow the group count in the push constants.
    pub direct: bool,
    /// Cooperative matrices of 16×8×16, which must also pass the layout probe.
    pub cooperative_matrix: bool,
}

/// The name of the module built from `layout_probe.comp`.
pub(crate) const LAYOUT_PROBE: &str = "layout_probe";

impl Features {
    /// The name of the module that runs `variant`, and the prelude's features that it turns on.
    pub(crate) fn build_of(self, variant: &Variant) -> Option<(String, Vec<&'static str>)> {
        if variant.storage.image || variant.needs_sm80 {
            return None;
        }
        if variant.matrix_units && !(self.cooperative_matrix && self.direct) {
            return None;
        }
        let features = [
            ("cooperative_matrix", variant.matrix_units),
            ("direct", self.direct),
            (
                "storage_16bit",
                self.direct || (self.storage_16bit && variant.stores_single_halves()),
            ),
        ];
        let features: Vec<_> =
            features.into_iter().filter_map(|(name, on)| on.then_some(name)).collect();
        Some(([&[variant.name()], &features[..]].concat().join("+"), features))
    }
}
