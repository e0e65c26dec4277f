//! Cuts a long page into short ones on its way to the decoder.
//!
//! DuckDB writes a whole column of a row group as one page, of up to 100 MB, and the decoder would hold that both
//! as stored and decompressed. Plain values simply follow each other, so they can be taken from a
//! [`PageStream`] a few at a time, and handed on as a page with their share of the levels.

use std::io::{self, Read};

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::file::ParquetFile;
use super::header::PageHeader;
use super::levels::write_levels;
use super::page_stream::PageStream;
use crate::budget::{KIB, MIB};
use crate::error::shown;

/// Pages of up to this many bytes are left whole. Most writers aim at 1 MiB, and overshoot that a little.
const LONG_PAGE: usize = MIB + MIB / 4;
/// A short page ends once it has this many bytes of values, or this many levels.
pub const SHORT_PAGE: usize = 128 * KIB;
const MOST_LEVELS: usize = 8192;

pub struct LongPage {
    file: ParquetFile,
    column: ColumnDescPtr,
    stream: PageStream,
    /// The levels that are still to come.
    left: usize,
}

impl LongPage {
    pub fn can_cut(chunk: &ColumnChunkMetaData, page: &PageHeader) -> bool {
        page.bytes > LONG_PAGE
            && page.values > 0
            && page.is_plain
            && chunk.column_type() != Type::BOOLEAN
            && PageStream::can_open(chunk, page)
    }

    pub fn open(file: &ParquetFile, chunk: &ColumnChunkMetaData, page: &PageHeader) -> io::Result<LongPage> {
        let stream = PageStream::open(file, chunk, page)?;
        Ok(LongPage { file: file.clone(), column: chunk.column_descr_ptr(), stream, left: page.values })
    }

    pub fn has_ended(&self) -> bool {
        self.left == 0
    }

    pub fn next_page(&mut self) -> io::Result<Page> {
        let width = fixed_width(&self.column);
        let (mut values, mut definition, mut levels) = (Vec::with_capacity(SHORT_PAGE), Vec::new(), 0);
        while levels < self.left.min(MOST_LEVELS) && values.len() < SHORT_PAGE {
            let room = width.map_or(1, |width| (SHORT_PAGE - values.len()).div_ceil(width.max(1)));
            let (level, count) =
                self.stream.definition.next(room.min(self.left.min(MOST_LEVELS) - levels))?;
            if level == self.column.max_def_level() as u16 {
                let len = width.map_or_else(|| self.take_length(&mut values), |width| Ok(width * count))?;
                let start = values.len();
                values.resize(start + len, 0);
                self.stream.values.read_exact(&mut values[start..])?;
            }
            definition.push((level, count));
            levels += count;
        }
        let mut page = Vec::new();
        write_levels(&self.take_repetition(levels)?, self.column.max_rep_level(), &mut page);
        write_levels(&definition, self.column.max_def_level(), &mut page);
        self.left -= levels;
        if self.has_ended() {
            // The checksum is only known after the last byte.
            io::copy(&mut self.stream.values, &mut io::sink())?;
        }
        Ok(Page::DataPage {
            buf: [page, values].concat().into(),
            num_values: levels as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    /// Copies the length that comes before a string to `values`, and returns it.
    fn take_length(&mut self, values: &mut Vec<u8>) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.stream.values.read_exact(&mut bytes)?;
        values.extend(bytes);
        let (len, budget) = (u32::from_le_bytes(bytes) as usize, self.file.budget());
        if len > budget.max_record() {
            let refusal =
                budget.refuse_row(&shown(self.file.path()), &format!("a value has {len} bytes"), len);
            return Err(self.file.fail(refusal.in_file(self.file.path())));
        }
        Ok(len)
    }

    fn take_repetition(&mut self, mut levels: usize) -> io::Result<Vec<(u16, usize)>> {
        let mut runs = Vec::new();
        while levels > 0 {
            let (level, count) = self.stream.repetition.next(levels)?;
            runs.push((level, count));
            levels -= count;
        }
        Ok(runs)
    }
}

/// Bytes of each plain value of `column`, unless they are strings. A boolean is counted as one.
pub fn fixed_width(column: &ColumnDescriptor) -> Option<usize> {
    match column.physical_type() {
        Type::BOOLEAN => Some(1),
        Type::INT32 | Type::FLOAT => Some(4),
        Type::INT64 | Type::DOUBLE => Some(8),
        Type::INT96 => Some(12),
        Type::FIXED_LEN_BYTE_ARRAY => Some(column.type_length().max(0) as usize),
        Type::BYTE_ARRAY => None,
    }
}
