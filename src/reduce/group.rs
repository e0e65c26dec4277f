//! The reducer of `group`: one row of totals for each key.
//!
//! The ranges of a hot key are added up side by side. Each then adds its totals to those that the key carries, in
//! any order, and the key's last, empty range gives the row.

use serde::{Deserialize, Serialize};

use super::combine::{CombineRules, PartialContent, Totals};
use super::null_words::is_null_word;
use super::{Emitter, Reducer};
use crate::control::lock;
use crate::error::{Result, quoted};
use crate::merge::{Carried, Grouping, HotGroup, HotPart, Range, Work, tree};
use crate::record::buffer::Buffer;
use crate::record::cell::Cell;
use crate::record::cpu::accelerated;
use crate::record::digits::push_unsigned;
use crate::record::key::KeySpec;
use crate::record::{Record, SegmentRef, Tagged, records};
use crate::table::RecordLayout;

/// Groups are printed, and later emitted, in batches of about this many cells or bytes of them. Text that has just been
/// printed is slow to copy, as the processor waits for its stores.
const BATCH_CELLS: usize = 256;
const BATCH_TEXT: usize = 4096;
/// The totals of a hot key, with the rows that they have picked, may be this fraction of the budget.
const CARRIED_FRACTION: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub struct GroupRules {
    pub combine: CombineRules,
    /// The computed cells of a row, by their numbers.
    pub cells: Vec<Total>,
}

/// A cell that `group` computes. Each number is a place in the list of its kind in [`CombineRules`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Total {
    Rows,
    Count(usize),
    Distinct(usize),
    /// A typed decimal column has at least `places`, even where its values end in zeros.
    Sum {
        number: usize,
        places: u32,
    },
    Mean(usize),
}

impl GroupRules {
    pub fn grouping<'a>(&self, spec: &'a KeySpec) -> Grouping<'a> {
        match spec.secondary.is_empty() {
            true => Grouping::Keys { streamed: None, spec },
            false => Grouping::KeysWithValues { spec },
        }
    }
}

pub struct Grouper<'a> {
    rules: CombineRules<SegmentRef>,
    cells: &'a [Total],
    emitter: Emitter<'a>,
    /// The text of the computed cells of the finished groups, and where each cell ends.
    text: Buffer,
    ends: Vec<usize>,
    scratch: Buffer,
}

/// The rows that each pick holds, for one finished group after the other.
type Finished<'r> = Vec<Option<Record<'r>>>;

impl<'a> Grouper<'a> {
    pub fn new(rules: &'a GroupRules, layout: &RecordLayout, emitter: Emitter<'a>) -> Self {
        Grouper {
            rules: rules.combine.locate(layout),
            cells: &rules.cells,
            emitter,
            text: Buffer::new(0),
            ends: Vec::new(),
            scratch: Buffer::new(0),
        }
    }

    /// Adds the records of `range` to `totals`. With `emits`, each key but the last is emitted once the next has begun.
    fn add_range<'r>(&mut self, range: &'r Range, totals: &mut Totals<'r>, emits: bool) -> Result<()> {
        let mut finished = Finished::new();
        tree::merge(&range.stretches, |records| {
            accelerated(
                #[inline(always)]
                || self.add_records(records, totals, emits.then_some(&mut finished)),
            )
        })?;
        self.emit(&mut finished)
    }

    #[inline(always)]
    fn add_records<'r>(
        &mut self,
        mut records: &[Tagged<'r>],
        totals: &mut Totals<'r>,
        mut finished: Option<&mut Finished<'r>>,
    ) -> Result<()> {
        while let [first, ..] = records {
            let (same_key, are_rows) = PartialContent::first_key(records);
            records = &records[same_key.len()..];
            if !are_rows && matches!(PartialContent::of(first.record), PartialContent::Value(_)) {
                totals.add(&self.rules, first.record, &mut self.scratch);
                continue;
            }
            if let Some(finished) = finished.as_deref_mut().filter(|_| totals.rows > 0) {
                self.finish(totals, finished)?;
                totals.clear();
            }
            if are_rows && first.tag == same_key[same_key.len() - 1].tag {
                totals.add_rows(&self.rules, same_key, &mut self.scratch);
                self.emitter.tally.count(first.tag as usize, true, same_key.len() as u64);
                continue;
            }
            for row in same_key {
                let count = totals.add(&self.rules, row.record, &mut self.scratch);
                self.emitter.tally.count(row.tag as usize, true, count);
            }
        }
        Ok(())
    }

    /// Adds the records of `range` to what its hot key carries.
    fn add_to_hot(&mut self, range: &Range, group: &HotGroup) -> Result<()> {
        let mut totals = Totals::new(&self.rules);
        self.add_range(range, &mut totals, false)?;
        let mut carried = lock(&group.carried);
        let before = std::mem::take(&mut *carried);
        let mut totals: Totals = totals;
        self.add_carried(&before, &mut totals);

        let picked: usize = totals.picked.iter().flatten().map(|row| row.len()).sum();
        let budget = self.emitter.budget();
        if picked > budget.total / CARRIED_FRACTION {
            let what = format!("keeping {picked} bytes of rows for the min, max, first and last of one key");
            return Err(budget.refuse(&what, picked * CARRIED_FRACTION));
        }
        if totals.rows > 0 {
            totals.encode(&self.rules, carried.record.insert(Buffer::new(picked)));
        }
        carried.counts = totals.counts[self.rules.counted.len()..].into();
        Ok(())
    }

    fn add_carried<'r>(&mut self, carried: &'r Carried, totals: &mut Totals<'r>) {
        for record in carried.record.iter().flat_map(|buffer| records(buffer.padded())) {
            totals.add(&self.rules, record, &mut self.scratch);
        }
        let distinct = &mut totals.counts[self.rules.counted.len()..];
        distinct.iter_mut().zip(&carried.counts).for_each(|(count, more)| *count += more);
    }

    fn end_hot(&mut self, group: &HotGroup) -> Result<()> {
        self.emitter.wait_turn()?;
        let carried = std::mem::take(&mut *lock(&group.carried));
        let mut totals = Totals::new(&self.rules);
        self.add_carried(&carried, &mut totals);
        self.emit_one(&totals)
    }

    fn emit_one(&mut self, totals: &Totals) -> Result<()> {
        let mut finished = Finished::new();
        self.finish(totals, &mut finished)?;
        self.emit(&mut finished)
    }

    /// Prints a group's `totals`, and adds it to those that are `finished`.
    #[inline(always)]
    fn finish<'r>(&mut self, totals: &Totals<'r>, finished: &mut Finished<'r>) -> Result<()> {
        if let Some(first) = totals.picked[0] {
            self.emitter.tally.weigh(first.key().bytes(), totals.rows, 0, self.emitter.spec);
        }
        if !self.emitter.admit(1) {
            return Ok(());
        }
        for (held, pick) in totals.picked.iter().zip(&self.rules.picks) {
            finished.push(held.filter(|&row| pick.has_value(row)));
            if let Some(text) = held.and_then(|row| pick.text_among_numbers(row)) {
                self.warn_if_null_word(text.bytes());
            }
        }
        let text = &mut self.text;
        for &total in self.cells {
            match total {
                Total::Rows => push_unsigned(totals.rows, text),
                Total::Count(number) => push_unsigned(totals.counts[number], text),
                Total::Distinct(number) => {
                    push_unsigned(totals.counts[self.rules.counted.len() + number], text)
                }
                Total::Sum { number, places } => totals.sums[number].print(places, text),
                Total::Mean(number) => totals.sums[number].print_mean(text),
            }
            self.ends.push(text.len());
        }
        let is_full = finished.len() + self.ends.len() >= BATCH_CELLS || text.len() >= BATCH_TEXT;
        if is_full { self.emit(finished) } else { Ok(()) }
    }

    /// Looks at the `text` that a `min` or a `max` has picked. Text comes after every number, so one `NA` hides them all.
    #[inline(never)]
    fn warn_if_null_word(&self, text: &[u8]) {
        if is_null_word(text) {
            self.emitter.warn_once("null word", || {
                let word = quoted(text);
                format!("a min or max is {word}, which is compared as text; if it means no value, add --null {word}")
            });
        }
    }

    /// Emits the groups that are `finished`, and forgets them.
    #[inline(never)]
    fn emit(&mut self, finished: &mut Finished) -> Result<()> {
        let mut start = 0;
        let cell = |&end: &usize| {
            let text = self.text.padded().slice(std::mem::replace(&mut start, end)..end);
            match text.bytes() {
                [] => Cell::Null,
                // A mean beyond the range of a double ends in `inf`, which is no number in JSON.
                [.., b'f'] => Cell::Text(text),
                _ => Cell::Number(text),
            }
        };
        let cells: Vec<_> = self.ends.iter().map(cell).collect();
        let (picks, width) = (self.rules.picks.len(), self.cells.len());
        let groups = finished.len() / picks;
        if self.emitter.spec.parts == 1 {
            self.emitter.emit_several(groups, finished, &cells)?;
        } else {
            for (number, picked) in finished.chunks_exact(picks).enumerate() {
                if let Some(first) = picked[0] {
                    self.emitter.set_key(first.key().bytes())?;
                }
                self.emitter.emit_computed(picked, &cells[number * width..][..width])?;
            }
        }
        finished.clear();
        self.text.clear();
        self.ends.clear();
        Ok(())
    }
}

impl<'a> Reducer<'a> for Grouper<'a> {
    fn reduce(&mut self, range: &Range) -> Result<()> {
        match &range.work {
            Work::Hot(group, HotPart::Rows { .. }) => self.add_to_hot(range, group),
            Work::Hot(group, HotPart::End { .. }) => self.end_hot(group),
            _ => {
                let mut totals = Totals::new(&self.rules);
                self.add_range(range, &mut totals, true)?;
                if totals.rows > 0 { self.emit_one(&totals) } else { Ok(()) }
            }
        }
    }

    fn emitter(&mut self) -> &mut Emitter<'a> {
        &mut self.emitter
    }
}
