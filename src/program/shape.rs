//! The shape hash of a function.
