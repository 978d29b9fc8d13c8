//! Line tables and inline stacks.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::dwarf(data));
