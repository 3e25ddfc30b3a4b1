//! The portable convolution over tiles in shared memory.

use crate::activation::{ACTIVATION, LANES};
use crate::conv::{CONV, buffers, enums};
use crate::filter::FILTER;
use crate::variant::kernel_constants;
use crate::{Buffer, ConvParams, ConvSource, Spec};

kernel_constants! {
    /// A matrix product whose groups stage their operands, in plain arithmetic.
    pub struct ConvShared {
        source: ConvSource,
        gated: bool,
        lanes: usize,
        pixels: usize,
        /// Pixels from one of a thread's results to the next.
        pixel_step: usize,
        threads: usize,
    }
}

impl ConvShared {
    /// The rows of the filter in one step.
    pub const DEPTH: usize = 16;

    /// The pixels and the channels of a group.
    pub const fn tile(&self) -> [usize; 2] {
        [self.pixels * self.pixel_step, self.lanes * self.threads / self.pixel_step]
    }

    /// The shared memory that it declares.
    pub const fn shared_bytes(&self) -> usize {
        let [pixels, channels] = self.tile();
        (pixels + 2 + channels) * Self::DEPTH * size_of::<f32>()
    }
}

impl Spec for ConvShared {
    type Params = ConvParams;
    const NAME: &'static str = "conv_shared";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, FILTER, CONV, include_str!("../portable/conv_shared.h")];

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        buffers(self.gated)
    }

    fn variants(_half: bool) -> Vec<Self> {
        use ConvSource::{Pointwise, Window};
        let variant = |(source, gated)| Self {
            source,
            gated,
            lanes: 4,
            pixels: 4,
            pixel_step: 16,
            threads: 128,
        };
        [(Pointwise, false), (Pointwise, true), (Window, false)].map(variant).to_vec()
    }
}
