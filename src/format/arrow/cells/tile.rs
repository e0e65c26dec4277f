//! Room to write the payloads of a few rows a column at a time.
//!
//! Written a row at a time, each cell costs a look at its type, and in a wide table a miss in the cache. A tile has a
//! *line* for each of a few rows. Each column is appended to all the lines in one loop for its type, and a payload is
//! then one copy. A row that outgrows its line is left to the general path.

use std::ops::Range;

use super::scalars::TextSink;
use crate::record::buffer::{PAD, Padded};

/// The most rows in a tile: four cache lines of a column of 64-bit values.
pub const TILE_ROWS: usize = 32;
/// Bytes of room for a short cell with its separator. A decimal of 38 digits, and a word to spare, is the longest.
const SHORT_CELL: usize = 64;

#[derive(Default)]
pub struct Tile {
    pub rows: Range<usize>,
    bytes: Vec<u8>,
    /// Bytes of room in each line.
    stride: usize,
    /// Bytes that are filled in each line. A line that its row has outgrown counts as completely filled.
    lens: [usize; TILE_ROWS],
    /// For each segment, where it ends in each line.
    ends: Vec<[usize; TILE_ROWS]>,
    /// What stands before the cells of the next column.
    separator: Option<u8>,
}

impl Tile {
    /// Bytes of a line for rows of up to `bytes`. An odd number of cache lines keeps the lines out of each other's
    /// cache sets.
    pub fn stride_for(bytes: usize) -> usize {
        ((bytes + SHORT_CELL).div_ceil(PAD) | 1) * PAD
    }

    /// Empties it for `rows`, with lines of `stride` bytes.
    pub fn begin(&mut self, rows: Range<usize>, stride: usize) {
        debug_assert!(rows.len() <= TILE_ROWS);
        let size = rows.len() * stride + PAD;
        if self.bytes.len() < size {
            self.bytes = vec![0; size];
        }
        self.rows = rows;
        self.stride = stride;
        self.lens.fill(0);
        self.ends.clear();
    }

    pub fn separate_by(&mut self, separator: Option<u8>) {
        self.separator = separator;
    }

    pub fn end_segment(&mut self) {
        self.ends.push(self.lens);
    }

    /// All the segments of `row`, unless it has outgrown its line.
    #[inline(always)]
    pub fn segments(&self, row: usize) -> Option<Padded<'_>> {
        let line = row - self.rows.start;
        (self.lens[line] < self.stride)
            .then(|| Padded::new(&self.bytes[line * self.stride..], self.lens[line]))
    }

    /// For each segment but the last, where it ends in each line.
    pub fn inner_ends(&self) -> &[[usize; TILE_ROWS]] {
        &self.ends[..self.ends.len().saturating_sub(1)]
    }

    #[inline(always)]
    pub fn segment(&self, row: usize, number: usize) -> Option<Padded<'_>> {
        let line = row - self.rows.start;
        let start = if number == 0 { 0 } else { self.ends[number - 1][line] };
        Some(self.segments(row)?.slice(start..self.ends[number][line]))
    }

    /// Has `write` append a short cell to each line. It is given the line's item of `cells`.
    #[inline(always)]
    pub fn append_short<T>(
        &mut self,
        cells: impl IntoIterator<Item = T>,
        mut write: impl FnMut(T, &mut ShortCell),
    ) {
        let (separator, gap) = (self.separator.unwrap_or(0), usize::from(self.separator.is_some()));
        let stride = self.stride;
        let lines = self.bytes.chunks_exact_mut(stride).zip(&mut self.lens[..self.rows.len()]);
        for ((line, len), cell) in lines.zip(cells) {
            let Some(bytes) = line.get_mut(*len..*len + SHORT_CELL).and_then(<[u8]>::first_chunk_mut) else {
                *len = stride;
                continue;
            };
            bytes[0] = separator;
            let mut room = ShortCell { bytes, len: gap };
            write(cell, &mut room);
            *len += room.len;
        }
    }

    /// Has `write` append a cell of any length to the line of each row.
    #[inline(always)]
    pub fn append(&mut self, mut write: impl FnMut(usize, &mut TileLine)) {
        let separator = self.separator;
        let lines = self.bytes.chunks_exact_mut(self.stride).zip(&mut self.lens);
        for (row, (bytes, len)) in self.rows.clone().zip(lines) {
            let mut line = TileLine { bytes, len: *len };
            separator.inspect(|&separator| line.push(separator));
            write(row, &mut line);
            *len = line.len;
        }
    }
}

/// The room for one short cell.
pub struct ShortCell<'a> {
    bytes: &'a mut [u8; SHORT_CELL],
    len: usize,
}

impl TextSink for ShortCell<'_> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.bytes[self.len..self.len + bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    #[inline(always)]
    fn put_first<const N: usize>(&mut self, bytes: [u8; N], count: usize) {
        self.bytes[self.len..self.len + N].copy_from_slice(&bytes);
        self.len += count;
    }
}

/// One row of a tile.
pub struct TileLine<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl TileLine<'_> {
    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        if let Some(room) = self.bytes.get_mut(self.len) {
            *room = byte;
            self.len += 1;
        }
    }

    #[inline(always)]
    pub fn append(&mut self, text: Padded) {
        let room = &mut self.bytes[self.len..];
        match text.tail().first_chunk::<SHORT_CELL>() {
            Some(bytes) if text.len() <= SHORT_CELL && SHORT_CELL <= room.len() => {
                room[..SHORT_CELL].copy_from_slice(bytes)
            }
            _ if text.len() <= room.len() => room[..text.len()].copy_from_slice(text.bytes()),
            _ => return self.len = self.bytes.len(),
        }
        self.len += text.len();
    }
}
