//! The dense convolution kernels.

use crate::activation::{ACTIVATION, LANES};
use crate::filter::FILTER;
use crate::params::kernel_params;
use crate::variant::{kernel_constants, kernel_enum};
use crate::{ActivationForm, Buffer, Divisor, Spec};

pub(crate) const CONV: &str = include_str!("../include/conv.h");

/// Defines the product on the matrix units.
pub(crate) const MATRIX: &str = include_str!("../include/matrix.h");

kernel_enum! {
    /// How a convolution finds its inputs.
    pub enum ConvSource {
        /// Each output pixel reads the same pixel of an image.
        Pointwise,
        /// Any window over an image.
        Window,
        /// Any window over any view of f32, element by element: for a model's first layer.
        Strided,
    }
}

kernel_params! {
    /// See `conv.h`. The input is addressed in the unit of the kernel's loads, and the output and
    /// the residual in vectors of `lanes` channels.
    pub struct ConvParams {
        out_w: Divisor,
        out_h: Divisor,
        kernel_w: Divisor,
        /// The depth of one tap.
        tap_depth: Divisor,
        group_outputs: Divisor,
        patch_columns: Divisor,
        patch_rows: Divisor,
        patches_across: Divisor,
        /// The threads or warps of a group that take different shares.
        shares_per_group: Divisor,
        /// The columns of a section (`conv_matrix.h`), and the phases in a row of dst.
        section_columns: Divisor,
        phases_across: Divisor,
        /// Along the batch, the height, the width and the channels.
        src_strides: [i32; 4],
        /// With `interleaved`: pixels of dst per item, row and column, then the first pixel.
        target_steps: [i32; 4],
        /// From one section to the next in src, dst and the filter; then a section's outputs.
        section_steps: [i32; 4],
        /// The bits of real channels in `partial_vector`.
        lane_mask: [i32; 4],
        /// The vector of a tap that has padding lanes, or −1.
        partial_vector: i32,
        pixels: i32,
        /// Shares across the output channels.
        columns: i32,
        depth: i32,
        /// Iterations over the whole depth, and over one part of it.
        steps: i32,
        part_steps: i32,
        filter_rows: i32,
        /// The size of the packed filter, and the threads that call it into the cache.
        filter_vectors: i32,
        prefetchers: i32,
        /// The inputs that a group of `conv_stem.h` stages.
        staged_pixels: i32,
        in_h: i32,
        in_w: i32,
        stride_y: i32,
        stride_x: i32,
        origin_y: i32,
        origin_x: i32,
        /// Input pixels from one tap to the next.
        step_y: i32,
        step_x: i32,
        group_inputs: i32,
        out_channels: i32,
        out_vectors: i32,
        interleaved: i32,
        dst_w: i32,
        src_offset: i32,
        dst_offset: i32,
        dst_pitch: i32,
        gate_offset: i32,
        gate_pitch: i32,
        has_residual: i32,
        residual_offset: i32,
        residual_pitch: i32,
        /// Whether the kernel before this one packs the filter.
        filter_is_fresh: i32,
        form: i32,
        form_a: f32,
        form_b: f32,
        /// Whether the whole epilogue is a clamp to values that a half can hold.
        bounded: i32,
        clamps_last: i32,
        last_lower: f32,
        last_upper: f32,
    }
}

pub(crate) fn enums() -> String {
    ConvSource::definitions() + &ActivationForm::definitions()
}

pub(crate) fn buffers(gated: bool) -> &'static [Buffer] {
    use Buffer::{In, Out};
    const ALL: &[Buffer] = &[In("src"), In("weights"), In("residual"), Out("dst"), In("gate")];
    &ALL[..4 + usize::from(gated)]
}

kernel_constants! {
    /// One output pixel per thread, for every convolution.
    pub struct ConvDirect {
        source: ConvSource,
        gated: bool,
        lanes: usize,
        pixels: usize,
    }
}

impl Spec for ConvDirect {
    type Params = ConvParams;
    const NAME: &'static str = "conv_direct";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, FILTER, CONV, include_str!("../portable/conv_direct.h")];

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        buffers(self.gated)
    }

    fn variants(_half: bool) -> Vec<Self> {
        [(ConvSource::Window, false), (ConvSource::Window, true), (ConvSource::Strided, false)]
            .map(|(source, gated)| Self { source, gated, lanes: 4, pixels: 1 })
            .to_vec()
    }
}

kernel_constants! {
    /// A register-tiled matrix product.
    pub struct ConvTiled {
        source: ConvSource,
        gated: bool,
        lanes: usize,
        pixels: usize,
        vectors: usize,
        split: bool,
        threads: usize,
    }
}

impl Spec for ConvTiled {
    type Params = ConvParams;
    const NAME: &'static str = "conv_tiled";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, FILTER, CONV, include_str!("../portable/conv_tiled.h")];

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        buffers(self.gated)
    }

    fn variants(_half: bool) -> Vec<Self> {
        use ConvSource::{Pointwise, Strided, Window};
        // (pixels, vectors, split)
        let all = [(4, 1, false), (2, 1, true)];
        let kinds = [
            (Pointwise, false, &all[..]),
            (Pointwise, true, &all[..]),
            (Window, false, &all[..]),
            (Strided, false, &[(2, 4, false)][..]),
        ];
        let variants = kinds.into_iter().flat_map(|(source, gated, tiles)| {
            tiles.iter().map(move |&(pixels, vectors, split)| Self {
                source,
                gated,
                lanes: 4,
                pixels,
                vectors,
                split,
                threads: 128,
            })
        });
        variants.collect()
    }
}

kernel_constants! {
    /// A product on the matrix units.
    pub struct ConvMatrix {
        source: ConvSource,
        gated: bool,
        lanes: usize,
        tiles: usize,
        ahead: usize,
        split: bool,
        threads: usize,
    }
}

impl Spec for ConvMatrix {
    type Params = ConvParams;
    const NAME: &'static str = "conv_matrix";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, CONV, MATRIX, include_str!("../portable/conv_matrix.h")];
    const MATRIX_UNITS: bool = true;

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        buffers(self.gated)
    }

    fn variants(half: bool) -> Vec<Self> {
        use ConvSource::{Pointwise, Strided, Window};
        /// `(lanes, tiles, ahead, split)`.
        type Tiles = &'static [(usize, usize, usize, bool)];
        const POINTWISE: Tiles = &[
            (2, 4, 1, false),
            (4, 4, 1, false),
            (8, 4, 1, false),
            (4, 2, 4, false),
            (4, 4, 2, false),
            (8, 4, 2, false),
            (8, 6, 2, false),
            (2, 1, 5, true),
            (2, 2, 4, true),
            (4, 2, 3, true),
        ];
        const GATED: Tiles = &[
            (2, 4, 1, false),
            (4, 4, 2, false),
            (4, 2, 4, false),
            (2, 2, 4, true),
            (4, 2, 3, true),
        ];
        const WINDOW: Tiles = &[
            (2, 4, 2, false),
            (4, 4, 2, false),
            (8, 4, 2, false),
            (8, 6, 2, false),
            (2, 2, 4, true),
            (4, 2, 3, true),
        ];
        const STRIDED: Tiles = &[(8, 2, 1, false)];
        const FLOATS: Tiles = &[
            (2, 4, 2, false),
            (4, 4, 2, false),
            (4, 6, 2, false),
            (2, 2, 4, true),
            (4, 2, 3, true),
        ];
        const GATED_FLOATS: Tiles = &[(4, 4, 2, false), (2, 2, 4, true)];
        let kinds = match half {
            true => vec![
                (Pointwise, false, POINTWISE),
                (Pointwise, true, GATED),
                (Window, false, WINDOW),
                (Strided, false, STRIDED),
            ],
            false => vec![
                (Pointwise, false, FLOATS),
                (Pointwise, true, GATED_FLOATS),
                (Window, false, &FLOATS[1..]),
            ],
        };
        let variants = kinds.into_iter().flat_map(|(source, gated, tiles)| {
            tiles.iter().map(move |&(lanes, tiles, ahead, split)| {
                let threads = if split { 256 } else { 128 };
                Self { source, gated, lanes, tiles, ahead, split, threads }
            })
        });
        variants.collect()
    }
}

kernel_constants! {
    /// A first layer on the matrix units.
    pub struct ConvStem {
        source: ConvSource,
        gated: bool,
        lanes: usize,
        tiles: usize,
        /// The most input pixels of a group.
        staged: usize,
        threads: usize,
    }
}

impl Spec for ConvStem {
    type Params = ConvParams;
    const NAME: &'static str = "conv_stem";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, CONV, MATRIX, include_str!("../portable/conv_stem.h")];
    const MATRIX_UNITS: bool = true;

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        buffers(false)
    }

    fn variants(half: bool) -> Vec<Self> {
        let variant = |(lanes, tiles)| Self {
            source: ConvSource::Strided,
            gated: false,
            lanes,
            tiles,
            staged: 2560,
            threads: 128,
        };
        [(2, 7), (4, 2), (4, 4), (4, 7), (8, 4)].into_iter().filter(|_| half).map(variant).collect()
    }
}
