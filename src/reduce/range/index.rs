//! The right side of a range join in memory, indexed so that a left row finds its partners in logarithmic time each.
//!
//! The intervals of a group are in the order of their starts, and each knows the *rank* of its end among the group's
//! ends. A left row's partners are those that have *begun* by its end, less those that have *ended* before its
//! start. Both are counts that a search gives, so the number of partners is known before any is found. They are the
//! first `begun` intervals whose rank is at least `ended`, and a Fenwick tree of the highest ranks lets the walk to
//! them skip the others. A plain walk would pass every interval on its way to one that covers everything.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::RIGHT;
use crate::record::buffer::PAD;
use crate::record::cpu::prefetch_far;
use crate::record::key::continues;
use crate::record::key::interval::{Bound, IntervalLayout};
use crate::record::{Record, Tagged, records};
use crate::spill::Block;

pub struct IntervalIndex<'a> {
    layout: IntervalLayout<'a>,
    groups: HashMap<&'a [u8], IndexedGroup>,
    /// Group after group. The words of their starts are apart, so that a search touches little memory.
    entries: Vec<IndexEntry<'a>>,
    start_words: Vec<u64>,
    /// The rows with a blank key or an empty interval.
    unpairable: Vec<Record<'a>>,
}

/// Where the intervals of one key are in the index. The default has none.
#[derive(Clone, Copy, Default)]
pub struct IndexedGroup {
    first: u32,
    pub len: u32,
}

/// The interval at some place in its group's order of starts, and the end at that same place in the order of ends.
struct IndexEntry<'a> {
    record: Record<'a>,
    rank: u32,
    /// The highest rank in the block of the Fenwick tree that ends here.
    highest_rank: u32,
    /// The word of that end, and the place of its interval.
    end_word: u64,
    end_owner: u32,
    /// The least `ended` of the left rows for which this interval was the last to have begun.
    least_ended: AtomicU32,
}

/// The search for one left row's partners.
#[derive(Clone, Copy)]
pub struct Search<'r> {
    pub group: IndexedGroup,
    pub group_len: usize,
    pub start: Bound<'r>,
    pub end: Bound<'r>,
    /// How many intervals of the group have begun by the row's end, and how many have ended before its start.
    begun: u32,
    ended: u32,
}

impl<'r> Search<'r> {
    pub fn new(group: IndexedGroup, group_len: usize, start: Bound<'r>, end: Bound<'r>) -> Self {
        Search { group, group_len, start, end, begun: 0, ended: 0 }
    }

    pub fn partners(&self) -> u64 {
        (self.begun - self.ended).into()
    }
}

impl<'a> IntervalIndex<'a> {
    /// Bytes of memory beside the records, for `rows` of them and the partners that each of `threads` may find.
    pub fn memory(rows: u64, threads: usize) -> Option<usize> {
        // A hash map has up to 16/7 slots for each group.
        let group = (size_of::<(&[u8], IndexedGroup)>() + 1) * 16 / 7;
        let each = size_of::<IndexEntry>() + size_of::<u64>() + group + threads * size_of::<Tagged>();
        u32::try_from(rows).ok().map(|rows| rows as usize * each)
    }

    pub fn new(blocks: &'a [Block], layout: IntervalLayout<'a>) -> Self {
        let all = blocks.iter().flat_map(|block| records(block.bytes()));
        let (mut rows, unpairable): (Vec<_>, Vec<_>) =
            all.partition(|&record| layout.can_pair(RIGHT, record));
        rows.sort_by_key(|record| Bound::new(record.key()));
        let group_of =
            |record: &Record<'a>| &record.key().bytes()[..layout.spec.group_len(record.key().bytes())];
        let groups = || rows.chunk_by(|a, b| b.key().bytes().starts_with(group_of(a)));
        let mut index = IntervalIndex {
            layout,
            groups: HashMap::with_capacity(groups().count()),
            entries: Vec::with_capacity(rows.len()),
            start_words: Vec::with_capacity(rows.len()),
            unpairable,
        };
        groups().for_each(|rows| index.add_group(group_of(&rows[0]), rows));
        index
    }

    fn add_group(&mut self, group: &'a [u8], rows: &[Record<'a>]) {
        let first = self.entries.len();
        self.groups.insert(group, IndexedGroup { first: first as u32, len: rows.len() as u32 });
        self.start_words.extend(rows.iter().map(|record| Bound::start_of(record.key(), group.len()).word));

        let end_of = |place: u32| self.layout.end(RIGHT, rows[place as usize], group.len());
        let mut by_end: Vec<(u64, u32)> =
            (0..rows.len() as u32).map(|place| (end_of(place).word, place)).collect();
        by_end.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| end_of(a.1).cmp(&end_of(b.1))));
        self.entries.extend(rows.iter().zip(&by_end).map(|(&record, &(end_word, end_owner))| IndexEntry {
            record,
            rank: 0,
            highest_rank: 0,
            end_word,
            end_owner,
            least_ended: AtomicU32::new(u32::MAX),
        }));

        let entries = &mut self.entries[first..];
        by_end.iter().zip(0..).for_each(|(&(_, owner), rank)| entries[owner as usize].rank = rank);
        for place in 0..entries.len() {
            let highest = entries[place].highest_rank.max(entries[place].rank);
            entries[place].highest_rank = highest;
            if let Some(parent) = entries.get_mut(place | (place + 1)) {
                parent.highest_rank = parent.highest_rank.max(highest);
            }
        }
    }

    pub fn group(&self, key: &[u8]) -> IndexedGroup {
        self.groups.get(key).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn entries_of(&self, group: IndexedGroup) -> &[IndexEntry<'a>] {
        &self.entries[group.first as usize..][..group.len as usize]
    }

    /// Carries out `searches`, side by side so that their cache misses overlap.
    #[inline(always)]
    pub fn search(&self, searches: &mut [Search]) {
        let longest = searches.iter().map(|search| search.group.len).max().unwrap_or(0);
        for step in (0..longest.bit_width()).rev().map(|bit| 1 << bit) {
            for search in searches.iter_mut().filter(|search| search.group.len > 0) {
                let tried = (search.begun + step).min(search.group.len);
                let has_begun =
                    self.start_words[(search.group.first + tried - 1) as usize] <= search.end.word;
                search.begun = std::hint::select_unpredictable(has_begun, tried, search.begun);
            }
        }
        for search in searches.iter() {
            prefetch_far(&self.entries, (search.group.first + search.begun).saturating_sub(1) as usize);
            prefetch_far(&self.entries, (search.group.first + search.begun).saturating_sub(2) as usize);
        }
        searches.iter_mut().for_each(|search| self.finish_search(search));
    }

    /// Settles what the words of the starts could not tell, and counts the intervals that have ended.
    #[inline(always)]
    fn finish_search(&self, search: &mut Search) {
        let Search { group, group_len, start, end, .. } = *search;
        let entries = self.entries_of(group);
        let words = &self.start_words[group.first as usize..];
        let mut begun = search.begun as usize;
        if continues(end.word) {
            let start_at = |place: usize| Bound::start_of(entries[place].record.key(), group_len).bytes;
            begun = gallop_down(begun, |place| end.compare(words[place], || start_at(place)).is_ge());
        }
        let end_at = |rank: usize| {
            self.layout.end(RIGHT, entries[entries[rank].end_owner as usize].record, group_len).bytes
        };
        let ended = gallop_down(begun, |rank| start.compare(entries[rank].end_word, || end_at(rank)).is_gt());
        search.begun = begun as u32;
        search.ended = ended as u32;
        if ended < begun {
            let last = &entries[begun - 1];
            last.record.prefetch(PAD);
            if search.ended < last.least_ended.load(Relaxed) {
                last.least_ended.fetch_min(search.ended, Relaxed);
            }
        }
    }

    /// Replaces `partners` with those of a finished `search`, from the last start to the first.
    #[inline(always)]
    pub fn collect(&self, search: &Search, partners: &mut Vec<Tagged<'a>>) {
        let entries = self.entries_of(search.group);
        let mut remaining = search.begun as usize;
        partners.clear();
        while (partners.len() as u64) < search.partners() {
            let entry = &entries[remaining - 1];
            if entry.rank >= search.ended {
                partners.push(Tagged { record: entry.record, group: 0, tag: RIGHT as u32 });
            }
            let skips_block = entry.highest_rank < search.ended;
            remaining = if skips_block { remaining & (remaining - 1) } else { remaining - 1 };
        }
    }

    /// The groups in which no search has found a partner.
    pub fn lone_groups(&self) -> impl Iterator<Item = &'a [u8]> {
        let is_lone =
            |group| self.entries_of(group).iter().all(|entry| entry.least_ended.load(Relaxed) == u32::MAX);
        self.groups.iter().filter(move |(_, group)| is_lone(**group)).map(|(key, _)| *key)
    }

    /// After all searches, how many rows have been a partner, and the rows that have not.
    pub fn outcome(&self) -> (u64, Vec<Record<'a>>) {
        let mut unmatched = self.unpairable.clone();
        let mut matched = 0;
        for &group in self.groups.values() {
            let mut least_ended = u32::MAX;
            for entry in self.entries_of(group).iter().rev() {
                least_ended = least_ended.min(entry.least_ended.load(Relaxed));
                if entry.rank >= least_ended { matched += 1 } else { unmatched.push(entry.record) }
            }
        }
        (matched, unmatched)
    }
}

/// How many of the first `len` places `hold`, where those that do come first. It is quickest if nearly all do.
#[inline(always)]
fn gallop_down(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut high = len;
    let mut low = len;
    let mut step = 1;
    while low > 0 && !holds(low - 1) {
        high = low - 1;
        low = low.saturating_sub(step);
        step *= 2;
    }
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
