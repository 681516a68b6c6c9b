//! The ioctls of Linux's vc4 driver (`include/uapi/drm/vc4_drm.h`), as a trait.

#[cfg(target_os = "linux")]
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use super::{DriverResult, Mapping};
use crate::stats::Modelled;

/// One open vc4 render node. A failure is the `errno` that Linux would give, or a trap.
pub trait DrmDriver: Send + Sync {
    /// `GET_PARAM`, with a number from [`param`].
    fn get_param(&self, param: u32) -> DriverResult<u64>;

    /// `CREATE_BO`: zeroed memory, rounded up to whole pages.
    fn create_bo(&self, bytes: u32) -> DriverResult<BoHandle>;

    /// `CREATE_SHADER_BO`: validates the code and makes a read-only copy of it.
    fn create_shader_bo(&self, code: &[u64]) -> DriverResult<BoHandle>;

    /// `MMAP_BO` and `mmap` of the first `bytes`, a whole number of pages.
    fn map_bo(&self, bo: BoHandle, bytes: u32) -> DriverResult<Mapping>;

    /// `GEM_CLOSE`. Mappings and queued jobs keep the memory alive.
    fn close_bo(&self, bo: BoHandle) -> DriverResult<()>;

    /// `SUBMIT_CL`. Jobs render in the order of submission, unless the GPU is reset.
    fn submit(&self, job: &Submit) -> DriverResult<Submitted>;

    /// `WAIT_SEQNO`: waits until so many jobs have finished, in whatever order, or fails with `ETIME`
    /// after `timeout`. A job that was reset counts as finished.
    fn wait_seqno(&self, seqno: u64, timeout: Duration) -> DriverResult<()>;

    /// `PERFMON_CREATE`, for 1 to 16 of the chip's 30 events.
    fn create_perfmon(&self, events: &[u8]) -> DriverResult<PerfmonId>;

    /// `PERFMON_GET_VALUES`: fills in each event's sum over the finished jobs that carried `id`.
    fn perfmon_values(&self, id: PerfmonId, values: &mut [u64; 16]) -> DriverResult<()>;

    /// `PERFMON_DESTROY`.
    fn destroy_perfmon(&self, id: PerfmonId) -> DriverResult<()>;

    /// `PRIME_HANDLE_TO_FD`.
    #[cfg(target_os = "linux")]
    fn export_dma_buf(&self, _bo: BoHandle) -> DriverResult<OwnedFd> {
        Err(no_dma_bufs())
    }

    /// `mmap` of the whole dma-buf, and `PRIME_FD_TO_HANDLE`. Memory that already has a handle
    /// gets the same one again.
    #[cfg(target_os = "linux")]
    fn import_dma_buf(&self, _dma_buf: BorrowedFd<'_>) -> DriverResult<(BoHandle, Mapping)> {
        Err(no_dma_bufs())
    }
}

#[cfg(target_os = "linux")]
fn no_dma_bufs() -> super::DriverError {
    super::DriverError::refused(super::Errno::NODEV, "an emulator has no dma-bufs")
}

/// The numbers of [`DrmDriver::get_param`], and what a Raspberry Pi answers.
pub mod param {
    /// The `V3D_IDENT0` register.
    pub const IDENT0: u32 = 0;
    /// The `V3D_IDENT1` register: revision in bits 3:0, slices in 7:4, QPUs per slice in 11:8.
    pub const IDENT1: u32 = 1;
    /// 1 if shaders may branch.
    pub const SUPPORTS_BRANCHES: u32 = 3;
    /// 1 if fragment shaders may be threaded.
    pub const SUPPORTS_THREADED_FS: u32 = 5;
    /// 1 if jobs may carry a perfmon.
    pub const SUPPORTS_PERFMON: u32 = 8;
    /// [`IDENT0`] on a VideoCore IV: "V3D", version 2.
    pub const VIDEOCORE_IV: u64 = 0x0244_3356;
}

/// A buffer object's GEM handle, never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BoHandle(pub u32);

/// A set of hardware counters, never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PerfmonId(pub u32);

/// `struct drm_vc4_submit_cl`, with its four arrays in place of pointers and sizes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Submit {
    /// The binner's control list. If empty, the job only copies or fills surfaces.
    pub bin_cl: Vec<u8>,
    /// The shader records, each preceded by its hindices.
    pub shader_rec: Vec<u8>,
    /// How many records `shader_rec` holds.
    pub shader_rec_count: u32,
    /// For each shader in turn, one hindex per load and then its uniforms.
    pub uniforms: Vec<u32>,
    /// The job's buffer objects, each once. A position in this list is an *hindex*.
    pub bo_handles: Vec<BoHandle>,
    /// The frame's width in pixels.
    pub width: u16,
    /// The frame's height in pixels.
    pub height: u16,
    /// Column and row of the first tile to render.
    pub min_tile: [u8; 2],
    /// Column and row of the last tile to render.
    pub max_tile: [u8; 2],
    /// Where tiles' colours are loaded from.
    pub color_read: Option<Surface>,
    /// Where tiles' colours are stored.
    pub color_write: Option<Surface>,
    /// Where tiles' depth and stencil are loaded from.
    pub zs_read: Option<Surface>,
    /// Where tiles' depth and stencil are stored.
    pub zs_write: Option<Surface>,
    /// Where all samples' colours are dumped.
    pub msaa_color_write: Option<Surface>,
    /// Where all samples' depth and stencil are dumped.
    pub msaa_zs_write: Option<Surface>,
    /// The colour of a cleared tile, twice.
    pub clear_color: [u32; 2],
    /// The depth of a cleared tile.
    pub clear_z: u32,
    /// The stencil of a cleared tile.
    pub clear_s: u8,
    /// [`Submit::USE_CLEAR_COLOR`], and Linux's flags for the order of tiles.
    pub flags: u32,
    /// The counters that this job adds to.
    pub perfmon: Option<PerfmonId>,
}

impl Submit {
    /// The flag that makes tiles start as the clear values.
    pub const USE_CLEAR_COLOR: u32 = 1;
}

/// `struct drm_vc4_submit_rcl_surface`, when in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Surface {
    /// The position of its buffer object in [`Submit::bo_handles`].
    pub hindex: u32,
    /// The byte offset of pixel (0, 0).
    pub offset: u32,
    /// Format and layout.
    pub bits: u16,
    /// Linux's flag for a full-resolution read.
    pub flags: u16,
}

impl Surface {
    /// `bits` of a linear RGBA8888 `color_write`.
    pub const WRITE_LINEAR_RGBA8888: u16 = 0x0004;
    /// `bits` of a linear RGBA8888 `color_read`.
    pub const READ_LINEAR_RGBA8888: u16 = 0x0001;
    /// The `bits` of `color_write` that give a frame four samples a pixel, and store their mean.
    pub const FOUR_SAMPLES: u16 = 0x0011;
    /// The flag of a `color_read` that reloads what `msaa_color_write` dumped.
    pub const FULL_RESOLUTION: u16 = 1;
    /// The hindex of no buffer object. The `bits` of such a `color_write` still count.
    pub const NO_BUFFER: u32 = !0;
}

/// A job that the driver has taken.
#[derive(Clone, Debug)]
pub struct Submitted {
    /// Its place in the queue, counted from 1.
    pub seqno: u64,
    /// What it cost, if an emulator ran it.
    pub modelled: Option<Modelled>,
}
