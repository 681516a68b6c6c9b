//! The firmware's side of the mailbox: memory, and launches of up to twelve user programs.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::chip::{Chip, RunEnd};
use super::fault::{Fault, TrapKind};
use super::timing::parameters::{MAILBOX_LAUNCH, MAILBOX_LIMIT, MILLISECOND};
use super::{Options, QPUS, Start};
use crate::driver::{DriverError, DriverResult, Errno, Execute, GpuMemory, MailboxDriver};
use crate::stats::Modelled;

/// The cache alias of memory on a Pi 1 or Zero, and on later boards.
const ALIASES: [u32; 2] = [0x4000_0000, 0xc000_0000];

/// An emulated firmware, with a GPU of its own.
pub struct Mailbox {
    options: Options,
    state: Mutex<MailboxState>,
}

struct MailboxState {
    chip: Chip,
    enabled: bool,
    /// The address of each allocation, by its handle.
    allocations: BTreeMap<u32, u32>,
    last_handle: u32,
}

impl Mailbox {
    /// An emulator that behaves as `options` say.
    pub fn new(options: Options) -> Self {
        let state = MailboxState {
            chip: Chip::new(options),
            enabled: false,
            allocations: BTreeMap::new(),
            last_handle: 0,
        };
        Self { options, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, MailboxState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MailboxDriver for Mailbox {
    fn enable_qpus(&self, on: bool) -> DriverResult<()> {
        self.state().enabled = on;
        Ok(())
    }

    fn allocate(&self, bytes: u32) -> DriverResult<GpuMemory> {
        if bytes == 0 {
            return Err(DriverError::invalid("an allocation cannot be empty"));
        }
        let state = &mut *self.state();
        let whole_pages =
            bytes.checked_next_multiple_of(crate::driver::PAGE_BYTES as u32).ok_or(Errno::NOMEM)?;
        let (address, mapping) = state.chip.shared.memory.allocate(whole_pages)?;
        state.chip.shared.memory.watch(address);
        state.last_handle += 1;
        state.allocations.insert(state.last_handle, address);
        let bus_address = address | ALIASES[(self.options.seed % 2) as usize];
        Ok(GpuMemory { handle: state.last_handle, bus_address, mapping })
    }

    fn release(&self, handle: u32) -> DriverResult<()> {
        let state = &mut *self.state();
        let address = state
            .allocations
            .remove(&handle)
            .ok_or_else(|| DriverError::invalid("no such allocation"))?;
        state.chip.shared.memory.free(address);
        Ok(())
    }

    fn execute(&self, message: Execute) -> DriverResult<Option<Modelled>> {
        let MailboxState { chip, enabled, .. } = &mut *self.state();
        if !*enabled {
            return Err(DriverError::invalid("the QPUs are not enabled"));
        } else if !(1..=QPUS as u32).contains(&message.programs) {
            return Err(DriverError::invalid("a launch has 1 to 12 programs"));
        }
        let word = |index: u32| -> DriverResult<u32> {
            let address = message.control.wrapping_add(4 * index);
            Ok(chip.shared.memory.word(address, "the list of programs")?.load(Relaxed))
        };
        let starts = (0..message.programs)
            .map(|program| {
                Start { uniforms: word(2 * program)?, code: word(2 * program + 1)? }.check_aligned()
            })
            .collect::<Result<Vec<_>, _>>()?;
        if !message.skip_flush {
            chip.clear_caches();
        }
        let limit =
            self.options.limit_or(MAILBOX_LIMIT).min(u64::from(message.timeout_ms) * MILLISECOND);
        let began = chip.now;
        let outcome = chip.launch(&starts, limit);
        let (stats, _) = chip.take_stats(began, MAILBOX_LAUNCH);
        if outcome? == RunEnd::OutOfTime {
            let detail = format!(
                "a program was still running after {} ms of modelled time",
                limit / MILLISECOND
            );
            return Err(DriverError::refused(Errno::TIMEDOUT, detail));
        } else if chip.shared.interrupt.is_none() {
            let message = "no program interrupted the host, so the firmware would time out";
            return Err(Fault::new(TrapKind::Completion, message).into());
        }
        Ok(Some(stats))
    }
}
