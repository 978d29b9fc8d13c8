//! Archives, embedded bitcode and instrumentation records.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::archive(data));
