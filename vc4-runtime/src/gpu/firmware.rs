//! The GPU as the firmware offers it: memory at bus addresses, and user programs run one launch at
//! a time while the caller waits.
//!
//! Nothing can stop a running QPU. So after a timeout the GPU is *lost*: it takes no more work, and
//! none of its memory is read or given back, because the QPUs may still be writing to it. That holds
//! until the process exits, when Linux frees the memory regardless.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::allocation::Backing;
use super::code_cache::CodeCache;
use super::{Allocation, Gpu, lock, until_memory_is_free};
pub(crate) use crate::driver::Start;
use crate::driver::{Errno, Execute, GpuMemory, MailboxDriver, PAGE_BYTES};
use crate::ledger::Ledger;
use crate::{Error, ErrorKind, Result};

/// The most user programs in one launch: one for each QPU.
pub(crate) const MAX_PROGRAMS: usize = vc4_core::binary::firmware::MAX_PROGRAMS as usize;

/// Just under the second after which Linux abandons a mailbox call.
const TIMEOUT_MS: u32 = 950;

/// Buffers this large pass through the system's cache, and stream from the DRAM.
const STREAMED_BYTES: usize = 128 << 10;
/// Successive pages are taken to lie in this many DRAM banks in turn.
const BANKS: usize = 8;
/// How many banks after the last streamed buffer's the next one starts.
const BANK_STEP: usize = 3;

pub(crate) struct FirmwareGpu {
    /// The bank for the next streamed buffer, modulo their number.
    streams: AtomicUsize,
    connection: Arc<MailboxConnection>,
    code: CodeCache<FirmwareMemory>,
    /// The start addresses of the current launch. Its lock keeps launches apart.
    control: Mutex<FirmwareMemory>,
}

impl FirmwareGpu {
    pub fn new(driver: Box<dyn MailboxDriver>, emulated: bool) -> Result<Arc<Self>> {
        let is_lost = if emulated { Arc::default() } else { hardware_is_lost() };
        if is_lost.load(SeqCst) {
            return Err(lost());
        }
        driver.enable_qpus(true).map_err(|error| Error::driver("enable the QPUs", error))?;
        let connection = Arc::new(MailboxConnection { driver, lost: is_lost });
        let control =
            Mutex::new(FirmwareMemory::new(&connection, MAX_PROGRAMS * size_of::<Start>())?);
        Ok(Arc::new(Self {
            streams: AtomicUsize::new(0),
            connection,
            code: CodeCache::new(),
            control,
        }))
    }

    /// Zeroed memory, padded to at least one whole page.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let block = if bytes < STREAMED_BYTES {
            FirmwareMemory::new(&self.connection, bytes)?
        } else {
            // Large allocations are aligned alike, so a kernel that walks several in step would
            // have them take turns at one bank, and open a row for every cache line.
            let bank = self.streams.fetch_add(BANK_STEP, SeqCst) % BANKS;
            FirmwareMemory::starting_in(bank, &self.connection, bytes)?
        };
        let mapping = block.memory.mapping.clone();
        Ok(Allocation::new(Gpu::Firmware(self.clone()), Backing::Firmware(block), mapping, bytes))
    }

    /// `code` in GPU memory, uploaded on first use. Hold it while it runs.
    pub fn code(&self, code: &[u64]) -> Result<Arc<FirmwareMemory>> {
        self.code.get(code, || {
            let block = FirmwareMemory::new(&self.connection, size_of_val(code))?;
            block.memory.mapping.write_words(0, bytemuck::cast_slice(code));
            Ok(block)
        })
    }

    /// Clears the GPU's caches, runs the programs, and waits for the host interrupt.
    pub fn execute(&self, ledger: &Ledger, programs: &[Start]) -> Result<()> {
        if !(1..=MAX_PROGRAMS).contains(&programs.len()) {
            let message = format!("a launch of {} user programs", programs.len());
            return Err(Error::new(ErrorKind::InvalidProgram, message));
        }
        let control = lock(&self.control);
        self.check_usable()?;
        for (index, start) in programs.iter().enumerate() {
            control.memory.mapping.write_words(2 * index, &[start.uniforms, start.code]);
        }
        let message = Execute {
            programs: programs.len() as u32,
            control: control.bus_address(),
            skip_flush: false,
            timeout_ms: TIMEOUT_MS,
        };
        let modelled = self.connection.driver.execute(message).map_err(|error| {
            if error.errno() != Some(Errno::TIMEDOUT) {
                return Error::driver("start the QPUs", error);
            }
            self.connection.lose();
            lost()
        })?;
        ledger.pass_started(0, modelled.as_ref(), Some(0));
        Ok(())
    }

    pub fn check_usable(&self) -> Result<()> {
        if self.connection.is_lost() { Err(lost()) } else { Ok(()) }
    }
}

impl Allocation {
    /// Where the QPUs see an allocation of a [`FirmwareGpu`].
    pub fn bus_address(&self) -> u32 {
        match &self.backing {
            Backing::Firmware(block) => block.bus_address(),
            _ => unreachable!("a launch takes only its own device's buffers"),
        }
    }
}

fn lost() -> Error {
    Error::new(
        ErrorKind::Lost,
        "a launch timed out and the QPUs may still be running, so the GPU takes no more work; \
         power-cycle the board, because Linux frees the memory that they may be writing as soon as \
         this process exits",
    )
}

/// A board has one GPU, however often it is opened.
#[cfg(not(test))]
fn hardware_is_lost() -> Arc<AtomicBool> {
    static LOST: std::sync::OnceLock<Arc<AtomicBool>> = std::sync::OnceLock::new();
    LOST.get_or_init(Arc::default).clone()
}

/// Tests share a process, and each has a board and a thread of its own.
#[cfg(test)]
fn hardware_is_lost() -> Arc<AtomicBool> {
    thread_local!(static LOST: Arc<AtomicBool> = Arc::default());
    LOST.with(Arc::clone)
}

/// The mailbox, with the QPUs enabled for as long as anything uses it.
struct MailboxConnection {
    driver: Box<dyn MailboxDriver>,
    lost: Arc<AtomicBool>,
}

impl MailboxConnection {
    fn is_lost(&self) -> bool {
        self.lost.load(SeqCst)
    }

    fn lose(self: &Arc<Self>) {
        self.lost.store(true, SeqCst);
        // Dropping the connection would switch off QPUs that are running.
        std::mem::forget(self.clone());
    }
}

impl Drop for MailboxConnection {
    fn drop(&mut self) {
        if !self.is_lost()
            && let Err(error) = self.driver.enable_qpus(false)
        {
            log::warn!("cannot disable the QPUs: {error}");
        }
    }
}

/// Memory from the firmware, given back on drop.
pub(crate) struct FirmwareMemory {
    connection: Arc<MailboxConnection>,
    memory: GpuMemory,
}

impl FirmwareMemory {
    fn new(connection: &Arc<MailboxConnection>, bytes: usize) -> Result<Self> {
        if connection.is_lost() {
            return Err(lost());
        }
        let padded = Allocation::padded(bytes)?;
        let allocate = || {
            connection
                .driver
                .allocate(padded)
                .map_err(|error| Error::driver(&format!("allocate {bytes} bytes"), error))
        };
        let memory = until_memory_is_free(allocate, || Ok(()))?;
        Ok(Self { connection: connection.clone(), memory })
    }

    fn starting_in(bank: usize, connection: &Arc<MailboxConnection>, bytes: usize) -> Result<Self> {
        let padded = Allocation::padded(bytes)? as usize;
        let mut block = Self::new(connection, padded + (BANKS - 1) * PAGE_BYTES)?;
        let memory = &mut block.memory;
        let skipped =
            bank.wrapping_sub(memory.bus_address as usize / PAGE_BYTES) % BANKS * PAGE_BYTES;
        memory.bus_address += skipped as u32;
        memory.mapping = memory.mapping.pages(skipped, padded);
        Ok(block)
    }

    pub fn bus_address(&self) -> u32 {
        self.memory.bus_address
    }
}

impl Drop for FirmwareMemory {
    fn drop(&mut self) {
        if self.connection.is_lost() {
            std::mem::forget(self.memory.mapping.clone());
        } else if let Err(error) = self.connection.driver.release(self.memory.handle) {
            log::warn!("cannot release GPU memory: {error}");
        }
    }
}
