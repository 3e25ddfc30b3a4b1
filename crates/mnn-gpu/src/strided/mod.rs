//! The ops whose operands are arbitrary strided views.
//!
//! [`layout`] sorts and merges their axes, [`strips`] cuts one axis into what a thread handles, and
//! [`rows`] shares rows among threads. The public modules are the creators.

mod affine;
mod chain;
pub(crate) mod concat;
pub(crate) mod cumsum;
pub(crate) mod grid_sample;
pub(crate) mod indexed;
mod layout;
pub(crate) mod map;
pub(crate) mod matmul;
pub(crate) mod normalize;
pub(crate) mod reduce;
pub(crate) mod resample;
mod rows;
mod short_rows;
mod strips;
pub(crate) mod top_k;
mod transpose;
