//! ELF, the address map, unwind tables and decoding.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::elf(data));
