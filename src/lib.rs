//! Joins files larger than RAM, within a memory budget that holds.
//!
//! Build a [`Job`] from [`Input`]s and run it: to a path, to any [`Write`](std::io::Write), or into a
//! callback. It gives a [`Summary`] or an [`Error`].
//!
//! ```
//! use spilljoin::{How, Input, Job};
//!
//! let mut job = Job::join([
//!     Input::new("fixtures/users.csv").on("user_id"),
//!     Input::new("fixtures/orders.csv").on("user_id"),
//! ]);
//! job.how = Some(How::Left);
//! job.select = vec!["name".into(), "price".into()];
//! job.memory = Some(64 << 20);
//!
//! let mut csv = Vec::new();
//! let summary = job.run_to_writer(&mut csv)?;
//! assert!(csv.starts_with(b"name,price\nAda,12.50\n"));
//! assert_eq!(summary.inputs[0].unmatched, 1);
//!
//! let mut without_orders = Vec::new();
//! job.for_each_row(|row| {
//!     if row.get("price").is_none() {
//!         without_orders.extend(row.get("name").map(String::from));
//!     }
//! })?;
//! assert_eq!(without_orders, ["Chen"]);
//! # Ok::<(), spilljoin::Error>(())
//! ```
//!
//! A job reports its [`Progress`] and can be cancelled:
//!
//! ```
//! use spilljoin::{Error, Input, Job, Phase};
//!
//! let mut job = Job::sort(Input::new("fixtures/orders.csv").on("user_id"));
//! let handle = job.cancel_handle();
//! job.on_progress(move |progress| {
//!     if progress.phase == Phase::Reduce {
//!         handle.cancel();
//!     }
//! });
//! assert_eq!(job.run_to_writer(std::io::sink()).unwrap_err(), Error::Cancelled);
//! ```
//!
//! The library never prints, exits or installs a signal handler. The budget covers the job's own memory,
//! not the rest of the program's.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

// Imports run one way, down this list.
mod peek;

mod run;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod spark;

mod exec;

mod plan;

mod api;

mod output;

mod reduce;

mod merge;

mod map;

mod format;

mod table;

mod spill;

mod budget;
mod column;
mod control;
mod cpu_time;
mod error;
mod progress;
mod record;
mod storage;
mod summary;
mod system;
mod types;
mod wait;
mod words;

// Cargo.toml names these only to turn on features, and says why.
use {either as _, getrandom as _};

pub use api::{Job, Limit, Order, Preset, Side, Spark, Validate, Verb};
pub use budget::default_memory;
pub use error::{Error, Failure, Result};
#[cfg(fuzzing)]
pub use format::csv::scan::check_scanner;
#[cfg(fuzzing)]
pub use format::jsonl::read::twin::check_json_lines;
pub use format::{Compression, Format};
pub use output::Row;
pub use peek::{Peek, PeekColumn, PeekKey};
pub use progress::{Cancel, Phase, Progress};
pub use record::cell::{Delimiter, DelimiterText};
pub use record::key::{Direction, KeyType};
pub use reduce::How;
#[doc(hidden)]
pub use spark::run_spark_task;
pub use spill::SpillCompression;
pub use summary::{
    Changes, ColumnSummary, HeavyKey, InputSummary, MemorySummary, OutputSummary, PhaseCpu, Seconds,
    SerialWork, SpillSummary, Status, StepSummary, Summary,
};
pub use system::peak_memory;
pub use table::{BadRows, Input, Keep, Quote};
pub use types::Types;
