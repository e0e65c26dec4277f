//! What the fast path of a join of two sides does with a key that has at most one held row.
//!
//! The rows of such keys are gathered, counted and emitted many at a time. Any other key goes the [general
//! way](super::group), once the rows before it have been emitted.

use super::JoinRules;

/// What becomes of the rows of a key, by the sides that have it.
#[derive(Clone, Copy)]
pub struct Fate {
    pub is_matched: bool,
    /// Whether each streamed row gives a row of the result.
    pub writes_streamed: bool,
    /// Whether the held row gives one by itself.
    pub writes_held: bool,
    /// Whether a streamed row's result includes the held row, as it does except in a semi or anti join.
    pub writes_partner: bool,
    /// Whether the rows go to a side file, which only the general way writes.
    pub is_set_aside: bool,
}

#[derive(Clone, Copy)]
pub struct Fates {
    pub both: Fate,
    pub only_streamed: Fate,
    pub only_held: Fate,
}

impl Fates {
    /// `None` unless the join has two sides.
    pub fn of(rules: &JoinRules) -> Option<Fates> {
        let fate = |has_held: bool, has_streamed: bool| {
            let has_left = if rules.streamed == 0 { has_streamed } else { has_held };
            let (is_matched, is_written) =
                rules.how.judge(usize::from(has_held) + usize::from(has_streamed), 2, has_left);
            let is_by_streamed = has_streamed && (!rules.how.filters() || rules.streamed == 0);
            let tag = if has_streamed { rules.streamed } else { 1 - rules.streamed };
            Fate {
                is_matched,
                writes_streamed: is_written && is_by_streamed,
                writes_held: is_written && !is_by_streamed,
                writes_partner: !rules.how.filters(),
                is_set_aside: !is_matched && rules.unmatched[tag].is_some(),
            }
        };
        (rules.unique.len() == 2).then(|| Fates {
            both: fate(true, true),
            only_streamed: fate(false, true),
            only_held: fate(true, false),
        })
    }
}
