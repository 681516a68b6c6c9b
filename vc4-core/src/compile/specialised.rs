//! Copies of a kernel that differ in what they leave to the launch to prove.
//!
//! A launch that proves a check from its sizes and arguments runs code without it. The same goes
//! for the ends of loops.

use crate::interface::Reporting;
use crate::ir::{Expr, Function};
use crate::lower::checks::{Proofs, Proved, prove_checks};
use crate::opt;
use crate::options::{Options, Pass};

/// Which of a target's variants to build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Only the one for usual launches.
    Fastest,
    All,
    /// Only one that suits every launch, and is quick to compile.
    LastResort,
}

impl Wanted {
    /// Whether to build the variants for usual launches, or the general ones.
    pub fn includes(self, is_usual: bool, options: &Options) -> bool {
        match is_usual {
            true => self != Self::LastResort && options.runs(Pass::FastVariant),
            false => self != Self::Fastest,
        }
    }
}

/// A kernel without the code that some launches prove needless.
pub struct Specialised {
    /// The launches that it serves.
    pub condition: Expr,
    pub function: Function,
    pub wanted: Wanted,
}

/// For a kernel that still has all its checks. A launch takes the first that it can.
pub fn specialise(lowered: &Function, options: &Options) -> Vec<Specialised> {
    let proofs = prove_checks(lowered);
    let without = |kernel: &Function, proved: &Proved, wanted| {
        let function = opt::with_checks(kernel, proved, options);
        Specialised { condition: proved.condition, function, wanted }
    };
    let fastest = match opt::with_plain_loop_ends(lowered, options) {
        Some((plainer, is_plain)) => {
            let Proofs { always, necessary, sufficient } = prove_checks(&plainer);
            let kernel =
                without(&plainer, &sufficient.or(necessary).unwrap_or(always), Wanted::Fastest);
            let condition = lowered.expressions.all([is_plain, kernel.condition]);
            Some(Specialised { condition, ..kernel })
        }
        None => proofs.sufficient.map(|it| without(lowered, &it, Wanted::Fastest)),
    };
    let mut kernels = Vec::from_iter(fastest);
    let proved = proofs.necessary.as_ref().unwrap_or(&proofs.always);
    kernels.push(without(lowered, proved, Wanted::All));
    if proofs.necessary.is_some() {
        let mut failing = lowered.clone();
        failing.reporting = Some(Reporting::Foreseen);
        kernels.push(without(&failing, &proofs.always, Wanted::LastResort));
    }
    kernels
}
