//! Merges one range through a loser tree whose nodes are single numbers.
//!
//! A node packs six bytes of a key, taken after the prefix that the whole range shares, then how many bytes
//! the key has left, then the cursor's number. Replaying a path is therefore a minimum and a maximum for each
//! level, with no branch, and equal keys come out in the order of their cursors. Keys that agree in those six
//! bytes and go on come out as one stretch, which is checked afterwards and sorted if they differ.

use crate::buffer::{Padded, prefetch};
use crate::error::Result;
use crate::key::{common_prefix, word};
use crate::row::{Record, Tagged};
use crate::spill::Block;

/// Bits for the cursor's number.
const CURSOR_BITS: u32 = 13;
/// The most cursors in one merge. One number is kept for the end of a cursor.
pub const MOST_CURSORS: usize = (1 << CURSOR_BITS) - 1;
/// The length of a key that goes on beyond its node.
const CONTINUES: u64 = 7;
const ENDED: u64 = u64::MAX;
/// Rows handed on at a time, unless a group is larger: they stay in the first-level cache.
const BATCH: usize = 256;

/// Reads one stretch, a row ahead of the tree so that decoding overlaps with the replay.
struct Head<'a> {
    current: Record<'a>,
    ahead: Record<'a>,
    ahead_node: u64,
    /// What is left of the block being read.
    rest: Padded<'a>,
    blocks: std::slice::Iter<'a, Block>,
    tag: u32,
}

impl Head<'_> {
    /// Moves on by one row, and returns the node of the new current row.
    #[inline(always)]
    fn advance(&mut self, number: usize, depth: usize) -> u64 {
        let node = self.ahead_node;
        self.current = self.ahead;
        if self.rest.len() == 0 {
            let Some(block) = self.blocks.next() else {
                self.ahead_node = ENDED;
                return node;
            };
            self.rest = block.bytes();
        }
        prefetch(self.rest.tail(), 256);
        self.ahead = Record::new(self.rest.tail());
        self.rest = self.rest.slice(self.ahead.whole().len()..self.rest.len());
        let word = word(self.ahead.key(), depth);
        self.ahead_node = word & !0xFFFF | (word & 0xFF).min(CONTINUES) << CURSOR_BITS | number as u64;
        node
    }
}

/// Calls `visit` with the rows of `stretches` in order, whole groups at a time.
pub fn merge<'a>(
    stretches: &'a [(u32, Vec<Block>)],
    mut visit: impl FnMut(&[Tagged<'a>]) -> Result<()>,
) -> Result<()> {
    let extremes =
        stretches.iter().flat_map(|(_, blocks)| [blocks[0].first(), blocks[blocks.len() - 1].last()]);
    let Some(prefix) = extremes.map(|record| record.key().bytes()).reduce(|a, b| &a[..common_prefix(a, b)])
    else {
        return Ok(());
    };
    let (depth, leaves) = (prefix.len(), stretches.len().next_power_of_two());
    let mut heads = Vec::with_capacity(stretches.len());
    let mut winners = vec![ENDED; 2 * leaves];
    for (number, (tag, blocks)) in stretches.iter().enumerate() {
        let first = blocks[0].first();
        let mut head = Head {
            current: first,
            ahead: first,
            ahead_node: 0,
            rest: Padded::default(),
            blocks: blocks.iter(),
            tag: *tag,
        };
        head.advance(number, depth);
        winners[leaves + number] = head.advance(number, depth);
        heads.push(head);
    }
    let mut losers = vec![ENDED; leaves];
    for node in (1..leaves).rev() {
        let (a, b) = (winners[2 * node], winners[2 * node + 1]);
        (winners[node], losers[node]) = (a.min(b), a.max(b));
    }

    let (mut winner, mut rows) = (winners[1], Vec::with_capacity(2 * BATCH));
    while winner != ENDED {
        let (mut group, mut long) = (winner >> CURSOR_BITS, false);
        while winner != ENDED && (rows.len() < BATCH || winner >> CURSOR_BITS == group) {
            group = winner >> CURSOR_BITS;
            long |= group & CONTINUES == CONTINUES;
            let number = winner as usize & MOST_CURSORS;
            let head = &mut heads[number];
            rows.push(Tagged { record: head.current, group, tag: head.tag });
            winner = head.advance(number, depth);
            let mut node = (leaves + number) / 2;
            while node > 0 {
                let loser = &mut losers[node & (leaves - 1)];
                (winner, *loser) = (winner.min(*loser), winner.max(*loser));
                node /= 2;
            }
        }
        if long {
            break_ties(&mut rows, depth);
        }
        visit(&rows)?;
        rows.clear();
    }
    Ok(())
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
        ties.iter_mut().zip(0..).for_each(|(row, arrival)| row.group = arrival);
        ties.sort_unstable_by_key(|row| (&row.record.key().bytes()[depth..], row.group));
        for same in ties.chunk_by_mut(|a, b| a.record.key().bytes() == b.record.key().bytes()) {
            same.iter_mut().for_each(|row| row.group = fresh);
            fresh += 1;
        }
    }
}
