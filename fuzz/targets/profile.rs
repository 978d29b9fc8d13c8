//! The profile file.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::profile(data));
