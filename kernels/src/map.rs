//! The kernels that copy views and apply chains of scalar functions.

use crate::activation::{ACTIVATION, LANES};
use crate::params::kernel_params;
use crate::strided::{self, STRIDED, strip_lanes};
use crate::variant::{kernel_constants, kernel_enum};
use crate::{ActivationForm, Buffer, Divisor, Space, Spec, Strips, Views};

kernel_enum! {
    /// What a stage of a chain computes. Kernels rely on the order of the three groups.
    pub enum Function {
        // The common functions, up to `Tanh`.
        Activate, Add, Mul, Sub, Div, Min, Max, SquaredDifference, Prelu, Abs, Neg, Square, Sqrt,
        Rsqrt, Reciprocal, Exp, Softplus, Tanh,
        // The rare ones.
        Sign, Floor, Ceil, Round, Expm1, Log, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh,
        Asinh, Acosh, Atanh, Erf, Erfc, Erfinv, FloorDiv, Rem, FloorRem, Pow, Atan2, Elu, BitAnd,
        BitOr, BitXor, ShiftLeft, ShiftRight, Select, ToFloat, ToInt,
        // The comparisons, from `Equal` on.
        Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
    }
}

kernel_enum! {
    /// How much a [`Map`] can compute. Each form has more code than the one before.
    pub enum MapForm {
        Copy,
        Affine,
        Common,
        Full,
    }
}

/// An argument of a [`MapStage`].
#[derive(Clone, Copy, Debug)]
pub enum MapArgument {
    /// One of the three inputs.
    Input(usize),
    /// The bits of a constant.
    Bits(u32),
}

/// One stage of a chain, as `map.h` reads it.
#[derive(Clone, Copy, Debug)]
pub struct MapStage {
    /// The function, its flags and sources, and two constants.
    pub words: [i32; 4],
    /// Whether it needs [`MapForm::Full`].
    pub rare: bool,
}

impl MapStage {
    const CONSTANT: i32 = 3;
    const REVERSED: i32 = 1 << 4;
    const INTEGER: i32 = 1 << 5;

    /// `function` of the value, which is an `integer` or a float, and up to two `arguments`.
    pub fn new(function: Function, integer: bool, arguments: &[MapArgument]) -> Self {
        let mut words = [function as i32, if integer { Self::INTEGER } else { 0 }, 0, 0];
        for (position, argument) in arguments.iter().enumerate() {
            let (source, bits) = match *argument {
                MapArgument::Input(input) => (input as i32, 0),
                MapArgument::Bits(bits) => (Self::CONSTANT, bits as i32),
            };
            words[1] |= source << (2 * position);
            words[2 + position] = bits;
        }
        Self { words, rare: integer || function as i32 > Function::Tanh as i32 }
    }

    /// An [`ActivationForm`] with its coefficients.
    pub const fn activation((form, a, b): (i32, f32, f32)) -> Self {
        let words = [Function::Activate as i32, form, a.to_bits() as i32, b.to_bits() as i32];
        Self { words, rare: false }
    }

    /// The same function with the value as its second argument.
    pub const fn reversed(mut self) -> Self {
        self.words[1] |= Self::REVERSED;
        self
    }
}

kernel_params! {
    /// See `map.h`.
    pub struct MapParams {
        views: Views,
        strips: Strips,
        /// The length of the inner of two folded axes.
        fold: Divisor,
        inner_strides: [i32; 4],
        outer_strides: [i32; 4],
        /// Elements of the axis from one strip to the next.
        strip_pitch: i32,
        /// Elements of the axis from one lane to the next.
        lane_pitch: i32,
        /// A bit for each of the three inputs that is read.
        inputs: i32,
        stage_count: i32,
        /// What an affine form multiplies by if it does not read `b`.
        factor: f32,
        /// What it adds if it does not read `c`.
        addend: f32,
        addend_sign: f32,
        adds_first: i32,
        /// The chain, or an affine form's two activations.
        stages: [[i32; 4]; Map::MAX_STAGES],
        points: Space,
    }
}

kernel_constants! {
    /// A copy, or a chain of scalar functions.
    pub struct Map {
        lanes: usize,
        form: MapForm,
    }
}

impl Map {
    /// The most stages of a chain.
    pub const MAX_STAGES: usize = 8;
}

impl Spec for Map {
    type Params = MapParams;
    const NAME: &'static str = "map";
    const SOURCES: &'static [&'static str] = &[
        LANES,
        ACTIVATION,
        STRIDED,
        include_str!("../include/float_math.h"),
        include_str!("../include/rare_functions.h"),
        include_str!("../portable/map.h"),
    ];

    fn enums() -> String {
        let limits = format!(
            "#define MAX_STAGES {}\n#define STAGE_REVERSED {}\n#define STAGE_INTEGER {}\n",
            Self::MAX_STAGES,
            MapStage::REVERSED,
            MapStage::INTEGER,
        );
        let enums =
            [ActivationForm::definitions(), Function::definitions(), MapForm::definitions()];
        strided::definitions() + &enums.concat() + &limits
    }

    fn buffers(&self) -> &'static [Buffer] {
        match self.form {
            MapForm::Copy => &[Buffer::In("a"), Buffer::Out("dst")],
            _ => &[Buffer::In("a"), Buffer::In("b"), Buffer::In("c"), Buffer::Out("dst")],
        }
    }

    fn variants(half: bool) -> Vec<Self> {
        [MapForm::Copy, MapForm::Affine, MapForm::Common, MapForm::Full]
            .map(|form| Self { lanes: strip_lanes(half), form })
            .into()
    }
}

kernel_params! {
    /// See `transpose.h`.
    pub struct TransposeParams {
        views: Views,
        column_tiles: Divisor,
        row_tiles: Divisor,
        rows: i32,
        columns: i32,
        /// Elements from one row to the next.
        src_pitch: i32,
        /// Elements from one column to the next.
        dst_pitch: i32,
        src_aligned: i32,
        dst_aligned: i32,
        batch: Space,
    }
}

kernel_constants! {
    /// A copy that swaps the contiguous axis.
    pub struct Transpose {
        threads: usize,
        lanes: usize,
        side: usize,
    }
}

impl Transpose {
    /// The variant whose tile has lines of 128 bytes.
    pub const fn new(half: bool) -> Self {
        let lanes = strip_lanes(half);
        Self { threads: 32 * lanes, lanes, side: 8 * lanes }
    }

    /// The shared memory that it declares.
    pub const fn shared_bytes(&self) -> usize {
        4 * self.side * (self.side + 1)
    }
}

impl Spec for Transpose {
    type Params = TransposeParams;
    const NAME: &'static str = "transpose";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, include_str!("../portable/transpose.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        vec![Self::new(half)]
    }
}

kernel_params! {
    /// See `concat.h`.
    pub struct ConcatParams {
        views: Views,
        strips: Strips,
        /// Where each input ends in a row of the output. An absent one is empty.
        ends: [i32; 4],
        row_length: Divisor,
        /// Along a row.
        inner_strides: [i32; 4],
        /// From one row to the next, if the strips' axis holds several.
        outer_strides: [i32; 4],
        /// Whether it does.
        interleaves: i32,
        points: Space,
    }
}

kernel_constants! {
    /// A concatenation in one pass.
    pub struct Concat {
        lanes: usize,
    }
}

impl Spec for Concat {
    type Params = ConcatParams;
    const NAME: &'static str = "concat";
    const SOURCES: &'static [&'static str] =
        &[LANES, STRIDED, include_str!("../portable/concat.h")];

    fn enums() -> String {
        strided::definitions()
    }

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("a"), Buffer::In("b"), Buffer::In("c"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        vec![Self { lanes: strip_lanes(half) }]
    }
}
