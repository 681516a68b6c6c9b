//! Takes guards on the ids out of the kernel and into its domain.
//!
//! ```text
//! for x in 0..width { if x < n { body } }    =>    for x in 0..min(width, n) { body }
//! ```
//!
//! A guard qualifies if it covers all of the kernel's effects, and compares one id, scaled and
//! shifted, with a launch value.

use super::Domain;
use super::guards::{self, Decided, Guard, Interval};
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::conditions::common_facts;
use crate::analysis::sample::SampleLaunch;
use crate::analysis::sites::sites;
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Or, SLt, SMax, UMin};
use crate::ir::{Expr, Expressions, Function, Id, rewrite};

/// Needs: a whole domain without groups. Gives `None` if no guard qualifies.
pub fn opt_narrow_range(
    function: &Function,
    domain: &mut Domain,
    assumptions: &mut Assumptions,
) -> Option<Function> {
    let (e, sites) = (&function.expressions, sites(function));
    let facts = common_facts(function, sites.iter().filter(|site| !site.is_load()));
    let mut intervals = domain.extent.map(|size| Interval::whole(size, e));
    let mut take = |guard: &Guard| {
        let [(Atom::Id(Id::Global, axis), step)] = domain.restrict(&guard.moving, e).terms[..]
        else {
            return None;
        };
        let narrowed = guard.narrow(e.known(step)?, intervals[axis as usize], e)?;
        let Interval { first, last, .. } = narrowed.interval;
        let condition = match narrowed.hole {
            Some(hole) if !is_likely_an_end(hole, e) => return None,
            Some(hole) => e.calc(Or, e.calc(SLt, hole, first), e.calc(SLt, last, hole)),
            None => narrowed.valid,
        };
        assumptions.assume(condition).then(|| intervals[axis as usize] = narrowed.interval)?;
        Some(guard.fact)
    };
    let guards = guards::among(&facts, &mut Affines::new(function));
    let taken: Vec<_> = guards.iter().filter_map(&mut take).collect();

    // The minimums change nothing in a domain that has items, but show range analysis the bounds.
    for (axis, interval) in intervals.into_iter().enumerate().filter(|(_, it)| !it.is_whole(e)) {
        if e.constant(interval.first) != Some(0) {
            domain.low[axis] = e.calc(UMin, interval.first, interval.size);
        }
        domain.extent[axis] = e.calc(UMin, e.calc(SMax, interval.count(e), 0), interval.size);
    }
    (!taken.is_empty()).then(|| rewrite(function, &mut Decided(taken)))
}

/// Takes `id != 0` and `id != n - 1`. Any other excluded id is probably not at an end.
fn is_likely_an_end(hole: Expr, e: &Expressions) -> bool {
    const ANY_SIZE: u32 = 1000;
    let typical = SampleLaunch::with_all(ANY_SIZE).inputs();
    [0, ANY_SIZE - 1].contains(&(e.evaluate(hole, typical) as u32))
}
