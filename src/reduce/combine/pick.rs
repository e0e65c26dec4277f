//! Decides which of a key's rows a [`Pick`] holds.

use std::cmp::Ordering;
use std::convert::identity;
use std::hint::select_unpredictable;

use super::rules::{Pick, ValueOrder};
use crate::record::buffer::{Buffer, Padded};
use crate::record::key::number::may_be_decimal;
use crate::record::key::{KeyCell, KeyColumn, Spellings};
use crate::record::{Record, SegmentRef, Tagged};
use crate::table::value::{ShortDecimal, SlotValue};

/// How good a row is for a pick, as far as one number can tell. The row with the lower rank is preferred.
///
/// A held row's rank is worked out once, so most rows lose against it in one comparison, and the held row isn't read.
#[derive(Clone, Copy, PartialEq)]
pub struct Rank(u128);

impl Rank {
    /// The rank of a row that must be compared in full.
    const UNKNOWN: Rank = Rank(0);

    /// Whether it is preferred to `held`, unless the ranks cannot tell.
    #[inline(always)]
    pub fn beats(self, held: Rank) -> Option<bool> {
        (self != held && self != Rank::UNKNOWN && held != Rank::UNKNOWN).then_some(self.0 < held.0)
    }

    /// Whether a later row is sure not to replace the one ranked `held`. This must be the later row's rank by a number.
    #[inline(always)]
    pub fn loses_or_ties(self, held: Rank) -> bool {
        (self.0 >= held.0) & (held != Rank::UNKNOWN)
    }

    /// The rank of the first sixteen of `bytes`. `flip` has all bits set if the greatest is wanted, and else none.
    #[inline(always)]
    fn of_bytes(bytes: Padded, flip: u128) -> Rank {
        /// The bits that each length fills.
        const MASKS: [u128; 17] = {
            let (mut masks, mut len) = ([u128::MAX; 17], 0);
            while len < 16 {
                masks[len] = !(u128::MAX >> (8 * len));
                len += 1;
            }
            masks
        };
        let mask = MASKS[bytes.len().min(16)];
        bytes
            .tail()
            .first_chunk()
            .map_or(Rank::UNKNOWN, |&start| Rank(u128::from_be_bytes(start) & mask ^ flip))
    }

    #[inline(always)]
    fn of_number(number: ShortDecimal, flip: u128) -> Rank {
        Rank((number.order() ^ i128::MIN) as u128 ^ flip)
    }
}

/// Evaluates `$body` with `$rank` as the function that ranks a row for `$pick`. Each kind of pick is compiled by
/// itself. The closures pass through `identity` because only an argument may carry an attribute.
macro_rules! with_ranking {
    ($pick:expr, |$rank:ident| $body:expr) => {{
        let flip = $pick.flip();
        match $pick {
            Pick::First(order) | Pick::Last(order) if let Some(&slot) = order.first() => {
                let $rank = identity(
                    #[inline(always)]
                    |row: Record| Rank::of_bytes(row.segment(slot), flip),
                );
                $body
            }
            Pick::First(_) | Pick::Last(_) => {
                let $rank = identity(
                    #[inline(always)]
                    |row: Record| Rank::of_bytes(row.position(), flip),
                );
                $body
            }
            &Pick::Least(slot, ValueOrder::Bytes) | &Pick::Greatest(slot, ValueOrder::Bytes) => {
                let $rank = identity(
                    #[inline(always)]
                    |row: Record| match row.segment(slot) {
                        value if value.len() > 0 => Rank::of_bytes(value, flip),
                        _ => Rank::UNKNOWN,
                    },
                );
                $body
            }
            &Pick::Least(slot, _) | &Pick::Greatest(slot, _) => {
                let $rank = identity(
                    #[inline(always)]
                    |row: Record| match SlotValue::read(row.segment(slot)) {
                        SlotValue::Short(number) => Rank::of_number(number, flip),
                        _ => Rank::UNKNOWN,
                    },
                );
                $body
            }
        }
    }};
}

impl Pick<SegmentRef> {
    #[inline(always)]
    fn flip(&self) -> u128 {
        if matches!(self, Pick::Last(_) | Pick::Greatest(..)) { u128::MAX } else { 0 }
    }

    #[inline(always)]
    pub fn rank(&self, row: Record) -> Rank {
        with_ranking!(self, |rank| rank(row))
    }

    /// The rank of a row by the `number` in the slot of its least or greatest value.
    #[inline(always)]
    pub fn rank_of_number(&self, number: ShortDecimal) -> Rank {
        Rank::of_number(number, self.flip())
    }

    /// The one that it prefers among `best` and `rows`. `scratch` is working space.
    #[inline(always)]
    pub fn best_of<'r>(&self, mut best: Tagged<'r>, rows: &[Tagged<'r>], scratch: &mut Buffer) -> Tagged<'r> {
        with_ranking!(self, |rank| {
            let mut best_rank = rank(best.record);
            for row in rows {
                let new_rank = rank(row.record);
                let wins = new_rank
                    .beats(best_rank)
                    .unwrap_or_else(|| self.prefers(row.record, best.record, scratch));
                best.record = select_unpredictable(wins, row.record, best.record);
                best.tag = select_unpredictable(wins, row.tag, best.tag);
                best_rank = select_unpredictable(wins, new_rank, best_rank);
            }
        });
        best
    }

    /// Whether `new` takes the place of `held`. `scratch` is working space.
    pub fn prefers(&self, new: Record, held: Record, scratch: &mut Buffer) -> bool {
        let (slot, order, wanted) = match self {
            Pick::First(order) => return compare_rows(new, held, order).is_lt(),
            Pick::Last(order) => return compare_rows(new, held, order).is_gt(),
            Pick::Least(slot, order) => (*slot, *order, Ordering::Less),
            Pick::Greatest(slot, order) => (*slot, *order, Ordering::Greater),
        };
        let new_value = new.segment(slot);
        let held_value = held.segment(slot);
        if new_value.len() == 0 || held_value.len() == 0 {
            return new_value.len() > 0;
        }
        match order.compare(new_value, held_value, scratch) {
            Ordering::Equal => compare_bytes(new.position(), held.position()).is_lt(),
            ordering => ordering == wanted,
        }
    }

    /// The value of `row`, if that is text in a column whose least or greatest number it would otherwise pick.
    #[inline(always)]
    pub fn text_among_numbers<'r>(&self, row: Record<'r>) -> Option<Padded<'r>> {
        let (Pick::Least(slot, ValueOrder::Like(_)) | Pick::Greatest(slot, ValueOrder::Like(_))) = *self
        else {
            return None;
        };
        if let SlotValue::Text(text) = SlotValue::read(row.segment(slot)) { Some(text) } else { None }
    }

    /// Whether it has anything to show of `row`, which it holds.
    #[inline(always)]
    pub fn has_value(&self, row: Record) -> bool {
        match self {
            Pick::First(_) | Pick::Last(_) => true,
            Pick::Least(slot, _) | Pick::Greatest(slot, _) => row.segment(*slot).len() > 0,
        }
    }
}

#[inline(always)]
fn compare_rows(a: Record, b: Record, order: &[SegmentRef]) -> Ordering {
    for &slot in order {
        let ordering = compare_bytes(a.segment(slot), b.segment(slot));
        if ordering.is_ne() {
            return ordering;
        }
    }
    compare_bytes(a.position(), b.position())
}

/// Slices of up to sixteen bytes, as positions and most values are, compare as two numbers.
#[inline(always)]
fn compare_bytes(a: Padded, b: Padded) -> Ordering {
    let shared = a.len().min(b.len());
    match (a.tail().first_chunk(), b.tail().first_chunk()) {
        (Some(&a_start), Some(&b_start)) if (1..=16).contains(&shared) => {
            let number = |start: [u8; 16]| u128::from_be_bytes(start) >> (128 - 8 * shared);
            number(a_start).cmp(&number(b_start)).then(a.len().cmp(&b.len()))
        }
        _ => a.bytes().cmp(b.bytes()),
    }
}

impl ValueOrder {
    /// Compares two slots, neither of which is blank.
    #[inline(always)]
    fn compare(self, a: Padded, b: Padded, scratch: &mut Buffer) -> Ordering {
        let ValueOrder::Like(column) = self else { return compare_bytes(a, b) };
        match (SlotValue::read(a), SlotValue::read(b)) {
            (SlotValue::Short(a), SlotValue::Short(b)) => a.compare(b),
            (SlotValue::Text(a), SlotValue::Text(b))
                if is_mere_text(a, column) && is_mere_text(b, column) =>
            {
                compare_bytes(a, b)
            }
            (a, b) => compare_as_keys(a, b, column, scratch),
        }
    }
}

/// Whether `text` surely has no value in `column` other than its bytes.
#[inline(always)]
fn is_mere_text(text: Padded, column: KeyColumn) -> bool {
    let is_date = text.len() > 7 && text.tail()[4] == b'-' && text.tail()[7] == b'-';
    !column.lenient && (is_date || !may_be_decimal(text))
}

#[inline(never)]
fn compare_as_keys(a: SlotValue, b: SlotValue, column: KeyColumn, scratch: &mut Buffer) -> Ordering {
    scratch.clear();
    push_as_key(a, column, scratch);
    let a_len = scratch.len();
    push_as_key(b, column, scratch);
    let (a, b) = scratch.split_at(a_len);
    a.cmp(b)
}

fn push_as_key(value: SlotValue, column: KeyColumn, out: &mut Buffer) {
    let spelled;
    let text = match value {
        SlotValue::Blank => return,
        SlotValue::Text(text) => text,
        SlotValue::Short(number) => {
            spelled = number.to_string();
            spelled.as_bytes().into()
        }
    };
    // Such a column is natural or lenient, so it takes any text.
    let _ = KeyCell::for_slot(column).push_present(text, &Spellings::default(), out);
}
