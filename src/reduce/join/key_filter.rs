//! Keeps rows that cannot match out of the sort, and away from the hash table.
//!
//! While the lookup side is mapped, its keys go into the filter. Once it has ended, a
//! [`Sieve`](crate::table::sieve::Sieve) tests the other side's keys against it. The filter says either "no" or
//! "perhaps", so a row that it drops is certainly unmatched; one that passes in error is found out by the join.
//!
//! Most keys are integers that lie close together. Each integer in an [`IntegerWindow`] around the first ones has a bit
//! of its own, which takes no hash and is never wrong. All other keys go into a Bloom filter that has the bits of a key
//! in one word. Either way a test is one memory access.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::window::{IntegerWindow, KeyBits, NO_BITS, push_indexes, zeroed_words};
use crate::record::buffer::Padded;
use crate::record::cpu::{accelerated, prefetch_far};
use crate::record::key::{KeyHasher, KeySpec};
use crate::record::{Batch, records};
use crate::reduce::near_miss::Sample;
use crate::table::sieve::KeyTest;

/// Keys whose cache misses overlap: as many as a word has bits for their answers.
const OVERLAPPED: usize = 64;

/// The [`KeyFilter`] of a job's first step.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KeyFilterPlan {
    /// The tag whose keys it holds.
    pub lookup: usize,
    pub bloom_bytes: usize,
    pub window_bytes: usize,
    /// In an anti join, how many integers each thread's [`MatchCounter`](super::MatchCounter) may count. Otherwise 0.
    pub counted_keys: usize,
}

pub struct KeyFilter {
    pub plan: KeyFilterPlan,
    pub(super) spec: KeySpec,
    /// Each is made when the first key needs it.
    window: OnceLock<IntegerWindow>,
    bloom: OnceLock<Vec<AtomicU64>>,
    hasher: KeyHasher,
    /// The spans of the lookup side that have not ended.
    open_spans: AtomicUsize,
    /// The sample of unmatched keys, which is offered those that the filter drops.
    sample: Arc<Sample>,
}

impl KeyFilter {
    pub fn new(plan: KeyFilterPlan, spec: &KeySpec, sample: Arc<Sample>) -> KeyFilter {
        KeyFilter {
            plan,
            spec: spec.clone(),
            window: OnceLock::new(),
            bloom: OnceLock::new(),
            hasher: KeyHasher::random(),
            open_spans: AtomicUsize::new(usize::MAX),
            sample,
        }
    }

    /// Says how many spans the lookup side has.
    pub fn expect_spans(&self, spans: usize) {
        self.open_spans.store(spans, Relaxed);
    }

    /// Says that all the records of one of those have been added.
    pub fn end_span(&self) {
        self.open_spans.fetch_sub(1, AcqRel);
    }

    /// Whether it has all the keys of the lookup side, and so may be asked.
    pub fn is_whole(&self) -> bool {
        self.open_spans.load(Acquire) == 0
    }

    pub fn add(&self, batch: &Batch) {
        if batch.rows == 0 {
            return;
        }
        let keys = || records(batch.bytes.padded()).map(|record| record.key());
        let window = self.window.get_or_init(|| {
            let integers: Vec<_> = keys().filter_map(|key| self.spec.plain_integer(key)).collect();
            IntegerWindow::around(&integers, self.plan.window_bytes)
        });
        let bloom = || &self.bloom.get_or_init(|| zeroed_words(self.plan.bloom_bytes.max(1)))[..];
        accelerated(
            #[inline(always)]
            || {
                let mut keys = keys();
                let mut places = Vec::with_capacity(OVERLAPPED);
                for _ in 0..batch.rows.div_ceil(OVERLAPPED) {
                    for key in keys.by_ref().take(OVERLAPPED) {
                        places.push(prefetched(self.bits(key, window, bloom)));
                    }
                    for (word, bits) in places.drain(..) {
                        word.fetch_or(bits, Relaxed);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn bits<'a>(
        &self,
        key: Padded,
        window: &'a IntegerWindow,
        bloom: impl Fn() -> &'a [AtomicU64],
    ) -> KeyBits<'a> {
        match self.spec.plain_integer(key) {
            Some(value) => self.integer_bits(value, window, bloom),
            None => bloom_bits(self.hasher.hash(key), bloom()),
        }
    }

    #[inline(always)]
    fn integer_bits<'a>(
        &self,
        value: i64,
        window: &'a IntegerWindow,
        bloom: impl Fn() -> &'a [AtomicU64],
    ) -> KeyBits<'a> {
        match window.bits(value) {
            Some(bits) => bits,
            None => bloom_bits(self.hasher.hash_word(value as u64), bloom()),
        }
    }

    /// The window and the Bloom filter, once all keys have been added.
    pub(super) fn parts(&self) -> (&IntegerWindow, &[AtomicU64]) {
        debug_assert!(self.is_whole());
        let bloom = self.bloom.get().map_or(std::slice::from_ref(&NO_BITS), Vec::as_slice);
        (self.window.get_or_init(IntegerWindow::default), bloom)
    }

    /// Whether a [`MatchCounter`](super::MatchCounter) leaves out every row that has a partner.
    pub fn counts_all_matches(&self) -> bool {
        let span = || self.parts().0.used(usize::MAX);
        self.plan.counted_keys > 0
            && self.is_whole()
            && self.bloom.get().is_none()
            && span().end.abs_diff(span().start) <= self.plan.counted_keys as u64
    }

    /// Whether the rows that it drops are those of the left input.
    fn drops_left_rows(&self) -> bool {
        self.plan.lookup == 1
    }
}

/// Three bits in one word.
#[inline(always)]
fn bloom_bits(hash: u64, words: &[AtomicU64]) -> KeyBits<'_> {
    let word = ((u128::from(hash) * words.len() as u128) >> 64) as usize;
    (&words[word], 1 << (hash % 64) | 1 << ((hash >> 6) % 64) | 1 << ((hash >> 12) % 64))
}

#[inline(always)]
fn prefetched(bits: KeyBits) -> KeyBits {
    prefetch_far(std::slice::from_ref(bits.0), 0);
    bits
}

/// A bit for each of up to [`OVERLAPPED`] `keys`, the first lowest, that is set if the filter has that key.
#[inline(always)]
fn test<'a, K: Copy>(keys: &[K], bits_of: impl Fn(K) -> KeyBits<'a>) -> u64 {
    let mut places = [(&NO_BITS, 0); OVERLAPPED];
    for (place, &key) in places.iter_mut().zip(keys) {
        *place = prefetched(bits_of(key));
    }
    let mut found = 0;
    for &(word, bits) in places[..keys.len()].iter().rev() {
        found = 2 * found + u64::from(word.load(Relaxed) & bits == bits);
    }
    found
}

impl KeyTest for KeyFilter {
    fn select(&self, keys: &[Padded], kept: &mut Vec<u32>) {
        let (window, bloom) = self.parts();
        accelerated(
            #[inline(always)]
            || {
                for (number, keys) in keys.chunks(OVERLAPPED).enumerate() {
                    let mut found = test(
                        keys,
                        #[inline(always)]
                        |key| self.bits(key, window, || bloom),
                    );
                    let mut missing = !found & (u64::MAX >> (OVERLAPPED - keys.len()));
                    while missing != 0 {
                        let key = keys[missing.trailing_zeros() as usize];
                        // Blank keys have a count of their own, which the reducer keeps.
                        if self.spec.is_blank(key.bytes()) {
                            found |= missing.isolate_lowest_one();
                        } else {
                            self.sample.offer_padded(self.drops_left_rows(), key, &self.spec);
                        }
                        missing &= missing - 1;
                    }
                    push_indexes(found, number * OVERLAPPED, kept);
                }
            },
        );
    }

    fn would_drop(&self, keys: &[Padded]) -> usize {
        let mut kept = Vec::new();
        self.select(keys, &mut kept);
        keys.len() - kept.len()
    }

    fn select_integers(&self, keys: &[i64], kept: &mut Vec<u32>) {
        let (window, bloom) = self.parts();
        accelerated(
            #[inline(always)]
            || {
                if self.bloom.get().is_none() {
                    window.select(keys, kept);
                } else {
                    for (number, keys) in keys.chunks(OVERLAPPED).enumerate() {
                        let found = test(
                            keys,
                            #[inline(always)]
                            |key| self.integer_bits(key, window, || bloom),
                        );
                        push_indexes(found, number * OVERLAPPED, kept);
                    }
                }
                let is_dropped = |key| {
                    let (word, bits) = self.integer_bits(key, window, || bloom);
                    word.load(Relaxed) & bits != bits
                };
                self.sample.offer_integers(self.drops_left_rows(), keys, is_dropped, &self.spec);
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::Budget;
    use crate::record::Draft;
    use crate::record::key::KeyColumn;

    #[test]
    fn no_key_of_the_lookup_side_is_denied_and_the_window_is_exact() {
        let spec = KeySpec { columns: vec![KeyColumn::default()], ..KeySpec::none() };
        let sample = Arc::new(Sample::new(&Budget::new(Some(1 << 24), None).unwrap()));
        let far = [i64::MIN, -1 << 40, 1 << 40, i64::MAX];
        for (middle, step, later) in
            [(0, 3, &far[..]), (-7, 3, &[]), (1 << 50, 99, &[]), (i64::MAX - 999, 3, &far)]
        {
            let plan = KeyFilterPlan { lookup: 1, bloom_bytes: 1024, window_bytes: 1024, counted_keys: 0 };
            let filter = KeyFilter::new(plan, &spec, sample.clone());
            let near: Vec<i64> = (middle - 999..middle + 999).collect();
            let held: Vec<i64> = near.iter().copied().step_by(step).collect();
            for values in [&held[..], later] {
                let mut batch = Batch { rows: values.len(), ..Batch::new(0) };
                for key in values.iter().map(|&value| spec.key_of_integer(value)) {
                    let draft = Draft::begin(&mut batch.bytes);
                    batch.bytes.extend(&key);
                    draft.finish(&mut batch.bytes, 0, 0..key.len());
                }
                filter.add(&batch);
            }
            filter.expect_spans(0);

            let asked = [&near[..], later].concat();
            let encoded: Vec<_> = asked.iter().map(|&value| spec.key_of_integer(value)).collect();
            let encoded: Vec<Padded> = encoded.iter().map(|key| key[..].into()).collect();
            let (mut by_value, mut by_bytes) = (Vec::new(), Vec::new());
            filter.select_integers(&asked, &mut by_value);
            filter.select(&encoded, &mut by_bytes);
            assert_eq!(by_value, by_bytes);
            let kept: Vec<i64> = by_value.iter().map(|&index| asked[index as usize]).collect();
            assert_eq!(kept, [&held[..], later].concat());
        }
    }
}
