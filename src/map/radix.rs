//! A stable radix sort of entries by their words.
//!
//! Each pass looks only at bits that differ among the entries at hand. A large stretch is split by its highest
//! such bits, until the pieces fit the cache; those take up to three digits, the lowest first, which leaves few
//! entries out of order.

use bytemuck::{Pod, Zeroable};

use crate::record::cpu::{accelerated, prefetch};

/// The most entries that insertion sorts faster than another pass does.
const FEW: usize = 24;
/// The fewest entries for which several passes are cheaper than splitting them and sorting by insertion.
const MANY: usize = 256;
/// The most bits in one pass: the counters and the lines being written still fit the cache.
const BITS: u32 = 11;
/// The most entries that, with their scratch space, fit the second-level cache.
const CACHED: usize = 24 * 1024;

/// One word of a key, and the place of its record.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SortEntry {
    pub word: u64,
    pub offset: u32,
    pub len: u32,
}

pub fn sort_words(entries: &mut [SortEntry], scratch: &mut [SortEntry]) {
    if entries.len() <= FEW { insertion(entries) } else { radix(entries, scratch, false) }
}

/// Sorts `from` by word, leaving the result in `to` if `moves`, and else in `from`. Both are overwritten.
fn radix(from: &mut [SortEntry], to: &mut [SortEntry], moves: bool) {
    accelerated(
        #[inline(always)]
        || radix_step(from, to, moves),
    );
}

#[inline(always)]
fn radix_step(from: &mut [SortEntry], to: &mut [SortEntry], moves: bool) {
    let len = from.len();
    let first = from[0].word;
    let varying = from.iter().fold(0, |bits, entry| bits | (entry.word ^ first));
    if varying == 0 {
        if moves {
            to.copy_from_slice(from);
        }
        return;
    }
    let (lowest, high) = (varying.trailing_zeros(), varying.ilog2() + 1);
    // A stretch that fits the cache takes up to three digits, the lowest first; a larger one just its highest.
    let widest = BITS.min(len.ilog2());
    let passes = if (MANY..=CACHED).contains(&len) { (high - lowest).div_ceil(widest).min(3) } else { 1 };
    let bits = widest.min((high - lowest).div_ceil(passes));
    let low = high.saturating_sub(passes * bits);
    let (mut counts, mut sorted, mut other) = ([0; 1 << BITS], from, to);
    for pass in 0..passes {
        scatter(sorted, other, low + pass * bits, bits, &mut counts);
        std::mem::swap(&mut sorted, &mut other);
    }
    // The result belongs where it is now, or in the other stretch.
    let moves = moves != (passes % 2 == 1);

    // What is left is to order the entries that agree in those digits. Neighbouring small buckets are in order
    // among themselves, so one insertion sort finishes them all.
    let (mut small, mut at) = (0, 0);
    let finish = |stretch: std::ops::Range<usize>, sorted: &mut [SortEntry], other: &mut [SortEntry]| {
        if low > lowest {
            insertion(&mut sorted[stretch.clone()]);
        }
        if moves {
            other[stretch.clone()].copy_from_slice(&sorted[stretch]);
        }
    };
    while low > lowest && at + FEW / 2 < len {
        let digits = sorted[at].word >> low;
        if sorted[at + FEW / 2].word >> low != digits {
            at += FEW / 2;
            continue;
        }
        let start =
            at - sorted[small..at].iter().rev().take_while(|entry| entry.word >> low == digits).count();
        at += if passes == 1 {
            counts[digits as usize % (1 << bits)] as usize - at
        } else {
            sorted[at..].iter().take_while(|entry| entry.word >> low == digits).count()
        };
        if at - start > FEW {
            finish(small..start, sorted, other);
            radix(&mut sorted[start..at], &mut other[start..at], moves);
            small = at;
        }
    }
    finish(small..len, sorted, other);
}

/// Moves the entries in the order of `bits` of their words from `shift` up. `counts` then has each bucket's end.
#[inline(always)]
fn scatter(from: &[SortEntry], to: &mut [SortEntry], shift: u32, bits: u32, counts: &mut [u32; 1 << BITS]) {
    let mask = ((1 << bits) - 1) % (1 << BITS);
    let bucket = |entry: &SortEntry| (entry.word >> shift) as usize & mask;
    counts[..=mask].fill(0);
    // Entries are read four at a time, so that no read of one has to wait for the write of another.
    let (fours, rest) = from.as_chunks::<4>();
    for four in fours {
        four.each_ref().map(bucket).into_iter().for_each(|bucket| counts[bucket] += 1);
    }
    rest.iter().for_each(|entry| counts[bucket(entry)] += 1);
    let mut start = 0;
    counts[..=mask].iter_mut().for_each(|count| start += std::mem::replace(count, start));
    let mut take_place = |entry: &SortEntry| {
        let next = &mut counts[bucket(entry)];
        std::mem::replace(next, *next + 1) as usize
    };
    let is_cached = from.len() <= CACHED;
    for four in fours {
        let places = four.each_ref().map(&mut take_place);
        for (place, entry) in places.into_iter().zip(four) {
            if !is_cached {
                prefetch(to, place + 4);
            }
            to[place] = *entry;
        }
    }
    rest.iter().for_each(|entry| to[take_place(entry)] = *entry);
}

#[inline]
fn insertion(entries: &mut [SortEntry]) {
    for index in 1..entries.len() {
        let (entry, mut at) = (entries[index], index);
        while at > 0 && entries[at - 1].word > entry.word {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = entry;
    }
}
