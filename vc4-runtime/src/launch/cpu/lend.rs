//! A launch's arguments as Rust slices, for a kernel that runs on the CPU device.
//!
//! A launcher borrows each buffer for as long as the launch lasts, and mutably if the kernel writes it.
//! The CPU device queues nothing and shares no memory. So nothing else touches the slices meanwhile.

#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;

use vc4_core::binary::ParamKind;

use crate::Result;
use crate::gpu::HostAccess;
use crate::kernel::native::Lent;
use crate::launch::args::Passed;
use crate::launch::{Launch, damaged};

/// Each argument, for the whole range. A launch calls it once.
pub(super) fn lend<'a>(launch: &Launch<'a>) -> Result<Vec<Lent<'a>>> {
    let lend = |(&arg, kind): (&Passed<'a>, ParamKind)| {
        let region = match arg {
            Passed::Value(bytes) => return Ok(Lent::Bytes(bytes)),
            Passed::Local(_) => return Err(damaged("gives local memory to a Rust kernel")),
            Passed::Buffer { region, .. } => region,
        };
        let (offset, bytes) = (region.offset as usize, region.bytes as usize);
        let start = region.allocation.acquire(HostAccess::Write, 0..0)?.pointer(offset, bytes);
        let mut whole = NonNull::slice_from_raw_parts(start, bytes);
        let common = NonNull::slice_from_raw_parts(start.cast::<AtomicU8>(), bytes);
        // SAFETY: the bytes are in bounds and initialised, and are borrowed as each kind needs.
        Ok(unsafe {
            match kind {
                ParamKind::Element => Lent::Elements(whole.as_mut()),
                ParamKind::Write => Lent::Common(common.as_ref()),
                _ => Lent::Bytes(whole.as_ref()),
            }
        })
    };
    let kinds = launch.kernel.signature.params.iter().map(|param| param.kind);
    launch.args.iter().zip(kinds).map(lend).collect()
}
