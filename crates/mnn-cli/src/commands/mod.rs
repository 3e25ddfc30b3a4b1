//! One module per subcommand: its arguments, its work and its report.

pub mod bench;
mod bench_ops;
mod bench_session;
pub mod check;
pub mod compare;
pub mod devices;
pub mod inspect;
pub mod profile;
pub mod run;
