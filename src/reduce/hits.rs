//! Counts how often each key of a lookup side has been found.

use std::collections::HashMap;
use std::ops::Range;

use crate::record::buffer::Padded;
use crate::record::cpu::prefetch_far;
use crate::record::key::KeySpec;

/// A count for each entry. Small counts keep each thread's own within the cache.
#[derive(Default)]
pub struct Hits {
    low: Vec<u8>,
    /// For the entries whose count has passed 255, the part of it that `low` cannot hold.
    high: HashMap<usize, u64>,
}

impl Hits {
    /// Counts of zero.
    pub fn new(entries: usize) -> Hits {
        Hits { low: vec![0; entries], high: HashMap::new() }
    }

    pub fn add_many(&mut self, entry: usize, count: u64) {
        self.add(entry, count as u8);
        if count > u64::from(u8::MAX) {
            *self.high.entry(entry).or_default() += count & !u64::from(u8::MAX);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, entry: usize, count: u8) {
        let overflows;
        (self.low[entry], overflows) = self.low[entry].overflowing_add(count);
        if overflows {
            std::hint::cold_path();
            *self.high.entry(entry).or_default() += 1 << u8::BITS;
        }
    }

    /// Adds the counts of `more`, which has as many entries.
    pub fn absorb(&mut self, more: Hits) {
        more.low.into_iter().enumerate().for_each(|(entry, count)| self.add(entry, count));
        more.high.into_iter().for_each(|(entry, count)| *self.high.entry(entry).or_default() += count);
    }

    #[inline(always)]
    pub fn of(&self, entry: usize) -> u64 {
        let high = if self.high.is_empty() { None } else { self.high.get(&entry) };
        u64::from(self.low[entry]) + high.unwrap_or(&0)
    }

    #[inline(always)]
    pub fn prefetch(&self, entry: usize) {
        prefetch_far(&self.low, entry);
    }
}
/// How many rows of each integer key an anti join has left out because they have a partner.
pub struct MatchCounts {
    pub counted: Range<i64>,
    pub hits: Hits,
}

impl MatchCounts {
    #[inline(always)]
    pub fn of(&self, key: Padded, spec: &KeySpec) -> u64 {
        spec.plain_integer(key).map_or(0, |value| self.hits.of(place_of_count(value, &self.counted)))
    }
}

/// Where the count of `value` is. All that are not among the `counted` have the last place, which stays zero.
#[inline(always)]
pub fn place_of_count(value: i64, counted: &Range<i64>) -> usize {
    (value.wrapping_sub(counted.start) as u64).min(counted.end.abs_diff(counted.start)) as usize
}
