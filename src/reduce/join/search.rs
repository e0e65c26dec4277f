//! Finds the entries of a batch of streamed rows in a [`HashTable`].
//!
//! Each row waits twice: for its bucket, and then for the record that the bucket names. That is so even in a table of
//! 100 kB, which the rows that stream past push out of the cache. So rows go through the steps of a search in small
//! *waves*, and other waves are joined while one waits.

use super::hash_table::{EntryNumber, HashTable, Likely, same_key};
use crate::record::Record;
use crate::record::buffer::Padded;
use crate::record::key::KeySpec;
use crate::reduce::hits::Hits;

/// Rows whose cache misses overlap. The processor drops most of a longer burst of requests for memory.
pub const WAVE: usize = 4;

/// The quick way to most keys of a table. What it does not find, [`HashTable::find`] may.
pub trait Search {
    /// What a key is turned into to look it up.
    type Address: Copy + Default;

    fn address(table: &HashTable, key: Padded) -> Self::Address;

    fn prefetch(table: &HashTable, address: Self::Address);

    fn likely<'a>(table: &HashTable<'a>, address: Self::Address) -> Option<Likely<'a>>;

    /// Whether `record` pairs with `found`, which is the likely row for its key.
    fn pairs(record: Record, found: Record, spec: &KeySpec) -> bool;

    /// Whether a key for which nothing is likely is certain not to be in the table.
    fn rules_out(table: &HashTable, address: Self::Address) -> bool;
}

/// For a table whose keys are all hashed.
pub struct ByHash;

impl Search for ByHash {
    type Address = u64;

    #[inline(always)]
    fn address(table: &HashTable, key: Padded) -> u64 {
        table.hash(key)
    }

    #[inline(always)]
    fn prefetch(table: &HashTable, hash: u64) {
        table.prefetch_hash(hash);
    }

    #[inline(always)]
    fn likely<'a>(table: &HashTable<'a>, hash: u64) -> Option<Likely<'a>> {
        table.likely(hash)
    }

    #[inline(always)]
    fn pairs(record: Record, found: Record, spec: &KeySpec) -> bool {
        same_key(found.key(), record.key()) && !spec.is_blank(record.key().bytes())
    }

    #[inline(always)]
    fn rules_out(_: &HashTable, _: u64) -> bool {
        true
    }
}

/// For a table in which integers have entries of their own.
pub struct ByValue;

impl Search for ByValue {
    /// A key without an entry of its own has one that does not exist.
    type Address = EntryNumber;

    #[inline(always)]
    fn address(table: &HashTable, key: Padded) -> EntryNumber {
        table.own_entry(key).unwrap_or(EntryNumber::MAX)
    }

    #[inline(always)]
    fn prefetch(table: &HashTable, entry: EntryNumber) {
        table.prefetch_entry(entry.min(table.entries()));
    }

    #[inline(always)]
    fn likely<'a>(table: &HashTable<'a>, entry: EntryNumber) -> Option<Likely<'a>> {
        table.at(entry)
    }

    #[inline(always)]
    fn pairs(_: Record, _: Record, _: &KeySpec) -> bool {
        true
    }

    #[inline(always)]
    fn rules_out(table: &HashTable, entry: EntryNumber) -> bool {
        entry < table.entries()
    }
}

/// Streamed rows on their way through the steps of a search.
pub struct Wave<'r, S: Search> {
    pub len: usize,
    pub rows: [Option<Record<'r>>; WAVE],
    pub addresses: [S::Address; WAVE],
    pub likely: [Option<Likely<'r>>; WAVE],
}

impl<'r, S: Search> Wave<'r, S> {
    pub fn empty() -> Self {
        Wave { len: 0, rows: [None; WAVE], addresses: Default::default(), likely: [None; WAVE] }
    }

    /// Takes the next of the `streamed` rows, and asks for their buckets.
    #[inline(always)]
    pub fn begin(&mut self, streamed: &mut impl Iterator<Item = Record<'r>>, table: &HashTable) {
        self.len = 0;
        for (row, record) in (0..WAVE).zip(streamed) {
            self.rows[row] = Some(record);
            self.addresses[row] = S::address(table, record.key());
            self.len = row + 1;
        }
        if self.len > 0 {
            self.addresses.iter().for_each(|&address| S::prefetch(table, address));
        }
    }

    /// Looks into the buckets, and asks for the records that they name.
    #[inline(always)]
    pub fn look_up(&mut self, table: &HashTable<'r>, hits: &Hits) {
        if self.len == 0 {
            return;
        }
        for (likely, &address) in self.likely.iter_mut().zip(&self.addresses) {
            *likely = S::likely(table, address);
        }
        for likely in self.likely.iter().flatten() {
            likely.first.prefetch(table.prefetched_len);
            hits.prefetch(likely.entry);
        }
    }
}
