//! `share-clamps`: gives one clamp to the loads that every item makes and that move together.
//!
//! It adds the assumption that they are in range. To tell which loads those are, it must know the
//! shader's own tests, which `pixels` wrote, from the kernel's.

use super::super::pixels::{is_kernels_choice, is_live_test};
use super::Loads;
use crate::analysis::affine::Affine;
use crate::analysis::needed::surely_needed;
use crate::analysis::sites::{Scope, Site, reached, sites};

use crate::ir::polynomial::constant_distance;
use crate::ir::{Expr, Expressions, Function, ScalarOp, Sweep, Value, polynomial};

/// A load that is assumed in range. It fetches at `leader + shift`, clamped to `limit`, plus `base`.
#[derive(Clone, Copy)]
pub struct SharedClamp {
    pub leader: Value,
    pub shift: Expr,
    pub limit: Expr,
    pub base: Expr,
}

impl Loads<'_> {
    /// Groups the loads that every item makes by how their addresses move.
    pub fn share_clamps(&mut self, new: &mut Function) {
        let function = self.affines.function;
        let (sites, used) =
            (sites(function), surely_needed(function, &|node| is_kernels_choice(function, node)));
        let mut groups: Vec<Vec<(&Site, Affine)>> = Vec::new();
        for site in &sites {
            let is_certain = |scope: &Scope| match scope {
                Scope::Arm(branch, _) => {
                    function[branch.condition].op.floats()
                        || is_live_test(function, branch.condition)
                }
                Scope::Loop(_) => true,
            };
            let is_private = function.is_private(site.region);
            if !used.contains(site.value) || !site.path.iter().all(is_certain) || is_private {
                continue;
            }
            let back = if site.bytes == 4 {
                Some(0)
            } else {
                self.byte_in_word(new, site.value, site.region)
            };
            let Some(back) = back else { continue };
            let mut form = self.affines.of(site.address);
            form.constant = polynomial::add(&new.expressions, form.constant, -back);
            match groups
                .iter_mut()
                .find(|group| group[0].0.path == site.path && group[0].1.terms == form.terms)
            {
                Some(group) => group.push((site, form)),
                None => groups.push(vec![(site, form)]),
            }
        }
        for group in groups.iter().filter(|group| group.len() > 1 && !group[0].1.terms.is_empty()) {
            self.share_clamp(group, new);
        }
    }

    fn share_clamp(&mut self, group: &[(&Site, Affine)], new: &mut Function) -> Option<()> {
        let (e, leader) = (&new.expressions.clone(), group[0].0);
        let (sweep, runs) = self.sweep(leader, &group[0].1, e)?;
        let constants = group.iter().map(|(_, form)| form.constant);
        let lowest = constants.reduce(|a, b| match constant_distance(e, a, b) {
            Some(distance) => {
                if distance < 0 {
                    b
                } else {
                    a
                }
            }
            None => e.calc(ScalarOp::SMin, a, b),
        })?;
        let (zero, mut bases) = (e.int(0), Vec::new());
        let mut limit = e.int(i32::MAX);
        for (site, form) in group {
            let (length, base) =
                (self.length(site.region), polynomial::sub(e, form.constant, lowest));
            let last = polynomial::add(e, length, -4);
            let room = polynomial::sub(e, last, base);
            limit = e.calc(ScalarOp::SMin, limit, room);
            bases.push(base);
        }
        let constant = polynomial::add(e, sweep.constant, lowest);
        let mut holds = vec![
            e.within(Sweep { constant, ..sweep }, zero, limit),
            e.calc(ScalarOp::SLe, zero, limit),
        ];
        holds.extend(bases.iter().map(|&base| e.calc(ScalarOp::ULt, base, 1 << 30)));
        let holds = e.all(holds);
        let idle = e.not(runs);
        new.assume(e.calc(ScalarOp::Or, holds, idle));
        // Linux checks every fetch, even one that never runs.
        let limit = e.pick(holds, limit, zero);
        let leading = self.affines.of(leader.address).constant;
        let shift = polynomial::sub(e, lowest, leading);
        for ((site, _), base) in group.iter().zip(bases) {
            let base = e.pick(holds, base, zero);
            self.shared[site.value] =
                Some(SharedClamp { leader: leader.address, shift, limit, base });
        }
        Some(())
    }

    /// The values that an address takes, less its constant, and whether the load runs at all.
    fn sweep(&mut self, site: &Site, form: &Affine, e: &Expressions) -> Option<(Sweep, Expr)> {
        let function = self.affines.function;
        let moving = Affine { constant: e.int(0), terms: form.terms.clone() };
        let sweep = moving.sweep(function, |id| {
            let trips = site.trips(id, &mut self.affines).filter(|trips| trips.exact)?;
            // Too many for any buffer, if the count means nothing.
            Some(e.pick(trips.valid, trips.count, u32::MAX))
        })?;
        let kernels_own =
            site.path.iter().filter(|scope| !is_live_test(function, scope.condition()));
        Some((sweep, reached(function, kernels_own.copied())?))
    }
}
