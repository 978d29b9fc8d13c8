//! Propeller's profiles.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::text_profile("v1", data));
