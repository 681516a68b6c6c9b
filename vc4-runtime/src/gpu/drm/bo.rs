//! Buffer objects that close themselves.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::driver::{BoHandle, DriverResult, DrmDriver, Mapping};
use crate::gpu::allocation::Backing;
use crate::gpu::{Allocation, lock};

/// A render node, open for as long as anything uses it.
pub(super) struct DrmConnection {
    pub driver: Box<dyn DrmDriver>,
    /// Linux gives one handle for one piece of memory, however often it is imported, and one close
    /// ends it. This set keeps two [`Bo`]s from owning the same handle.
    handles: Mutex<BTreeSet<BoHandle>>,
}

impl DrmConnection {
    pub fn new(driver: Box<dyn DrmDriver>) -> Arc<Self> {
        Arc::new(Self { driver, handles: Mutex::default() })
    }
}

pub(in crate::gpu) struct Bo {
    connection: Arc<DrmConnection>,
    pub(super) handle: BoHandle,
}

impl Bo {
    /// Zeroed memory of `bytes`, a whole number of pages.
    pub(super) fn with_data(
        connection: &Arc<DrmConnection>,
        bytes: u32,
    ) -> DriverResult<(Self, Mapping)> {
        let bo = Self::own(connection, connection.driver.create_bo(bytes)?);
        let mapping = connection.driver.map_bo(bo.handle, bytes)?;
        Ok((bo, mapping))
    }

    pub(super) fn with_code(connection: &Arc<DrmConnection>, code: &[u64]) -> DriverResult<Self> {
        Ok(Self::own(connection, connection.driver.create_shader_bo(code)?))
    }

    fn own(connection: &Arc<DrmConnection>, handle: BoHandle) -> Self {
        lock(&connection.handles).insert(handle);
        Self { connection: connection.clone(), handle }
    }

    #[cfg(target_os = "linux")]
    pub(super) fn import(
        connection: &Arc<DrmConnection>,
        dma_buf: std::os::fd::BorrowedFd<'_>,
    ) -> DriverResult<(Self, Mapping)> {
        use crate::driver::{DriverError, Errno};
        let mut handles = lock(&connection.handles);
        let (handle, mapping) = connection.driver.import_dma_buf(dma_buf)?;
        if !handles.insert(handle) {
            return Err(DriverError::refused(Errno::ALREADY, "this device has a buffer for it"));
        }
        Ok((Self { connection: connection.clone(), handle }, mapping))
    }

    #[cfg(target_os = "linux")]
    pub(super) fn export(&self) -> DriverResult<std::os::fd::OwnedFd> {
        self.connection.driver.export_dma_buf(self.handle)
    }
}

impl Drop for Bo {
    fn drop(&mut self) {
        let mut handles = lock(&self.connection.handles);
        handles.remove(&self.handle);
        if let Err(error) = self.connection.driver.close_bo(self.handle) {
            log::warn!("cannot close a buffer object: {error}");
        }
    }
}

impl Allocation {
    pub(super) fn bo_handle(&self) -> BoHandle {
        match &self.backing {
            Backing::Drm(bo) => bo.handle,
            _ => unreachable!("a launch takes only its own device's buffers"),
        }
    }
}
