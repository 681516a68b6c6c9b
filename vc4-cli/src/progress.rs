//! Progress bars. They show only when standard error is a terminal, and leave nothing behind.

use std::cell::Cell;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use vc4_runtime::__private::{Progress, watch_progress};

const STEPS: u64 = 1000;
const TICK: Duration = Duration::from_millis(200);

/// Shows how much of a launch of `kernel` is done, while `launch` makes it and waits for it.
pub fn of_launch<R>(kernel: &str, launch: impl FnOnce() -> R) -> R {
    show("running `{prefix}` {bar:30} {percent:>3}% {elapsed} {msg}", kernel, launch)
}

/// Shows the time that `run` has modelled. How long raw programs will take is unknown.
pub fn of_programs<R>(run: impl FnOnce() -> R) -> R {
    show("emulating {spinner} {elapsed} {msg}", "", run)
}

fn show<R>(template: &str, prefix: &str, work: impl FnOnce() -> R) -> R {
    let bar = ProgressBar::new(STEPS)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_prefix(prefix.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    let modelled = Cell::new(Duration::ZERO);
    let update = move |news| match news {
        Progress::Done(share) => bar.set_position((share * STEPS as f64) as u64),
        Progress::Modelled(more) => {
            modelled.update(|so_far| so_far + more);
            bar.set_message(format!("({} ms modelled)", modelled.get().as_millis()));
        }
    };
    watch_progress(update, work)
}
