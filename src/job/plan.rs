//! Everything that is decided before a row is read. A plan is plain data, so that it can travel to a cluster.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::columns::{OutputColumn, TagView, output_columns, own_columns};
use super::layout::{Wanted, lay_out};
use super::{Job, Order, Preset, Side, Validate, usage};
use crate::budget::Budget;
use crate::cell::{Cell, CellFormat, Delimiter};
use crate::column::Column;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::input::{Fields, Route, Table};
use crate::key::{AsOf, KeySpec, KeyType};
use crate::output::{Caller, Format, OutputPlan, Packing, Target, parquet};
use crate::reduce::{How, Rules, Template};
use crate::report::{Sample, Summary};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub budget: Budget,
    pub spec: KeySpec,
    pub tables: Vec<Table>,
    /// What messages call the rows of each tag.
    pub names: Vec<String>,
    pub rules: Rules,
    pub order: Order,
    /// The main output, then the files of unmatched rows; and a template for each.
    pub outputs: Vec<OutputPlan>,
    pub templates: Vec<Template>,
    pub rejects: Option<OutputPlan>,
}

impl Plan {
    /// Reads the headers of the inputs of `job`, whose options have been checked.
    pub fn new(
        job: &Job,
        caller: Option<&Caller>,
        mut budget: Budget,
        control: &Arc<Control>,
        summary: &mut Summary,
    ) -> Result<Plan> {
        let spec = key_spec(job)?;
        let by_fields = job.preset.and_then(Preset::tags_by_fields);
        let fields = |tag: usize| job.preset.map_or(Fields::Same, |preset| preset.fields()[tag]);
        let tags_of = |input: usize| if by_fields.is_some() { 0..2 } else { input..input + 1 };
        let inspect = |(index, input)| {
            Table::inspect(input, fields(tags_of(index).end - 1).count(), &mut budget, control, summary)
        };
        let tables: Result<Vec<Table>> = job.inputs.iter().enumerate().map(inspect).collect();
        if usage::lacks_key(job) {
            return Err(usage::ask_for_key(tables.as_deref().ok()));
        }
        let mut tables = tables?;
        let names: Vec<String> = by_fields.map_or_else(
            || tables.iter().map(|table| table.name.clone()).collect(),
            |names| names.map(Into::into).into(),
        );
        let home = |tag: usize| tag.min(job.inputs.len() - 1);

        let views: Vec<TagView> = (0..names.len())
            .map(|tag| {
                let table = &tables[home(tag)];
                let columns = &table.columns[..fields(tag).count().unwrap_or(table.columns.len())];
                TagView { name: &names[tag], columns, keys: &table.keys[..spec.types.len()] }
            })
            .collect();
        if views.iter().any(|view| view.keys.iter().any(|&key| key >= view.columns.len())) {
            return Err(Error::Usage(
                "with this preset, --on must name a field that both kinds of row have".into(),
            ));
        }
        let main = output_columns(job, &views)?;
        let header = tables.iter().any(|table| table.has_header);
        let delimiter = job.preset.map_or(tables[0].delimiter(), Preset::out_delimiter);
        let mut outputs = vec![(main_output(job, caller, main.len(), header, delimiter)?, main)];
        let mut unmatched = vec![None; names.len()];
        for (tag, view) in views.iter().enumerate() {
            let (Some(path), table) =
                (job.inputs.get(tag).and_then(|input| input.unmatched.as_ref()), &tables[home(tag)])
            else {
                continue;
            };
            unmatched[tag] = Some(outputs.len());
            outputs.push((
                side_file(job, path, view.columns.len(), table.has_header, table.delimiter())?,
                own_columns(tag, view),
            ));
        }
        for (plan, columns) in &mut outputs {
            plan.columns =
                columns.iter().map(|column| typed_column(column, plan.packing, &mut tables, home)).collect();
        }

        let wanted: Vec<Wanted> = outputs.iter().map(|(plan, columns)| wanted(job, plan, columns)).collect();
        let positions = job.order == Order::Input;
        let (segments, templates) = lay_out(&wanted, names.len(), positions);
        let keys_by_value = tables.iter().all(Table::is_parquet);
        for (index, table) in tables.iter_mut().enumerate() {
            table.routes = tags_of(index)
                .map(|tag| Route { tag, fields: fields(tag), segments: segments[tag].clone(), positions })
                .collect();
            (table.rejects, table.keys_by_value) = (job.rejects.is_some(), keys_by_value);
        }
        let unique: Vec<bool> = (0..names.len())
            .map(|tag| job.validate.is_some_and(|validate| is_unique(validate, tag)))
            .collect();
        let how = if job.is_sort { How::Full } else { job.how.unwrap_or_default() };
        let rules = Rules {
            how,
            streamed: streamed_tag(job, &tables, &unique),
            unique,
            unmatched,
            max_rows: job.max_rows,
        };
        let outputs = outputs.into_iter().map(|(plan, _)| plan).collect();
        let mut plan = Plan {
            budget,
            spec,
            tables,
            names,
            rules,
            order: job.order,
            outputs,
            templates,
            rejects: rejects_file(job)?,
        };
        plan.set_memory_aside().map(|()| plan)
    }

    /// Takes what lasts the whole job out of the budget, and refuses what cannot fit.
    fn set_memory_aside(&mut self) -> Result<()> {
        let budget = &mut self.budget;
        let writes_parquet = |output: &&OutputPlan| output.packing == Packing::Parquet;
        if self.tables.iter().any(Table::is_parquet)
            || self.outputs.iter().any(|output| writes_parquet(&output))
        {
            budget.set_aside(crate::budget::PARQUET_RESERVE, || "working with Parquet".into())?;
        }
        let rejects = self.rejects.as_ref().map_or((0, 0), |rejects| rejects.memory(budget));
        budget.set_aside(Sample::memory(budget) + rejects.0 + rejects.1, || "writing the rejects".into())?;
        for table in &self.tables {
            budget.afford(table.reader_memory(), || {
                format!(
                    "decoding {} of {}",
                    crate::error::counted(table.needed().len(), "column"),
                    table.name
                )
            })?;
        }
        self.outputs.iter().filter(writes_parquet).try_for_each(|output| parquet::check(output, budget))?;
        let writing =
            self.outputs.iter().map(|output| output.memory(budget)).map(|(once, each)| once + each).sum();
        budget.afford(writing, || "writing these outputs side by side".into())
    }
}

fn key_spec(job: &Job) -> Result<KeySpec> {
    let first = &job.inputs[0];
    let kind = |index: usize| job.key_types.get(index).or(job.key_types.first()).copied().unwrap_or_default();
    let as_of = |_| {
        AsOf::new(
            job.as_of_type.unwrap_or(KeyType::Time),
            job.direction.unwrap_or_default(),
            job.tolerance.as_deref(),
        )
    };
    Ok(KeySpec {
        types: (0..first.on.len()).map(kind).collect(),
        as_of: first.as_of.as_ref().map(as_of).transpose()?,
        ignore_case: job.ignore_case,
        trim: !job.no_trim,
        match_blanks: job.match_blanks || job.is_sort,
        parts: job.parts.unwrap_or(1),
    })
}

fn is_unique(validate: Validate, tag: usize) -> bool {
    validate != if tag == 0 { Validate::ManyToOne } else { Validate::OneToMany }
}

fn streamed_tag(job: &Job, tables: &[Table], unique: &[bool]) -> usize {
    match (job.lookup, unique) {
        // Input order is the left input's, so no other side may stream past a hash table or lead a group.
        _ if job.inputs[0].as_of.is_some() || job.order == Order::Input => 0,
        (Some(Side::Left), _) | (None, [true, false]) => 1,
        (Some(Side::Right), _) | (None, [false, true]) => 0,
        _ => (0..tables.len()).max_by_key(|&tag| tables[tag].bytes().unwrap_or(u64::MAX)).unwrap_or(0),
    }
}

fn output_plan(
    job: &Job,
    target: Target,
    format: Format,
    width: usize,
    header: bool,
    delimiter: Delimiter,
) -> OutputPlan {
    let cells = match format.packing {
        Packing::Parquet => CellFormat::Counted { typed: true },
        _ => CellFormat::Text { delimiter: format.delimiter.unwrap_or(delimiter), alone: width == 1 },
    };
    OutputPlan {
        target,
        format: cells,
        packing: format.packing,
        columns: Vec::new(),
        header,
        sync: !job.no_sync,
        is_main: false,
    }
}

/// Whether the output is a folder of parts.
pub fn writes_parts(job: &Job) -> bool {
    let is_folder = |path: &Path| path.as_os_str().as_encoded_bytes().ends_with(b"/") || path.is_dir();
    job.parts.is_some() || job.output.as_deref().is_some_and(is_folder)
}

fn main_output(
    job: &Job,
    caller: Option<&Caller>,
    width: usize,
    header: bool,
    delimiter: Delimiter,
) -> Result<OutputPlan> {
    let usage = |message: &str| Err(Error::Usage(message.into()));
    let target = match (caller, job.output.clone()) {
        (Some(_), Some(_)) => return usage("a job with an output path is run with Job::run"),
        (None, None) => {
            return usage("Job::run needs an output path; or use Job::run_to_writer or Job::for_each_row");
        }
        (None, Some(path)) if path.as_os_str() != "-" && writes_parts(job) => {
            Target::Folder { path, parts: job.parts.unwrap_or(1), overwrite: job.overwrite }
        }
        _ if job.parts.is_some() => return usage("--parts needs a folder to put them in: -o DIR/"),
        (None, Some(path)) if path.as_os_str() == "-" => Target::Stdout,
        (None, Some(path)) => Target::File(path),
        (Some(_), None) => Target::Caller,
    };
    let mut format =
        job.format.map_or_else(|| target.path().map_or(Ok(Format::default()), Format::of), Ok)?;
    format.delimiter = job.out_delimiter.or(format.delimiter);
    if matches!(format.delimiter, Some(Delimiter::Char('"' | '\n' | '\r'))) {
        return usage("--out-delimiter cannot be a double quote or a line end");
    }
    let plan = OutputPlan { is_main: true, ..output_plan(job, target, format, width, header, delimiter) };
    Ok(match caller {
        Some(Caller::Rows(_)) => {
            OutputPlan { format: CellFormat::Counted { typed: false }, packing: Packing::None, ..plan }
        }
        _ => plan,
    })
}

pub fn target_of(path: &Path) -> Target {
    if path.as_os_str() == "-" { Target::Stdout } else { Target::File(path.into()) }
}

fn side_file(job: &Job, path: &Path, width: usize, header: bool, delimiter: Delimiter) -> Result<OutputPlan> {
    Ok(output_plan(job, target_of(path), Format::of(path)?, width, header, delimiter))
}

fn rejects_file(job: &Job) -> Result<Option<OutputPlan>> {
    let Some(path) = &job.rejects else { return Ok(None) };
    let plan = side_file(job, path, 4, true, Delimiter::COMMA)?;
    if !matches!(plan.format, CellFormat::Text { delimiter: Delimiter::COMMA, .. }) {
        return Err(Error::Usage("--rejects writes CSV; end its name in .csv".into()));
    }
    Ok(Some(OutputPlan { columns: ["file", "line", "reason", "text"].map(Column::text).into(), ..plan }))
}

/// The output column of `column`. For Parquet, all its sources are given a type that holds each of them.
fn typed_column(
    column: &OutputColumn,
    packing: Packing,
    tables: &mut [Table],
    home: impl Fn(usize) -> usize,
) -> Column {
    let sources = || {
        column.sources.iter().map(|&(tag, index)| (home(tag), index)).filter(|_| packing == Packing::Parquet)
    };
    let widest =
        sources().map(|(table, index)| tables[table].columns[index].clone()).reduce(|mut widest, other| {
            if widest.widen(&other).is_err() {
                widest.make_text();
            }
            widest
        });
    let kind = widest.and_then(|widest| widest.kind);
    for (table, index) in sources() {
        let source = &mut tables[table].columns[index];
        match (&mut source.kind, &kind) {
            (Some(own), Some(kind)) => own.data.clone_from(&kind.data),
            _ => source.make_text(),
        }
    }
    Column { name: column.name.clone(), kind }
}

fn wanted<'a>(job: &'a Job, plan: &OutputPlan, columns: &'a [OutputColumn]) -> Wanted<'a> {
    let unpadded = job.preset.is_some_and(Preset::is_unpadded) && job.select.is_empty() && !job.indicator;
    let fill = |(column, typed): (&OutputColumn, &Column)| match &job.fill {
        Some(text) if typed.is_text() => Some(Cell::of(text)),
        None if unpadded
            && matches!(plan.format, CellFormat::Text { .. })
            && column.sources.iter().all(|source| source.0 > 0) =>
        {
            None
        }
        _ => Some(Cell::Null),
    };
    Wanted { columns, format: plan.format, fills: columns.iter().zip(&plan.columns).map(fill).collect() }
}
