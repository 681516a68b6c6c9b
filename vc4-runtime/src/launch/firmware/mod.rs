//! Follows the launch plan of the `firmware` target.

use std::sync::Arc;

use vc4_core::binary::firmware::Plan;

use super::{Chosen, Launch, damaged};
use crate::Result;
use crate::gpu::firmware::FirmwareGpu;

pub(super) fn run(
    _gpu: &Arc<FirmwareGpu>,
    _launch: &Launch<'_>,
    _chosen: &Chosen<'_, Plan>,
) -> Result<()> {
    Err(damaged("has no passes"))
}
