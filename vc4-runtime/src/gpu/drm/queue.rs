//! The jobs that are in flight, and the verdict on each as it leaves.
//!
//! Every job carries a perfmon, by which `resets` tells whether it really finished.
//! Jobs leave in order, and each hands a failure on from its inputs to its output.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::bo::Node;
use super::frame::Frame;
use super::resets::{EARLIEST_RESET, QuadCounter, Quads};
use crate::driver::{PerfmonId, Submit};
use crate::gpu::history::SharedHistory;
use crate::gpu::{Failure, lock};
use crate::ledger::Ledger;
use crate::{Counters, Error, ErrorKind, Result};

/// A program that never waits is held back here, so that the queue cannot use up memory.
const MAX_IN_FLIGHT: usize = 64;

/// Longer than the largest frame can take without a reset: 256 tiles of 300 ms.
const JOB_TIMEOUT: Duration = Duration::from_secs(90);

/// How long to pause before each new look at counters that fall short. Linux calls a job finished
/// just before it saves them.
const COUNTER_PAUSES_MS: [u64; 2] = [1, 10];

pub(super) struct Queue {
    node: Arc<Node>,
    jobs: Mutex<VecDeque<InFlight>>,
    /// Of the quads rasterised, and of those written.
    counters: Mutex<[QuadCounter; 2]>,
}

struct InFlight {
    seqno: u64,
    perfmon: Perfmon,
    submitted: Instant,
    /// An emulated GPU does not keep the host's time.
    emulated: bool,
    quads: Quads,
    writes_every_pixel: bool,
    inputs: Vec<SharedHistory>,
    output: SharedHistory,
    ledger: Arc<Ledger>,
}

impl Queue {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, jobs: Mutex::default(), counters: Mutex::default() }
    }

    pub fn submit(&self, ledger: &Arc<Ledger>, frame: &Frame<'_>, job: &mut Submit) -> Result<()> {
        let overflow = lock(&self.jobs).iter().nth_back(MAX_IN_FLIGHT - 1).map(|job| job.seqno);
        if let Some(seqno) = overflow {
            self.wait(seqno)?;
        }
        let perfmon = Perfmon::new(&self.node)?;
        job.perfmon = Some(perfmon.id);

        // Held across the submission, so that this queue has the same order as Linux's.
        let mut jobs = lock(&self.jobs);
        let now = Instant::now();
        let taken =
            self.node.driver.submit(job).map_err(|error| Error::driver("submit a job", error))?;
        ledger.pass_started(taken.seqno, taken.modelled.as_ref(), frame.first_instruction);

        let inputs: Vec<_> = frame.loads.iter().map(|load| load.history.clone()).collect();
        for input in &inputs {
            lock(input).last_use = taken.seqno;
        }
        let mut output = lock(&frame.output.history);
        (output.last_use, output.last_write) = (taken.seqno, taken.seqno);
        jobs.push_back(InFlight {
            seqno: taken.seqno,
            perfmon,
            submitted: now,
            emulated: taken.modelled.is_some(),
            quads: Quads::of(frame.window, [frame.width, frame.height]),
            writes_every_pixel: frame.writes_every_pixel,
            inputs,
            output: frame.output.history.clone(),
            ledger: ledger.clone(),
        });
        Ok(())
    }

    /// Waits for all the jobs that are queued now.
    pub fn drain(&self) -> Result<()> {
        let newest = lock(&self.jobs).back().map_or(0, |job| job.seqno);
        self.wait(newest)
    }

    /// Waits for the jobs up to `seqno`, one by one. After an error the rest stay in the queue.
    pub fn wait(&self, seqno: u64) -> Result<()> {
        loop {
            let oldest = lock(&self.jobs).front().map(|job| job.seqno);
            let Some(oldest) = oldest.filter(|&oldest| oldest <= seqno) else { return Ok(()) };
            self.node
                .driver
                .wait_seqno(oldest, JOB_TIMEOUT)
                .map_err(|error| Error::driver("wait for the GPU", error))?;

            let mut jobs = lock(&self.jobs);
            // Another thread may have seen it off meanwhile.
            if let Some(job) = jobs.front().filter(|job| job.seqno == oldest) {
                job.conclude(&mut lock(&self.counters)[usize::from(job.writes_every_pixel)])?;
                jobs.pop_front();
            }
        }
    }
}

impl InFlight {
    fn conclude(&self, counter: &mut QuadCounter) -> Result<()> {
        let (counters, was_reset) = self.judge(counter)?;
        // A launch into a spoilt buffer is a retry if the user had seen the error, and starts afresh.
        lock(&self.output).failure.take_if(|failure| failure.was_known(self.submitted));
        let inherited =
            self.inputs.iter().chain([&self.output]).find_map(|used| lock(used).failure.clone());
        let failure = inherited.or_else(|| was_reset.then(|| Failure::new(reset())));
        lock(&self.output).failure.clone_from(&failure);
        self.ledger.pass_ended(counters, failure);
        Ok(())
    }

    /// The job's counters, and whether it was reset.
    fn judge(&self, counter: &mut QuadCounter) -> Result<(Counters, bool)> {
        let had_time = self.emulated || self.submitted.elapsed() >= EARLIEST_RESET;
        let count = |counters: &Counters| match self.writes_every_pixel {
            true => counters.quads_written,
            false => counters.quads_rasterised,
        };
        let mut counters = self.perfmon.read()?;
        for pause in COUNTER_PAUSES_MS {
            if counter.falls_short(count(&counters), self.quads) {
                std::thread::sleep(Duration::from_millis(pause));
                counters = self.perfmon.read()?;
            }
        }
        if !had_time {
            counter.learn(count(&counters), self.quads);
        }
        Ok((counters, had_time && counter.falls_short(count(&counters), self.quads)))
    }
}

fn reset() -> Error {
    Error::new(
        ErrorKind::Reset,
        "Linux reset the GPU during a launch, so its results, and all that was computed from \
         them, are incomplete; a work-item that runs too long causes this",
    )
}

/// The counters of one job.
struct Perfmon {
    node: Arc<Node>,
    id: PerfmonId,
}

impl Perfmon {
    fn new(node: &Arc<Node>) -> Result<Self> {
        let id = node
            .driver
            .create_perfmon(&Counters::EVENTS)
            .map_err(|error| Error::driver("set up the GPU's counters", error))?;
        Ok(Self { node: node.clone(), id })
    }

    fn read(&self) -> Result<Counters> {
        let mut values = [0; 16];
        self.node
            .driver
            .perfmon_values(self.id, &mut values)
            .map_err(|error| Error::driver("read the GPU's counters", error))?;
        Ok(Counters::from_values(&values))
    }
}

impl Drop for Perfmon {
    fn drop(&mut self) {
        if let Err(error) = self.node.driver.destroy_perfmon(self.id) {
            log::warn!("cannot destroy a perfmon: {error}");
        }
    }
}
