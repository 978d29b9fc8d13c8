//! Carries a profile to another build.

mod flow;
mod frequencies;
mod infer;
mod plain;

pub use plain::with_edges;
