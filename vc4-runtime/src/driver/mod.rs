//! The boundary between the runtime and whatever runs the GPU.
//!
//! [`DrmDriver`] has the shape of the ioctls of Linux's vc4 driver, and [`MailboxDriver`] that of
//! the firmware's mailbox. Each has two implementations that get the same bytes: one makes system
//! calls, the other is the emulator. Nothing here knows of kernels, buffers or launches.
//!
//! This module is no part of the public API, and may change in any release.

mod drm;
mod error;
mod mailbox;
mod mapping;

pub use self::drm::{BoHandle, DrmDriver, PerfmonId, Submit, Submitted, Surface, param};
pub use error::{DriverError, DriverResult, Errno, Trap};
pub use mailbox::{Execute, GpuMemory, MailboxDriver, Start};
pub use mapping::Mapping;
#[cfg(target_os = "linux")]
pub(crate) use mapping::Owner;

/// Both drivers round every allocation up to a multiple of this many bytes.
pub const PAGE_BYTES: usize = 4096;
