//! The firmware's QPU messages (`/dev/vcio`) and its shared memory (`/dev/vcsm-cma`), as a trait.

use super::{DriverResult, Mapping};
use crate::stats::Modelled;

/// A connection to the firmware.
pub trait MailboxDriver: Send + Sync {
    /// Message `0x30012`: powers the QPUs up or down.
    fn enable_qpus(&self, on: bool) -> DriverResult<()>;

    /// Allocates and maps zeroed, uncached, contiguous memory, rounded up to whole pages.
    fn allocate(&self, bytes: u32) -> DriverResult<GpuMemory>;

    /// Gives back the memory with this [`GpuMemory::handle`]. QPUs must not touch it again.
    fn release(&self, handle: u32) -> DriverResult<()>;

    /// Message `0x30011`: starts user programs and waits for a host interrupt from them.
    ///
    /// Returns what they cost, if an emulator ran them. After `ETIMEDOUT` the QPUs may still be
    /// running.
    fn execute(&self, message: Execute) -> DriverResult<Option<Modelled>>;
}

/// Memory that both the host and the QPUs can reach.
#[derive(Clone, Debug)]
pub struct GpuMemory {
    /// Its name for [`MailboxDriver::release`].
    pub handle: u32,
    /// The address at which QPUs see it, with this board's cache alias in bits 31:30.
    pub bus_address: u32,
    /// The host's view.
    pub mapping: Mapping,
}

/// Where one QPU program starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    /// The bus address of its first instruction.
    pub code: u32,
    /// The bus address of its first uniform.
    pub uniforms: u32,
}

/// The four values of the "execute QPU" message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Execute {
    /// How many programs to start, from 1 to 12.
    pub programs: u32,
    /// The bus address of a pair of bus addresses for each program: uniforms, then code.
    pub control: u32,
    /// Leaves the GPU's caches as they are, where normally they are cleared first.
    pub skip_flush: bool,
    /// How long the firmware waits. Linux gives up after 1 s whatever this says.
    pub timeout_ms: u32,
}
