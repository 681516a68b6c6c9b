//! The kernel's ioctl numbers and structs, under their C names.
//!
//! They are those of `drm/vc4_drm.h` and `linux/dma-buf.h`, and of `vcio.c` and
//! `vc_sm_cma_ioctl.h` in Raspberry Pi's kernel. This file depends on nothing, so that
//! `.ci/checks` can compile it alone and hold it against the headers.

#![allow(non_camel_case_types)]

use std::marker::PhantomData;

/// An ioctl whose argument points to a `T`.
pub struct Request<T>(pub u32, PhantomData<T>);

/// The kernel reads the argument.
const IN: u32 = 1;
/// The kernel writes the argument.
const OUT: u32 = 2;

const fn request<T>(direction: u32, group: u8, number: u8, size: usize) -> Request<T> {
    Request(
        direction << 30 | (size as u32) << 16 | (group as u32) << 8 | number as u32,
        PhantomData,
    )
}

const fn vc4<T>(number: u8) -> Request<T> {
    const DRM_COMMAND_BASE: u8 = 0x40;
    request(IN | OUT, b'd', DRM_COMMAND_BASE + number, size_of::<T>())
}

pub const DRM_IOCTL_VC4_SUBMIT_CL: Request<drm_vc4_submit_cl> = vc4(0x00);
pub const DRM_IOCTL_VC4_WAIT_SEQNO: Request<drm_vc4_wait_seqno> = vc4(0x01);
pub const DRM_IOCTL_VC4_CREATE_BO: Request<drm_vc4_create_bo> = vc4(0x03);
pub const DRM_IOCTL_VC4_MMAP_BO: Request<drm_vc4_mmap_bo> = vc4(0x04);
pub const DRM_IOCTL_VC4_CREATE_SHADER_BO: Request<drm_vc4_create_shader_bo> = vc4(0x05);
pub const DRM_IOCTL_VC4_GET_PARAM: Request<drm_vc4_get_param> = vc4(0x07);
pub const DRM_IOCTL_VC4_PERFMON_CREATE: Request<drm_vc4_perfmon_create> = vc4(0x0c);
pub const DRM_IOCTL_VC4_PERFMON_DESTROY: Request<drm_vc4_perfmon_destroy> = vc4(0x0d);
pub const DRM_IOCTL_VC4_PERFMON_GET_VALUES: Request<drm_vc4_perfmon_get_values> = vc4(0x0e);

pub const DMA_BUF_IOCTL_SYNC: Request<dma_buf_sync> =
    request(IN, b'b', 0, size_of::<dma_buf_sync>());
pub const DMA_BUF_SYNC_READ: u64 = 1;
pub const DMA_BUF_SYNC_RW: u64 = 3;
pub const DMA_BUF_SYNC_END: u64 = 4;

/// The number holds the size of a pointer; the message gives its own.
pub const IOCTL_MBOX_PROPERTY: Request<mailbox_message> =
    request(IN | OUT, 100, 0, size_of::<usize>());
pub const VC_SM_CMA_IOCTL_MEM_ALLOC: Request<vc_sm_cma_ioctl_alloc> =
    request(OUT, b'J', 0x5a, size_of::<vc_sm_cma_ioctl_alloc>());

#[repr(C)]
#[derive(Default)]
pub struct drm_vc4_submit_rcl_surface {
    pub hindex: u32,
    pub offset: u32,
    pub bits: u16,
    pub flags: u16,
}

#[repr(C)]
#[derive(Default)]
pub struct drm_vc4_submit_cl {
    pub bin_cl: u64,
    pub shader_rec: u64,
    pub uniforms: u64,
    pub bo_handles: u64,
    pub bin_cl_size: u32,
    pub shader_rec_size: u32,
    pub shader_rec_count: u32,
    pub uniforms_size: u32,
    pub bo_handle_count: u32,
    pub width: u16,
    pub height: u16,
    pub min_x_tile: u8,
    pub min_y_tile: u8,
    pub max_x_tile: u8,
    pub max_y_tile: u8,
    pub color_read: drm_vc4_submit_rcl_surface,
    pub color_write: drm_vc4_submit_rcl_surface,
    pub zs_read: drm_vc4_submit_rcl_surface,
    pub zs_write: drm_vc4_submit_rcl_surface,
    pub msaa_color_write: drm_vc4_submit_rcl_surface,
    pub msaa_zs_write: drm_vc4_submit_rcl_surface,
    pub clear_color: [u32; 2],
    pub clear_z: u32,
    pub clear_s: u8,
    /// A bit-field in C.
    pub _pad: [u8; 3],
    pub flags: u32,
    pub seqno: u64,
    pub perfmonid: u32,
    pub in_sync: u32,
    pub out_sync: u32,
    pub pad2: u32,
}

#[repr(C)]
pub struct drm_vc4_wait_seqno {
    pub seqno: u64,
    pub timeout_ns: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct drm_vc4_create_bo {
    pub size: u32,
    pub flags: u32,
    pub handle: u32,
    pub pad: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct drm_vc4_mmap_bo {
    pub handle: u32,
    pub flags: u32,
    pub offset: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct drm_vc4_create_shader_bo {
    pub size: u32,
    pub flags: u32,
    pub data: u64,
    pub handle: u32,
    pub pad: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct drm_vc4_get_param {
    pub param: u32,
    pub pad: u32,
    pub value: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct drm_vc4_perfmon_create {
    pub id: u32,
    pub ncounters: u32,
    pub events: [u8; 16],
}

#[repr(C)]
pub struct drm_vc4_perfmon_destroy {
    pub id: u32,
}

#[repr(C)]
pub struct drm_vc4_perfmon_get_values {
    pub id: u32,
    /// Unnamed in C.
    pub _pad: u32,
    pub values_ptr: u64,
}

#[repr(C)]
pub struct dma_buf_sync {
    pub flags: u64,
}

/// A message of the firmware's property interface, with one tag. C has no struct for it.
#[repr(C)]
#[derive(Default)]
pub struct mailbox_message {
    pub total_bytes: u32,
    pub status: u32,
    pub tag: u32,
    pub value_capacity: u32,
    pub value_bytes: u32,
    pub values: [u32; 4],
    pub end_tag: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct vc_sm_cma_ioctl_alloc {
    pub size: u32,
    pub num: u32,
    pub cached: u32,
    pub pad: u32,
    pub name: [u8; 32],
    pub handle: i32,
    pub vc_handle: u32,
    pub dma_addr: u64,
}

// No struct has padding of the compiler's, so each is the same on 32- and 64-bit ARM.
const _: () = assert!(size_of::<drm_vc4_submit_cl>() == 176);
const _: () = assert!(size_of::<vc_sm_cma_ioctl_alloc>() == 64);
