//! Deals a launch's items out to the CPU's cores.
//!
//! The caller's thread starts alone, and times the first items. Only if the rest will repay them does
//! it start more threads, so a small launch costs little more than its loop.

use std::cell::Cell;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use super::lend::lend;
use super::panics;
use crate::Result;
use crate::gpu::lock;
use crate::kernel::native::{Lent, Native, Share};
use crate::launch::Launch;

/// How long the first items are timed for.
const TRIAL: Duration = Duration::from_micros(50);
/// The least work that is worth starting a thread for.
const THREAD_WORK: Duration = Duration::from_micros(200);
/// Items may differ in their cost, so each thread takes several shares.
const SHARES_PER_THREAD: usize = 16;
/// About what an atomic costs when another core has its cache line. Quicker items gain by staying on one.
const CONTENDED_ATOMIC: Duration = Duration::from_nanos(50);

/// The index of an item that panicked, and the panic's place and message.
pub(super) type Panic = (usize, String);

/// The items that have yet to be dealt.
struct Deck<'a> {
    launch: &'a Launch<'a>,
    args: Vec<Lent<'a>>,
    next: usize,
    /// A share is a multiple of so many items.
    grain: usize,
    /// The first by index. Shares go out in order, and none after this is known.
    panic: Option<Panic>,
}

pub(super) fn run(cores: usize, launch: &Launch<'_>, native: Native) -> Result<Option<Panic>> {
    let total = launch.grid.items() as usize;
    let grain = if native.has_groups { whole_groups(launch) } else { 1 };
    let deck = Mutex::new(Deck { launch, args: lend(launch)?, next: 0, grain, panic: None });
    // Gives whether there was a share to run.
    let run_share = |items, is_alone| {
        let Some(mut share) = lock(&deck).deal(items, is_alone) else { return false };
        if let Err(message) = panics::catch(|| (native.run)(&mut share)) {
            let panic = (share.failed.get().unwrap_or(share.items.start), message);
            let first = &mut lock(&deck).panic;
            *first = first.take().into_iter().chain([panic]).min();
        }
        true
    };

    let (started, mut items) = (Instant::now(), grain);
    while cores > 1 && started.elapsed() < TRIAL && run_share(items, true) {
        items = items.saturating_mul(4);
    }
    let done = lock(&deck).next;
    let each = started.elapsed().as_secs_f64() / done.max(1) as f64;
    let threads = ((each * (total - done) as f64 / THREAD_WORK.as_secs_f64()) as usize).min(cores);
    if threads <= 1 || native.has_atomics && each < CONTENDED_ATOMIC.as_secs_f64() {
        run_share(total, true);
    } else {
        let items = (total - done).div_ceil(threads * SHARES_PER_THREAD);
        let work = || while run_share(items, false) {};
        thread::scope(|scope| {
            // If the system has no thread to spare, the others do its part.
            (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
            work();
        });
    }
    Ok(lock(&deck).panic.take())
}

/// The fewest neighbouring items that are whole groups.
fn whole_groups(launch: &Launch<'_>) -> usize {
    let outermost = launch.group.iter().rposition(|&side| side > 1).unwrap_or(0);
    (launch.grid.size[..outermost].iter().product::<u32>() * launch.group[outermost]) as usize
}

impl<'a> Deck<'a> {
    /// The next share, of about so many items.
    fn deal(&mut self, items: usize, is_alone: bool) -> Option<Share<'a>> {
        let Launch { grid, group, kernel, .. } = self.launch;
        let count = items.min(grid.items() as usize - self.next).next_multiple_of(self.grain);
        if count == 0 || self.panic.is_some() {
            return None;
        }
        let args =
            self.args.iter_mut().zip(&kernel.signature.params).map(|(arg, param)| match arg {
                Lent::Bytes(bytes) => Some(Lent::Bytes(bytes)),
                Lent::Common(bytes) => Some(Lent::Common(bytes)),
                Lent::Elements(rest) => {
                    rest.split_off_mut(..count * param.size as usize).map(Lent::Elements)
                }
            });
        let [size, offset, group] =
            [grid.size, grid.offset, *group].map(|it| it.map(|n| n as usize));
        let (args, items) = (args.collect(), self.next..self.next + count);
        self.next += count;
        Some(Share { args, items, size, offset, group, is_alone, failed: Cell::new(None) })
    }
}
