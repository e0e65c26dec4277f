//! Which spans the cache has already, and which it gets from this job.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Engine, Order};
use crate::control::lock;
use crate::error::Result;
use crate::input::Span;
use crate::report::ReadCounts;
use crate::spill::{Cache, Entry, Run};

#[derive(Default)]
pub struct Cached<'a> {
    cache: Option<&'a Cache>,
    /// The runs that it had.
    found: Vec<Run>,
    /// For each span that it lacked, the entry to make and the first tag of its input.
    lacking: Mutex<HashMap<u32, (Entry, u32)>>,
}

impl<'a> Cached<'a> {
    /// Takes those of `spans` that `cache` has out of the list.
    pub fn load(engine: &Engine, cache: Option<&'a Cache>, spans: &mut Vec<Span>) -> Result<Cached<'a>> {
        let Some(store) = cache else { return Ok(Cached::default()) };
        let (plan, lacking, queue) = (engine.plan, Mutex::new(HashMap::new()), Mutex::new(spans.iter()));
        let found = engine.control.parallel(engine.map_shares().workers, |_| {
            let mut found = Vec::new();
            while let Some(span) = { lock(&queue).next() } {
                engine.control.check()?;
                let table = &plan.tables[span.table];
                let Some(file) = span.pieces.first().map(|piece| &table.files[piece.file]) else { continue };
                let Some(identity) = file.identity.filter(|_| !table.sorted) else { continue };
                // Tags belong to runs, not rows, so a file keeps its entry when it changes sides.
                let routes: Vec<_> =
                    table.routes.iter().map(|route| (route.fields, &route.segments)).collect();
                let position = (plan.order == Order::Input).then_some(span.number);
                let reading =
                    (&table.encoding, &table.nulls, table.bad_rows, table.rejects, table.keys_by_value);
                let shape = (&file.shape, &file.content, &file.constants, &table.columns, &table.keys);
                let wanted =
                    Entry::new(&file.path, identity, &(&plan.spec, routes, position, reading, shape));
                // The rejected rows themselves are not kept, so a file that has some is read again to list them.
                let is_enough =
                    |entry: &Entry| !table.rejects || entry.counts.iter().all(|counts| counts.rejected == 0);
                let Some(entry) = store.load(&wanted, engine.budget).filter(is_enough) else {
                    identity.settle();
                    lock(&lacking).insert(span.number, (wanted, table.routes[0].tag as u32));
                    continue;
                };
                engine.account.add_cached(table, &entry.counts);
                found.push((span.number, table.routes[0].tag as u32, entry.runs));
            }
            Ok(found)
        })?;
        let (mut runs, mut hits) = (Vec::new(), std::collections::HashSet::new());
        for (span, first_tag, of_span) in found.into_iter().flatten() {
            hits.insert(span);
            runs.extend(of_span.into_iter().map(|mut run: Run| {
                (run.place.span, run.place.tag) = (span, run.place.tag + first_tag);
                run
            }));
        }
        spans.retain(|span| !hits.contains(&span.number));
        Ok(Cached { cache, found: runs, lacking })
    }

    pub fn wants(&self, span: u32) -> bool {
        lock(&self.lacking).contains_key(&span)
    }

    pub fn count(&self, span: &Span, counts: &[ReadCounts]) {
        if let Some((entry, _)) = lock(&self.lacking).get_mut(&span.number) {
            entry.counts.resize(counts.len(), ReadCounts::default());
            entry.counts.iter_mut().zip(counts).for_each(|(total, more)| *total += *more);
        }
    }

    /// Makes the entries for the newly sorted `runs`, and adds to them the runs that the cache had.
    pub fn store(&self, runs: &mut Vec<Run>) -> Result<()> {
        let Some(cache) = self.cache else { return Ok(()) };
        let mut lacking = std::mem::take(&mut *lock(&self.lacking));
        for run in runs.iter() {
            if let Some((entry, first_tag)) = lacking.get_mut(&run.place.span) {
                entry.runs.push_mut(run.clone()).place.tag -= *first_tag;
            }
        }
        runs.extend_from_slice(&self.found);
        lacking.values().try_for_each(|(entry, _)| cache.store(entry))
    }
}
