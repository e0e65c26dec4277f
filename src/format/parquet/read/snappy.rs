//! Decompresses one raw Snappy block of any size in little memory, which the `snap` crate cannot.
//!
//! A block is a list of literals and of copies from earlier output. The format lets a copy reach back 4 GiB, but
//! compressors work on 64 KiB at a time, so only the end of the output has to be kept.

use std::io::{self, BufRead, ErrorKind, Read};
use std::ops::Range;

use super::header::varint;
use crate::budget::KIB;
use crate::record::buffer::prefer_huge_pages;

/// Bytes of output that are kept for copies, and that are decompressed at a time.
const WINDOW: usize = 64 * KIB;
/// Bytes of the one move that copies a short literal or a short copy.
const SHORT: usize = 16;
/// Bytes of the longest copy, and of the longest tag with what belongs to it.
const LONGEST_COPY: usize = 64;
const LONGEST_TAG: usize = 5;
/// A block has hardly shrunk if compression has saved at most one byte in this many.
const BYTES_PER_SAVED_BYTE: usize = 256;
/// Such a block is decoded here while it has at most one element for this many bytes. Past that, `snap` takes over.
const BYTES_PER_ELEMENT: usize = 1024;

pub struct SnappyReader<R> {
    input: R,
    /// The window, then the bytes that are `unread`, then room for a copy to overshoot.
    output: Vec<u8>,
    unread: Range<usize>,
    /// Bytes that are still to come of the block, and of the literal that is being copied.
    left: usize,
    literal: usize,
}

enum Element {
    Literal { len: usize },
    Copy { len: usize, distance: usize },
}

/// Bytes of the element that starts with `tag`, without any literal. The low two bits of a tag give its kind.
#[inline(always)]
fn tag_len(tag: u8) -> usize {
    match tag & 3 {
        0 => 1 + usize::from(tag >> 2).saturating_sub(59),
        1 => 2,
        2 => 3,
        _ => LONGEST_TAG,
    }
}

#[inline(always)]
fn parse(&[tag, a, b, c, d]: &[u8; LONGEST_TAG]) -> Element {
    let number =
        (u64::from(u32::from_le_bytes([a, b, c, d])) & ((1 << (8 * (tag_len(tag) - 1))) - 1)) as usize;
    let high = usize::from(tag >> 2);
    match tag & 3 {
        0 => Element::Literal { len: 1 + if high < 60 { high } else { number } },
        1 => Element::Copy { len: 4 + (high & 7), distance: ((high >> 3) << 8) | number },
        _ => Element::Copy { len: 1 + high, distance: number },
    }
}

/// Repeats `len` bytes from `distance` before `at`. A copy that overlaps its own output repeats that too.
#[inline(always)]
fn copy(output: &mut [u8], at: usize, len: usize, distance: usize) -> io::Result<()> {
    if distance == 0 || distance > at {
        return Err(io::Error::other("a long Snappy page refers too far back"));
    }
    if len <= SHORT && len <= distance {
        output.copy_within(at - distance..at - distance + SHORT, at);
    } else if len <= distance {
        output.copy_within(at - distance..at - distance + LONGEST_COPY, at);
    } else {
        (at..at + len).for_each(|to| output[to] = output[to - distance]);
    }
    Ok(())
}

/// Appends all that `block` holds to `out`.
///
/// Most pages of numbers hardly shrink, and are a few long literals. Clearing the output first, as `snap` needs, would
/// take as long as copying those.
pub fn decompress(block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let mut rest = block;
    let len = varint(|| rest.split_off_first().copied().ok_or(ErrorKind::UnexpectedEof.into()))? as usize;
    if len > block.len() * LONGEST_COPY {
        return Err(ErrorKind::InvalidData.into());
    }
    let (start, end) = (out.len(), out.len() + len);
    let has_hardly_shrunk = block.len() >= len - len / BYTES_PER_SAVED_BYTE;
    let mut elements = if has_hardly_shrunk { len / BYTES_PER_ELEMENT } else { 0 };
    out.reserve_exact(if has_hardly_shrunk { len } else { 0 });
    prefer_huge_pages(out);
    while elements > 0 && out.len() < end && !rest.is_empty() {
        let tag: [u8; LONGEST_TAG] = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        rest = rest.get(tag_len(tag[0])..).ok_or(ErrorKind::UnexpectedEof)?;
        match parse(&tag) {
            Element::Literal { len } => {
                out.extend_from_slice(rest.split_off(..len).ok_or(ErrorKind::UnexpectedEof)?)
            }
            Element::Copy { len, distance } if (1..=out.len() - start).contains(&distance) => {
                (0..len).for_each(|_| out.push(out[out.len() - distance]));
            }
            Element::Copy { .. } => return Err(ErrorKind::InvalidData.into()),
        }
        elements -= 1;
    }
    if out.len() != end || !rest.is_empty() {
        // Fresh zeros take no memory until they are written, so a damaged length cannot make them resident.
        let mut whole = vec![0; end];
        prefer_huge_pages(&mut whole);
        whole[..start].copy_from_slice(&out[..start]);
        *out = whole;
        snap::raw::Decoder::new().decompress(block, &mut out[start..])?;
    }
    Ok(())
}

impl<R: BufRead> SnappyReader<R> {
    pub const MEMORY: usize = 2 * WINDOW + 2 * LONGEST_COPY;

    pub fn new(mut input: R) -> io::Result<Self> {
        let left = varint(|| {
            let mut byte = [0];
            input.read_exact(&mut byte).map(|()| byte[0])
        })?;
        Ok(SnappyReader {
            input,
            output: vec![0; Self::MEMORY],
            unread: 0..0,
            left: left as usize,
            literal: 0,
        })
    }

    fn refill(&mut self) -> io::Result<()> {
        let kept = self.unread.end.min(WINDOW);
        self.output.copy_within(self.unread.end - kept..self.unread.end, 0);
        let (mut at, end) = (kept, kept + self.left.min(WINDOW));
        while at < end {
            at = if self.literal > 0 { self.continue_literal(at, end)? } else { self.elements(at, end)? };
        }
        self.unread = kept..at;
        self.left = self.left.checked_sub(self.unread.len()).ok_or(ErrorKind::InvalidData)?;
        Ok(())
    }

    fn continue_literal(&mut self, at: usize, end: usize) -> io::Result<usize> {
        let len = self.literal.min(end - at);
        self.input.read_exact(&mut self.output[at..at + len])?;
        self.literal -= len;
        Ok(at + len)
    }

    /// Decodes elements up to a long literal, or to the end of the buffered input. Returns where the output ends.
    fn elements(&mut self, mut at: usize, end: usize) -> io::Result<usize> {
        let (stored, output) = (self.input.fill_buf()?, &mut self.output[..]);
        let mut read = 0;
        while at < end
            && let Some(next) = stored[read..].first_chunk::<{ LONGEST_TAG + SHORT }>()
            && let Some(tag) = next.first_chunk()
        {
            match parse(tag) {
                Element::Literal { len } if len <= SHORT && tag_len(tag[0]) == 1 => {
                    output[at..at + SHORT].copy_from_slice(&next[1..=SHORT]);
                    read += 1 + len;
                    at += len;
                }
                Element::Literal { .. } => break,
                Element::Copy { len, distance } => {
                    copy(output, at, len, distance)?;
                    read += tag_len(tag[0]);
                    at += len;
                }
            }
        }
        self.input.consume(read);
        if at < end { self.element(at) } else { Ok(at) }
    }

    /// Starts a literal or makes a copy, wherever its tag lies in the input.
    fn element(&mut self, at: usize) -> io::Result<usize> {
        let mut tag = [0; LONGEST_TAG];
        self.input.read_exact(&mut tag[..1])?;
        let len = tag_len(tag[0]);
        self.input.read_exact(&mut tag[1..len])?;
        match parse(&tag) {
            Element::Literal { len } => {
                self.literal = len;
                Ok(at)
            }
            Element::Copy { len, distance } => copy(&mut self.output, at, len, distance).map(|()| at + len),
        }
    }
}

impl<R: BufRead> Read for SnappyReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.refill()?;
        }
        let read = (&self.output[self.unread.clone()]).read(out)?;
        self.unread.start += read;
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    fn decompressed(block: &[u8]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        SnappyReader::new(BufReader::with_capacity(1000, block))?.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn whole(block: &[u8]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        decompress(block, &mut bytes).map(|()| bytes)
    }

    #[test]
    fn a_block_that_hardly_shrinks_is_read_whole() {
        let random = (0..20_000u64).flat_map(|seed| xxh3_64(&seed.to_le_bytes()).to_le_bytes());
        let bytes: Vec<u8> = [7; 40].into_iter().chain(random).collect();
        let block = snap::raw::Encoder::new().compress_vec(&bytes).unwrap();
        assert!(whole(&block).unwrap() == bytes);
        assert!(whole(&block[..block.len() - 1]).is_err());
        assert!(whole(&[&block[..], &[0, 0]].concat()).is_err());
    }

    #[test]
    fn it_reads_what_snap_writes_and_survives_damage() {
        let mut bytes = Vec::new();
        for random in (0..20_000u64).map(|seed| xxh3_64(&seed.to_le_bytes()) as usize) {
            match random % 4 {
                0 => bytes.extend((0..random % 97).map(|at| xxh3_64(&(at ^ random).to_le_bytes()) as u8)),
                1 => bytes.extend(b"ab".repeat(random % 53)),
                _ => bytes.extend(format!("{:x}", random % 100_000).bytes()),
            }
        }
        let mut block = snap::raw::Encoder::new().compress_vec(&bytes).unwrap();
        assert!(decompressed(&block).unwrap() == bytes);
        assert!(whole(&block).unwrap() == bytes);
        assert!(decompressed(&block[..block.len() - 1]).is_err());
        for at in (3..3000).step_by(41) {
            block[at] = !block[at];
            assert!(!decompressed(&block).is_ok_and(|damaged| damaged == bytes));
        }
    }
}
