//! The reducer: one key's group in, joined rows out.
//!
//! The held rows of a group are at hand, and its streamed rows pass them one by one. A group may come in
//! pieces, from a hot key or from a hash table. Each piece joins the streamed rows that it has, and one
//! last call settles the group: it counts the held rows and writes those that stand alone.

mod as_of;
mod emit;
mod hash;
mod tally;

use serde::{Deserialize, Serialize};

pub use emit::{Emitter, Outlet, Piece, Template};
pub use hash::HashTable;
pub use tally::{Findings, Tally};

use crate::cpu::accelerated;
use crate::error::Result;
use crate::key::KeySpec;
use crate::merge::{Hold, Range, Work, tree};
use crate::row::{Record, Tagged, records};

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum How {
    /// Rows whose key is in every input
    #[default]
    Inner,
    /// Those, and left rows without a partner
    Left,
    /// Those, and right rows without a partner
    Right,
    /// Every row of every input
    #[cfg_attr(feature = "cli", value(alias = "outer"))]
    Full,
    /// Left rows that have a partner, once each, with the left columns only
    Semi,
    /// Left rows that have no partner, with the left columns only
    Anti,
    /// Every pair of rows; takes no key
    Cross,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rules {
    pub how: How,
    pub streamed: usize,
    /// For each tag, whether a repeated key fails a check.
    pub unique: Vec<bool>,
    /// For each tag, the output that takes its unmatched rows.
    pub unmatched: Vec<Option<usize>>,
    pub max_rows: Option<u64>,
}

/// The row of each tag that the next output row is made of.
type Slots<'a> = [Option<Record<'a>>];

/// The held rows of a group, tag after tag.
#[derive(Clone, Copy)]
enum Held<'a, 'r> {
    Rows(&'a [Tagged<'r>]),
    Hot(&'a [Hold]),
}

impl<'a, 'r> Held<'a, 'r> {
    /// The first tag, the number of its rows and those rows; then the rest.
    #[inline(always)]
    fn split(self) -> Option<(usize, u64, Self, Self)> {
        match self {
            Held::Rows(rows) => {
                let (tag, last) = (rows.first()?.tag, rows.last()?.tag);
                let (first, rest) = rows.split_at(if tag == last {
                    rows.len()
                } else {
                    rows.partition_point(|row| row.tag == tag)
                });
                Some((tag as usize, first.len() as u64, Held::Rows(first), Held::Rows(rest)))
            }
            Held::Hot(holds) => {
                let (first, rest) = holds.split_at_checked(1)?;
                Some((first[0].tag as usize, first[0].rows, Held::Hot(first), Held::Hot(rest)))
            }
        }
    }

    #[inline(always)]
    fn sides(mut self) -> impl Iterator<Item = (usize, u64, Self)> {
        std::iter::from_fn(move || {
            let (tag, count, rows, rest) = self.split()?;
            self = rest;
            Some((tag, count, rows))
        })
    }
}

pub struct Reducer<'a> {
    rules: &'a Rules,
    spec: &'a KeySpec,
    findings: &'a Findings,
    pub emitter: Emitter<'a>,
    tally: Tally,
    /// Whether there are two tags, their matches are written in pairs, and streamed rows may repeat a key.
    writes_pairs: bool,
    /// Output rows that `findings` doesn't know of yet, and how many those may be under `--max-rows`.
    unreported: u64,
    allowance: u64,
}

impl<'a> Reducer<'a> {
    pub fn new(rules: &'a Rules, spec: &'a KeySpec, findings: &'a Findings, emitter: Emitter<'a>) -> Self {
        let allowance = rules.max_rows.unwrap_or(u64::MAX);
        let writes_pairs = rules.unique.len() == 2
            && !matches!(rules.how, How::Semi | How::Anti)
            && !rules.unique[rules.streamed];
        Reducer {
            rules,
            spec,
            findings,
            emitter,
            tally: Tally::new(rules.unique.len()),
            writes_pairs,
            unreported: 0,
            allowance,
        }
    }

    /// Joins the rows of `range`.
    pub fn reduce(&mut self, range: &Range) -> Result<()> {
        let mut slots = vec![None; self.rules.unique.len()];
        match &range.work {
            Work::Groups => tree::merge(&range.stretches, |rows| {
                accelerated(
                    #[inline(always)]
                    || self.groups(rows, &mut slots),
                )
            }),
            Work::Hot(group, None) => tree::merge(&range.stretches, |rows| {
                self.group(&group.key, Held::Hot(&group.holds), rows, None, &mut slots)
            }),
            Work::Hot(group, total) => {
                self.group(&group.key, Held::Hot(&group.holds), &[], *total, &mut slots)
            }
            Work::AsOf(before, last) => self.as_of(range, before.as_ref(), *last),
        }
    }

    /// Hands on what the last range or chunk gave.
    pub fn flush(&mut self) -> Result<()> {
        self.report_rows();
        self.emitter.flush()
    }

    pub fn finish(self) -> Tally {
        self.tally
    }

    #[inline(always)]
    fn groups<'r>(&mut self, mut rows: &[Tagged<'r>], slots: &mut Slots<'r>) -> Result<()> {
        while let [first, rest @ ..] = rows {
            let group;
            (group, rows) = rows.split_at(1 + rest.iter().take_while(|row| row.group == first.group).count());
            let key = first.record.key().bytes();
            match &group[1..] {
                streamed @ [second, ..] if self.is_usual(first, second, key) => {
                    let count = streamed.len() as u64;
                    self.emitter.set_part(self.spec.part(key))?;
                    self.usual(first.tag as usize, first.record, streamed, slots)?;
                    self.tally.count(first.tag as usize, true, 1);
                    self.tally.weigh(key, count + 1, count, self.spec);
                }
                _ => self.whole_group(group, slots)?,
            }
        }
        Ok(())
    }

    /// Whether a group that starts with these two rows is the usual one: a user, then their orders.
    #[inline(always)]
    fn is_usual(&self, first: &Tagged, second: &Tagged, key: &[u8]) -> bool {
        self.writes_pairs && first.tag != second.tag && !self.spec.is_blank(key)
    }

    /// Joins `streamed` rows with the one `held` row of their group, as [`Reducer::group`] would.
    #[inline(always)]
    fn usual<'r>(
        &mut self,
        held_tag: usize,
        held: Record<'r>,
        streamed: &[Tagged<'r>],
        slots: &mut Slots<'r>,
    ) -> Result<()> {
        let (tag, count) = (self.rules.streamed, streamed.len() as u64);
        self.tally.count(tag, true, count);
        if self.admit(count) {
            slots[held_tag] = Some(held);
            self.emitter.emit_each(tag, streamed, slots)?;
            slots[held_tag] = None;
        }
        Ok(())
    }

    #[inline(never)]
    fn whole_group<'r>(&mut self, rows: &[Tagged<'r>], slots: &mut Slots<'r>) -> Result<()> {
        let key = rows[0].record.key().bytes();
        if self.spec.is_blank(key) {
            return rows.iter().try_for_each(|row| self.alone(row.tag as usize, row.record, slots));
        }
        let (held, streamed) =
            rows.split_at(rows.iter().take_while(|row| row.tag as usize != self.rules.streamed).count());
        self.group(key, Held::Rows(held), streamed, Some(streamed.len() as u64), slots)
    }

    /// Joins the `streamed` rows of a group. With the `total` of those, it also settles the group.
    fn group<'r>(
        &mut self,
        key: &[u8],
        held: Held<'_, 'r>,
        streamed: &[Tagged<'r>],
        total: Option<u64>,
        slots: &mut Slots<'r>,
    ) -> Result<()> {
        let (rules, tags) = (self.rules, slots.len());
        let known = total.unwrap_or(streamed.len() as u64);
        let (mut present, mut has_left) = (usize::from(known > 0), known > 0 && rules.streamed == 0);
        let (mut combinations, mut held_rows, mut left_rows) = (1u64, 0, 0);
        for (tag, count, _) in held.sides() {
            (present, combinations, held_rows) =
                (present + 1, combinations.saturating_mul(count), held_rows + count);
            if tag == 0 {
                (has_left, left_rows) = (true, count);
            }
            if count > 1 && rules.unique[tag] {
                self.repeated(tag, key);
            }
        }
        if known > 1 && rules.unique[rules.streamed] {
            self.repeated(rules.streamed, key);
        }
        let all = present == tags;
        let (matched, written) = match rules.how {
            How::Inner | How::Cross => (all, all),
            How::Left => (has_left && present > 1, has_left),
            How::Right => (all, all || !has_left),
            How::Full => (all || present > 1, true),
            How::Semi => (all, all),
            How::Anti => (all, has_left && !all),
        };
        // Output rows for each streamed row, and for the held rows by themselves.
        let (each, own) = match rules.how {
            _ if !written => (0, 0),
            How::Semi | How::Anti => (u64::from(rules.streamed == 0), left_rows),
            _ => (combinations, if known == 0 { combinations } else { 0 }),
        };
        self.emitter.set_part(self.spec.part(key))?;
        self.tally.count(rules.streamed, matched, streamed.len() as u64);
        if self.admit(each.saturating_mul(streamed.len() as u64)) {
            let partners = if held_rows == 0 || matches!(rules.how, How::Semi | How::Anti) {
                Held::Rows(&[])
            } else {
                held
            };
            self.stream(streamed, partners, slots)?;
        }
        if !matched && let Some(output) = rules.unmatched[rules.streamed] {
            self.combine(output, Held::Rows(streamed), slots)?;
        }
        let Some(total) = total else { return Ok(()) };
        if self.admit(own) {
            self.combine(0, held, slots)?;
        }
        for (tag, count, rows) in held.sides() {
            self.tally.count(tag, matched, count);
            if !matched && let Some(output) = rules.unmatched[tag] {
                self.combine(output, rows, slots)?;
            }
        }
        if !matched && (present == 1 || !has_left) {
            self.findings.sample.offer(has_left, key, self.spec);
        }
        self.tally.weigh(key, held_rows + total, each.saturating_mul(total).saturating_add(own), self.spec);
        Ok(())
    }

    /// Writes each of the `streamed` rows with every combination of its `partners`.
    #[inline(always)]
    fn stream<'r>(
        &mut self,
        streamed: &[Tagged<'r>],
        partners: Held<'_, 'r>,
        slots: &mut Slots<'r>,
    ) -> Result<()> {
        let tag = self.rules.streamed;
        match partners {
            Held::Rows(rows) if rows.is_sorted_by(|a, b| a.tag < b.tag) => {
                rows.iter().for_each(|row| slots[row.tag as usize] = Some(row.record));
                self.emitter.emit_each(tag, streamed, slots)?;
                rows.iter().for_each(|row| slots[row.tag as usize] = None);
            }
            _ => {
                for row in streamed {
                    slots[tag] = Some(row.record);
                    self.combine(0, partners, slots)?;
                }
            }
        }
        slots[tag] = None;
        Ok(())
    }

    /// Writes `slots` with every combination of one row from each tag of `held`, if it has any.
    fn combine<'r>(&mut self, output: usize, held: Held<'_, 'r>, slots: &mut Slots<'r>) -> Result<()> {
        let Some((tag, _, first, rest)) = held.split() else { return Ok(()) };
        let innermost = rest.split().is_none();
        match first {
            Held::Rows(rows) => {
                for row in rows {
                    slots[tag] = Some(row.record);
                    if innermost {
                        self.emitter.emit(output, slots)
                    } else {
                        self.combine(output, rest, slots)
                    }?;
                }
                slots[tag] = None;
                Ok(())
            }
            Held::Hot(holds) => holds[0].replay(|block| {
                let mut slots = slots.to_vec();
                records(block).try_for_each(|record| {
                    slots[tag] = Some(record);
                    if innermost {
                        self.emitter.emit(output, &slots)
                    } else {
                        self.combine(output, rest, &mut slots)
                    }
                })
            }),
        }
    }

    /// Counts and writes a row that has no partner and is in no group.
    fn alone<'r>(&mut self, tag: usize, record: Record<'r>, slots: &mut Slots<'r>) -> Result<()> {
        let key = record.key().bytes();
        self.tally.count(tag, false, 1);
        self.tally.sides[tag].blank += u64::from(self.spec.is_blank(key));
        let written = match self.rules.how {
            How::Left | How::Anti => tag == 0,
            How::Right => tag == 1,
            how => how == How::Full,
        };
        self.emitter.set_part(self.spec.part(key))?;
        slots[tag] = Some(record);
        if self.admit(written.into()) {
            self.emitter.emit(0, slots)?;
        }
        self.rules.unmatched[tag].map_or(Ok(()), |output| self.emitter.emit(output, slots))?;
        slots[tag] = None;
        Ok(())
    }

    /// Counts `rows` of output, and says whether to write them. Once a check has failed none are written,
    /// but the join goes on so that the counts and the side files are whole.
    #[inline(always)]
    fn admit(&mut self, rows: u64) -> bool {
        self.unreported = self.unreported.saturating_add(rows);
        if self.unreported > self.allowance {
            self.report_rows();
        }
        rows > 0 && !self.findings.has_failed()
    }

    fn report_rows(&mut self) {
        self.tally.rows = self.tally.rows.saturating_add(self.unreported);
        self.allowance = self.findings.add_rows(std::mem::take(&mut self.unreported), self.rules.max_rows);
    }

    #[cold]
    fn repeated(&mut self, tag: usize, key: &[u8]) {
        self.findings.fail();
        self.tally.note_repeat(tag, key, self.spec);
    }
}
