//! The progress bar, which shows only on a terminal.

use std::io::IsTerminal;
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use spilljoin::{Job, Phase, Progress};

/// Shows the progress of `job`, unless its rows are going to the same terminal.
pub fn show(job: &mut Job) -> ProgressBar {
    let rows_on_terminal =
        job.output.as_ref().is_some_and(|path| path.as_os_str() == "-") && std::io::stdout().is_terminal();
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr_with_hz(10));
    if bar.is_hidden() {
        return bar;
    }
    let (shown, current) = (bar.clone(), Mutex::new(None));
    job.on_progress(move |Progress { phase, done, total, .. }| {
        if rows_on_terminal && phase >= Phase::Reduce {
            return shown.finish_and_clear();
        }
        if current.lock().is_ok_and(|mut current| current.replace((phase, total)) != Some((phase, total))) {
            shown.set_style(style(phase, total.is_some()));
            shown.set_length(total.unwrap_or(u64::MAX));
            shown.reset();
        }
        shown.set_position(done);
    });
    bar
}

fn style(phase: Phase, has_total: bool) -> ProgressStyle {
    let figures = if has_total {
        "{percent:>3}% {wide_bar:.cyan} {bytes_per_sec:>12} {eta:>3} left"
    } else {
        "{bytes} {bytes_per_sec}"
    };
    let template = match phase {
        Phase::Map => format!("map    {figures}"),
        Phase::Merge => format!("merge  {figures}"),
        Phase::Reduce => format!("reduce {figures}"),
        Phase::Publish => "flushing to disk".into(),
        _ => "reading headers".into(),
    };
    ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
