//! Memory that is shared with other devices and processes.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;

use super::{Allocation, Backing, Bo, Error, Gpu, Result};
use crate::ErrorKind;
use crate::gpu::HostAccess;

impl Gpu {
    /// The whole of a dma-buf, for a buffer of `used` bytes. None of it counts as padding.
    pub fn import(&self, dma_buf: BorrowedFd<'_>, used: usize) -> Result<Allocation> {
        let Self::Drm(gpu) = self else { return Err(needs_drm()) };
        let (bo, mapping) = Bo::import(&gpu.connection, dma_buf)
            .map_err(|error| Error::driver("import the dma-buf", error))?;
        let bytes = Allocation::padded(mapping.bytes())? as usize;
        if used > bytes {
            return Err(Error::invalid(format!("the dma-buf has {bytes} bytes, not {used}")));
        }
        let allocation = Allocation::new(self.clone(), Backing::Drm(bo), mapping, bytes);
        allocation.shared.store(true, Relaxed);
        Ok(allocation)
    }
}

impl Allocation {
    /// Shares the allocation, once queued work has written it. No slice of it may be alive.
    pub fn export(&self) -> Result<OwnedFd> {
        let Backing::Drm(bo) = &self.backing else { return Err(needs_drm()) };
        self.acquire(HostAccess::Update, self.region().range())?;
        let dma_buf = bo.export().map_err(|error| Error::driver("export a dma-buf", error))?;
        self.shared.store(true, Relaxed);
        Ok(dma_buf)
    }
}

fn needs_drm() -> Error {
    Error::new(ErrorKind::Unsupported, "dma-bufs need the drm target")
}
