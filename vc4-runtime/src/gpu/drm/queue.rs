//! The jobs that are in flight, and the verdict on each as it leaves.
//!
//! Every job carries a perfmon, by which `resets` tells whether it really finished. Jobs leave in
//! order, and one that read spoilt bytes spoils those that it stores.
//!
//! Linux runs jobs in order until it resets the GPU. Then it moves the job that was next to the back
//! of its queue, which all processes share. A seqno only counts finished jobs, so after a reset a
//! wait can return before its job has run.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::bo::{Bo, DrmConnection};
use super::dump;
use super::frame::{Frame, Samples};
use super::job::{self, JobObject};
use super::perfmon::Perfmon;
use super::resets::{EARLIEST_RESET, QuadCounter, Quads};
use crate::driver::{PAGE_BYTES, Submit, Submitted};
use crate::gpu::lock;
use crate::gpu::usage::{Closing, Spoilage, TrackedBytes};
use crate::ledger::Ledger;
use crate::{Counters, Error, Result};

/// Each queued job holds one of Linux's 32 binner slots, which the desktop needs too.
const MAX_IN_FLIGHT: usize = 8;

/// Longer than the largest frame can take without a reset: 256 tiles of 300 ms.
const JOB_TIMEOUT: Duration = Duration::from_secs(90);

/// A busy desktop may never leave Linux's queue empty. But a job stays behind so many markers in a
/// row only if the GPU is reset again for each of them.
const MAX_MARKERS: usize = 4;

pub(super) struct Queue {
    connection: Arc<DrmConnection>,
    /// Where to write a copy of each job.
    dump_folder: Option<PathBuf>,
    /// Held across each submission, so that `jobs` has the same order as Linux's queue.
    state: Mutex<QueueState>,
}

#[derive(Default)]
struct QueueState {
    jobs: VecDeque<InFlight>,
    /// The seqno of the last job that this queue submitted, or 0.
    newest: u64,
    /// Whether somebody else submitted the job before that one.
    follows_foreign_job: bool,
    /// For each kind of [`Samples`], which may count differently: of the quads rasterised, and of
    /// those written.
    counters: [[QuadCounter; 2]; 2],
}

struct InFlight {
    seqno: u64,
    perfmon: Perfmon,
    submitted: Instant,
    /// An emulated GPU does not keep the host's time.
    emulated: bool,
    quads: Quads,
    samples: Samples,
    writes_every_pixel: bool,
    /// Whether a reset may have cut it short, or run it out of turn.
    met_reset: bool,
    inputs: Vec<TrackedBytes>,
    output: TrackedBytes,
    /// See [`Frame::overwrites`].
    overwrites: bool,
    ledger: Arc<Ledger>,
    /// Of its launch, if it is the last pass of one.
    closing: Option<Closing>,
}

impl Queue {
    pub fn new(connection: Arc<DrmConnection>, dump_folder: Option<PathBuf>) -> Self {
        Self { connection, dump_folder, state: Mutex::default() }
    }

    pub fn submit(
        &self,
        ledger: &Arc<Ledger>,
        frame: &Frame<'_>,
        job: &mut Submit,
        objects: &[JobObject<'_>],
    ) -> Result<()> {
        let mut state = self.make_room()?;
        let perfmon = Perfmon::new(&self.connection)?;
        job.perfmon = Some(perfmon.id);
        let submitted = Instant::now();
        let Submitted { seqno, modelled } = self.send(&mut state, job, objects)?;
        ledger.pass_started(seqno, modelled.as_ref(), frame.first_instruction);

        let mut inputs = Vec::new();
        for load in frame.loads {
            lock(&load.allocation.usage).last_use = seqno;
            inputs.push(TrackedBytes { usage: load.allocation.usage.clone(), bytes: load.range() });
        }
        let mut output = lock(&frame.output.usage);
        (output.last_use, output.last_write) = (seqno, seqno);
        state.jobs.push_back(InFlight {
            seqno,
            perfmon,
            submitted,
            emulated: modelled.is_some(),
            quads: Quads::of(frame.window, [frame.width, frame.height]),
            samples: frame.samples,
            writes_every_pixel: frame.writes_every_pixel,
            met_reset: false,
            inputs,
            output: TrackedBytes { usage: frame.output.usage.clone(), bytes: frame.stores.clone() },
            overwrites: frame.overwrites,
            ledger: ledger.clone(),
            closing: None,
        });
        Ok(())
    }

    /// Closes a launch as its last pass leaves, before any later job inherits from its outputs.
    pub fn close_in_turn(&self, closing: Closing) {
        let (mut state, last) = (lock(&self.state), closing.ledger.last_seqno());
        let Some(job) = state.jobs.iter_mut().find(|job| job.seqno == last) else {
            return closing.close();
        };
        for output in &closing.outputs {
            let mut usage = lock(&output.usage);
            (usage.last_use, usage.last_write) = (usage.last_use.max(last), last);
        }
        job.closing = Some(closing);
    }

    /// Waits for all the jobs that are queued now.
    pub fn drain(&self) -> Result<()> {
        let newest = lock(&self.state).newest;
        self.wait(newest)
    }

    /// Waits for the jobs up to `seqno`, one by one. After an error the rest stay in the queue.
    pub fn wait(&self, seqno: u64) -> Result<()> {
        loop {
            let oldest = lock(&self.state).jobs.front().map(|job| job.seqno);
            let Some(oldest) = oldest.filter(|&oldest| oldest <= seqno) else { return Ok(()) };
            self.wait_for_count(oldest)?;

            let mut state = lock(&self.state);
            // Another thread may have seen it off meanwhile.
            if state.jobs.front().is_some_and(|job| job.seqno == oldest) {
                let counters = self.judge_oldest(&mut state)?;
                state.jobs[0].conclude(counters);
                state.jobs.pop_front();
            }
        }
    }

    /// Waits until one more job may be submitted.
    fn make_room(&self) -> Result<MutexGuard<'_, QueueState>> {
        let mut state = lock(&self.state);
        while state.jobs.len() >= MAX_IN_FLIGHT {
            let oldest = state.jobs[0].seqno;
            drop(state);
            self.wait(oldest)?;
            state = lock(&self.state);
        }
        // Should the foreign job hang, our last job would run after this one, and no counter of
        // ours would show it.
        if state.follows_foreign_job && !state.jobs.is_empty() {
            self.wait_for_count(state.newest - 1)?;
        }
        Ok(state)
    }

    fn send(
        &self,
        state: &mut QueueState,
        job: &Submit,
        objects: &[JobObject<'_>],
    ) -> Result<Submitted> {
        if let Some(folder) = &self.dump_folder {
            dump::write(folder, job, objects)?;
        }
        let submitted = self
            .connection
            .driver
            .submit(job)
            .map_err(|error| Error::driver("submit a job", error))?;
        state.follows_foreign_job = submitted.seqno != state.newest + 1;
        state.newest = submitted.seqno;
        Ok(submitted)
    }

    /// Waits until Linux has finished `seqno` jobs, whichever they are.
    fn wait_for_count(&self, seqno: u64) -> Result<()> {
        let waited = self.connection.driver.wait_seqno(seqno, JOB_TIMEOUT);
        waited.map_err(|error| Error::driver("wait for the GPU", error))
    }

    /// The oldest job's counters. If they show a reset, no job in flight is trusted.
    fn judge_oldest(&self, state: &mut QueueState) -> Result<Counters> {
        let mut counters = state.jobs[0].perfmon.read()?;
        if state.jobs[0].met_reset {
            return Ok(counters);
        }
        let kind = state.jobs[0].samples as usize;
        let which = usize::from(state.jobs[0].writes_every_pixel);
        if state.jobs[0].falls_short(state.counters[kind][which], &counters) {
            // It may have yet to run. Besides, Linux calls a job finished just before it saves them.
            self.settle(state)?;
            counters = state.jobs[0].perfmon.read()?;
        }
        let job = &state.jobs[0];
        if !job.emulated && job.submitted.elapsed() < EARLIEST_RESET {
            state.counters[kind][which].learn(job.counted(&counters), job.quads);
        } else if job.falls_short(state.counters[kind][which], &counters) {
            state.jobs.iter_mut().for_each(|job| job.met_reset = true);
        }
        Ok(counters)
    }

    /// Waits until every job in flight is really over, in whatever order Linux runs them.
    ///
    /// That is so once Linux has finished as many jobs as it was given, which shows when a marker
    /// gets the very next seqno.
    fn settle(&self, state: &mut QueueState) -> Result<()> {
        self.wait_for_count(state.newest)?;
        let (page, _) = Bo::with_data(&self.connection, PAGE_BYTES as u32)
            .map_err(|error| Error::driver("allocate a page", error))?;
        let (marker, objects) = job::marker(page.handle);
        for _ in 0..MAX_MARKERS {
            self.send(state, &marker, &objects)?;
            self.wait_for_count(state.newest)?;
            if !state.follows_foreign_job {
                break;
            }
        }
        Ok(())
    }
}

impl InFlight {
    /// The count of quads that shows whether it ran to its end.
    fn counted(&self, counters: &Counters) -> u64 {
        if self.writes_every_pixel { counters.quads_written } else { counters.quads_rasterised }
    }

    fn falls_short(&self, counter: QuadCounter, counters: &Counters) -> bool {
        counter.falls_short(self.counted(counters), self.quads)
    }

    /// Records what became of its output.
    fn conclude(&mut self, counters: Counters) {
        let inherited = || self.inputs.iter().find_map(|it| lock(&it.usage).spoilage(&it.bytes));
        let spoilage = self.met_reset.then_some(Spoilage::Reset).or_else(inherited);
        let TrackedBytes { usage, bytes } = &self.output;
        if let Some(why) = &spoilage {
            lock(usage).spoil(bytes.clone(), why.clone());
        } else if self.overwrites {
            lock(usage).mend(bytes.clone());
        }
        self.ledger.pass_ended(counters, spoilage);
        self.closing.take().into_iter().for_each(Closing::close);
    }
}
