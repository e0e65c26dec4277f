//! Keys as bytes that compare the way their cells should, so that no later phase knows their types.
//!
//! ```text
//! key = [part number, u16] cell                    one key column
//! key = [part number, u16] cell… [as-of] flag      none or several; the flag is 0 if the key is blank
//! ```
//!
//! A blank cell is the byte 0. A plain integer starts with a byte from 1 to 16, for its sign and length.
//! Text is itself, after the byte 17 if it starts with a lower one, which lets a row share its key with
//! its payload. Among several cells, text is escaped and ends with 0; the other forms end by themselves.

mod integer;
mod number;
mod time;

use std::cmp::Ordering;

use caseless::Caseless;
use serde::{Deserialize, Serialize};

use crate::buffer::{Buffer, Padded};
use crate::error::{Error, Result, listed, quoted};

pub use integer::parse as parse_integer;

/// What makes two key cells equal, and how they are ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum KeyType {
    /// The same text; plain integers first, by value, then the rest bytewise
    #[default]
    Natural,
    /// The same text, ordered bytewise
    Text,
    /// The same decimal value, exactly: 007 = +7 = 7.0
    Number,
    /// The same instant, written in ISO 8601; no offset means UTC
    Time,
}

/// Which way an as-of join looks from each left row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Direction {
    /// The latest right row at or before it
    #[default]
    Backward,
    /// The earliest right row at or after it
    Forward,
}

const BLANK: u8 = 0;
const TEXT_ESCAPE: u8 = integer::LAST_HEAD + 1;
/// Bytes of room that [`KeySpec::encode_usual`] may write.
const USUAL_ROOM: usize = 128;
/// Bytes in the part number.
const PART: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeySpec {
    pub types: Vec<KeyType>,
    pub as_of: Option<AsOf>,
    pub ignore_case: bool,
    pub trim: bool,
    pub match_blanks: bool,
    pub parts: u32,
}

/// The secondary order of an as-of join.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AsOf {
    kind: KeyType,
    direction: Direction,
    /// An encoded number: the tolerance itself, or its nanoseconds.
    tolerance: Option<Vec<u8>>,
}

/// A key cell that does not parse as its type.
pub struct Unparsed;

impl KeySpec {
    /// Whether a key is one cell, with no flag.
    #[inline(always)]
    pub fn is_single(&self) -> bool {
        self.types.len() == 1 && self.as_of.is_none()
    }

    /// Bytes before the first cell.
    #[inline(always)]
    pub fn prefix(&self) -> usize {
        if self.parts > 1 { PART } else { 0 }
    }

    /// The type of cell `index`, where the as-of cell follows the key's own.
    #[inline(always)]
    pub fn kind(&self, index: usize) -> KeyType {
        self.types.get(index).copied().or(self.as_of.as_ref().map(|as_of| as_of.kind)).unwrap_or_default()
    }

    /// Appends cell `index` of a key, and says whether it makes the key blank.
    #[inline(always)]
    pub fn push_cell(
        &self,
        index: usize,
        text: Padded,
        nulls: &[String],
        out: &mut Buffer,
    ) -> Result<bool, Unparsed> {
        let kind = self.kind(index);
        if kind == KeyType::Natural
            && nulls.is_empty()
            && let Some(value) = integer::parse(text)
        {
            integer::push(value, out);
            return Ok(false);
        }
        self.push_other(index, kind, text, nulls, out)
    }

    /// As [`KeySpec::push_cell`], for a cell that is known to be an integer.
    #[cfg(feature = "parquet")]
    #[inline(always)]
    pub fn push_integer(
        &self,
        index: usize,
        value: i64,
        nulls: &[String],
        out: &mut Buffer,
    ) -> Result<bool, Unparsed> {
        if self.kind(index) == KeyType::Natural && nulls.is_empty() {
            integer::push(value, out);
            return Ok(false);
        }
        self.push_other(
            index,
            self.kind(index),
            itoa::Buffer::new().format(value).as_bytes().into(),
            nulls,
            out,
        )
    }

    /// Writes what [`KeySpec::push_cell`] would and returns its length, if `text` is short and has nothing to trim,
    /// fold or escape, and is not blank. The input has no spellings of blank of its own.
    #[inline(always)]
    pub fn encode_usual(&self, index: usize, text: Padded, out: &mut [u8; USUAL_ROOM]) -> Option<usize> {
        let kind = self.kind(index);
        if kind == KeyType::Natural
            && let Some(value) = integer::parse(text)
        {
            return Some(integer::encode(value, out.first_chunk_mut()?));
        }
        let (bytes, len) = (text.bytes(), text.len());
        match kind {
            KeyType::Number | KeyType::Time => {
                let room = out.first_chunk_mut()?;
                let len = match kind {
                    KeyType::Number => number::encode_whole(text, room)?,
                    _ => time::encode(bytes).map(|encoded| *room = encoded).and(Some(time::LEN))?,
                };
                if index == self.types.len() && self.is_descending() {
                    invert(room);
                }
                return Some(len);
            }
            _ if len >= 128 || *bytes.first()? <= b' ' || *bytes.last()? <= b' ' || bytes == b"\\N" => {
                return None;
            }
            _ => out[..128].copy_from_slice(text.tail().get(..128)?),
        }
        if self.ignore_case {
            bytes.is_ascii().then(|| out[..len].make_ascii_lowercase())?;
        }
        if self.is_single() {
            return Some(len);
        }
        out[len] = 0;
        (!bytes.iter().fold(false, |any, &b| any | (b <= 1))).then_some(len + 1)
    }

    fn push_other(
        &self,
        index: usize,
        kind: KeyType,
        raw: Padded,
        nulls: &[String],
        out: &mut Buffer,
    ) -> Result<bool, Unparsed> {
        let text = if self.trim { trimmed(raw) } else { raw };
        let bytes = text.bytes();
        if bytes.is_empty() || bytes == b"\\N" || nulls.iter().any(|null| null.as_bytes() == bytes) {
            out.push(BLANK);
            return Ok(!self.match_blanks || index == self.types.len());
        }
        let start = out.len();
        match kind {
            KeyType::Number => number::push(text, out)?,
            KeyType::Time => time::push(bytes, out)?,
            KeyType::Natural if let Some(value) = integer::parse(text) => integer::push(value, out),
            KeyType::Natural | KeyType::Text => self.push_text(text, out),
        }
        if index == self.types.len() && self.is_descending() {
            invert(&mut out[start..]);
        }
        Ok(false)
    }

    #[inline(always)]
    fn push_text(&self, text: Padded, out: &mut Buffer) {
        if text.tail()[0] <= TEXT_ESCAPE {
            out.push(TEXT_ESCAPE);
        }
        let start = out.len();
        if self.ignore_case && !text.bytes().is_ascii() {
            for c in String::from_utf8_lossy(text.bytes()).chars().default_case_fold() {
                out.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
            }
        } else {
            out.append(text);
            if self.ignore_case {
                out[start..].make_ascii_lowercase();
            }
        }
        if !self.is_single() {
            if text.bytes().iter().fold(false, |any, &b| any | (b <= 1)) {
                let raw = out[start..].to_vec();
                out.set_len(start);
                raw.into_iter().for_each(|b| if b <= 1 { out.extend(&[1, b + 1]) } else { out.push(b) });
            }
            out.push(0);
        }
    }

    fn is_descending(&self) -> bool {
        self.as_of.as_ref().is_some_and(|as_of| as_of.direction == Direction::Forward)
    }

    /// Fills in the part number of `key`, from a hash of its cells without the as-of cell.
    pub fn choose_part(&self, key: &mut [u8]) {
        let end = if self.as_of.is_some() { self.group_len(key) } else { key.len() };
        let part = xxhash_rust::xxh3::xxh3_64(&key[PART..end]) % u64::from(self.parts);
        key[..PART].copy_from_slice(&(part as u16).to_be_bytes());
    }

    #[inline(always)]
    pub fn part(&self, key: &[u8]) -> u32 {
        if self.parts > 1 { u32::from(u16::from_be_bytes([key[0], key[1]])) } else { 0 }
    }

    /// Whether `key` matches nothing, not even itself.
    #[inline(always)]
    pub fn is_blank(&self, key: &[u8]) -> bool {
        if self.is_single() {
            key[self.prefix()] == BLANK && !self.match_blanks
        } else {
            key[key.len() - 1] == BLANK
        }
    }

    /// Bytes of `key` before its as-of cell.
    #[inline]
    pub fn group_len(&self, key: &[u8]) -> usize {
        self.types.iter().fold(self.prefix(), |at, &kind| at + self.cell_len(kind, &key[at..]))
    }

    #[inline]
    fn cell_len(&self, kind: KeyType, key: &[u8]) -> usize {
        match (kind, key[0]) {
            _ if self.is_single() => key.len(),
            (_, BLANK) => 1,
            (KeyType::Number, _) => number::len(key),
            (KeyType::Time, _) => time::LEN,
            (_, head @ ..=integer::LAST_HEAD) => integer::len(head),
            _ => memchr::memchr(0, key).map_or(key.len(), |end| end + 1),
        }
    }

    /// The value of a key that is one plain integer.
    #[inline]
    pub fn integer(&self, key: &[u8]) -> Option<i64> {
        let cell = &key[self.prefix()..];
        let plain =
            self.is_single() && self.types[0] == KeyType::Natural && (1..TEXT_ESCAPE).contains(&cell[0]);
        plain.then(|| integer::decode(cell))
    }

    /// Calls `visit` with the text of each cell of `key`, in the spelling that was compared.
    pub fn visit_cells(&self, key: &[u8], mut visit: impl FnMut(&[u8])) {
        let mut rest = &key[self.prefix()..];
        for &kind in &self.types {
            let cell;
            (cell, rest) = rest.split_at(self.cell_len(kind, rest));
            match (kind, cell[0]) {
                (_, BLANK) => visit(b""),
                (KeyType::Number, _) => visit(number::describe(cell).as_bytes()),
                (KeyType::Time, _) => visit(time::describe(cell).as_bytes()),
                (_, ..=integer::LAST_HEAD) => {
                    visit(itoa::Buffer::new().format(integer::decode(cell)).as_bytes())
                }
                (_, head) => {
                    let end = cell.len() - usize::from(!self.is_single());
                    visit(&cell[usize::from(head == TEXT_ESCAPE)..end]);
                }
            }
        }
    }

    /// The cells of `key` as text.
    pub fn cells(&self, key: &[u8]) -> Vec<String> {
        let mut cells = Vec::new();
        self.visit_cells(key, |cell| cells.push(String::from_utf8_lossy(cell).into_owned()));
        cells
    }

    /// `key` for a message.
    pub fn describe(&self, key: &[u8]) -> String {
        match &self.cells(key)[..] {
            [only] => quoted(only),
            cells => format!("({})", listed(cells)),
        }
    }

    /// Whether the as-of cells of two keys, which start at `at`, are no further apart than the tolerance.
    #[inline]
    pub fn within_tolerance(&self, earlier: &[u8], later: &[u8], at: usize) -> bool {
        let Some(AsOf { kind, tolerance: Some(tolerance), .. }) = &self.as_of else { return true };
        let (earlier, later) = (&earlier[at..earlier.len() - 1], &later[at..later.len() - 1]);
        let mask = if self.is_descending() { 0xFF } else { 0 };
        let (low, high) = if mask == 0 { (earlier, later) } else { (later, earlier) };
        match kind {
            KeyType::Time => time::decode(high, mask) - time::decode(low, mask) <= time::decode(tolerance, 0),
            _ => {
                number::sign_of_sum([(high, mask, 1), (low, mask, -1), (tolerance, 0, -1)])
                    != Ordering::Greater
            }
        }
    }
}

impl AsOf {
    pub fn new(kind: KeyType, direction: Direction, tolerance: Option<&str>) -> Result<AsOf> {
        if !matches!(kind, KeyType::Number | KeyType::Time) {
            return Err(Error::Usage("--as-of-type must be number or time".into()));
        }
        let encode = |text: &str| {
            let mut out = Buffer::new(0);
            let (parsed, expected) = match kind {
                KeyType::Time => {
                    (time::push_span(text, &mut out), "a number with ms, s, m, h or d, such as 90m")
                }
                _ => (number::push(text.as_bytes().into(), &mut out), "a number"),
            };
            if parsed.is_err() || text.starts_with('-') {
                return Err(Error::Usage(format!(
                    "--tolerance must be {expected}, not below 0, but is {}",
                    quoted(text)
                )));
            }
            Ok(out.to_vec())
        };
        Ok(AsOf { kind, direction, tolerance: tolerance.map(encode).transpose()? })
    }
}

/// Why `text` is not a `kind`, and what would be.
pub fn why_unparsed(kind: KeyType, text: &[u8]) -> String {
    let expected = match kind {
        KeyType::Time => {
            "an ISO 8601 date or time, such as 2026-03-04 or 2026-03-04T09:30:00Z (other spellings are \
             never guessed, as day and month could be swapped)"
        }
        _ => "a decimal number, such as -12.5",
    };
    format!("{} is not {expected}", quoted(text))
}

/// `text` without the spaces and tabs around it.
#[inline(always)]
fn trimmed(text: Padded) -> Padded {
    let solid = |b: &u8| !matches!(b, b' ' | b'\t');
    let end = text.bytes().iter().rposition(solid).map_or(0, |last| last + 1);
    text.slice(text.bytes().iter().position(solid).unwrap_or(0)..end)
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|b| *b = !*b);
}

/// Bytes of a key that one word holds.
pub const WORD_BYTES: usize = 7;

/// The bytes of a word that a key of each length fills.
const WORD_MASKS: [u64; WORD_BYTES + 2] = {
    let (mut masks, mut len) = ([u64::MAX << 8; WORD_BYTES + 2], 0);
    while len < WORD_BYTES {
        masks[len] = !(u64::MAX >> (8 * len));
        len += 1;
    }
    masks
};

/// The seven bytes of `key` from `depth`, then how many are left (at most 8), as a number that orders as
/// the key does. Equal words mean equal keys, unless the word [`continues`].
#[inline(always)]
pub fn word(key: Padded, depth: usize) -> u64 {
    let left = (key.len() - depth).min(WORD_BYTES + 1);
    let bytes = u64::from_be_bytes(key.slice(depth..key.len()).first_word());
    bytes & WORD_MASKS[left] | left as u64
}

/// Whether the key of `word` goes on beyond it.
#[inline(always)]
pub fn continues(word: u64) -> bool {
    word as u8 as usize > WORD_BYTES
}

/// How many bytes `a` and `b` share at their start.
#[inline]
pub fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count() * 8;
    words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests;
