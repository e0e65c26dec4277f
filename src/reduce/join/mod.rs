//! The join: one key's group in, joined rows out.
//!
//! The held rows of a group are at hand, and its streamed rows pass them one by one. The commonest groups, which have
//! at most one held row, take the fast path of [`fates`]; [`group`] has the general case.

mod as_of;
mod bucket;
mod fates;
mod group;
mod hash_table;
mod held;
mod key_filter;
mod matches;
mod nearest;
mod placement;
mod probe;
mod rules;
mod search;
mod warnings;
mod window;

pub use hash_table::HashTable;
pub use key_filter::{KeyFilter, KeyFilterPlan};
pub use matches::MatchCounter;
pub use placement::Placement;
pub use probe::Prober;
pub use rules::{How, JoinRules};

use std::sync::Arc;

use super::hits::MatchCounts;
use super::pairs::PairBatch;
use super::{Emitter, Reducer, Sides};
use crate::error::{Error, Result};
use crate::merge::{Range, Work, tree};
use crate::record::buffer::Padded;
use crate::record::cpu::accelerated;
use crate::record::key::KeySpec;
use crate::record::{Tagged, records};
use fates::Fates;
use held::HeldRows;

pub struct Joiner<'a> {
    rules: &'a JoinRules,
    spec: &'a KeySpec,
    emitter: Emitter<'a>,
    /// What the fast path does, if it can take rows of this join.
    fates: Option<Fates>,
    /// The streamed rows of an anti join that were left out of the shuffle because they have a partner.
    left_out: Option<Arc<MatchCounts>>,
}

impl<'a> Reducer<'a> for Joiner<'a> {
    fn reduce(&mut self, range: &Range) -> Result<()> {
        let mut sides = vec![None; self.rules.unique.len()];
        match &range.work {
            Work::Groups | Work::Resumed => tree::merge(&range.stretches, |rows| {
                accelerated(
                    #[inline(always)]
                    || self.groups(rows, &mut sides),
                )
            }),
            Work::Hot(group, part) => {
                let single = group.single_rows();
                let held = single.as_deref().map_or(HeldRows::Hot(&group.holds), HeldRows::InMemory);
                let tag = self.rules.streamed as u32;
                let mut streamed = Vec::new();
                for block in range.blocks() {
                    streamed.extend(records(block.bytes()).map(|record| Tagged { record, group: 0, tag }));
                    self.group(&group.key, held, &streamed, None, &mut sides)?;
                    streamed.clear();
                }
                part.total()
                    .map_or(Ok(()), |total| self.group(&group.key, held, &[], Some(total), &mut sides))
            }
            Work::Intervals(_) => Err(Error::fault("a join on keys was given the rows of a range join")),
            Work::AsOf { before, resumed, last } => self.as_of(range, before.as_ref(), *resumed, *last),
            Work::Nearest { neighbours, resumed, last } => {
                self.join_nearest(range, neighbours, *resumed, *last)
            }
        }
    }

    fn emitter(&mut self) -> &mut Emitter<'a> {
        &mut self.emitter
    }
}

impl<'a> Joiner<'a> {
    pub fn new(rules: &'a JoinRules, emitter: Emitter<'a>) -> Self {
        let left_out = emitter.findings.left_out_matches();
        Joiner { rules, spec: emitter.spec, emitter, fates: Fates::of(rules), left_out }
    }

    /// How many streamed rows have `key` and were left out of the shuffle. They have been counted as matched.
    #[inline(always)]
    fn left_out(&self, key: Padded) -> u64 {
        self.left_out.as_ref().map_or(0, |counts| counts.of(key, self.spec))
    }

    #[inline(always)]
    fn groups<'r>(&mut self, mut rows: &[Tagged<'r>], sides: &mut Sides<'r>) -> Result<()> {
        let mut pending = PairBatch::new();
        while let [first, rest @ ..] = rows {
            let len = 1 + rest.iter().take_while(|row| row.group == first.group).count();
            let group;
            (group, rows) = rows.split_at(len);
            if !self.simple_group(group, &mut pending)? {
                pending.flush(&mut self.emitter)?;
                self.whole_group(group, sides)?;
            }
        }
        pending.flush(&mut self.emitter)
    }

    /// Does what [`Joiner::whole_group`] would, if the fast path can, and says whether it could.
    #[inline(always)]
    fn simple_group<'r>(&mut self, group: &[Tagged<'r>], pending: &mut PairBatch<'r>) -> Result<bool> {
        let Some(fates) = &self.fates else { return Ok(false) };
        let (tag, key) = (self.rules.streamed, group[0].record.key().bytes());
        let held = (group[0].tag as usize != tag).then_some(group[0].record);
        let streamed = &group[usize::from(held.is_some())..];
        let left_out = self.left_out(group[0].record.key());
        let fate = match (held, streamed.first()) {
            (_, Some(second)) if second.tag as usize != tag => return Ok(false),
            (Some(_), Some(_)) => fates.both,
            (None, _) => fates.only_streamed,
            (_, None) if left_out > 0 => fates.both,
            (_, None) => fates.only_held,
        };
        if fate.is_set_aside || self.spec.is_blank(key) || self.rules.unique[tag] && streamed.len() > 1 {
            return Ok(false);
        }

        pending.set_key(key, &mut self.emitter)?;
        if fate.writes_streamed {
            let partner = held.filter(|_| fate.writes_partner);
            for row in streamed {
                pending.push(tag, Some(row.record), partner, &mut self.emitter)?;
            }
        } else if fate.writes_held {
            pending.push(tag, None, held, &mut self.emitter)?;
        }
        let (tally, count) = (&mut self.emitter.tally, streamed.len() as u64);
        tally.count(tag, fate.is_matched, count);
        tally.count(1 - tag, fate.is_matched, held.is_some().into());
        let output = if fate.writes_streamed { count } else { fate.writes_held.into() };
        tally.weigh(key, group.len() as u64 + left_out, output, self.spec);
        if !fate.is_matched {
            self.emitter.findings.sample.offer_padded(group[0].tag == 0, group[0].record.key(), self.spec);
        }
        Ok(true)
    }

    /// Fails the check of `--validate`.
    #[cold]
    fn repeated(&mut self, tag: usize, key: &[u8]) {
        self.emitter.findings.fail();
        self.emitter.tally.note_repeat(tag, key, self.spec);
    }
}
