//! Patterns of the bisect protocol.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::pattern(data));
