//! BOLT's pre-aggregated text.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::recording(data));
