//! The real drivers, which make system calls. Only Linux has them.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
pub(crate) use linux::open;

#[cfg(not(target_os = "linux"))]
pub(crate) fn open(_: &[crate::Target]) -> crate::Result<(crate::device::Driver, String)> {
    Err(crate::Error::new(crate::ErrorKind::NoGpu, "a VideoCore IV can be used only on Linux"))
}
