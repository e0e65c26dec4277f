//! The passes of a stage that need no shuffle: a file streams through the row steps, or a probed join ends.

use std::sync::Arc;

use super::Engine;
use super::feed::SortDuty;
use super::lookup::LookupIndex;
use super::scan::{Consumer, Scan};
use super::worker::{Indexes, Pass, Worker};
use crate::error::{Error, Result};
use crate::format::Span;
use crate::output::{Destination, Sink};
use crate::plan::memory::{self, CHUNKS_AHEAD};
use crate::plan::{StageSink, spans};
use crate::progress::Phase;
use crate::reduce::{Host, IntervalProber, MatchCounter, Prober, RangeJoiner, Reducing, RowStep};
use crate::table::Encoder;

impl<'a> Pass<'a> {
    /// Streams `spans`, which are of one table, through the steps. Its chunks are numbered on from `first_number`, and
    /// the next
    /// free number is returned.
    pub fn stream(
        self,
        spans: &[Span],
        indexes: &'a Indexes,
        first_number: u64,
        destination: &mut dyn Destination,
    ) -> Result<u64> {
        let Pass { engine, .. } = self;
        let table = spans[0].table;
        let phase = if self.sink == StageSink::Output { Phase::Reduce } else { Phase::Map };
        engine.begin_reading(phase, spans, spans::size(engine.plan, spans).stored);

        let workers = memory::streaming_workers(engine.plan, self.steps, self.sink, self.held, self.grant);
        let sink = self.chunk_sink(destination, workers);
        let scan = Scan::new(engine, spans, 1, false);
        let counters: Vec<_> = (0..workers).map_while(|_| engine.match_counter(table)).collect();
        engine.control.parallel(workers, |thread| {
            let worker = Worker::new(self, indexes, &sink, first_number);
            let steps = worker.row_step(0, engine.plan.tables[table].routes[0].tag);
            let mut streamer = Streamer {
                engine,
                table,
                counter: counters.get(thread),
                worker: &worker,
                sink: &sink,
                steps,
                duty: SortDuty::new(self.feed),
            };
            scan.work(&mut streamer)?;
            streamer.steps.finish()?;
            streamer.duty.finish()
        })?;
        if let Some(LookupIndex::Keys(lookup)) = indexes.get(&0)
            && let Some(counts) = MatchCounter::total(&counters)
        {
            lookup.add_hits_by(|key| counts.of(key, &engine.plan.steps[0].key));
        }
        scan.finish().map(|()| first_number + sink.tickets())
    }

    /// Ends a probed join: counts the rows of its lookup side, and emits those without a partner that are wanted.
    pub fn settle(
        self,
        index: &LookupIndex,
        indexes: &'a Indexes,
        first_number: u64,
        destination: &mut dyn Destination,
    ) -> Result<u64> {
        let step = &self.engine.plan.steps[self.steps[0].step];
        let sink = self.chunk_sink(destination, 1);
        let worker = Worker::new(self, indexes, &sink, first_number);
        worker.begin(sink.admit(1)?);
        let emitter = worker.emitter(0, &step.emit);
        let in_order = step.orders_unmatched_lookup_rows();
        match (&step.reducing, index) {
            (Reducing::Join(rules), LookupIndex::Keys(table)) => {
                Prober::settle(rules, table, emitter, in_order)?
            }
            (Reducing::Range(rules), LookupIndex::Intervals(index)) => {
                IntervalProber::settle(RangeJoiner::new(rules, &step.layouts, emitter), index, in_order)?
            }
            _ => return Err(Error::fault("a step has the index of another kind of join")),
        }
        worker.end().map(|()| first_number + 1)
    }

    fn chunk_sink<'s>(&self, destination: &'s mut dyn Destination, workers: usize) -> Sink<'s>
    where
        'a: 's,
    {
        let (chunk, ahead) = (self.engine.budget.chunk, workers * CHUNKS_AHEAD);
        Sink::new(destination, workers, ahead * chunk, ahead, chunk, self.engine.control)
    }
}

/// Takes each chunk's records through the row steps, under a ticket of the sink.
struct Streamer<'w, 'a, 's> {
    engine: &'a Engine<'a>,
    table: usize,
    counter: Option<&'w Arc<MatchCounter>>,
    worker: &'w Worker<'a, 's>,
    sink: &'a Sink<'s>,
    steps: Box<dyn RowStep + 'w>,
    duty: SortDuty<'a>,
}

impl Consumer for Streamer<'_, '_, '_> {
    type Shared = ();

    const ORDERS_ALL_SPANS: bool = true;

    fn open(&self, _span: &Span) {}

    fn begin_chunk(&mut self) -> Result<()> {
        self.sink.admit(1).map(|ticket| self.worker.begin(ticket))
    }

    fn wait_turn(&self, (): &(), _chunk: u64) -> Result<()> {
        self.worker.wait_turn()
    }

    fn consume(&mut self, (): &(), _chunk: u64, encoder: &mut Encoder, _ends_chunk: bool) -> Result<()> {
        self.engine.sift(self.table, encoder, self.counter);
        self.steps.push(&mut encoder.routes[0].writer.batch)
    }

    fn end_chunk(&mut self, (): &(), _chunk: u64, _ends_span: bool) -> Result<()> {
        self.steps.flush().map_err(|error| self.worker.in_turn(error))?;
        self.worker.end()?;
        self.duty.sort_full_arenas()
    }
}
