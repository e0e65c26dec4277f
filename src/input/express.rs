//! The usual rows, encoded in one tight loop.
//!
//! It takes a row whose wanted fields are copied to the main format, whose key needs no trimming, folding or
//! escaping, and whose record is short. It leaves every other row to [`Encoder::push`].
//! Offsets are bytes into arrays of a fixed size, so it needs few bounds checks.

use super::encode::{Encoder, Lane, find_key};
use super::order::OrderCheck;
use super::route::Step;
use super::row::Context;
use super::scan::{Index, WINDOW};
use super::table::Source;
use crate::buffer::Padded;
use crate::cpu::accelerated;
use crate::key::{KeyCell, KeySpec, parse_integer};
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
    first_key: Key,
    other_keys: Vec<Key>,
}

/// A field, and how it becomes a cell of the key.
type Key = (usize, KeyCell);

#[derive(Clone, Copy)]
struct Stretch {
    first: usize,
    count: usize,
    echoes_key: bool,
}

/// What the rows of one window share.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub bytes: &'a [u8; REACH],
    pub index: &'a Index,
    pub rows: usize,
    pub separator: u8,
    /// The separator of the output, and whether cells that need their quotes can keep them.
    pub out_separator: u8,
    pub same_quoting: bool,
    /// Whether no row has a mark.
    pub smooth: bool,
}

impl Express {
    pub fn new(steps: &[Step], keys: &[(Source, KeyCell)], context: &Context) -> Option<Express> {
        let field =
            |source: &Source| if let Source::Field(field) = source { Some(*field as usize) } else { None };
        let stretch = |step: &Step| {
            Some(Stretch {
                first: field(&step.source).filter(|_| step.main && !step.continues && !step.open_ended)?,
                count: step.count,
                echoes_key: step.echoes_key,
            })
        };
        let usual =
            context.table.nulls.is_empty() && steps.len() <= SEGMENTS && context.budget.max_row >= WINDOW;
        let mut keys = keys.iter().map(|(source, cell)| Some((field(source)?, *cell)));
        let (first_key, other_keys) = (keys.next()??, keys.collect::<Option<_>>()?);
        let stretches = steps.iter().map(stretch).collect::<Option<_>>()?;
        usual.then_some(Express { stretches, first_key, other_keys })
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
        let rows = Rows { window: *window, spec, fields, position: self.position, limit: self.limit };
        let (limit, Express { stretches, first_key, other_keys }) = (self.limit, &express);
        let plain = spec.parts == 1 && !lane.positions && window.separator == window.out_separator;
        let smooth = plain && window.smooth && lane.order.is_none();
        // Each arm is compiled by itself, without what its constants rule out.
        let end = accelerated(
            #[inline(always)]
            || match (&stretches[..], *first_key, &other_keys[..]) {
                (&[only], (field, KeyCell::DEFAULT), []) if smooth => {
                    rows.encode::<true, true>(lane, row, &[only], (field, KeyCell::DEFAULT), &[])
                }
                (&[a, b], (field, KeyCell::DEFAULT), []) if smooth => {
                    rows.encode::<true, true>(lane, row, &[a, b], (field, KeyCell::DEFAULT), &[])
                }
                (&[only], key, others) if smooth => {
                    rows.encode::<true, true>(lane, row, &[only], key, others)
                }
                (&[only], key, []) if plain => rows.encode::<true, false>(lane, row, &[only], key, &[]),
                (all, key, others) if smooth => rows.encode::<true, true>(lane, row, all, key, others),
                (all, key, others) => rows.encode::<false, false>(lane, row, all, key, others),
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

/// Rows of a window that have the same number of fields.
#[derive(Clone, Copy)]
struct Rows<'a> {
    window: Window<'a>,
    spec: &'a KeySpec,
    fields: usize,
    position: u64,
    limit: usize,
}

impl<'a> Rows<'a> {
    /// `PLAIN` says that records have no part and no position, and that the separator stays. `SMOOTH` says
    /// that no row has a mark, and that their order is not checked.
    #[inline(always)]
    fn encode<const PLAIN: bool, const SMOOTH: bool>(
        self,
        lane: &mut Lane,
        first_row: usize,
        stretches: &[Stretch],
        first_key: Key,
        other_keys: &[Key],
    ) -> usize {
        let Window { index, rows, .. } = self.window;
        let (start, mut row) = (lane.batch.bytes.len(), first_row);
        let room = lane.batch.bytes.spare(self.limit.saturating_sub(start) + ROOM - 1);
        let (mut len, mut last) = (0, 0);
        let mut before = row.checked_sub(1).map_or(0, |before| usize::from(index.rows[before]));
        let keying = Keying {
            first: first_key,
            others: other_keys,
            prefix: if PLAIN { 0 } else { self.spec.prefix() },
            shares: lane.holds_key && first_key.1.is_single(),
            spec: self.spec,
        };
        while row < rows
            && usize::from(index.rows[row % WINDOW]) == before + self.fields
            && let Some(record) = room[len..].first_chunk_mut::<ROOM>()
            && let Some(fields) = self.fields_after::<SMOOTH>(before)
        {
            let position = (!PLAIN && lane.positions).then(|| self.position + (row - first_row) as u64);
            let order = lane.order.as_mut().filter(|_| !SMOOTH);
            let Some(payload_len) = fields.write_payload::<PLAIN>(position, stretches, record) else { break };
            let Some(record_len) = keying.finish(fields, record, payload_len, order) else { break };
            (last, len) = (len, len + record_len);
            (row, before) = (row + 1, before + self.fields);
        }
        lane.batch.bytes.set_len(start + len);
        if len > 0 {
            lane.batch.last = start + last;
        }
        row
    }

    /// The row that follows the field end `before`, unless it may be empty or its marks rule it out.
    #[inline(always)]
    fn fields_after<const SMOOTH: bool>(self, before: usize) -> Option<Fields<'a>> {
        let Window { bytes, index, separator, same_quoting, .. } = self.window;
        let ends = &index.ends[before..][..self.fields + 1];
        let line_end = ends[self.fields];
        let (marks, bit) = (&index.marks[usize::from(line_end) / 64 % (WINDOW / 64)], 1 << (line_end % 64));
        let first_byte = bytes[usize::from(ends[0].wrapping_add(1))];
        let rough = !SMOOTH && marks.rough & bit != 0;
        if first_byte <= b' ' || first_byte == separator || rough && (marks.odd & bit != 0 || !same_quoting) {
            return None;
        }
        let end = line_end - u16::from(bytes[usize::from(line_end.wrapping_sub(1))] == b'\r');
        Some(Fields { window: self.window, ends, end, rough })
    }
}

/// How the key of a record is made.
#[derive(Clone, Copy)]
struct Keying<'a> {
    first: Key,
    others: &'a [Key],
    prefix: usize,
    /// Whether the payload may hold the key already.
    shares: bool,
    spec: &'a KeySpec,
}

impl Keying<'_> {
    /// Gives a record that has its payload the key and the header, and returns its length.
    #[inline(always)]
    fn finish(
        self,
        fields: Fields,
        record: &mut [u8; ROOM],
        payload_len: usize,
        order: Option<&mut OrderCheck>,
    ) -> Option<usize> {
        let (header, body) = record.split_first_chunk_mut::<SHORT_HEADER>()?;
        let mut end = fields.write_key(self.first, body, payload_len + self.prefix)?;
        if !self.first.1.is_single() {
            for &key in self.others {
                end = fields.write_key(key, body, end)?;
            }
            *body.get_mut(end)? = 1;
            end += 1;
        }
        let key_len = end - payload_len;
        if self.prefix > 0 {
            self.spec.choose_part(&mut body[payload_len..end]);
        }
        let shared = if self.shares { find_key(&body[..end], payload_len) } else { None };
        let (key_at, body_len) = shared.map_or((payload_len, end), |at| (at, payload_len));
        let cells = || Padded::new(&body[key_at + self.prefix..], key_len - self.prefix);
        if body_len >= LONG || order.is_some_and(|order| !order.accepts(cells())) {
            return None;
        }
        *header = [payload_len as u8, key_at as u8, key_len as u8];
        Some(SHORT_HEADER + body_len)
    }
}

/// The fields of one row.
#[derive(Clone, Copy)]
struct Fields<'a> {
    window: Window<'a>,
    ends: &'a [u16],
    /// Where the row's text ends.
    end: u16,
    /// Whether it has quotes.
    rough: bool,
}

impl<'a> Fields<'a> {
    /// Writes the payload into `record`, and returns its length.
    #[inline(always)]
    fn write_payload<const PLAIN: bool>(
        self,
        position: Option<u64>,
        stretches: &[Stretch],
        record: &mut [u8; ROOM],
    ) -> Option<usize> {
        let (mut at, mut segment_ends) = (0, [0; SEGMENTS]);
        if let Some(position) = position {
            record[SHORT_HEADER..][..POSITION].copy_from_slice(&position.to_be_bytes());
            at = POSITION as u8;
        }
        for (&stretch, segment_end) in stretches.iter().zip(&mut segment_ends) {
            at = match self.rough {
                false if stretch.echoes_key && parse_integer(self.raw(stretch.first, 1)).is_some() => at,
                true => self.copy_cells(stretch, record, at)?,
                false => self.copy::<PLAIN>(stretch, record, at)?,
            };
            *segment_end = at;
        }
        if stretches.len() > 1 {
            record[SHORT_HEADER + usize::from(at)..][..SEGMENTS].copy_from_slice(&segment_ends);
        }
        Some(usize::from(at) + stretches.len().saturating_sub(1))
    }

    /// Writes one cell of the key at `at` in `body`, and returns where it ends.
    #[inline(always)]
    fn write_key(self, (field, cell): Key, body: &mut [u8], at: usize) -> Option<usize> {
        let text = if self.rough { self.unquoted(field)? } else { self.raw(field, 1) };
        Some(at + cell.encode_usual(text, body.get_mut(at..)?.first_chunk_mut()?)?)
    }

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
        Stretch { first, count, .. }: Stretch,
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
        Stretch { first, count, .. }: Stretch,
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
