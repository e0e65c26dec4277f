//! A row between the mapper and the reducer: an encoded key and an opaque payload.
//!
//! ```text
//! record  = header body
//! header  = payload length, key offset, key length     one byte each, or 0xFF and three u32
//! body    = payload [position] [key]                   a key that the payload already holds is not repeated
//! payload = segment… [end…]                            an end for each segment but the last
//! ```
//!
//! A segment is a stretch of the input's columns, already written the way an output wants them, so the
//! reducer makes an output row by concatenation.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use serde::{Deserialize, Serialize};

use super::buffer::{Buffer, PAD, Padded};
use super::cpu::prefetch_to;

pub const SHORT_HEADER: usize = 3;
const LONG_HEADER: usize = 13;
/// The first byte of a long header, and the first length that needs one.
pub const LONG: usize = 0xFF;

/// A record in a buffer, as one pointer so that merging moves little.
///
/// Its header, its body and [`PAD`] more bytes are readable for `'a`: [`Record::new`] has checked that.
#[derive(Clone, Copy)]
pub struct Record<'a>(NonNull<u8>, PhantomData<&'a [u8]>);

// SAFETY: a record is a shared borrow of bytes.
unsafe impl Send for Record<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Record<'_> {}

impl<'a> Record<'a> {
    /// The record at the start of `bytes`, which go on for at least [`PAD`] after it.
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        assert!(bytes.len() >= LONG_HEADER);
        let record = Record(NonNull::from(bytes).cast(), PhantomData);
        assert!(record.len() + PAD <= bytes.len());
        record
    }

    /// The lengths of the header and the payload, and the offset and length of the key.
    #[inline(always)]
    fn header(self) -> [usize; 4] {
        // SAFETY: `new` checks that there are this many bytes before it first comes here.
        let header = unsafe { self.0.cast::<[u8; LONG_HEADER]>().as_ref() };
        if header[0] as usize != LONG {
            return [SHORT_HEADER, header[0] as usize, header[1] as usize, header[2] as usize];
        }
        std::hint::cold_path();
        [LONG_HEADER, u32_at(header, 1), u32_at(header, 5), u32_at(header, 9)]
    }

    /// # Safety
    ///
    /// The `len` bytes from `start` must lie within the record.
    #[inline(always)]
    unsafe fn part(self, start: usize, len: usize) -> Padded<'a> {
        // SAFETY: the record and `PAD` more bytes are readable.
        Padded::new(unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(start), len + PAD) }, len)
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        let [header, payload_len, key_at, key_len] = self.header();
        header + payload_len.max(key_at + key_len)
    }

    #[inline(always)]
    pub fn key(self) -> Padded<'a> {
        let [header, _, key_at, key_len] = self.header();
        // SAFETY: the record's length covers its key.
        unsafe { self.part(header + key_at, key_len) }
    }

    #[inline(always)]
    pub fn payload(self) -> Padded<'a> {
        let [header, payload_len, ..] = self.header();
        // SAFETY: the record's length covers its payload.
        unsafe { self.part(header, payload_len) }
    }

    /// The record itself.
    #[inline(always)]
    pub fn whole(self) -> Padded<'a> {
        // SAFETY: these are just its bytes.
        unsafe { self.part(0, self.len()) }
    }

    /// Asks for the record's first `len` bytes, which must be at most a cache line's worth, to be brought into the
    /// second-level cache.
    #[inline(always)]
    pub fn prefetch(self, len: usize) {
        let start = self.0.as_ptr().cast_const();
        prefetch_to::<2>(start);
        prefetch_to::<2>(start.wrapping_add(len));
    }

    /// Where the row belongs, as bytes that sort in that order. It is empty if rows are not numbered.
    #[inline(always)]
    pub fn position(self) -> Padded<'a> {
        let [header, payload_len, key_at, _] = self.header();
        // SAFETY: the record's length covers its payload, and all up to its key.
        unsafe { self.part(header + payload_len, key_at.saturating_sub(payload_len)) }
    }

    /// As [`Record::segment`] in fewer steps, or `None` if the record is long.
    #[inline(always)]
    pub fn short_segment(self, at: SegmentRef) -> Option<Padded<'a>> {
        let [header, payload_len, ..] = self.header();
        if header != SHORT_HEADER {
            return None;
        }
        let (index, last) = (at.index as usize, at.count as usize - 1);
        let (mut start, mut end) = (0, payload_len);
        if last > 0 {
            let (cells, ends) = self.payload().bytes().split_at_checked(payload_len.checked_sub(last)?)?;
            start = index.checked_sub(1).map_or(Some(0), |before| ends.get(before).map(|&end| end.into()))?;
            end = ends.get(index).map_or(cells.len(), |&end| end.into());
        }
        // SAFETY: these bytes are within the payload.
        (start <= end && end <= payload_len).then(|| unsafe { self.part(SHORT_HEADER + start, end - start) })
    }

    #[inline(always)]
    pub fn segment(self, at: SegmentRef) -> Padded<'a> {
        let (index, last) = (at.index as usize, at.count as usize - 1);
        if last == 0 {
            return self.payload();
        }
        let [header, payload_len, ..] = self.header();
        if header != SHORT_HEADER || index > last || payload_len < last {
            std::hint::cold_path();
            return self.long_segment(index, last);
        }
        let table = payload_len - last;
        // SAFETY: each index is less than `last`, and that many bytes follow `table` in the payload.
        let end = |index: usize| usize::from(unsafe { self.0.add(SHORT_HEADER + table + index).read() });
        let stop = if index == last { table } else { end(index).min(table) };
        let start = if index == 0 { 0 } else { end(index - 1).min(stop) };
        // SAFETY: `start` is at most `stop`, which is within the payload.
        unsafe { self.part(SHORT_HEADER + start, stop - start) }
    }

    /// As [`Record::segment`], for a record with a long header. Its last segment has the index `last`.
    #[inline(always)]
    fn long_segment(self, index: usize, last: usize) -> Padded<'a> {
        let payload = self.payload();
        let width = if payload.len() < LONG { 1 } else { 4 };
        let table = payload.len() - last * width;
        let end = |i: usize| match width {
            1 => payload.tail()[table + i] as usize,
            _ => u32_at(payload.tail(), table + 4 * i),
        };
        let start = if index == 0 { 0 } else { end(index - 1) };
        let stop = if index == last { table } else { end(index) };
        assert!(start <= stop && stop <= table);
        // SAFETY: those bytes are within the payload. A known padding spares the caller its own checks.
        unsafe { self.part(self.header()[0] + start, stop - start) }
    }
}

#[inline(always)]
pub fn u32_at(bytes: &[u8], at: usize) -> usize {
    let mut word = [0; 4];
    word.copy_from_slice(&bytes[at..at + 4]);
    u32::from_le_bytes(word) as usize
}

/// How to find one segment in the payloads of a tag.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SegmentRef {
    pub index: u32,
    pub count: u32,
    /// Whether it is the key's cell, and is left empty where the key is an integer that spells it.
    pub spelled_by_key: bool,
}

impl SegmentRef {
    /// Segment `index` of a payload that has `count`.
    pub fn new(index: usize, count: usize) -> SegmentRef {
        SegmentRef { index: index as u32, count: count as u32, spelled_by_key: false }
    }
}

/// The short header of a record, unless it needs a long one. `key` is the place of its key in its body.
#[inline(always)]
fn short_header(payload_len: usize, key: &Range<usize>) -> Option<[u8; SHORT_HEADER]> {
    (payload_len.max(key.end) < LONG).then_some([
        payload_len as u8,
        key.start as u8,
        (key.end - key.start) as u8,
    ])
}

/// The records that `bytes` holds end to end.
#[inline(always)]
pub fn records(bytes: Padded<'_>) -> impl Iterator<Item = Record<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        (at < bytes.len()).then(|| {
            let record = Record::new(&bytes.tail()[at..]);
            at += record.len();
            record
        })
    })
}

/// A record in a merged stretch of rows.
#[derive(Clone, Copy)]
pub struct Tagged<'a> {
    pub record: Record<'a>,
    /// Equal for neighbours with the same key, and different for neighbours with different keys.
    pub group: u64,
    pub tag: u32,
}

/// A record being written at the end of a buffer: first the payload, then the key.
#[derive(Clone, Copy)]
pub struct Draft {
    body: usize,
}

impl Draft {
    #[inline(always)]
    pub fn begin(out: &mut Buffer) -> Draft {
        out.push_first([0; 4], SHORT_HEADER);
        Draft { body: out.len() }
    }

    /// Where the record starts in its buffer.
    #[inline(always)]
    pub fn start(self) -> usize {
        self.body - SHORT_HEADER
    }

    /// Bytes of the body so far.
    #[inline(always)]
    pub fn written(self, out: &Buffer) -> usize {
        out.len() - self.body
    }

    /// Closes the payload with the `ends` of all its segments but the last.
    #[inline(always)]
    pub fn end_segments(self, out: &mut Buffer, ends: &[u32]) {
        self.end_segments_at(out, ends.iter().map(|&end| end as usize));
    }

    /// As [`Draft::end_segments`], for `ends` that come from an iterator.
    #[inline(always)]
    pub fn end_segments_at(self, out: &mut Buffer, ends: impl ExactSizeIterator<Item = usize>) {
        if self.written(out) + ends.len() < LONG {
            ends.for_each(|end| out.push(end as u8));
        } else {
            ends.for_each(|end| out.push_first((end as u32).to_le_bytes(), 4));
        }
    }

    /// Completes the record. `key` is the place of its key in the body.
    #[inline(always)]
    pub fn finish(self, out: &mut Buffer, payload_len: usize, key: Range<usize>) {
        let lengths = [payload_len, key.start, key.end - key.start];
        if let Some(header) = short_header(payload_len, &key) {
            out[self.start()..self.body].copy_from_slice(&header);
            return;
        }
        let end = out.len();
        out.extend(&[0; LONG_HEADER - SHORT_HEADER]);
        out.copy_within(self.body..end, self.start() + LONG_HEADER);
        out[self.start()] = LONG as u8;
        out[self.start() + 1..][..12]
            .copy_from_slice(lengths.map(|n| (n as u32).to_le_bytes()).as_flattened());
    }
}

/// Records end to end, in the order of their input.
pub struct Batch {
    pub bytes: Buffer,
    pub rows: usize,
    /// Where the last record starts.
    pub last: usize,
}

impl Batch {
    pub fn new(capacity: usize) -> Batch {
        Batch { bytes: Buffer::new(capacity), rows: 0, last: 0 }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.rows = 0;
    }
}
