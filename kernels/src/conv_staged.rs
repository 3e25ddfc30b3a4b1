//! The dense convolution kernel that stages its operands in shared memory.

use crate::activation::{ACTIVATION, LANES};
use crate::conv::{CONV, MATRIX, buffers, enums};
use crate::variant::kernel_constants;
use crate::{Buffer, ConvParams, ConvSource, Spec};

kernel_constants! {
    /// A large product on the matrix units.
    pub struct ConvStaged {
        source: ConvSource,
        gated: bool,
        lanes: usize,
        /// Output channels per group.
        channels: usize,
        /// Tiles of 16 pixels per warp.
        tiles: usize,
        stages: usize,
        threads: usize,
    }
}

impl ConvStaged {
    /// The halves of depth in a stage.
    pub const DEPTH: usize = 64;

    /// Output pixels per group.
    pub const fn pixels(&self) -> usize {
        self.tiles * self.threads / 2
    }

    /// The shared memory that its stages take.
    pub const fn shared_bytes(&self) -> usize {
        self.stages * (self.pixels() + self.channels) * Self::DEPTH * 2
    }
}

impl Spec for ConvStaged {
    type Params = ConvParams;
    const NAME: &'static str = "conv_staged";
    const SOURCES: &'static [&'static str] = &[
        LANES,
        ACTIVATION,
        CONV,
        MATRIX,
        include_str!("../include/stages.h"),
        include_str!("../portable/conv_staged.h"),
    ];
    const MATRIX_UNITS: bool = true;
    const STAGED: bool = true;

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        buffers(self.gated)
    }

    fn variants(half: bool) -> Vec<Self> {
        use ConvSource::{Pointwise, Window};
        /// `(pixels, channels, stages, threads)`.
        type Shapes = &'static [(usize, usize, usize, usize)];
        const WINDOW: Shapes = &[
            (128, 128, 3, 256),
            (128, 96, 3, 256),
            (128, 64, 3, 256),
            (64, 64, 3, 128),
            (64, 128, 4, 128),
        ];
        const POINTWISE: Shapes = &[
            (128, 128, 3, 256),
            (128, 96, 3, 256),
            (128, 64, 3, 256),
            (64, 64, 3, 128),
            (64, 96, 5, 128),
            (128, 32, 3, 128),
        ];
        const GATED: Shapes = &[(64, 96, 5, 128), (64, 128, 4, 128), (64, 64, 3, 128)];
        let kinds =
            [(Pointwise, false, POINTWISE), (Pointwise, true, GATED), (Window, false, WINDOW)];
        let variants = kinds.into_iter().filter(|_| half).flat_map(|(source, gated, shapes)| {
            shapes.iter().map(move |&(pixels, channels, stages, threads)| {
                let tiles = 2 * pixels / threads;
                Self { source, gated, lanes: 8, channels, tiles, stages, threads }
            })
        });
        variants.collect()
    }
}
