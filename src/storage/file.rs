//! A file read and written by offset, past the page cache where that is faster.
//!
//! Filling fresh page-cache pages costs more processor time than the join itself, so large aligned transfers use direct
//! I/O, unless a [`RouteChooser`] finds the disk too slow. If they are refused, the file uses the cache for good.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::route::{Route, RouteChooser};
use crate::budget::{KIB, MIB};
use crate::control::{Control, lock};
use crate::error::{Error, Result};
use crate::record::buffer::PAGE;

/// The fewest bytes for which a direct transfer outweighs its latency.
pub const DIRECT_MINIMUM: usize = 128 * KIB;
/// The same for a read whose latency is hidden, and whose bytes are of no use in the cache.
const DIRECT_MINIMUM_ONCE: usize = 32 * KIB;
/// Bytes between two requests to start writing cached pages back.
const WRITE_BACK: u64 = 16 * MIB as u64;

pub struct DiskFile {
    file: File,
    /// What messages call the file.
    name: String,
    control: Arc<Control>,
    /// Whether the file will be synced, so that cached writes had better start for the disk at once.
    durable: bool,
    direct: OnceLock<Option<File>>,
    stays_cached: AtomicBool,
    routes: Mutex<RouteChooser>,
    /// The end of the furthest write.
    written: AtomicU64,
}

impl DiskFile {
    /// A file that later jobs read again, as they do their inputs, and that is therefore left to the page cache.
    pub fn cached(file: File, name: String, control: &Arc<Control>) -> Arc<DiskFile> {
        let file = DiskFile::new(file, name, false, control);
        file.stay_cached();
        file
    }

    pub fn new(file: File, name: String, durable: bool, control: &Arc<Control>) -> Arc<DiskFile> {
        Arc::new(DiskFile {
            file,
            name,
            control: control.clone(),
            durable,
            direct: OnceLock::new(),
            stays_cached: AtomicBool::new(false),
            routes: Mutex::default(),
            written: AtomicU64::new(0),
        })
    }

    /// Keeps all later transfers in the page cache.
    pub fn stay_cached(&self) {
        self.stays_cached.store(true, Relaxed);
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    /// How far the file has been written, if it is written in order.
    pub fn written(&self) -> u64 {
        self.written.load(Acquire)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let direct = self.direct_for(bytes, offset, DIRECT_MINIMUM);
        let route = lock(&self.routes).for_writing();
        let start = Instant::now();
        let written =
            self.transfer(direct.filter(|_| route == Route::Direct), |file| file.write_all_at(bytes, offset));
        written.map_err(|cause| Error::machine(format_args!("write {}", self.name), cause))?;
        let end = offset + bytes.len() as u64;
        if direct.is_some() {
            lock(&self.routes).note_write(offset..end, start.elapsed());
        }
        self.written.fetch_max(end, Release);
        #[cfg(target_os = "linux")]
        if self.durable && end / WRITE_BACK > offset / WRITE_BACK {
            let start = end.saturating_sub(2 * WRITE_BACK);
            let _ = rustix::fs::fadvise(&self.file, start, None, rustix::fs::Advice::DontNeed);
        }
        Ok(())
    }

    pub fn read_at(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.read(bytes, offset, DIRECT_MINIMUM)
    }

    /// Reads bytes that will not be read again, for a caller that keeps several reads under way.
    pub fn read_once_at(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.read(bytes, offset, DIRECT_MINIMUM_ONCE)
    }

    fn read(&self, bytes: &mut [u8], offset: u64, direct_minimum: usize) -> Result<()> {
        let route = lock(&self.routes).for_reading(offset);
        let direct = self.direct_for(bytes, offset, direct_minimum).filter(|_| route == Route::Direct);
        let read = self.transfer(direct, |file| file.read_exact_at(bytes, offset));
        read.map_err(|cause| Error::machine(format_args!("read {}", self.name), cause))
    }

    /// The descriptor for direct I/O, if that suits this transfer.
    fn direct_for(&self, bytes: &[u8], offset: u64, minimum: usize) -> Option<&File> {
        let aligned = (bytes.as_ptr().addr() | bytes.len() | offset as usize).is_multiple_of(PAGE);
        let suits = aligned && bytes.len() >= minimum && !self.stays_cached.load(Relaxed);
        suits.then(|| self.direct.get_or_init(|| reopen_direct(&self.file)).as_ref()).flatten()
    }

    /// Makes `call` with the `direct` descriptor, or with the plain one if there is none or the call is refused.
    fn transfer(
        &self,
        direct: Option<&File>,
        mut call: impl FnMut(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        self.control.io(|| match direct.map(&mut call) {
            Some(Err(cause)) if matches!(cause.kind(), InvalidInput | PermissionDenied | Unsupported) => {
                self.stay_cached();
                call(&self.file)
            }
            Some(outcome) => outcome,
            None => call(&self.file),
        })
    }

    /// Gives the disk back the whole pages between `start` and `end`, where the file system can.
    pub fn release(&self, start: u64, end: u64) {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags as Flags, fallocate};
            let (start, end) = (start.next_multiple_of(PAGE as u64), end - end % PAGE as u64);
            if start < end {
                let _ = fallocate(&self.file, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, start, end - start);
            }
        }
    }

    /// Flushes the file to the disk if it is meant to be durable. Either way, fails if a write was lost.
    pub fn sync(&self) -> Result<()> {
        let synced =
            self.control.io(|| if self.durable { self.file.sync_all() } else { close_a_copy(&self.file) });
        synced.map_err(|cause| Error::machine(format_args!("flush {}", self.name), cause))
    }
}

/// NFS and SMB may report a full disk only when a descriptor is closed, and dropping a `File` ignores that.
fn close_a_copy(file: &File) -> io::Result<()> {
    let descriptor = std::os::fd::IntoRawFd::into_raw_fd(file.try_clone()?);
    // SAFETY: the descriptor is open, and nothing else owns it.
    if unsafe { libc::close(descriptor) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

#[cfg(target_os = "linux")]
fn reopen_direct(file: &File) -> Option<File> {
    use rustix::fs::{Mode, OFlags, fcntl_getfl, open};
    let access = fcntl_getfl(file).ok()? & OFlags::RWMODE;
    open(descriptor_path(file), access | OFlags::DIRECT | OFlags::CLOEXEC, Mode::empty()).ok().map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn reopen_direct(_: &File) -> Option<File> {
    None
}

/// A path for an open file, even one with no name.
pub fn descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))
}
