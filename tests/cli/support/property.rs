//! Property tests with deterministic test cases.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestRunner};

/// Checks `property` on `case_count` values from `inputs`. The seed is derived from the test name
/// and the number of previous calls in that test.
#[track_caller]
pub fn check_property<S: Strategy>(
    case_count: u32,
    inputs: S,
    property: impl Fn(S::Value) -> TestCaseResult,
) {
    thread_local!(static CHECK_COUNT: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
    let test_name = std::thread::current().name().unwrap_or_default().to_owned();
    let seed = xxhash_rust::xxh3::xxh3_64_with_seed(
        test_name.as_bytes(),
        CHECK_COUNT.replace(CHECK_COUNT.get() + 1),
    );
    let config = Config {
        cases: case_count,
        max_shrink_iters: 50,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config).run(&inputs, property).unwrap();
}
