//! Runs on the emulator a kernel whose binary has no routine for the CPU, as those of format 1 have not.

use vc4_core::binary::{ParamKind, Support, Target};

use crate::launch::args::Passed;
use crate::launch::{Launch, dispatch};
use crate::ledger::Ledger;
use crate::{Device, Result};

pub(super) fn run(launch: &Launch<'_>) -> Result<()> {
    let has_firmware = matches!(launch.kernel.firmware, Support::Built { .. });
    let emulator =
        Device::emulator_with_seed(if has_firmware { Target::Firmware } else { Target::Drm }, 0);
    let mut copies = Vec::new();
    for (index, arg) in launch.args.iter().enumerate() {
        let Passed::Buffer { region, .. } = *arg else { continue };
        let mut bytes = vec![0; region.bytes as usize];
        region.allocation.read(region.offset, &mut bytes)?;
        let copy = emulator.gpu().allocate(bytes.len())?;
        copy.write(0, &bytes)?;
        copies.push((index, region, copy, bytes));
    }
    let mut args = launch.args.clone();
    for (index, _, copy, _) in &copies {
        args[*index] = Passed::Buffer { region: copy.region(), mutable: true };
    }

    let ledger = &Ledger::new(true);
    dispatch(emulator.gpu(), &Launch { ledger, args, log: None, ..*launch }, None)?;
    for (index, region, copy, bytes) in &mut copies {
        if launch.kernel.signature.params[*index].kind != ParamKind::Read {
            copy.read(0, bytes)?;
            region.allocation.write(region.offset, bytes)?;
        }
    }
    launch.ledger.update(|stats| stats.host_items += u64::from(launch.grid.items()));
    Ok(())
}
