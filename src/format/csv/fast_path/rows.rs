//! The cells of some ordinary rows of a window.

use std::ops::Range;

use super::{CopyKind, FieldCopy, REACH, RouteFields, Window, field_of};
use crate::format::csv::scan::{Index, WINDOW};
use crate::record::buffer::{Buffer, Padded};
use crate::record::cell::{NULL_CELL, NULL_MARK};
use crate::record::cpu::accelerated;
use crate::record::key::parse_integer;
use crate::record::short_rows::{ROWS, RowRoom, put};
use crate::table::encoder::{POSITION_LEN, position_of};
use crate::table::files::Shape;
use crate::table::short_records::{PlainColumn, PlainRows, ShortRecords};

/// Consecutive rows that have the same number of fields, numbered from 0.
#[derive(Clone, Copy)]
pub struct WindowRows<'a> {
    pub(super) text: IndexedText<'a>,
    pub count: usize,
    /// A bit for each row that has a quote among the fields that are wanted.
    pub(super) quoted: u64,
    pub(super) separator: u8,
    pub(super) out_separator: u8,
    /// The number of the first row, if records carry their positions.
    pub position: Option<u64>,
    pub(super) route: &'a RouteFields,
    pub(super) shape: &'a Shape,
}

/// All that it takes to find a field.
#[derive(Clone, Copy)]
pub struct IndexedText<'a> {
    bytes: &'a [u8; REACH],
    index: &'a Index,
    /// The ends of the fields, from that of the row before the first.
    ends: &'a [u16],
    fields: usize,
}

/// Where the same field, or run of fields, is in each row.
struct Spans<'a> {
    bytes: &'a [u8; REACH],
    starts: [u16; ROWS],
    lens: [u16; ROWS],
}

impl<'a> PlainColumn<'a> for Spans<'a> {
    #[inline(always)]
    fn get(&self, row: usize) -> Padded<'a> {
        Padded::new(&self.bytes[self.starts[row % ROWS].into()..], self.lens[row % ROWS].into())
    }
}

impl<'a> IndexedText<'a> {
    /// `count` fields from `first` on, as the file has them.
    #[inline(always)]
    fn raw(self, row: usize, first: usize, count: usize) -> Padded<'a> {
        let before = row * self.fields + first;
        let mut end = self.ends[before + count];
        let start = self.ends[before].wrapping_add(1);
        if first + count == self.fields {
            end -= u16::from(self.bytes[usize::from(end.wrapping_sub(1))] == b'\r');
        }
        Padded::new(&self.bytes[start.into()..], end.wrapping_sub(start).into())
    }

    /// As [`IndexedText::raw`], for each of the first `rows`.
    fn spans(self, rows: usize, first: usize, count: usize) -> Spans<'a> {
        let mut spans = Spans { bytes: self.bytes, starts: [0; ROWS], lens: [0; ROWS] };
        let IndexedText { ends, fields, .. } = self;
        for row in 0..rows.min(ROWS) {
            let before = row * fields + first;
            spans.starts[row] = ends[before].wrapping_add(1);
            spans.lens[row] = ends[before + count].wrapping_sub(spans.starts[row]);
        }
        if self.index.has_cr && first + count == self.fields {
            for (&start, len) in spans.starts.iter().zip(&mut spans.lens).take(rows) {
                *len -= u16::from(self.bytes[usize::from((start + *len).wrapping_sub(1))] == b'\r');
            }
        }
        spans
    }

    #[inline(always)]
    fn is_special(self, row: usize, field: usize) -> bool {
        let end = usize::from(self.ends[row * self.fields + field + 1]);
        self.index.marks[end / 64 % (WINDOW / 64)].special >> (end % 64) & 1 == 1
    }

    /// The text of a field without its quotes. Returns `None` if it holds a special byte or is `""`.
    #[inline(always)]
    fn unquoted(self, row: usize, field: usize) -> Option<Padded<'a>> {
        let raw = self.raw(row, field, 1);
        let quotes = usize::from(raw.tail()[0] == b'"');
        let is_plain = !self.is_special(row, field) && (raw.len() > 2 || quotes == 0);
        if is_plain { Some(raw.slice(quotes..raw.len() - quotes)) } else { None }
    }
}

impl<'a> WindowRows<'a> {
    /// The leading `rows` that are ordinary.
    #[inline(always)]
    pub(super) fn ordinary(
        window: &Window<'a>,
        rows: Range<usize>,
        fields: usize,
        route: &'a RouteFields,
        shape: &'a Shape,
    ) -> WindowRows<'a> {
        let Window { bytes, index, separator, out_separator, .. } = *window;
        let before = rows.start.checked_sub(1).map_or(0, |before| usize::from(index.rows[before]));
        let text = IndexedText { bytes, index, ends: &index.ends[before..], fields };
        let mut last_field = before;
        let is_ordinary = |&&end: &&u16| {
            let first_byte = bytes[usize::from(index.ends[last_field].wrapping_add(1))];
            last_field += fields;
            let is_ruled_out = || {
                let line_end = index.ends[usize::from(end)];
                let marks = &index.marks[usize::from(line_end) / 64 % (WINDOW / 64)];
                let ruled_out = if window.same_quoting { marks.needs_splitter } else { marks.any_mark };
                ruled_out >> (line_end % 64) & 1 == 1
            };
            let has_shape = usize::from(end) == last_field && first_byte > b' ' && first_byte != separator;
            has_shape && (window.is_unmarked || !is_ruled_out())
        };
        let count = index.rows[rows].iter().take_while(is_ordinary).count();
        let mut rows =
            WindowRows { text, count, quoted: 0, separator, out_separator, position: None, route, shape };
        if !window.is_unmarked && count > 0 {
            rows.quoted = rows.find_quoted();
        }
        rows
    }

    /// A bit for each row that has a quote among the fields that are wanted.
    fn find_quoted(self) -> u64 {
        let (text, count) = (self.text, self.count);
        let RouteFields { first_wanted, last_wanted, .. } = *self.route;
        let wanted = (last_wanted + 1).min(text.fields).saturating_sub(first_wanted);
        let spans = text.spans(count, first_wanted.min(text.fields), wanted);
        accelerated(
            #[inline(always)]
            || {
                let mut quoted = 0;
                for row in 0..count.min(ROWS) {
                    let has_quote = text.index.has_quote(spans.starts[row].into(), spans.lens[row].into());
                    quoted |= u64::from(has_quote) << row;
                }
                quoted
            },
        )
    }

    /// Whether the wanted fields of every row are already as the output wants them.
    fn is_verbatim(self) -> bool {
        self.quoted == 0 && self.separator == self.out_separator
    }

    #[inline(always)]
    fn is_quoted(self, row: usize) -> bool {
        self.quoted >> row & 1 == 1
    }

    /// Writes `copy` at `at` in `room`, whatever the row and the separators, and returns where it ends.
    #[inline(always)]
    fn put_text(self, row: usize, copy: FieldCopy, room: &mut RowRoom, at: u8) -> Option<usize> {
        if self.is_quoted(row) {
            return self.put_cells(row, copy, room, at);
        }
        let cells = self.text.raw(row, copy.first, copy.count);
        if copy.kind == CopyKind::SpelledByKey && parse_integer(cells).is_some() {
            return Some(at.into());
        }
        let end = put(cells, room, at)?;
        if self.separator != self.out_separator {
            let ends = &self.text.ends[row * self.text.fields + copy.first..][..copy.count];
            let shift = at.wrapping_sub(ends[0].wrapping_add(1) as u8);
            ends[1..]
                .iter()
                .for_each(|&end| room[usize::from(shift.wrapping_add(end as u8))] = self.out_separator);
        }
        Some(end)
    }

    /// Writes the cells of a row that has quotes, which each cell keeps only if it needs them.
    #[inline(always)]
    fn put_cells(self, row: usize, copy: FieldCopy, room: &mut RowRoom, mut at: u8) -> Option<usize> {
        for field in copy.first..copy.first + copy.count {
            let raw = self.text.raw(row, field, 1);
            let (is_quoted, is_special) = (raw.tail()[0] == b'"', self.text.is_special(row, field));
            if is_special & !is_quoted {
                return None;
            }
            let quotes = usize::from(is_quoted & !is_special & (raw.len() > 2));
            let end = put(Padded::new(&raw.tail()[quotes..], raw.len() - 2 * quotes), room, at)?;
            room[end] = self.out_separator;
            at = end as u8 + 1;
        }
        Some(usize::from(at) - 1)
    }

    /// Whether any row has the first byte of `\N`.
    fn may_have_null_marks(self) -> bool {
        let all = self.text.raw(0, 0, self.count * self.text.fields);
        memchr::memchr(NULL_MARK[0], all.bytes()).is_some()
    }

    /// Writes counted cells. They are the file's bytes, with each cell's length where the separator before it was.
    #[inline(always)]
    fn put_counted(
        self,
        row: usize,
        copy: FieldCopy,
        may_be_null: bool,
        room: &mut RowRoom,
        mut at: u8,
    ) -> Option<usize> {
        let cells = self.text.raw(row, copy.first, copy.count);
        if self.is_quoted(row) || may_be_null && cells.has_any_of(|bytes| bytes.find(NULL_MARK[0])) {
            return self.put_counted_singly(row, copy, room, at);
        }
        let end = put(cells, room, at.checked_add(1)?)?;
        for &[before, end] in
            self.text.ends[row * self.text.fields + copy.first..][..copy.count].array_windows()
        {
            let step = end.wrapping_sub(before) as u8;
            room[usize::from(at)] = length_byte(step.wrapping_sub(1));
            at = at.wrapping_add(step);
        }
        room[usize::from(at)] = length_byte((end as u8).wrapping_sub(at).wrapping_sub(1));
        Some(end)
    }

    /// Likewise for a row that has quotes, or may have `\N`.
    #[inline(always)]
    fn put_counted_singly(
        self,
        row: usize,
        copy: FieldCopy,
        room: &mut RowRoom,
        mut at: u8,
    ) -> Option<usize> {
        for field in copy.first..copy.first + copy.count {
            let text = if self.is_quoted(row) {
                self.text.unquoted(row, field)?
            } else {
                self.text.raw(row, field, 1)
            };
            let cell = if text.bytes() == NULL_MARK { text.slice(0..0) } else { text };
            room[usize::from(at)] = length_byte(cell.len() as u8);
            at = put(cell, room, at.checked_add(1)?)? as u8;
        }
        Some(at.into())
    }
}

impl<'a> PlainRows<'a> for WindowRows<'a> {
    /// A cell whose text takes more than leaving out its quotes ends the batch.
    fn column(self, column: usize, records: &mut ShortRecords) -> impl PlainColumn<'a> + use<'a> {
        let field = field_of(column, self.shape);
        let mut spans = self.text.spans(self.count, field, 1);
        let mut quoted = self.quoted;
        while let Some(row) = quoted.lowest_one().map(|row| row as usize) {
            quoted &= quoted - 1;
            let Some(text) = self.text.unquoted(row, field) else {
                records.end_at(row);
                break;
            };
            spans.starts[row] += (spans.lens[row] - text.len() as u16) / 2;
            spans.lens[row] = text.len() as u16;
        }
        spans
    }

    fn verbatim_payloads(self) -> Option<impl PlainColumn<'a> + use<'a>> {
        let [segment] = &self.route.segments[..] else { return None };
        let &[FieldCopy { first, count, kind: CopyKind::Text }] = &segment[..] else { return None };
        let is_whole_body = !self.route.has_slots && self.position.is_none();
        (is_whole_body && self.is_verbatim()).then(|| self.text.spans(self.count, first, count))
    }

    fn write_segment(self, number: usize, records: &mut ShortRecords) {
        let (copies, text) = (&self.route.segments[number], self.text);
        for (index, &copy) in copies.iter().enumerate() {
            let separator = (index + 1 < copies.len()).then_some(self.out_separator);
            match copy.kind {
                CopyKind::Counted => {
                    let may_be_null = self.may_have_null_marks();
                    records.write(
                        #[inline(always)]
                        move |row, room, at| self.put_counted(row, copy, may_be_null, room, at),
                    );
                }
                CopyKind::Text if self.is_verbatim() => {
                    let spans = &text.spans(self.count, copy.first, copy.count);
                    records.append(
                        #[inline(always)]
                        move |row, room, at| put(spans.get(row), room, at),
                        separator,
                    );
                }
                CopyKind::SpelledByKey if records.ends_in_integers => {}
                CopyKind::Text | CopyKind::SpelledByKey => records.append(
                    #[inline(always)]
                    move |row, room, at| self.put_text(row, copy, room, at),
                    separator,
                ),
            }
        }
    }

    fn write_positions(self, records: &mut ShortRecords, _: &mut Buffer) {
        let Some(first) = self.position else { return };
        records.write(
            #[inline(always)]
            move |row, room, at| {
                *room[at.into()..].first_chunk_mut()? = position_of(first + row as u64);
                Some(usize::from(at) + POSITION_LEN)
            },
        );
    }
}

/// The first byte of a counted cell of `len` bytes. An empty cell is a null.
#[inline(always)]
fn length_byte(len: u8) -> u8 {
    if len == 0 { NULL_CELL } else { len }
}
