//! The forms of a kernel that differ in what they leave to the launch to prove.
//!
//! A launch that proves a check from its sizes and arguments runs code without it. The same goes
//! for the ends of loops.

use crate::interface::Reporting;
use crate::ir::{Expr, Function};
use crate::lower::checks::{Proofs, Proved, prove_checks};
use crate::opt;
use crate::options::Options;

/// Which of a target's variants to build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Only the one for usual launches.
    Fastest,
    All,
    /// Only one that suits every launch, and is quick to compile.
    LastResort,
}

pub struct Reading {
    /// The launches that it serves.
    pub condition: Expr,
    pub function: Function,
    pub wanted: Wanted,
}

/// For a kernel that still has all its checks. A launch takes the first that it can.
pub fn readings(lowered: &Function, options: &Options) -> Vec<Reading> {
    let proofs = prove_checks(lowered);
    let read = |kernel: &Function, proved: &Proved, wanted| {
        let function = opt::with_checks(kernel, proved, options);
        Reading { condition: proved.condition, function, wanted }
    };
    let fastest = match opt::with_plain_loop_ends(lowered, options) {
        Some((plainer, is_plain)) => {
            let Proofs { always, exactly, hopefully } = prove_checks(&plainer);
            let reading = read(&plainer, &hopefully.or(exactly).unwrap_or(always), Wanted::Fastest);
            Some(Reading {
                condition: lowered.expressions.all([is_plain, reading.condition]),
                ..reading
            })
        }
        None => proofs.hopefully.map(|it| read(lowered, &it, Wanted::Fastest)),
    };
    let mut readings = Vec::from_iter(fastest);
    readings.push(read(lowered, proofs.exactly.as_ref().unwrap_or(&proofs.always), Wanted::All));
    if proofs.exactly.is_some() {
        let mut failing = lowered.clone();
        failing.reporting = Some(Reporting::Foreseen);
        readings.push(read(&failing, &proofs.always, Wanted::LastResort));
    }
    readings
}
