//! Where buffers get their memory: anonymous maps, of huge pages where that pays.

use std::alloc::{Layout, handle_alloc_error};
use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};

use super::{Buffer, PAD};

/// Bytes in a page, and the alignment that direct I/O needs on common disks.
pub const PAGE: usize = 4096;
/// Bytes in a huge page.
pub const HUGE_PAGE: usize = 2 << 20;

/// A map of `size` bytes, of which the first `huge` should be huge pages.
fn map(size: usize, huge: usize) -> Arc<MmapRaw> {
    // The kernel aligns only maps of whole huge pages. What that adds stays untouched.
    let map = MmapMut::map_anon(if huge > 0 { size.next_multiple_of(HUGE_PAGE) } else { size });
    let layout = Layout::from_size_align(size, PAGE).unwrap_or(Layout::new::<u8>());
    let map = map.unwrap_or_else(|_| handle_alloc_error(layout));
    #[cfg(target_os = "linux")]
    if huge > 0 {
        let _ = map.advise_range(memmap2::Advice::HugePage, 0, huge);
    }
    Arc::new(map.into())
}

/// Bytes of a map that holds `capacity` and the padding. The unsafe code relies on this never wrapping around.
fn size_for(capacity: usize) -> usize {
    assert!(capacity <= isize::MAX as usize - HUGE_PAGE, "a buffer of {capacity} bytes cannot exist");
    (capacity + PAD).next_multiple_of(PAGE)
}

impl Buffer {
    /// The capacity that a buffer really has when it is made for `capacity`.
    pub fn rounded_capacity(capacity: usize) -> usize {
        size_for(capacity) - PAD
    }

    /// An empty buffer. Its pages are resident only once they are written.
    pub fn new(capacity: usize) -> Buffer {
        Buffer::within(&map(size_for(capacity), 0), 0, size_for(capacity))
    }

    /// A buffer that is going to be filled, and so is worth huge pages.
    pub fn large(capacity: usize) -> Buffer {
        Buffer::within(&map(size_for(capacity), capacity / HUGE_PAGE * HUGE_PAGE), 0, size_for(capacity))
    }

    /// As many buffers as one huge page holds. The disk fills contiguous memory several times as fast.
    pub fn several(capacity: usize) -> Vec<Buffer> {
        let (size, count) = (size_for(capacity), HUGE_PAGE / size_for(capacity));
        if count == 0 {
            return vec![Buffer::large(capacity)];
        }
        let map = map(HUGE_PAGE, HUGE_PAGE);
        (0..count).map(|index| Buffer::within(&map, index * size, size)).collect()
    }

    /// `count` buffers, which share huge pages if they fill them.
    pub fn set(capacity: usize, count: usize) -> Vec<Buffer> {
        let fills = (size_for(capacity) * count).is_multiple_of(HUGE_PAGE);
        let some = || if fills { Buffer::several(capacity) } else { vec![Buffer::large(capacity)] };
        std::iter::repeat_with(some).flatten().take(count).collect()
    }

    /// The largest capacity, up to `capacity`, of which [`Buffer::several`] wastes next to nothing.
    pub fn fitting(capacity: usize) -> usize {
        (HUGE_PAGE / HUGE_PAGE.div_ceil(capacity.max(2 * PAGE)) / PAGE * PAGE).max(2 * PAGE) - PAGE
    }

    /// Whether it keeps more than its own bytes from being freed.
    pub(super) fn shares_its_map(&self) -> bool {
        self.map.len() > self.size
    }

    /// Moves the buffer's pages into a map for a larger `capacity`. Returns whether the system could.
    #[cfg(target_os = "linux")]
    pub(super) fn remap(&mut self, capacity: usize) -> bool {
        let size = size_for(capacity);
        let Some(map) = Arc::get_mut(&mut self.map).filter(|map| map.len() == self.size) else {
            return false;
        };
        // SAFETY: the map is anonymous and all of it is this buffer's, which is borrowed mutably and follows it.
        if unsafe { map.remap(size, memmap2::RemapOptions::new().may_move(true)) }.is_err() {
            return false;
        }
        self.start = map.as_mut_ptr();
        self.size = size;
        true
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn remap(&mut self, _: usize) -> bool {
        false
    }

    /// The buffer at `offset` in `map`, which no other buffer overlaps.
    fn within(map: &Arc<MmapRaw>, offset: usize, size: usize) -> Buffer {
        assert!(size >= PAD && offset + size <= map.len());
        Buffer { start: map.as_mut_ptr().wrapping_add(offset), size, len: 0, map: map.clone() }
    }
}

/// Asks for huge pages under all the room of a `table` that is going to be filled. They take far fewer faults to
/// fill, and far fewer misses to read at random.
pub fn prefer_huge_pages<T>(table: &mut Vec<T>) {
    let room = table.as_mut_ptr();
    let start = room.addr().next_multiple_of(HUGE_PAGE);
    let end = room.wrapping_add(table.capacity()).addr() / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if start < end {
        // SAFETY: the range is within the vector's allocation, and this advice changes none of its contents.
        unsafe { libc::madvise(room.with_addr(start).cast(), end - start, libc::MADV_HUGEPAGE) };
    }
}
