//! The kernels whose addresses come from a tensor or a table.

use crate::activation::LANES;
use crate::params::kernel_params;
use crate::strided::{self, STRIDED, strip_lanes};
use crate::variant::kernel_constants;
use crate::{Buffer, Divisor, Space, Spec, Strips, Views};

kernel_params! {
    /// See `indexed.h`.
    pub struct IndexedParams {
        views: Views,
        strips: Strips,
        axis_length: i32,
        axis_stride: i32,
        points: Space,
    }
}

kernel_constants! {
    /// A gather or a scatter.
    pub struct Indexed {
        lanes: usize,
        scatters: bool,
    }
}

impl Spec for Indexed {
    type Params = IndexedParams;
    const NAME: &'static str = "indexed";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, include_str!("../portable/indexed.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::In("indices"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        [false, true].map(|scatters| Self { lanes: strip_lanes(half), scatters }).into()
    }
}

kernel_params! {
    /// See `claim.h`.
    pub struct ClaimParams {
        views: Views,
        axis_length: i32,
        pass: i32,
        points: Space,
    }
}

kernel_constants! {
    /// One of the passes that rid a scatter of its duplicate indices.
    pub struct Claim {
        lanes: usize,
    }
}

impl Claim {
    /// How many passes there are.
    pub const PASSES: i32 = 3;
}

impl Spec for Claim {
    type Params = ClaimParams;
    const NAME: &'static str = "claim";
    const SOURCES: &'static [&'static str] = &[LANES, STRIDED, include_str!("../portable/claim.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("indices"), Buffer::Out("unique"), Buffer::Out("owners")]
    }

    fn variants(half: bool) -> Vec<Self> {
        vec![Self { lanes: strip_lanes(half) }]
    }
}

kernel_params! {
    /// See `resample.h`.
    pub struct ResampleParams {
        views: Views,
        /// The threads along the channels and along the columns, or with `columns_first` the reverse.
        inner: Divisor,
        outer: Divisor,
        /// The threads along the rows.
        row_steps: Divisor,
        src_strides: [i32; 4],
        dst_strides: [i32; 4],
        batch: i32,
        rows: i32,
        /// The channels, with any spare lanes that may be overwritten.
        stored_channels: i32,
        columns_first: i32,
    }
}

kernel_constants! {
    /// A resize with `taps` terms along each axis.
    pub struct Resample {
        lanes: usize,
        taps: usize,
        rows: usize,
        down: bool,
    }
}

impl Resample {
    /// The variant whose strips run `down` the rows, or else along the channels.
    pub const fn new(half: bool, taps: usize, down: bool) -> Self {
        let lanes = strip_lanes(half);
        let rows = match (down, taps) {
            (true, _) => lanes,
            (false, ..=2) => 1,
            (false, _) => 4,
        };
        Self { lanes, taps, rows, down }
    }
}

impl Spec for Resample {
    type Params = ResampleParams;
    const NAME: &'static str = "resample";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, include_str!("../portable/resample.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::In("terms"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        [false, true].map(|down| [1, 2, 4].map(|taps| Self::new(half, taps, down))).concat()
    }
}

kernel_params! {
    /// See `grid_sample.h`.
    pub struct GridSampleParams {
        views: Views,
        strips: Strips,
        height: i32,
        width: i32,
        row_stride: i32,
        column_stride: i32,
        /// From a point's x to its y.
        coordinate_stride: i32,
        nearest: i32,
        clamps: i32,
        align_corners: i32,
        points: Space,
    }
}

kernel_constants! {
    /// Sampling at given coordinates.
    pub struct GridSample {
        lanes: usize,
        few: usize,
    }
}

impl GridSample {
    /// The most channels that have a variant of their own.
    const FEW: usize = 3;

    /// The variant for an image of `channels`.
    pub const fn new(half: bool, channels: usize) -> Self {
        Self { lanes: strip_lanes(half), few: if channels <= Self::FEW { channels } else { 0 } }
    }
}

impl Spec for GridSample {
    type Params = GridSampleParams;
    const NAME: &'static str = "grid_sample";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, include_str!("../portable/grid_sample.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::In("grid"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        (1..=Self::FEW + 1).map(|channels| Self::new(half, channels)).collect()
    }
}
