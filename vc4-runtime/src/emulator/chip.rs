//! The 3D block: hands programs to free QPUs, and always runs the QPU whose clock is earliest.

use std::mem::take;
use std::time::Duration;

use vc4_core::isa::check::Rule;

use super::fault::{Fallible, Fault, TrapKind};
use super::memory::BusMemory;
use super::qpu::{DecodedCode, Pause, Task, Thread};
use super::random::Random;
use super::sync::{Synchronisation, VectorClock};
use super::tile::TileBuffer;
use super::timing::parameters::{MILLISECOND, PROGRAM_INTERVAL, SLOT, THREAD_START};
use super::timing::{Clock, Hierarchy};
use super::vpm::{Direction, Engine, Vpm};
use super::{Options, QPUS, SLICES, Start, Strictness};
use crate::progress::{self, Progress};
use crate::stats::{Counters, InstructionCost, Modelled};

/// The wake time of a QPU that is blocked or has nothing to do.
const NEVER: Clock = Clock::MAX >> 5;

pub(super) struct Chip {
    pub shared: SharedUnits,
    pub random: Random,
    /// The moment by which all work so far is over. It never runs backwards.
    pub now: Clock,
    /// The time up to which progress has been reported.
    reported: Clock,
    code: DecodedCode,
    /// In the order in which they get work.
    qpus: Vec<Qpu>,
}

/// All that a running instruction can reach beyond its own thread.
pub(super) struct SharedUnits {
    pub strictness: Strictness,
    pub memory: BusMemory,
    pub caches: Hierarchy,
    pub vpm: Vpm,
    pub engines: [Engine; 2],
    pub sync: Synchronisation,
    pub tile: TileBuffer,
    /// When each slice's TMUs and SFU can take another request.
    pub tmu_free: [[Clock; 2]; SLICES],
    pub sfu_free: [Clock; SLICES],
    /// Whether a threaded shader's share of a TMU's queue is its share of both TMUs together.
    pub tmus_share_a_queue: bool,
    /// Whether a fragment shader's rotations never stay within quads.
    pub shaders_turn_whole: bool,
    /// What the first QPU to interrupt the host knew to be over.
    pub interrupt: Option<VectorClock>,
    /// Something has happened that a blocked QPU may be waiting for.
    pub signalled: bool,
    pub stats: Modelled,
    pub counters: Counters,
    /// The cost of instructions that have no place in `stats.profile`.
    pub unlisted: InstructionCost,
}

struct Qpu {
    number: usize,
    clock: Clock,
    /// The first runs; the second is the other half of a threaded pair.
    threads: [Box<Thread>; 2],
    blocked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RunEnd {
    Finished,
    OutOfTime,
}

impl Chip {
    pub fn new(options: Options) -> Self {
        let mut random = Random::new(options.seed);
        let junk = u64::from(random.word()) << 32 | u64::from(random.word());
        let mut qpus: Vec<_> = (0..QPUS)
            .rev()
            .map(|number| {
                let threads = [(); 2].map(|()| Box::new(Thread::new(&mut random, junk)));
                Qpu { number, clock: 0, threads, blocked: false }
            })
            .collect();
        if options.seed != 0 {
            random.shuffle(&mut qpus);
        }
        let shared = SharedUnits {
            strictness: options.strictness,
            memory: BusMemory::new(),
            caches: Hierarchy::new(),
            vpm: Vpm::new(options.strictness, &mut random),
            engines: Default::default(),
            sync: Synchronisation::default(),
            tile: TileBuffer::new(&mut random, options.seed % 9 == 2),
            tmu_free: Default::default(),
            sfu_free: Default::default(),
            tmus_share_a_queue: options.seed % 5 == 1,
            shaders_turn_whole: options.seed % 8 == 3,
            interrupt: None,
            signalled: false,
            stats: Modelled::default(),
            counters: Counters::default(),
            unlisted: InstructionCost::default(),
        };
        Self {
            shared,
            random,
            now: 0,
            reported: 0,
            code: DecodedCode::new(options.strictness),
            qpus,
        }
    }

    pub fn clear_caches(&mut self) {
        self.shared.caches.clear();
        self.shared.memory.clear_caches();
        self.code.forget_addresses();
    }

    /// Forgets who used the VPM and the DMA engines.
    pub fn reset_vpm(&mut self) {
        self.shared.vpm.reset();
        self.shared.engines = Default::default();
        self.shared.sync = Synchronisation::default();
    }

    /// Runs user programs as one launch, which must leave nothing behind.
    pub fn launch(&mut self, starts: &[Start], limit: Clock) -> Fallible<RunEnd> {
        self.reset_vpm();
        self.shared.interrupt = None;
        let queued = (0..).map(|place| place * PROGRAM_INTERVAL);
        let now = self.now;
        let tasks = starts.iter().zip(queued).map(|(start, delay)| Task::user(*start, now + delay));
        let outcome = self.run(tasks, now + limit)?;
        if outcome == RunEnd::OutOfTime || self.shared.strictness == Strictness::Unstarred {
            return Ok(outcome);
        }
        if let Some(message) = self.shared.sync.left_over() {
            return Err(Fault::rule(Rule::LocksLeft, message));
        }
        let stores = &self.shared.engines[Direction::Store as usize].waited;
        let late = self
            .shared
            .interrupt
            .and_then(|known| stores.iter().find(|wait| !known.follows(**wait)));
        match late {
            Some(wait) => Err(Fault::new(
                TrapKind::Completion,
                format!(
                    "the host was interrupted with no proof that QPU {} had finished storing",
                    wait.qpu
                ),
            )),
            None => Ok(outcome),
        }
    }

    /// Runs `tasks`, in order, on whichever QPUs are free. Unless they finish, the chip is reset.
    pub fn run(
        &mut self,
        mut tasks: impl Iterator<Item = Task>,
        deadline: Clock,
    ) -> Fallible<RunEnd> {
        let result = self.interleave(&mut tasks, deadline);
        self.now = self.qpus.iter().map(|qpu| qpu.clock).fold(self.now, Clock::max);
        if !matches!(result, Ok(RunEnd::Finished)) {
            for qpu in &mut self.qpus {
                qpu.blocked = false;
                for thread in &mut qpu.threads {
                    thread.running = false;
                }
            }
            self.clear_caches();
        }
        result
    }

    /// Runs whichever QPU is furthest behind, again and again, until all programs have ended.
    fn interleave(
        &mut self,
        tasks: &mut dyn Iterator<Item = Task>,
        deadline: Clock,
    ) -> Fallible<RunEnd> {
        let mut tasks = tasks.peekable();
        let mut wake = [self.now; QPUS];
        loop {
            let (place, time, horizon) = earliest(&wake);
            if time == NEVER {
                return self.check_none_blocked();
            } else if time > deadline {
                return Ok(RunEnd::OutOfTime);
            }
            while time >= self.reported + MILLISECOND {
                self.reported += MILLISECOND;
                progress::tell(Progress::Modelled(Duration::from_millis(1)));
            }

            // Resume this QPU, or give it the next program.

            // The earliest QPU goes on with its thread, or starts the next task.
            let qpu = &mut self.qpus[place];
            if take(&mut qpu.blocked) {
                qpu.threads[0].waited(&mut self.shared, qpu.clock, time);
            }
            if !qpu.threads[0].running {
                let Some(task) = tasks.next_if(|task| task.not_before <= time) else {
                    wake[place] = tasks.peek().map_or(NEVER, |task| task.not_before);
                    continue;
                };
                qpu.threads[0].start(task, &mut self.shared, qpu.number, time);
                qpu.clock = time + THREAD_START;
            } else {
                qpu.clock = time;
            }

            // Run it until it pauses, or another QPU is due.
            let [thread, other] = &mut qpu.threads;
            // Even a QPU that runs alone pauses for the next report.
            let horizon = horizon.min(deadline).min(self.reported + MILLISECOND);
            let pause = thread.run(
                &mut self.code,
                &mut self.shared,
                qpu.number,
                &mut qpu.clock,
                horizon,
            )?;

            // Choose which of its two threads goes on.

            // A switch lets a second threaded shader share the QPU.
            if pause == Pause::Switch && !other.running {
                let fits = |task: &Task| task.is_threaded() && task.not_before <= qpu.clock;
                if let Some(task) = tasks.next_if(fits) {
                    other.start(task, &mut self.shared, qpu.number, qpu.clock);
                }
            }
            // A thread that waits for the scoreboard may be waiting for its own partner.
            let yields = pause == Pause::Blocked && !other.is_blocked(&self.shared);
            if other.running && (yields || matches!(pause, Pause::Switch | Pause::End)) {
                std::mem::swap(thread, other);
            } else {
                qpu.blocked = pause == Pause::Blocked;
            }
            wake[place] = if qpu.blocked { NEVER } else { qpu.clock };

            // Wake the QPUs that it may have released.

            // The blocked QPUs look again at whatever they wait for.
            if take(&mut self.shared.signalled) {
                let now = qpu.clock;
                for (qpu, wake) in self.qpus.iter().zip(&mut wake).filter(|(qpu, _)| qpu.blocked) {
                    // Nothing is published on which waiter wins.
                    *wake =
                        (*wake).min(qpu.clock.max(now + self.random.below(SLOT as usize) as Clock));
                }
            }
        }
    }

    fn check_none_blocked(&self) -> Fallible<RunEnd> {
        let mut blocked = self.qpus.iter().filter(|qpu| qpu.blocked);
        let Some(first) = blocked.next() else { return Ok(RunEnd::Finished) };
        let message =
            format!("{} QPUs wait, and none is left to release them", 1 + blocked.count());
        Err(first.threads[0].locate(
            Fault::new(TrapKind::Deadlock, message),
            &self.code,
            first.number,
        ))
    }

    /// What happened since the last call, which was at `since`. `launch` is the host's part.
    pub fn take_stats(&mut self, since: Clock, launch: Clock) -> (Modelled, Counters) {
        let (mut stats, mut counters) =
            (take(&mut self.shared.stats), take(&mut self.shared.counters));
        for cost in stats.profile.iter().chain([&take(&mut self.shared.unlisted)]) {
            stats.instructions += cost.issued;
            stats.stalls += cost.stalls;
        }
        let used =
            stats.profile.iter().rposition(|cost| cost.issued != 0).map_or(0, |last| last + 1);
        stats.profile.truncate(used);
        stats.launch_cycles = launch;
        stats.cycles = self.now - since + launch;
        stats.busy.qpus = stats.instructions * SLOT;
        stats.busy.dram = self.shared.caches.take_counts(&mut counters);
        let stalled: Clock = stats.stalls.fields().map(|(_, clocks)| clocks).sum();
        counters.executing_cycles = stats.busy.qpus;
        counters.idle_cycles =
            (QPUS as Clock * (self.now - since)).saturating_sub(stats.busy.qpus + stalled);
        counters.tmu_stall_cycles = stats.stalls.tmu;
        counters.scoreboard_stall_cycles = stats.stalls.tile_buffer;
        (stats, counters)
    }
}

/// The place and time of the earliest QPU, and the time of the next. Earlier places win ties.
#[inline]
fn earliest(wake: &[Clock; QPUS]) -> (usize, Clock, Clock) {
    let (mut first, mut second) = (Clock::MAX, Clock::MAX);
    for (place, time) in wake.iter().enumerate() {
        let key = time << 4 | place as Clock;
        second = second.min(first.max(key));
        first = first.min(key);
    }
    (first as usize % 16, first >> 4, second >> 4)
}
