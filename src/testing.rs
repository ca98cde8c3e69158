//! Test utilities shared by several modules.

use proptest::test_runner::{Config, RngSeed};

/// Returns a proptest configuration with a fixed seed, so that every run tests the same `cases`.
pub fn build_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
