//! Keys that repeat on both sides in a way that the user is unlikely to mean.

use super::{How, Joiner};
use crate::error::{counted, quoted};
use crate::reduce::null_words::is_null_word;

/// One key's output counts as exploding from this many rows, if each side has at least [`MANY_ROWS`].
const EXPLOSION: u64 = 1_000_000;
const MANY_ROWS: u64 = 100;

impl Joiner<'_> {
    /// Looks at a key that pairs each of at least `streamed` rows with `partners` rows, both more than one.
    #[inline(never)]
    pub(super) fn inspect_many_to_many(&self, key: &[u8], partners: u64, streamed: u64) {
        if self.rules.how == How::Cross {
            return;
        }
        if partners.min(streamed) >= MANY_ROWS && partners.saturating_mul(streamed) >= EXPLOSION {
            self.emitter.warn_once("explosion", || {
                format!(
                    "the key {} repeats on both sides, and alone gives {} or more; check the key, or stop such a \
                     join with --validate or --max-rows",
                    self.spec.describe(key),
                    counted(partners.saturating_mul(streamed), "row")
                )
            });
        }
        if self.spec.integer(key).is_none() {
            self.spec.visit_cells(key, |cell| {
                if is_null_word(cell) {
                    self.emitter.warn_once("null word", || {
                        let word = quoted(cell);
                        format!("the key {word} repeats on both sides, and those rows were paired; if it means no value, add --null {word}")
                    });
                }
            });
        }
    }
}
