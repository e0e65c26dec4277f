//! Inputs: from paths to [`Table`]s when a job is planned, and from [`Span`]s to records when it runs.

mod chunk;
mod decode;
mod dialect;
mod encode;
mod express;
mod gzip;
mod head;
mod header;
mod inspect;
mod list;
mod options;
mod order;
#[cfg_attr(not(feature = "parquet"), path = "parquet/absent.rs")]
pub mod parquet;
mod reader;
mod route;
mod row;
pub mod scan;
mod split;
mod stream;
pub mod survey;
mod table;
mod text;

pub use dialect::Dialect;
pub use encode::Encoder;
pub use list::{is_hidden, list};
pub use options::{BadRows, Input, Quote};
pub use reader::{Chunk, LongRows, Piece, Projector, Reader, Span};
pub use route::{Fields, Route, Segment};
pub use table::{Content, InputFile, Table};
