//! The progress bar, which shows only on a terminal.

use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use spilljoin::{Job, Phase, Progress};

#[derive(Clone)]
pub struct Bar {
    bar: ProgressBar,
    /// Whether the rows go to the terminal too, so that the bar must be gone before they come.
    shares_terminal: bool,
}

impl Bar {
    pub fn new(job: &Job) -> Option<Bar> {
        let shares_terminal =
            job.output.as_ref().is_some_and(|path| path == "-") && std::io::stdout().is_terminal();
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr_with_hz(10));
        (!bar.is_hidden()).then_some(Bar { bar, shares_terminal })
    }

    /// Shows `progress`, which `begins` a phase or goes on with one.
    pub fn show(&self, Progress { phase, done, total, .. }: Progress, begins: bool) {
        if self.shares_terminal && phase >= Phase::Reduce {
            return self.clear();
        }
        if begins {
            self.bar.set_style(style(phase, total.is_some()));
            self.bar.update(|state| {
                state.set_pos(0);
                state.set_len(total.unwrap_or(u64::MAX));
            });
            self.bar.reset();
        }
        self.bar.set_position(done);
    }

    pub fn clear(&self) {
        if !self.bar.is_finished() {
            self.bar.finish_and_clear();
        }
    }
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
