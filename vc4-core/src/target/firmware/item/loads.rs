//! Turns the loads that a TMU can serve into fetches.
//!
//! An offset is clamped into its region, unless it is affine and the launch can check it.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::RegionLayout;
use super::bounds::BoundsProver;
use super::freshness::Freshness;
use crate::analysis::needed::surely_needed;
use crate::analysis::sites::sites;
use crate::analysis::uniformity::written_regions;
use crate::analysis::uses::contains;
use crate::ir::words::from_word;
use crate::ir::{Function, Op, Rewrite, Rewriter, Type, Value, rewrite};

pub fn lower_loads(mut prover: BoundsProver, layout: &RegionLayout) -> Function {
    let function = prover.affines.function;
    let (sites, written, needed) = (sites(function), written_regions(function), needed(function));
    let (freshness, mut fetches) = (Freshness::new(function, &sites), FxHashMap::default());
    for site in sites.iter().filter(|site| site.is_load()) {
        let is_shared = !function.is_private(site.region) && !function.is_local(site.region);
        if is_shared && freshness.is_fresh(site, &mut prover.affines, prover.assumptions) {
            let in_bounds = needed.contains(site.value) && prover.is_inside(site, site.bytes);
            let op = if written.contains(site.region) { Op::OrderedFetch } else { Op::Fetch };
            fetches.insert(site.value, (op, in_bounds));
        }
    }
    rewrite(function, &mut LoadsToFetches { fetches, layout })
}

/// Of the loads that are left, those that need no clamp.
pub fn find_in_bounds(prover: &mut BoundsProver) -> EntitySet<Value> {
    let (function, mut in_bounds) = (prover.affines.function, EntitySet::new());
    if prover.assumptions.allowed
        && contains(function, function.nodes(), |op| matches!(op, Op::Load(_)))
    {
        let needed = needed(function);
        for site in sites(function).iter().filter(|site| site.is_load()) {
            if needed.contains(site.value) && prover.is_inside(site, site.bytes) {
                in_bounds.insert(site.value);
            }
        }
    }
    in_bounds
}

fn needed(function: &Function) -> EntitySet<Value> {
    let is_fixed = |condition: Value| function[condition].op.floats();
    surely_needed(function, &|node| !node.condition().is_some_and(is_fixed))
}

struct LoadsToFetches<'a> {
    /// The kind of fetch that a load becomes, and whether it is surely in bounds.
    fetches: FxHashMap<Value, (Op, bool)>,
    layout: &'a RegionLayout,
}

impl Rewrite for LoadsToFetches<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        let (Some(&(fetch, in_bounds)), Op::Load(memory), Some(region)) =
            (self.fetches.get(&value), data.op, data.op.region())
        else {
            return rewriter.copy_inst(value);
        };
        let (mut offset, b) = (rewriter.value(data.args[0]), &mut rewriter.new);
        let place = self.layout.place(region);

        if !in_bounds {
            offset = place.clamp(b, offset, memory.access.bytes(Type::I32));
        }
        let element = place.fetch(b, fetch, offset, memory.access);
        from_word(b, element, data.ty)
    }
}
