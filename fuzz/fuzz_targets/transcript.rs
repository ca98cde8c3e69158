//! Fuzzes the transcript decoders.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| entire_prompts::fuzzing::fuzz_transcript(bytes));
