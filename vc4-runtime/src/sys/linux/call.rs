//! `open`, `ioctl` and `mmap`, repeated when a signal interrupts them.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};

use rustix::ioctl::{Ioctl, IoctlOutput, Opcode};
use rustix::mm::{MapFlags, ProtFlags};

use super::abi::{self, Request};
use crate::driver::{DriverError, DriverResult, Errno, Mapping, Owner};

/// Makes a call until it ends in something other than `EINTR` or `EAGAIN`.
pub(super) fn retry<T, E: Into<io::Error>>(
    mut call: impl FnMut() -> Result<T, E>,
) -> DriverResult<T> {
    loop {
        let error: io::Error = match call() {
            Ok(value) => return Ok(value),
            Err(error) => error.into(),
        };
        if !matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) {
            return Err(error.raw_os_error().map_or(Errno::IO, Errno).into());
        }
    }
}

pub(super) fn open(path: &str) -> DriverResult<OwnedFd> {
    retry(|| File::options().read(true).write(true).open(path)).map(OwnedFd::from)
}

/// Makes an ioctl, and gives back its argument as the kernel left it.
///
/// # Safety
///
/// `file` is of the kind that defines `request`, and any addresses in `argument` are valid for what
/// the kernel does with them.
pub(super) unsafe fn ioctl<T>(
    file: BorrowedFd<'_>,
    request: Request<T>,
    mut argument: T,
) -> DriverResult<T> {
    // SAFETY: the caller's promise.
    retry(|| unsafe { rustix::ioctl::ioctl(file, IoctlCall(request.0, &mut argument)) })?;
    Ok(argument)
}

struct IoctlCall<'a, T>(u32, &'a mut T);

// SAFETY: a `Request<T>` pairs each number with its argument's type, and the result is unused.
unsafe impl<T> Ioctl for IoctlCall<'_, T> {
    type Output = ();
    const IS_MUTATING: bool = true;

    fn opcode(&self) -> Opcode {
        self.0 as Opcode
    }

    fn as_ptr(&mut self) -> *mut c_void {
        ptr::from_mut(self.1).cast()
    }

    unsafe fn output_from_ptr(_: IoctlOutput, _: *mut c_void) -> rustix::io::Result<()> {
        Ok(())
    }
}

/// Maps uncached memory of a device. `offset` may be past 4 GiB even in a 32-bit process.
pub(super) fn map(file: BorrowedFd<'_>, offset: u64, bytes: usize) -> DriverResult<Mapping> {
    map_pages(file, offset, bytes, None)
}

/// Maps the whole of a dma-buf from elsewhere, which may be cached.
pub(super) fn map_dma_buf(dma_buf: BorrowedFd<'_>) -> DriverResult<Mapping> {
    let mut file = File::from(retry(|| dma_buf.try_clone_to_owned())?);
    let bytes = retry(|| file.seek(SeekFrom::End(0)))?;
    let bytes = usize::try_from(bytes).map_err(|_| Errno::NOMEM)?;
    if bytes == 0 || !bytes.is_multiple_of(crate::driver::PAGE_BYTES) {
        return Err(DriverError::invalid(format!("its {bytes} bytes are not whole pages")));
    }
    map_pages(dma_buf, 0, bytes, Some(file.into()))
}

fn map_pages(
    file: BorrowedFd<'_>,
    offset: u64,
    bytes: usize,
    dma_buf: Option<OwnedFd>,
) -> DriverResult<Mapping> {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel picks the address, so no memory that is in use changes.
    let start = retry(|| unsafe {
        rustix::mm::mmap(ptr::null_mut(), bytes, access, MapFlags::SHARED, file, offset)
    })?;
    let start = NonNull::new(start.cast()).ok_or(Errno::NOMEM)?;
    // SAFETY: the pages stay mapped until `Mapped` is dropped.
    Ok(unsafe { Mapping::new(start, bytes, Mapped { start, bytes, dma_buf }) })
}

#[derive(Debug)]
struct Mapped {
    start: NonNull<u8>,
    bytes: usize,
    /// Set if the memory may be cached.
    dma_buf: Option<OwnedFd>,
}

// SAFETY: the pointer is used only to unmap the pages, which any thread may do.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

impl Owner for Mapped {
    fn with_cpu_access(&self, writes: bool, copy: &mut dyn FnMut()) -> DriverResult<()> {
        let access = if writes { abi::DMA_BUF_SYNC_RW } else { abi::DMA_BUF_SYNC_READ };
        let sync = |flags| {
            let Some(dma_buf) = &self.dma_buf else { return Ok(()) };
            // SAFETY: Linux imported the file as a dma-buf, and the argument holds no address.
            unsafe { ioctl(dma_buf.as_fd(), abi::DMA_BUF_IOCTL_SYNC, abi::dma_buf_sync { flags }) }
                .map(drop)
        };
        sync(access)?;
        copy();
        sync(access | abi::DMA_BUF_SYNC_END)
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing refers to it any more.
        if let Err(error) = unsafe { rustix::mm::munmap(self.start.as_ptr().cast(), self.bytes) } {
            log::warn!("cannot unmap GPU memory: {error}");
        }
    }
}
