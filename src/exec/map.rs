//! The map phase: a step's files in, tagged and sorted runs out, on every core.
//!
//! All threads that read a span fill one arena. Each projects a chunk on its own, and takes a place for the records
//! when its turn comes, so a run is consecutive rows of one input even from a pipe. It copies them there after its
//! turn. The thread that fills the arena leaves with it to sort and write it, while the others start on the next.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Engine;
use super::cached::Cached;
use super::scan::{Consumer, Scan};
use crate::control::lock;
use crate::cpu_time::{SerialClock, Stopwatch};
use crate::error::Result;
use crate::format::Span;
use crate::map::{Arena, Filler, Sorter};
use crate::plan::memory::{MapShares, SorterShares};
use crate::plan::spans;
use crate::progress::Phase;
use crate::record::Batch;
use crate::reduce::{Combiner, MatchCounter};
use crate::spill::{Run, RunOrigin, Spiller};
use crate::summary::{ReadCounts, SerialWork};
use crate::table::Encoder;
use crate::table::absorber::SharedAbsorber;
use crate::wait::Turns;

impl<'a> Engine<'a> {
    /// Sorts the files of `tables` into runs, or takes those from the cache. The `earlier` runs of the same step may
    /// be moved to the disk to make room, and are returned with the new ones. The `sorted` spans are not read here.
    pub(super) fn map_tables(
        &self,
        tables: Range<usize>,
        sorted: &[Span],
        earlier: Vec<Run>,
        shares: MapShares,
    ) -> Result<Vec<Run>> {
        let mut unsorted: Vec<_> =
            tables.filter(|&table| sorted.iter().all(|span| span.table != table)).collect();
        // The key filter is of use only once the lookup side is whole.
        unsorted.sort_by_key(|&table| self.key_filter_of(table).is_none());
        let mut spans = spans::divide(self.plan, unsorted, shares.open_spans, self.cache.is_some());
        let cached = Cached::load(self, &mut spans, shares.workers)?;
        let is_for_cache = |span| cached.wants(span);
        let sorter = self.sorter(shares.sorter).with_cache(self.cache, &is_for_cache);
        sorter.adopt(earlier);
        self.map(&spans, &sorter, shares, &cached)?;
        drop(spans);
        let mut runs = sorter.with_runs(std::mem::take);
        cached.store(self.plan, &mut runs)?;
        Ok(runs)
    }

    pub(super) fn sorter(&self, shares: SorterShares) -> Sorter<'a> {
        Sorter::new(shares.memory, shares.keep, shares.arenas, self.temp, self.budget)
            .after_combiner(shares.combiner > 0)
    }

    pub(super) fn map(
        &self,
        spans: &[Span],
        sorter: &Sorter,
        shares: MapShares,
        cached: &Cached,
    ) -> Result<()> {
        if spans.is_empty() {
            return Ok(());
        }
        let size = spans::size(self.plan, spans);
        self.begin_reading(Phase::Map, spans, size.stored);
        let doubtful = self.doubtful_bytes(spans);
        sorter.expect(size.decoded - doubtful);
        sorter.expect_some_of(doubtful);
        if let Some(filter) = self.key_filter_of(spans[0].table) {
            filter.expect_spans(spans.iter().filter(|span| span.table == spans[0].table).count());
        }
        let combining = self.combiner_plan(self.plan.step_of(spans[0].table), shares.sorter.combiner, true);
        let scan = Scan::new(self, spans, shares.open_spans, true);
        let counters = self.control.parallel(shares.workers, |_| {
            let combiner = combining.as_ref().map(Combiner::new);
            let mut mapper = Mapper {
                engine: self,
                sorter,
                spiller: sorter.spiller(),
                cached,
                combiner,
                counter: None,
                open_spans: shares.open_spans,
                turn: ArenaTurn::Awaited,
            };
            scan.work(&mut mapper)?;
            mapper.spiller.finish().map(|()| mapper.counter)
        })?;
        if let Some(counts) = MatchCounter::total(&Vec::from_iter(counters.into_iter().flatten())) {
            self.account.steps[0].set_left_out_matches(counts);
        }
        scan.finish()
    }
}

struct Mapper<'a> {
    engine: &'a Engine<'a>,
    sorter: &'a Sorter<'a>,
    spiller: Spiller<'a>,
    cached: &'a Cached<'a>,
    combiner: Option<Combiner<'a>>,
    /// It is made once the lookup side of an anti join is whole.
    counter: Option<Arc<MatchCounter>>,
    open_spans: usize,
    turn: ArenaTurn,
}

/// Where a mapper stands with its chunk's turn at the arenas.
enum ArenaTurn {
    Awaited,
    Held(Stopwatch),
    /// The turn is over. If it has filled an arena, this mapper has taken that away to sort it.
    Passed(Option<Arena>),
}

struct SpanArenas<'a> {
    table: usize,
    turns: Turns,
    clock: SerialClock<'a>,
    /// One for each route.
    fillers: Mutex<Vec<Filler>>,
}

impl SpanArenas<'_> {
    /// Appends what a combiner gives to the arena of the one route, and sorts that if it is then full.
    fn append(&self, batch: &Batch, sorter: &Sorter, spiller: &mut Spiller) -> Result<()> {
        let mut fillers = lock(&self.fillers);
        fillers[0].push(&batch.bytes, batch.rows, sorter, spiller)?;
        let full = fillers[0].take_if_full();
        drop(fillers);
        full.map_or(Ok(()), |arena| sorter.seal(arena, spiller))
    }
}

impl Mapper<'_> {
    fn take_turn(&mut self, shared: &SpanArenas, chunk: u64) -> Result<()> {
        if let ArenaTurn::Awaited = self.turn {
            shared.turns.wait(self.engine.control, chunk)?;
            self.turn = ArenaTurn::Held(Stopwatch::start());
        }
        Ok(())
    }

    fn pass_turn(&mut self, shared: &SpanArenas) {
        if let ArenaTurn::Held(stopwatch) = &self.turn {
            let full = lock(&shared.fillers).iter_mut().find_map(Filler::take_if_full);
            shared.clock.add(stopwatch);
            shared.turns.pass();
            self.turn = ArenaTurn::Passed(full);
        }
    }
}

impl<'a> Consumer for Mapper<'a> {
    type Shared = SpanArenas<'a>;

    const ORDERS_ALL_SPANS: bool = false;

    fn open(&self, span: &Span) -> SpanArenas<'a> {
        let filler = |tag: usize| Filler::new(RunOrigin { tag: tag as u32, span: span.number, number: 0 });
        let routes = &self.engine.plan.tables[span.table].routes;
        SpanArenas {
            table: span.table,
            turns: Turns::default(),
            clock: self.engine.control.cpu.clock(SerialWork::Collect, self.open_spans),
            fillers: Mutex::new(routes.iter().map(|route| filler(route.tag)).collect()),
        }
    }

    fn begin_chunk(&mut self) -> Result<()> {
        Ok(())
    }

    fn wait_turn(&self, shared: &SpanArenas, chunk: u64) -> Result<()> {
        shared.turns.wait(self.engine.control, chunk)
    }

    fn consume(
        &mut self,
        shared: &SpanArenas,
        chunk: u64,
        encoder: &mut Encoder,
        ends_chunk: bool,
    ) -> Result<()> {
        if let Some(filter) = self.engine.key_filter_of(shared.table) {
            filter.add(&encoder.routes[0].writer.batch);
        } else {
            if self.counter.is_none() {
                self.counter = self.engine.match_counter(shared.table);
            }
            if let Some(share) = self.engine.sift(shared.table, encoder, self.counter.as_ref()) {
                self.sorter.settle_share(share);
            }
        }
        let batch = &mut encoder.routes[0].writer.batch;
        if let Some(combiner) = &mut self.combiner {
            return combiner.push(batch, &mut |passed| {
                shared.turns.wait(self.engine.control, chunk)?;
                lock(&shared.fillers)[0].push(&passed.bytes, passed.rows, self.sorter, &mut self.spiller)
            });
        }
        self.take_turn(shared, chunk)?;
        let last_route = encoder.routes.len() - 1;
        for (number, route) in encoder.routes.iter().enumerate() {
            let batch = &route.writer.batch;
            let loan = lock(&shared.fillers)[number].place(
                &batch.bytes,
                batch.rows,
                self.sorter,
                &mut self.spiller,
            )?;
            if ends_chunk && number == last_route {
                self.pass_turn(shared);
            }
            if let Some(loan) = loan {
                loan.fill(&batch.bytes);
            }
        }
        Ok(())
    }

    fn end_chunk(&mut self, shared: &SpanArenas, chunk: u64, ends_span: bool) -> Result<()> {
        self.take_turn(shared, chunk)?;
        self.pass_turn(shared);
        if let ArenaTurn::Passed(Some(full)) = std::mem::replace(&mut self.turn, ArenaTurn::Awaited) {
            self.sorter.seal(full, &mut self.spiller)?;
        }
        if ends_span {
            if let Some(filter) = self.engine.key_filter_of(shared.table) {
                filter.end_span();
            }
            lock(&shared.fillers)
                .iter_mut()
                .try_for_each(|filler| filler.flush(self.sorter, &mut self.spiller))?;
        }
        let Some(combiner) = &mut self.combiner else { return Ok(()) };
        combiner.empty_if_full(&mut |combined| shared.append(combined, self.sorter, &mut self.spiller))
    }

    /// The check of a sorted input and the survey of a typed output's cells must see every row.
    fn absorber(&self, span: &Span) -> Option<SharedAbsorber> {
        let is_watched =
            self.engine.plan.tables[span.table].sorted || self.engine.account.surveys.is_open(span.table);
        self.combiner.as_ref().filter(|_| !is_watched)?.absorber()
    }

    fn leave(&mut self, shared: &SpanArenas) -> Result<()> {
        let Some(combiner) = &mut self.combiner else { return Ok(()) };
        combiner.empty(&mut |combined| shared.append(combined, self.sorter, &mut self.spiller))?;
        let last = lock(&shared.fillers)[0].take();
        last.map_or(Ok(()), |arena| self.sorter.seal(arena, &mut self.spiller))
    }

    fn count(&self, span: &Span, counts: &[ReadCounts]) {
        self.cached.count(span, counts);
    }
}
