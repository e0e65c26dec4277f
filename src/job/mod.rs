//! What to do, and doing it: the options as types, the plan, the phases in their order, the checks.

mod account;
mod cached;
mod clash;
mod columns;
mod engine;
mod hashed;
mod layout;
mod limit;
mod local;
mod options;
mod outputs;
mod plan;
mod preset;
mod resort;
mod run;
mod shuffle;
mod sorted;
pub mod spans;
mod usage;

pub use account::Account;
pub use cached::Cached;
pub use engine::Engine;
pub use limit::Limit;
pub use local::on_this_machine;
pub use options::{Job, Order, Side, Spark, Validate};
pub use outputs::writes_parts;
pub use plan::Plan;
pub use preset::Preset;
pub use run::{Session, run};

#[cfg(test)]
mod tests;
