//! The QPUs' modelled time by source line, and by cause of stall.

use std::collections::BTreeMap;
use std::fmt::{Formatter, Result};

use super::{Launches, percent};
use crate::Modelled;
use crate::stats::InstructionCost;

pub(super) fn write(
    f: &mut Formatter<'_>,
    launches: &Launches,
    variant: usize,
    modelled: &Modelled,
) -> Result {
    let codes = launches.compiled(variant).1;
    let spans = codes.iter().flat_map(|code| (0..code.words.len()).map(|at| code.spans.get(at)));
    let (mut lines, mut all) = (BTreeMap::<_, InstructionCost>::new(), InstructionCost::default());
    for (&cost, span) in modelled.profile.iter().zip(spans) {
        *lines.entry(span.and_then(|&span| launches.line(span))).or_default() += cost;
        all += cost;
    }
    let whole = clocks(&all);
    if whole == 0 {
        return Ok(());
    }
    writeln!(f, "  The QPUs' time, by line:\n     share      issued  line: causes")?;
    let name =
        |line: Option<_>| line.map_or("no line".into(), |(file, line)| format!("{file}:{line}"));
    let rows = lines.iter().map(|(&line, cost)| (name(line), cost)).chain([("all".into(), &all)]);
    for (name, cost) in rows.filter(|(_, cost)| clocks(cost) > 0) {
        let describe = |&(cause, clocks): &_| format!("{cause} {:.1}%", percent(clocks, whole));
        let causes = Vec::from_iter(causes(cost).iter().map(describe)).join(", ");
        writeln!(
            f,
            "    {:>5.1}% {:>11}  {name}: {causes}",
            percent(clocks(cost), whole),
            cost.issued
        )?;
    }
    Ok(())
}

/// Each cause's clocks, the largest first.
fn causes(cost: &InstructionCost) -> Vec<(&'static str, u64)> {
    /// Clocks that a QPU takes to issue an instruction.
    const ISSUE_CLOCKS: u64 = 4;
    let all = [("issuing", cost.issued * ISSUE_CLOCKS)].into_iter().chain(cost.stalls.fields());
    let mut causes: Vec<_> = all.filter(|&(_, clocks)| clocks > 0).collect();
    causes.sort_by_key(|&(_, clocks)| std::cmp::Reverse(clocks));
    causes
}

fn clocks(cost: &InstructionCost) -> u64 {
    causes(cost).iter().map(|(_, clocks)| clocks).sum()
}
