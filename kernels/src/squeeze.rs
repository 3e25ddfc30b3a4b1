//! The kernel that takes the means of an image through pointwise layers.

use crate::activation::{ACTIVATION, LANES};
use crate::params::kernel_params;
use crate::variant::kernel_constants;
use crate::{ActivationForm, Buffer, Divisor, Spec, strip_lanes};

kernel_params! {
    /// See `squeeze.h`. The three stages are the pool, the hidden layer and the last layer.
    pub struct SqueezeParams {
        /// Groups per image.
        slices: Divisor,
        /// The vectors of a row that a group takes.
        widths: [Divisor; 3],
        /// The offset and the pitch in vectors, the rows, and the slots that share them.
        matrices: [[i32; 4]; 3],
        /// Of each layer's activation.
        coefficients: [[f32; 4]; 2],
        hidden_form: i32,
        last_form: i32,
        in_channels: i32,
        /// 0 if there is only one layer.
        hidden_channels: i32,
        out_channels: i32,
        /// In floats. The hidden layer's bias is at 0.
        last_bias_at: i32,
        /// In elements.
        dst_offset: i32,
        dst_pitch: i32,
        scale: f32,
    }
}

kernel_constants! {
    /// A global average and the pointwise layers after it.
    pub struct Squeeze {
        threads: usize,
        lanes: usize,
        /// The most input channels of a layer.
        widest: usize,
    }
}

impl Squeeze {
    /// The shared memory that it declares.
    pub const fn shared_bytes(&self) -> usize {
        (self.threads * self.lanes + 32 + self.widest) * size_of::<f32>()
    }
}

impl Spec for Squeeze {
    type Params = SqueezeParams;
    const NAME: &'static str = "squeeze";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, include_str!("../portable/squeeze.h")];

    fn enums() -> String {
        ActivationForm::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::In("weights"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        let lanes = strip_lanes(half);
        [128, 256, 512].map(|threads| Self { threads, lanes, widest: threads * lanes }).into()
    }
}
