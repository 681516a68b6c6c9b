//! Which part of the GPU limits a launch: by the model, or by the hardware's counters.

use std::fmt::{Formatter, Result};

use super::percent;
use crate::{Counters, Modelled, Stats};

const QPUS: u64 = 12;
const TMUS: u64 = 6;

const FEWER_INSTRUCTIONS: &str = "make the dearest lines do less";
const FEWER_LOADS: &str = "load fewer words, and have neighbouring items load neighbouring words";
const MORE_ITEMS: &str = "give the launch more items";

pub(super) fn write(f: &mut Formatter<'_>, stats: &Stats) -> Result {
    if stats.used_cpu() {
        writeln!(
            f,
            "  The CPU did part of the work, which is often most of the time. What follows leaves it out."
        )?;
    }
    match (&stats.modelled, &stats.counters) {
        _ if stats.passes == 0 => Ok(()),
        (Some(modelled), _) => write_modelled(f, modelled),
        (None, Some(counters)) => write_counted(f, counters),
        (None, None) => {
            writeln!(f, "  This target has no counters. The emulator gives times by line.")
        }
    }
}

fn write_modelled(f: &mut Formatter<'_>, modelled: &Modelled) -> Result {
    let Modelled { cycles, launch_cycles, busy, stalls, .. } = modelled;
    let waited = stalls.fields().map(|(_, clocks)| clocks).sum::<u64>();
    let idle = (cycles - launch_cycles).saturating_sub((busy.qpus + waited) / QPUS);
    let mut units = vec![
        ("starting passes", *launch_cycles, "give each launch more work"),
        ("the QPUs", busy.qpus / QPUS, FEWER_INSTRUCTIONS),
        ("the TMUs", busy.tmus / TMUS, FEWER_LOADS),
        ("memory", busy.dram, "move fewer bytes, or do more with each in one kernel"),
        (
            "DMA stores",
            busy.dma_store,
            "store fewer bytes, and have neighbouring items store neighbouring words",
        ),
        (
            "DMA loads",
            busy.dma_load,
            "use fewer atomics and narrow stores, which read memory first",
        ),
        ("storing tiles", busy.tile_transfers, "store fewer words, or do more in one kernel"),
    ];
    units.retain(|unit| unit.1 > 0);
    units.sort_by_key(|unit| std::cmp::Reverse(unit.1));
    // The QPUs can lose more time, to latency or for lack of work, than any unit spends working.
    let losses = [
        ("waiting for loads", stalls.tmu / QPUS, FEWER_LOADS),
        (
            "waiting for one another",
            stalls.synchronisation / QPUS,
            "use fewer atomics and scattered stores",
        ),
        ("idle QPUs", idle, MORE_ITEMS),
    ];
    let is_saturated = units.first().is_some_and(|unit| 2 * unit.1 >= *cycles);
    let limits = losses.iter().filter(|_| !is_saturated).chain(units.first());
    write_limit(f, limits.copied(), *cycles)?;
    let shares =
        units.iter().map(|&(name, clocks, _)| format!("{name} {:.0}%", percent(clocks, *cycles)));
    writeln!(f, "  Busy: {}", Vec::from_iter(shares).join(", "))
}

fn write_counted(f: &mut Formatter<'_>, counters: &Counters) -> Result {
    let states = [
        ("executing instructions", counters.executing_cycles, FEWER_INSTRUCTIONS),
        ("waiting for loads", counters.tmu_stall_cycles, FEWER_LOADS),
        ("waiting for the tile buffer", counters.scoreboard_stall_cycles, "do more in one kernel"),
        ("idle QPUs", counters.idle_cycles, MORE_ITEMS),
    ];
    let whole = states.iter().map(|state| state.1).sum();
    write_limit(f, states.into_iter(), whole)?;
    let shares = states.map(|(name, clocks, _)| format!("{name} {:.0}%", percent(clocks, whole)));
    writeln!(f, "  The QPUs' counted time: {}", shares.join(", "))?;
    writeln!(f, "  Counters:")?;
    counters.fields().try_for_each(|(name, count)| writeln!(f, "    {count:>14}  {name}"))
}

/// Each candidate has a name, its clocks and a cure.
fn write_limit<'a>(
    f: &mut Formatter<'_>,
    candidates: impl Iterator<Item = (&'a str, u64, &'a str)>,
    whole: u64,
) -> Result {
    let Some((name, clocks, cure)) = candidates.max_by_key(|it| it.1) else { return Ok(()) };
    writeln!(f, "  Limited by {name} ({:.0}% of the time): {cure}", percent(clocks, whole))
}
