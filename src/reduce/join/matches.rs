//! Leaves out the rows of an anti join that do have a partner, which are mostly nearly all.
//!
//! Only the window of the [`KeyFilter`] is certain that it has a key, so only integers in it are dropped. The lookup
//! side still has to learn how often each of its keys was found. Each thread counts that by the key's value, which is
//! far cheaper than a probe or a sort. At the end the hash table, or else the reducer, takes the [`MatchCounts`].

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::KeyFilter;
use super::window::{IntegerWindow, push_indexes};
use crate::control::lock;
use crate::record::buffer::Padded;
use crate::record::cpu::accelerated;
use crate::reduce::hits::{Hits, MatchCounts, place_of_count};
use crate::table::sieve::KeyTest;

/// One thread's test of keys, and its counts.
pub struct MatchCounter {
    filter: Arc<KeyFilter>,
    /// The integers that it may drop.
    counted: Range<i64>,
    /// A count for each of those, and one more that stands for all other keys. The lock is never waited for.
    hits: Mutex<Hits>,
}

impl MatchCounter {
    pub fn new(filter: Arc<KeyFilter>) -> MatchCounter {
        let counted = filter.parts().0.used(filter.plan.counted_keys);
        let hits = Hits::new(counted.end.abs_diff(counted.start) as usize + 1);
        MatchCounter { filter, counted, hits: Mutex::new(hits) }
    }

    /// Adds up what `counters` have counted, unless they are none. They must all be of one filter.
    pub fn total(counters: &[Arc<MatchCounter>]) -> Option<MatchCounts> {
        let mut all = counters.iter().map(|counter| std::mem::take(&mut *lock(&counter.hits)));
        let mut hits = all.next()?;
        all.for_each(|more| hits.absorb(more));
        Some(MatchCounts { counted: counters[0].counted.clone(), hits })
    }

    #[inline(always)]
    fn drops(&self, value: i64, window: &IntegerWindow) -> bool {
        self.counted.contains(&value) & window.has(value)
    }
}

impl KeyTest for MatchCounter {
    fn select(&self, keys: &[Padded], kept: &mut Vec<u32>) {
        // The end of the range is not counted, so it stands for any other key.
        let value = |&key: &Padded| self.filter.spec.plain_integer(key).unwrap_or(self.counted.end);
        self.select_integers(&keys.iter().map(value).collect::<Vec<_>>(), kept);
    }

    fn select_integers(&self, keys: &[i64], kept: &mut Vec<u32>) {
        /// How many rows ahead a count is asked for.
        const AHEAD: usize = 24;
        let (window, _) = self.filter.parts();
        let hits = &mut *lock(&self.hits);
        accelerated(
            #[inline(always)]
            || {
                let mut dropped = Vec::with_capacity(keys.len());
                for (number, keys) in keys.chunks(64).enumerate() {
                    let bits =
                        keys.iter().rev().fold(0, |bits, &key| 2 * bits + u64::from(self.drops(key, window)));
                    push_indexes(bits, 64 * number, &mut dropped);
                    push_indexes(!bits & (u64::MAX >> (64 - keys.len())), 64 * number, kept);
                }
                let place = |index: u32| place_of_count(keys[index as usize], &self.counted);
                for (at, &index) in dropped.iter().enumerate() {
                    hits.prefetch(place(*dropped.get(at + AHEAD).unwrap_or(&index)));
                    hits.add(place(index), 1);
                }
            },
        );
    }

    fn would_drop(&self, keys: &[Padded]) -> usize {
        let (window, _) = self.filter.parts();
        keys.iter()
            .filter_map(|&key| self.filter.spec.plain_integer(key))
            .filter(|&value| self.drops(value, window))
            .count()
    }
}
