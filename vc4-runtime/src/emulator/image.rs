//! Runs user programs on a flat image of memory, as if started through the chip's registers.

use std::sync::atomic::Ordering::Relaxed;

use vc4_core::isa::INSTRUCTION_BYTES;

use super::Options;
use super::chip::{Chip, RunEnd};
use super::fault::{Fault, TrapKind};
use super::memory::ADDRESS_MASK;
use super::timing::parameters::{DIRECT_LAUNCH, MAILBOX_LIMIT, MILLISECOND};
use crate::driver::{DriverError, DriverResult, Start};
use crate::stats::Modelled;

impl Start {
    pub(super) fn check_aligned(self) -> DriverResult<Self> {
        if !self.code.is_multiple_of(INSTRUCTION_BYTES) || !self.uniforms.is_multiple_of(4) {
            let Self { code, uniforms } = self;
            return Err(DriverError::invalid(format!(
                "code at {code:#x} must be aligned to 8 bytes, and uniforms at {uniforms:#x} to 4"
            )));
        }
        Ok(self)
    }
}

/// Runs `starts` until all have ended. `image` is bus memory from address 0, and changes only if
/// the run succeeds.
///
/// # Errors
///
/// If the image is larger than the bus, a start is misaligned, or a program breaks a rule or
/// outlasts the time limit.
pub fn run_image(image: &mut [u8], starts: &[Start], options: Options) -> DriverResult<Modelled> {
    let bytes = u32::try_from(image.len()).ok().filter(|bytes| *bytes <= ADDRESS_MASK + 1);
    let bytes = bytes.ok_or_else(|| DriverError::invalid("the GPU can address only 1 GiB"))?;
    starts.iter().try_for_each(|start| start.check_aligned().map(drop))?;
    let mut chip = Chip::new(options);
    let mapping = chip.shared.memory.allocate_at(0, bytes)?;
    chip.shared.memory.watch(0);
    let (words, tail) = image.as_chunks_mut();
    let mut last = [0; 4];
    last[..tail.len()].copy_from_slice(tail);
    for (word, bytes) in mapping.words().iter().zip(words.iter().chain([&last])) {
        word.store(u32::from_le_bytes(*bytes), Relaxed);
    }
    let limit = options.limit_or(MAILBOX_LIMIT);
    if chip.launch(starts, limit)? == RunEnd::OutOfTime {
        let message = format!(
            "a program was still running after {} ms of modelled time",
            limit / MILLISECOND
        );
        return Err(Fault::new(TrapKind::NeverEnds, message).into());
    }
    for (word, bytes) in mapping.words().iter().zip(words.iter_mut().chain([&mut last])) {
        *bytes = word.load(Relaxed).to_le_bytes();
    }
    tail.copy_from_slice(&last[..tail.len()]);
    Ok(chip.take_stats(0, DIRECT_LAUNCH).0)
}
