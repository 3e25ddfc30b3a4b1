//! The depthwise and pooling kernels.

use crate::activation::{ACTIVATION, LANES};
use crate::filter::FILTER;
use crate::params::kernel_params;
use crate::variant::{kernel_constants, kernel_enum};
use crate::{ActivationForm, Buffer, Divisor, Spec};

pub(crate) const WINDOW: &str = include_str!("../include/window.h");
pub(crate) const TILE: &str = include_str!("../include/window_tile.h");
const BUFFERS: &[Buffer] =
    &[Buffer::In("src"), Buffer::In("weights"), Buffer::Out("dst"), Buffer::Out("indices")];

/// A texel holds four channels.
const TEXEL_LANES: usize = 4;

kernel_enum! {
    /// What a kernel does with its window.
    pub enum WindowMode {
        Depthwise,
        Max,
        Average,
    }
}

kernel_params! {
    /// Offsets and pitches count vectors of `lanes` channels. See `window_tile.h` for phases.
    pub struct WindowParams {
        /// The digits of a thread's index, fastest first. The block of channels comes last.
        block_vectors: Divisor,
        column_phases: Divisor,
        column_tiles: Divisor,
        row_phases: Divisor,
        strips: Divisor,
        batch: Divisor,
        /// Output channels per input channel.
        multiplier: Divisor,
        /// Where each phase starts; see `start_of`.
        map_y: [i32; 4],
        map_x: [i32; 4],
        index_strides: [i32; 4],
        index_offset: i32,
        /// Where the taps start in a banded filter, in words.
        taps_at: i32,
        threads: i32,
        channels: i32,
        vectors: i32,
        /// Output rows per thread.
        rows: i32,
        in_h: i32,
        in_w: i32,
        out_h: i32,
        out_w: i32,
        src_offset: i32,
        src_pitch: i32,
        dst_offset: i32,
        dst_pitch: i32,
        kernel_h: i32,
        kernel_w: i32,
        /// The taps of a row that reach the image for some output.
        first_tap: i32,
        end_tap: i32,
        stride_y: i32,
        stride_x: i32,
        /// Input pixels from one tap to the next.
        step_y: i32,
        step_x: i32,
        /// Filter positions from one tap to the next.
        tap_step_y: i32,
        tap_step_x: i32,
        /// The box that an average's divisor is clipped to.
        counted_top: i32,
        counted_bottom: i32,
        counted_left: i32,
        counted_right: i32,
        /// Whether the kernel before this one packs the filter.
        filter_is_fresh: i32,
        form: i32,
        form_a: f32,
        form_b: f32,
        /// Whether the activation is a clamp to values that a half can hold.
        bounded: i32,
    }
}

kernel_constants! {
    /// The constants of the three register-tiled kernels.
    pub struct WindowTile {
        mode: WindowMode,
        /// The window's side, or the taps of a chunk.
        kernel_w: usize,
        stride: usize,
        lanes: usize,
        /// When walking, how many iterations ahead the inputs are read.
        tile_h: usize,
        tile_w: usize,
        /// Whether a phase of a transposed window may lack its first row or column of taps.
        ragged: bool,
        /// With a channel multiplier, the input channels that a thread's two lanes read; else 0.
        spread: usize,
    }
}

/// `(lanes, tile_h, tile_w)`.
type Shape = (usize, usize, usize);

/// The window's side and stride, then the tiles for f32 and for f16.
type Row = (usize, usize, &'static [Shape], &'static [Shape]);

/// Declares a tiled kernel from its rows for depthwise convolution, maxima and averages, and a
/// function that gives any other tiles.
macro_rules! tiled_kernel {
    ($(#[$meta:meta])* $name:ident, $stem:literal, plain: $plain:literal, $rows:expr $(, $more:ident)?) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(pub WindowTile);

        impl crate::Constants for $name {
            fn values(&self) -> Vec<(&'static str, usize)> {
                self.0.values()
            }
        }

        impl Spec for $name {
            type Params = WindowParams;
            const NAME: &'static str = $stem;
            const SOURCES: &'static [&'static str] = &[
                LANES, ACTIVATION, FILTER, WINDOW, TILE,
                include_str!(concat!("../portable/", $stem, ".h")),
            ];
            const PLAIN_ADDRESSING: bool = $plain;

            fn enums() -> String {
                enums()
            }

            fn buffers(&self) -> &'static [Buffer] {
                &BUFFERS[..3]
            }

            fn variants(half: bool) -> Vec<Self> {
                tiles($rows, half)$(.chain($more(half)))?.map(Self).collect()
            }

            fn reads_images(&self) -> bool {
                self.0.lanes == TEXEL_LANES
            }
        }
    };
}

pub(crate) fn enums() -> String {
    WindowMode::definitions() + &ActivationForm::definitions()
}

fn tiles(rows: [&'static [Row]; 3], half: bool) -> impl Iterator<Item = WindowTile> {
    let modes = [WindowMode::Depthwise, WindowMode::Max, WindowMode::Average];
    modes.into_iter().zip(rows).flat_map(move |(mode, rows)| {
        rows.iter().flat_map(move |&(kernel_w, stride, for_f32, for_f16)| {
            (if half { for_f16 } else { for_f32 }).iter().map(move |&(lanes, tile_h, tile_w)| {
                WindowTile {
                    mode,
                    kernel_w,
                    stride,
                    lanes,
                    tile_h,
                    tile_w,
                    ragged: false,
                    spread: 0,
                }
            })
        })
    })
}

const POOL_WALKS: &[Row] = &[
    (3, 1, &[(1, 2, 2)], &[(1, 2, 2)]),
    (5, 1, &[(2, 1, 5)], &[(4, 1, 5), (1, 2, 3)]),
    (5, 2, &[(2, 1, 2)], &[(4, 1, 2), (1, 1, 2)]),
    (7, 1, &[(1, 1, 5)], &[(2, 1, 5), (1, 2, 4)]),
    (7, 2, &[(1, 1, 2)], &[(4, 1, 2), (1, 1, 2)]),
    (9, 1, &[(1, 1, 5)], &[(2, 1, 5), (1, 2, 4)]),
    (11, 1, &[(1, 1, 5)], &[(2, 1, 5)]),
    (13, 1, &[(1, 1, 10)], &[(2, 1, 10), (2, 2, 5)]),
    (17, 1, &[(1, 1, 5)], &[(2, 1, 4)]),
];

tiled_kernel! {
    /// Keeps the weights in registers and walks down a strip of rows.
    WindowWalk, "window_walk", plain: false, [
        &[
            (1, 1, &[(4, 1, 4), (1, 1, 4)], &[(8, 1, 4), (1, 1, 4)]),
            (2, 1, &[(4, 1, 4), (1, 1, 4)], &[(4, 1, 4), (1, 1, 4)]),
            (3, 1, &[(4, 1, 4), (1, 2, 2)], &[(4, 1, 4), (1, 2, 2), (1, 1, 6)]),
            (3, 2, &[(1, 1, 2)], &[(1, 1, 2)]),
            (5, 1, &[(2, 1, 7), (1, 2, 7)], &[(2, 1, 7), (1, 2, 3), (1, 1, 6)]),
            (5, 2, &[(2, 1, 2), (1, 1, 4)], &[(2, 1, 2), (2, 1, 4), (1, 1, 2)]),
            (5, 3, &[(1, 1, 2)], &[(2, 1, 2), (1, 1, 2)]),
            (5, 4, &[(2, 1, 1)], &[(2, 1, 2)]),
            (7, 1, &[(1, 2, 7), (2, 1, 4)], &[(2, 1, 4), (1, 1, 7)]),
            (7, 2, &[(2, 1, 2), (1, 1, 4)], &[(2, 1, 4), (1, 1, 4)]),
            (7, 3, &[(1, 1, 2)], &[(2, 1, 3)]),
            (7, 4, &[(1, 1, 2)], &[(2, 1, 2)]),
            (9, 1, &[(1, 1, 7)], &[(1, 1, 7)]),
            (9, 2, &[(1, 1, 4)], &[(1, 1, 4)]),
            (11, 1, &[(1, 1, 5)], &[(1, 1, 5)]),
            (11, 2, &[(1, 1, 3)], &[(1, 1, 3)]),
        ],
        POOL_WALKS,
        POOL_WALKS,
    ],
    special_walks
}

fn special_walks(half: bool) -> impl Iterator<Item = WindowTile> {
    const RAGGED: &[Row] = &[
        (1, 1, &[(4, 1, 4)], &[(8, 1, 4)]),
        (2, 1, &[(4, 1, 4)], &[(4, 1, 4)]),
        (3, 1, &[(2, 1, 4)], &[(4, 1, 4)]),
    ];
    const EVEN_MULTIPLIER: &[Row] = &[
        (3, 1, &[], &[(2, 2, 7)]),
        (3, 2, &[], &[(2, 1, 4)]),
        (5, 1, &[], &[(2, 1, 7)]),
        (5, 2, &[], &[(2, 1, 4)]),
    ];
    const ANY_MULTIPLIER: &[Row] = &[
        (3, 1, &[(2, 2, 4)], &[(2, 2, 4)]),
        (3, 2, &[(2, 1, 4)], &[(2, 1, 4)]),
        (5, 1, &[(2, 1, 7)], &[(2, 1, 7)]),
        (5, 2, &[(2, 1, 4)], &[(2, 1, 4)]),
        (7, 1, &[(2, 1, 4)], &[(2, 1, 4)]),
    ];
    let depthwise = |rows| tiles([rows, &[], &[]], half);
    (depthwise(RAGGED).map(|tile| WindowTile { ragged: true, ..tile }))
        .chain(depthwise(EVEN_MULTIPLIER).map(|tile| WindowTile { spread: 1, ..tile }))
        .chain(depthwise(ANY_MULTIPLIER).map(|tile| WindowTile { spread: 2, ..tile }))
}

const POOL_BLOCKS: &[Row] = &[
    (2, 2, &[(4, 1, 1)], &[(8, 1, 1)]),
    (3, 1, &[(4, 2, 2)], &[(8, 2, 2), (1, 8, 1)]),
    (3, 2, &[(4, 1, 1)], &[(8, 1, 1)]),
];

tiled_kernel! {
    /// Loads a whole block of inputs at once.
    WindowBlock, "window_block", plain: true, [
        &[
            (2, 1, &[(4, 2, 2)], &[(4, 2, 2)]),
            (3, 1, &[(4, 1, 1), (2, 7, 2)], &[(4, 1, 1), (4, 2, 2), (4, 7, 2)]),
            (3, 2, &[(4, 1, 1), (2, 4, 1)], &[(4, 1, 1), (4, 2, 2)]),
            (5, 1, &[(2, 1, 2)], &[(2, 1, 2), (2, 7, 2)]),
            (5, 2, &[(2, 1, 1)], &[(2, 1, 1), (2, 4, 2)]),
            (7, 1, &[(1, 2, 4)], &[(2, 2, 4)]),
        ],
        POOL_BLOCKS,
        POOL_BLOCKS,
    ]
}

const POOL_CHUNKS: &[Row] = &[
    (1, 1, &[(4, 8, 1), (1, 8, 2)], &[(8, 8, 1), (1, 8, 2)]),
    (4, 1, &[(4, 1, 4)], &[(8, 1, 4)]),
    (8, 1, &[(2, 4, 8), (1, 4, 8)], &[(4, 4, 8), (1, 4, 8)]),
    (4, 2, &[(4, 2, 2), (1, 4, 2)], &[(8, 2, 2), (1, 4, 2)]),
    (8, 2, &[], &[(4, 1, 8)]),
    (3, 3, &[(4, 1, 2), (1, 4, 2)], &[(8, 1, 2), (1, 4, 2)]),
    (4, 4, &[(4, 1, 2), (1, 4, 2)], &[(8, 1, 2), (1, 4, 2)]),
];

tiled_kernel! {
    /// Takes a window of any size, a few taps at a time.
    WindowChunks, "window_chunks", plain: false, [
        &[
            (1, 1, &[(4, 8, 2), (1, 8, 2)], &[(4, 8, 2), (1, 8, 2)]),
            (3, 1, &[(4, 2, 2)], &[(4, 2, 2)]),
            (4, 1, &[(4, 1, 4), (4, 2, 4)], &[(4, 1, 8), (4, 2, 4)]),
            (8, 1, &[(4, 1, 8), (2, 4, 8), (1, 1, 8)], &[(4, 1, 8), (2, 4, 8), (1, 1, 8)]),
            (13, 1, &[(2, 2, 14), (1, 4, 8)], &[(2, 2, 14), (1, 4, 8)]),
            (16, 1, &[(2, 2, 14)], &[(2, 2, 14)]),
            (4, 2, &[(4, 1, 4), (1, 4, 4)], &[(4, 1, 4), (1, 4, 4)]),
            (9, 2, &[(2, 2, 7)], &[(2, 2, 7)]),
            (3, 3, &[(4, 1, 2), (1, 4, 2)], &[(4, 1, 4), (1, 4, 2)]),
            (7, 3, &[(2, 2, 4)], &[(2, 2, 4)]),
            (4, 4, &[(4, 1, 2), (1, 4, 2)], &[(4, 1, 2), (1, 4, 2)]),
        ],
        POOL_CHUNKS,
        POOL_CHUNKS,
    ]
}

kernel_constants! {
    /// One output per thread, for every window and shape.
    pub struct WindowDirect {
        mode: WindowMode,
        transposed: bool,
        indices: bool,
        lanes: usize,
    }
}

impl Spec for WindowDirect {
    type Params = WindowParams;
    const NAME: &'static str = "window_direct";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, FILTER, WINDOW, include_str!("../portable/window_direct.h")];

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &BUFFERS[..3 + usize::from(self.indices)]
    }

    fn variants(_half: bool) -> Vec<Self> {
        use WindowMode::{Average, Depthwise, Max};
        let forms = [
            (Depthwise, false, false),
            (Depthwise, true, false),
            (Max, false, false),
            (Max, false, true),
            (Average, false, false),
        ];
        let widths = |(mode, transposed, indices)| {
            [1, TEXEL_LANES].map(|lanes| Self { mode, transposed, indices, lanes })
        };
        forms.into_iter().flat_map(widths).collect()
    }

    fn reads_images(&self) -> bool {
        self.lanes == TEXEL_LANES
    }
}
