//! Fuzzes query parsing and highlighting.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| entire_prompts::fuzzing::fuzz_query(bytes));
