//! Inputs and outputs in the types of other crates, each behind its feature.

#[cfg(feature = "cuda")]
mod cudarc;
#[cfg(feature = "image")]
mod image;
#[cfg(feature = "ndarray")]
mod ndarray;
