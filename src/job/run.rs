//! The life of a job: check, plan, join, account, publish, report.

use std::sync::{Arc, Mutex};

use super::plan::target_of;
use super::{Account, Engine, Job, Plan, usage};
use crate::budget::Budget;
use crate::cell::CellFormat;
use crate::control::{Control, Phase, lock};
use crate::error::{Error, Result};
use crate::output::{Caller, Output, OutputPlan, Outputs, Packing};
use crate::report::{InputSummary, Status, Summary};
use crate::spill::{Cache, TempSpace};
use crate::system;

/// A planned job, for one machine or a cluster to carry out.
pub struct Session<'a> {
    pub job: &'a Job,
    pub plan: &'a Plan,
    pub control: &'a Arc<Control>,
    pub account: &'a Account,
    pub summary: &'a mut Summary,
}

impl Session<'_> {
    /// Once all rows are through: reconciles the counts, then gives the verdict of the checks.
    pub fn verdict(&mut self) -> Result<Result<()>> {
        self.account.summarize(self.plan, self.summary);
        self.account.reconcile(self.plan, self.summary)?;
        self.control.begin(Phase::Publish, None);
        Ok(self.account.check(self.job, self.plan, self.summary))
    }
}

/// Plans `job`, has `execute` carry it out, and reports on it however it ends.
pub fn run<'c>(
    job: &Job,
    caller: Option<Caller<'c>>,
    budget: Result<Budget>,
    control: &Arc<Control>,
    execute: impl FnOnce(Session, Option<Caller<'c>>) -> Result<()>,
) -> Result<Summary> {
    control.begin(Phase::Plan, None);
    let mut job = job.clone();
    job.preset.inspect(|preset| preset.apply(&mut job));
    usage::check_outputs(&job)?;
    let inputs = job
        .inputs
        .iter()
        .map(|input| InputSummary { path: input.path.to_string_lossy().into(), ..InputSummary::default() });
    let mut summary = Summary { inputs: inputs.collect(), ..Summary::default() };
    let (json_plan, json_budget) =
        (summary_plan(&job), Budget { write: crate::buffer::PAGE, ..Budget::new(None, Some(1))? });
    let json =
        json_plan.as_ref().map(|plan| Output::create(plan, None, &json_budget, control)).transpose()?;

    let outcome = budget.and_then(|budget| {
        summary.memory.budget_bytes = budget.total as u64;
        usage::check(&job)?;
        let plan = Plan::new(&job, caller.as_ref(), budget, control, &mut summary)?;
        let account = Account::new(&plan);
        let outcome = execute(
            Session { job: &job, plan: &plan, control, account: &account, summary: &mut summary },
            caller,
        );
        account.summarize(&plan, &mut summary);
        outcome
    });

    for (phase, seconds) in control.timings() {
        *summary.seconds.phases.entry(phase).or_default() += seconds;
        summary.seconds.total += seconds;
    }
    summary.memory.peak_bytes = summary.memory.peak_bytes.max(system::peak_memory());
    if let Err(error) = &outcome {
        (summary.status, summary.error) = (Status::Failed, Some(error.to_string()));
    }
    let reported = json.map_or(Ok(()), |mut json| {
        json.write_text((serde_json::to_string_pretty(&summary).unwrap_or_default() + "\n").as_bytes())?;
        json.finish()?;
        json.publish()
    });
    outcome.and(reported).map(|()| summary)
}

fn summary_plan(job: &Job) -> Option<OutputPlan> {
    let (target, format) = (target_of(job.summary.as_ref()?), CellFormat::Counted { typed: false });
    Some(OutputPlan {
        target,
        format,
        packing: Packing::None,
        columns: Vec::new(),
        header: false,
        sync: !job.no_sync,
    })
}

/// Carries out a job with the threads of this process.
pub fn on_this_machine(mut session: Session, caller: Option<Caller>) -> Result<()> {
    let Session { job, plan, control, account, .. } = session;
    let budget = &plan.budget;
    let tmp_dir = job.tmp_dir.clone().unwrap_or_else(system::default_tmp_dir);
    let temp = TempSpace::new(tmp_dir, job.spill_compression, control)?;
    let mut caller = caller.map(Caller::shorten);
    let all = plan
        .outputs
        .iter()
        .map(|output| Output::create(output, caller.take(), budget, control))
        .collect::<Result<Vec<_>>>()?;
    let rejects = plan
        .rejects
        .as_ref()
        .map(|rejects| Output::create(rejects, None, budget, control).map(Mutex::new))
        .transpose()?;
    let mut outputs = Outputs { outlives_reader: all.len() > 1 || rejects.is_some(), all };
    let cache = job.cache.as_deref().map(|folder| Cache::open(folder, control)).transpose()?;

    let write_rejects = |rows: &[u8]| rejects.as_ref().map_or(Ok(()), |file| lock(file).write_text(rows));
    let joined = Engine { plan, budget, control, temp: &temp, account, rejects: &write_rejects }
        .join(cache.as_ref(), &mut outputs);
    let mut main = outputs.all.remove(0);
    (session.summary.spill, session.summary.output) = (*lock(&temp.written), main.written);
    if main.is_closed() && joined == Err(Error::Cancelled) && !outputs.outlives_reader {
        session.summary.status = Status::Closed;
        return Ok(());
    }
    joined?;

    // A failed check publishes only the files that explain it. No file is published until all are complete.
    let verdict = session.verdict()?;
    let mut files = outputs.all;
    files.extend(rejects.and_then(|file| file.into_inner().ok()));
    files.iter_mut().try_for_each(Output::finish)?;
    if verdict.is_ok() {
        main.finish()?;
        session.summary.output = main.written;
        files.push(main);
    }
    control.check()?;
    files.into_iter().try_for_each(Output::publish)?;
    verdict
}
