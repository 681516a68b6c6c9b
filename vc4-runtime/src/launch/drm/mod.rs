//! Follows the launch plan of the `drm` target.

use std::sync::Arc;

use vc4_core::binary::drm::Plan;

use super::{Chosen, Launch, damaged};
use crate::Result;
use crate::gpu::drm::DrmGpu;

pub(super) fn run(
    _gpu: &Arc<DrmGpu>,
    _launch: &Launch<'_>,
    _chosen: &Chosen<'_, Plan>,
) -> Result<()> {
    Err(damaged("has no passes"))
}
