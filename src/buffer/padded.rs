//! Slices that a fixed-size move may overshoot.

use std::ops::Range;

/// Some bytes, with leave to read (and ignore) those that follow them.
#[derive(Clone, Copy, Default)]
pub struct Padded<'a> {
    pub(super) tail: &'a [u8],
    pub(super) len: usize,
}

impl<'a> Padded<'a> {
    /// The first `len` bytes of `tail`.
    #[inline(always)]
    pub fn new(tail: &'a [u8], len: usize) -> Self {
        Padded { tail, len }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.tail[..self.len]
    }

    /// The bytes and all that follows them.
    #[inline(always)]
    pub fn tail(self) -> &'a [u8] {
        self.tail
    }

    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        Padded { tail: &self.tail[range.start..], len: range.end - range.start }
    }

    /// The first eight bytes. Those past the end are arbitrary.
    #[inline(always)]
    pub fn first_word(self) -> [u8; 8] {
        match self.tail.first_chunk() {
            Some(word) => *word,
            None => std::array::from_fn(|i| self.tail.get(i).copied().unwrap_or(0)),
        }
    }
}

impl<'a> From<&'a [u8]> for Padded<'a> {
    #[inline(always)]
    fn from(tail: &'a [u8]) -> Self {
        Padded { tail, len: tail.len() }
    }
}
