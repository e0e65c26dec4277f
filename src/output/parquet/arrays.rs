//! From rows of counted cells to Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryArray, NullBufferBuilder, StringArray, make_array, new_null_array,
};
use arrow::buffer::{self, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};

use crate::buffer::{PAD, Padded};
use crate::cell::read_counted;
use crate::column::{Packed, stored_type};

/// Cells unpacked at a time: their places stay in the second-level cache.
const CELLS: usize = 32 * 1024;
const NULL: u32 = u32::MAX;

pub struct Unpacker {
    columns: Vec<Column>,
    /// The start and length of each cell, column after column.
    cells: Vec<(u32, u32)>,
    most_rows: usize,
}

struct Column {
    data: DataType,
    /// For cells in Arrow's row format, the converter and its row for a null.
    rows: Option<(RowConverter, Vec<u8>)>,
}

impl Unpacker {
    pub fn new(schema: &Schema) -> Result<Unpacker, ArrowError> {
        let column = |data: &DataType| {
            let stored = stored_type(data);
            let Packed::Row = Packed::of(stored) else {
                return Ok(Column { data: data.clone(), rows: None });
            };
            let converter = RowConverter::new(vec![SortField::new(stored.clone())])?;
            let null = converter.convert_columns(&[new_null_array(stored, 1)])?.row(0).data().to_vec();
            Ok(Column { data: data.clone(), rows: Some((converter, null)) })
        };
        let columns: Vec<Column> = schema
            .fields()
            .iter()
            .map(|field| column(field.data_type()))
            .collect::<Result<_, ArrowError>>()?;
        // An odd count keeps the columns of `cells` out of each other's cache sets.
        let most_rows = (CELLS / columns.len()).max(64) | 9;
        Ok(Unpacker { cells: vec![(0, 0); most_rows * columns.len()], columns, most_rows })
    }

    /// The columns of some of the rows from `*at` on, which it moves past.
    pub fn unpack(&mut self, rows: Padded, at: &mut usize) -> Result<Vec<ArrayRef>, ArrowError> {
        let (mut count, mut next) = (0, *at);
        while count < self.most_rows && next < rows.len() {
            for cell in self.cells[count..].iter_mut().step_by(self.most_rows) {
                *cell = read_counted(rows, &mut next)
                    .map_or((0, NULL), |bytes| ((next - bytes.len()) as u32, bytes.len() as u32));
            }
            count += 1;
        }
        *at = next;
        self.columns
            .iter()
            .zip(self.cells.chunks(self.most_rows))
            .map(|(column, cells)| column.build(rows.tail(), &cells[..count]))
            .collect()
    }
}

impl Column {
    fn build(&self, bytes: &[u8], cells: &[(u32, u32)]) -> Result<ArrayRef, ArrowError> {
        let stored = stored_type(&self.data);
        let mut nulls = NullBufferBuilder::new(cells.len());
        if cells.iter().fold(false, |any, cell| any | (cell.1 == NULL)) {
            cells.iter().for_each(|cell| nulls.append(cell.1 != NULL));
        }
        let array = match (&self.rows, Packed::of(stored)) {
            (Some((converter, null)), _) => {
                let parser = converter.parser();
                let row = |&(start, len): &(u32, u32)| {
                    parser.parse(if len == NULL { null } else { &bytes[start as usize..][..len as usize] })
                };
                converter.convert_rows(cells.iter().map(row))?.remove(0)
            }
            (None, Packed::Fixed(width)) => {
                let values = match width {
                    4 => gather::<4>(bytes, cells),
                    8 => gather::<8>(bytes, cells),
                    _ => cells.iter().flat_map(|cell| &bytes[cell.0 as usize..][..width]).copied().collect(),
                };
                let data = ArrayData::builder(stored.clone()).len(cells.len()).nulls(nulls.finish());
                make_array(data.add_buffer(buffer::Buffer::from_vec(values)).align_buffers(true).build()?)
            }
            (None, _) => {
                let len = |cell: &(u32, u32)| if cell.1 == NULL { 0 } else { cell.1 as usize };
                let offsets = OffsetBuffer::<i32>::from_lengths(cells.iter().map(len));
                let total = offsets[cells.len()] as usize;
                let mut values = vec![0; total + PAD];
                for (cell, &to) in cells.iter().zip(offsets.iter()) {
                    let (from, to) = (&bytes[cell.0 as usize..], &mut values[to as usize..]);
                    match len(cell) {
                        ..=32 => to[..32].copy_from_slice(&from[..32]),
                        len => to[..len].copy_from_slice(&from[..len]),
                    }
                }
                values.truncate(total);
                match stored.is_string() {
                    true => {
                        Arc::new(StringArray::try_new(offsets, values.into(), nulls.finish())?) as ArrayRef
                    }
                    false => Arc::new(BinaryArray::try_new(offsets, values.into(), nulls.finish())?),
                }
            }
        };
        // The writer takes a dictionary's values in its place, which spares narrow keys from overflowing.
        if array.data_type() == stored { Ok(array) } else { cast(&array, stored) }
    }
}

/// The values of `cells`, which have `N` bytes each. What stands for a null is arbitrary.
fn gather<const N: usize>(bytes: &[u8], cells: &[(u32, u32)]) -> Vec<u8> {
    let value = |cell: &(u32, u32)| bytes[cell.0 as usize..].first_chunk::<N>().copied().unwrap_or([0; N]);
    cells.iter().map(value).collect::<Vec<_>>().into_flattened()
}
