//! The index of a lookup side that is held in memory.
//!
//! A probe is a chain of cache misses, so the table is made to need just two: one for a bucket and one for the
//! record.
//!
//! Integer keys that lie close together need no hash, and have a [placement](super::placement) of their own.
//!
//! Most lookup sides have one row for each key. Keys with several have their rows listed apart.

use std::sync::Mutex;

use super::Placement;
use super::bucket::{Bucket, ENTRIES, SPACING, check};
use crate::control::lock;
use crate::record::buffer::{PAD, Padded};
use crate::record::cpu::prefetch_far;
use crate::record::key::{KeyHasher, KeySpec, continues, word};
use crate::record::{Record, SHORT_HEADER, Tagged, records};
use crate::reduce::hits::Hits;
use crate::spill::Block;

/// Rows that are indexed together, so that their cache misses overlap.
const BATCH: usize = 12;
/// Bytes that copying from a record reads at least: its header, and one move of a fixed size.
const SHORT_READ: usize = SHORT_HEADER + 32;

/// Where a key is in the table: its bucket times [`SPACING`], plus its entry.
pub type EntryNumber = usize;

/// Where the search for a key starts.
#[derive(Clone, Copy)]
enum Place {
    /// The entry that no other key can have.
    Own(EntryNumber),
    Hash(u64),
}

/// An entry that may have a key.
#[derive(Clone, Copy)]
pub struct Likely<'a> {
    pub entry: EntryNumber,
    pub first: Record<'a>,
    pub is_only_row: bool,
}

/// The rows of one key.
#[derive(Clone, Copy)]
pub enum KeyRows<'t, 'a> {
    One(Record<'a>),
    /// In their input's order.
    Several(&'t [Tagged<'a>]),
}

pub struct HashTable<'a> {
    buckets: Vec<Bucket<'a>>,
    placement: Placement,
    /// The first of the buckets that keys are hashed into.
    first_hashed: usize,
    hasher: KeyHasher,
    spec: &'a KeySpec,
    /// The bytes of a record that are worth asking for ahead: as many as are read of most, up to a cache line.
    pub prefetched_len: usize,
    pub tag: usize,
    /// The rows of the keys that have several, with their entry as their `group`, in the order of their entries.
    repeated: Vec<Tagged<'a>>,
    /// If any key has several rows: for each entry, where those start in `repeated`; and then where they end.
    starts: Vec<u32>,
    /// The probes that have found each entry.
    hits: Mutex<Option<Hits>>,
}

impl<'a> HashTable<'a> {
    /// Bytes of memory beside the records: for `rows` of which `repeats` have the key of an earlier one, and for the
    /// counts of `threads`.
    pub fn memory(placement: Placement, rows: u64, repeats: u64, threads: usize) -> Option<usize> {
        u32::try_from(rows).ok()?;
        let buckets = placement.buckets();
        let entries = buckets * SPACING;
        // A key's first row is listed too, and sorting the list takes half as much again.
        let listed = (2 * repeats).min(rows) as usize;
        let listing =
            if repeats > 0 { 2 * listed * size_of::<Tagged>() + entries * size_of::<u32>() } else { 0 };
        Some(buckets * size_of::<Bucket>() + threads * entries * size_of::<u8>() + listing)
    }

    /// Indexes `blocks`, which hold the rows of `tag` and keep the input's order among equal keys.
    pub fn new(blocks: &'a [Block], tag: usize, placement: Placement, spec: &'a KeySpec) -> Self {
        let mut table = HashTable::empty(tag, placement, spec);
        let mut repeated = Vec::new();
        table.insert_all(blocks, |entry, first, record| {
            // Only what is used of this is ever resident.
            repeated.reserve_exact(if repeated.is_empty() {
                blocks.iter().map(|block| block.rows).sum()
            } else {
                0
            });
            let rows = first.into_iter().chain([record]);
            repeated.extend(rows.map(|record| Tagged { record, group: entry as u64, tag: tag as u32 }));
        });
        if !repeated.is_empty() {
            repeated.sort_by_key(|row| row.group);
            table.starts = vec![0; table.buckets.len() * SPACING + 1];
            repeated.iter().for_each(|row| table.starts[row.group as usize + 1] += 1);
            (1..table.starts.len()).for_each(|entry| table.starts[entry] += table.starts[entry - 1]);
        }
        let rows: usize = blocks.iter().map(|block| block.rows).sum();
        let mean_len = blocks.iter().map(|block| block.bytes().len()).sum::<usize>() / rows.max(1);
        HashTable { repeated, prefetched_len: if mean_len <= SHORT_READ { SHORT_READ } else { PAD }, ..table }
    }

    /// How many rows of `blocks` have the key of an earlier one. It takes only the memory of a table with none.
    pub fn count_repeats(blocks: &'a [Block], placement: Placement, spec: &'a KeySpec) -> u64 {
        let mut repeats = 0;
        HashTable::empty(0, placement, spec).insert_all(blocks, |_, _, _| repeats += 1);
        repeats
    }

    fn empty(tag: usize, placement: Placement, spec: &'a KeySpec) -> Self {
        let mut buckets = Vec::with_capacity(placement.buckets());
        crate::record::buffer::prefer_huge_pages(&mut buckets);
        buckets.resize(placement.buckets(), Bucket::default());
        HashTable {
            buckets,
            placement,
            first_hashed: placement.dense_buckets(),
            hasher: KeyHasher::random(),
            spec,
            prefetched_len: PAD,
            tag,
            repeated: Vec::new(),
            starts: Vec::new(),
            hits: Mutex::default(),
        }
    }

    /// Enters the first row of each key. For each other row it calls `repeat` with the key's entry, the key's first
    /// row if this is its second, and the row.
    fn insert_all(
        &mut self,
        blocks: &'a [Block],
        mut repeat: impl FnMut(EntryNumber, Option<Record<'a>>, Record<'a>),
    ) {
        let mut all = blocks.iter().flat_map(|block| records(block.bytes())).peekable();
        let mut batch = Vec::with_capacity(BATCH);
        while all.peek().is_some() {
            batch.extend(all.by_ref().take(BATCH).map(|record| (record, self.place(record.key()))));
            for &(_, place) in &batch {
                match place {
                    Place::Own(entry) => self.prefetch_entry(entry),
                    Place::Hash(hash) => self.prefetch_hash(hash),
                }
            }
            for (record, place) in batch.drain(..) {
                let Some(entry) = self.find_from(place, record.key()) else {
                    self.insert(record, place);
                    continue;
                };
                let bucket = &mut self.buckets[entry / SPACING];
                let bit = 1 << (entry % SPACING);
                repeat(entry, bucket.rows[entry % SPACING].filter(|_| bucket.repeats & bit == 0), record);
                bucket.repeats |= bit;
            }
        }
    }

    #[inline(always)]
    fn insert(&mut self, record: Record<'a>, place: Place) {
        let hash = match place {
            Place::Own(entry) => return self.buckets[entry / SPACING].rows[entry % SPACING] = Some(record),
            Place::Hash(hash) => hash,
        };
        let mut at = self.home(hash);
        loop {
            let bucket = &mut self.buckets[at];
            if let Some(entry) = bucket.entries_with(0).next() {
                bucket.checks[entry] = check(hash);
                bucket.rows[entry] = Some(record);
                return;
            }
            at = self.after(at);
        }
    }

    #[inline(always)]
    fn place(&self, key: Padded) -> Place {
        self.own_entry(key).map_or_else(|| Place::Hash(self.hash(key)), Place::Own)
    }

    /// Whether nearly all its keys have entries of their own.
    pub fn is_dense(&self) -> bool {
        self.placement.integers > 0
    }

    /// The entry that only `key` can have, if there is one.
    #[inline(always)]
    pub fn own_entry(&self, key: Padded) -> Option<EntryNumber> {
        let offset = self.spec.plain_integer(key)?.wrapping_sub(self.placement.least) as u64;
        (offset < self.placement.integers).then(|| offset as usize + offset as usize / ENTRIES)
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        let hashed_buckets = self.buckets.len() - self.first_hashed;
        self.first_hashed + ((u128::from(hash) * hashed_buckets as u128) >> 64) as usize
    }

    #[inline(always)]
    fn after(&self, bucket: usize) -> usize {
        if bucket + 1 == self.buckets.len() { self.first_hashed } else { bucket + 1 }
    }

    #[inline(always)]
    pub fn hash(&self, key: Padded) -> u64 {
        self.hasher.hash(key)
    }

    /// Asks for the bucket of `hash`, to be in the cache by the time that it is looked at.
    #[inline(always)]
    pub fn prefetch_hash(&self, hash: u64) {
        prefetch_far(&self.buckets, self.home(hash));
    }

    /// Likewise for the bucket of `entry`, which need not exist.
    #[inline(always)]
    pub fn prefetch_entry(&self, entry: EntryNumber) {
        prefetch_far(&self.buckets, entry / SPACING);
    }

    /// What `entry` has, unless it is empty or does not exist.
    #[inline(always)]
    pub fn at(&self, entry: EntryNumber) -> Option<Likely<'a>> {
        let bucket = self.buckets.get(entry / SPACING)?;
        let first = (*bucket.rows.get(entry % SPACING)?)?;
        Some(Likely { entry, first, is_only_row: bucket.repeats >> (entry % SPACING) & 1 == 0 })
    }

    /// The entry that most likely has the key of `hash`.
    #[inline(always)]
    pub fn likely(&self, hash: u64) -> Option<Likely<'a>> {
        let mut at = self.home(hash);
        loop {
            let bucket = &self.buckets[at];
            if let Some(entry) = bucket.entries_with(check(hash)).next() {
                let is_only_row = bucket.repeats >> entry & 1 == 0;
                return Some(Likely { entry: at * SPACING + entry, first: bucket.rows[entry]?, is_only_row });
            }
            bucket.rows[ENTRIES - 1]?;
            at = self.after(at);
        }
    }

    #[inline(always)]
    pub fn find(&self, key: Padded) -> Option<EntryNumber> {
        self.find_from(self.place(key), key)
    }

    #[inline(always)]
    fn find_from(&self, place: Place, key: Padded) -> Option<EntryNumber> {
        let hash = match place {
            Place::Own(entry) => return self.at(entry).map(|_| entry),
            Place::Hash(hash) => hash,
        };
        let mut at = self.home(hash);
        loop {
            let bucket = &self.buckets[at];
            let has_key = |&entry: &usize| bucket.rows[entry].is_some_and(|first| same_key(first.key(), key));
            if let Some(entry) = bucket.entries_with(check(hash)).find(has_key) {
                return Some(at * SPACING + entry);
            }
            // Entries fill from the front, so a bucket whose last is empty has never overflowed.
            bucket.rows[ENTRIES - 1]?;
            at = self.after(at);
        }
    }

    /// The rows of an entry, unless it is empty.
    #[inline(always)]
    pub fn group(&self, entry: EntryNumber) -> Option<KeyRows<'_, 'a>> {
        let bucket = &self.buckets[entry / SPACING];
        if bucket.repeats >> (entry % SPACING) & 1 == 0 {
            return bucket.rows.get(entry % SPACING).copied()?.map(KeyRows::One);
        }
        Some(KeyRows::Several(&self.repeated[self.starts[entry] as usize..self.starts[entry + 1] as usize]))
    }

    pub fn entries(&self) -> usize {
        self.buckets.len() * SPACING
    }

    /// Counts of zero, for one thread to fill.
    pub fn new_hits(&self) -> Hits {
        Hits::new(self.entries())
    }

    pub fn add_hits(&self, more: Hits) {
        match &mut *lock(&self.hits) {
            Some(total) => total.absorb(more),
            none => *none = Some(more),
        }
    }

    /// Adds `count` hits of `key` that a task of a cluster has had, and says whether the table has that key.
    pub fn add_hits_of(&self, key: Padded, count: u64) -> bool {
        let Some(entry) = self.find(key) else { return false };
        lock(&self.hits).get_or_insert_with(|| self.new_hits()).add_many(entry, count);
        true
    }

    /// Adds to each key the hits that `count` gives for it.
    pub fn add_hits_by(&self, count: impl Fn(Padded) -> u64) {
        /// Buckets between the one whose records are asked for and the one whose keys are read.
        const AHEAD: usize = 3;
        let mut total = self.take_hits();
        for (at, bucket) in self.buckets.iter().enumerate() {
            let later = self.buckets.get(at + AHEAD).unwrap_or(bucket);
            later.rows.iter().flatten().for_each(|record| record.prefetch(self.prefetched_len));
            for (entry, record) in bucket.rows.iter().enumerate() {
                total.add_many(at * SPACING + entry, record.map_or(0, |record| count(record.key())));
            }
        }
        self.add_hits(total);
    }

    /// Each key that has been found, and how often.
    pub fn take_hits_by_key(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let hits = self.take_hits();
        (0..self.entries()).filter_map(move |entry| {
            let count = Some(hits.of(entry)).filter(|&count| count > 0)?;
            let first = match self.group(entry)? {
                KeyRows::One(record) => record,
                KeyRows::Several(rows) => rows[0].record,
            };
            Some((first.key().bytes(), count))
        })
    }

    /// The counts of all the threads that have ended.
    pub fn take_hits(&self) -> Hits {
        lock(&self.hits).take().unwrap_or_else(|| self.new_hits())
    }
}

#[inline(always)]
pub fn same_key(a: Padded, b: Padded) -> bool {
    let first = word(a, 0);
    first == word(b, 0) && (!continues(first) || a.bytes() == b.bytes())
}
