//! Divides the budget. Every fraction of it that a stage uses is in this module.
//!
//! What outlives a phase is [`Held`]: runs that stayed in memory, and the lookup sides that are being probed. Each
//! phase gets a [`Grant`] of what that leaves, and cuts its buffers from the grant.

mod fit;
mod shares;

pub use fit::fit;
pub use shares::*;

use super::{Action, Method, Plan, Stage, StageSink, StageStep, spans};
use crate::api::{Order, Settings};
use crate::budget::{Budget, MIB, Writes};
use crate::format::Projector;
use crate::record::buffer::PAGE;
use crate::reduce::{How, KeyFilterPlan, Reducing};
use crate::table::short_records::ShortRecords;
use crate::table::{Encoder, Table};

/// Chunks that each thread may be ahead of the output, where rows stream.
pub const CHUNKS_AHEAD: usize = 8;
/// Bytes of the budget for each task of a cluster, so that a list of their runs takes a few hundredths of it at most.
const BUDGET_PER_TASK: usize = 16 * 1024;

/// A share of the budget, in bytes. It cannot be copied, so what is taken from it is not handed out twice.
#[derive(Debug)]
pub struct Grant(usize);

impl Grant {
    /// All that `held` leaves of the budget.
    pub fn beside(held: Held, budget: &Budget) -> Grant {
        Grant(budget.work.saturating_sub(held.bytes))
    }

    pub fn bytes(&self) -> usize {
        self.0
    }

    /// Splits off `bytes`, or all that is left if that is less.
    pub fn take(&mut self, bytes: usize) -> Grant {
        let taken = bytes.min(self.0);
        self.0 -= taken;
        Grant(taken)
    }
}

/// What stays in memory from one phase to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Held {
    pub bytes: usize,
    /// The longest record of each lookup side, added up: what probing can add to one row.
    pub longest_partners: usize,
}

/// Bytes of memory for one thread to hand one step's rows to the next.
fn forwarding(budget: &Budget) -> usize {
    Encoder::capacity(budget.chunk) + ShortRecords::MEMORY
}

/// Bytes of memory that `workers` need to take rows through `steps` into `sink`, a sorter's own aside.
pub fn emitting(plan: &Plan, steps: &[StageStep], sink: StageSink, workers: usize, held: Held) -> usize {
    let budget = &plan.budget;
    let side_files =
        steps.iter().flat_map(|step| &plan.steps[step.step].emit.side_files).map(|file| file.output);
    let outputs = side_files.chain((sink == StageSink::Output).then_some(0));
    let writing = |output: usize| {
        let (once, each) = plan.outputs[output].memory(budget);
        (once + workers * each).max(workers * 2 * budget.chunk)
    };
    let hand_overs = steps.len() - usize::from(sink == StageSink::Output);
    let partners = (steps.len() + 1) * held.longest_partners.min(budget.max_record());
    outputs.map(writing).sum::<usize>() + workers * (hand_overs * forwarding(budget) + partners)
}

/// Bytes of memory that `workers` need to stream the files of `steps` through them.
fn scanning(plan: &Plan, steps: &[StageStep], workers: usize) -> usize {
    let budget = &plan.budget;
    let tables = steps.iter().flat_map(|step| &plan.tables[plan.steps[step.step].files(step.step)]);
    let each = |table: &Table| {
        workers * (Projector::memory(table, budget) + (CHUNKS_AHEAD + 1) * budget.chunk)
            + table.reader_memory()
    };
    // One long row at a time is read, and each step after the first has a copy of it.
    tables.map(each).max().unwrap_or(0) + budget.long_row() + (steps.len() - 1) * budget.max_record()
}

/// The most threads that can stream files through `steps` within `grant`.
pub fn streaming_workers(
    plan: &Plan,
    steps: &[StageStep],
    sink: StageSink,
    held: Held,
    grant: &Grant,
) -> usize {
    let fits = |&workers: &usize| {
        scanning(plan, steps, workers) + emitting(plan, steps, sink, workers, held) <= grant.bytes()
    };
    (1..=plan.budget.threads).rev().find(fits).unwrap_or(1)
}

/// The fewest bytes that lookup sides leave for the sorter of their stage. Probing saves a whole shuffle, whereas a
/// small sorter only makes more runs.
fn least_sorter(budget: &Budget) -> usize {
    (budget.work / 5).min((budget.work / 12).max(16 * MIB))
}

/// Whether the stage that has `before` so far can go on to probe `step`. `held` includes that step's lookup side.
pub fn can_probe(plan: &Plan, before: &[StageStep], step: usize, held: Held) -> bool {
    let budget = &plan.budget;
    let steps = [before, &[StageStep::probing(step)]].concat();
    let merges = matches!(steps[0].action, Action::Reduce | Action::Restore);
    let source = scanning(plan, &steps, budget.threads).max(if merges { budget.work / 4 } else { 0 });
    // Where the stage ends is not known yet, so there must be room for either kind of sink.
    let may_sort = merges || step + 1 < plan.steps.len();
    let sorting = emitting(plan, &steps, StageSink::NextKey, budget.threads, held) + least_sorter(budget);
    let writing = emitting(plan, &steps, StageSink::Output, budget.threads, held);
    held.bytes + source + writing.max(if may_sort { sorting } else { 0 }) <= budget.work
}

/// Lets all the output's parts be open at once, if the last step could then be probed and memory allows.
pub fn open_parts_side_by_side(plan: &mut Plan) {
    /// More descriptors than this could meet the usual limit of 1,024 beside those of the inputs.
    const MOST_OPEN_PARTS: usize = 256;
    let Plan { budget, steps, outputs, .. } = plan;
    let last = &steps[steps.len() - 1];
    let parts = last.key.parts as usize;
    let may_be_probed = matches!(last.method, Method::ProbeOrShuffle { .. }) && last.order != Order::Key;
    if !may_be_probed || !(2..=MOST_OPEN_PARTS).contains(&parts) {
        return;
    }
    let size = (budget.main_writes.memory() / parts / PAGE).max(1) * PAGE;
    let main_writes = Writes { size: size.min(budget.main_writes.size), behind: 0 };
    outputs[0].settings.part_budget =
        Some(Budget { work: budget.work / parts, main_writes, threads: 1, ..budget.clone() });
    let (once, each) = outputs[0].memory(budget);
    if once + budget.threads * each > budget.work / 2 {
        outputs[0].settings.part_budget = None;
    }
}

/// The largest lookup side that is copied into huge pages. The copy is made while no stage runs, and takes less than
/// what every stage leaves for its sink; but a small budget has no huge page to spare.
pub fn gathered_lookup(budget: &Budget) -> usize {
    if budget.work >= 96 * MIB { budget.work / 10 } else { 0 }
}

/// A lookup side of no more than these bytes is not worth measuring exactly.
pub fn small_lookup(budget: &Budget) -> usize {
    budget.work / 16
}

/// Gives the plan a key filter, if its first step is a join that only counts the streamed rows that have no partner,
/// or only those that have one.
pub fn add_key_filter(plan: &mut Plan, settings: &Settings) {
    /// A byte of filter for this many of the lookup side gives a short row's key 8 bits, and a long one's more.
    const BYTES_PER_FILTER_BYTE: u64 = 16;
    /// The most of the working memory that the filter takes. Past that, it lets more rows pass in error.
    const WORK_FRACTION: usize = 24;
    /// The same for its window of integers. At 256M that has room for about 30 million.
    const WINDOW_FRACTION: usize = 64;
    let step = &plan.steps[0];
    let (Method::ProbeOrShuffle { lookup }, Reducing::Join(rules)) = (step.method, &step.reducing) else {
        return;
    };
    let counts_matches = rules.how == How::Anti && rules.streamed == 0 && step.key.has_integer_keys();
    // A cached run must have all its rows, and a task of a cluster sees only some of the lookup side.
    if !(rules.discards_unmatched_streamed_rows() || counts_matches)
        || step.key.columns.is_empty()
        || settings.cache.is_some()
        || settings.spark.is_some()
    {
        return;
    }
    let size = spans::size(plan, &spans::divide(plan, [lookup], 1, false));
    let decoded = if size.stored.is_some() { size.decoded } else { u64::MAX };
    let bloom_bytes =
        (decoded / BYTES_PER_FILTER_BYTE).min((plan.budget.work / WORK_FRACTION) as u64) as usize;
    let window_bytes = decoded.min((plan.budget.work / WINDOW_FRACTION) as u64) as usize;
    let filter = if counts_matches {
        // A count takes a byte for each thread, out of the share of the Bloom filter, which is never certain.
        let counted_keys =
            (plan.budget.work / WORK_FRACTION / plan.budget.threads).min(8 * window_bytes).max(1);
        KeyFilterPlan { lookup, bloom_bytes: 0, window_bytes, counted_keys }
    } else {
        KeyFilterPlan { lookup, bloom_bytes, window_bytes, counted_keys: 0 }
    };
    plan.budget.work -= filter.bloom_bytes + window_bytes + filter.counted_keys * plan.budget.threads;
    plan.key_filter = Some(filter);
}

/// The most bytes of a step's runs that may wait in memory while an earlier stage runs.
pub fn waiting_runs(budget: &Budget) -> usize {
    budget.work / 8
}

/// The most tasks of a cluster that read the inputs, or that share one merge. A later task lists a run from each.
pub fn most_tasks(budget: &Budget) -> usize {
    budget.total / BUDGET_PER_TASK
}

/// The most bytes of frames that a task of a cluster fills side by side.
pub fn open_frames(budget: &Budget) -> usize {
    budget.work / 16
}

/// The most frames that it fills side by side. Smaller ones would cost Python and the JVM too much for each byte.
pub fn most_open_frames(budget: &Budget) -> usize {
    const LEAST_FRAME: usize = MIB / 32;
    open_frames(budget) / LEAST_FRAME
}

/// The most runs that a task of a cluster lists: one from each task, with room for inputs that divide unevenly.
pub fn most_received_runs(budget: &Budget) -> usize {
    4 * most_tasks(budget)
}

/// The most bytes of the runs that Spark brings to a task of `stage` that may stay in memory beside `held`.
pub fn received_runs(plan: &Plan, stage: &Stage, held: Held) -> usize {
    let grant = Grant::beside(held, &plan.budget);
    // The lookup sides of later steps have been granted much of what runs could otherwise take.
    if held.bytes > small_lookup(&plan.budget) {
        0
    } else {
        kept_runs(plan, stage.steps[0].step, &[], &grant).min(grant.bytes() * 2 / 5)
    }
}

/// The most bytes of runs that stay in memory in a task of a cluster that only divides them among ranges.
pub fn divided_runs(budget: &Budget) -> usize {
    budget.work / 2
}
