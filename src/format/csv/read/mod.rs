//! The rows of a chunk of text, each read the cheapest way that is right for it.
//!
//! A row with no marks is copied in stretches. A row with quotes is copied cell by cell. The few that are
//! unusual, bad or longer than a window are split and judged one by one.

mod judge;
mod rows;

use std::cell::{Cell as Slot, RefCell};

use memchr::arch::all::packedpair::HeuristicFrequencyRank;
use memchr::memmem;

use super::fast_path::{FastPath, Window};
use super::scan::{Index, Instructions, Scanner, WINDOW};
use super::split::Splitter;
use crate::error::Result;
use crate::format::source::TextChunk;
use crate::record::cell::Quoting;
use crate::table::row::Context;
use crate::table::short_records::Taken;
use crate::table::{Dialect, Encoder, Fields};
use judge::{fields_kept, judge_row, split_row};
use rows::{ChunkText, Indexed, Plain};

pub const UNDECODABLE: &str =
    "bytes that are not valid text; if the file is not UTF-8, name its --encoding, such as windows-1252";
pub const TEXT_AFTER_QUOTE: &str =
    "text after a closing quote; use --quote none if quotes are data, or --escape if they are escaped";

/// A mapper's working memory for text.
#[derive(Default)]
pub struct TextProjector {
    index: Index,
    fast_path: FastPath,
    splitter: Splitter,
    scratch: RefCell<Vec<u8>>,
}

impl TextProjector {
    /// Encodes rows of `chunk` until it ends, which it says, or `encoder` is full.
    pub fn fill(
        &mut self,
        chunk: &mut TextChunk,
        dialect: &Dialect,
        context: &Context,
        encoder: &mut Encoder,
    ) -> Result<bool> {
        *encoder.counts() += std::mem::take(&mut chunk.counts);
        self.fast_path.bind(encoder, context);
        let (mut at, end) = (chunk.at, chunk.bytes.len());
        let separator = dialect.delimiter.encoded().0[0];
        let other_separator =
            encoder.main.map(|main| main.separator().0[0]).filter(|&other| other != separator);
        let out_quoting =
            encoder.main.filter(|&main| !dialect.is_verbatim_in(main)).and_then(|main| main.quoting());
        let other_special =
            out_quoting.and_then(Quoting::special_byte).filter(|&byte| Some(byte) != dialect.quote);
        let extra = other_separator.or(other_special).map(|first| [first, other_special.unwrap_or(first)]);
        let scanner = Scanner::new(dialect, extra, Instructions::fastest());
        let has_escapes =
            dialect.escape.is_some_and(|escape| memchr::memchr(escape, &chunk.bytes[at..]).is_some());
        // Without a main format no cell keeps its quotes, and the fast path only has to know them.
        let has_csv_quotes = match encoder.main {
            Some(_) => out_quoting == Some(Quoting::Csv) && extra.is_none(),
            None => dialect.quote == Some(b'"'),
        };
        let shared = ChunkText {
            bytes: chunk.bytes.padded(),
            dialect,
            counted: Slot::new((chunk.at, chunk.line)),
            scratch: &self.scratch,
            nulls: &context.table.spellings.nulls,
            other_separator,
            same_quoting: has_csv_quotes && !has_escapes,
        };
        let scannable = dialect.is_scannable(&chunk.bytes[at..]);
        let header = dialect.header.as_ref().map(|header| header_finder(header, &chunk.bytes[at..]));
        let mut last_row_was_long = false;
        while at < end && !encoder.is_full() {
            let (start, rest) = (at, &chunk.bytes[at..]);
            let window = &rest[..rest.len().min(WINDOW)];
            // Long rows come in numbers, and indexing the start of each would be wasted.
            let rows =
                if scannable && !last_row_was_long { scanner.index(window, &mut self.index) } else { 0 };
            at = if rows > 0 {
                mark_unusual_rows(&mut self.index, rows, window, dialect, header.as_ref());
                indexed_rows(
                    (&self.index, rows),
                    &mut self.fast_path,
                    &mut self.splitter,
                    at,
                    &shared,
                    context,
                    encoder,
                )?
            } else if scannable
                && let Some(row) = scanner.split_long_row(rest, fields_kept(context), &mut self.splitter)
            {
                judge_row(row, &self.splitter, at, &shared, context, encoder)?
            } else {
                split_row(&mut self.splitter, at, &shared, context, encoder)?
            };
            last_row_was_long = at - start > WINDOW + 1;
        }
        if at < end {
            chunk.line = shared.line(at);
        }
        if end > context.budget.chunk {
            // Give back what a long row took.
            self.splitter = Splitter::default();
            self.scratch = RefCell::default();
        }
        chunk.at = at;
        Ok(at == end)
    }
}

/// Searches for `header` by those of its bytes that are rarest at the start of `text`. The bytes that are rare in
/// English, such as digits and underscores, may be in every row.
fn header_finder<'h>(header: &'h str, text: &[u8]) -> memmem::Finder<'h> {
    /// Bytes of the text that are counted.
    const SAMPLE: usize = 512;
    struct ByteCounts([u8; 256]);
    impl HeuristicFrequencyRank for ByteCounts {
        fn rank(&self, byte: u8) -> u8 {
            self.0[usize::from(byte)]
        }
    }
    let mut counts = [0u8; 256];
    for &byte in text.iter().take(SAMPLE) {
        counts[usize::from(byte)] = counts[usize::from(byte)].saturating_add(1);
    }
    memmem::FinderBuilder::new().build_forward_with_ranker(ByteCounts(counts), header)
}

/// Leaves to the splitter the rows that may repeat the header, hold `"\N"`, or lack the separator that should end them.
fn mark_unusual_rows(
    index: &mut Index,
    rows: usize,
    window: &[u8],
    dialect: &Dialect,
    header: Option<&memmem::Finder>,
) {
    if let Some(header) = header {
        for start in header.find_iter(window) {
            let text_end = start + header.needle().len();
            index.leave_to_splitter(text_end);
            index.leave_to_splitter(text_end + usize::from(window.get(text_end) == Some(&b'\r')));
        }
    }
    if let Some(quote) = dialect.quote {
        index.leave_quoted_null_marks(rows, window, quote);
    }
    if dialect.trailing_separator {
        for row in 0..rows {
            let last_field = usize::from(index.rows[row]);
            let start = usize::from(index.ends[last_field - 1].wrapping_add(1));
            let line_end = usize::from(index.ends[last_field]);
            if !matches!(window[start..line_end], [] | [b'\r']) {
                index.leave_to_splitter(line_end);
            }
        }
    }
}

/// The route that takes a row of `fields` as it is.
#[inline(always)]
fn route_for(fields: usize, context: &Context) -> Option<usize> {
    context.table.routes.iter().position(|route| match route.fields {
        Fields::Same => fields == context.file.shape.width,
        Fields::AtLeast(least) => fields >= least,
        Fields::Exactly(count) => fields == count,
    })
}

/// Encodes the `rows` of the window at `base`, and returns where it stopped.
fn indexed_rows(
    (index, rows): (&Index, usize),
    fast_path: &mut FastPath,
    splitter: &mut Splitter,
    base: usize,
    shared: &ChunkText,
    context: &Context,
    encoder: &mut Encoder,
) -> Result<usize> {
    let window = &shared.bytes.tail()[base..];
    let whole = usize::from(index.ends[usize::from(index.rows[rows - 1])]) + 1;
    let decodable = simdutf8::basic::from_utf8(&window[..whole]).is_ok();
    let separator = shared.dialect.delimiter.encoded().0[0];
    let fast_window = window.first_chunk().filter(|_| decodable).map(|bytes| Window {
        bytes,
        index,
        rows,
        separator,
        out_separator: shared.other_separator.unwrap_or(separator),
        same_quoting: shared.same_quoting,
        is_unmarked: index.marks[..whole.div_ceil(64)].iter().fold(0, |any, marks| any | marks.any_mark) == 0,
    });
    let last_field = |row: usize| row.checked_sub(1).map_or(0, |before| usize::from(index.rows[before]));
    let start_of = |row: usize| usize::from(index.ends[last_field(row)].wrapping_add(1));
    let trailing = usize::from(shared.dialect.trailing_separator);
    let ends_of = |row: usize| &index.ends[last_field(row)..=last_field(row + 1)];
    let mut push_singly = |number: usize, route: Option<usize>, encoder: &mut Encoder| {
        let ends = ends_of(number);
        let (start, line_end) = (start_of(number), usize::from(ends[ends.len() - 1]));
        let (marks, bit) = (&index.marks[line_end / 64 % (WINDOW / 64)], 1 << (line_end % 64));
        let could_be_empty = window[start] <= b' ' || window[start] == separator;
        let is_taken = match route {
            Some(route) if marks.needs_splitter & bit == 0 && line_end - start <= context.budget.max_row => {
                let end = line_end - usize::from(line_end > start && window[line_end - 1] == b'\r');
                let row = Indexed { window, ends, end, base, marks: &index.marks[..], shared };
                if could_be_empty && shared.dialect.is_empty_row(&window[start..end]) {
                    false
                } else if marks.any_mark & bit == 0 {
                    encoder.push(route, &Plain(row), context)?.is_none()
                } else {
                    push_quoted(encoder, route, &row, context)?
                }
            }
            _ => false,
        };
        if is_taken { Ok(()) } else { split_row(splitter, base + start, shared, context, encoder).map(drop) }
    };

    let mut number = 0;
    // The number of fields of the last row, and the route for rows that have that many.
    let (mut fields, mut route) = (0, None);
    while number < rows && !encoder.is_full() {
        if fields != ends_of(number).len() - 1 {
            fields = ends_of(number).len() - 1;
            route = route_for(fields - trailing, context).filter(|_| decodable);
        }
        let mut taken = match (&fast_window, route) {
            (Some(window), Some(route)) => fast_path.push(encoder, route, window, number, fields, context),
            _ => Taken::default(),
        };
        if taken.rows == 0 {
            taken = Taken { rows: 1, left: 1 };
        }
        let (first, end) = (number, number + taken.rows);
        while let Some(left) = taken.left.lowest_one().map(|row| first + row as usize) {
            taken.left &= taken.left - 1;
            encoder.skip_positions(left - number);
            push_singly(left, route, encoder)?;
            number = left + 1;
        }
        encoder.skip_positions(end - number);
        number = end;
    }
    let next = start_of(number);
    // Lines are counted up to where a scan stops, which must not be inside a CRLF.
    Ok(base
        + next
        + usize::from(window[next - 1] == b'\r' && window[next] == b'\n' && base + next < shared.bytes.len()))
}

#[inline(never)]
fn push_quoted(encoder: &mut Encoder, route: usize, row: &Indexed, context: &Context) -> Result<bool> {
    Ok(encoder.push(route, row, context)?.is_none())
}
