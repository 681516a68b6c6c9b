//! Decides which loads of a written buffer a TMU may still serve.
//!
//! DMA stores pass the caches by, so a TMU may give a word's old value for the rest of the launch.
//! It serves a load only if the word cannot have been stored before:
//!
//! - by the item itself, which is decided from the two addresses;
//! - by an item that it has heard from, across a barrier or through an atomic;
//! - by any item, where addresses depend on data. Such a race has no defined result, but kernels
//!   that mark visited nodes and the like count on seeing one value or the other.

use super::survey::{Site, Survey};
use super::{Assumptions, uses_atomic_results};
use crate::analysis::affine::Atom;
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::contains;
use crate::ir::ScalarOp::{Add, SMax, Sub, ULe};
use crate::ir::polynomial::{self, split_constant};
use crate::ir::{Expressions, Function, Op};

/// Past this many assumptions, addresses that differ by a launch value are taken to meet.
const MAX_ASSUMPTIONS: usize = 128;

pub(super) struct Freshness<'a> {
    function: &'a Function,
    survey: &'a Survey,
    writes: Vec<&'a Site>,
    /// Takes as varying whatever depends on memory.
    from_data: Uniformity,
    has_barrier: bool,
    has_handshake: bool,
}

impl<'a> Freshness<'a> {
    pub fn new(function: &'a Function, survey: &'a Survey) -> Self {
        Self {
            function,
            survey,
            writes: survey.sites.iter().filter(|site| site.writes).collect(),
            from_data: Uniformity::with_sources(function, &|value| {
                function[value].op.region().is_some()
            }),
            has_barrier: contains(function, function.nodes(), |op| op == Op::Barrier),
            has_handshake: uses_atomic_results(function),
        }
    }

    pub fn is_fresh(&self, load: &Site, e: &Expressions, assumptions: &mut Assumptions) -> bool {
        let made = assumptions.made.len();
        let mut writes = self.writes.iter().filter(|write| write.region == load.region);
        let fresh = writes.all(|write| self.is_hidden(write, load, e, assumptions));
        if !fresh {
            assumptions.made.truncate(made);
        }
        fresh
    }

    /// Whether the load surely never sees this write.
    fn is_hidden(
        &self,
        write: &Site,
        load: &Site,
        e: &Expressions,
        assumptions: &mut Assumptions,
    ) -> bool {
        let from_data = |site: &Site| !self.from_data.is_uniform(self.function[site.value].args[0]);
        let is_atomic = matches!(self.function[write.value].op, Op::Atomic(..));
        if self.has_handshake || is_atomic || from_data(write) || from_data(load) {
            return false;
        }
        let (outer, inner) = (&write.context, &load.context);
        let shared = outer.loops.iter().zip(&inner.loops).take_while(|(a, b)| a == b).count();
        let apart = outer.arms.iter().zip(&inner.arms).any(|(a, b)| a.0 == b.0 && a.1 != b.1);
        let earlier =
            !apart && self.survey.positions[write.value] < self.survey.positions[load.value];
        if !earlier && shared == 0 {
            return true;
        }
        if self.has_barrier || write.offset.terms != load.offset.terms {
            return false;
        }
        let [(from, start), (to, end)] =
            [write, load].map(|site| split_constant(e, site.offset.constant));
        if from != to {
            let distance = polynomial::sub(e, load.offset.constant, write.offset.constant);
            let reach = e.calc(Add, distance, load.bytes - 1);
            let misses = e.calc(ULe, load.bytes + write.bytes - 1, reach);
            return shared == 0
                && assumptions.made.len() < MAX_ASSUMPTIONS
                && assumptions.assume(e, misses);
        }
        let distance = i64::from(end.wrapping_sub(start));
        !(earlier && overlap(write, load, distance))
            && self.is_left_behind(write, load, distance, &inner.loops[..shared], e, assumptions)
    }

    /// Whether the load misses what the write stored in earlier iterations of some loops.
    fn is_left_behind(
        &self,
        write: &Site,
        load: &Site,
        distance: i64,
        loops: &[usize],
        e: &Expressions,
        assumptions: &mut Assumptions,
    ) -> bool {
        let Some(&outermost) = loops.first() else { return true };
        let start = self.survey.loops[outermost].position;
        let changes =
            |atom| matches!(atom, Atom::Opaque(value) if self.survey.positions[value] >= start);
        if load.offset.terms.iter().any(|term| changes(term.0)) {
            return false;
        }
        // Each loop must step past all that the loops inside it touch.
        let mut span = e.int((distance.abs() + i64::from(load.bytes.max(write.bytes))) as i32);
        for &index in loops.iter().rev() {
            let repeat = &self.survey.loops[index];
            let Some(step) = load.offset.coefficient(Atom::Iteration(repeat.id)) else {
                return false;
            };
            if let ([_], Some(step)) = (loops, e.known(step).map(i64::from)) {
                let nearest = -distance / step;
                let meets = |later: i64| overlap(write, load, distance + step * later.max(1));
                return !(nearest - 1..=nearest + 1).any(meets);
            }
            let backwards = e.calc(Sub, 0, step);
            let stride = e.calc(SMax, step, backwards);
            let clears = e.calc(ULe, span, stride);
            if !assumptions.assume(e, clears) {
                return false;
            }
            if index != outermost {
                let Some(trips) = repeat.trips.filter(|trips| assumptions.assume(e, trips.valid))
                else {
                    return false;
                };
                let steps = e.calc(Sub, trips.count, 1);
                span = e.scale(stride, steps, span);
            }
        }
        true
    }
}

/// Whether a load this many bytes after a write shares a byte with it.
fn overlap(write: &Site, load: &Site, distance: i64) -> bool {
    -i64::from(load.bytes) < distance && distance < i64::from(write.bytes)
}
