//! BOLT's branch data.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| blockmark::fuzzing::text_profile(
    "boltedcollection",
    data
));
