//! The GPU as Linux's vc4 driver offers it: buffer objects, and frames drawn in order.
//!
//! A plan's executor describes each pass as a [`Frame`] and calls [`DrmGpu::draw`], which checks
//! it, turns it into a job and queues it. Later frames see earlier frames' output, with no waiting.

mod bo;
#[cfg(target_os = "linux")]
mod dma_buf;
mod dump;
mod frame;
mod geometry;
mod job;
mod perfmon;
mod probe;
mod queue;
mod resets;
mod shader;

use std::path::PathBuf;
use std::sync::Arc;

pub(super) use bo::Bo;
pub use frame::Samples;
pub(crate) use frame::{Background, Frame, MAX_FRAME_SIDE, TILE_SIDE, Window};
pub use probe::KnownAnswer;
pub(crate) use shader::LoadedShader;

use self::bo::DrmConnection;
use self::geometry::Geometry;
use self::probe::Findings;
use self::queue::Queue;
use super::allocation::Backing;
use super::code_cache::CodeCache;
use super::usage::Closing;
use super::{Allocation, Gpu, until_memory_is_free};
use crate::driver::{DrmDriver, param};
use crate::ledger::Ledger;
use crate::{Error, Result};

/// A large buffer has room for a frame's last row to run over. Without it the frame's width would
/// have to divide a page, and its rows would crowd a few sets of the caches.
const LARGE_BYTES: u32 = 1 << 19;
const LAST_ROW_BYTES: u32 = 4 * MAX_FRAME_SIDE;

pub(crate) struct DrmGpu {
    connection: Arc<DrmConnection>,
    geometry: Geometry,
    shaders: CodeCache<LoadedShader>,
    queue: Queue,
    findings: Findings,
}

impl DrmGpu {
    pub fn new(driver: Box<dyn DrmDriver>, dump_folder: Option<PathBuf>) -> Result<Arc<Self>> {
        let connection = DrmConnection::new(driver);
        let geometry = Geometry::new(&connection)?;
        let queue = Queue::new(connection.clone(), dump_folder);
        let (shaders, findings) = (CodeCache::new(), Findings::default());
        Ok(Arc::new(Self { connection, geometry, shaders, queue, findings }))
    }

    /// Zeroed memory, padded to at least one whole page.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let padded = Allocation::padded(bytes)?;
        let padded = padded + if padded >= LARGE_BYTES { LAST_ROW_BYTES } else { 0 };
        let (bo, mapping) = self.reclaiming(|| {
            Bo::with_data(&self.connection, padded)
                .map_err(|error| Error::driver(&format!("allocate {bytes} bytes"), error))
        })?;
        Ok(Allocation::new(Gpu::Drm(self.clone()), Backing::Drm(bo), mapping, bytes))
    }

    /// A fragment shader, which Linux validates on first use.
    pub fn shader(self: &Arc<Self>, code: &[u64]) -> Result<Arc<LoadedShader>> {
        self.reclaiming(|| {
            self.shaders.get(code, || LoadedShader::new(&self.connection, &self.adapt(code)?))
        })
    }

    /// Queues a frame as one pass of a launch. A frame whose window is empty is skipped.
    pub fn draw(&self, ledger: &Arc<Ledger>, frame: &Frame<'_>) -> Result<()> {
        if frame.window.is_empty() {
            return Ok(());
        }
        frame.check()?;
        let (mut job, objects) = job::build(frame, &self.geometry);
        self.reclaiming(|| self.queue.submit(ledger, frame, &mut job, &objects))
    }

    /// The `V3D_IDENT1` register.
    pub fn ident1(&self) -> Option<u64> {
        self.connection.driver.get_param(param::IDENT1).ok()
    }

    /// Repeats `attempt` with an empty queue if memory runs out, because queued jobs hold on to
    /// buffers that were dropped, such as each launch's scratch.
    fn reclaiming<T>(&self, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        until_memory_is_free(attempt, || self.queue.drain())
    }

    pub(super) fn close_in_turn(&self, closing: Closing) {
        self.queue.close_in_turn(closing);
    }

    pub(super) fn wait(&self, seqno: u64) -> Result<()> {
        self.queue.wait(seqno)
    }
}
