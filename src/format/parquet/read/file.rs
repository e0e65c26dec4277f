//! A Parquet file as the `parquet` crate reads it, and what its failures mean.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};
use rustix::buffer::spare_capacity;
use rustix::io::pread;

use super::header::has_encryption;
use crate::budget::{Budget, KIB};
use crate::control::{Control, lock};
use crate::error::{Error, Result, escaped, shown};
use crate::record::buffer::prefer_huge_pages;
use crate::record::u32_at;
use crate::storage::Identity;

/// Bytes at the end of a file: the length of its footer, and the magic.
const TAIL: u64 = 8;
/// The most characters of the decoder's own words that a message repeats.
const LONGEST_CAUSE: usize = 200;

#[derive(Clone)]
pub struct ParquetFile(Arc<FileHandle>);

struct FileHandle {
    file: File,
    path: PathBuf,
    identity: Identity,
    budget: Budget,
    control: Arc<Control>,
    /// Our own error, if one is behind the decoder's.
    failure: Mutex<Option<Error>>,
}

impl ParquetFile {
    /// Opens the file, which must still be the one that was listed.
    pub fn open(
        path: &Path,
        identity: Option<Identity>,
        budget: &Budget,
        control: &Arc<Control>,
    ) -> Result<ParquetFile> {
        let identity = identity.ok_or_else(|| Identity::changed(path))?;
        let file = control.io(|| File::open(path)).map_err(|cause| Error::unreadable(path, cause))?;
        let file = ParquetFile(Arc::new(FileHandle {
            file,
            path: path.into(),
            identity,
            budget: budget.clone(),
            control: control.clone(),
            failure: Mutex::default(),
        }));
        file.verify().map(|()| file)
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    pub fn control(&self) -> &Control {
        &self.0.control
    }

    pub fn verify(&self) -> Result<()> {
        self.0.identity.verify(&self.0.path, self.0.file.metadata())
    }

    /// Runs a step of the decoder, which on a damaged file may fail or panic.
    pub fn decode<T, E: Display>(&self, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
        let cause = match catch_unwind(AssertUnwindSafe(step)) {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(cause)) => escaped(cause.to_string().as_bytes()).chars().take(LONGEST_CAUSE).collect(),
            Err(_) => String::from("the decoder gave up"),
        };
        self.verify()?;
        let failure = lock(&self.0.failure).clone();
        Err(failure.unwrap_or_else(|| self.damaged(&cause)))
    }

    /// Keeps `error` for [`ParquetFile::decode`] to return, and gives one that can pass through the decoder.
    pub fn fail(&self, error: Error) -> io::Error {
        *lock(&self.0.failure) = Some(error);
        io::ErrorKind::Other.into()
    }

    /// The error for a file that makes no sense, as an encrypted one doesn't either.
    pub fn damaged(&self, cause: &str) -> Error {
        let name = shown(&self.0.path);
        let message = if self.is_encrypted().unwrap_or(false) {
            format!("{name} is encrypted Parquet, which is not read; decrypt it with the tool that wrote it")
        } else {
            format!(
                "{name} is truncated or damaged Parquet ({cause}); \
                 fetch it again, or write it again with its writer's default encodings"
            )
        };
        Error::input(message).in_file(&self.0.path)
    }

    /// An encrypted footer has a magic of its own. A plain one says how the columns are encrypted.
    fn is_encrypted(&self) -> parquet::errors::Result<bool> {
        if self.get_bytes(0, 4)? == b"PARE"[..] {
            return Ok(true);
        }
        let footer = self.len().saturating_sub(TAIL + self.footer_len()? as u64);
        Ok(has_encryption(self.get_read(footer)?)?)
    }

    /// Bytes of the footer as it is stored; none if the file doesn't end as it should.
    pub fn footer_len(&self) -> parquet::errors::Result<usize> {
        let tail = self.get_bytes(self.len().saturating_sub(TAIL), TAIL as usize)?;
        Ok(if tail.ends_with(b"PAR1") { u32_at(&tail, 0).min(self.len() as usize) } else { 0 })
    }

    pub fn read_from(&self, offset: u64) -> FileCursor {
        FileCursor { file: self.clone(), offset }
    }
}

pub struct FileCursor {
    file: ParquetFile,
    offset: u64,
}

impl Read for FileCursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let FileHandle { file, path, control, .. } = &*self.file.0;
        let read = control.io(|| file.read_at(bytes, self.offset));
        let read = read.map_err(|cause| self.file.fail(Error::unreadable(path, cause)))?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl Length for ParquetFile {
    fn len(&self) -> u64 {
        self.0.identity.bytes
    }
}

impl ChunkReader for ParquetFile {
    type T = BufReader<FileCursor>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(KIB, self.read_from(start)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(len as u64) > self.len() {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        // The system fills the memory, so it need not be cleared first.
        let FileHandle { file, path, control, .. } = &*self.0;
        let mut bytes = Vec::with_capacity(len);
        prefer_huge_pages(&mut bytes);
        while bytes.len() < len {
            let offset = start + bytes.len() as u64;
            let read = control.io(|| Ok(pread(file, spare_capacity(&mut bytes), offset)?));
            if read.map_err(|cause| self.fail(Error::unreadable(path, cause)))? == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
        }
        bytes.truncate(len);
        Ok(bytes.into())
    }
}
