//! The mutex and the semaphores, and what they prove about the order of events.
//!
//! Races are found with vector clocks (Lamport's "happened before"), so a race traps on every
//! seed, whichever QPU happened to be first.

use vc4_core::isa::SEMAPHORES;

use super::QPUS;
use super::fault::{Fallible, Fault, TrapKind};

const SEMAPHORE_MAX: u8 = 15;

/// One access by one QPU, numbered from 1. The default is before everything.
#[derive(Clone, Copy, Default)]
pub(super) struct Event {
    pub qpu: u8,
    tick: u32,
}

impl Event {
    /// Whether the same QPU made this access later than `other`.
    pub fn is_later_than(self, other: Self) -> bool {
        self.qpu == other.qpu && self.tick > other.tick
    }
}

/// For each QPU, the last of its events that is known to be over.
#[derive(Clone, Copy, Default)]
pub(super) struct VectorClock {
    issued: [u32; QPUS],
    /// The same, counting a VPM write only once it has left its QPU's FIFO.
    drained: [u32; QPUS],
}

impl VectorClock {
    #[inline]
    pub fn follows(&self, event: Event) -> bool {
        event.tick <= self.issued[usize::from(event.qpu)]
    }

    #[inline]
    pub fn follows_drained(&self, event: Event) -> bool {
        event.tick <= self.drained[usize::from(event.qpu)]
    }

    fn learn(&mut self, other: &Self) {
        for qpu in 0..QPUS {
            self.issued[qpu] = self.issued[qpu].max(other.issued[qpu]);
            self.drained[qpu] = self.drained[qpu].max(other.drained[qpu]);
        }
    }
}

#[derive(Default)]
pub(super) struct Synchronisation {
    pub known: [VectorClock; QPUS],
    holder: Option<usize>,
    mutex: VectorClock,
    semaphores: [(u8, VectorClock); SEMAPHORES],
}

impl Synchronisation {
    /// Numbers a new access by `qpu`.
    #[inline]
    pub fn event(&mut self, qpu: usize) -> Event {
        let tick = &mut self.known[qpu].issued[qpu];
        *tick += 1;
        Event { qpu: qpu as u8, tick: *tick }
    }

    /// All that `qpu` has written has reached the VPM.
    #[inline]
    pub fn drain(&mut self, qpu: usize) {
        self.known[qpu].drained[qpu] = self.known[qpu].issued[qpu];
    }

    pub fn mutex_is_free(&self) -> bool {
        self.holder.is_none()
    }

    pub fn acquire(&mut self, qpu: usize) {
        self.holder = Some(qpu);
        self.known[qpu].learn(&self.mutex);
    }

    pub fn release(&mut self, qpu: usize) -> Fallible {
        if self.holder.take() != Some(qpu) {
            return Err(Fault::new(TrapKind::MutexNotHeld, "this QPU does not hold the mutex"));
        }
        self.mutex.learn(&self.known[qpu]);
        Ok(())
    }

    pub fn can_count(&self, semaphore: usize, down: bool) -> bool {
        self.semaphores[semaphore].0 != if down { 0 } else { SEMAPHORE_MAX }
    }

    pub fn count(&mut self, qpu: usize, semaphore: usize, down: bool) {
        let (count, knowledge) = &mut self.semaphores[semaphore];
        if down {
            *count -= 1;
            self.known[qpu].learn(knowledge);
        } else {
            *count += 1;
            knowledge.learn(&self.known[qpu]);
        }
    }

    /// Describes what a finished launch has left for the next one to trip over.
    pub fn left_over(&self) -> Option<String> {
        if let Some(qpu) = self.holder {
            return Some(format!("QPU {qpu} ended with the mutex held"));
        }
        let semaphore = self.semaphores.iter().position(|(count, _)| *count != 0)?;
        Some(format!("semaphore {semaphore} was left at {}", self.semaphores[semaphore].0))
    }
}
