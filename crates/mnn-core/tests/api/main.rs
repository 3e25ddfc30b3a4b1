//! Tests of the public API, on the CPU backend and on a mock device that is built on it.

mod composition;
mod creators;
mod errors;
mod failures;
mod fallback;
mod fusion;
mod indexing;
mod inputs;
mod integers;
mod memory;
mod mock;
mod networks;
mod planning;
mod sessions;
mod tuning;
