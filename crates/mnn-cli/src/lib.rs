//! The parts of the `mnn` command that other programs can use: inspecting, profiling, comparing
//! with the CPU backend, conformance cases, and `.npy` files.

#![forbid(unsafe_code)]

pub mod accuracy;
pub mod cases;
pub mod compare;
pub mod inspect;
pub mod npy;
pub mod profile;
