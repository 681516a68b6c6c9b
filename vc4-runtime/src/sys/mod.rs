//! The real drivers.

use vc4_core::binary::Target;

use crate::device::Driver;
use crate::{Error, ErrorKind, Result};

pub(crate) fn open(_targets: &[Target]) -> Result<(Driver, String)> {
    Err(Error::new(ErrorKind::NoGpu, "no VideoCore IV was found"))
}
