//! Adds profiles of one build together.
