//! Where bytes are kept: listing files, byte streams and their codecs, direct I/O, and atomic publishing.

mod address;
mod appender;
pub mod bytes;
mod decode;
mod file;
mod file_bytes;
mod frames;
mod gzip;
mod identity;
pub mod list;
mod members;
mod replay;
mod route;
mod staged;
pub mod stream;
mod temp_file;
mod zip;

pub use address::require_local_output;
pub use appender::Appender;
#[cfg(feature = "parquet")]
pub use decode::zstd_window;
pub use file::{DIRECT_MINIMUM, DiskFile};
pub use file_bytes::FileBytes;
pub use identity::Identity;
pub use staged::{StagedFile, StagedFolder, publishing_warning};
pub use temp_file::TempFile;
