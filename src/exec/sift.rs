//! Applies the [key filter](KeyFilter) of the first step to what a scan reads, and decides when that pays.

use std::sync::Arc;

use super::Engine;
use crate::format::Span;
use crate::plan::spans;
use crate::reduce::{KeyFilter, MatchCounter};
use crate::table::Encoder;
use crate::table::sieve::{KeyTest, Sieve};

impl Engine<'_> {
    /// The key filter, if it holds the keys of `table`.
    pub(super) fn key_filter_of(&self, table: usize) -> Option<&Arc<KeyFilter>> {
        self.key_filter.as_ref().filter(|filter| filter.plan.lookup == table)
    }

    /// The key filter, if it is whole and `table` streams past it. The numbers of the first step's tables are their tags.
    fn key_filter_for(&self, table: usize) -> Option<&Arc<KeyFilter>> {
        self.key_filter.as_ref().filter(|filter| 1 - filter.plan.lookup == table && filter.is_whole())
    }

    /// The bytes of `spans` that a sorter should not expect yet, because they stream past the filter of a far smaller
    /// lookup side. Arenas for all of them would leave no room for runs, though perhaps only a few rows stay.
    pub(super) fn doubtful_bytes(&self, spans: &[Span]) -> u64 {
        /// A lookup side is far smaller if the other is this many times its size.
        const TIMES_LARGER: u64 = 32;
        let filter = self.key_filter_of(spans[0].table).filter(|filter| filter.plan.counted_keys == 0);
        let lookup_spans = spans.partition_point(|span| span.table == spans[0].table);
        let [lookup, streamed] = [&spans[..lookup_spans], &spans[lookup_spans..]]
            .map(|spans| spans::size(self.plan, spans).decoded);
        if filter.is_some() && streamed / TIMES_LARGER > lookup { streamed } else { 0 }
    }

    /// What one thread needs to leave out the rows of `table` that have a partner, if it streams into an anti join.
    pub(super) fn match_counter(&self, table: usize) -> Option<Arc<MatchCounter>> {
        let filter = self.key_filter_for(table).filter(|filter| filter.plan.counted_keys > 0)?;
        Some(Arc::new(MatchCounter::new(filter.clone())))
    }

    /// Removes from the batch of `encoder` the rows of `table` that the first step would only count. With a `counter`
    /// those are the matched rows, and otherwise the unmatched ones.
    ///
    /// Rows are sifted either *early*, by the format before they are records, or *late*, here. This also decides
    /// whether the next batch is sifted early. It returns the share of the rows that have stayed, or `None` if no
    /// filter applies.
    pub(super) fn sift(
        &self,
        table: usize,
        encoder: &mut Encoder,
        counter: Option<&Arc<MatchCounter>>,
    ) -> Option<f64> {
        let test: Arc<dyn KeyTest> = match (counter, self.key_filter_for(table)) {
            (Some(counter), _) => counter.clone(),
            (None, Some(filter)) if filter.plan.counted_keys == 0 => filter.clone(),
            (None, _) => return None,
        };
        let mut sifts_early = encoder.sieve.is_some();
        let mut sieve = encoder.sieve.take().unwrap_or_else(|| Sieve::new(test));

        let early = sieve.take_counts();
        let batch = &mut encoder.routes[0].writer.batch;
        let has_mostly_untested_rows = batch.rows > 2 * (early.shown - early.dropped);
        if has_mostly_untested_rows {
            sieve.sift_records(batch);
        }
        let late = sieve.take_counts();
        let dropped = early.dropped + late.dropped;
        self.account.steps[0].count_sifted(table, counter.is_some(), dropped as u64);
        let share = (batch.rows + 1) as f64 / (batch.rows + dropped + 1) as f64;

        if let Some(evidence) = [early, late].into_iter().find(|sifted| sifted.shown > 0) {
            sifts_early = evidence.has_paid();
        }
        // A slot can make a row bad, and the types of an output depend on all rows.
        let needs_all_records =
            !self.plan.tables[table].routes[0].layout.slots.is_empty() || self.account.surveys.is_open(table);
        encoder.sieve = (sifts_early && !needs_all_records).then_some(sieve);
        Some(share)
    }
}
