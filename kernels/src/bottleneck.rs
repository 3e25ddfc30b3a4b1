//! The kernel that fuses a depthwise convolution with its pointwise neighbours.

use crate::activation::{ACTIVATION, LANES};
use crate::conv::MATRIX;
use crate::filter::FILTER;
use crate::params::kernel_params;
use crate::variant::kernel_constants;
use crate::window::{TILE, WINDOW, enums};
use crate::{Buffer, Divisor, Spec, WindowMode, WindowParams};

kernel_params! {
    /// What a bottleneck needs beyond its [`WindowParams`]. There, the source is counted in 16-byte
    /// vectors if it is expanded, and the target in pixels if it is projected.
    pub struct BottleneckParams {
        groups_per_strip: Divisor,
        /// Warps across the wide channels.
        blocks: Divisor,
        input_vectors: i32,
        /// Where the fragments start in `matrices`, in 16-byte vectors. The bias is at 0.
        expand_at: i32,
        expand_form: i32,
        expand_a: f32,
        expand_b: f32,
        /// Floats from one partial sum to the next, or 0 for no sums.
        sums_pitch: i32,
        project_at: i32,
        /// In pairs of channels, like the offsets and pitches below.
        project_bias_at: i32,
        project_columns: i32,
        project_steps: i32,
        project_pairs: i32,
        project_offset: i32,
        project_pitch: i32,
        has_residual: i32,
        residual_offset: i32,
        residual_pitch: i32,
        project_form: i32,
        project_a: f32,
        project_b: f32,
        last_lower: f32,
        last_upper: f32,
    }
}

kernel_constants! {
    /// A depthwise walk whose rows come from, or go to, the matrix units.
    pub struct BottleneckWalk {
        mode: WindowMode,
        kernel_w: usize,
        stride: usize,
        lanes: usize,
        tile_w: usize,
        /// The expansion's depth in steps of four vectors, or 0 for none.
        steps: usize,
        projects: bool,
    }
}

/// The window's side and stride, then `(steps, lanes, tile_w)`.
type Row = (usize, usize, &'static [(usize, usize, usize)]);

// Deeper expansions and wider windows were slower than their parts at every size.
const EXPANDING: &[Row] = &[
    (3, 1, &[(1, 2, 2), (1, 2, 4), (1, 2, 7), (2, 2, 2), (2, 2, 7), (2, 4, 4), (3, 2, 7)]),
    (3, 2, &[(1, 2, 1), (1, 2, 2), (1, 2, 4)]),
    (5, 1, &[(1, 2, 7), (2, 2, 7)]),
    (5, 2, &[(1, 2, 4)]),
];

const EXPANDING_FLOATS: &[Row] =
    &[(3, 1, &[(2, 2, 4), (2, 2, 7)]), (3, 2, &[(1, 2, 2), (1, 2, 4), (2, 2, 2), (2, 2, 4)])];

const PROJECTING: &[Row] = &[
    (3, 1, &[(0, 2, 4), (0, 2, 7), (0, 4, 2), (1, 2, 4), (1, 2, 7)]),
    (3, 2, &[(1, 2, 2)]),
    (5, 1, &[(0, 4, 2)]),
];

impl BottleneckWalk {
    /// The largest group.
    pub const MOST_THREADS: usize = 256;
}

impl Spec for BottleneckWalk {
    type Params = (WindowParams, BottleneckParams);
    const NAME: &'static str = "bottleneck";
    const SOURCES: &'static [&'static str] = &[
        LANES,
        ACTIVATION,
        FILTER,
        WINDOW,
        TILE,
        MATRIX,
        include_str!("../portable/bottleneck.h"),
    ];
    const MATRIX_UNITS: bool = true;

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        use Buffer::{In, Out};
        if self.projects {
            &[In("src"), In("weights"), In("matrices"), Out("dst"), In("residual")]
        } else {
            &[In("src"), In("weights"), In("matrices"), Out("dst"), Out("plane_sums")]
        }
    }

    fn variants(half: bool) -> Vec<Self> {
        let mut variants = Vec::new();
        let kinds: &[_] = if half {
            &[(EXPANDING, false), (PROJECTING, true)]
        } else {
            &[(EXPANDING_FLOATS, false)]
        };
        for &(rows, projects) in kinds {
            for &(kernel_w, stride, tiles) in rows {
                variants.extend(tiles.iter().map(|&(steps, lanes, tile_w)| Self {
                    mode: WindowMode::Depthwise,
                    kernel_w,
                    stride,
                    lanes,
                    tile_w,
                    steps,
                    projects,
                }));
            }
        }
        variants
    }
}
