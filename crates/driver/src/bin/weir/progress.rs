//! A progress bar that appears only on long builds at a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use weir_driver::Session;

const PATIENCE: Duration = Duration::from_millis(500);

/// Dropping it erases the bar.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn show(session: &mut Session, input: &str) -> Option<Self> {
        // The jobs of a parallel make would draw over each other.
        if !std::io::stderr().is_terminal() || crate::jobs::has_jobserver() {
            return None;
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%").expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style).with_message(input.to_owned());
        let shown = bar.clone();
        let appeared = std::sync::Once::new();
        session.on_progress(move |done, total| {
            if shown.elapsed() > PATIENCE {
                shown.set_length(total as u64);
                appeared.call_once(|| shown.set_draw_target(ProgressDrawTarget::stderr()));
                shown.set_position(done as u64);
            }
        });
        Some(Self(bar))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
