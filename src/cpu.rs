//! The choice of instructions at run time, for loops that the compiler vectorises by itself.

/// Runs `work` compiled for AVX2 and BMI2 where the processor has them. Only what is inlined into `work`
/// gains, so it is a closure marked `#[inline(always)]` over functions marked likewise.
#[inline(always)]
pub fn accelerated<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::is_x86_feature_detected as has;

        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
            // SAFETY: the processor has every feature that the function enables.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// Asks the processor to fetch the cache line of `items[at]`, which need not exist.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    prefetch_address(items.as_ptr().wrapping_add(at));
}

#[inline(always)]
pub fn prefetch_address<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that never faults, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
