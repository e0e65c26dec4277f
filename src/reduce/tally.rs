//! What reducers count: each for itself, and the little that they must share while they run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use super::hits::MatchCounts;
use super::near_miss::Sample;
use crate::budget::Budget;
use crate::control::lock;
use crate::record::key::KeySpec;
use crate::summary::{Changes, HeavyKey};

/// How many of the heaviest keys are named.
const HEAVIEST: usize = 5;
/// Bytes of a key that are kept to order it, and characters of each cell that are kept to name it.
const KEPT: usize = 200;

/// What all the threads of one step share.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub step: usize,
    pub sample: Arc<Sample>,
    /// The sum of the tallies of the threads that have ended.
    tally: Mutex<Tally>,
    /// The first warning of each kind.
    warnings: Mutex<BTreeMap<String, String>>,
    failed: AtomicBool,
    max_rows: Option<u64>,
    /// The rows of the result so far, if they have a limit.
    rows: AtomicU64,
    /// The rows that an anti join has left out of its shuffle, by their keys.
    #[serde(skip)]
    left_out_matches: Mutex<Option<Arc<MatchCounts>>>,
}

impl Findings {
    pub fn new(step: usize, tags: usize, max_rows: Option<u64>, budget: &Budget) -> Findings {
        Findings {
            step,
            sample: Arc::new(Sample::new(budget)),
            tally: Mutex::new(Tally::new(tags)),
            warnings: Mutex::default(),
            failed: AtomicBool::new(false),
            max_rows,
            rows: AtomicU64::new(0),
            left_out_matches: Mutex::default(),
        }
    }

    /// Forgets the counts. The sample and the warnings stay: the same job finds the same keys.
    pub fn clear(&self) {
        let empty = self.new_tally();
        *self.tally() = empty;
        self.failed.store(false, Relaxed);
        self.rows.store(0, Relaxed);
        *lock(&self.left_out_matches) = None;
    }

    pub fn set_left_out_matches(&self, counts: MatchCounts) {
        *lock(&self.left_out_matches) = Some(Arc::new(counts));
    }

    pub(super) fn left_out_matches(&self) -> Option<Arc<MatchCounts>> {
        lock(&self.left_out_matches).clone()
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.tally)
    }

    /// Counts `rows` of `tag` that were left out before the reducer, because of their keys.
    pub fn count_sifted(&self, tag: usize, matched: bool, rows: u64) {
        self.tally().count(tag, matched, rows);
    }

    pub(super) fn new_tally(&self) -> Tally {
        Tally::new(self.tally().sides.len())
    }

    pub(super) fn absorb_tally(&self, tally: Tally) {
        self.tally().absorb(tally);
    }

    /// Adds what a task of a cluster has found.
    pub fn absorb(&self, task: &Findings) {
        self.absorb_tally(std::mem::replace(&mut task.tally(), Tally::new(0)));
        self.sample.absorb(&task.sample);
        lock(&self.warnings).append(&mut lock(&task.warnings));
        self.failed.fetch_or(task.has_failed(), Relaxed);
    }

    /// Keeps and returns the warning that `message` words, if it is the first of its `kind`.
    pub(super) fn note_warning(&self, kind: &str, message: impl FnOnce() -> String) -> Option<String> {
        let mut warnings = lock(&self.warnings);
        (!warnings.contains_key(kind)).then(|| warnings.entry(kind.into()).or_insert_with(message).clone())
    }

    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).values().cloned().collect()
    }

    /// Whether a check has failed, so that emitting more rows is of no use.
    #[inline(always)]
    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    pub fn fail(&self) {
        self.failed.store(true, Relaxed);
    }

    /// Counts `rows` against `--max-rows`, and returns how many more may come before it must be asked again.
    pub(super) fn add_rows(&self, rows: u64) -> u64 {
        let Some(limit) = self.max_rows else { return u64::MAX };
        let before = self.rows.update(Relaxed, Relaxed, |total| total.saturating_add(rows));
        limit.checked_sub(before.saturating_add(rows)).unwrap_or_else(|| {
            self.fail();
            u64::MAX
        })
    }
}

/// What became of the records of one tag.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SideTally {
    pub matched: u64,
    pub unmatched: u64,
    /// Those of the unmatched whose key is blank.
    pub blank: u64,
    pub duplicates: u64,
}

/// A key that repeats where a check forbids that.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RepeatedKey {
    /// The start of its encoding, by which the first such key is chosen.
    order: Vec<u8>,
    pub tag: usize,
    pub key: String,
}

/// What one thread has counted for one step.
#[derive(Serialize, Deserialize)]
pub struct Tally {
    /// For each tag.
    pub sides: Vec<SideTally>,
    /// Rows that the result should have.
    pub rows: u64,
    /// The heaviest keys, each after the start of its encoding.
    heaviest: Vec<(Vec<u8>, HeavyKey)>,
    /// A key must have more rows than this to be among those.
    threshold: u64,
    /// The most rows that one key gives, and that key.
    pub largest: (u64, String),
    pub repeat: Option<RepeatedKey>,
    pub changes: Changes,
}

fn start_of(key: &[u8]) -> &[u8] {
    &key[..key.len().min(KEPT)]
}

impl Tally {
    pub fn new(tags: usize) -> Tally {
        let sides = vec![SideTally::default(); tags];
        Tally {
            sides,
            rows: 0,
            heaviest: Vec::new(),
            threshold: 0,
            largest: (0, String::new()),
            repeat: None,
            changes: Changes::default(),
        }
    }

    #[inline(always)]
    pub(super) fn count(&mut self, tag: usize, matched: bool, rows: u64) {
        let side = &mut self.sides[tag];
        *if matched { &mut side.matched } else { &mut side.unmatched } += rows;
    }

    /// Whether a group of `rows`, which gives `output` rows, is one to name.
    #[inline(always)]
    pub(super) fn is_heavy(&self, rows: u64, output: u64) -> bool {
        rows > self.threshold || output > self.largest.0
    }

    /// Notes a whole group of `rows`, which gives `output` rows.
    #[inline(always)]
    pub(super) fn weigh(&mut self, key: &[u8], rows: u64, output: u64, spec: &KeySpec) {
        if self.is_heavy(rows, output) {
            self.note_heavy(key, rows, output, spec);
        }
    }

    #[cold]
    fn note_heavy(&mut self, key: &[u8], rows: u64, output: u64, spec: &KeySpec) {
        if output > self.largest.0 {
            self.largest = (output, spec.describe(key));
        }
        let cells = spec.cells(key).iter().map(|cell| cell.chars().take(KEPT).collect()).collect();
        self.heaviest.push((start_of(key).into(), HeavyKey { key: cells, rows }));
        self.rank();
    }

    fn rank(&mut self) {
        self.heaviest.sort_by(|a, b| (b.1.rows, &a.0).cmp(&(a.1.rows, &b.0)));
        self.heaviest.truncate(HEAVIEST);
        self.threshold = self.heaviest.get(HEAVIEST - 1).map_or(0, |lightest| lightest.1.rows);
    }

    pub(super) fn note_repeat(&mut self, tag: usize, key: &[u8], spec: &KeySpec) {
        if self.repeat.as_ref().is_none_or(|first| (start_of(key), tag) < (&first.order[..], first.tag)) {
            self.repeat = Some(RepeatedKey { order: start_of(key).into(), tag, key: spec.describe(key) });
        }
    }

    pub fn heaviest(&self) -> Vec<HeavyKey> {
        self.heaviest.iter().map(|(_, heavy)| heavy.clone()).filter(|heavy| !heavy.key.is_empty()).collect()
    }

    fn absorb(&mut self, other: Tally) {
        for (side, other) in self.sides.iter_mut().zip(other.sides) {
            side.matched += other.matched;
            side.unmatched += other.unmatched;
            side.blank += other.blank;
            side.duplicates += other.duplicates;
        }
        self.rows = self.rows.saturating_add(other.rows);
        self.changes.add(other.changes);
        self.heaviest.extend(other.heaviest);
        self.rank();
        self.largest = std::mem::take(&mut self.largest).max(other.largest);
        self.repeat = self.repeat.take().into_iter().chain(other.repeat).min();
    }
}
