//! Runs a launch on the CPU device.

#[cfg(feature = "emulator")]
mod emulated;
mod lend;
mod panics;
mod shares;

use vc4_core::binary::{Support, Target, Variant};

use super::verdicts::Saved;
use super::{Launch, drm};
use crate::gpu::Gpu;
use crate::gpu::usage::Spoilage;
use crate::kernel::native::Native;
use crate::{Error, ErrorKind, Result};

/// The commonest failure, as the standard library and as a GPU word it.
const OUT_OF_RANGE: [&str; 2] =
    ["index out of bounds: the len is", "index out of range: the length is"];

/// A Rust kernel has `native`.
pub(super) fn run(
    gpu: &Gpu,
    cores: usize,
    launch: &Launch<'_>,
    native: Option<Native>,
) -> Result<()> {
    match (native, &launch.kernel.cpu) {
        (Some(native), _) => call(gpu, cores, launch, native),
        (None, routine @ Support::Built { .. }) => {
            let chosen = launch.choose(routine, Target::Drm, |_| Ok(None))?;
            // The routine is none of the variants that a profile tells of.
            launch.ledger.update(|stats| stats.subject.forget_choice());
            let Some(chosen) = chosen else { return Ok(()) };
            launch.judged(gpu, &chosen, |launch, _| drm::run(gpu, launch, &chosen))
        }
        #[cfg(feature = "emulator")]
        (None, _) => launch.tracking_spoilage(gpu, || emulated::run(launch)),
        #[cfg(not(feature = "emulator"))]
        (None, _) => Err(Error::new(
            ErrorKind::Unsupported,
            "its binary has no code for the CPU; build it again, or turn on the `emulator` feature",
        )),
    }
}

fn call(gpu: &Gpu, cores: usize, launch: &Launch<'_>, native: Native) -> Result<()> {
    if launch.grid.items() == 0 {
        return Ok(());
    }
    let is_doomed = match &launch.kernel.drm {
        drm @ Support::Built { .. } => is_doomed(launch, drm)?,
        _ => is_doomed(launch, &launch.kernel.firmware)?,
    };
    let outputs = launch.outputs();
    let saved = Saved::of(&outputs, is_doomed);
    // One thread keeps what the items print in their order.
    let cores = if launch.kernel.prints.is_empty() { cores } else { 1 };
    let outcome = launch.tracking_spoilage(gpu, || {
        let panic = shares::run(cores, launch, native)?;
        launch.ledger.update(|stats| stats.host_items += u64::from(launch.grid.items()));
        let Some((item, message)) = panic else { return Ok(()) };
        let message = message.replacen(OUT_OF_RANGE[0], OUT_OF_RANGE[1], 1);
        let message = format!("{message} (item {})", launch.grid.name(item as u32));
        Err(Error::new(ErrorKind::KernelFailed, message))
    });
    match outcome {
        Err(error) if is_doomed => saved.restore().and(Err(error)),
        Err(error) if native.defers_failure => {
            let why = Spoilage::Failed(
                format!("kernel `{}`: {error}", launch.kernel.signature.name).into(),
            );
            gpu.when_finished(launch.ledger, &outputs, Box::new(|| Some(why)));
            Ok(())
        }
        outcome => outcome,
    }
}

/// Holds the launch against what a GPU requires of it. Gives whether the GPU would see from its sizes and
/// arguments that an item fails a check, and so would leave its outputs as they are.
fn is_doomed<Plan>(launch: &Launch<'_>, support: &Support<Plan>) -> Result<bool> {
    let Support::Built { expressions, requirements, variants } = support else { return Ok(false) };
    let values = launch.evaluate(expressions, |_, _| 0);
    launch.check_requirements(requirements, &values)?;
    Ok(variants.iter().find(|it| values.holds(it.condition)).is_some_and(Variant::foresees_failure))
}
