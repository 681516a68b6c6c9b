//! How far a launch has got, for the `vc4` command's progress bar.
//!
//! A launch runs on its caller's thread, and so does the emulator. Each layer marks which [`part`] of
//! its work it is in (a pass, a frame of that pass, a tile of that frame), and the parts nest.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Duration;

/// News of a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// The share that is done, from 0 to 1. For a real GPU on `drm`, the share that is queued.
    Done(f64),
    /// The emulator has modelled this much more time. It cannot tell how much is left.
    Modelled(Duration),
}

type Watcher = Box<dyn Fn(Progress)>;

thread_local! {
    static WATCHER: RefCell<Option<Watcher>> = const { RefCell::new(None) };
    /// Where the innermost part starts and ends, as shares of the launch.
    static CURRENT: Cell<[f64; 2]> = const { Cell::new([0.0, 1.0]) };
}

/// Runs `launch`, and gives `report` news of it from time to time.
pub fn watch_progress<R>(report: impl Fn(Progress) + 'static, launch: impl FnOnce() -> R) -> R {
    WATCHER.set(Some(Box::new(report)));
    let result = launch();
    WATCHER.set(None);
    result
}

pub(crate) fn tell(news: Progress) {
    WATCHER.with_borrow(|report| report.iter().for_each(|report| report(news)));
}

/// Until the result is dropped, the work at hand is `part` of `whole`, which is the enclosing part.
pub(crate) fn part(part: Range<i64>, whole: Range<i64>) -> PartGuard {
    let enclosing @ [start, end] = CURRENT.get();
    let scale = (end - start) / (whole.end - whole.start).max(1) as f64;
    CURRENT.set([part.start, part.end].map(|at| start + (at - whole.start) as f64 * scale));
    PartGuard { enclosing }
}

#[must_use]
pub(crate) struct PartGuard {
    enclosing: [f64; 2],
}

impl Drop for PartGuard {
    fn drop(&mut self) {
        let [_, end] = CURRENT.replace(self.enclosing);
        tell(Progress::Done(end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_nest() {
        let (sender, receiver) = std::sync::mpsc::channel();
        let launch = || {
            for pass in 0..2 {
                let _pass = part(pass..pass + 1, 0..2);
                drop(part(10..11, 10..14));
            }
        };
        watch_progress(move |share| sender.send(share).unwrap(), launch);
        assert_eq!(Vec::from_iter(receiver), [0.125, 0.5, 0.625, 1.0].map(Progress::Done));
    }
}
