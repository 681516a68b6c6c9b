//! Finds the loads that may see one of their own item's stores, and how each can get that value.
//!
//! A store whose address does not change around its loops has one place for each item, and can be
//! followed in registers. One that *moves* leaves more behind than registers hold. A load that may
//! see any of that must come from memory, or be proved to see none of it.

use cranelift_entity::EntitySet;

use super::accesses::Site;
use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::loops::{LoopId, trips};
use crate::ir::polynomial::constant_distance;
use crate::ir::{Expr, Expressions, Loop, Op, Region, Value, polynomial};

/// A load is compared with at most this many stores whose addresses might equal its own.
const MAX_UNCERTAIN_STORES: usize = 64;

#[derive(Default)]
pub(super) struct Hazards {
    /// The stores that a load may see.
    pub seen: EntitySet<Value>,
    /// For each of them, around how many of its loops, outermost first, its address moves.
    pub moving_depths: Vec<(Value, usize)>,
    /// The regions that are loaded after a loop of moving stores has ended.
    pub reread: EntitySet<Region>,
    /// For each region, what keeps a load from seeing another iteration's store. May be false.
    pub conditions: Vec<(Region, Expr)>,
}

pub(super) fn find(sites: &[Site], affines: &mut Affines, e: &Expressions) -> Hazards {
    let mut hazards = Hazards::default();
    let mut uncertain = vec![0; sites.len()];
    for store in sites.iter().filter(|site| matches!(site.op, Op::Store(_))) {
        let loads = sites.iter().filter(|load| load.is_load() && load.region == store.region);
        let loads: Vec<_> = loads.filter(|load| store.may_precede(load)).collect();
        if loads.is_empty() {
            continue;
        }
        let place = affines.of(store.address);
        let depth = store.loop_values().take_while(|defined| moves(&place, defined)).count();
        let moving: Vec<_> = store.loops().take(depth).collect();
        hazards.seen.insert(store.value);
        hazards.moving_depths.push((store.value, moving.len()));
        for load in loads {
            let other = affines.of(load.address);
            uncertain[load.number] += usize::from(distance(e, &place, &other).is_none());
            let condition = if uncertain[load.number] > MAX_UNCERTAIN_STORES {
                None
            } else if moving.is_empty() {
                continue;
            } else if !store.shares_a_loop(load) {
                hazards.reread.insert(store.region);
                continue;
            } else {
                keeps_to_its_iteration([&place, &other], &moving, store, affines, e)
            };
            let condition = condition.unwrap_or_else(|| e.bool(false));
            if e.constant(condition) != Some(1)
                && !hazards.conditions.contains(&(store.region, condition))
            {
                hazards.conditions.push((store.region, condition));
            }
        }
    }
    hazards
}

/// `b - a`, if it is a constant.
pub(super) fn distance(e: &Expressions, a: &Affine, b: &Affine) -> Option<i32> {
    constant_distance(e, a.constant, b.constant).filter(|_| a.terms == b.terms)
}

/// Whether an address may differ between iterations of the loop that defines these values.
fn moves(place: &Affine, defined: &EntitySet<Value>) -> bool {
    place.terms.iter().any(|&(atom, _)| match atom {
        Atom::Id(..) => false,
        Atom::Iteration(inner) => defined.contains(inner.value()),
        Atom::Opaque(value) => defined.contains(value),
    })
}

/// The condition under which `load` sees nothing that `store` left in an earlier iteration.
fn keeps_to_its_iteration(
    [store, load]: [&Affine; 2],
    loops: &[&Loop],
    site: &Site,
    affines: &mut Affines,
    e: &Expressions,
) -> Option<Expr> {
    let defined = site.loop_values().next()?;
    let wanders = |atom: Atom| matches!(atom, Atom::Opaque(value) if defined.contains(value));
    if store.terms != load.terms || store.terms.iter().any(|term| wanders(term.0)) {
        return None;
    }
    let ahead = polynomial::sub(e, load.constant, store.constant);
    if let ([only], Some(ahead)) = (loops, e.constant(ahead)) {
        // A load that keeps ahead of the stores meets none, however long the loop runs.
        let step = store.coefficient(Atom::Iteration(LoopId::of(only)))?;
        if e.constant(step)
            .is_some_and(|step| i64::from(step as i32) * i64::from(ahead as i32) >= 0)
        {
            return Some(e.bool(true));
        }
    }
    never_meet(store, ahead, loops, site.bytes, affines, e)
}

/// The condition under which one item's places `place` and `place + offset`, each `bytes` long,
/// overlap neither each other nor those of other iterations of `loops`. An offset of zero means
/// that there is one place.
pub(super) fn never_meet(
    place: &Affine,
    offset: Expr,
    loops: &[&Loop],
    bytes: u32,
    affines: &mut Affines,
    e: &Expressions,
) -> Option<Expr> {
    let (mut levels, mut conditions) = (Vec::new(), Vec::new());
    for repeat in loops {
        let trips = trips(repeat, affines)?;
        levels.push((place.coefficient(Atom::Iteration(LoopId::of(repeat)))?, trips.count));
        conditions.push(trips.valid);
    }
    if e.constant(offset) != Some(0) {
        levels.push((offset, e.int(2)));
    }
    conditions.push(never_overlap(&levels, bytes, e));
    Some(e.all(conditions))
}

/// Whether no two of the places `sum(pitch * k)`, each `bytes` long, overlap. Each level is a
/// pitch and how many values its `k` takes. It errs toward false.
fn never_overlap(levels: &[(Expr, Expr)], bytes: u32, e: &Expressions) -> Expr {
    use crate::ir::ScalarOp::*;
    let magnitude = |&(pitch, count): &(Expr, Expr)| {
        let pitch = e.wide(pitch);
        (e.calc(SMax, pitch, e.calc(Mul, pitch, -1)), e.calc(Sub, e.wide(count), 1))
    };
    let levels: Vec<_> = levels.iter().map(magnitude).collect();
    e.all(levels.iter().enumerate().map(|(index, &(pitch, last))| {
        let mut room = e.calc(Sub, pitch, bytes);
        for (_, &(inner, steps)) in levels.iter().enumerate().filter(|(k, _)| *k != index) {
            let left = e.calc(Sub, room, e.calc(Mul, inner, steps));
            room = e.pick(e.calc(SLe, inner, pitch), left, room);
        }
        e.calc(Or, e.not(e.calc(SLt, room, 0)), e.calc(Eq, last, 0))
    }))
}
