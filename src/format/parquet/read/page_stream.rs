//! A data page that is decompressed as it is read, so that it is never in memory whole.

use std::io::{self, BufRead, BufReader, Read, Take};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;

use super::file::{FileCursor, ParquetFile};
use super::header::{PageHeader, PageKind};
use super::levels::LevelReader;
use super::snappy::SnappyReader;
use crate::budget::KIB;
use crate::storage::zstd_window;

/// Bytes of the file that are read at a time.
const READ: usize = 32 * KIB;
/// Bytes of memory for a gzip or zstd decoder, beside the window of zstd.
pub const CODEC_MEMORY: usize = 256 * KIB;

type Decompressed = Box<dyn Read + Send>;

pub struct PageStream {
    pub repetition: LevelReader,
    pub definition: LevelReader,
    pub values: Decompressed,
    /// Bytes of memory that it takes.
    pub memory: usize,
}

impl PageStream {
    pub fn can_open(chunk: &ColumnChunkMetaData, page: &PageHeader) -> bool {
        let column = chunk.column_descr();
        let has_known_levels = match page.kind {
            PageKind::Dictionary => false,
            PageKind::Data { has_rle_repetition, has_rle_definition } => {
                (has_rle_repetition || column.max_rep_level() == 0)
                    && (has_rle_definition || column.max_def_level() == 0)
            }
            PageKind::DataV2 { .. } => true,
        };
        use Compression::*;
        has_known_levels && matches!(chunk.compression(), UNCOMPRESSED | SNAPPY | GZIP(_) | ZSTD(_))
    }

    pub fn open(
        file: &ParquetFile,
        chunk: &ColumnChunkMetaData,
        page: &PageHeader,
    ) -> io::Result<PageStream> {
        let column = chunk.column_descr();
        let stored = Checked {
            stored: file.read_from(page.offset).take(page.stored as u64),
            checksum: page.checksum.map(|expected| (expected, crc32fast::Hasher::new())),
        };
        let mut stored = BufReader::with_capacity(READ, stored);
        let (levels, (values, codec_memory)) = match page.kind {
            PageKind::DataV2 { repetition, definition, is_compressed } => {
                let levels = [take(&mut stored, repetition)?, take(&mut stored, definition)?];
                let has_values = page.bytes > repetition + definition;
                let codec =
                    if is_compressed && has_values { chunk.compression() } else { Compression::UNCOMPRESSED };
                (levels, decompress(stored, codec, page.bytes)?)
            }
            _ => {
                let (mut bytes, memory) = decompress(stored, chunk.compression(), page.bytes)?;
                let repetition = take_counted(&mut bytes, column.max_rep_level())?;
                ([repetition, take_counted(&mut bytes, column.max_def_level())?], (bytes, memory))
            }
        };
        let [repetition, definition] = levels;
        let repetition = LevelReader::new(repetition, column.max_rep_level());
        let definition = LevelReader::new(definition, column.max_def_level());
        let memory = READ + codec_memory + repetition.memory() + definition.memory();
        Ok(PageStream { repetition, definition, values, memory })
    }
}

fn take(input: &mut impl Read, len: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    input.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// Levels that follow their length, in a column that has any.
fn take_counted(input: &mut impl Read, greatest: i16) -> io::Result<Bytes> {
    let mut len = [0; 4];
    if greatest > 0 {
        input.read_exact(&mut len)?;
    }
    take(input, u32::from_le_bytes(len) as usize)
}

/// A reader of the `len` bytes that `stored` holds, and the bytes of memory that it takes.
fn decompress(
    mut stored: BufReader<Checked>,
    codec: Compression,
    len: usize,
) -> io::Result<(Decompressed, usize)> {
    Ok(match codec {
        Compression::SNAPPY => (Box::new(SnappyReader::new(stored)?), SnappyReader::<&[u8]>::MEMORY),
        Compression::GZIP(_) => {
            (Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(stored))), CODEC_MEMORY)
        }
        Compression::ZSTD(_) => {
            let window = zstd_window(stored.fill_buf()?).map_or(len, |window| window.min(len));
            (Box::new(BufReader::new(zstd::Decoder::with_buffer(stored)?)), 2 * CODEC_MEMORY + window)
        }
        _ => (Box::new(stored), 0),
    })
}

/// The stored bytes of a page. Reading the last of them fails if they don't have the page's checksum.
struct Checked {
    stored: Take<FileCursor>,
    checksum: Option<(u32, crc32fast::Hasher)>,
}

impl Read for Checked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let read = self.stored.read(out)?;
        if let Some((expected, hasher)) = &mut self.checksum {
            hasher.update(&out[..read]);
            if self.stored.limit() == 0 && hasher.clone().finalize() != *expected {
                return Err(io::Error::other("a page does not match its checksum"));
            }
        }
        Ok(read)
    }
}
