//! The rows of a decoded batch, as the encoder wants them.
//!
//! For a Parquet output a cell keeps its binary form: a fixed-width value its bytes, a string its text, and
//! anything else its row in Arrow's row format. For every other output it is the text that Arrow gives it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, Int64Array, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, Rows, SortField};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::buffer::{Buffer, Padded};
use crate::cell::{Cell, CellFormat, write_counted};
use crate::column::{Packed, stored_type};
use crate::cpu::accelerated;
use crate::error::{Error, Result, escaped};
use crate::input::encode::{Context, Encoder, Row, Step};
use crate::input::table::Source;
use crate::key::{KeyCell, Unparsed};

pub struct Chunk {
    batch: RecordBatch,
    /// The field of the file that each column of the batch is.
    fields: Arc<[usize]>,
    /// The number in the file of the first row, and how many rows have been encoded.
    first_row: u64,
    done: usize,
    /// For each column of the batch, its cells in the forms that are needed.
    prepared: Vec<Forms>,
}

#[derive(Default)]
struct Forms {
    key: Option<Cells>,
    text: Option<Cells>,
    typed: Option<Cells>,
}

struct Cells {
    nulls: Option<NullBuffer>,
    values: Values,
}

/// With a tag of its own, which is quicker to read for each cell.
#[repr(u8)]
enum Values {
    Integers(Int64Array),
    Fixed(arrow::buffer::Buffer, usize),
    Views(BinaryViewArray),
    Rows(Rows),
    /// Texts end to end, and where each starts.
    Texts(String, Vec<usize>),
}

impl Cells {
    fn new(array: &dyn Array, values: Values) -> Cells {
        Cells { nulls: array.logical_nulls(), values }
    }

    /// Each value as Arrow formats it, then as `tidy` leaves that.
    fn formatted(array: &dyn Array, tidy: impl Fn(&str) -> usize) -> Result<Cells, ArrowError> {
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_display_error(false))?;
        let (mut text, mut starts) = (String::new(), vec![0]);
        for row in 0..array.len() {
            formatter.value(row).write(&mut text)?;
            text.truncate(starts[row] + tidy(&text[starts[row]..]));
            starts.push(text.len());
        }
        Ok(Cells::new(array, Values::Texts(text, starts)))
    }

    fn text(array: &ArrayRef) -> Result<Cells, ArrowError> {
        match array.data_type() {
            DataType::Utf8View => {
                Ok(Cells::new(array, Values::Views(array.as_string_view().clone().to_binary_view())))
            }
            data if data.is_integer()
                && let Ok(integers) = exact_cast(array, &DataType::Int64) =>
            {
                Ok(Cells::new(array, Values::Integers(integers.as_primitive().clone())))
            }
            _ => Cells::formatted(array, str::len),
        }
    }

    /// Keys in one spelling for each value, whatever its type.
    fn by_value(array: &ArrayRef) -> Result<Cells, ArrowError> {
        match array.data_type() {
            data if data.is_floating() => {
                let floats = cast(array, &DataType::Float64)?;
                let (mut text, mut starts) = (String::new(), vec![0]);
                for &value in floats.as_primitive::<Float64Type>().values() {
                    // A whole float prints exactly, as an integer does; adding zero drops the sign of -0.
                    text +=
                        &if value.fract() == 0.0 { format!("{:.0}", value + 0.0) } else { value.to_string() };
                    starts.push(text.len());
                }
                Ok(Cells::new(array, Values::Texts(text, starts)))
            }
            data if data.is_decimal() => Cells::formatted(array, |text| {
                if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.len()
            }),
            DataType::Timestamp(unit, Some(_)) => {
                Cells::text(&cast(array, &DataType::Timestamp(*unit, Some("+00:00".into())))?)
            }
            _ => Cells::text(array),
        }
    }

    /// Each value as an output column of type `wanted` packs it.
    fn typed(array: &ArrayRef, wanted: &DataType) -> Result<Cells, ArrowError> {
        let wanted = stored_type(wanted);
        Ok(match Packed::of(wanted) {
            Packed::Bytes if wanted.is_string() => return Cells::text(array),
            Packed::Bytes => {
                Cells::new(array, Values::Views(cast(array, &DataType::BinaryView)?.as_binary_view().clone()))
            }
            Packed::Fixed(width) => {
                let data = exact_cast(array, wanted)?.to_data();
                Cells::new(array, Values::Fixed(data.buffers()[0].slice(data.offset() * width), width))
            }
            Packed::Row => {
                let rows = RowConverter::new(vec![SortField::new(wanted.clone())])?
                    .convert_columns(&[exact_cast(array, wanted)?])?;
                Cells::new(array, Values::Rows(rows))
            }
        })
    }

    #[inline(always)]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    fn get<'a>(&'a self, row: usize, digits: &'a mut itoa::Buffer) -> Option<Padded<'a>> {
        if self.is_null(row) {
            return None;
        }
        Some(match &self.values {
            Values::Fixed(bytes, width) => Padded::new(&bytes[row * width..], *width),
            Values::Views(array) => match array.views()[row] {
                view if view as u32 <= 12 => {
                    Padded::new(&array.views().inner()[16 * row + 4..], view as u32 as usize)
                }
                view => Padded::new(
                    &array.data_buffers()[(view >> 64) as u32 as usize][(view >> 96) as usize..],
                    view as u32 as usize,
                ),
            },
            Values::Integers(array) => digits.format(array.value(row)).as_bytes().into(),
            Values::Rows(rows) => rows.row(row).data().into(),
            Values::Texts(text, starts) => {
                Padded::new(&text.as_bytes()[starts[row]..], starts[row + 1] - starts[row])
            }
        })
    }
}

/// A cast that fails rather than turning what doesn't fit into null.
fn exact_cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

impl Chunk {
    pub fn new(batch: RecordBatch, fields: Arc<[usize]>, first_row: u64) -> Chunk {
        Chunk { batch, fields, first_row, done: 0, prepared: Vec::new() }
    }

    /// Gives each column the forms that its key and segments need, at the index of its field.
    fn prepare(&mut self, context: &Context) -> Result<()> {
        let Context { table, file, .. } = context;
        self.prepared.resize_with(self.fields.last().map_or(0, |last| last + 1), Forms::default);
        let segments = table.routes.iter().flat_map(|route| &route.segments);
        let cells =
            segments.flat_map(|segment| segment.columns.clone().map(|column| (column, Some(segment.format))));
        for (column, format) in cells.chain(table.keys.iter().map(|&column| (column, None))) {
            let Source::Field(field) = file.shape.source(column) else { continue };
            let array = self.batch.column(self.fields.partition_point(|&other| other < field as usize));
            let forms = &mut self.prepared[field as usize];
            let (form, cells) = match (format, &table.columns[column].kind) {
                (Some(CellFormat::Counted { typed: true }), Some(kind)) => {
                    (&mut forms.typed, Cells::typed(array, &kind.data))
                }
                (Some(_), _) => (&mut forms.text, Cells::text(array)),
                (None, _) if table.keys_by_value => (&mut forms.key, Cells::by_value(array)),
                (None, _) => (&mut forms.key, Cells::text(array)),
            };
            *form = Some(cells.map_err(|cause| {
                let (place, cause) = (context.cell_place(self.first_row, column), escaped(cause.to_string().as_bytes()));
                Error::Input(format!("{place} or soon after: a value cannot be written ({cause}); leave the column out with --select"))
            })?);
        }
        Ok(())
    }

    /// Encodes rows until they end, which it says, or `encoder` is full.
    pub fn fill(&mut self, context: &Context, encoder: &mut Encoder) -> Result<bool> {
        if self.done == 0 {
            self.prepare(context)?;
        }
        accelerated(
            #[inline(always)]
            || self.encode(context, encoder),
        )
    }

    #[inline(always)]
    fn encode(&mut self, context: &Context, encoder: &mut Encoder) -> Result<bool> {
        while self.done < self.batch.num_rows() && !encoder.is_full() {
            let row = ParquetRow {
                columns: &self.prepared,
                index: self.done,
                number: self.first_row + self.done as u64,
            };
            if let Some(bad) = encoder.push(0, &row, context)? {
                let keys = context.table.keys.iter().map(|&key| match context.file.shape.source(key) {
                    Source::Field(field) => row.text(field as usize),
                    _ => Vec::new(),
                });
                encoder.reject(&bad, row.number, &keys.collect::<Vec<_>>().join(&b','), context)?;
            }
            self.done += 1;
        }
        Ok(self.done == self.batch.num_rows())
    }
}

struct ParquetRow<'a> {
    columns: &'a [Forms],
    index: usize,
    number: u64,
}

impl Row for ParquetRow<'_> {
    #[inline(always)]
    fn push_key(
        &self,
        field: usize,
        key: KeyCell,
        nulls: &[String],
        out: &mut Buffer,
    ) -> Result<bool, Unparsed> {
        let mut digits = itoa::Buffer::new();
        match self.columns[field].key.as_ref().filter(|cells| !cells.is_null(self.index)) {
            Some(Cells { values: Values::Integers(array), .. }) => {
                key.push_integer(array.value(self.index), nulls, out)
            }
            cells => key.push(
                cells.and_then(|cells| cells.get(self.index, &mut digits)).unwrap_or_default(),
                nulls,
                out,
            ),
        }
    }

    #[inline(always)]
    fn write(&self, first: usize, step: &Step, context: &Context, out: &mut Buffer) {
        let (columns, mut digits) = (&self.columns[first..first + step.count], itoa::Buffer::new());
        if step.format == (CellFormat::Counted { typed: true }) {
            for forms in columns {
                write_counted(forms.typed.as_ref().and_then(|cells| cells.get(self.index, &mut digits)), out);
            }
            return;
        }
        for (offset, forms) in columns.iter().enumerate() {
            out.push_first(step.separator.0, if offset == 0 { 0 } else { step.separator.1 });
            let cell = forms
                .text
                .as_ref()
                .and_then(|cells| cells.get(self.index, &mut digits))
                .map_or(Cell::Null, Cell::Text);
            step.format.write(cell, out, || context.cell_place(self.number, step.column + offset));
        }
    }

    fn text(&self, field: usize) -> Vec<u8> {
        let mut digits = itoa::Buffer::new();
        self.columns[field]
            .key
            .as_ref()
            .and_then(|cells| cells.get(self.index, &mut digits))
            .unwrap_or_default()
            .bytes()
            .into()
    }

    fn line(&self) -> u64 {
        self.number
    }
}
