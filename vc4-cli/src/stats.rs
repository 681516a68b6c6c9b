//! The JSON that `--stats` writes.

use serde_json::{Map, json};
use vc4_runtime::Stats;

/// What only the emulator counts is absent after a run on a real GPU.
pub fn json(stats: &Stats) -> String {
    let mut report = json!({
        "static_instructions": stats.static_instructions,
        "passes": stats.passes,
        "host_stores": stats.host_stores,
        "host_items": stats.host_items,
    });
    if let Some(modelled) = &stats.modelled {
        for (name, count) in [
            ("instructions", modelled.instructions),
            ("cycles", modelled.cycles),
            ("launch_cycles", modelled.launch_cycles),
            ("dma_stores", modelled.dma_stores),
            ("dma_loads", modelled.dma_loads),
            ("delay_slots", modelled.delay_slots),
            ("delay_slots_filled", modelled.delay_slots_filled),
        ] {
            report[name] = count.into();
        }
        if stats.used_cpu() {
            report["note"] = "`cycles` leaves out the CPU's share of the work".into();
        }
        let stalls = modelled.stalls.fields().map(|(cause, cycles)| (cause.into(), cycles.into()));
        report["stalls"] = Map::from_iter(stalls).into();
        let busy = modelled.busy.fields().map(|(unit, cycles)| (unit.into(), cycles.into()));
        report["busy"] = Map::from_iter(busy).into();
    }
    format!("{report:#}\n")
}
