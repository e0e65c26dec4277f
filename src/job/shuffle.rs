//! The second half of the pipeline: runs and sorted inputs are merged, range by range, into the reducers.

use std::cell::Cell;
use std::sync::Mutex;

use super::{Engine, Order, spans};
use crate::budget::MIB;
use crate::buffer::Buffer;
use crate::control::{Phase, ahead, lock};
use crate::error::Result;
use crate::input::{Chunk, Encoder, LongRows, Projector, Reader, Span};
use crate::map::{Filler, Sorter};
use crate::merge::{Cursor, Grouping, Range, Ranges, Shares, merge_down, open_runs, tree};
use crate::output::{Body, Destination, OutputPlan, Packing, Piece, Sink, Writer};
use crate::reduce::{Emitter, Reducer};
use crate::spill::{Block, Place, Pool, Run, Spiller};

/// The weight of a range that makes a Parquet row group of a useful size.
const PARQUET_RANGE: usize = 64 * MIB;
/// The most ranges that wait for a worker, so that the disk reads on while the output is waited for.
const RANGES_AHEAD: usize = 16;

impl<'a> Engine<'a> {
    /// Whether the sorted inputs can stream side by side. If not, they are checked on their way through the sort.
    pub(super) fn streams_sorted(&self) -> bool {
        let sorted = self.plan.tables.iter().enumerate().filter(|(_, table)| table.sorted);
        let spans: Vec<Span> =
            sorted.map(|(table, _)| Span { table, number: 0, pieces: Vec::new() }).collect();
        let share =
            if self.plan.order == Order::Input { self.budget.work / 4 } else { self.budget.work / 4 * 3 };
        self.plan.spec.parts == 1
            && self.plan.tables[0].routes.len() == 1
            && self.sorted_memory(&spans) <= share
    }

    /// Bytes of memory for streaming the `sorted` spans: each has a block in hand, one queued and one being cut.
    pub(super) fn sorted_memory(&self, sorted: &[Span]) -> usize {
        let (budget, tables) = (self.budget, &self.plan.tables);
        let each = |span: &Span| {
            Projector::memory(&tables[span.table], budget)
                + tables[span.table].reader_memory()
                + 2 * budget.max_record()
        };
        sorted.iter().map(each).sum::<usize>() + if sorted.is_empty() { 0 } else { budget.long_row() }
    }

    /// Bytes of memory that `workers` need to write `outputs`.
    pub(super) fn writing_memory(&self, outputs: &[OutputPlan], workers: usize) -> usize {
        let memory =
            outputs.iter().map(|output| output.memory(self.budget)).map(|(once, each)| once + workers * each);
        memory.sum::<usize>().max(workers * self.plan.templates.len() * 2 * self.budget.chunk)
    }

    /// One thread's reducer, which writes to the range that `ticket` names.
    pub(super) fn reducer<'s>(
        &'s self,
        sink: &'s Sink,
        ticket: &'s Cell<u64>,
        outputs: &'s [OutputPlan],
    ) -> Reducer<'s> {
        let writer = Writer::new(sink, ticket, outputs, self.budget);
        let emitter = Emitter::new(&self.plan.templates, Box::new(writer), outputs.is_empty());
        Reducer::new(&self.plan.rules, &self.plan.spec, &self.account.findings, emitter)
    }

    /// Joins `runs` and the `sorted` spans in key order. With no `outputs`, rows leave as records to sort again.
    pub fn join_runs(
        &self,
        runs: Vec<Run>,
        sorted: &[Span],
        memory: usize,
        outputs: &[OutputPlan],
        to: &mut dyn Destination,
    ) -> Result<()> {
        let (spec, streamed) = (&self.plan.spec, self.plan.rules.streamed as u32);
        let grouping =
            if spec.as_of.is_some() { Grouping::AsOf { held: 1 } } else { Grouping::Keys { streamed, spec } };
        self.shuffle(Shuffle { runs, sorted, memory, grouping, outputs }, to, |reducer, range| {
            reducer.reduce(range)
        })
    }

    /// Joins in key order, then sorts the joined rows back into the order of the inputs.
    pub(super) fn join_in_input_order(
        &self,
        runs: Vec<Run>,
        sorted: &[Span],
        to: &mut dyn Destination,
    ) -> Result<()> {
        let (budget, resident) = (self.budget, runs.iter().map(Run::resident).sum::<usize>());
        let memory = (budget.work.saturating_sub(resident + self.sorted_memory(sorted)) * 2 / 5)
            .saturating_sub(budget.writes.memory());
        let sorter = Sorter::new(memory, memory, 1, self.temp, budget);
        sorter.expect(runs.iter().map(|run| 2 * run.bytes).sum());
        let mut resort =
            Resort { filler: Filler::new(Place::default()), spiller: sorter.spiller(), sorter: &sorter };
        self.join_runs(runs, sorted, budget.work - memory - budget.writes.memory(), &[], &mut resort)?;
        resort.filler.flush(&sorter, &mut resort.spiller)?;
        resort.spiller.finish()?;
        let runs = sorter.with_runs(std::mem::take);
        let shuffle = Shuffle {
            runs,
            sorted: &[],
            memory: budget.work,
            grouping: Grouping::None,
            outputs: &self.plan.outputs,
        };
        self.shuffle(shuffle, to, |reducer, range| {
            tree::merge(&range.stretches, |rows| {
                rows.iter().try_for_each(|row| reducer.emitter.emit_resorted(row.record))
            })
        })
    }

    fn shuffle(
        &self,
        shuffle: Shuffle,
        to: &mut dyn Destination,
        reduce: impl Fn(&mut Reducer, &Range) -> Result<()> + Sync,
    ) -> Result<()> {
        let Shuffle { mut runs, sorted, memory, grouping, outputs } = shuffle;
        let (budget, control) = (self.budget, self.control);
        let free = memory.saturating_sub(runs.iter().map(Run::resident).sum());
        let memory = free.saturating_sub(self.sorted_memory(sorted) + budget.writes.memory());
        // A sorted input is read by a thread of its own.
        let threads = (budget.threads - usize::from(!sorted.is_empty())).max(1);
        let workers = (1..=threads)
            .rev()
            .find(|&workers| self.writing_memory(outputs, workers) <= memory / 2)
            .unwrap_or(1);
        let eighth = memory.saturating_sub(self.writing_memory(outputs, workers)).max(8 * budget.block) / 8;
        let (for_cursors, in_flight, waiting, hold) =
            (3 * eighth, 2 * eighth + eighth / 2, eighth + eighth / 2, budget.hold.min(eighth / 2));

        self.rank(&mut runs);
        let mut runs = merge_down(runs, for_cursors.max(budget.read.0 * 16), free, self.temp, budget)?;
        self.rank(&mut runs);
        lock(&self.temp.written).merge_passes += u64::from(runs.iter().any(|run| run.resident() == 0));
        control.begin(
            Phase::Reduce,
            spans::bytes(self.plan, sorted)
                .0
                .map(|bytes| bytes + runs.iter().map(|run| run.bytes).sum::<u64>()),
        );
        let is_parquet = outputs.iter().any(|output| output.packing == Packing::Parquet);
        let largest = (in_flight / (workers + 2)).min(if is_parquet { PARQUET_RANGE } else { budget.range });
        let sink = Sink::new(to, waiting, in_flight, budget.chunk, control);
        let tallies = std::thread::scope(|scope| {
            let mut cursors = open_runs(runs, for_cursors, outputs.is_empty(), budget, control);
            let long_rows = LongRows::default();
            for span in sorted {
                let blocks = ahead(
                    scope,
                    usize::from(budget.threads > 1),
                    self.sorted_blocks(span, long_rows.clone()),
                )?;
                cursors.push(Cursor { tag: self.plan.tables[span.table].routes[0].tag as u32, blocks });
            }
            cursors.sort_by_key(|cursor| (cursor.tag as usize == self.plan.rules.streamed, cursor.tag));
            let (mut ranges, sink) =
                (Ranges::new(cursors, grouping, Shares { hold, temp: self.temp, budget }), &sink);
            let mut next = move || {
                let Some(range) = ranges.next(sink.range_target(largest, workers))? else { return Ok(None) };
                Ok(Some((sink.admit(range.weight(budget))?, range)))
            };
            let ranges = Mutex::new(ahead(
                scope,
                if budget.threads > 1 && budget.direct_spill { RANGES_AHEAD } else { 0 },
                std::iter::from_fn(move || next().transpose()),
            )?);
            control.parallel(workers, |_| {
                let ticket = Cell::new(0);
                let mut reducer = self.reducer(sink, &ticket, outputs);
                while let Some((number, range)) = { lock(&ranges).next() }.transpose()? {
                    ticket.set(number);
                    reduce(&mut reducer, &range)?;
                    drop(range);
                    reducer.flush()?;
                    sink.close(number)?;
                }
                Ok(reducer.finish())
            })
        })?;
        tallies.into_iter().for_each(|tally| lock(&self.account.tally).absorb(tally));
        Ok(())
    }

    /// The rows of a sorted span, as blocks.
    fn sorted_blocks<'s>(
        &'s self,
        span: &'s Span,
        long_rows: LongRows,
    ) -> impl Iterator<Item = Result<Block>> + Send + 's {
        let (table, budget) = (&self.plan.tables[span.table], self.budget);
        let limit = Projector::limit(budget);
        let mut reader = Reader::new(table, span, long_rows, budget, self.control);
        let mut projector = Projector::new(table, &self.plan.spec, limit, budget);
        let (mut chunk, mut done, pool) = (Chunk::new(budget), true, Pool::new(Encoder::capacity(limit)));
        let mut next = move || {
            while !done || reader.next(&mut chunk)? {
                done = projector.fill(&mut chunk)?;
                let encoder = &mut projector.encoder;
                self.report(span, &encoder.take_counts(), &encoder.rejects)?;
                if done {
                    chunk.release(budget);
                }
                if encoder.lanes[0].batch.rows > 0 {
                    return Ok(Some(Block::take(&mut encoder.lanes[0].batch, &pool)));
                }
            }
            Ok(None)
        };
        std::iter::from_fn(move || next().transpose())
    }
}

/// What one pass of merge and reduce reads and writes.
struct Shuffle<'s> {
    runs: Vec<Run>,
    sorted: &'s [Span],
    memory: usize,
    grouping: Grouping<'s>,
    outputs: &'s [OutputPlan],
}

/// Feeds joined rows back into a sorter.
struct Resort<'s> {
    sorter: &'s Sorter<'s>,
    filler: Filler,
    spiller: Spiller<'s>,
}

impl Destination for Resort<'_> {
    fn write(&mut self, piece: Piece) -> Result<Option<Buffer>> {
        match piece.body {
            Body::Bytes(records) => self
                .filler
                .push(&records, piece.rows as usize, self.sorter, &mut self.spiller)
                .map(|()| Some(records)),
            Body::RowGroup(_) => Ok(None),
        }
    }
}
