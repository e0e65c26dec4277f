//! The file system: what spill, the cache, inputs and outputs all need of it.

mod appender;
mod file;
mod identity;
mod staged;

pub use appender::Appender;
pub use file::{DIRECT_MINIMUM, DiskFile};
pub use identity::Identity;
pub use staged::{StagedFile, StagedFolder};
