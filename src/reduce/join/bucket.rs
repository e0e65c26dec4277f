//! One cache line of a [`HashTable`](super::HashTable).
//!
//! A bucket has seven records and a byte of each one's hash. Those bytes are compared all at once, and a full bucket
//! overflows into the next. That takes 13 bytes for each key, so large lookups fit.

use crate::record::Record;

/// Entries in a bucket.
pub const ENTRIES: usize = 7;
/// Each bucket takes this many entry numbers. It is one more than it has entries, so that dividing by it is a shift.
pub const SPACING: usize = 8;
/// The lowest bit of each of the seven check bytes.
const EACH_CHECK: u64 = (u64::MAX / 0xFF) >> 8;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Bucket<'a> {
    /// For each entry, a byte of its key's hash that is never 0; or 0 if it is empty.
    pub checks: [u8; ENTRIES],
    /// A bit for each entry whose key has several rows.
    pub repeats: u8,
    /// The first row of each entry's key.
    pub rows: [Option<Record<'a>>; ENTRIES],
}

impl Bucket<'_> {
    /// The entries whose check byte is `check`, and rarely others after the first of those.
    #[inline(always)]
    pub fn entries_with(&self, check: u8) -> impl Iterator<Item = usize> + use<> {
        let [a, b, c, d, e, f, g] = self.checks;
        let differences =
            u64::from_le_bytes([a, b, c, d, e, f, g, self.repeats]) ^ (EACH_CHECK * u64::from(check));
        let mut zeros = differences.wrapping_sub(EACH_CHECK) & !differences & (EACH_CHECK << 7);
        std::iter::from_fn(move || {
            let entry = (zeros != 0).then(|| zeros.trailing_zeros() as usize / 8);
            zeros &= zeros.wrapping_sub(1);
            entry
        })
    }
}

/// The byte of `hash` that a bucket keeps.
#[inline(always)]
pub fn check(hash: u64) -> u8 {
    (hash as u8).max(1)
}
