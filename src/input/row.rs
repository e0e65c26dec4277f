//! What the encoder asks of a row, whether it is text or Parquet.

use super::route::Step;
use super::table::Source;
use super::{InputFile, Table};
use crate::budget::Budget;
use crate::buffer::Buffer;
use crate::cell::Cell;
use crate::error::quoted;
use crate::key::{KeyCell, KeySpec, Unparsed};

/// A row of a file, however it is stored.
pub trait Row {
    /// Appends field `field` as a cell of the key, and says whether that makes the key blank.
    fn push_key(
        &self,
        field: usize,
        key: KeyCell,
        nulls: &[String],
        out: &mut Buffer,
    ) -> Result<bool, Unparsed>;

    /// Appends the fields of `step`, which start at `first`.
    fn write(&self, first: usize, step: &Step, context: &Context, out: &mut Buffer);

    /// The text of a field, for messages.
    fn text(&self, field: usize) -> Vec<u8>;

    /// The line of the row; for Parquet, its number.
    fn line(&self) -> u64;

    /// Appends the constant of a `column=value` folder, or a null.
    fn write_constant(&self, cell: Cell, step: &Step, context: &Context, out: &mut Buffer) {
        step.format.write(cell, out, || context.cell_place(self.line(), step.column));
    }
}

/// What rows are read against.
pub struct Context<'a> {
    pub table: &'a Table,
    pub file: &'a InputFile,
    pub spec: &'a KeySpec,
    pub budget: &'a Budget,
}

impl Context<'_> {
    pub fn place(&self, line: u64) -> String {
        let unit = if self.file.shape.dialect.is_some() { "line" } else { "row" };
        format!("{}, {unit} {line}", super::stream::name(&self.file.path))
    }

    pub fn cell_place(&self, line: u64, column: usize) -> String {
        format!("{}, column {}", self.place(line), quoted(&self.table.columns[column].name))
    }

    pub fn constant(&self, source: Source) -> Cell<'_> {
        let Source::Constant(index) = source else { return Cell::Null };
        self.file.constants.get(index as usize).and_then(Option::as_deref).map_or(Cell::Null, Cell::of)
    }
}

/// What is wrong with a row, and how to mend it.
pub struct BadRow {
    pub reason: String,
    pub remedy: &'static str,
}
