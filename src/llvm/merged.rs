//! Merged instructions.
