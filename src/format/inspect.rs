//! Makes a [`Table`] from the tops of an input's files.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::csv::sniff::COLUMN_MEMORY;
use super::prune::Pruner;
use super::source::{CandidateFile, Inspected};
use super::sources::recognise;
use crate::budget::Budget;
use crate::column::{Column, Listing, Mentions, SIDES, loose, matches, pair_by_name, resolve};
use crate::control::Control;
use crate::error::{Error, Result, listed, quoted};
use crate::storage::list::Listed;
use crate::storage::stream;
use crate::summary::Summary;
use crate::table::Input;
use crate::table::files::{ColumnSource, InputFile, InputFormat, Shape, Table};

/// Bytes of memory that one file takes in the plan, beside its path.
const FILE_MEMORY: usize = 256;
/// Bytes of memory for the value of one `column=value` folder of one file.
const CONSTANT_MEMORY: usize = 64;

/// An input to inspect, and what the job says that bears on it.
#[derive(Clone, Copy)]
pub struct InspectRequest<'a> {
    pub input: &'a Input,
    /// The number of columns, where a preset knows it. An empty input is then accepted too.
    pub width: Option<usize>,
    /// The `--where` conditions that may apply to it. Files whose `column=value` folders fail one are left unopened.
    pub conditions: &'a [&'a str],
    pub mentions: &'a Mentions,
    /// Says whether the names of JSON Lines may be taken from its first lines. Without it they may not.
    pub may_guess_names: Option<&'a dyn Fn() -> bool>,
    /// Whether the job lists its bad rows and leaves them out.
    pub rejects: bool,
    pub tmp_dir: Option<&'a Path>,
}

impl Table {
    /// Lists and opens the files of an input.
    pub fn inspect(
        request: InspectRequest,
        budget: &mut Budget,
        control: &Arc<Control>,
        summary: &mut Summary,
    ) -> Result<Table> {
        let InspectRequest { input, width, conditions, may_guess_names, .. } = request;
        stream::encoding(input.encoding.as_deref())?;
        let table = Table {
            name: input.name(),
            path: input.path.to_string_lossy().into(),
            has_header: input.header != Some(false),
            encoding: input.encoding.clone(),
            spellings: input.spellings(),
            bad_rows: input.bad_rows.unwrap_or_default(),
            sorted: input.sorted,
            mentions: request.mentions.clone(),
            rejects: request.rejects,
            tmp_dir: request.tmp_dir.map(Path::to_path_buf),
            ..Table::default()
        };
        let keys = input.key_names().chain(&input.header_names).cloned().collect();
        let mut inspector = Inspector {
            input,
            width,
            may_guess_names,
            budget,
            control,
            summary,
            table,
            keys,
            partitions: Vec::new(),
        };
        let mut pruner = Pruner::new(conditions, input.spellings());
        input.list(&mut |file| if pruner.rules_out(&file) { Ok(()) } else { inspector.add(file) })?;

        // The table needs one file for its columns.
        let lends_columns = inspector.table.files.is_empty();
        if let Some(file) = pruner.take_first().filter(|_| lends_columns) {
            inspector.add(file)?;
        }
        // Where files have a column of the folder's name, their own cells stand, and every file must be read.
        if pruner.has_misjudged(&inspector.table.columns) {
            return Table::inspect(InspectRequest { conditions: &[], ..request }, budget, control, summary);
        }
        let mut table = inspector.finish()?;
        table.skipped_files = pruner.skipped;
        if lends_columns && pruner.skipped > 0 {
            table.files.clear();
        }
        Ok(table)
    }
}

struct Inspector<'a> {
    input: &'a Input,
    width: Option<usize>,
    may_guess_names: Option<&'a dyn Fn() -> bool>,
    budget: &'a mut Budget,
    control: &'a Arc<Control>,
    summary: &'a mut Summary,
    table: Table,
    keys: Vec<String>,
    /// The names of the columns that folders give.
    partitions: Vec<String>,
}

impl Inspector<'_> {
    fn add(&mut self, listed: Listed) -> Result<()> {
        self.control.check()?;
        let name = stream::name(&listed.path);
        let in_folders =
            |key: &&str| !matches(listed.partition.iter().map(|(name, _)| name.as_str()), key).is_empty();
        let keys = self.keys.clone();
        let keys: Vec<&str> = keys.iter().map(String::as_str).filter(|key| !in_folders(key)).collect();
        let Some(found) = self.inspect(&listed, &keys)? else { return Ok(()) };
        if !self.table.format.has_names_in_rows() {
            self.require_keys(&keys, &found.columns, &name)?;
        }
        // A pipe stays open with its decoder until it is read. The rest of its reader is made only then.
        if let Some((stream, held)) = &found.pipe {
            self.budget
                .set_aside(held + stream.memory, || format!("reading {name} beside the other pipes"))?;
        }
        self.table.above_rows += found.above_rows;
        let width = found.columns.len();
        let shape = Shape { dialect: found.dialect, width, sources: self.merge(found.columns, &name)? };
        for (column, source) in shape.sources.iter().enumerate() {
            if let Some(&pages) = source.field().and_then(|field| found.pages.get(field)) {
                self.table.pages.add(column, pages);
            }
        }
        let file = InputFile {
            path: listed.path,
            identity: listed.identity,
            shape: self.share(shape),
            constants: self.constants(listed.partition),
            memory: found.memory,
            content: found.content,
            details: found.details,
            footer: Mutex::default(),
            pipe: Mutex::new(found.pipe.map(|(stream, _)| Box::new(stream))),
        };
        let has_own_shape = Arc::strong_count(&file.shape) == 1;
        let shape_memory = if has_own_shape { size_of_val(&file.shape.sources[..]) } else { 0 };
        let held =
            FILE_MEMORY + file.path.as_os_str().len() + CONSTANT_MEMORY * file.constants.len() + shape_memory;
        self.table.files.push(file);
        self.budget.set_aside(held, || {
            format!("the list of the {} or more files of {}", self.table.files.len(), self.table.name)
        })
    }

    /// Finds the format of a file, which must be that of the files before it, and has that format inspect it.
    fn inspect(&mut self, listed: &Listed, keys: &[&str]) -> Result<Option<Inspected>> {
        let mut file = CandidateFile {
            path: &listed.path,
            identity: listed.identity,
            input: self.input,
            keys,
            width: self.width,
            may_guess_names: self.may_guess_names,
            table: &self.table,
            budget: self.budget,
            control: self.control,
            summary: self.summary,
            stream: None,
        };
        let source = recognise(&mut file)?;
        let format = source.format();
        if self.width.is_some() && format != InputFormat::Csv {
            return Err(Error::usage(format!(
                "{} is {}, and --preset is for delimited text without a header; \
                 leave it out, and name the key with --on",
                stream::name(&listed.path),
                format.name()
            ))
            .in_file(&listed.path));
        }
        let Some(found) = source.inspect(&mut file)? else { return Ok(None) };
        if !self.table.files.is_empty() && format != self.table.format {
            let mut kinds = [format.name(), self.table.format.name()];
            kinds.sort_unstable();
            return Err(Error::input(format!(
                "{} mixes {} files, such as {}; pick one kind with a glob, such as '*.parquet'",
                self.table.name,
                kinds.join(" and "),
                stream::name(&listed.path)
            ))
            .in_file(&listed.path));
        }
        self.table.format = format;
        // Only delimited text can do without names.
        self.table.has_header |= format != InputFormat::Csv;
        Ok(Some(found))
    }

    fn require_keys(&self, keys: &[&str], columns: &[Column], file: &str) -> Result<()> {
        let hint =
            if self.table.has_header { SIDES } else { "if its first row has names, leave out --no-header" };
        let names = || columns.iter().map(|column| column.name.as_str());
        for key in keys {
            resolve(names(), self.input.key_among(key, names()), Listing::Peek)
                .map_err(|problem| Error::input(format!("{file} {problem} ({hint})")))?;
        }
        Ok(())
    }

    /// The last file's shape if `shape` is the same, so that a folder of like files holds it once.
    fn share(&self, shape: Shape) -> Arc<Shape> {
        let last = self.table.files.last().filter(|last| *last.shape == shape);
        last.map_or_else(|| Arc::new(shape), |last| last.shape.clone())
    }

    /// The values of a file's `column=value` folders, in the order of `self.partitions`.
    fn constants(&mut self, partition: Vec<(String, Option<String>)>) -> Vec<Option<String>> {
        let mut constants = Vec::new();
        for (column, value) in partition {
            let known = self.partitions.iter().position(|known| loose(known) == loose(&column));
            let index = known.unwrap_or_else(|| {
                self.partitions.push(column);
                self.partitions.len() - 1
            });
            constants.resize(constants.len().max(index + 1), None);
            constants[index] = value;
        }
        constants
    }

    /// Adds a file's `columns` to the table's, and returns where the file has each of the table's.
    fn merge(&mut self, columns: Vec<Column>, file: &str) -> Result<Vec<ColumnSource>> {
        let known = &mut self.table.columns;
        let mut sources = vec![ColumnSource::Missing; known.len()];
        let mut targets = pair_by_name(known, &columns);
        // Names that differ in case are two columns within one file of JSON Lines, and so across its files too.
        if self.table.format.has_names_in_rows() {
            for (target, column) in targets.iter_mut().zip(&columns) {
                target.take_if(|index| known[*index].name != column.name);
            }
        }
        let mut added = 0;
        for (field, (column, target)) in columns.into_iter().zip(targets).enumerate() {
            match target {
                Some(index) => {
                    sources[index] = ColumnSource::Field(field as u32);
                    known[index].widen(&column).map_err(|types| {
                    let name = quoted(&column.name);
                    Error::input(format!(
                        "{file}: column {name} has {types} in the files before it; write them with one type"
                    ))
                })?;
                }
                None => {
                    added += COLUMN_MEMORY + 3 * column.name.len();
                    sources.push(ColumnSource::Field(field as u32));
                    known.push(column);
                }
            }
        }
        if self.table.files.is_empty() && self.table.has_header {
            self.name_keys();
        }
        let (name, count) = (&self.table.name, self.table.columns.len());
        self.budget.set_aside(added, || format!("{name}, with {count} columns,")).map(|()| sources)
    }

    /// Turns key positions into the first file's names, since later files may order their columns otherwise.
    fn name_keys(&mut self) {
        for key in &mut self.keys {
            let name =
                resolve(self.table.names(), self.input.key_among(key, self.table.names()), Listing::Peek)
                    .map(|index| &self.table.columns[index].name);
            if let Some(name) = name.ok().filter(|name| matches(self.table.names(), name).len() == 1) {
                key.clone_from(name);
            }
        }
    }

    fn finish(mut self) -> Result<Table> {
        let table = &mut self.table;
        if table.files.is_empty() {
            let Some(width) = self.width else {
                return Err(Error::input(format!(
                    "{} is empty, without even a header; check the step that writes it",
                    table.name
                )));
            };
            table.columns = (1..=width).map(|number| Column::text(format!("column{number}"))).collect();
        }
        let lacks = |file: &InputFile, column| file.shape.source(column) == ColumnSource::Missing;
        let partial =
            (0..table.columns.len()).filter(|&column| table.files.iter().any(|file| lacks(file, column)));
        let partial: Vec<&str> = partial.map(|column| table.columns[column].name.as_str()).collect();
        if !partial.is_empty() && !table.format.has_names_in_rows() {
            let (name, partial) = (&table.name, listed(partial));
            self.summary
                .warnings
                .push(format!("{name}: only some files have {partial}; the cells are empty in the others"));
        }
        add_partitions(table, self.partitions);
        let file_memory = table.file_memory();
        table.pages.allow(self.budget, file_memory);
        for key in &self.keys {
            let found = resolve(table.names(), self.input.key_among(key, table.names()), Listing::Peek)
                .map_err(|problem| Error::input(format!("{} {problem}", table.name)));
            table.keys.push(found?);
        }
        Ok(self.table)
    }
}

/// Adds the columns that folders give. Where a file has such a column itself, its own cells stand.
fn add_partitions(table: &mut Table, names: Vec<String>) {
    if names.is_empty() {
        return;
    }
    let mut columns = Vec::new();
    for name in names {
        let own = matches(table.names(), &name).first().copied();
        columns.push(own.unwrap_or(table.columns.len()));
        if own.is_none() {
            table.columns.push(Column::text(name));
        }
    }
    for files in table.files.chunk_by_mut(InputFile::shares_shape_with) {
        let old = &files[0].shape;
        let mut sources = Vec::from_fn(table.columns.len(), |column| old.source(column));
        for (constant, &column) in columns.iter().enumerate() {
            if sources[column] == ColumnSource::Missing {
                sources[column] = ColumnSource::Constant(constant as u32);
                table.columns[column].make_text();
            }
        }
        InputFile::set_sources(files, sources);
    }
}
