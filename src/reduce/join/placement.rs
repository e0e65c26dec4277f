//! Where the keys of a lookup side go in its [`HashTable`](super::HashTable).
//!
//! Most lookup sides have integer keys that lie close together. Each integer from the least to the greatest then has an
//! entry of its own. Finding that takes no hash, no search and no comparison, and an empty entry proves that there is
//! no such key. Any other keys, such as a blank one, are hashed into buckets that follow those entries.

use super::bucket::ENTRIES;
use crate::record::key::KeySpec;
use crate::record::records;
use crate::spill::Block;

/// How many entries of a hashed bucket are filled on average.
const FILLED: u64 = 5;
/// The same in a table of up to [`CACHED_BUCKETS`], whose searches are short of time and not of cache.
const SPARSELY_FILLED: u64 = 2;
const CACHED_BUCKETS: u64 = 4096;
/// Integers lie close together if the range from the least to the greatest has at most this many for each row.
/// Their entries then take at most three times the memory that hashing them would.
const MOST_INTEGERS_PER_ROW: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// The first integer that has an entry of its own, and how many have.
    pub(super) least: i64,
    pub(super) integers: u64,
    /// The rows whose keys are hashed.
    hashed_rows: u64,
}

impl Placement {
    /// Hashes the keys of all the `rows`.
    pub fn hashed(rows: u64) -> Placement {
        Placement { least: 0, integers: 0, hashed_rows: rows }
    }

    /// Gives entries of their own to the keys of `blocks`, if nearly all are integers that lie close together.
    pub fn dense(blocks: &[Block], spec: &KeySpec) -> Option<Placement> {
        let rows: u64 = blocks.iter().map(|block| block.rows as u64).sum();
        let (mut least, mut greatest) = (i64::MAX, i64::MIN);
        let mut hashed_rows = 0;
        for block in blocks {
            for record in records(block.bytes()) {
                match spec.plain_integer(record.key()) {
                    Some(value) => {
                        least = least.min(value);
                        greatest = greatest.max(value);
                    }
                    None => hashed_rows += 1,
                }
            }
            let are_far_apart = least < greatest && greatest.abs_diff(least) / MOST_INTEGERS_PER_ROW >= rows;
            if are_far_apart || hashed_rows > rows / 8 + 1 {
                return None;
            }
        }
        (least <= greatest).then(|| Placement { least, integers: greatest.abs_diff(least) + 1, hashed_rows })
    }

    pub(super) fn dense_buckets(self) -> usize {
        self.integers.div_ceil(ENTRIES as u64) as usize
    }

    pub(super) fn hashed_buckets(self) -> usize {
        let sparse = (self.hashed_rows / SPARSELY_FILLED).min(CACHED_BUCKETS);
        (self.hashed_rows / FILLED).max(sparse) as usize + 1
    }

    pub fn buckets(self) -> usize {
        self.dense_buckets() + self.hashed_buckets()
    }
}
