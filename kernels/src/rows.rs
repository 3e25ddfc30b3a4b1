//! The kernels that work along rows: reductions, normalisations, running sums and sorting.

use crate::activation::{ACTIVATION, LANES};
use crate::params::kernel_params;
use crate::strided::{self, ORDER, STRIDED, TEAMS, strip_lanes};
use crate::variant::{kernel_constants, kernel_enum};
use crate::{ActivationForm, Buffer, Divisor, Space, Spec, Strips, Teams, Views};

const TALLY: &str = include_str!("../include/tally.h");

/// The group size of these kernels, which every device allows.
pub const ROW_THREADS: usize = 128;

kernel_enum! {
    /// What a [`Reduce`] keeps of the elements that it has seen. The last two have no result of
    /// their own: [`Normalize`] reads their tallies.
    pub enum TallyKind {
        Sum,
        Arithmetic,
        Bound,
        Extreme,
        Exponentials,
        Moments,
    }
}

kernel_params! {
    /// See `reduce.h` and `short_rows.h`.
    pub struct ReduceParams {
        views: Views,
        strips: Strips,
        teams: Teams,
        from_tallies: i32,
        to_tallies: i32,
        integer: i32,
        /// What a sum is divided by.
        divisor: i32,
        multiplies: i32,
        /// All ones to find the smallest element rather than the largest.
        flip: u32,
        /// Whether the result is the extreme's position.
        locates: i32,
        /// The elements of a short row.
        row_length: i32,
        /// The rows.
        kept: Space,
        /// The points of a row.
        along: Space,
    }
}

kernel_constants! {
    /// One pass of a reduction.
    pub struct Reduce {
        threads: usize,
        lanes: usize,
        kind: TallyKind,
        vectors: bool,
    }
}

impl Reduce {
    /// The bytes of a tally in memory.
    pub const TALLY_BYTES: usize = 16;

    /// The variant for `kind`, and for a source of whole `vectors` if there is one.
    pub fn new(half: bool, kind: TallyKind, vectors: bool) -> Self {
        let vectors = vectors && kind != TallyKind::Arithmetic;
        Self { threads: ROW_THREADS, lanes: strip_lanes(half), kind, vectors }
    }

    /// The shared memory that it declares.
    pub const fn shared_bytes(&self) -> usize {
        12 * self.lanes * self.threads
    }
}

impl Spec for Reduce {
    type Params = ReduceParams;
    const NAME: &'static str = "reduce";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, TEAMS, ORDER, TALLY, include_str!("../portable/reduce.h")];

    fn enums() -> String {
        strided::definitions() + &TallyKind::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        use TallyKind::{Arithmetic, Bound, Exponentials, Extreme, Moments, Sum};
        let both = |kind| [false, true].map(|vectors| Self::new(half, kind, vectors));
        let mut variants =
            [Sum, Arithmetic, Bound, Extreme, Exponentials, Moments].map(both).concat();
        variants.dedup();
        variants
    }
}

kernel_constants! {
    /// A reduction or a softmax with a thread to each row.
    pub struct ShortRows {
        lanes: usize,
        held: usize,
        kind: TallyKind,
    }
}

impl ShortRows {
    /// The most elements of a row.
    const LONGEST: usize = 32;

    /// The variant for `kind`, if there is one.
    pub fn new(half: bool, kind: TallyKind) -> Option<Self> {
        Self::variants(half).into_iter().find(|variant| variant.kind == kind)
    }
}

impl Spec for ShortRows {
    type Params = ReduceParams;
    const NAME: &'static str = "short_rows";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, ORDER, TALLY, include_str!("../portable/short_rows.h")];

    fn enums() -> String {
        Reduce::enums()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        let lanes = strip_lanes(half);
        [TallyKind::Sum, TallyKind::Bound, TallyKind::Extreme, TallyKind::Exponentials]
            .map(|kind| Self { lanes, held: Self::LONGEST / lanes, kind })
            .into()
    }
}

kernel_params! {
    /// See `normalize.h`.
    pub struct NormalizeParams {
        views: Views,
        strips: Strips,
        teams: Teams,
        measured: i32,
        centred: i32,
        affine: i32,
        row_length: f32,
        epsilon: f32,
        /// The activation, as `activate` takes it.
        form: i32,
        a: f32,
        b: f32,
        kept: Space,
        along: Space,
    }
}

kernel_constants! {
    /// Softmax or normalisation.
    pub struct Normalize {
        threads: usize,
        lanes: usize,
        held: usize,
        softmax: bool,
        across: bool,
        whole: bool,
    }
}

impl Normalize {
    /// The strips that a thread keeps in registers.
    pub const HELD: usize = 4;

    /// The variant for one op and one direction of strips.
    pub const fn new(half: bool, softmax: bool, across: bool) -> Self {
        let lanes = strip_lanes(half);
        Self { threads: ROW_THREADS, lanes, held: Self::HELD, softmax, across, whole: false }
    }

    /// The shared memory that it declares.
    pub const fn shared_bytes(&self) -> usize {
        4 * self.threads * if self.across { self.lanes } else { 1 }
    }
}

impl Spec for Normalize {
    type Params = NormalizeParams;
    const NAME: &'static str = "normalize";
    const SOURCES: &'static [&'static str] =
        &[LANES, ACTIVATION, STRIDED, TEAMS, include_str!("../portable/normalize.h")];

    fn enums() -> String {
        strided::definitions() + &ActivationForm::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::In("scales"), Buffer::In("shifts"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        let directions = |softmax| [false, true].map(|across| Self::new(half, softmax, across));
        let mut variants = [false, true].map(directions).concat();
        // Layer normalisation over channels is common enough for a variant of its own.
        variants.push(Self { whole: true, ..Self::new(half, false, false) });
        variants
    }
}

kernel_params! {
    /// See `cumsum.h`.
    pub struct CumSumParams {
        views: Views,
        strips: Strips,
        teams: Teams,
        exclusive: i32,
        totals_only: i32,
        carried: i32,
        kept: Space,
        along: Space,
    }
}

kernel_constants! {
    /// One pass of a running sum.
    pub struct CumSum {
        threads: usize,
        lanes: usize,
    }
}

impl CumSum {
    /// The only variant.
    pub const fn new(half: bool) -> Self {
        Self { threads: ROW_THREADS, lanes: strip_lanes(half) }
    }
}

impl Spec for CumSum {
    type Params = CumSumParams;
    const NAME: &'static str = "cumsum";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, TEAMS, include_str!("../portable/cumsum.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::In("carries"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        vec![Self::new(half)]
    }
}

kernel_params! {
    /// See `top_k.h`.
    pub struct TopKParams {
        views: Views,
        /// The distance between the elements of a row, in each operand.
        lane_strides: [i32; 4],
        /// The length of the runs that this pass reads.
        span: Divisor,
        /// How many of them a row has.
        run_count: Divisor,
        row_length: i32,
        /// The length of the runs that it writes.
        kept_length: i32,
        /// The entries that a group sorts: a multiple of `span`, and at most `chunk`.
        chunk_length: i32,
        last: i32,
        /// All ones to put the largest first.
        flip: u32,
        rows: Space,
    }
}

kernel_constants! {
    /// The first pass of a sort, or a later one.
    pub struct TopK {
        threads: usize,
        lanes: usize,
        chunk: usize,
        fan_in: usize,
        merges: bool,
    }
}

impl TopK {
    /// The longest run of the first pass.
    pub const CHUNK: usize = 1024;
    /// How many runs a later pass merges into one.
    pub const FAN_IN: usize = 8;
    /// The bytes of a key with its position.
    pub const ENTRY_BYTES: usize = 8;

    /// The variant for one kind of pass.
    pub const fn new(half: bool, merges: bool) -> Self {
        let lanes = strip_lanes(half);
        Self { threads: ROW_THREADS, lanes, chunk: Self::CHUNK, fan_in: Self::FAN_IN, merges }
    }
}

impl Spec for TopK {
    type Params = TopKParams;
    const NAME: &'static str = "top_k";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, ORDER, include_str!("../portable/top_k.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::In("runs"), Buffer::Out("positions"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        vec![Self::new(half, false), Self::new(half, true)]
    }
}
