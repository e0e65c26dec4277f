//! Explains a poor match, from a bounded sample of unmatched keys.
//!
//! Two independent samples of a million keys each would seldom share one. So a key is sampled by the hash of
//! its loosest spelling, and each side keeps its lowest hashes: if a key is in the sample, its near miss on
//! the other side most likely is too.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::budget::Budget;
use crate::control::lock;
use crate::record::EACH_BYTE;
use crate::record::buffer::Padded;
use crate::record::key::number::{self, Decimal};
use crate::record::key::{KeySpec, MIXER, Spellings, parse_integer, time, trimmed, unicode};

/// Bytes of the longest key that is sampled.
const LONGEST: usize = 128;
/// Bytes of memory for one sampled key, at most.
const KEY_MEMORY: usize = LONGEST + 80 + size_of::<Fingerprints>();

/// The fingerprints of a few keys. With one such group for each sampled key, few are ever pushed out.
type Fingerprints = [AtomicU64; 4];

/// Unmatched keys of the left input, and of the others.
#[derive(Serialize, Deserialize)]
pub struct Sample {
    sides: [SampledKeys; 2],
    capacity: usize,
}

#[derive(Serialize, Deserialize)]
struct SampledKeys {
    keys: Mutex<BTreeSet<(u64, Vec<u8>)>>,
    /// The highest hash that could still enter.
    ceiling: AtomicU64,
    /// Keys that have entered lately. Where few keys are unmatched many times, this keeps their rows off the lock.
    #[serde(skip)]
    entered: OnceLock<Vec<Fingerprints>>,
}

impl Sample {
    pub fn memory(budget: &Budget) -> usize {
        (budget.total / 64).min(4 << 20)
    }

    pub fn new(budget: &Budget) -> Sample {
        let side = || SampledKeys {
            keys: Mutex::default(),
            ceiling: AtomicU64::new(u64::MAX),
            entered: OnceLock::new(),
        };
        Sample { sides: [side(), side()], capacity: Sample::memory(budget) / 2 / KEY_MEMORY }
    }

    /// Considers a key that is unmatched and not blank.
    #[inline]
    pub fn offer(&self, left: bool, key: &[u8], spec: &KeySpec) {
        self.offer_padded(left, key.into(), spec);
    }

    /// As [`Sample::offer`], for a key whose padding lets an integer be read in one load.
    #[inline(always)]
    pub fn offer_padded(&self, left: bool, key: Padded, spec: &KeySpec) {
        match spec.plain_integer(key) {
            Some(value) => self.offer_integers(left, &[value], |_| true, spec),
            None if key.len() <= LONGEST => self.offer_cells(usize::from(left), key.bytes(), spec),
            None => {}
        }
    }

    /// Considers the unmatched ones among some integer `keys`. It calls `is_unmatched` only for the few whose hash
    /// could enter the sample.
    #[inline(always)]
    pub fn offer_integers(
        &self,
        left: bool,
        keys: &[i64],
        is_unmatched: impl Fn(i64) -> bool,
        spec: &KeySpec,
    ) {
        let side = usize::from(left);
        let mut ceiling = self.sides[side].ceiling.load(Relaxed);
        for &key in keys {
            let hash = hash_integer(key, 0);
            if hash <= ceiling {
                std::hint::cold_path();
                if is_unmatched(key) && self.is_new(side, hash) {
                    self.insert(side, (hash, spec.key_of_integer(key)));
                    ceiling = self.sides[side].ceiling.load(Relaxed);
                }
            }
        }
    }

    fn offer_cells(&self, side: usize, key: &[u8], spec: &KeySpec) {
        let mut hash = 0;
        spec.visit_cells(key, |cell| hash = hash_loosely(cell, hash, spec));
        if hash <= self.sides[side].ceiling.load(Relaxed) && self.is_new(side, xxh3_64(key)) {
            self.insert(side, (hash, key.to_vec()));
        }
    }

    /// Remembers `fingerprint`. Returns false if it is remembered already, so that its key need not be inserted again.
    #[inline(never)]
    fn is_new(&self, side: usize, fingerprint: u64) -> bool {
        let groups =
            self.sides[side].entered.get_or_init(|| Vec::from_fn(self.capacity + 1, |_| Default::default()));
        let mixed = fingerprint.rotate_left(32).wrapping_mul(MIXER);
        let group = &groups[(((mixed >> 32) * groups.len() as u64) >> 32) as usize];
        if fingerprint != 0 && group.iter().any(|known| known.load(Relaxed) == fingerprint) {
            return false;
        }
        let free = group.iter().find(|known| known.load(Relaxed) == 0);
        free.unwrap_or(&group[(mixed >> 30) as usize % group.len()]).store(fingerprint, Relaxed);
        true
    }

    #[cold]
    fn insert(&self, side: usize, entry: (u64, Vec<u8>)) {
        let mut keys = lock(&self.sides[side].keys);
        keys.insert(entry);
        if keys.len() > self.capacity
            && let Some((highest, _)) = keys.pop_last()
        {
            self.sides[side].ceiling.store(highest, Relaxed);
        }
    }

    pub fn absorb(&self, other: &Sample) {
        for (side, other) in other.sides.iter().enumerate() {
            lock(&other.keys).iter().for_each(|entry| self.insert(side, entry.clone()));
        }
    }

    /// Says how unmatched keys of the two sides nearly match, if some do.
    pub fn explain(&self, spec: &KeySpec, [left_name, right_name]: [&str; 2]) -> Option<String> {
        let (rights, lefts) = (lock(&self.sides[0].keys), lock(&self.sides[1].keys));
        let pairs = lefts.iter().flat_map(|(hash, left)| {
            rights
                .range((*hash, Vec::new())..)
                .take_while(move |right| right.0 == *hash)
                .take(8)
                .map(move |right| (left, &right.1))
        });
        let mut found =
            pairs.filter_map(|(left, right)| Some((left, right, differences(left, right, spec)?)));
        let (left, right, ways) = found.next()?;
        let (causes, mut remedies): (Vec<_>, Vec<_>) = ways.into_iter().unzip();
        remedies.dedup();
        Some(format!(
            "unmatched keys differ only by {}, such as {} in {left_name} and {} in {right_name}; {} would match them",
            causes.join(" and "),
            spec.describe(left),
            spec.describe(right),
            remedies.join(" with ")
        ))
    }
}

/// One way in which two cells can differ: its name, and the option that ignores it.
type Difference = (&'static str, &'static str);

const BY_VALUE: &str = "--key-type number, if all keys are numbers,";
const INVISIBLE: Difference = ("invisible characters", "--normalize");
const UNICODE_FORM: Difference = ("their Unicode form", "--normalize");
const QUOTES: Difference = ("stray quotes", "--quote with that character, or else removing them,");
const EXPONENT: Difference = ("an exponent", BY_VALUE);
const POINT_ZERO: Difference = ("a trailing .0", BY_VALUE);
const LEADING_ZEROS: Difference = ("leading zeros", BY_VALUE);
const NUMBER_SPELLING: Difference = ("how a number is written", BY_VALUE);
const TIME_SPELLING: Difference = ("how a time is written", "--key-type time for that column");
const CASE: Difference = ("letter case", "--ignore-case");

/// What `--normalize` would leave of `cell`.
fn normalized<'a>(cell: &'a [u8], spec: &KeySpec) -> Cow<'a, [u8]> {
    match unicode::normalized(cell) {
        Cow::Owned(normal) if spec.trim => trimmed(normal[..].into()).bytes().to_vec().into(),
        normal => normal,
    }
}

fn without_quotes(mut cell: &[u8]) -> &[u8] {
    // Excel's way to keep leading zeros is ="007", or '007.
    if cell.starts_with(b"=\"") {
        cell = &cell[1..];
    }
    while let [b'"' | b'\'', rest @ ..] | [rest @ .., b'"' | b'\''] = cell {
        cell = rest;
    }
    cell
}

/// Every unmatched row pays for this, so it is one multiplication. No two values have the same hash.
#[inline(always)]
fn hash_integer(value: i64, seed: u64) -> u64 {
    (value as u64 ^ seed.rotate_left(32)).wrapping_add(MIXER).wrapping_mul(MIXER)
}

/// A hash of `cell` that none of the differences changes.
fn hash_loosely(cell: &[u8], seed: u64, spec: &KeySpec) -> u64 {
    let normal = normalized(cell, spec);
    let cell = without_quotes(&normal);
    if let Some(value) = parse_integer(cell.into()) {
        return hash_integer(value, seed);
    }
    if let Some(decimal) = Decimal::parse_natural(cell) {
        let (floor, is_whole) = decimal.floor();
        return match i64::try_from(floor) {
            Ok(whole) if is_whole => hash_integer(whole, seed),
            _ => xxh3_64_with_seed(&value_of(&decimal), seed),
        };
    }
    if let Some(nanos) = instant(cell) {
        return xxh3_64_with_seed(&nanos.to_le_bytes(), seed);
    }
    if cell.is_ascii() {
        return hash_ignoring_ascii_case(cell, seed);
    }
    unicode::with_folded(cell, |folded| hash_ignoring_ascii_case(folded, seed))
}

/// The nanoseconds since 1970 of a `cell` that is a date with a time of day.
fn instant(cell: &[u8]) -> Option<i128> {
    let starts_as_date = matches!(cell, [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', ..]);
    starts_as_date.then(|| time::parse(cell, &Spellings::default()))?.map(|time| time.nanos)
}

/// Hashes each byte with the bit set that makes an ASCII letter a small one, so the text need not be copied.
fn hash_ignoring_ascii_case(text: &[u8], seed: u64) -> u64 {
    let add = |hash: u64, word: u64| {
        let product = u128::from(hash ^ (word | (EACH_BYTE * 0x20))) * u128::from(MIXER);
        product as u64 ^ (product >> 64) as u64
    };
    let (words, rest) = text.as_chunks();
    let last = match text.last_chunk() {
        Some(&last) => u64::from_le_bytes(last),
        None => rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let hash = words.iter().fold(seed ^ text.len() as u64, |hash, &word| add(hash, u64::from_le_bytes(word)));
    add(hash, last).wrapping_mul(MIXER)
}

/// The same bytes for every spelling of a sampled number. Its text has two digits for each byte of its key, and
/// perhaps some zeros.
fn value_of(decimal: &Decimal) -> [u8; number::room(3 * LONGEST)] {
    let mut encoded = [0; _];
    let len = decimal.encode(&mut encoded);
    encoded[len..].fill(0);
    encoded
}

/// The ways in which two keys differ, if they differ in those ways alone.
fn differences(left: &[u8], right: &[u8], spec: &KeySpec) -> Option<Vec<Difference>> {
    let mut found = Vec::new();
    for (left, right) in spec.cells(left).iter().zip(&spec.cells(right)).filter(|(left, right)| left != right)
    {
        found.extend(cell_differences(left, right, spec)?);
    }
    found.sort_unstable_by_key(|&(cause, remedy)| (remedy, cause));
    found.dedup();
    Some(found).filter(|found| !found.is_empty())
}

/// Likewise for two cells that are not the same.
fn cell_differences(left: &str, right: &str, spec: &KeySpec) -> Option<Vec<Difference>> {
    let mut found = Vec::new();
    let normal = [left, right].map(|cell| normalized(cell.as_bytes(), spec));
    if *normal[0] != *left.as_bytes() || *normal[1] != *right.as_bytes() {
        let has_invisible = unicode::has_invisible(left) || unicode::has_invisible(right);
        found.push(if has_invisible { INVISIBLE } else { UNICODE_FORM });
    }
    let [left, right] = normal.each_ref().map(|cell| without_quotes(cell));
    if normal[0].len() - left.len() != normal[1].len() - right.len() {
        found.push(QUOTES);
    }
    if left == right {
        return Some(found);
    }
    if let [Some(a), Some(b)] = [left, right].map(Decimal::parse_natural) {
        found.extend(number_differences(left, right));
        return (value_of(&a) == value_of(&b)).then_some(found);
    }
    if let [Some(a), Some(b)] = [left, right].map(instant) {
        found.push(TIME_SPELLING);
        return (a == b).then_some(found);
    }
    found.push(CASE);
    unicode::with_folded(left, |left| unicode::with_folded(right, |right| left == right)).then_some(found)
}

/// How two spellings of one number differ.
fn number_differences(left: &[u8], right: &[u8]) -> Vec<Difference> {
    if left.iter().chain(right).any(|b| matches!(b, b'e' | b'E')) {
        return vec![EXPONENT];
    }
    let leading_zeros = |cell: &[u8]| cell.iter().take_while(|&&b| b == b'0').count();
    let mut found = Vec::new();
    if left.contains(&b'.') != right.contains(&b'.') {
        found.push(POINT_ZERO);
    }
    if leading_zeros(left) != leading_zeros(right) {
        found.push(LEADING_ZEROS);
    }
    if found.is_empty() {
        found.push(NUMBER_SPELLING);
    }
    found
}
