//! Compares two profiles of one build.
