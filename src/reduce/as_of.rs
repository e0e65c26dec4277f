//! The as-of join. The time is in the secondary order and right rows come first among equals, so the
//! partner of a left row can only be the last right row before it: the reducer holds one row.
//!
//! A right row has a partner if, and only if, the very next row pairs with it, since later left rows are
//! further away. So it is counted when that row comes, which may be in the next range.

use super::Reducer;
use crate::error::Result;
use crate::merge::{Before, Range, tree};
use crate::row::Record;

const LEFT: usize = 0;
const RIGHT: usize = 1;

#[derive(Clone, Copy)]
struct Latest<'a> {
    record: Record<'a>,
    counted: bool,
}

impl Reducer<'_> {
    pub(super) fn as_of(&mut self, range: &Range, before: Option<&Before>, last: bool) -> Result<()> {
        let mut latest =
            before.map(|before| Latest { record: Record::new(&before.record), counted: before.followed });
        tree::merge(&range.stretches, |rows| {
            for row in rows {
                let is_left = row.tag as usize == LEFT;
                let partner = latest.filter(|latest| is_left && self.pairs(latest.record, row.record));
                self.count_latest(&mut latest, partner.is_some())?;
                match partner {
                    Some(partner) => self.write_pair(row.record, partner.record)?,
                    None if is_left => self.unpaired(LEFT, row.record)?,
                    None => latest = Some(Latest { record: row.record, counted: false }),
                }
            }
            Ok(())
        })?;
        if last { self.count_latest(&mut latest, false) } else { Ok(()) }
    }

    #[inline]
    fn pairs(&self, right: Record, left: Record) -> bool {
        let (right, left, spec) = (right.key().bytes(), left.key().bytes(), self.spec);
        let group = spec.group_len(right);
        left.starts_with(&right[..group])
            && !spec.is_blank(left)
            && !spec.is_blank(right)
            && spec.within_tolerance(right, left, group)
    }

    #[inline]
    fn count_latest(&mut self, latest: &mut Option<Latest>, matched: bool) -> Result<()> {
        let Some(latest) = latest.as_mut().filter(|latest| !latest.counted) else { return Ok(()) };
        latest.counted = true;
        if !matched {
            return self.unpaired(RIGHT, latest.record);
        }
        self.tally.count(RIGHT, true, 1);
        Ok(())
    }

    #[inline]
    fn write_pair(&mut self, left: Record, right: Record) -> Result<()> {
        self.tally.count(LEFT, true, 1);
        self.emitter.set_part(self.spec.part(left.key().bytes()))?;
        if self.admit(1) { self.emitter.emit(0, &[Some(left), Some(right)]) } else { Ok(()) }
    }

    fn unpaired(&mut self, tag: usize, record: Record) -> Result<()> {
        let key = record.key().bytes();
        if !self.spec.is_blank(key) {
            self.findings.sample.offer(tag == LEFT, &key[..self.spec.group_len(key)], self.spec);
        }
        self.alone(tag, record, &mut [None, None])
    }
}
