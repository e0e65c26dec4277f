//! The fast path from arrays to records: a [`Tile`] is filled a column at a time, and each of its lines is a payload.
//!
//! The commonest kinds of column each have a loop of their own. The cells of any other are written by the general
//! path and copied, so every route and format can use a tile. Where a record has nothing but those segments, a position
//! and an integer key or none, it is finished here too.

use std::ops::Range;

use super::access::viewed;
use super::batch_limit;
use super::forms::Forms;
use super::row::{ArraySlice, is_typed, takes_bare_text};
use super::tile::{TILE_ROWS, Tile};
use crate::record::buffer::{Buffer, Padded};
use crate::record::cell::{Cell, NULL_MARK};
use crate::record::cpu::accelerated;
use crate::record::key::{INTEGER_ROOM, NOT_BLANK, encode_integer};
use crate::record::vector::Vector;
use crate::record::{LONG, SHORT_HEADER};
use crate::table::Encoder;
use crate::table::encoder::{POSITION_LEN, position_of};
use crate::table::files::ColumnSource;
use crate::table::route::Stretch;
use crate::table::row::Context;

/// A line has room for this many times the mean weight of a row. The text of a number is up to three times its weight.
const ROOM_PER_WEIGHT: usize = 4;
/// Cells that weigh more bytes than this on average are quicker to write where they belong.
const HEAVIEST_CELL: usize = 64;

/// The size of the tiles for a slice.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub rows: usize,
    stride: usize,
}

impl Tiling {
    /// The tiling for rows of this many `columns`, or `None` if a tile would not help. `bytes` is the mean weight of a
    /// row.
    pub fn choose(columns: usize, bytes: usize, context: &Context) -> Option<Tiling> {
        let segments = &context.table.routes[0].layout.segments;
        let is_simple =
            segments.iter().all(|segment| !segment.open_ended && segment.format.separator().1 <= 1);
        let stride = Tile::stride_for(ROOM_PER_WEIGHT * bytes + HEAVIEST_CELL);
        let rows = (batch_limit(context.budget) / 2 / stride).min(TILE_ROWS);
        // The longest record that a line can make must be allowed.
        let fits = rows > 1 && 2 * stride < context.budget.max_record();
        (is_simple && fits && bytes <= columns * HEAVIEST_CELL).then_some(Tiling { rows, stride })
    }
}

/// Fills `tile` with the segments of these `rows` of `slice`.
#[inline(never)]
pub fn fill_tile(
    tile: &mut Tile,
    tiling: Tiling,
    slice: &ArraySlice,
    rows: Range<usize>,
    context: &Context,
    encoder: &mut Encoder,
) {
    let route = &mut encoder.routes[0];
    let scratch = &mut route.writer.scratch;
    tile.begin(rows, tiling.stride);
    accelerated(
        #[inline(always)]
        || {
            for stretches in &route.stretches {
                tile.separate_by(None);
                for stretch in stretches {
                    let (separator, separator_len) = stretch.separator;
                    for offset in 0..stretch.count {
                        append_column(tile, slice, stretch, offset, context, scratch);
                        tile.separate_by((separator_len > 0).then_some(separator[0]));
                    }
                }
                tile.end_segment();
            }
        },
    );
}

/// Appends the column at `offset` in `stretch`.
#[inline(always)]
fn append_column(
    tile: &mut Tile,
    slice: &ArraySlice,
    stretch: &Stretch,
    offset: usize,
    context: &Context,
    scratch: &mut Buffer,
) {
    let forms = stretch.source.field().map(|first| &slice.forms[first + offset]);
    match forms.filter(|_| stretch.cast.is_none()) {
        Some(Forms { typed: Some(cells), .. }) if is_typed(stretch) && cells.append_to(tile) => {}
        Some(Forms { text: Some(printer), .. }) if takes_bare_text(stretch) && printer.is_bare() => {
            scratch.clear();
            if printer.has_nulls() {
                stretch.format.write(Cell::Null, scratch, String::new);
            }
            printer.append_to(tile, scratch);
        }
        Some(Forms { text: Some(printer), .. })
            if takes_bare_text(stretch)
                && let Some(strings) = printer.strings() =>
        {
            let special =
                stretch.format.quoting().and_then(|quoting| quoting.special_byte()).unwrap_or(b'\n');
            let separator = stretch.separator.0[0];
            tile.append(
                #[inline(always)]
                |row, line| {
                    let text = viewed(strings, row);
                    let needs_care = has_any(text, special, separator);
                    if needs_care | printer.is_null(row) | (text.len() == 0) || text.bytes() == NULL_MARK {
                        write_cell(slice, row, stretch, offset, context, scratch);
                        line.append(scratch.padded());
                    } else {
                        line.append(text);
                    }
                },
            );
        }
        _ => tile.append(|row, line| {
            write_cell(slice, row, stretch, offset, context, scratch);
            line.append(scratch.padded());
        }),
    }
}

/// Whether `text` has the `special` byte, the `separator`, or a byte from LF to CR. Most strings take no branch on
/// their length.
#[inline(always)]
fn has_any(text: Padded, special: u8, separator: u8) -> bool {
    const SHORT: usize = 3 * Vector::LEN;
    let find = |bytes: Vector| bytes.find(special) | bytes.find(separator) | bytes.within(b'\n'..=b'\r');
    match text.tail().first_chunk::<SHORT>() {
        Some(bytes) if text.len() <= SHORT => {
            let found = |at: usize| u64::from(find(Vector::at(bytes, at))) << at;
            (found(0) | found(Vector::LEN) | found(2 * Vector::LEN)) & ((1 << text.len()) - 1) != 0
        }
        _ => text.has_any_of(find),
    }
}

/// Replaces `out` with one cell, as the general path writes it.
#[inline(never)]
fn write_cell(
    slice: &ArraySlice,
    row: usize,
    stretch: &Stretch,
    offset: usize,
    context: &Context,
    out: &mut Buffer,
) {
    out.clear();
    let row = slice.row(row);
    match stretch.source {
        ColumnSource::Field(first) => accelerated(
            #[inline(always)]
            || row.write_cell(first as usize, offset, stretch, context, out),
        ),
        other => stretch.format.write(context.constant(other), out, || row.place(stretch.column, context)),
    }
}

/// The kinds of key that [`push_records`] can write without the general path.
#[derive(Clone, Copy)]
pub enum SimpleKeys<'a> {
    None,
    Integers(&'a [i64]),
}

impl<'a> SimpleKeys<'a> {
    pub fn of(slice: &'a ArraySlice, context: &Context, encoder: &Encoder) -> Option<SimpleKeys<'a>> {
        let (route, writer) = (&context.table.routes[0], &encoder.routes[0].writer);
        let has_checks = !route.filter.is_empty() && !writer.is_filtered || writer.order.is_some();
        if has_checks || !route.layout.slots.is_empty() || context.spec.parts > 1 {
            return None;
        }
        match context.table.keys[..] {
            [] => Some(SimpleKeys::None),
            [column] if context.has_integer_keys() => {
                let values = slice.forms[context.file.shape.source(column).field()?].value.as_ref()?;
                values.integers().map(SimpleKeys::Integers)
            }
            _ => None,
        }
    }
}

/// Appends the records of the rows of `tile` from `first` on, as long as those are short. Returns the row at which it
/// stopped. `position` is that of the first row of the slice's batch.
#[inline(never)]
pub fn push_records(
    tile: &Tile,
    first: usize,
    keys: SimpleKeys,
    indexes: &[u32],
    position: Option<u64>,
    encoder: &mut Encoder,
) -> usize {
    /// Bytes of room for one short record, and for the moves that overshoot it.
    const RECORD_ROOM: usize = 2 * (LONG + 1);
    let (limit, writer) = (encoder.limit, &mut encoder.routes[0].writer);
    let batch = &mut writer.batch;
    let start = batch.bytes.len();
    let room = batch.bytes.spare(TILE_ROWS * (SHORT_HEADER + LONG) + RECORD_ROOM);
    let inner_ends = tile.inner_ends();
    let longest_segments = (LONG - POSITION_LEN - INTEGER_ROOM).saturating_sub(inner_ends.len() + 1);
    let (end, last, len) = accelerated(
        #[inline(always)]
        move || {
            let (mut row, mut last, mut len) = (first, 0, 0);
            while row < tile.rows.end
                && start + len < limit
                && let Some(segments) = tile.segments(row).filter(|all| all.len() < longest_segments)
                && let Some(record) = room[len..].first_chunk_mut::<RECORD_ROOM>()
            {
                let (header, body) = record.split_at_mut(SHORT_HEADER);
                segments.copy_to(body);
                let payload_len = segments.len() + inner_ends.len();
                for (end, ends) in body[segments.len()..].iter_mut().zip(inner_ends) {
                    *end = ends[row - tile.rows.start] as u8;
                }
                let mut key_at = payload_len;
                if let Some(position) = position {
                    let position = position_of(position + u64::from(indexes[row]));
                    body[key_at..][..POSITION_LEN].copy_from_slice(&position);
                    key_at += POSITION_LEN;
                }
                let key = &mut body[key_at..][..INTEGER_ROOM].as_chunks_mut().0[0];
                let key_len = match keys {
                    // A key with no cells is only its flag.
                    SimpleKeys::None => {
                        key[0] = NOT_BLANK;
                        1
                    }
                    SimpleKeys::Integers(values) => encode_integer(values[row], key),
                };
                header.copy_from_slice(&[payload_len as u8, key_at as u8, key_len as u8]);
                last = len;
                len += SHORT_HEADER + key_at + key_len;
                row += 1;
            }
            (row, last, len)
        },
    );
    batch.bytes.set_len(start + len);
    if len > 0 {
        batch.last = start + last;
    }
    batch.rows += end - first;
    writer.counts.rows += (end - first) as u64;
    encoder.full |= batch.bytes.len() >= limit;
    end
}
