//! Merges one range through a loser tree whose nodes are single numbers.
//!
//! A node packs six bytes of a key, taken after the prefix that the whole range shares, then how many bytes
//! the key has left, then the cursor's number. Replaying a path is therefore a minimum and a maximum for each
//! level, with no branch, and equal keys come out in the order of their cursors. Keys that agree in those six
//! bytes and go on come out as one stretch, which is checked afterwards and sorted if they differ.

use crate::error::Result;
use crate::record::buffer::Padded;
use crate::record::cpu::{accelerated, prefetch};
use crate::record::key::{common_prefix, word};
use crate::record::{Record, Tagged};
use crate::spill::Block;

/// Bits for the cursor's number.
const CURSOR_BITS: u32 = 13;
/// The most cursors in one merge. One number is kept for the end of a cursor.
pub const MOST_CURSORS: usize = (1 << CURSOR_BITS) - 1;
/// The length of a key that goes on beyond its node.
const CONTINUES: u64 = 7;
const ENDED: u64 = u64::MAX;
/// For each length of key, the bytes of a node that it fills, and that length in its place.
const NODE_PARTS: [(u64, u64); 8] = {
    let (mut parts, mut len) = ([(u64::MAX << 16, CONTINUES << CURSOR_BITS); 8], 0);
    while len < CONTINUES {
        parts[len as usize] = (!(u64::MAX >> (8 * len)), len << CURSOR_BITS);
        len += 1;
    }
    parts
};
/// Rows handed on at a time, unless a group is larger: they stay in the first-level cache.
const BATCH: usize = 256;

/// Reads one stretch, a row ahead of the tree so that decoding overlaps with the replay.
struct StretchReader<'a> {
    current: Record<'a>,
    ahead: Record<'a>,
    ahead_node: u64,
    /// The block being read, and where the row after `ahead` starts in it.
    block: Padded<'a>,
    at: usize,
    blocks: std::slice::Iter<'a, Block>,
    tag: u32,
}

impl StretchReader<'_> {
    /// Moves on by one row, and returns the node of the new current row.
    #[inline(always)]
    fn advance(&mut self, number: usize, depth: usize) -> u64 {
        let node = self.ahead_node;
        self.current = self.ahead;
        if self.at == self.block.len() {
            std::hint::cold_path();
            let Some(block) = self.blocks.next() else {
                self.ahead_node = ENDED;
                return node;
            };
            (self.block, self.at) = (block.bytes(), 0);
        }
        let record = Record::new(&self.block.tail()[self.at..]);
        let key = record.key();
        prefetch(key.tail(), 256);
        let left = (key.len() - depth).min(CONTINUES as usize);
        let bytes = u64::from_be_bytes(key.slice(depth..key.len()).first_word());
        let (mask, len) = NODE_PARTS[left];
        (self.ahead, self.at, self.ahead_node) =
            (record, self.at + record.len(), bytes & mask | len | number as u64);
        node
    }
}

/// Calls `visit` with the rows of `stretches` in order, whole groups at a time.
pub fn merge<'a>(
    stretches: &'a [(u32, Vec<Block>)],
    mut visit: impl FnMut(&[Tagged<'a>]) -> Result<()>,
) -> Result<()> {
    merge_into(stretches, &mut visit)
}

/// The body of [`merge`], which is large and so is compiled once for all its callers.
fn merge_into<'a>(
    stretches: &'a [(u32, Vec<Block>)],
    visit: &mut dyn FnMut(&[Tagged<'a>]) -> Result<()>,
) -> Result<()> {
    let extremes =
        stretches.iter().flat_map(|(_, blocks)| [blocks[0].first(), blocks[blocks.len() - 1].last()]);
    let Some(prefix) = extremes.map(|record| record.key().bytes()).reduce(|a, b| &a[..common_prefix(a, b)])
    else {
        return Ok(());
    };
    let (depth, leaves) = (prefix.len(), stretches.len().next_power_of_two());
    let mut readers = Vec::with_capacity(stretches.len());
    let mut winners = vec![ENDED; 2 * leaves];
    for (number, (tag, blocks)) in stretches.iter().enumerate() {
        let first = blocks[0].first();
        let mut reader = StretchReader {
            current: first,
            ahead: first,
            ahead_node: 0,
            block: Padded::default(),
            at: 0,
            blocks: blocks.iter(),
            tag: *tag,
        };
        reader.advance(number, depth);
        winners[leaves + number] = reader.advance(number, depth);
        readers.push(reader);
    }
    let mut losers = vec![ENDED; leaves];
    for node in (1..leaves).rev() {
        let (a, b) = (winners[2 * node], winners[2 * node + 1]);
        (winners[node], losers[node]) = (a.min(b), a.max(b));
    }

    let (mut winner, mut rows) = (winners[1], Vec::with_capacity(2 * BATCH));
    while winner != ENDED {
        let long;
        (winner, long) = accelerated(
            #[inline(always)]
            || match leaves.ilog2() {
                // Known depths let the compiler unroll the replay.
                ..=1 => take_batch(winner, &mut readers, &mut losers[..leaves], depth, &mut rows),
                2 => take_batch(winner, &mut readers, &mut losers[..4], depth, &mut rows),
                3 => take_batch(winner, &mut readers, &mut losers[..8], depth, &mut rows),
                4 => take_batch(winner, &mut readers, &mut losers[..16], depth, &mut rows),
                5 => take_batch(winner, &mut readers, &mut losers[..32], depth, &mut rows),
                6 => take_batch(winner, &mut readers, &mut losers[..64], depth, &mut rows),
                7 => take_batch(winner, &mut readers, &mut losers[..128], depth, &mut rows),
                _ => take_batch(winner, &mut readers, &mut losers, depth, &mut rows),
            },
        );
        if long {
            break_ties(&mut rows, depth);
        }
        visit(&rows)?;
        rows.clear();
    }
    Ok(())
}

/// Takes a batch of rows from the tree, up to the end of a group. Returns the next winner, and whether any key
/// may go on beyond its node.
#[inline(always)]
fn take_batch<'a>(
    mut winner: u64,
    readers: &mut [StretchReader<'a>],
    losers: &mut [u64],
    depth: usize,
    out: &mut Vec<Tagged<'a>>,
) -> (u64, bool) {
    let (leaves, mut rows) = (losers.len(), std::mem::take(out));
    let (mut group, mut carries) = (0, 0);
    while winner != ENDED && (rows.len() < BATCH || winner >> CURSOR_BITS == group) {
        group = winner >> CURSOR_BITS;
        // Only the greatest length changes the next bit when one is added.
        carries |= group ^ (group + 1);
        let number = winner as usize & MOST_CURSORS;
        let reader = &mut readers[number];
        rows.push(Tagged { record: reader.current, group, tag: reader.tag });
        winner = reader.advance(number, depth);
        for level in 1..=leaves.trailing_zeros() {
            let loser = &mut losers[(leaves | number & (leaves - 1)) >> level];
            (winner, *loser) = (winner.min(*loser), winner.max(*loser));
        }
    }
    *out = rows;
    (winner, carries > CONTINUES)
}

/// Sorts and regroups the stretches of `rows` whose keys agree only as far as their nodes tell.
fn break_ties(rows: &mut [Tagged], depth: usize) {
    // Above every group that comes from a node.
    let mut fresh = 1 << 63;
    for ties in rows.chunk_by_mut(|a, b| a.group == b.group) {
        let first = ties[0].record.key().bytes();
        if ties[0].group & CONTINUES != CONTINUES
            || ties[1..].iter().all(|row| row.record.key().bytes() == first)
        {
            continue;
        }
        sort_ties(ties, depth);
        for same in ties.chunk_by_mut(|a, b| a.record.key().bytes() == b.record.key().bytes()) {
            same.iter_mut().for_each(|row| row.group = fresh);
            fresh += 1;
        }
    }
}

/// Sorts `ties` by their keys, which agree up to `depth`, and then by their arrival. It overwrites their groups.
///
/// Very many rows tie where a range passes from one value of a key's first column to the next. So they are first sorted
/// by one number each. Its high half is the four bytes after their shared prefix, and its low half is their order of
/// arrival. Only rows with the same high half are then compared by their keys.
fn sort_ties(ties: &mut [Tagged], depth: usize) {
    const ARRIVAL: u64 = u32::MAX as u64;
    let rests = ties.iter().map(|row| &row.record.key().bytes()[depth..]);
    let depth = depth + rests.reduce(|a, b| &a[..common_prefix(a, b)]).map_or(0, <[u8]>::len);
    for (row, arrival) in ties.iter_mut().zip(0..) {
        row.group = word(row.record.key(), depth) & !ARRIVAL | arrival;
    }
    ties.sort_unstable_by_key(|row| row.group);
    for alike in ties.chunk_by_mut(|a, b| a.group ^ b.group <= ARRIVAL) {
        alike.sort_unstable_by_key(|row| (&row.record.key().bytes()[depth..], row.group));
    }
}
