//! The run sort: a stable radix sort of small entries, not of rows.
//!
//! An entry is one word of its key and the place of its record. Each pass looks only at bits that differ
//! among the entries at hand. A large stretch is split by its highest such bits, until the pieces fit the
//! cache; those take up to three digits, the lowest first, which leaves few entries out of order.
//! Entries whose words tie take their next word from after the prefix that their keys share, so a long
//! common prefix costs one pass, however long it is.

use bytemuck::{Pod, Zeroable};

use crate::buffer::{Buffer, Padded};
use crate::cpu::{accelerated, prefetch};
use crate::error::Result;
use crate::key::{WORD_BYTES, common_prefix, continues, same_start, word};
use crate::row::{Record, records};

/// Bytes that sorting takes for each row: its entry, and as much again to scatter into.
pub const SORT_SPACE: usize = 2 * size_of::<Entry>();
/// The most entries that insertion sorts faster than another pass does.
const FEW: usize = 24;
/// The fewest entries for which several passes are cheaper than splitting them and sorting by insertion.
const MANY: usize = 256;
/// The most bits in one pass: the counters and the lines being written still fit the cache.
const BITS: u32 = 11;
/// The most entries that, with their scratch space, fit the second-level cache.
const CACHED: usize = 24 * 1024;
/// How many records ahead a random walk asks for memory, which takes 300 ns to come in a virtual machine.
const AHEAD: usize = 96;
/// How often ties take another word before comparisons finish the job, which bounds the stack.
const MOST_WORDS: usize = 12;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    word: u64,
    offset: u32,
    len: u32,
}

/// The records of an arena, and their order.
pub struct Sorted<'a> {
    bytes: &'a [u8],
    entries: &'a [Entry],
}

impl Sorted<'_> {
    #[inline]
    pub fn gather(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for (index, entry) in self.entries.iter().enumerate() {
            if let Some(&Entry { offset, len, .. }) = self.entries.get(index + AHEAD) {
                prefetch(self.bytes, offset as usize);
                prefetch(self.bytes, (offset + len) as usize - 1);
                if len > 64 {
                    (1..=len.min(256) / 64)
                        .for_each(|line| prefetch(self.bytes, (offset + (64 * line).min(len - 1)) as usize));
                }
            }
            take(&self.bytes[entry.offset as usize..][..entry.len as usize])?;
        }
        Ok(())
    }
}

/// Sorts the `rows` records of `arena` by key, in the space after them.
pub fn sort(arena: &mut Buffer, rows: usize) -> Sorted<'_> {
    let (bytes, space) = arena.with_scratch(rows * SORT_SPACE);
    let (entries, scratch) = bytemuck::cast_slice_mut::<_, Entry>(space).split_at_mut(rows);
    // The first keys tell the common prefix, unless a later one proves them wrong.
    let mut depth = shared_prefix(records(bytes).take(256).map(|record| record.key().bytes()), 0);
    let (in_order, long) = loop {
        match accelerated(
            #[inline(always)]
            || enter(bytes, entries, depth),
        ) {
            Some(found) => break found,
            None => depth = shared_prefix(records(bytes).map(|record| record.key().bytes()), 0),
        }
    };
    if !in_order {
        sort_words(entries, scratch);
    }
    if long {
        break_ties(bytes.tail(), entries, scratch, depth + WORD_BYTES, 1);
    }
    Sorted { bytes: bytes.tail(), entries }
}

/// Fills `entries` with words from `depth`, and says whether they are in order and whether any continues.
/// `None` if the keys don't all share their first `depth` bytes.
#[inline(always)]
fn enter(bytes: Padded, entries: &mut [Entry], depth: usize) -> Option<(bool, bool)> {
    let first = Record::new(bytes.tail()).key();
    let (mut offset, mut last, mut in_order, mut all) = (0, 0, true, 0);
    for entry in entries {
        prefetch(bytes.tail(), offset + 4096);
        let record = Record::new(&bytes.tail()[offset..]);
        let (key, len) = (record.key(), record.len());
        if key.len() < depth || !same_start(key, first, depth) {
            return None;
        }
        *entry = Entry { word: word(key, depth), offset: offset as u32, len: len as u32 };
        (offset, in_order, all, last) =
            (offset + len, in_order & (last <= entry.word), all | entry.word, entry.word);
    }
    Some((in_order, continues(all)))
}

/// How many bytes all `keys` share, given that they share `known`.
fn shared_prefix<'a>(mut keys: impl Iterator<Item = &'a [u8]>, known: usize) -> usize {
    let mut prefix = keys.next().map_or(&[][..], |first| &first[known..]);
    while !prefix.is_empty()
        && let Some(key) = keys.next()
    {
        prefix = &prefix[..common_prefix(prefix, &key[known..])];
    }
    known + prefix.len()
}

/// Orders the entries whose words are equal and continue. Their keys agree up to `depth`.
fn break_ties(bytes: &[u8], entries: &mut [Entry], scratch: &mut [Entry], depth: usize, words: usize) {
    let key = |entry: &Entry| Record::new(&bytes[entry.offset as usize..]).key();
    let (mut start, mut fetched) = (0, 0);
    while start + 1 < entries.len() {
        let first = entries[start].word;
        let end = start + entries[start..].iter().take_while(|entry| entry.word == first).count();
        if end - start > 1 && continues(first) {
            fetched = fetched.max(start);
            while fetched + 1 < entries.len().min(start + 2 * AHEAD) {
                if entries[fetched].word == entries[fetched + 1].word
                    || fetched > 0 && entries[fetched].word == entries[fetched - 1].word
                {
                    prefetch(bytes, entries[fetched].offset as usize);
                    prefetch(bytes, entries[fetched].offset as usize + 63);
                }
                fetched += 1;
            }
            let ties = &mut entries[start..end];
            let keys = ties.iter().enumerate().map(|(index, entry)| {
                ties.get(index + AHEAD).inspect(|next| prefetch(bytes, next.offset as usize));
                key(entry).bytes()
            });
            let depth = shared_prefix(keys, depth);
            let mut all = 0;
            for index in 0..ties.len() {
                ties.get(index + AHEAD).inspect(|next| prefetch(bytes, next.offset as usize));
                ties[index].word = word(key(&ties[index]), depth);
                all |= ties[index].word;
            }
            if all != 0 && words == MOST_WORDS {
                ties.sort_unstable_by_key(|entry| (key(entry).bytes(), entry.offset));
            } else if all != 0 {
                sort_words(ties, &mut scratch[..end - start]);
                if continues(all) {
                    break_ties(bytes, ties, scratch, depth + WORD_BYTES, words + 1);
                }
            }
        }
        start = end;
    }
}

fn sort_words(entries: &mut [Entry], scratch: &mut [Entry]) {
    if entries.len() <= FEW { insertion(entries) } else { radix(entries, scratch, false) }
}

/// Sorts `from` by word, leaving the result in `to` if `moves`, and else in `from`. Both are overwritten.
fn radix(from: &mut [Entry], to: &mut [Entry], moves: bool) {
    accelerated(
        #[inline(always)]
        || radix_step(from, to, moves),
    );
}

#[inline(always)]
fn radix_step(from: &mut [Entry], to: &mut [Entry], moves: bool) {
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
    let finish = |stretch: std::ops::Range<usize>, sorted: &mut [Entry], other: &mut [Entry]| {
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
fn scatter(from: &[Entry], to: &mut [Entry], shift: u32, bits: u32, counts: &mut [u32; 1 << BITS]) {
    let mask = ((1 << bits) - 1) % (1 << BITS);
    let bucket = |entry: &Entry| (entry.word >> shift) as usize & mask;
    counts[..=mask].fill(0);
    from.iter().for_each(|entry| counts[bucket(entry)] += 1);
    let mut start = 0;
    counts[..=mask].iter_mut().for_each(|count| start += std::mem::replace(count, start));
    let is_cached = from.len() <= CACHED;
    for entry in from {
        let place = &mut counts[bucket(entry)];
        if !is_cached {
            prefetch(to, *place as usize + 4);
        }
        to[*place as usize] = *entry;
        *place += 1;
    }
}

#[inline]
fn insertion(entries: &mut [Entry]) {
    for index in 1..entries.len() {
        let (entry, mut at) = (entries[index], index);
        while at > 0 && entries[at - 1].word > entry.word {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = entry;
    }
}
