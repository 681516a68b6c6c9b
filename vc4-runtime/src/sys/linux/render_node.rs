//! [`DrmDriver`] as system calls on a render node.

#![allow(unsafe_code)]

use std::num::NonZeroU32;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use drm::Device as _;
use drm::control::Device as _;

use super::abi::{self, Request};
use super::call::{self, retry};
use crate::driver::{
    BoHandle, DriverResult, DrmDriver, Errno, Mapping, PerfmonId, Submit, Submitted, Surface,
};

pub(super) struct RenderNode(OwnedFd);

impl AsFd for RenderNode {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl drm::Device for RenderNode {}
impl drm::control::Device for RenderNode {}

impl RenderNode {
    pub fn open(path: &str) -> DriverResult<Self> {
        call::open(path).map(Self)
    }

    /// Ask this first: other drivers give other meanings to vc4's ioctl numbers.
    pub fn is_vc4(&self) -> bool {
        retry(|| self.get_driver()).is_ok_and(|driver| driver.name() == "vc4")
    }

    /// # Safety
    ///
    /// Any addresses in `argument` are valid for what the kernel does with them.
    unsafe fn ioctl<T>(&self, request: Request<T>, argument: T) -> DriverResult<T> {
        // SAFETY: only a vc4 node is used as a `DrmDriver`; the rest is the caller's promise.
        unsafe { call::ioctl(self.as_fd(), request, argument) }
    }
}

impl DrmDriver for RenderNode {
    fn get_param(&self, param: u32) -> DriverResult<u64> {
        let argument = abi::drm_vc4_get_param { param, ..Default::default() };
        // SAFETY: the argument holds no address.
        Ok(unsafe { self.ioctl(abi::DRM_IOCTL_VC4_GET_PARAM, argument) }?.value)
    }

    fn create_bo(&self, bytes: u32) -> DriverResult<BoHandle> {
        let argument = abi::drm_vc4_create_bo { size: bytes, ..Default::default() };
        // SAFETY: the argument holds no address.
        Ok(BoHandle(unsafe { self.ioctl(abi::DRM_IOCTL_VC4_CREATE_BO, argument) }?.handle))
    }

    fn create_shader_bo(&self, code: &[u64]) -> DriverResult<BoHandle> {
        let (data, size) = span(code);
        let argument = abi::drm_vc4_create_shader_bo { size, data, ..Default::default() };
        // SAFETY: the kernel reads `code` during the call.
        Ok(BoHandle(unsafe { self.ioctl(abi::DRM_IOCTL_VC4_CREATE_SHADER_BO, argument) }?.handle))
    }

    fn map_bo(&self, bo: BoHandle, bytes: u32) -> DriverResult<Mapping> {
        let argument = abi::drm_vc4_mmap_bo { handle: bo.0, ..Default::default() };
        // SAFETY: the argument holds no address.
        let offset = unsafe { self.ioctl(abi::DRM_IOCTL_VC4_MMAP_BO, argument) }?.offset;
        call::map(self.as_fd(), offset, bytes as usize)
    }

    fn close_bo(&self, bo: BoHandle) -> DriverResult<()> {
        let handle = gem_handle(bo)?;
        retry(|| self.close_buffer(handle))
    }

    fn submit(&self, job: &Submit) -> DriverResult<Submitted> {
        let handles: Vec<u32> = job.bo_handles.iter().map(|handle| handle.0).collect();
        let (bin_cl, bin_cl_size) = span(&job.bin_cl);
        let (shader_rec, shader_rec_size) = span(&job.shader_rec);
        let (uniforms, uniforms_size) = span(&job.uniforms);
        let argument = abi::drm_vc4_submit_cl {
            bin_cl,
            shader_rec,
            uniforms,
            bo_handles: span(&handles).0,
            bin_cl_size,
            shader_rec_size,
            shader_rec_count: job.shader_rec_count,
            uniforms_size,
            bo_handle_count: handles.len() as u32,
            width: job.width,
            height: job.height,
            min_x_tile: job.min_tile[0],
            min_y_tile: job.min_tile[1],
            max_x_tile: job.max_tile[0],
            max_y_tile: job.max_tile[1],
            color_read: surface(job.color_read),
            color_write: surface(job.color_write),
            zs_read: surface(job.zs_read),
            zs_write: surface(job.zs_write),
            msaa_color_write: surface(job.msaa_color_write),
            msaa_zs_write: surface(job.msaa_zs_write),
            clear_color: job.clear_color,
            clear_z: job.clear_z,
            clear_s: job.clear_s,
            flags: job.flags,
            perfmonid: job.perfmon.map_or(0, |id| id.0),
            ..Default::default()
        };
        // SAFETY: the kernel copies the four arrays during the call.
        let seqno = unsafe { self.ioctl(abi::DRM_IOCTL_VC4_SUBMIT_CL, argument) }?.seqno;
        Ok(Submitted { seqno, modelled: None })
    }

    fn wait_seqno(&self, seqno: u64, timeout: Duration) -> DriverResult<()> {
        // When a signal interrupts the wait, the kernel takes the time spent off this field.
        let timeout_ns = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        let argument = abi::drm_vc4_wait_seqno { seqno, timeout_ns };
        // SAFETY: the argument holds no address.
        unsafe { self.ioctl(abi::DRM_IOCTL_VC4_WAIT_SEQNO, argument) }.map(drop)
    }

    fn create_perfmon(&self, events: &[u8]) -> DriverResult<PerfmonId> {
        let mut argument =
            abi::drm_vc4_perfmon_create { ncounters: events.len() as u32, ..Default::default() };
        argument.events.get_mut(..events.len()).ok_or(Errno::INVAL)?.copy_from_slice(events);
        // SAFETY: the argument holds no address.
        Ok(PerfmonId(unsafe { self.ioctl(abi::DRM_IOCTL_VC4_PERFMON_CREATE, argument) }?.id))
    }

    fn perfmon_values(&self, id: PerfmonId, values: &mut [u64; 16]) -> DriverResult<()> {
        let values_ptr = values.as_mut_ptr() as usize as u64;
        let argument = abi::drm_vc4_perfmon_get_values { id: id.0, _pad: 0, values_ptr };
        // SAFETY: a perfmon has at most the 16 values that there is room for.
        unsafe { self.ioctl(abi::DRM_IOCTL_VC4_PERFMON_GET_VALUES, argument) }.map(drop)
    }

    fn destroy_perfmon(&self, id: PerfmonId) -> DriverResult<()> {
        let argument = abi::drm_vc4_perfmon_destroy { id: id.0 };
        // SAFETY: the argument holds no address.
        unsafe { self.ioctl(abi::DRM_IOCTL_VC4_PERFMON_DESTROY, argument) }.map(drop)
    }

    fn export_dma_buf(&self, bo: BoHandle) -> DriverResult<OwnedFd> {
        let handle = gem_handle(bo)?;
        retry(|| self.buffer_to_prime_fd(handle, drm::CLOEXEC | drm::RDWR))
    }

    fn import_dma_buf(&self, dma_buf: BorrowedFd<'_>) -> DriverResult<(BoHandle, Mapping)> {
        let mapping = call::map_dma_buf(dma_buf)?;
        let handle = retry(|| self.prime_fd_to_buffer(dma_buf))?;
        Ok((BoHandle(handle.into()), mapping))
    }
}

/// The address, zero-extended, and the size in bytes.
fn span<T>(items: &[T]) -> (u64, u32) {
    (items.as_ptr() as usize as u64, size_of_val(items) as u32)
}

fn gem_handle(bo: BoHandle) -> DriverResult<drm::buffer::Handle> {
    Ok(NonZeroU32::new(bo.0).ok_or(Errno::INVAL)?.into())
}

fn surface(surface: Option<Surface>) -> abi::drm_vc4_submit_rcl_surface {
    const UNUSED: Surface = Surface { hindex: Surface::NO_BUFFER, offset: 0, bits: 0, flags: 0 };
    let Surface { hindex, offset, bits, flags } = surface.unwrap_or(UNUSED);
    abi::drm_vc4_submit_rcl_surface { hindex, offset, bits, flags }
}
