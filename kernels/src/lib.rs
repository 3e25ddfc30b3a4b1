//! The GPU kernels of `mnn-core`, and the catalogue of their variants.
//!
//! Each kernel is written once, in the common ground of CUDA C++, OpenCL C and GLSL. A prelude per
//! API defines the spellings that differ. This crate declares each kernel's buffers, parameters and
//! compile-time constants, lists the [`Variant`]s worth building, and assembles their source.
//!
//! It is an implementation detail of `mnn-core`.

#![forbid(unsafe_code)]

mod activation;
mod assemble;
mod bottleneck;
mod conv;
mod conv_shared;
mod conv_staged;
mod embedded;
mod filter;
mod global_pool;
mod indexed;
mod map;
mod matmul;
mod occupancy;
mod params;
#[cfg(feature = "precompile")]
pub mod precompile;
mod rows;
mod squeeze;
mod strided;
mod variant;
mod window;
mod window_matrix;

pub use activation::ActivationForm;
pub use assemble::{CUDA_PRELUDE, Language, OPENCL_PRELUDE};
pub use bottleneck::{BottleneckParams, BottleneckWalk};
pub use conv::{ConvDirect, ConvMatrix, ConvParams, ConvSource, ConvStem, ConvTiled};
pub use conv_shared::ConvShared;
pub use conv_staged::ConvStaged;
pub use embedded::Embedded;
pub use filter::{PackFilter, PackFilterParams};
pub use global_pool::{GlobalPool, GlobalPoolParams};
pub use indexed::{
    Claim, ClaimParams, GridSample, GridSampleParams, Indexed, IndexedParams, Resample,
    ResampleParams,
};
pub use map::{
    Concat, ConcatParams, Function, Map, MapArgument, MapForm, MapParams, MapStage, Transpose,
    TransposeParams,
};
pub use matmul::{MatMul, MatMulParams};
pub use params::{Divisor, Params};
pub use rows::{
    CumSum, CumSumParams, Normalize, NormalizeParams, ROW_THREADS, Reduce, ReduceParams, ShortRows,
    TallyKind, TopK, TopKParams,
};
pub use squeeze::{Squeeze, SqueezeParams};
pub use strided::{ElementType, Space, Strips, Teams, Views, strip_lanes};
pub use variant::{Buffer, Constants, Spec, Storage, Variant};
pub use window::{
    WindowBlock, WindowChunks, WindowDirect, WindowMode, WindowParams, WindowTile, WindowWalk,
};
pub use window_matrix::{SheetParams, WindowMatrix, WindowSweep};

/// Every variant that a creator may ask for.
pub fn catalogue() -> Vec<Variant> {
    let families: &[fn() -> Vec<Variant>] = &[
        Variant::all::<WindowWalk>,
        Variant::all::<WindowBlock>,
        Variant::all::<WindowChunks>,
        Variant::all::<WindowMatrix>,
        Variant::all::<WindowSweep>,
        Variant::all::<WindowDirect>,
        Variant::all::<GlobalPool>,
        Variant::all::<PackFilter>,
        Variant::all::<ConvDirect>,
        Variant::all::<ConvTiled>,
        Variant::all::<ConvShared>,
        Variant::all::<ConvMatrix>,
        Variant::all::<ConvStaged>,
        Variant::all::<ConvStem>,
        Variant::all::<BottleneckWalk>,
        Variant::all::<Squeeze>,
        Variant::all::<Map>,
        Variant::all::<Transpose>,
        Variant::all::<Concat>,
        Variant::all::<Reduce>,
        Variant::all::<ShortRows>,
        Variant::all::<Normalize>,
        Variant::all::<CumSum>,
        Variant::all::<TopK>,
        Variant::all::<Indexed>,
        Variant::all::<Claim>,
        Variant::all::<Resample>,
        Variant::all::<GridSample>,
        Variant::all::<MatMul>,
    ];
    families.iter().flat_map(|family| family()).collect()
}
