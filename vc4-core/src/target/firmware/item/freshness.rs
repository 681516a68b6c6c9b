//! Decides which loads of a written buffer a TMU may still serve.
//!
//! DMA stores pass the caches by, so a TMU may give a word's old value for the rest of the launch.
//! It serves a load only if the word cannot have been stored before:
//!
//! - by the item itself, which is decided from the two addresses;
//! - by an item that it has heard from, across a barrier or through an atomic;
//! - by any item, where addresses depend on data. Such a race has no defined result, but kernels
//!   that mark visited nodes and the like count on seeing one value or the other.

use crate::analysis::affine::Affines;
use crate::analysis::atomics::used_atomics;
use crate::analysis::overlap::{distance, misses_earlier_iterations, overlap};
use crate::analysis::sites::Site;
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::contains_barrier;
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Add, ULe};
use crate::ir::{Function, Op, polynomial};

/// Past this many assumptions, addresses that differ by a launch value are taken to meet.
const MAX_ASSUMPTIONS: usize = 128;

pub struct Freshness<'a> {
    writes: Vec<&'a Site<'a>>,
    /// Takes as varying whatever depends on memory.
    from_data: Uniformity,
    has_barrier: bool,
    has_handshake: bool,
}

impl<'a> Freshness<'a> {
    pub fn new(function: &Function, sites: &'a [Site<'a>]) -> Self {
        Self {
            writes: sites.iter().filter(|site| !site.is_load()).collect(),
            from_data: Uniformity::with_sources(function, &|value| {
                function[value].op.region().is_some()
            }),
            has_barrier: contains_barrier(function, function.nodes()),
            has_handshake: !used_atomics(function).is_empty(),
        }
    }

    pub fn is_fresh(
        &self,
        load: &Site,
        affines: &mut Affines,
        assumptions: &mut Assumptions,
    ) -> bool {
        let mut writes = self.writes.iter().filter(|write| write.region == load.region);
        let all_hidden = |assumptions: &mut _| {
            writes.all(|write| self.is_hidden(write, load, affines, assumptions)).then_some(())
        };
        assumptions.tentatively(all_hidden).is_some()
    }

    /// Whether the load surely never sees this write.
    fn is_hidden(
        &self,
        write: &Site,
        load: &Site,
        affines: &mut Affines,
        assumptions: &mut Assumptions,
    ) -> bool {
        let from_data = |site: &Site| !self.from_data.is_uniform(site.address);
        if self.has_handshake
            || matches!(write.op, Op::Atomic(..))
            || from_data(write)
            || from_data(load)
        {
            return false;
        }
        if !write.may_precede(load) {
            return true;
        }
        let (e, loops) = (&affines.function.expressions, Vec::from_iter(write.shared_loops(load)));
        let [stored, loaded] = [write, load].map(|site| affines.of(site.address));
        if self.has_barrier || stored.terms != loaded.terms {
            return false;
        }
        let Some(distance) = distance(e, &stored, &loaded) else {
            let distance = polynomial::sub(e, loaded.constant, stored.constant);
            let reach = e.calc(Add, distance, load.bytes - 1);
            return loops.is_empty()
                && assumptions.made.len() < MAX_ASSUMPTIONS
                && assumptions.assume(e.calc(ULe, load.bytes + write.bytes - 1, reach));
        };
        let sees_this_iteration = write.comes_before(load) && overlap(write, load, distance.into());
        !sees_this_iteration
            && (loops.is_empty()
                || misses_earlier_iterations(write, load, &loops, affines)
                    .is_some_and(|misses| assumptions.assume(misses)))
    }
}
