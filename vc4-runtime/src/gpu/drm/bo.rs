//! Buffer objects that close themselves.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::driver::{BoHandle, DriverResult, DrmDriver, Mapping};
use crate::gpu::allocation::Memory;
use crate::gpu::{Allocation, lock};

/// A render node, open for as long as anything uses it.
pub(super) struct Node {
    pub driver: Box<dyn DrmDriver>,
    /// Linux gives one handle for one piece of memory, however often it is imported, and one close
    /// ends it. This set keeps two [`Bo`]s from owning the same handle.
    handles: Mutex<BTreeSet<BoHandle>>,
}

impl Node {
    pub fn new(driver: Box<dyn DrmDriver>) -> Arc<Self> {
        Arc::new(Self { driver, handles: Mutex::default() })
    }
}

pub(in crate::gpu) struct Bo {
    node: Arc<Node>,
    pub(super) handle: BoHandle,
}

impl Bo {
    /// Zeroed memory of `bytes`, a whole number of pages.
    pub(super) fn with_data(node: &Arc<Node>, bytes: u32) -> DriverResult<(Self, Mapping)> {
        let bo = Self::own(node, node.driver.create_bo(bytes)?);
        let mapping = node.driver.map_bo(bo.handle, bytes)?;
        Ok((bo, mapping))
    }

    pub(super) fn with_code(node: &Arc<Node>, code: &[u64]) -> DriverResult<Self> {
        Ok(Self::own(node, node.driver.create_shader_bo(code)?))
    }

    fn own(node: &Arc<Node>, handle: BoHandle) -> Self {
        lock(&node.handles).insert(handle);
        Self { node: node.clone(), handle }
    }

    #[cfg(target_os = "linux")]
    pub(super) fn import(
        node: &Arc<Node>,
        dma_buf: std::os::fd::BorrowedFd<'_>,
    ) -> DriverResult<(Self, Mapping)> {
        use crate::driver::{DriverError, Errno};
        let mut handles = lock(&node.handles);
        let (handle, mapping) = node.driver.import_dma_buf(dma_buf)?;
        if !handles.insert(handle) {
            return Err(DriverError::refused(Errno::ALREADY, "this device has a buffer for it"));
        }
        Ok((Self { node: node.clone(), handle }, mapping))
    }

    #[cfg(target_os = "linux")]
    pub(super) fn export(&self) -> DriverResult<std::os::fd::OwnedFd> {
        self.node.driver.export_dma_buf(self.handle)
    }
}

impl Drop for Bo {
    fn drop(&mut self) {
        let mut handles = lock(&self.node.handles);
        handles.remove(&self.handle);
        if let Err(error) = self.node.driver.close_bo(self.handle) {
            log::warn!("cannot close a buffer object: {error}");
        }
    }
}

impl Allocation {
    pub(super) fn bo_handle(&self) -> BoHandle {
        match &self.memory {
            Memory::Drm(bo) => bo.handle,
            Memory::Firmware(_) => unreachable!("a launch takes only its own device's buffers"),
        }
    }
}
