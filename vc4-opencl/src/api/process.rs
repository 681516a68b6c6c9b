//! What the C library knows of the process that has loaded the driver.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub fn user() -> u32 {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::geteuid() }
}

/// The file that this code was loaded from.
pub fn library_path() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain pointers, and `dladdr` leaves its name null or a C string.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(library_path as *const _, &mut found);
        CStr::from_ptr(found.dli_fname.as_ref().map(|_| found.dli_fname)?)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
