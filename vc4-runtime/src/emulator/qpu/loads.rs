//! The two cached ways to read memory: the uniform stream and the TMUs' gathers.

use std::collections::VecDeque;

use vc4_core::isa::check::Rule;
use vc4_core::isa::{LANES, START_UP_SLOTS, TMU_QUEUE_DEPTH};

use super::ActiveThread;
use super::registers::{Lanes, Poison, Reg, mask};
use crate::emulator::chip::SharedUnits;
use crate::emulator::fault::{Fallible, Fault, PoisonOrigin};
use crate::emulator::memory::LINE_BYTES;
use crate::emulator::timing::parameters::{TMU_LATENCY, TMU_MISS_OCCUPANCY, TMU_OCCUPANCY};
use crate::emulator::timing::{CacheClient, CacheLookup, Clock};
use crate::emulator::{QPUS_PER_SLICE, Strictness};

/// A QPU fetches two uniforms ahead.
const PREFETCH_BYTES: u32 = 8;

/// Looks a line up for its timing, and notes that it may be cached from now on.
#[inline]
fn fetch(
    shared: &mut SharedUnits,
    qpu: usize,
    reader: CacheClient,
    address: u32,
    now: Clock,
) -> CacheLookup {
    let lookup = shared.caches.read(qpu / QPUS_PER_SLICE, reader, address, now);
    // Only others' code may count on a line having been evicted.
    shared
        .memory
        .note_fetch(address, lookup.missed_l2 && shared.strictness == Strictness::Unstarred);
    lookup
}

#[derive(Default)]
pub(super) struct UniformStream {
    address: u32,
    /// When the current line and the next arrive, by the low bit of their numbers.
    ready: [Clock; 2],
}

impl UniformStream {
    pub fn restart(&mut self, address: u32, shared: &mut SharedUnits, qpu: usize, now: Clock) {
        self.address = address & !3;
        self.fetch(self.address, shared, qpu, now);
        if self.address % LINE_BYTES > LINE_BYTES - PREFETCH_BYTES {
            self.fetch(self.address.wrapping_add(PREFETCH_BYTES), shared, qpu, now);
        }
    }

    fn fetch(&mut self, address: u32, shared: &mut SharedUnits, qpu: usize, now: Clock) {
        self.ready[(address / LINE_BYTES % 2) as usize] =
            fetch(shared, qpu, CacheClient::Uniforms, address, now).ready;
    }
}

/// One thread's outstanding lookups.
#[derive(Default)]
pub(super) struct TmuQueue {
    requests: [VecDeque<PendingLookup>; 2],
    used: bool,
    noswap: bool,
}

struct PendingLookup {
    addresses: Lanes,
    poison: Option<Box<Poison>>,
    ready: Clock,
    /// The thread has switched since it asked.
    switched: bool,
    /// It found no room, and gives junk. That is no trap, because the runtime probes for it.
    lost: bool,
}

impl TmuQueue {
    pub fn reset(&mut self) {
        self.requests.iter_mut().for_each(VecDeque::clear);
        (self.used, self.noswap) = (false, false);
    }

    pub fn set_noswap(&mut self, noswap: bool, strictness: Strictness) -> Fallible {
        if self.used && strictness == Strictness::All {
            return Err(Fault::rule(Rule::TmuNoSwap, "TMU_NOSWAP is written after a TMU was used"));
        }
        self.noswap = noswap;
        Ok(())
    }

    pub fn check_empty(&self) -> Fallible {
        match self.requests.iter().position(|requests| !requests.is_empty()) {
            Some(tmu) => Err(Fault::rule(
                Rule::TmuBalance,
                format!("a lookup on TMU {tmu} is never collected"),
            )),
            None => Ok(()),
        }
    }

    /// The two threads share one queue, so each must empty it before the other's next turn.
    pub fn note_switch(&mut self) -> Fallible {
        for request in self.requests.iter_mut().flatten() {
            if std::mem::replace(&mut request.switched, true) {
                let message = "a lookup from before the previous thread switch was not collected";
                return Err(Fault::rule(Rule::LoadsAcrossSwitch, message));
            }
        }
        Ok(())
    }
}

impl ActiveThread<'_> {
    #[inline]
    pub(super) fn read_uniform(&mut self, port: Reg) -> Fallible {
        let address = self.thread.uniforms.address;
        let ready = self.thread.uniforms.ready[(address / LINE_BYTES % 2) as usize];
        self.stall(ready, |stalls| &mut stalls.uniforms);
        let (word, stale) = self.shared.memory.read_cached(address, "a uniform read")?;
        self.thread.registers.set(port, [word; LANES]);
        if stale != 0 {
            let poison = Poison { bits: [stale; LANES], origin: PoisonOrigin::Stale { address } };
            self.thread.registers.set_poison(port, &poison);
        }
        self.thread.uniforms.address = address.wrapping_add(4);
        let ahead = address.wrapping_add(PREFETCH_BYTES);
        if ahead.is_multiple_of(LINE_BYTES) {
            self.thread.uniforms.fetch(ahead, self.shared, self.qpu, self.clock);
        }
        Ok(())
    }

    pub(super) fn request(&mut self, tmu: usize, source: Reg) -> Fallible {
        if self.thread.issued < START_UP_SLOTS
            && self.shared.strictness.enforces(Rule::EarlyTmuWrite)
        {
            return Err(Fault::broken(Rule::EarlyTmuWrite));
        }
        let (queue, registers) = (&mut self.thread.tmus, &self.thread.registers);
        let threaded = self.thread.task.is_threaded();
        let depth = TMU_QUEUE_DEPTH / if threaded { 2 } else { 1 };
        if queue.requests[tmu].len() == depth {
            let message = format!("{depth} lookups are outstanding on TMU {tmu} already");
            return Err(Fault::rule(Rule::TmuQueueDepth, message));
        }
        let outstanding: usize = queue.requests.iter().map(VecDeque::len).sum();
        let lost = threaded && self.shared.tmus_share_a_queue && outstanding >= depth;
        let swapped = !queue.noswap && self.qpu % QPUS_PER_SLICE >= 2;
        let (slice, unit) = (self.qpu / QPUS_PER_SLICE, tmu ^ usize::from(swapped));
        let addresses = registers[source];
        let begin = self.clock.max(self.shared.tmu_free[slice][unit]);
        let (mut ready, mut missing, mut line) = (begin, 0, None);
        for address in addresses {
            if line.replace(address / LINE_BYTES) != Some(address / LINE_BYTES) {
                self.shared.memory.word(address, "a TMU read")?;
                let lookup =
                    fetch(self.shared, self.qpu, CacheClient::Tmu(unit), address, begin + missing);
                ready = ready.max(lookup.ready);
                missing += if lookup.missed_slice { TMU_MISS_OCCUPANCY } else { 0 };
            }
        }
        let occupancy = TMU_OCCUPANCY.max(missing);
        self.shared.tmu_free[slice][unit] = begin + occupancy;
        self.shared.stats.busy.tmus += occupancy;
        self.shared.counters.tmu_requests += LANES as u64;
        let poison = registers.is_suspect(source).then(|| Box::new(*registers.poison(source)));
        queue.used = true;
        queue.requests[tmu].push_back(PendingLookup {
            addresses,
            poison,
            ready: ready + TMU_LATENCY,
            switched: false,
            lost,
        });
        Ok(())
    }

    /// Memory is read now, not at the request, so that a store in between makes the result stale.
    pub(super) fn collect(&mut self, tmu: usize) -> Fallible {
        let Some(request) = self.thread.tmus.requests[tmu].pop_front() else {
            return Err(Fault::rule(
                Rule::TmuBalance,
                format!("no lookup is outstanding on TMU {tmu}"),
            ));
        };
        // The two threads share the queue, so the result at its head may be the other's.
        if self.thread.task.is_threaded() && !request.switched {
            return Err(Fault::broken(Rule::SwitchBeforeLoad));
        }
        self.stall(request.ready, |stalls| &mut stalls.tmu);
        let mut poison = request.poison.map_or(Poison::NONE, |poison| Poison {
            bits: poison.bits.map(|bits| mask(bits >> 2 != 0)),
            ..*poison
        });
        let registers = &mut self.thread.registers;
        for (lane, address) in request.addresses.into_iter().enumerate() {
            let (word, stale) = self.shared.memory.read_cached(address, "a TMU read")?;
            registers[Reg::R4][lane] = if request.lost { !word } else { word };
            if stale != 0 {
                poison.bits[lane] |= stale;
                poison.origin = PoisonOrigin::Stale { address };
            }
        }
        registers.set_poison(Reg::R4, &poison);
        Ok(())
    }
}
