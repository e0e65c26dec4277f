//! The join with no shuffle: each streamed row looks its group up in a [`HashTable`].

use super::fates::Fate;
use super::hash_table::{HashTable, KeyRows, Likely};
use super::search::{ByHash, ByValue, Search, WAVE, Wave};
use super::{HeldRows, How, JoinRules, Joiner};
use crate::error::Result;
use crate::record::cpu::accelerated;
use crate::record::{Batch, Record, Tagged, records};
use crate::reduce::hits::Hits;
use crate::reduce::pairs::PairBatch;
use crate::reduce::{Emitter, RowStep, Sides};

/// Waves between the steps of a search, which is enough to cover a cache miss.
const LAG: usize = 6;
/// A power of two that is more than the waves under way.
const WAVES: usize = 16;

/// One thread's row step for a join whose lookup side is in memory.
pub struct Prober<'a> {
    joiner: Joiner<'a>,
    table: &'a HashTable<'a>,
    hits: Hits,
}

impl<'a> Prober<'a> {
    pub fn new(rules: &'a JoinRules, table: &'a HashTable<'a>, emitter: Emitter<'a>) -> Self {
        Prober { joiner: Joiner::new(rules, emitter), table, hits: table.new_hits() }
    }

    /// Counts the rows of the lookup side, and emits those without a partner where they are wanted, once all streamed
    /// rows have passed. With `in_order`, they are emitted in their input's order.
    pub fn settle(
        rules: &'a JoinRules,
        table: &HashTable,
        emitter: Emitter<'a>,
        in_order: bool,
    ) -> Result<()> {
        let mut joiner = Joiner::new(rules, emitter);
        let hits = table.take_hits();
        let mut waiting = Vec::new();
        for entry in 0..table.entries() {
            let Some(group) = table.group(entry) else { continue };
            joiner.settle_group(table.tag, group, hits.of(entry), |joiner, record| match in_order {
                true => {
                    waiting.push(record);
                    Ok(())
                }
                false => joiner.without_partner(table.tag, record, &mut [None, None]),
            })?;
        }
        waiting.sort_unstable_by_key(|record| record.position().bytes());
        waiting
            .into_iter()
            .try_for_each(|record| joiner.without_partner(table.tag, record, &mut [None, None]))?;
        joiner.emitter.flush()?;
        joiner.emitter.finish()
    }

    /// Joins `batch` with the quick way `S`. Each way is compiled by itself.
    fn probe<S: Search>(&mut self, batch: &Batch) -> Result<()> {
        let Prober { joiner, table, hits } = self;
        let fate = joiner.fates.filter(|_| joiner.spec.parts == 1).map(|fates| fates.both);
        let mut pending = PairBatch::new();
        let mut probe = BatchProbe { joiner, table, hits, pending: &mut pending, fate, matched: 0 };
        let matched = accelerated(
            #[inline(always)]
            move || probe.join_all::<S>(batch),
        )?;
        joiner.emitter.tally.count(joiner.rules.streamed, true, matched);
        pending.flush(&mut joiner.emitter)
    }
}

impl RowStep for Prober<'_> {
    fn push(&mut self, batch: &mut Batch) -> Result<()> {
        if self.table.is_dense() { self.probe::<ByValue>(batch) } else { self.probe::<ByHash>(batch) }
    }

    fn flush(&mut self) -> Result<()> {
        self.joiner.emitter.flush()
    }

    fn finish(&mut self) -> Result<()> {
        self.table.add_hits(std::mem::take(&mut self.hits));
        self.joiner.emitter.finish()
    }
}

/// The join of one batch of streamed rows.
struct BatchProbe<'p, 'a, 'r> {
    joiner: &'p mut Joiner<'a>,
    table: &'r HashTable<'r>,
    hits: &'p mut Hits,
    pending: &'p mut PairBatch<'r>,
    /// What becomes of a row that finds its key's one row, if the fast path may take it.
    fate: Option<Fate>,
    /// How many rows the fast path has taken.
    matched: u64,
}

impl<'r> BatchProbe<'_, '_, 'r> {
    /// Returns how many rows the fast path has taken, which the caller counts.
    #[inline(always)]
    fn join_all<S: Search>(&mut self, batch: &'r Batch) -> Result<u64> {
        let mut streamed = records(batch.bytes.padded());
        let mut waves: [Wave<S>; WAVES] = std::array::from_fn(|_| Wave::empty());
        for oldest in 0..batch.rows.div_ceil(WAVE) + 2 * LAG {
            waves[(oldest + 2 * LAG) % WAVES].begin(&mut streamed, self.table);
            waves[(oldest + LAG) % WAVES].look_up(self.table, self.hits);
            let wave = &waves[oldest % WAVES];
            for row in 0..wave.len.min(WAVE) {
                let Some(record) = wave.rows[row] else { break };
                self.join::<S>(record, wave.addresses[row], wave.likely[row])?;
            }
        }
        Ok(self.matched)
    }

    /// Joins `record`. The fast path takes it only if it has found its key's one row.
    #[inline(always)]
    fn join<S: Search>(
        &mut self,
        record: Record<'r>,
        address: S::Address,
        likely: Option<Likely<'r>>,
    ) -> Result<()> {
        if let Some(Likely { entry, first, is_only_row: true }) = likely
            && let Some(fate) = self.fate
            && S::pairs(record, first, self.joiner.spec)
        {
            self.hits.add(entry, 1);
            self.matched += 1;
            if fate.writes_streamed {
                let partner = fate.writes_partner.then_some(first);
                self.pending.push(self.table.tag ^ 1, Some(record), partner, &mut self.joiner.emitter)?;
            }
            return Ok(());
        }
        let may_have_partner = likely.is_some() || !S::rules_out(self.table, address);
        self.joiner.join_row(record, may_have_partner, self.table, self.hits, self.pending)
    }
}

impl Joiner<'_> {
    /// Joins any streamed row. Unless it `may_have_partner`, its key is not searched for.
    #[inline(never)]
    fn join_row<'r>(
        &mut self,
        record: Record<'r>,
        may_have_partner: bool,
        table: &'r HashTable,
        hits: &mut Hits,
        pending: &mut PairBatch<'r>,
    ) -> Result<()> {
        let (tag, key) = (self.rules.streamed, record.key());
        let is_blank = self.spec.is_blank(key.bytes());
        let entry = if may_have_partner && !is_blank { table.find(key) } else { None };
        let found = entry.and_then(|entry| Some((entry, table.group(entry)?)));
        found.inspect(|&(entry, _)| hits.add(entry, 1));
        let (held, fate) = match (found, &self.fates) {
            (Some((_, KeyRows::One(held))), Some(fates)) => (Some(held), fates.both),
            (None, Some(fates)) if !is_blank && !fates.only_streamed.is_set_aside => {
                self.emitter.findings.sample.offer_padded(tag == 0, key, self.spec);
                (None, fates.only_streamed)
            }
            (None, _) => {
                pending.flush(&mut self.emitter)?;
                return self.without_partner(tag, record, &mut [None, None]);
            }
            (Some((entry, group)), _) => {
                pending.flush(&mut self.emitter)?;
                let row = Tagged { record, group: 0, tag: tag as u32 };
                return self.pair_with_group(table.tag, group, row, hits.of(entry));
            }
        };
        self.emitter.tally.count(tag, fate.is_matched, 1);
        if fate.writes_streamed {
            pending.set_key(key.bytes(), &mut self.emitter)?;
            pending.push(tag, Some(record), held.filter(|_| fate.writes_partner), &mut self.emitter)?;
        }
        Ok(())
    }

    /// Joins one streamed `row`, which is number `seen` of those that this thread has had for `group`.
    #[inline(never)]
    fn pair_with_group<'r>(
        &mut self,
        tag: usize,
        group: KeyRows<'_, 'r>,
        row: Tagged<'r>,
        seen: u64,
    ) -> Result<()> {
        let key = row.record.key().bytes();
        self.emitter.set_key(key)?;
        if self.rules.how.filters() {
            // A partner decides whether a left row is written, and is itself no part of it.
            self.emitter.tally.count(self.rules.streamed, true, 1);
            let is_written = self.rules.streamed == 0 && self.rules.how.judge(2, 2, true).1;
            return if self.emitter.admit(is_written.into()) {
                self.emitter.emit(&[Some(row.record), None])
            } else {
                Ok(())
            };
        }
        with_rows(tag, group, |held| {
            // A group is settled only at the end, which for one that explodes is too late to warn.
            if held.len() > 1 && seen > 1 && seen.is_power_of_two() {
                self.inspect_many_to_many(key, held.len() as u64, seen);
            }
            self.group(key, HeldRows::InMemory(held), &[row], None, &mut [None, None])
        })
    }

    /// Settles the rows of `tag` in `group`, which `hits` streamed rows have found. Those without a partner go to
    /// `lonely`.
    #[inline(always)]
    fn settle_group<'r>(
        &mut self,
        tag: usize,
        group: KeyRows<'_, 'r>,
        hits: u64,
        mut lonely: impl FnMut(&mut Self, Record<'r>) -> Result<()>,
    ) -> Result<()> {
        // The commonest case does not look at the record, which would be a cache miss.
        let is_written_alone = self.rules.how.filters() && tag == 0;
        let is_ordinary = matches!(group, KeyRows::One(_)) && hits > 0 && !is_written_alone;
        let output = if self.rules.how == How::Anti { 0 } else { hits };
        if is_ordinary && !self.emitter.tally.is_heavy(hits + 1, output) {
            self.emitter.tally.count(tag, true, 1);
            return Ok(());
        }
        with_rows(tag, group, |held| {
            let key = held[0].record.key().bytes();
            if hits > 0 {
                return self.group(key, HeldRows::InMemory(held), &[], Some(hits), &mut [None, None]);
            }
            if held.len() > 1 && self.rules.unique[tag] && !self.spec.is_blank(key) {
                self.repeated(tag, key);
            }
            held.iter().try_for_each(|row| lonely(self, row.record))
        })
    }

    #[inline(never)]
    fn without_partner<'r>(&mut self, tag: usize, record: Record<'r>, sides: &mut Sides<'r>) -> Result<()> {
        let key = record.key().bytes();
        if !self.spec.is_blank(key) {
            self.emitter.findings.sample.offer(tag == 0, key, self.spec);
        }
        self.alone(tag, record, sides)
    }
}

#[inline(always)]
fn with_rows<'r, T>(tag: usize, group: KeyRows<'_, 'r>, visit: impl FnOnce(&[Tagged<'r>]) -> T) -> T {
    match group {
        KeyRows::One(record) => visit(&[Tagged { record, group: 0, tag: tag as u32 }]),
        KeyRows::Several(rows) => visit(rows),
    }
}
