//! Keys as bytes that compare the way their cells should, so that no later phase knows their types.
//!
//! ```text
//! key = [part number, u16] cell                       one ascending column
//! key = [part number, u16] cell… secondary… flag      any other key; the flag is 0 if the key is blank
//! ```
//!
//! A blank cell is the byte 0, and each type has a module that says how its values are written. A cell that
//! is not the whole key says where it ends, so that no cell is the start of another. A descending cell is
//! therefore just the ascending one with every bit inverted.
//!
//! There is one exception, which keeps integers short: in `natural` order, `7.5` is the bytes of `7`, the byte
//! 255, and more. That sorts after every key that starts with the cell `7` because no cell starts with 255,
//! apart from a descending blank, which goes on with a 0. Where secondary cells follow such a column, the byte 0
//! comes between them, so that the rows of a key can be told by their first bytes.

mod as_of;
mod cell;
mod column;
mod decode;
mod hash;
mod integer;
pub mod interval;
pub mod ip;
mod natural;
pub mod number;
mod spec;
mod spellings;
mod text;
pub mod time;
pub mod unicode;
mod word;

pub use as_of::{AsOf, Direction};
pub use cell::KeyCell;
pub use column::{KeyColumn, KeyType, ValueKind};
pub use hash::{KeyHasher, MIXER};
#[cfg(feature = "parquet")]
pub use integer::{ROOM as INTEGER_ROOM, encode as encode_integer};
pub use integer::{
    digits as parse_digits, encode_short as encode_short_integer, parse as parse_integer,
    parse_short as parse_short_integer, sum_digits,
};
pub use number::Unparsed;
pub use spec::KeySpec;
pub use spellings::Spellings;
pub use text::trimmed;
pub use word::{WORD_BYTES, common_prefix, continues, same_start, word};

/// A blank cell, and the flag of a blank key.
const BLANK: u8 = 0;
/// The flag of a key that is not blank.
pub const NOT_BLANK: u8 = 1;
/// A blank cell of a descending column.
const DESCENDING_BLANK: [u8; 2] = [!BLANK, 0];
/// What ends a cell whose bytes would not tell otherwise.
const END: u8 = 0;

#[inline(always)]
fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|b| *b = !*b);
}

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
