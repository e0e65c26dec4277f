//! Outputs: rows from many threads, put in order, encoded, written and published.

mod bytes;
mod caller;
mod encode;
mod file;
mod format;
#[cfg_attr(not(feature = "parquet"), path = "parquet/absent.rs")]
pub mod parquet;
mod sink;

pub use caller::{Caller, Row};
pub use encode::Writer;
pub use file::{Output, Outputs, part_name};
pub use format::{Format, OutputPlan, Packing, Target};
pub use sink::{Body, Destination, Piece, Sink};
