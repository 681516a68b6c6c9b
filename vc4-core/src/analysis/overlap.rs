//! Whether one item's accesses can touch the same bytes.

use cranelift_entity::EntitySet;

use super::affine::{Affine, Affines, Atom};
use super::loops::LoopId;
use super::sites::Site;
use crate::ir::ScalarOp::{Eq, Mul, Or, SLe, SMax, Sub};
use crate::ir::{Expr, Expressions, Loop, Value, polynomial};

/// `b - a`, if it is a constant.
pub fn distance(e: &Expressions, a: &Affine, b: &Affine) -> Option<i32> {
    polynomial::constant_distance(e, a.constant, b.constant).filter(|_| a.terms == b.terms)
}

/// Whether a load this many bytes after a store shares a byte with it.
pub fn overlap(store: &Site, load: &Site, distance: i64) -> bool {
    -i64::from(load.bytes) < distance && distance < i64::from(store.bytes)
}

/// Whether an address may differ between iterations of the loop that defines these values.
pub fn moves(address: &Affine, defined: &EntitySet<Value>) -> bool {
    address.terms.iter().any(|&(atom, _)| match atom {
        Atom::Id(..) => false,
        Atom::Iteration(inner) => defined.contains(inner.value()),
        Atom::Opaque(value) => defined.contains(value),
    })
}

/// The condition under which `load` sees nothing that `store` left in an earlier iteration of
/// `loops`, which are the outermost around the store.
pub fn misses_earlier_iterations(
    store: &Site,
    load: &Site,
    loops: &[&Loop],
    affines: &mut Affines,
) -> Option<Expr> {
    let e = &affines.function.expressions;
    let [stored, loaded] = [store, load].map(|site| affines.of(site.address));
    let defined = store.loop_values().next()?;
    let wanders = |atom: Atom| matches!(atom, Atom::Opaque(value) if defined.contains(value));
    if stored.terms != loaded.terms || stored.terms.iter().any(|term| wanders(term.0)) {
        return None;
    }
    let ahead = polynomial::sub(e, loaded.constant, stored.constant);
    let bytes = store.bytes.max(load.bytes);
    let mut apart = never_meet(&stored, ahead, loops, bytes, affines)?;
    if e.constant(ahead).is_none() {
        // The launch may make them one place, as when a buffer is passed as both input and output.
        let in_place =
            [e.calc(Eq, ahead, 0), never_meet(&stored, e.int(0), loops, bytes, affines)?];
        apart = e.calc(Or, apart, e.all(in_place));
    }
    let step = e.known(stored.coefficient(Atom::Iteration(LoopId::of(loops[0])))?);
    let ([_], Some(ahead), Some(step)) = (loops, e.known(ahead), step) else { return Some(apart) };
    let [ahead, step] = [ahead, step].map(i64::from);
    let (nearest, meets) =
        (-ahead / step, |later: i64| overlap(store, load, ahead + step * later.max(1)));
    match (nearest - 1..=nearest + 1).any(meets) {
        // Only a short loop ends before that, and few launches are likely to have one.
        true => e.constant(apart).map(|_| apart),
        false => Some(e.bool(true)),
    }
}

/// The condition under which one item's places `address` and `address + offset`, each `bytes` long,
/// overlap neither each other nor those of other iterations of `loops`. An offset of zero means
/// that there is one place.
pub fn never_meet(
    address: &Affine,
    offset: Expr,
    loops: &[&Loop],
    bytes: u32,
    affines: &mut Affines,
) -> Option<Expr> {
    let (e, mut levels) = (&affines.function.expressions, Vec::new());
    for repeat in loops {
        let count = affines.trips(repeat).map(|trips| e.pick(trips.valid, trips.count, i32::MAX));
        let pitch = address.coefficient(Atom::Iteration(LoopId::of(repeat)))?;
        levels.push((pitch, count.unwrap_or_else(|| e.int(i32::MAX))));
    }
    if e.constant(offset) != Some(0) {
        levels.push((offset, e.int(2)));
    }
    Some(never_overlap(&levels, bytes, e))
}

/// Whether no two of the places `sum(pitch * k)`, each `bytes` long, overlap. Each level is a
/// pitch and how many values its `k` takes. It errs toward false.
pub fn never_overlap(levels: &[(Expr, Expr)], bytes: u32, e: &Expressions) -> Expr {
    let magnitude = |&(pitch, count): &(Expr, Expr)| {
        let pitch = e.wide(pitch);
        (e.calc(SMax, pitch, e.calc(Mul, pitch, -1)), e.calc(Sub, e.wide(count), 1))
    };
    let levels: Vec<_> = levels.iter().map(magnitude).collect();
    e.all(levels.iter().enumerate().map(|(index, &(pitch, last))| {
        let mut room = e.calc(Sub, pitch, bytes);
        for (_, &(inner, steps)) in levels.iter().enumerate().filter(|(k, _)| *k != index) {
            let left = e.calc(SMax, e.calc(Sub, room, e.calc(Mul, inner, steps)), -1);
            room = e.pick(e.calc(SLe, inner, pitch), left, room);
        }
        e.calc(Or, e.calc(SLe, e.wide(0), room), e.calc(Eq, last, 0))
    }))
}
