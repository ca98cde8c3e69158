//! Run-time CPU feature dispatch.

/// Runs `kernel` compiled for AVX2, POPCNT and BMI if the CPU supports them. `kernel` must be marked
/// `#[inline(always)]`, so that one source is compiled for both paths.
#[inline(always)]
pub fn run_with_simd<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,popcnt,bmi1,bmi2")]
        fn run_with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // Executes fewer `cpuid` instructions than `std` does; each one traps in a virtual machine.
        cpufeatures::new!(features, "avx2", "popcnt", "bmi1", "bmi2");
        if features::get() {
            // SAFETY: the CPU supports every feature that `run_with_avx2` enables.
            return unsafe { run_with_avx2(kernel) };
        }
    }
    kernel()
}
