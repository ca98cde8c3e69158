//! Fuzzes the manifest reader.

#![no_main]

use entire_prompts::fuzzing;

libfuzzer_sys::fuzz_target!(init: fuzzing::allow_contained_panics(), |bytes: &[u8]| {
    fuzzing::fuzz_manifest(bytes);
});
