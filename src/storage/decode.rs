//! Decompression and text decoding, and the names of files that are neither tables nor compressed.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding};
use liblzma::stream::{Action, CONCATENATED, Stream};

use super::frames::{Frames, Framing, is_bgzf};
use crate::budget::{KIB, MIB};

pub type ByteSource = Box<dyn Read + Send>;

/// Bytes read from below a decoder at a time.
const READ: usize = 64 * KIB;
/// Bytes that the zstd decoder needs beside its window.
const ZSTD_STATE: usize = 640 * KIB;
/// In fewer bytes of memory than this, too few frames fit to be worth decoding side by side.
const LEAST_FOR_FRAMES: usize = 4 * MIB;
/// Fewer threads than this are kept busy by one decoder, whose bytes need not pass from core to core.
const THREADS_FOR_FRAMES: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum Codec {
    Gzip,
    /// Gzip in small members that state their lengths, as `bgzip` writes it.
    Bgzf,
    Zstd,
    Bzip2,
    Xz,
    Zip,
}

impl Codec {
    pub fn of(start: &[u8]) -> Option<Codec> {
        match start {
            _ if is_bgzf(start) => Some(Codec::Bgzf),
            [0x1F, 0x8B, ..] => Some(Codec::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Codec::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..] => Some(Codec::Bzip2),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, ..] => Some(Codec::Bzip2),
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Codec::Xz),
            [b'P', b'K', 3, 4, ..] if workbook(start).is_none() => Some(Codec::Zip),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        ["gzip", "gzip", "zstd", "bzip2", "xz", "zip"][self as usize]
    }

    /// Bytes of memory for decoding the file that begins with `start`. Each member of a zstd or xz file has
    /// its own window, so those get at least `allowance` for the members to come. Frames that several `threads`
    /// decode stay within that too.
    pub fn memory(self, start: &[u8], allowance: usize, threads: usize) -> usize {
        READ + match self {
            Codec::Bgzf if threads >= THREADS_FOR_FRAMES && allowance >= LEAST_FOR_FRAMES => {
                Frames::memory(threads).min(allowance)
            }
            Codec::Gzip | Codec::Bgzf | Codec::Zip => 64 * KIB,
            Codec::Bzip2 => 3700 * KIB,
            Codec::Zstd => {
                zstd_window(start).unwrap_or(0).next_power_of_two().max(1 << allowance.ilog2()) + ZSTD_STATE
            }
            Codec::Xz => xz_memory(start).max(allowance),
        }
    }

    /// A reader of every member of `source`, within `memory` as given by [`Codec::memory`]. Messages call it `name`.
    pub fn decoder(
        self,
        source: ByteSource,
        memory: usize,
        threads: usize,
        name: &str,
    ) -> io::Result<ByteSource> {
        let source = BufReader::with_capacity(READ, source);
        let shares_frames = threads >= THREADS_FOR_FRAMES && memory >= LEAST_FOR_FRAMES;
        Ok(match self {
            Codec::Bgzf if shares_frames => Box::new(Frames::new(Framing::Bgzf, source, memory, threads)?),
            Codec::Zstd if shares_frames => Box::new(Frames::new(Framing::Zstd, source, memory, threads)?),
            Codec::Gzip | Codec::Bgzf => Box::new(super::gzip::Members::new(source)),
            Codec::Bzip2 => Box::new(super::members::Bzip2Members::new(source)),
            Codec::Zip => Box::new(super::zip::ZipTable::new(source, name)),
            Codec::Zstd => Box::new(Codec::zstd_decoder(source, memory)?),
            Codec::Xz => {
                let stream = Stream::new_stream_decoder((memory - READ) as u64, CONCATENATED)?;
                Box::new(liblzma::bufread::XzDecoder::new_stream(source, stream))
            }
        })
    }

    /// A decoder that refuses any window which does not fit `memory`.
    pub(super) fn zstd_decoder<R: BufRead>(
        source: R,
        memory: usize,
    ) -> io::Result<zstd::Decoder<'static, R>> {
        let mut decoder = zstd::Decoder::with_buffer(source)?;
        decoder.window_log_max((memory - READ - ZSTD_STATE).ilog2().min(31))?;
        Ok(decoder)
    }
}

/// The window of the first frame, from its header (RFC 8878, section 3.1.1.1).
pub fn zstd_window(start: &[u8]) -> Option<usize> {
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |n, &b| n << 8 | b as usize);
    if *start.first()? != 0x28 {
        return zstd_window(start.get(8 + number(start.get(4..8)?)..)?);
    }
    let (descriptor, next) = (*start.get(4)? as usize, *start.get(5)? as usize);
    if descriptor & 0x20 == 0 {
        return Some((8 + (next & 7)) << (7 + (next >> 3)));
    }
    // A single-segment frame's window is its content.
    let size = start.get(5 + [0, 1, 2, 4][descriptor & 3]..)?.get(..1 << (descriptor >> 6))?;
    Some(number(size).min(MIB << 20) + if size.len() == 2 { 256 } else { 0 })
}

/// The least memory, of those that xz's dictionary sizes need, with which liblzma accepts the first block.
fn xz_memory(start: &[u8]) -> usize {
    let accepts = |&limit: &usize| {
        let stream = Stream::new_stream_decoder(limit as u64, CONCATENATED);
        stream.and_then(|mut stream| stream.process(start, &mut [0], Action::Run))
            != Err(liblzma::stream::Error::MemLimit)
    };
    (19..32)
        .flat_map(|bits| [2 << bits, 3 << bits])
        .map(|dictionary| dictionary + 128 * KIB)
        .find(accepts)
        .unwrap_or(0)
}

/// The kind of workbook that the zip archive which begins with `start` is, if it is one.
fn workbook(start: &[u8]) -> Option<&'static str> {
    let first = super::zip::first_name(start).unwrap_or(&start[4..]);
    let is_excel = ["[Content_Types]", "_rels/", "docProps/", "xl/"]
        .iter()
        .any(|part| first.starts_with(part.as_bytes()));
    match first {
        b"mimetype" => Some("an OpenDocument file (ods, a zip archive); save the sheet as CSV"),
        _ => is_excel.then_some("an Excel workbook (xlsx, a zip archive); save the sheet as CSV"),
    }
}

/// Whether `start` is zlib data. Its first bytes alone could be text, such as `x^`.
fn is_zlib(start: &[u8]) -> bool {
    matches!(start, [0x78, 0x01 | 0x5E | 0x9C | 0xDA, ..])
        && is_binary(start)
        && flate2::read::ZlibDecoder::new(start).read(&mut [0; 64]).is_ok()
}

fn is_binary(start: &[u8]) -> bool {
    start.contains(&0) || str::from_utf8(start).is_err_and(|invalid| invalid.error_len().is_some())
}

/// What the file at `path` that begins with `start` is, if it is plainly not a table, and how to get one.
pub fn foreign(path: &Path, start: &[u8], is_whole: bool) -> Option<&'static str> {
    // Raw Snappy, and Hadoop's framing of it, have no mark but their name. They start with a length and a tag.
    let is_snappy = start.starts_with(b"\xFF\x06\0\0sNaPpY")
        || start.starts_with(b"\x82SNAPPY\0")
        || path.extension().is_some_and(|extension| extension == "snappy")
            && (is_binary(start) || start.iter().take(2).any(u8::is_ascii_control));
    Some(match start {
        [b'P', b'K', 3, 4, ..] => {
            workbook(start).unwrap_or("a zip archive inside a compressed file; unpack it")
        }
        [b'P', b'K', 5, 6, ..] => "an empty zip archive; check the step that writes it",
        _ if Codec::of(start).is_some() => "compressed twice; undo the outer compression",
        _ if is_snappy => "compressed with Snappy; pipe it in with snzip -dc or hadoop fs -text",
        _ if is_zlib(start) => "compressed with zlib (deflate); pipe it in with pigz -dzc or hadoop fs -text",
        [0x89, b'L', b'Z', b'O', ..] => "compressed with lzop; pipe it in with lzop -dc",
        [0x1F, 0x9D, ..] => "compressed with compress (.Z); pipe it in with gzip -dc",
        [b'R', b'a', b'r', b'!', 0x1A, ..] => "a RAR archive; unpack it",
        [0xD0, 0xCF, 0x11, 0xE0, ..] => "an old Excel workbook (xls); save the sheet as CSV",
        [b'7', b'z', 0xBC, 0xAF, ..] => "a 7-Zip archive; unpack it",
        [0x04, 0x22, 0x4D, 0x18, ..] => "compressed with lz4; pipe it in with lz4 -dc",
        [b'O', b'b', b'j', 1, ..] => "an Avro file; convert it to Parquet or CSV",
        [b'S', b'E', b'Q', 1..=6, ..] => "a Hadoop sequence file; convert it to text or Parquet",
        [b'P', b'A', b'R', b'1', 0x15, ..] => "Parquet in a stream; give the path of the Parquet file itself",
        _ if start.starts_with(b"ORC") && start.contains(&0) => "an ORC file; convert it to Parquet or CSV",
        _ if start.starts_with(b"FEA1") && start.contains(&0) => "Feather version 1; write it as version 2",
        _ if start.starts_with(b"SQLite format 3\0") => "an SQLite database; export the table as CSV",
        _ if start.starts_with(b"%PDF-") => "a PDF document; export the table as CSV",
        _ if start.get(257..262) == Some(b"ustar") && start.contains(&0) => {
            "a tar archive; unpack it and give the folder"
        }
        _ if start.starts_with(b"<?xml")
            || start.get(..14).is_some_and(|s| s.eq_ignore_ascii_case(b"<!doctype html")) =>
        {
            "XML or HTML; export the table as CSV"
        }
        _ if let Some(what) = json_document(start, is_whole) => what,
        [_, 0, _, 0, ..] | [0, _, 0, _, ..] | [0, _, 0, 0, ..] if !start[..4].iter().all(|&b| b == 0) => {
            "text with two or more bytes to a character; name its --encoding, such as utf-16le"
        }
        _ => return None,
    })
}

/// What `start` is and how to mend it, if it opens with JSON that has its lines to itself and is not JSON Lines.
fn json_document(start: &[u8], is_whole: bool) -> Option<&'static str> {
    let text = start.trim_prefix("\u{FEFF}".as_bytes()).trim_ascii_start();
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<serde::de::IgnoredAny>();
    let value = match values.next()? {
        Ok(_) if matches!(text.get(values.byte_offset()), None | Some(b'\n' | b'\r')) => {
            &text[..values.byte_offset()]
        }
        Err(error) if error.is_eof() && !is_whole => text,
        _ => return None,
    };
    match value[0] {
        b'[' => Some(
            "a JSON array, not JSON Lines; put each of its objects on a line of its own, as jq -c '.[]' does",
        ),
        b'{' if value.contains(&b'\n') => {
            Some("JSON that is spread over several lines; put each object on one line, as jq -c . does")
        }
        _ => None,
    }
}

/// Turns text into UTF-8. What doesn't decode becomes a byte that UTF-8 never has, so that its row is a
/// bad row, with its line.
pub struct Transcoder {
    source: BufReader<ByteSource>,
    decoder: Option<Decoder>,
    decoded: io::Cursor<Vec<u8>>,
}

impl Transcoder {
    /// Bytes of memory that it takes.
    pub const MEMORY: usize = 2 * READ;

    pub fn new(source: ByteSource, encoding: &'static Encoding) -> Transcoder {
        let decoder = Some(encoding.new_decoder_with_bom_removal());
        Transcoder { source: BufReader::with_capacity(READ, source), decoder, decoded: io::Cursor::default() }
    }
}

impl Read for Transcoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let (raw, decoded) = (self.source.fill_buf()?, self.decoded.get_mut());
            decoded.resize(READ, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(raw, &mut decoded[..READ - 1], raw.is_empty());
            decoded.truncate(written);
            match result {
                DecoderResult::Malformed(..) => decoded.push(0xFF),
                DecoderResult::InputEmpty if raw.is_empty() => self.decoder = None,
                _ => {}
            }
            self.source.consume(read);
            self.decoded.set_position(0);
        }
        self.decoded.read(out)
    }
}
