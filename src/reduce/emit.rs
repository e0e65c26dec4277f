//! Takes the rows that one thread makes for one step, counts them, and sends them where they belong.

use super::Sides;
use super::forward::Forwarder;
use super::length::LengthLimit;
use super::position::PositionWriter;
use super::row_buffer::{Outlet, RowBuffer};
use super::short_template::{Pair, ResultRows};
use super::tally::{Findings, Tally};
use super::template::{EmitPlan, ResultRow};
use crate::budget::Budget;
use crate::error::Result;
use crate::record::cell::Cell;
use crate::record::cpu::accelerated;
use crate::record::key::KeySpec;
use crate::record::{Record, Tagged};
use crate::spill::TempSpace;
use crate::summary::ReadCounts;

/// What a thread's steps need of the stage that they run in.
pub trait Host {
    fn budget(&self) -> &Budget;
    fn temp(&self) -> &TempSpace;
    /// The sequence number of the range or chunk that the thread is working on.
    fn sequence_number(&self) -> u64;
    /// Waits until all earlier ranges or chunks are done with.
    fn wait_turn(&self) -> Result<()>;
    /// Takes the counts and the rejected rows of `table`, which is the result of a step.
    fn report(&self, table: usize, counts: ReadCounts, rejects: &[u8]) -> Result<()>;
    /// Shows a warning about `step` at once.
    fn warn(&self, step: usize, message: &str);
}

/// Where the result of a step goes.
pub enum RowTarget<'a> {
    /// To the job's output.
    Output,
    /// To the next step.
    Next(Box<Forwarder<'a>>),
    /// To a sort by position, and with it the rows of the step's side files.
    Position(Box<PositionWriter<'a>>),
}

enum Main<'a> {
    Output(RowBuffer<'a>),
    Next(Box<Forwarder<'a>>),
    Position(Box<PositionWriter<'a>>),
}

pub struct Emitter<'a> {
    pub plan: &'a EmitPlan,
    /// The key of the step's records.
    pub spec: &'a KeySpec,
    /// What all the threads of the step share, and what this one has counted.
    pub findings: &'a Findings,
    pub tally: Tally,
    host: &'a dyn Host,
    outlet: Box<dyn Outlet + 'a>,
    main: Main<'a>,
    length_limit: LengthLimit<'a>,
    side_files: Vec<RowBuffer<'a>>,
    /// Rows that `findings` doesn't know of yet, and how many those may be under `--max-rows`.
    unreported: u64,
    allowance: u64,
}

impl<'a> Emitter<'a> {
    pub fn new(
        plan: &'a EmitPlan,
        spec: &'a KeySpec,
        findings: &'a Findings,
        host: &'a dyn Host,
        outlet: Box<dyn Outlet + 'a>,
        target: RowTarget<'a>,
    ) -> Self {
        Emitter {
            plan,
            spec,
            findings,
            tally: findings.new_tally(),
            host,
            length_limit: LengthLimit::new(plan, matches!(target, RowTarget::Output), host.budget()),
            main: match target {
                RowTarget::Output => Main::Output(RowBuffer::new(&plan.main[0], 0, &*outlet)),
                RowTarget::Next(forwarder) => Main::Next(forwarder),
                RowTarget::Position(writer) => Main::Position(writer),
            },
            side_files: plan
                .side_files
                .iter()
                .map(|file| RowBuffer::new(&file.template, file.output, &*outlet))
                .collect(),
            outlet,
            unreported: 0,
            allowance: findings.add_rows(0),
        }
    }

    /// Counts `rows` of the result, and says whether to emit them. Once a check has failed none are emitted, but
    /// the step goes on so that the counts and the side files are whole.
    #[inline(always)]
    pub fn admit(&mut self, rows: u64) -> bool {
        self.unreported = self.unreported.saturating_add(rows);
        if self.unreported > self.allowance {
            self.report_rows();
        }
        rows > 0 && !self.findings.has_failed()
    }

    pub fn budget(&self) -> &'a Budget {
        self.host.budget()
    }

    pub fn temp(&self) -> &'a TempSpace {
        self.host.temp()
    }

    /// Waits until all earlier ranges are done with.
    pub fn wait_turn(&self) -> Result<()> {
        self.host.wait_turn()
    }

    fn report_rows(&mut self) {
        self.tally.rows = self.tally.rows.saturating_add(self.unreported);
        self.allowance = self.findings.add_rows(std::mem::take(&mut self.unreported));
    }

    /// Says which key the next rows have, and so which part of the output they belong to.
    #[inline(always)]
    pub fn set_key(&mut self, key: &[u8]) -> Result<()> {
        self.set_part(self.spec.part(key))
    }

    #[inline(always)]
    pub(super) fn set_part(&mut self, part: u32) -> Result<()> {
        match &mut self.main {
            Main::Output(rows) => rows.set_part(part, &mut *self.outlet)?,
            Main::Position(writer) => writer.part = part,
            Main::Next(_) => {}
        }
        Ok(())
    }

    /// Emits one row of the result, which [`Emitter::admit`] has counted.
    #[inline(always)]
    pub fn emit(&mut self, sides: &Sides) -> Result<()> {
        self.emit_computed(sides, &[])
    }

    /// As [`Emitter::emit`], for a row that has cells of the reducer's own making.
    pub fn emit_computed(&mut self, sides: &Sides, computed: &[Cell]) -> Result<()> {
        self.emit_several(1, sides, computed)
    }

    /// Emits `count` rows, each of which has an equal share of `sides` and of `computed`.
    pub fn emit_several(&mut self, count: usize, sides: &Sides, computed: &[Cell]) -> Result<()> {
        let (spec, limit, outlet) = (self.spec, &self.length_limit, &mut *self.outlet);
        let [sides_each, cells_each] =
            [sides.len(), computed.len()].map(|len| if count > 1 { len / count } else { len });
        // Each kind of target is compiled by itself, which keeps its values in registers.
        macro_rules! push_each {
            (|$row:ident| $push:expr) => {
                accelerated(
                    #[inline(always)]
                    || {
                        for number in 0..count {
                            let sides = &sides[number * sides_each..][..sides_each];
                            let computed = &computed[number * cells_each..][..cells_each];
                            let $row = ResultRow { sides, computed, spec };
                            limit.check($row)?;
                            $push?;
                        }
                        Ok(())
                    },
                )
            };
        }
        match &mut self.main {
            Main::Output(rows) => push_each!(|row| rows.push(row, outlet)),
            Main::Next(forwarder) => push_each!(|row| forwarder.push(row)),
            Main::Position(writer) => push_each!(|row| writer.push(row)),
        }
    }

    /// Emits a row for each of `rows`, which stand for `side` in turn.
    pub fn emit_each<'r>(
        &mut self,
        side: usize,
        mut rows: &[Tagged<'r>],
        sides: &mut Sides<'r>,
    ) -> Result<()> {
        while let [first, ..] = rows {
            let taken = self.emit_short(OneSideVarying { side, rows, sides }, rows.len())?;
            if taken == 0 {
                sides[side] = Some(first.record);
                self.emit(sides)?;
            }
            rows = &rows[taken.max(1)..];
        }
        sides[side] = None;
        Ok(())
    }

    /// Emits a row for each of `pairs`.
    pub fn emit_pairs(&mut self, mut pairs: &[Pair]) -> Result<()> {
        if let Main::Position(_) = self.main {
            return self.emit_several(pairs.len(), pairs.as_flattened(), &[]);
        }
        while let [first, ..] = pairs {
            let taken = self.emit_short(pairs, pairs.len())?;
            if taken == 0 {
                self.emit(first)?;
            }
            pairs = &pairs[taken.max(1)..];
        }
        Ok(())
    }

    /// Offers the first `count` of `rows` to a fast path, and returns how many it has emitted.
    #[inline(always)]
    fn emit_short<'r>(&mut self, rows: impl ResultRows<'r>, count: usize) -> Result<usize> {
        match &mut self.main {
            Main::Output(buffer) => buffer.push_short(rows, count, &mut *self.outlet),
            Main::Next(forwarder) => forwarder.push_short(rows, count),
            Main::Position(_) => Ok(0),
        }
    }

    /// Writes a row to the step's side file of this `number`.
    pub fn emit_aside(&mut self, number: usize, sides: &Sides) -> Result<()> {
        let row = ResultRow { sides, computed: &[], spec: self.spec };
        match &mut self.main {
            Main::Position(writer) => writer.push_aside(number, row),
            _ => self.side_files[number].push(row, &mut *self.outlet),
        }
    }

    /// Shows the warning that `message` words, unless the step has given one of this `kind`.
    #[cold]
    pub fn warn_once(&self, kind: &str, message: impl FnOnce() -> String) {
        if let Some(message) = self.findings.note_warning(kind, message) {
            self.host.warn(self.findings.step, &message);
        }
    }

    /// Hands on all that the last range or chunk has given, through the rest of the stage.
    pub fn flush(&mut self) -> Result<()> {
        self.report_rows();
        match &mut self.main {
            Main::Output(rows) => rows.flush(&mut *self.outlet)?,
            Main::Next(forwarder) => forwarder.flush()?,
            Main::Position(writer) => writer.flush()?,
        }
        self.side_files.iter_mut().try_for_each(|rows| rows.flush(&mut *self.outlet))?;
        self.outlet.flush()
    }

    /// Adds the thread's counts to those of its step, and of the later steps of the stage.
    pub fn finish(&mut self) -> Result<()> {
        self.findings.absorb_tally(std::mem::replace(&mut self.tally, self.findings.new_tally()));
        match &mut self.main {
            Main::Next(forwarder) => forwarder.finish(),
            Main::Output(_) | Main::Position(_) => Ok(()),
        }
    }
}

/// Result rows that differ in only one `side`. That side is each of `rows` in turn, and the others are as in `sides`.
#[derive(Clone, Copy)]
struct OneSideVarying<'s, 'r> {
    side: usize,
    rows: &'s [Tagged<'r>],
    sides: &'s Sides<'r>,
}

impl<'r> ResultRows<'r> for OneSideVarying<'_, 'r> {
    #[inline(always)]
    fn sides(self) -> usize {
        self.sides.len()
    }

    #[inline(always)]
    fn record(self, row: usize, side: usize) -> Option<Record<'r>> {
        if side == self.side { Some(self.rows[row].record) } else { self.sides[side] }
    }
}
