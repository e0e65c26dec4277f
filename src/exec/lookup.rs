//! Loads the lookup side of a join, and finds out whether it can be probed.
//!
//! It is sorted into runs like any input. If it turns out not to fit, no work is lost: the runs wait for the merge.

use super::Engine;
use super::engine::StageStore;
use crate::api::Order;
use crate::error::Result;
use crate::merge::Cursor;
use crate::plan::memory::{self, Grant, Held};
use crate::plan::{Method, StageStep, StepPlan};
use crate::record::buffer::{HUGE_PAGE, PAGE};
use crate::record::{Record, records};
use crate::reduce::{HashTable, IntervalIndex, Placement, Reducing};
use crate::spill::{Block, Pools, Run, RunOrigin, RunReader, RunWriter};

/// The records of a lookup side, in memory.
pub struct Lookup {
    pub blocks: Vec<Block>,
    pub tag: usize,
    /// Where its keys go, if its index is a hash table.
    placement: Placement,
    /// Bytes that it takes with its index, and bytes of its longest record.
    pub memory: usize,
    pub longest: usize,
}

/// What finds the partners of a row among the records of a lookup side.
pub enum LookupIndex<'a> {
    Keys(HashTable<'a>),
    Intervals(IntervalIndex<'a>),
}

impl Lookup {
    pub fn index<'a>(&'a self, step: &'a StepPlan) -> LookupIndex<'a> {
        match &step.reducing {
            Reducing::Range(rules) => LookupIndex::Intervals(IntervalIndex::new(
                &self.blocks,
                rules.layout(&step.key, &step.layouts),
            )),
            _ => LookupIndex::Keys(HashTable::new(&self.blocks, self.tag, self.placement, &step.key)),
        }
    }
}

impl Engine<'_> {
    /// Reads the lookup side of `step` into `store`, and says whether it fits beside the steps `before` it.
    pub(super) fn load_lookup(
        &self,
        before: &[StageStep],
        step: usize,
        store: &mut StageStore,
    ) -> Result<bool> {
        let Method::ProbeOrShuffle { lookup } = self.plan.steps[step].method else { return Ok(false) };
        // With the cache, a job of one step has more to gain from keeping the runs of both sides.
        let caches_both_sides = self.cache.is_some() && self.plan.steps.len() == 1;
        let held = store.held();
        if caches_both_sides
            || store.mapped_lookups.contains(&step)
            || !memory::can_probe(self.plan, before, step, held)
        {
            return Ok(false);
        }
        let table = self.plan.steps[step].tables.start + lookup;
        let shares = memory::lookup_shares(self.plan, table, Grant::beside(held, self.budget));
        let mut runs = self.map_tables(table..table + 1, &[], Vec::new(), shares)?;

        runs.sort_by_key(|run| run.origin);
        // An anti join is probed for key order only to leave out its matches, unless the key filter does that.
        let needs_no_table = self.plan.steps[step].order == Order::Key
            && self.key_filter_of(table).is_some_and(|filter| filter.counts_all_matches());
        if !needs_no_table
            && let Some(mut loaded) = self.load_if_it_fits(&runs, lookup, before, step, held)?
        {
            if self.plan.steps[step].keep[lookup].is_some() {
                loaded.blocks.clear();
                loaded.blocks = self.kept_blocks(&runs, step)?;
            }
            runs.iter().for_each(Run::release);
            store.lookups.insert(step, loaded);
            return Ok(true);
        }

        let waits_for_a_stage = !before.is_empty();
        if waits_for_a_stage
            && runs.iter().map(Run::resident).sum::<usize>() > memory::waiting_runs(self.budget)
        {
            let mut spiller = self.temp.spiller(self.budget);
            runs.iter_mut().try_for_each(|run| spiller.evict(run))?;
            spiller.finish()?;
        }
        store.runs.entry(step).or_default().append(&mut runs);
        store.mapped_lookups.insert(step);
        Ok(false)
    }

    fn load_if_it_fits(
        &self,
        runs: &[Run],
        tag: usize,
        before: &[StageStep],
        step: usize,
        held: Held,
    ) -> Result<Option<Lookup>> {
        let rows = runs.iter().map(|run| run.rows).sum();
        let longest = runs.iter().map(|run| run.longest as usize).max().unwrap_or(0);
        // Rows without a partner that are emitted in order are listed first.
        let listing = if self.plan.steps[step].orders_unmatched_lookup_rows() {
            2 * size_of::<Record>() * rows as usize
        } else {
            0
        };
        // `--keep` merges all the runs at once, and copies the rows that it keeps.
        let keeps = self.plan.steps[step].keep[tag].is_some();
        if keeps && runs.len() > self.budget.fan_in {
            return Ok(None);
        }
        let copies = if keeps { 2 } else { 1 };
        let loaded = copies * runs.iter().map(|run| self.loaded_size(run)).sum::<usize>() + listing;
        let is_hashed_as_read = !keeps && matches!(self.plan.steps[step].reducing, Reducing::Join(_));
        let is_gathered =
            is_hashed_as_read && (HUGE_PAGE / 4..=memory::gathered_lookup(self.budget)).contains(&loaded);
        let gathering = if is_gathered { HUGE_PAGE } else { 0 };
        let memory_if_it_fits = |placement: Placement, repeats: u64| {
            let index = match self.plan.steps[step].reducing {
                Reducing::Range(_) => IntervalIndex::memory(rows, self.budget.threads)?,
                _ => HashTable::memory(placement, rows, repeats, self.budget.threads)?,
            };
            let bytes = loaded + gathering + index;
            let with_lookup =
                Held { bytes: held.bytes + bytes, longest_partners: held.longest_partners + longest };
            (bytes <= self.budget.lookup && memory::can_probe(self.plan, before, step, with_lookup))
                .then_some(bytes)
        };
        let hashed = Placement::hashed(rows);
        if memory_if_it_fits(hashed, 0).is_none() {
            return Ok(None);
        }
        let pools = Pools::new(self.budget.chunk, self.budget);
        let blocks = runs.iter().flat_map(|run| RunReader::new(run.clone(), &pools, self.control));
        let mut blocks = blocks.collect::<Result<Vec<_>>>()?;
        if is_gathered {
            blocks = self.gathered(&blocks, &pools)?;
        }
        // Memory is to spare if no later step could be denied its own lookup side for want of it.
        let is_to_spare =
            |&bytes: &usize| bytes <= memory::small_lookup(self.budget) || step + 1 == self.plan.steps.len();
        let spec = &self.plan.steps[step].key;
        let dense = Placement::dense(&blocks, spec).filter(|&dense| {
            let is_no_larger = dense.buckets() <= hashed.buckets();
            is_no_larger || memory_if_it_fits(dense, 0).is_some_and(|bytes| is_to_spare(&bytes))
        });
        let with = |placement: Placement| {
            // Repeated keys take more memory. They are counted only if that could decide.
            let at_worst = memory_if_it_fits(placement, rows).filter(is_to_spare);
            let counted = || memory_if_it_fits(placement, HashTable::count_repeats(&blocks, placement, spec));
            at_worst.or_else(counted).map(|memory| (placement, memory))
        };
        let chosen = dense.and_then(with).or_else(|| with(hashed));
        Ok(chosen.map(|(placement, memory)| Lookup { blocks, tag, placement, memory, longest }))
    }

    /// The rows that `--keep` leaves of the `runs` of a lookup side.
    fn kept_blocks(&self, runs: &[Run], step: usize) -> Result<Vec<Block>> {
        let pools = Pools::new(self.budget.chunk, self.budget);
        let open = |run: &Run| Cursor {
            tag: run.origin.tag,
            blocks: Box::new(RunReader::new(run.clone(), &pools, self.control)),
        };
        let kept = self.keep_rows(step, runs.iter().map(open).collect(), self.budget.chunk);
        kept.into_iter().flat_map(|cursor| cursor.blocks).collect()
    }

    /// The records of `blocks` in one buffer of huge pages. The runs of a small lookup side are too small for those,
    /// and each probe would then miss the address cache as well as the data cache.
    fn gathered(&self, blocks: &[Block], pools: &Pools) -> Result<Vec<Block>> {
        let bytes = blocks.iter().map(|block| block.bytes().len()).sum();
        let rows = blocks.iter().map(|block| block.rows).sum();
        let capacity =
            (RunWriter::memory(bytes, rows, self.budget) - PAGE).next_multiple_of(HUGE_PAGE) + PAGE;
        let mut writer = RunWriter::in_memory(RunOrigin::default(), capacity, self.budget);
        blocks
            .iter()
            .flat_map(|block| records(block.bytes()))
            .try_for_each(|record| writer.push(record.whole().bytes()))?;
        RunReader::new(writer.finish()?, pools, self.control).collect()
    }

    /// Bytes that `run` takes once all its blocks are in memory. Reads overlap by a block, and the last is not full.
    fn loaded_size(&self, run: &Run) -> usize {
        match run.resident() {
            0 if run.longest as usize > self.budget.chunk / 4 => {
                2 * run.bytes as usize + 2 * self.budget.chunk
            }
            0 => run.bytes as usize * 3 / 2 + 2 * self.budget.chunk,
            resident => resident,
        }
    }
}
