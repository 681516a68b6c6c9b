//! `vc4 run --profile`: where the modelled time went, by source line and by cause of stall.

use std::collections::BTreeMap;
use std::fmt::Write;

use vc4_core::binary::Kernel;
use vc4_runtime::__private::Stalls;
use vc4_runtime::{Modelled, Stats};

/// Clocks that a QPU takes to issue an instruction.
const ISSUE_CLOCKS: u64 = 4;

#[derive(Default)]
struct Cost {
    issued: u64,
    stalls: Stalls,
}

impl Cost {
    /// Each cause's clocks, the largest first.
    fn causes(&self) -> Vec<(&'static str, u64)> {
        let all = [("issuing", self.issued * ISSUE_CLOCKS)].into_iter().chain(self.stalls.fields());
        let mut causes: Vec<_> = all.filter(|&(_, clocks)| clocks > 0).collect();
        causes.sort_by_key(|&(_, clocks)| std::cmp::Reverse(clocks));
        causes
    }

    fn clocks(&self) -> u64 {
        self.causes().iter().map(|(_, clocks)| clocks).sum()
    }
}

pub fn report(kernel: &Kernel, totals: &Stats, modelled: &Modelled) -> String {
    let mut lines: BTreeMap<Option<(&str, u32)>, Cost> = BTreeMap::new();
    for (cost, &span) in modelled.profile.iter().zip(&modelled.spans) {
        let line = lines
            .entry(kernel.location(span).map(|place| (place.file.as_str(), place.line)))
            .or_default();
        line.issued += cost.issued;
        line.stalls += cost.stalls;
    }
    let mut all = Cost::default();
    for line in lines.values() {
        all.issued += line.issued;
        all.stalls += line.stalls;
    }

    let (cycles, launch) = (modelled.cycles, modelled.launch_cycles);
    let mut text = format!("{totals}: {cycles} cycles, of which {launch} are the launch.\n");
    text += "Shares are of the QPUs' time.\n\n share      issued  line: causes\n";
    let share = |clocks: u64| 100.0 * clocks as f64 / all.clocks().max(1) as f64;
    let name = |place: Option<(&str, u32)>| {
        place.map_or("no line".into(), |(file, line)| format!("{file}:{line}"))
    };
    let rows = lines.iter().map(|(&place, cost)| (name(place), cost)).chain([("all".into(), &all)]);
    for (name, cost) in rows.filter(|(_, cost)| cost.clocks() > 0) {
        let causes: Vec<String> = cost
            .causes()
            .iter()
            .map(|&(cause, clocks)| format!("{cause} {:.1}%", share(clocks)))
            .collect();
        let _ = writeln!(
            text,
            "{:>5.1}% {:>11}  {name}: {}",
            share(cost.clocks()),
            cost.issued,
            causes.join(", ")
        );
    }
    text
}
