//! What the compiler made of a kernel, and why: its variant, its passes, and its advice.

use std::collections::BTreeSet;
use std::fmt::{Formatter, Result};

use vc4_core::binary::{Choice, Remark};

use super::{Launches, PassCost};
use crate::{Modelled, Stats};

/// How many lines a remark names.
const MOST_LINES: usize = 6;

pub(super) fn write_variant(f: &mut Formatter<'_>, launches: &Launches, variant: usize) -> Result {
    if let Some(whole) = launches.compiled(variant).0.first() {
        writeln!(f, "  Variant for {whole}")?;
    }
    for (missed, why) in &launches.misses {
        let subject = launches
            .compiled(*missed)
            .0
            .first()
            .map(|it| format!("the variant for {}", it.subject));
        writeln!(f, "  Missed {}: {why}", subject.as_deref().unwrap_or("a faster variant"))?;
    }
    Ok(())
}

pub(super) fn write_passes(
    f: &mut Formatter<'_>,
    launches: &Launches,
    variant: usize,
    stats: &Stats,
) -> Result {
    let (choices, codes) = launches.compiled(variant);
    let write_cost = |f: &mut Formatter<'_>, PassCost { count, cycles }| match stats.modelled {
        Some(_) => write!(f, "  {count:>6} × {:>9.1?}  ", Modelled::time_of(cycles / count)),
        None => write!(f, "  {count:>6} ×  "),
    };
    if !launches.passes.is_empty() {
        writeln!(f, "  Passes:")?;
    }
    let mut first_instruction = 0;
    for (number, code) in (1..).zip(&codes) {
        let cost = launches.passes.get(&Some(first_instruction));
        first_instruction += code.words.len();
        let Some(&cost) = cost else { continue };
        write_cost(f, cost)?;
        match choices.get(number) {
            Some(Choice { subject, strategy, .. }) => writeln!(f, "{subject} ({strategy})")?,
            None if codes.len() == 1 => writeln!(f, "the kernel's program")?,
            None => writeln!(f, "program {number}")?,
        }
        write_reasons(f, launches, choices.get(number))?;
    }
    if let Some(&cost) = launches.passes.get(&None) {
        write_cost(f, cost)?;
        writeln!(f, "the runtime's own, which see that a loop of unknown length has finished")?;
    }
    write_reasons(f, launches, choices.first().filter(|_| launches.passes.len() > 1))
}

/// The remarks that have no cure.
fn write_reasons(f: &mut Formatter<'_>, launches: &Launches, choice: Option<&Choice>) -> Result {
    let remarks = choice.iter().flat_map(|choice| &choice.remarks);
    for remark in remarks.filter(|remark| remark.cure.is_none()) {
        writeln!(f, "{:11}{}{}", "", places(launches, remark), remark.cause)?;
    }
    Ok(())
}

pub(super) fn write_advice(f: &mut Formatter<'_>, launches: &Launches, variant: usize) -> Result {
    let mut given = Vec::new();
    for remark in launches.compiled(variant).0.iter().flat_map(|choice| &choice.remarks) {
        let Some(cure) = remark.cure.as_ref().filter(|_| !given.contains(&remark)) else {
            continue;
        };
        writeln!(f, "  Advice: {}{}", places(launches, remark), remark.cause)?;
        writeln!(f, "    help: {cure}")?;
        given.push(remark);
    }
    Ok(())
}

/// A remark's lines, as they stand before it.
fn places(launches: &Launches, remark: &Remark) -> String {
    let lines: BTreeSet<_> = remark.spans.iter().filter_map(|&span| launches.line(span)).collect();
    let mut named: Vec<_> = lines.iter().map(|(file, line)| format!("{file}:{line}")).collect();
    if named.len() > MOST_LINES {
        named.splice(MOST_LINES.., [format!("and {} more", lines.len() - MOST_LINES)]);
    }
    named.join(", ") + if named.is_empty() { "" } else { ": " }
}
