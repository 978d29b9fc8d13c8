//! The audit's baselines.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::baseline(data));
