//! The jobs that are in flight, and the verdict on each as it leaves.
//!
//! Linux resets a GPU that seems stuck, and then reports the job as finished. So every job carries
//! a perfmon, and one that may have run long enough to be reset must show all its quads there.
//! Jobs leave in order, and each hands a failure on from its inputs to its output.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::bo::Node;
use super::frame::Frame;
use crate::driver::{PerfmonId, Submit};
use crate::gpu::history::SharedHistory;
use crate::gpu::{Failure, lock};
use crate::job::Ledger;
use crate::{Counters, Error, ErrorKind, Result};

/// A program that never waits is held back here, so that the queue cannot use up memory.
const MAX_IN_FLIGHT: usize = 64;

/// No version of Linux resets the GPU sooner than this.
const EARLIEST_RESET: Duration = Duration::from_millis(200);

/// Longer than the largest frame can take without a reset. Only a hung binner gets here.
const JOB_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Queue {
    node: Arc<Node>,
    jobs: Mutex<VecDeque<InFlight>>,
}

struct InFlight {
    seqno: u64,
    perfmon: Perfmon,
    submitted: Instant,
    /// An emulated GPU does not keep the host's time.
    emulated: bool,
    quads: u64,
    writes_every_pixel: bool,
    inputs: Vec<SharedHistory>,
    output: SharedHistory,
    ledger: Arc<Ledger>,
}

impl Queue {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, jobs: Mutex::default() }
    }

    pub fn submit(&self, ledger: &Arc<Ledger>, frame: &Frame<'_>, mut job: Submit) -> Result<()> {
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
            self.node.driver.submit(&job).map_err(|error| Error::driver("submit a job", error))?;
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
            quads: frame.window.quads(),
            writes_every_pixel: frame.writes_every_pixel,
            inputs,
            output: frame.output.history.clone(),
            ledger: ledger.clone(),
        });
        Ok(())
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
                job.conclude()?;
                jobs.pop_front();
            }
        }
    }
}

impl InFlight {
    fn conclude(&self) -> Result<()> {
        let counters = self.perfmon.read()?;
        // A launch into a spoilt buffer is a retry if the user had seen the error, and starts afresh.
        lock(&self.output).failure.take_if(|failure| failure.was_known(self.submitted));
        let inherited =
            self.inputs.iter().chain([&self.output]).find_map(|used| lock(used).failure.clone());
        let failure =
            inherited.or_else(|| self.was_reset(&counters).then(|| Failure::new(reset())));
        lock(&self.output).failure.clone_from(&failure);
        self.ledger.pass_ended(counters, failure);
        Ok(())
    }

    fn was_reset(&self, counters: &Counters) -> bool {
        let had_time = self.emulated || self.submitted.elapsed() >= EARLIEST_RESET;
        let done = if self.writes_every_pixel {
            counters.quads_written
        } else {
            counters.quads_rasterised
        };
        had_time && done < self.quads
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
