//! Are the hashes stable? Checks of the hashing itself, and comparisons of two builds.

mod compare;
mod lock;
mod stability;

pub use compare::{Cause, Comparison, Difference, compare};
pub use lock::lockable;
pub use stability::{Check, check_input, check_mixer};
