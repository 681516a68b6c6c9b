//! The GPU as Linux's vc4 driver offers it: buffer objects, and frames drawn in order.
//!
//! A plan's executor describes each pass as a [`Frame`] and calls [`DrmGpu::draw`], which checks
//! it, turns it into a job and queues it. Later frames see earlier frames' output, with no waiting.

mod bo;
mod dump;
mod frame;
mod geometry;
mod job;
mod queue;
mod shader;

use std::path::PathBuf;
use std::sync::Arc;

pub(super) use bo::Bo;
pub(crate) use frame::{Background, Frame, MAX_FRAME_SIDE, TILE_SIDE, Window};
pub(crate) use shader::Shader;

use self::bo::Node;
use self::geometry::Geometry;
use self::queue::Queue;
use super::allocation::Memory;
use super::code_cache::CodeCache;
use super::{Allocation, Gpu};
use crate::driver::DrmDriver;
use crate::job::Ledger;
use crate::{Error, Result};

pub(crate) struct DrmGpu {
    node: Arc<Node>,
    geometry: Geometry,
    shaders: CodeCache<Shader>,
    queue: Queue,
    /// Where to write a copy of each job.
    dump_folder: Option<PathBuf>,
}

impl DrmGpu {
    pub fn new(driver: Box<dyn DrmDriver>, dump_folder: Option<PathBuf>) -> Result<Arc<Self>> {
        let node = Node::new(driver);
        let geometry = Geometry::new(&node)?;
        let queue = Queue::new(node.clone());
        Ok(Arc::new(Self { node, geometry, shaders: CodeCache::new(), queue, dump_folder }))
    }

    /// Zeroed memory, padded to at least one whole page.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let (bo, mapping) = Bo::with_data(&self.node, Allocation::padded(bytes)?)
            .map_err(|error| Error::driver(&format!("allocate {bytes} bytes"), error))?;
        Ok(Allocation::new(Gpu::Drm(self.clone()), Memory::Drm(bo), mapping, bytes))
    }

    /// A fragment shader, which Linux validates on first use.
    pub fn shader(&self, code: &[u64]) -> Result<Arc<Shader>> {
        self.shaders.get(code, || Shader::new(&self.node, code))
    }

    /// Queues a frame as one pass of a launch. A frame whose window is empty is skipped.
    pub fn draw(&self, ledger: &Arc<Ledger>, frame: &Frame<'_>) -> Result<()> {
        if frame.window.is_empty() {
            return Ok(());
        }
        frame.check()?;
        let (job, objects) = job::build(frame, &self.geometry);
        if let Some(folder) = &self.dump_folder {
            dump::write(folder, &job, &objects)?;
        }
        self.queue.submit(ledger, frame, job)
    }

    pub(super) fn wait(&self, seqno: u64) -> Result<()> {
        self.queue.wait(seqno)
    }
}

#[cfg(target_os = "linux")]
mod dma_buf {
    use std::os::fd::{BorrowedFd, OwnedFd};
    use std::sync::atomic::Ordering::Relaxed;

    use super::{Allocation, Bo, Error, Gpu, Memory, Result};
    use crate::ErrorKind;
    use crate::gpu::Access;

    impl Gpu {
        /// The whole of a dma-buf. None of it counts as padding.
        pub fn import(&self, dma_buf: BorrowedFd<'_>) -> Result<Allocation> {
            let Self::Drm(gpu) = self else { return Err(needs_drm()) };
            let (bo, mapping) = Bo::import(&gpu.node, dma_buf)
                .map_err(|error| Error::driver("import the dma-buf", error))?;
            let bytes = Allocation::padded(mapping.bytes())? as usize;
            let allocation = Allocation::new(self.clone(), Memory::Drm(bo), mapping, bytes);
            allocation.shared.store(true, Relaxed);
            Ok(allocation)
        }
    }

    impl Allocation {
        /// Shares the allocation, once queued work has written it. No slice of it may be alive.
        pub fn export(&self) -> Result<OwnedFd> {
            let Memory::Drm(bo) = &self.memory else { return Err(needs_drm()) };
            self.acquire(Access::Update)?;
            let dma_buf = bo.export().map_err(|error| Error::driver("export a dma-buf", error))?;
            self.shared.store(true, Relaxed);
            Ok(dma_buf)
        }
    }

    fn needs_drm() -> Error {
        Error::new(ErrorKind::Unsupported, "dma-bufs need the drm target")
    }
}
