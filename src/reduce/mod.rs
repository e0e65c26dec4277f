//! What a step does with its records: the reducers, which see them in key order, and the row steps, which see them
//! as they come.
//!
//! Each thread has its own chain of them. A reducer or a row step hands its rows to an [`Emitter`], which writes
//! them to an output or makes them the records of the next step. A new reducer is a file here, and a variant of
//! [`Reducing`].

mod combine;
mod copy;
pub mod diff;
mod emit;
mod forward;
mod group;
mod hits;
mod join;
mod keep;
mod length;
mod near_miss;
mod null_words;
mod pairs;
mod position;
mod range;
mod row_buffer;
mod short_template;
mod tally;
mod template;
mod unique;

use serde::{Deserialize, Serialize};

pub use combine::{CombineRules, Combiner, CombinerPlan, Pick, ValueOrder};
pub use copy::Copier;
pub use emit::{Emitter, Host, RowTarget};
pub use forward::{Forwarder, NextInput};
pub use group::{GroupRules, Total};
pub use join::{HashTable, How, JoinRules, KeyFilter, KeyFilterPlan, MatchCounter, Placement, Prober};
pub use keep::{KeepRule, Keeping};
pub use near_miss::Sample;
pub use position::{PositionWriter, Positions, Restorer, part_of_position};
pub use range::{IntervalIndex, IntervalProber, RangeJoiner, RangeRules};
pub use row_buffer::Outlet;
pub use tally::Findings;
pub use template::{EmitPlan, Form, SideOutput, Template, TemplatePart};
pub use unique::UniqueRules;

use crate::error::Result;
use crate::merge::{Grouping, Range};
use crate::record::key::KeySpec;
use crate::record::{Batch, Record};
use crate::table::RecordLayout;

/// The record of each side that an output row is made of.
type Sides<'r> = [Option<Record<'r>>];

/// One thread's reducer.
pub trait Reducer<'a> {
    fn reduce(&mut self, range: &Range) -> Result<()>;

    fn emitter(&mut self) -> &mut Emitter<'a>;
}

/// One thread's taker of records that come in no order of their keys.
pub trait RowStep {
    /// Takes the records of `batch`. The caller empties it afterwards.
    fn push(&mut self, batch: &mut Batch) -> Result<()>;

    /// Hands on all that the last range or chunk has given.
    fn flush(&mut self) -> Result<()>;

    /// Adds the thread's counts to those of its step, after the last flush.
    fn finish(&mut self) -> Result<()>;

    /// Whether it sorts the records, and so has no use for batches small enough to stay in the cache.
    fn sorts(&self) -> bool {
        false
    }
}

/// Which reducer a step has, and its rules.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reducing {
    /// Every row is copied: `cat` and `sort`.
    Copy,
    Join(JoinRules),
    Range(RangeRules),
    Group(GroupRules),
    Unique(UniqueRules),
    Diff(diff::DiffRules),
}

impl Reducing {
    /// `layouts` are those of the step's sides.
    pub fn reducer<'a>(
        &'a self,
        layouts: &[RecordLayout],
        emitter: Emitter<'a>,
    ) -> Box<dyn Reducer<'a> + 'a> {
        match self {
            Reducing::Copy => Box::new(Copier::new(emitter, 0)),
            Reducing::Join(rules) => Box::new(join::Joiner::new(rules, emitter)),
            Reducing::Range(rules) => Box::new(RangeJoiner::new(rules, layouts, emitter)),
            Reducing::Group(rules) => Box::new(group::Grouper::new(rules, &layouts[0], emitter)),
            Reducing::Unique(rules) => Box::new(unique::Deduplicator::new(rules, &layouts[0], emitter)),
            Reducing::Diff(rules) => Box::new(diff::Differ::new(rules, emitter)),
        }
    }

    /// What the reducer needs to see together.
    pub fn grouping<'a>(&'a self, spec: &'a KeySpec, layouts: &[RecordLayout]) -> Grouping<'a> {
        match self {
            Reducing::Copy | Reducing::Unique(_) => Grouping::Keys { streamed: None, spec },
            Reducing::Group(rules) => rules.grouping(spec),
            Reducing::Join(rules) => rules.grouping(spec),
            Reducing::Range(rules) => Grouping::Intervals {
                layout: rules.layout(spec, layouts),
                writes_pairs: !rules.how.filters(),
            },
            Reducing::Diff(_) => Grouping::Keys { streamed: Some(diff::NEW as u32), spec },
        }
    }

    /// The tag whose rows come last among those with one key. The others come in the order of their tags.
    pub fn streamed_tag(&self) -> Option<usize> {
        match self {
            Reducing::Join(rules) => Some(rules.streamed),
            Reducing::Range(rules) => Some(rules.later_side()),
            _ => None,
        }
    }

    /// Whether all its tags are one side.
    pub fn stacks_inputs(&self) -> bool {
        matches!(self, Reducing::Copy) || self.picks_rows()
    }

    /// Whether it picks among a key's rows by their positions.
    pub fn picks_rows(&self) -> bool {
        matches!(self, Reducing::Group(_) | Reducing::Unique(_))
    }

    /// How its rows are combined before they are sorted, if they are.
    pub fn combine_rules(&self) -> Option<&CombineRules> {
        match self {
            Reducing::Group(rules) => Some(&rules.combine),
            Reducing::Unique(rules) if !rules.lists_duplicates => Some(&rules.combine),
            _ => None,
        }
    }

    /// Whether its rows find partners, so that the counts of matched and unmatched rows mean something.
    pub fn finds_partners(&self) -> bool {
        matches!(self, Reducing::Join(rules) if rules.how != How::Cross) || matches!(self, Reducing::Range(_))
    }

    /// Whether the positions of the rows of `tag` are needed to put the result of a step in input order.
    pub fn orders_by_position_of(&self, tag: usize, is_last_step: bool) -> bool {
        match self {
            Reducing::Join(rules) => rules.orders_by_position_of(tag, is_last_step),
            Reducing::Range(rules) => rules.orders_by_position_of(tag),
            _ => true,
        }
    }
}
