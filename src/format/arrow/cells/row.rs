//! The rows of prepared arrays, as the encoder wants them.

use std::cell::RefCell;

use super::fast_path::{SimpleKeys, Tiling, fill_tile, push_records};
use super::forms::{Cells, Forms};
use super::printer::Printer;
use super::tile::Tile;
use crate::error::Result;
use crate::record::buffer::{Buffer, Padded};
use crate::record::cell::{Cell, CellFormat, Quoting, write_counted};
use crate::record::cpu::accelerated;
use crate::record::key::{KeyCell, Spellings, Unparsed};
use crate::table::Encoder;
use crate::table::route::Stretch;
use crate::table::row::{Context, InputRow};

/// Rows whose columns are in the forms that the job needs.
pub struct ArraySlice {
    /// At the index of each field of the file.
    pub forms: Vec<Forms>,
    /// The index of each row in its batch.
    indexes: Vec<u32>,
    /// The number of that batch's first row in the file.
    first_row: u64,
    pub tiling: Option<Tiling>,
    /// The row that is encoded next.
    next: usize,
    /// Holds the text of a cell that may need quotes.
    scratch: RefCell<Vec<u8>>,
}

impl ArraySlice {
    pub fn new(forms: Vec<Forms>, indexes: Vec<u32>, first_row: u64) -> ArraySlice {
        ArraySlice { forms, indexes, first_row, tiling: None, next: 0, scratch: RefCell::default() }
    }

    pub fn len(&self) -> usize {
        self.indexes.len()
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> ArrayRow<'_> {
        ArrayRow { slice: self, index, tile: None }
    }

    /// Encodes rows until `encoder` is full, and says whether they have ended. `position` is that of the batch's
    /// first row.
    pub fn encode(
        &mut self,
        tile: &mut Tile,
        position: Option<u64>,
        context: &Context,
        encoder: &mut Encoder,
    ) -> Result<bool> {
        let keys = self.tiling.and_then(|_| SimpleKeys::of(self, context, encoder));
        let mut next = self.next;
        tile.rows = 0..0;
        while next < self.len() && !encoder.is_full() {
            let Some(tiling) = self.tiling else {
                next = self.push_rows(next, self.len(), None, position, context, encoder)?;
                continue;
            };
            if !tile.rows.contains(&next) {
                fill_tile(tile, tiling, self, next..self.len().min(next + tiling.rows), context, encoder);
            }
            if let Some(keys) = keys {
                next = push_records(tile, next, keys, &self.indexes, position, encoder);
            }
            next = self.push_rows(next, tile.rows.end, Some(tile), position, context, encoder)?;
        }
        self.next = next;
        Ok(next == self.len())
    }

    /// The general path. Encodes the rows from `next` to `end` until `encoder` is full, and says where it stopped.
    #[inline(never)]
    fn push_rows(
        &self,
        mut next: usize,
        end: usize,
        tile: Option<&Tile>,
        position: Option<u64>,
        context: &Context,
        encoder: &mut Encoder,
    ) -> Result<usize> {
        accelerated(
            #[inline(always)]
            || {
                while next < end && !encoder.is_full() {
                    let row = ArrayRow { slice: self, index: next, tile };
                    encoder.position = position.map(|first| first + u64::from(self.indexes[next]));
                    if let Some(bad) = encoder.push(0, &row, context)? {
                        encoder.reject(&bad, row.line(), &row.values_text(context), context)?;
                    }
                    next += 1;
                }
                Ok(next)
            },
        )
    }
}

pub struct ArrayRow<'a> {
    slice: &'a ArraySlice,
    index: usize,
    /// The tile that may have its segments.
    tile: Option<&'a Tile>,
}

impl ArrayRow<'_> {
    /// What stands for the row in the list of rejected rows.
    #[cold]
    fn values_text(&self, context: &Context) -> Vec<u8> {
        let text =
            |column| context.file.shape.source(column).field().map_or(Vec::new(), |field| self.text(field));
        context.table.value_columns().into_iter().map(text).collect::<Vec<_>>().join(&b',')
    }

    /// Where its cell of `column` is, for messages.
    pub fn place(&self, column: usize, context: &Context) -> String {
        context.cell_place(self.line(), column)
    }

    #[inline(always)]
    fn write_typed(&self, cells: Option<&Cells>, out: &mut Buffer) {
        match cells {
            Some(cells) => cells.write_counted(self.index, out),
            None => write_counted(None, out),
        }
    }

    /// Appends the cell at `offset` in `stretch`, which starts at the field `first`.
    #[inline(always)]
    pub fn write_cell(
        &self,
        first: usize,
        offset: usize,
        stretch: &Stretch,
        context: &Context,
        out: &mut Buffer,
    ) {
        let forms = &self.slice.forms[first + offset];
        if let Some(segment) = stretch.cast {
            let cast = forms.casts.iter().find(|(index, _)| *index == segment);
            return self.write_typed(cast.map(|(_, cells)| cells), out);
        }
        let place = || self.place(stretch.column + offset, context);
        match &forms.text {
            _ if is_typed(stretch) => self.write_typed(forms.typed.as_ref(), out),
            Some(printer) if stretch.format == CellFormat::Json => printer.write_json(self.index, out),
            Some(printer) if printer.is_null(self.index) => stretch.format.write(Cell::Null, out, place),
            Some(printer) if takes_bare_text(stretch) && printer.is_bare() => printer.write(self.index, out),
            Some(printer) if takes_hex(stretch) && printer.write_if_hex(self.index, out) => {}
            Some(printer) => match printer.stored(self.index) {
                Some(text) => stretch.format.write(Cell::value(text), out, place),
                None => self.write_printed(printer, stretch.format, place, out),
            },
            None => stretch.format.write(Cell::Null, out, place),
        }
    }

    #[inline(never)]
    fn write_printed(
        &self,
        printer: &Printer,
        format: CellFormat,
        place: impl FnOnce() -> String,
        out: &mut Buffer,
    ) {
        let mut text = self.slice.scratch.borrow_mut();
        text.clear();
        printer.write(self.index, &mut *text);
        format.write(Cell::value(Padded::from(&text[..])), out, place);
    }
}

#[inline(always)]
pub fn is_typed(stretch: &Stretch) -> bool {
    matches!(stretch.format, CellFormat::Counted { typed: true })
}

/// Whether `stretch` can take numbers and times as they are, because its separator is in none of them.
#[inline(always)]
pub fn takes_bare_text(stretch: &Stretch) -> bool {
    let (separator, len) = &stretch.separator;
    matches!(stretch.format, CellFormat::Text { .. })
        && *len == 1
        && matches!(separator[0], b',' | b'\t' | b';' | b'|' | b'\x01')
}

/// Whether `stretch` can take `\x` and hex digits as they are. A format with escapes would double the backslash.
#[inline(always)]
fn takes_hex(stretch: &Stretch) -> bool {
    takes_bare_text(stretch) && !matches!(stretch.format.quoting(), Some(Quoting::Escaped(_)))
}

impl InputRow for ArrayRow<'_> {
    fn fields(&self) -> usize {
        self.slice.forms.len()
    }

    fn line(&self) -> u64 {
        self.slice.first_row + u64::from(self.slice.indexes[self.index])
    }

    #[inline(always)]
    fn with_cell<T>(&self, field: usize, read: impl FnOnce(Cell) -> T) -> T {
        let mut digits = itoa::Buffer::new();
        let text =
            self.slice.forms[field].value.as_ref().and_then(|cells| cells.get(self.index, &mut digits));
        // A string `\N` is blank here, since a dump that was loaded as plain text leaves such strings for its nulls.
        read(text.map_or(Cell::Null, Cell::Text))
    }

    #[inline(always)]
    fn push_key(
        &self,
        field: usize,
        key: KeyCell,
        spellings: &Spellings,
        out: &mut Buffer,
    ) -> Result<bool, Unparsed> {
        let forms = &self.slice.forms[field];
        if let Some(value) = forms.value.as_ref().and_then(|cells| cells.integer(self.index)) {
            return key.push_integer(value, spellings, out);
        }
        if let Some(cells) = &forms.bytes
            && let Some(bytes) = cells.get(self.index, &mut itoa::Buffer::new())
        {
            return key.push_binary(bytes, spellings, out);
        }
        self.with_cell(field, |cell| key.push(cell.text(), spellings, out))
    }

    #[inline(always)]
    fn written_segment(&self, number: usize) -> Option<Padded<'_>> {
        self.tile?.segment(self.index, number)
    }

    #[inline(always)]
    fn write(&self, first: usize, stretch: &Stretch, context: &Context, out: &mut Buffer) {
        for offset in 0..stretch.count {
            if offset > 0 {
                out.push_separator(&stretch.separator);
            }
            self.write_cell(first, offset, stretch, context, out);
        }
    }
}
