//! The one model of counts, its file, attribution, merging and comparison.
//!
//! A [`Profile`] describes the code of each function that ran and, apart from that, holds its
//! [`Counts`]. Everything in it adds up, so that the sum of the profiles of a recording's parts is
//! the profile of the whole: nothing is smoothed, scaled or inferred on the way in.

pub mod attribute;
mod build;
pub mod compare;
mod counts;
mod coverage;
pub mod file;
pub mod merge;
mod model;

pub use build::Build;
pub use counts::{CallCount, Counter, Counts, Kind, Position, Target};
pub use coverage::Coverage;
pub use model::{Confidence, Description, Origins, Profile, Record, Shape};
