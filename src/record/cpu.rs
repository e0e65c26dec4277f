//! What the compiler can't choose alone: instructions at run time, and the use of the caches.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, _MM_HINT_T0, _MM_HINT_T1, _mm_prefetch, _mm_sfence, _mm_stream_si128};

/// Whether the processor has all that [`accelerated`] compiles for.
#[cfg(target_arch = "x86_64")]
static CAN_ACCELERATE: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
    use std::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
});

/// Runs `work` compiled for AVX2 and BMI2 where the processor has them. Only what is inlined into `work`
/// gains, so it is a closure marked `#[inline(always)]` over functions marked likewise.
#[inline(always)]
pub fn accelerated<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        /// Few processors come here, and a cold function takes less time to compile.
        #[cold]
        #[inline(never)]
        fn without_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if *CAN_ACCELERATE {
            // SAFETY: the processor has every feature that the function enables.
            unsafe { with_avx2(work) }
        } else {
            without_avx2(work)
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    work()
}

/// Asks the processor to fetch the cache line of `items[at]`, which need not exist.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    prefetch_to::<1>(items.as_ptr().wrapping_add(at).cast());
}

/// Likewise, but only into the second-level cache, which can wait for several times as many lines at once.
#[inline(always)]
pub fn prefetch_far<T>(items: &[T], at: usize) {
    prefetch_to::<2>(items.as_ptr().wrapping_add(at).cast());
}

/// Asks for the line at `address` to be brought into the cache of this `LEVEL`, 1 or 2.
#[inline(always)]
pub fn prefetch_to<const LEVEL: u8>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            _ => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that never faults, whatever the address.
    unsafe {
        std::arch::asm!(
            "prfm pldl{}keep, [{}]",
            const LEVEL,
            in(reg) address,
            options(nostack, readonly, preserves_flags),
        );
    }
    let _ = address;
}

/// Copies `from` to `to` past the caches, which saves fetching the lines that are about to be overwritten.
#[cfg(target_arch = "x86_64")]
pub fn copy_past_cache(to: &mut [u8], from: &[u8]) {
    const LINE: usize = 64;
    // A line that is written in part has to be fetched after all.
    let start = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
    let ((to_head, to), (head, from)) = (to.split_at_mut(start), from.split_at(start));
    let ((to_lines, to_tail), (lines, tail)) = (to.as_chunks_mut::<LINE>(), from.as_chunks::<LINE>());
    to_head.copy_from_slice(head);
    to_tail.copy_from_slice(tail);
    // SAFETY: SSE2 is part of x86-64, each store is an aligned quarter of a line of `to`, and the fence comes
    // before any other use of those lines.
    unsafe {
        for (to, &line) in to_lines.iter_mut().zip(lines) {
            let to = to.as_mut_ptr().cast::<__m128i>();
            for (at, quarter) in bytemuck::cast::<_, [__m128i; 4]>(line).into_iter().enumerate() {
                _mm_stream_si128(to.add(at), quarter);
            }
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn copy_past_cache(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}
