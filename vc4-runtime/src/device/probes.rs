//! What `vc4 selftest` asks of a device that is reached through DRM.

use std::sync::Arc;

use vc4_core::binary::drm::Feature;

use super::Device;
use crate::gpu::Gpu;
use crate::gpu::drm::{DrmGpu, KnownAnswer};
use crate::{Error, ErrorKind, Result, Stats};

/// Whether the runtime uses a feature on this device.
pub fn has_feature(device: &Device, feature: Feature) -> Result<bool> {
    drm(device)?.has(feature)
}

/// Runs a shader as it is written. Gives the pixels, and what they cost.
pub fn run_known_answer(device: &Device, job: &KnownAnswer) -> Result<(Vec<u32>, Stats)> {
    drm(device)?.run_known_answer(job)
}

fn drm(device: &Device) -> Result<&Arc<DrmGpu>> {
    match device.gpu() {
        Gpu::Drm(gpu) => Ok(gpu),
        _ => Err(Error::new(ErrorKind::Unsupported, "it concerns only the drm target")),
    }
}
