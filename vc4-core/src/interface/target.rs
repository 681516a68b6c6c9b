//! The targets that a kernel can be compiled for.

use std::fmt;

/// A way to run kernels on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// As fragment shaders, through Linux's vc4 driver. It needs no root and no set-up.
    Drm,
    /// As user programs, through the firmware's mailbox. It leaves nothing to the CPU, and needs KMS off.
    Firmware,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Drm => "drm",
            Self::Firmware => "firmware",
        })
    }
}
