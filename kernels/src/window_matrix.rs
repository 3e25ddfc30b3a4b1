//! The depthwise kernels that run on the matrix units.

use crate::activation::{ACTIVATION, LANES};
use crate::conv::MATRIX;
use crate::filter::FILTER;
use crate::params::kernel_params;
use crate::variant::kernel_constants;
use crate::window::{WINDOW, enums};
use crate::{ActivationForm, Buffer, Divisor, Spec, WindowMode, WindowParams};

const BANDS: &str = include_str!("../include/bands.h");
const BUFFERS: &[Buffer] = &[Buffer::In("src"), Buffer::In("weights"), Buffer::Out("dst")];

/// The most taps in a row that so many bands cover.
const fn widest(bands: usize) -> usize {
    8 * bands - 7
}

kernel_constants! {
    /// Rows of taps as banded matrices. Its [`WindowParams`] count 16-byte vectors.
    pub struct WindowMatrix {
        bands: usize,
        tallest: usize,
        /// In blocks of 8 pixels.
        tile_h: usize,
        tile_w: usize,
        threads: usize,
        lanes: usize,
    }
}

impl WindowMatrix {
    /// The most taps in a row.
    pub const fn widest(&self) -> usize {
        widest(self.bands)
    }

    /// The pixels that a group stages.
    pub const fn input_pixels(&self) -> usize {
        (self.tile_w + self.bands - 1) * 8 * (8 * self.tile_h + self.tallest - 1)
    }
}

impl Spec for WindowMatrix {
    type Params = WindowParams;
    const NAME: &'static str = "window_matrix";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, MATRIX, BANDS, include_str!("../portable/window_matrix.h")];
    const MATRIX_UNITS: bool = true;

    fn enums() -> String {
        ActivationForm::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        BUFFERS
    }

    fn variants(half: bool) -> Vec<Self> {
        let tiles = [
            (2, 7, 2, 2, 256),
            (2, 7, 2, 4, 128),
            (3, 13, 2, 2, 256),
            (3, 17, 2, 4, 128),
            (5, 31, 2, 4, 128),
        ];
        let variant = |(bands, tallest, tile_h, tile_w, threads)| Self {
            bands,
            tallest,
            tile_h,
            tile_w,
            threads,
            lanes: 2,
        };
        tiles.into_iter().filter(|_| half).map(variant).collect()
    }
}

kernel_params! {
    /// How a sweep lays out its sheet. Its [`WindowParams`] count 16-byte vectors.
    pub struct SheetParams {
        cell_h: Divisor,
        cell_w: Divisor,
        /// Images side by side. The others follow below them.
        items_across: Divisor,
        /// Output rows, and the input rows at the top that are padding in every cell.
        sheet_rows: i32,
        blank_rows: i32,
        /// The columns of outputs that each group makes.
        span_outputs: i32,
    }
}

kernel_constants! {
    /// Sweeps down a sheet of images, with rows of taps as banded matrices.
    pub struct WindowSweep {
        mode: WindowMode,
        kernel_h: usize,
        bands: usize,
        /// Rows between barriers.
        rows: usize,
        threads: usize,
        lanes: usize,
    }
}

impl WindowSweep {
    /// The columns of inputs that a group reads.
    pub const SPAN: usize = 128;

    /// The most taps in a row.
    pub const fn widest(&self) -> usize {
        widest(self.bands)
    }

    /// The shared memory that it declares.
    pub const fn shared_bytes(&self) -> usize {
        let plane = Self::SPAN + 8 * (self.bands - 1) + 8 * Self::SPAN / self.threads;
        self.rows * self.threads / 32 * plane * 4
    }
}

impl Spec for WindowSweep {
    type Params = (WindowParams, SheetParams);
    const NAME: &'static str = "window_sweep";
    const SOURCES: &'static [&'static str] = &[
        LANES,
        ACTIVATION,
        FILTER,
        WINDOW,
        MATRIX,
        BANDS,
        include_str!("../portable/window_sweep.h"),
    ];
    const PLAIN_ADDRESSING: bool = true;
    const MATRIX_UNITS: bool = true;

    fn enums() -> String {
        enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        BUFFERS
    }

    fn variants(half: bool) -> Vec<Self> {
        let shapes = [
            (1, 5, 4, 128),
            (1, 5, 4, 256),
            (5, 2, 4, 128),
            (5, 2, 2, 512),
            (7, 2, 4, 128),
            (7, 2, 2, 512),
            (9, 2, 4, 256),
            (11, 3, 2, 256),
        ];
        let variant = |(kernel_h, bands, rows, threads)| Self {
            mode: WindowMode::Depthwise,
            kernel_h,
            bands,
            rows,
            threads,
            lanes: 8,
        };
        shapes.into_iter().filter(|_| half).map(variant).collect()
    }
}
