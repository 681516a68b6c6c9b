//! The sum of what a device's launches have cost.

use std::collections::VecDeque;
use std::env;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use vc4_core::binary;

use super::Device;
use crate::gpu::lock;
use crate::ledger::Ledger;
use crate::profile::Subject;
use crate::{Job, Modelled, Result, Stats};

/// A part keeps its program alive, so past this many parts those of dropped programs become one.
const MOST_PARTS: usize = 32;

pub(super) struct Totals {
    /// Whether `VC4_PROFILE` asks for each launch's profile.
    prints: bool,
    sums: Mutex<Sums>,
}

#[derive(Default)]
struct Sums {
    /// The launches that may not be over, oldest first.
    open: VecDeque<Arc<Ledger>>,
    /// See [`Subject::Parts`].
    parts: Vec<Stats>,
    /// When the last launch in `parts` was seen to be over.
    counted_until: Option<Instant>,
}

impl Totals {
    pub fn new() -> Arc<Self> {
        let prints =
            env::var_os("VC4_PROFILE").is_some_and(|value| !value.is_empty() && value != "0");
        Arc::new(Self { prints, sums: Mutex::default() })
    }
}

impl Sums {
    fn close_finished(&mut self) {
        while let Some(ledger) = self.open.pop_front_if(|ledger| ledger.is_over()) {
            let mut stats = ledger.stats();
            // The time in which queued launches overlap counts once.
            let ended = Some(ledger.started() + stats.elapsed);
            let overlap =
                self.counted_until.map(|until| until.saturating_duration_since(ledger.started()));
            stats.elapsed = stats.elapsed.saturating_sub(overlap.unwrap_or_default());
            self.counted_until = self.counted_until.max(ended);
            match self.parts.iter_mut().find(|part| part.subject.is_like(&stats.subject)) {
                Some(part) => part.add(&stats, Some(0)),
                None => {
                    self.let_go_of_a_dropped_program();
                    self.parts.push(stats);
                }
            }
        }
    }

    fn let_go_of_a_dropped_program(&mut self) {
        fn program(part: &Stats) -> Option<&Arc<binary::Program>> {
            if let Subject::Kernel(launches) = &part.subject {
                Some(&launches.program)
            } else {
                None
            }
        }
        if self.parts.len() < MOST_PARTS {
            return;
        }
        let is_dropped = |own: &Arc<_>| {
            let holders = self.parts.iter().filter_map(program).filter(|it| Arc::ptr_eq(it, own));
            holders.count() == Arc::strong_count(own)
        };
        let Some(oldest) = self.parts.iter().position(|part| program(part).is_some_and(is_dropped))
        else {
            return;
        };
        let mut sum = Stats { subject: Subject::Dropped, ..Stats::default() };
        sum.add(&self.parts.remove(oldest), None);
        match self.parts.iter_mut().find(|part| part.subject == Subject::Dropped) {
            Some(part) => part.add(&sum, None),
            None => self.parts.push(sum),
        }
    }
}

impl Device {
    /// Waits for every launch, copy and fill so far, and gives the sum of what they cost.
    ///
    /// Those that failed are counted too. Its [`profile`](Stats::profile) has a part for each kernel.
    ///
    /// # Errors
    ///
    /// If the GPU does not answer.
    pub fn stats(&self) -> Result<Stats> {
        let last = lock(&self.totals.sums).open.iter().map(|ledger| ledger.last_seqno()).max();
        self.gpu.wait(last.unwrap_or(0))?;
        let mut sums = lock(&self.totals.sums);
        sums.close_finished();
        let mut total =
            Stats { modelled: self.is_emulated().then(Modelled::default), ..Stats::default() };
        for part in &sums.parts {
            total.add(part, None);
            total.static_instructions += part.static_instructions;
        }
        Ok(Stats { subject: Subject::Parts(sums.parts.clone()), ..total })
    }

    /// Does the work of a launch, and counts it even if it fails half-way.
    pub(crate) fn account(
        &self,
        subject: Subject,
        work: impl FnOnce(&Arc<Ledger>) -> Result<()>,
    ) -> Result<Job> {
        let ledger = Ledger::new(self.is_emulated());
        ledger.update(|stats| stats.subject = subject);
        let outcome = work(&ledger);
        if outcome.is_ok() || ledger.did_work() {
            // A failure to wait comes again when the results are asked for.
            if self.totals.prints && self.gpu.wait(ledger.last_seqno()).is_ok() {
                _ = io::stderr().write_all(ledger.stats().profile().to_string().as_bytes());
            }
            let mut sums = lock(&self.totals.sums);
            sums.open.push_back(ledger.clone());
            sums.close_finished();
        }
        outcome.map(|()| Job::new(self.gpu.clone(), ledger))
    }
}
