//! Hash tables and locks.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::table(data));
