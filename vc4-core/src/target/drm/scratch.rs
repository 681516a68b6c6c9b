//! Gives local memory, and the private arrays that registers cannot hold, a place in scratch memory.
//!
//! ```text
//! store.tile p, x    =>    if p < size { store.scratch group * size + p, x }
//! ```
//!
//! Leaves: no local region, and only private ones whose stores can all be forwarded to their loads.

use cranelift_entity::SecondaryMap;

use super::hazards;
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::sites::{Site, sites};
use crate::analysis::uses::contains_barrier;
use crate::interface::MAX_LOCAL_BYTES;
use crate::ir::ScalarOp::ULt;
use crate::ir::words::{WORD_BYTES, offset_limit};
use crate::ir::{
    Axis, Body, Builder, Expr, Function, Id, Op, Region, Rewrite, Rewriter, Value, polynomial,
};
use crate::stages::scratch::Slices;

/// Also gives where the regions went. `None` if there is nothing to move.
pub fn lower_to_scratch(function: &Function) -> Option<(Function, Vec<Slices>)> {
    let sites = sites(function);
    let has_stages = contains_barrier(function, function.nodes());
    let has_private = sites.iter().any(|site| function.is_private(site.region));
    let hazards = has_private.then(|| hazards::find(&sites, &mut Affines::new(function)));
    let owner = |region| match &hazards {
        _ if function.is_local(region) => Some(Id::Group),
        Some(hazards) if function.is_private(region) => {
            (has_stages || hazards.reread.contains(region)).then_some(Id::Global)
        }
        _ => None,
    };
    let moved: Vec<_> = sites.iter().filter(|site| owner(site.region).is_some()).collect();
    moved.first()?;

    let (mut rewriter, mut slices) = (Rewriter::new(function), SecondaryMap::new());
    for site in moved.iter().filter(|site| site.is_load() || matches!(site.op, Op::Atomic(..))) {
        let (name, bytes) =
            (&function.regions[site.region].name, function.region_length(site.region));
        if let (None, Some(owner)) = (slices[site.region], owner(site.region)) {
            let gap = overhang(&moved, site.region, &mut Affines::new(function));
            slices[site.region] =
                Some(Slices::with_gap(&mut rewriter.new, name, owner, bytes, gap));
        }
    }
    let mut fates = SecondaryMap::new();
    for site in &moved {
        let reads_it = |other: &&Site| {
            other.region == site.region
                && !matches!(other.op, Op::Store(_))
                && site.may_precede(other)
        };
        let is_dead = matches!(site.op, Op::Store(_)) && !moved.iter().any(reads_it);
        fates[site.value] =
            slices[site.region].filter(|_| !is_dead).map_or(Fate::Dropped, Fate::Moved);
    }
    rewriter.nodes(&mut Relocate(fates), function.nodes());
    Some((rewriter.new.finish(), slices.values().flatten().copied().collect()))
}

/// How far a pass may reach past the end of a group's memory. When a group fills it row by row,
/// the pass covers all of the last row, even if only some of its items store.
fn overhang(sites: &[&Site], region: Region, affines: &mut Affines) -> Expr {
    let (function, e) = (affines.function, &affines.function.expressions);
    let is_partial = |site: &&&Site| {
        site.region == region && matches!(site.op, Op::Store(_)) && !site.path.is_empty()
    };
    let steps = sites.iter().filter(is_partial).filter_map(|site| {
        let address = affines.of(site.address);
        let step = address.coefficient(Atom::Id(Id::Local, Axis::X))?;
        e.known(step).filter(|_| address.terms.len() > 1)
    });
    let step = steps.max().unwrap_or(0).clamp(0, MAX_LOCAL_BYTES as i32) as u32;
    polynomial::mul(e, function.group_items(), step.next_multiple_of(WORD_BYTES))
}

#[derive(Clone, Copy, Default)]
enum Fate {
    #[default]
    Kept,
    Moved(Slices),
    /// A store that nothing reads.
    Dropped,
}

struct Relocate(SecondaryMap<Value, Fate>);

impl Rewrite for Relocate {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (old, data) = (rewriter.old, &rewriter.old[value]);
        let (slices, region) = match (self.0[value], data.op.region()) {
            (Fate::Moved(slices), Some(region)) => (slices, region),
            (Fate::Dropped, _) => return rewriter.new.int(0),
            _ => return rewriter.copy_inst(value),
        };
        let (mut args, b) = (rewriter.args(value), &mut rewriter.new);
        let offset = args[0];
        args[0] = slices.address(b, offset);
        let access = |b: &mut Builder| b.inst(data.op.in_region(slices.region), data.ty, &args);
        if !data.op.has_effect() {
            return access(b);
        }
        let limit =
            b.launch(offset_limit(b.cpu(), old.region_length(region), data.op.access_bytes()));
        let is_inside = b.op(ULt, &[offset, limit]);
        let has_result = matches!(data.op, Op::Atomic(..));
        let then = b.body(|b| Some(access(b)).filter(|_| has_result).into_iter().collect());
        let otherwise = Body { nodes: Vec::new(), yields: vec![b.int(0); then.yields.len()] };
        b.push_if(is_inside, then, otherwise, Some(true)).pop().unwrap_or(offset)
    }
}
