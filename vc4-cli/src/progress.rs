//! The progress bar. It shows only when standard error is a terminal, and leaves nothing behind.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use vc4_runtime::__private::watch_progress;

const STEPS: u64 = 1000;
const TICK: Duration = Duration::from_millis(200);

/// Shows how much of a launch of `kernel` is done, while `launch` makes it and waits for it.
pub fn of_launch<R>(kernel: &str, launch: impl FnOnce() -> R) -> R {
    let style = ProgressStyle::with_template("running `{msg}` {bar:30} {percent:>3}% {elapsed}")
        .expect("the template is valid");
    let bar = ProgressBar::new(STEPS)
        .with_style(style)
        .with_message(kernel.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    watch_progress(move |share| bar.set_position((share * STEPS as f64) as u64), launch)
}
