//! Parquet inputs: only the columns that are needed, a batch of rows at a time, whatever the row groups' size.

mod cells;
mod chunk;
mod file;

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::RowGroupMetaData;

pub use chunk::Chunk;

use super::table::Source;
use super::{Content, InputFile, Table};
use crate::budget::{Budget, KIB};
use crate::column::{Column, Typed, stored_type};
use crate::control::Control;
use crate::error::Result;
use file::ParquetFile;

/// The most rows in a batch: past this the per-batch work is no longer felt.
const BATCH_ROWS: usize = 8192;
/// Bytes of memory for one leaf column's decoders and levels, beside its pages.
const DECODER_MEMORY: usize = 48 * KIB;

/// The columns of `file`, if it is Parquet.
pub fn inspect(file: &mut InputFile, budget: &Budget, control: &Arc<Control>) -> Result<Option<Vec<Column>>> {
    let Some(source) = ParquetFile::open(file, control)? else { return Ok(None) };
    let (metadata, footer_memory) = source.metadata(budget)?;
    let (groups, leaves) = (metadata.metadata().row_groups(), metadata.parquet_schema());
    let mut memory = vec![0; metadata.schema().fields().len()];
    for leaf in 0..leaves.num_columns() {
        let pages = groups
            .iter()
            .try_fold(0, |most, group| source.page_memory(group, leaf, most).map(|pages| pages.max(most)))?;
        memory[leaves.get_column_root_idx(leaf)] += pages + DECODER_MEMORY;
    }
    file.memory = footer_memory + 4 * budget.chunk;
    file.content =
        Content::Parquet { groups: groups.iter().map(|group| group.compressed_size() as u64).collect() };
    let column = |(field, memory): (&Arc<Field>, usize)| {
        let metadata = field.metadata().iter().filter(|(key, _)| key.starts_with("ARROW:extension"));
        let metadata = metadata.map(|(key, value)| (key.clone(), value.clone())).collect();
        Column {
            name: field.name().clone(),
            kind: Some(Box::new(Typed { data: field.data_type().clone(), metadata, memory })),
        }
    };
    Ok(Some(metadata.schema().fields().iter().zip(memory).map(column).collect()))
}

pub struct Reader {
    source: ParquetFile,
    metadata: ArrowReaderMetadata,
    /// The fields that are decoded, in the file's order.
    fields: Arc<[usize]>,
    /// The row groups still to come, and the one being read.
    groups: Range<usize>,
    batches: Option<(ParquetRecordBatchReader, u64)>,
    /// The number of the next row, from 1.
    row: u64,
    chunk: usize,
    control: Arc<Control>,
}

impl Reader {
    pub fn open(
        table: &Table,
        file: &InputFile,
        groups: Range<u64>,
        budget: &Budget,
        control: &Arc<Control>,
    ) -> Result<Reader> {
        let source = ParquetFile::reopen(file, control)?;
        let (metadata, _) = source.metadata(budget)?;
        // As views, strings stay in their pages, and a dictionary's are not copied for each row.
        let as_view = |field: &Arc<Field>| match stored_type(field.data_type()) {
            DataType::Utf8 | DataType::LargeUtf8 => Field::clone(field).with_data_type(DataType::Utf8View),
            DataType::Binary | DataType::LargeBinary => {
                Field::clone(field).with_data_type(DataType::BinaryView)
            }
            other => Field::clone(field).with_data_type(other.clone()),
        };
        let schema =
            Arc::new(Schema::new(metadata.schema().fields().iter().map(as_view).collect::<Vec<_>>()));
        let metadata = source.decode(|| {
            ArrowReaderMetadata::try_new(
                metadata.metadata().clone(),
                ArrowReaderOptions::new().with_schema(schema),
            )
        })?;
        let field = |column| {
            if let Source::Field(field) = file.shape.source(column) { Some(field as usize) } else { None }
        };
        let mut fields: Vec<usize> = table.needed().into_iter().filter_map(field).collect();
        fields.sort_unstable();
        let groups = groups.start as usize..groups.end as usize;
        let before: i64 =
            metadata.metadata().row_groups()[..groups.start].iter().map(RowGroupMetaData::num_rows).sum();
        let (row, control) = (before as u64 + 1, control.clone());
        Ok(Reader {
            source,
            metadata,
            fields: fields.into(),
            groups,
            batches: None,
            row,
            chunk: budget.chunk,
            control,
        })
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            self.control.check()?;
            if let Some((batches, row_bytes)) = &mut self.batches
                && let Some(batch) = self.source.decode(|| batches.next().transpose())?
            {
                let first_row = self.row;
                self.row += batch.num_rows() as u64;
                self.control.advance(*row_bytes * batch.num_rows() as u64 / 256);
                return Ok(Some(Chunk::new(batch, self.fields.clone(), first_row)));
            }
            self.batches = None;
            let Some(group) = self.groups.next() else { return self.source.verify().map(|()| None) };
            self.batches = Some(self.begin(group)?);
        }
    }

    /// A reader of row group `index`, and the stored bytes of 256 of its rows.
    fn begin(&self, index: usize) -> Result<(ParquetRecordBatchReader, u64)> {
        let (group, leaves) = (self.metadata.metadata().row_group(index), self.metadata.parquet_schema());
        let mask = ProjectionMask::roots(leaves, self.fields.iter().copied());
        let decoded = |leaf: usize| {
            let chunk = group.column(leaf);
            chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))
                + 16 * chunk.num_values()
        };
        let bytes: i64 =
            (0..leaves.num_columns()).filter(|&leaf| mask.leaf_included(leaf)).map(decoded).sum();
        let rows = (2 * self.chunk / (bytes / group.num_rows().max(1)).max(1) as usize).clamp(1, BATCH_ROWS);
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.source.clone(), self.metadata.clone());
        let batches = self.source.decode(|| {
            builder.with_row_groups(vec![index]).with_projection(mask).with_batch_size(rows).build()
        })?;
        Ok((batches, (group.compressed_size() * 256 / group.num_rows().max(1)) as u64))
    }
}
