//! The usual rows, encoded in one tight loop.
//!
//! It takes a row whose wanted fields are copied to the main format, whose key needs no trimming, folding or
//! escaping, and whose record is short. It makes the very record that [`Encoder::push`] would, and leaves
//! every other row to that. Offsets are bytes into arrays of a fixed size, so it needs few bounds checks.

use super::encode::{Context, Encoder, Lane, Step};
use super::scan::{Index, WINDOW};
use super::table::Source;
use crate::buffer::Padded;
use crate::cpu::accelerated;
use crate::key::KeySpec;
use crate::row::{LONG, POSITION, SHORT_HEADER};

/// Bytes that must follow the start of a window in its buffer: what a 16-bit offset reaches, and one cell.
pub const REACH: usize = (1 << 16) + 512;
/// Bytes of room for one record and the moves that overshoot it.
const ROOM: usize = 1024;
/// The most segments of a record.
const SEGMENTS: usize = 16;

/// The stretches of fields and the key fields of one route, if the loop can take its rows.
pub struct Express {
    stretches: Vec<Stretch>,
    keys: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Stretch {
    first: usize,
    count: usize,
}

/// What the rows of one window share.
pub struct Window<'a> {
    pub bytes: &'a [u8; REACH],
    pub index: &'a Index,
    pub rows: usize,
    pub separator: u8,
    /// The separator of the output, and whether cells that need their quotes can keep them.
    pub out_separator: u8,
    pub same_quoting: bool,
}

impl Express {
    pub fn new(steps: &[Step], keys: &[Source], context: &Context) -> Option<Express> {
        let field =
            |source: &Source| if let Source::Field(field) = source { Some(*field as usize) } else { None };
        let stretch = |step: &Step| {
            Some(Stretch {
                first: field(&step.source).filter(|_| step.main && !step.continues)?,
                count: step.count,
            })
        };
        let usual = context.table.nulls.is_empty()
            && !keys.is_empty()
            && steps.len() <= SEGMENTS
            && context.budget.max_row >= WINDOW;
        let (stretches, keys) = (
            steps.iter().map(stretch).collect::<Option<_>>()?,
            keys.iter().map(field).collect::<Option<_>>()?,
        );
        usual.then_some(Express { stretches, keys })
    }
}

impl Encoder {
    /// Encodes rows of `window` from `row` on, as long as they are usual and have `fields`. Returns the first
    /// that it did not take.
    #[inline]
    pub(super) fn push_usual(
        &mut self,
        route: usize,
        window: &Window,
        row: usize,
        fields: usize,
        spec: &KeySpec,
    ) -> usize {
        let lane = &mut self.lanes[route];
        let Some(express) = lane.express.take() else { return row };
        let (position, limit) = (self.position, self.limit);
        let plain = spec.parts == 1 && !lane.positions && window.separator == window.out_separator;
        // Known counts let the compiler unroll the commonest shapes.
        let end = accelerated(
            #[inline(always)]
            || match (&express.stretches[..], &express.keys[..]) {
                (&[stretch], &[key]) if plain => Rows::<true> { window, spec, fields, position, limit }
                    .encode(lane, row, &[stretch], &[key]),
                (stretches, keys) => {
                    Rows::<false> { window, spec, fields, position, limit }.encode(lane, row, stretches, keys)
                }
            },
        );
        lane.express = Some(express);
        (lane.batch.rows, lane.counts.rows) =
            (lane.batch.rows + end - row, lane.counts.rows + (end - row) as u64);
        self.position += (end - row) as u64;
        self.full |= lane.batch.bytes.len() >= limit;
        end
    }
}

/// `PLAIN` says that records have no part and no position, and that the separator stays.
struct Rows<'a, const PLAIN: bool> {
    window: &'a Window<'a>,
    spec: &'a KeySpec,
    fields: usize,
    position: u64,
    limit: usize,
}

impl<const PLAIN: bool> Rows<'_, PLAIN> {
    #[inline(always)]
    fn encode(&self, lane: &mut Lane, first_row: usize, stretches: &[Stretch], keys: &[usize]) -> usize {
        let Window { bytes, index, rows, separator, .. } = *self.window;
        let (start, mut row) = (lane.batch.bytes.len(), first_row);
        let (room, mut len, mut last) =
            (lane.batch.bytes.spare(self.limit.saturating_sub(start) + ROOM - 1), 0, None);
        let mut before = row.checked_sub(1).map_or(0, |before| usize::from(index.rows[before]));
        let (single, shares) = (self.spec.is_single(), lane.holds_key && self.spec.is_single());
        let prefix = if PLAIN { 0 } else { self.spec.prefix() };
        'rows: while row < rows
            && usize::from(index.rows[row % WINDOW]) == before + self.fields
            && let Some(record) = room[len..].first_chunk_mut::<ROOM>()
        {
            let ends = &index.ends[before..=before + self.fields];
            let line_end = ends[self.fields];
            let (marks, bit) =
                (&index.marks[usize::from(line_end) / 64 % (WINDOW / 64)], 1 << (line_end % 64));
            let first_byte = bytes[usize::from(ends[0].wrapping_add(1))];
            let rough = marks.rough & bit != 0;
            if first_byte <= b' '
                || first_byte == separator
                || rough && (marks.odd & bit != 0 || !self.window.same_quoting)
            {
                break;
            }
            let end = line_end - u16::from(bytes[usize::from(line_end.wrapping_sub(1))] == b'\r');
            let fields = Fields { window: self.window, ends, end };

            let (mut at, mut segment_ends) = (0, [0; SEGMENTS]);
            if !PLAIN && lane.positions {
                record[SHORT_HEADER..][..POSITION]
                    .copy_from_slice(&(self.position + (row - first_row) as u64).to_be_bytes());
                at = POSITION as u8;
            }
            for (stretch, segment_end) in stretches.iter().zip(&mut segment_ends) {
                let copied = if rough {
                    fields.copy_cells(*stretch, record, at)
                } else {
                    fields.copy::<PLAIN>(*stretch, record, at)
                };
                let Some(copied) = copied else { break 'rows };
                (at, *segment_end) = (copied, copied);
            }
            let mut payload_len = usize::from(at);
            if stretches.len() > 1 {
                record[SHORT_HEADER + payload_len..][..SEGMENTS].copy_from_slice(&segment_ends);
                payload_len += stretches.len() - 1;
            }

            let mut key_end = payload_len + prefix;
            for (number, &field) in keys.iter().enumerate() {
                let cell = if rough { fields.unquoted(field) } else { Some(fields.raw(field, 1)) };
                let (Some(cell), Some(out)) = (cell, record[SHORT_HEADER + key_end..].first_chunk_mut())
                else {
                    break 'rows;
                };
                let Some(written) = self.spec.encode_usual(number, cell, out) else { break 'rows };
                key_end += written;
                if key_end >= 2 * LONG {
                    break 'rows;
                }
            }
            if !single {
                record[SHORT_HEADER + key_end] = 1;
                key_end += 1;
            }
            let (body, key_len) = (&mut record[SHORT_HEADER..], key_end - payload_len);
            if prefix > 0 {
                self.spec.choose_part(&mut body[payload_len..key_end]);
            }
            let shared = if shares { super::encode::find_key(&body[..key_end], payload_len) } else { None };
            let (key_at, body_len) = shared.map_or((payload_len, key_end), |at| (at, payload_len));
            if body_len >= LONG
                || lane.order.as_mut().is_some_and(|order| {
                    !order.accepts(Padded::new(&body[key_at + prefix..], key_len - prefix))
                })
            {
                break;
            }
            record[..SHORT_HEADER].copy_from_slice(&[payload_len as u8, key_at as u8, key_len as u8]);
            (last, len) = (Some(len), len + SHORT_HEADER + body_len);
            (row, before) = (row + 1, before + self.fields);
        }
        lane.batch.bytes.set_len(start + len);
        lane.batch.last = last.map_or(lane.batch.last, |last| start + last);
        row
    }
}

/// The fields of one row.
#[derive(Clone, Copy)]
struct Fields<'a> {
    window: &'a Window<'a>,
    ends: &'a [u16],
    /// Where the row's text ends.
    end: u16,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn raw(self, first: usize, count: usize) -> Padded<'a> {
        let start = self.ends[first].wrapping_add(1);
        Padded::new(
            &self.window.bytes[start.into()..],
            self.end.min(self.ends[first + count]).wrapping_sub(start).into(),
        )
    }

    #[inline(always)]
    fn is_special(self, field: usize) -> bool {
        let end = usize::from(self.ends[field + 1]);
        self.window.index.marks[end / 64 % (WINDOW / 64)].special >> (end % 64) & 1 == 1
    }

    /// A field without its quotes, unless it needs them.
    #[inline(always)]
    fn unquoted(self, field: usize) -> Option<Padded<'a>> {
        let raw = self.raw(field, 1);
        let quoted = usize::from(raw.tail()[0] == b'"');
        (!self.is_special(field) && (raw.len() > 2 || quoted == 0)).then(
            #[inline(always)]
            || raw.slice(quoted..raw.len() - quoted),
        )
    }

    /// Copies a stretch with no quotes to `at` in the body, and returns where it ends.
    #[inline(always)]
    fn copy<const PLAIN: bool>(
        self,
        Stretch { first, count }: Stretch,
        record: &mut [u8; ROOM],
        at: u8,
    ) -> Option<u8> {
        let end = put(self.raw(first, count), record, at)?;
        if !PLAIN && self.window.separator != self.window.out_separator {
            let shift = at.wrapping_sub(self.ends[first].wrapping_add(1) as u8);
            for &end in &self.ends[first + 1..first + count] {
                record[SHORT_HEADER + usize::from(shift.wrapping_add(end as u8))] = self.window.out_separator;
            }
        }
        Some(end)
    }

    /// Likewise for a row that has quotes, which each cell keeps only if it needs them.
    #[inline(always)]
    fn copy_cells(
        self,
        Stretch { first, count }: Stretch,
        record: &mut [u8; ROOM],
        mut at: u8,
    ) -> Option<u8> {
        for field in first..first + count {
            let raw = self.raw(field, 1);
            let (quoted, special) = (raw.tail()[0] == b'"', self.is_special(field));
            if special & !quoted {
                return None;
            }
            let strip = usize::from(quoted & !special & (raw.len() > 2));
            at = put(Padded::new(&raw.tail()[strip..], raw.len() - 2 * strip), record, at)?;
            record[SHORT_HEADER + usize::from(at)] = self.window.out_separator;
            at += 1;
        }
        Some(at - 1)
    }
}

/// Copies `text` to `at` in the body if it stays short, and returns where it ends.
#[inline(always)]
fn put(text: Padded, record: &mut [u8; ROOM], at: u8) -> Option<u8> {
    let (end, to) = (usize::from(at) + text.len(), &mut record[SHORT_HEADER + usize::from(at)..]);
    if end >= LONG {
        return None;
    }
    to[..64].copy_from_slice(&text.tail()[..64]);
    if text.len() > 64 {
        to[64..256].copy_from_slice(&text.tail()[64..256]);
    }
    Some(end as u8)
}
