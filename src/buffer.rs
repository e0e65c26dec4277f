//! The bytes that rows travel in.
//!
//! A [`Buffer`] is an anonymous map rather than a `Vec`: dropping it really returns its pages, which is
//! what lets one phase hand its memory to the next, and it is aligned for direct I/O. Every buffer keeps
//! [`PAD`] bytes beyond its contents, so a short [`Padded`] slice is copied with one fixed-size move and
//! no branch on its length.

use std::ops::{Deref, DerefMut, Range};

use memmap2::MmapMut;

/// Bytes in the fixed-size move: a cache line, and more than most cells and short rows.
pub const PAD: usize = 64;
/// Bytes in a page, and the alignment that direct I/O needs on common disks.
pub const PAGE: usize = 4096;
/// Bytes in a huge page.
const HUGE_PAGE: usize = 2 << 20;

/// A growable run of bytes in a map of its own.
pub struct Buffer {
    map: MmapMut,
    len: usize,
}

impl Buffer {
    /// An empty buffer. Its pages are resident only once they are written.
    pub fn new(capacity: usize) -> Buffer {
        let size = (capacity + PAD).next_multiple_of(PAGE);
        let map = MmapMut::map_anon(size)
            .unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<[u8; PAGE]>()));
        Buffer { map, len: 0 }
    }

    /// A buffer that is going to be filled, and so is worth huge pages.
    pub fn large(capacity: usize) -> Buffer {
        if capacity < HUGE_PAGE {
            return Buffer::new(capacity);
        }
        // The kernel aligns only maps of whole huge pages; the tail beyond `capacity` stays untouched.
        let buffer = Buffer::new((capacity + PAD).next_multiple_of(HUGE_PAGE) - PAD);
        #[cfg(target_os = "linux")]
        let _ = buffer.map.advise_range(memmap2::Advice::HugePage, 0, capacity / HUGE_PAGE * HUGE_PAGE);
        buffer
    }

    pub fn capacity(&self) -> usize {
        self.map.len() - PAD
    }

    /// The `room` bytes after the contents, to be written and then kept with [`Buffer::set_len`].
    #[inline(always)]
    pub fn spare(&mut self, room: usize) -> &mut [u8] {
        if self.len + room + PAD > self.map.len() {
            self.grow(room);
        }
        &mut self.map[self.len..self.len + room]
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        let mut larger = Buffer::new((self.len + room).max(self.capacity() * 2));
        larger.map[..self.len].copy_from_slice(self);
        self.map = larger.map;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn set_len(&mut self, len: usize) {
        self.len = len;
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Gives back the memory of an empty buffer that a long row made grow past `capacity`.
    pub fn shrink(&mut self, capacity: usize) {
        if self.len == 0 && self.capacity() > capacity + PAGE {
            *self = Buffer::new(capacity);
        }
    }

    /// The contents, and `room` bytes of scratch space after them, aligned to a cache line.
    pub fn with_scratch(&mut self, room: usize) -> (Padded<'_>, &mut [u8]) {
        let start = (self.len + PAD).next_multiple_of(PAD);
        self.spare(start - self.len + room);
        let (contents, scratch) = self.map.split_at_mut(start);
        (Padded { tail: contents, len: self.len }, &mut scratch[..room])
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.push_first([byte], 1);
    }

    /// Appends the first `count` of `bytes`.
    #[inline(always)]
    pub fn push_first<const N: usize>(&mut self, bytes: [u8; N], count: usize) {
        self.spare(N).copy_from_slice(&bytes);
        self.len += count;
    }

    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }

    #[inline(always)]
    pub fn append(&mut self, text: Padded) {
        match text.tail.first_chunk::<PAD>() {
            Some(line) if text.len <= PAD => self.push_first(*line, text.len),
            _ => self.extend(text.bytes()),
        }
    }

    /// The contents and whatever follows them in the map.
    #[inline(always)]
    pub fn padded(&self) -> Padded<'_> {
        Padded { tail: &self.map, len: self.len }
    }
}

impl Deref for Buffer {
    type Target = [u8];
    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.map[..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map[..self.len]
    }
}

impl std::io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Some bytes, with leave to read (and ignore) those that follow them.
#[derive(Clone, Copy, Default)]
pub struct Padded<'a> {
    tail: &'a [u8],
    len: usize,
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

/// Asks the processor to fetch the cache line of `items[at]`, which need not exist.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    let address = items.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that never faults, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
