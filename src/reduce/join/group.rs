//! Any group, for any kind of join.
//!
//! A group may come in pieces, from a hot key or from a hash table. Each piece joins the streamed rows that it
//! has, and one last call settles the group: it counts the held rows and writes those that stand alone.

use super::{HeldRows, How, Joiner, Sides};
use crate::error::Result;
use crate::record::{Record, Tagged, records};

impl Joiner<'_> {
    #[inline(never)]
    pub(super) fn whole_group<'r>(&mut self, rows: &[Tagged<'r>], sides: &mut Sides<'r>) -> Result<()> {
        let key = rows[0].record.key().bytes();
        if self.spec.is_blank(key) {
            return rows.iter().try_for_each(|row| self.alone(row.tag as usize, row.record, sides));
        }
        let (held, streamed) =
            rows.split_at(rows.iter().take_while(|row| row.tag as usize != self.rules.streamed).count());
        self.group(key, HeldRows::InMemory(held), streamed, Some(streamed.len() as u64), sides)
    }

    /// Joins the `streamed` rows of a group. With the `total` of those, it also settles the group.
    pub(super) fn group<'r>(
        &mut self,
        key: &[u8],
        held: HeldRows<'_, 'r>,
        streamed: &[Tagged<'r>],
        total: Option<u64>,
        sides: &mut Sides<'r>,
    ) -> Result<()> {
        let (rules, tags) = (self.rules, sides.len());
        let total = total.map(|total| total + self.left_out(key.into()));
        // The streamed rows that the group is known to have so far.
        let known = total.unwrap_or(streamed.len() as u64);
        // How many tags have the key.
        let mut present = usize::from(known > 0);
        let mut has_left = known > 0 && rules.streamed == 0;
        let mut combinations = 1u64;
        let mut held_rows = 0;
        let mut left_rows = 0;
        for (tag, count, _) in held.sides() {
            present += 1;
            combinations = combinations.saturating_mul(count);
            held_rows += count;
            if tag == 0 {
                has_left = true;
                left_rows = count;
            }
            if count > 1 && rules.unique[tag] {
                self.repeated(tag, key);
            }
        }
        if known > 1 && rules.unique[rules.streamed] {
            self.repeated(rules.streamed, key);
        }
        let (matched, written) = rules.how.judge(present, tags, has_left);
        // Output rows for each streamed row, and for the held rows by themselves.
        let (each, own) = match rules.how {
            _ if !written => (0, 0),
            How::Semi | How::Anti => (u64::from(rules.streamed == 0), left_rows),
            _ => (combinations, if known == 0 { combinations } else { 0 }),
        };
        if each > 1 && known > 1 {
            self.inspect_many_to_many(key, each, known);
        }
        self.emitter.set_key(key)?;
        self.emitter.tally.count(rules.streamed, matched, streamed.len() as u64);
        if self.emitter.admit(each.saturating_mul(streamed.len() as u64)) {
            let partners = if held_rows == 0 || rules.how.filters() { HeldRows::InMemory(&[]) } else { held };
            self.stream(streamed, partners, sides)?;
        }
        if !matched && let Some(side_file) = rules.unmatched[rules.streamed] {
            self.combine(Some(side_file), HeldRows::InMemory(streamed), sides)?;
        }
        let Some(total) = total else { return Ok(()) };
        if self.emitter.admit(own) {
            self.combine(None, held, sides)?;
        }
        for (tag, count, rows) in held.sides() {
            self.emitter.tally.count(tag, matched, count);
            if !matched && let Some(side_file) = rules.unmatched[tag] {
                self.combine(Some(side_file), rows, sides)?;
            }
        }
        if !matched && (present == 1 || !has_left) {
            self.emitter.findings.sample.offer(has_left, key, self.spec);
        }
        self.emitter.tally.weigh(
            key,
            held_rows + total,
            each.saturating_mul(total).saturating_add(own),
            self.spec,
        );
        Ok(())
    }

    /// Writes each of the `streamed` rows with every combination of its `partners`.
    #[inline(always)]
    fn stream<'r>(
        &mut self,
        streamed: &[Tagged<'r>],
        partners: HeldRows<'_, 'r>,
        sides: &mut Sides<'r>,
    ) -> Result<()> {
        let tag = self.rules.streamed;
        match partners {
            HeldRows::InMemory(rows) if rows.is_sorted_by(|a, b| a.tag < b.tag) => {
                rows.iter().for_each(|row| sides[row.tag as usize] = Some(row.record));
                self.emitter.emit_each(tag, streamed, sides)?;
                rows.iter().for_each(|row| sides[row.tag as usize] = None);
            }
            _ => {
                for row in streamed {
                    sides[tag] = Some(row.record);
                    self.combine(None, partners, sides)?;
                }
            }
        }
        sides[tag] = None;
        Ok(())
    }

    /// Writes `sides` with every combination of one row from each tag of `held`, if it has any. They go to
    /// `side_file`, or else to the result.
    fn combine<'r>(
        &mut self,
        side_file: Option<usize>,
        held: HeldRows<'_, 'r>,
        sides: &mut Sides<'r>,
    ) -> Result<()> {
        let Some((tag, _, first, rest)) = held.split() else { return Ok(()) };
        let innermost = rest.split().is_none();
        match first {
            HeldRows::InMemory(rows) => {
                for row in rows {
                    sides[tag] = Some(row.record);
                    if innermost {
                        self.emit_to(side_file, sides)
                    } else {
                        self.combine(side_file, rest, sides)
                    }?;
                }
                sides[tag] = None;
                Ok(())
            }
            HeldRows::Hot(holds) => holds[0].replay(|block| {
                let mut sides = sides.to_vec();
                records(block).try_for_each(|record| {
                    sides[tag] = Some(record);
                    if innermost {
                        self.emit_to(side_file, &sides)
                    } else {
                        self.combine(side_file, rest, &mut sides)
                    }
                })
            }),
        }
    }

    #[inline(always)]
    fn emit_to(&mut self, side_file: Option<usize>, sides: &Sides) -> Result<()> {
        match side_file {
            Some(number) => self.emitter.emit_aside(number, sides),
            None => self.emitter.emit(sides),
        }
    }

    /// Counts and writes a row that has no partner and is in no group.
    pub(super) fn alone<'r>(&mut self, tag: usize, record: Record<'r>, sides: &mut Sides<'r>) -> Result<()> {
        let key = record.key().bytes();
        self.emitter.tally.count(tag, false, 1);
        self.emitter.tally.sides[tag].blank += u64::from(self.spec.is_blank(key));
        let (_, written) = self.rules.how.judge(1, sides.len(), tag == 0);
        self.emitter.set_key(key)?;
        sides[tag] = Some(record);
        if self.emitter.admit(written.into()) {
            self.emitter.emit(sides)?;
        }
        self.rules.unmatched[tag].map_or(Ok(()), |side_file| self.emitter.emit_aside(side_file, sides))?;
        sides[tag] = None;
        Ok(())
    }
}
