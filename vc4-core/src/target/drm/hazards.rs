//! Finds the loads that may see one of their own item's stores, and how each can get that value.
//!
//! A store whose address does not change around its loops has one place for each item, and can be
//! followed in registers. One that *moves* leaves more behind than registers hold. A load that may
//! see any of that must come from memory, or be proved to see none of it.

use cranelift_entity::EntitySet;

use crate::analysis::affine::Affines;
use crate::analysis::overlap::{distance, misses_earlier_iterations, moves};
use crate::analysis::sites::Site;
use crate::ir::{Expr, Op, Region, Value};

/// A load is compared with at most this many stores whose addresses might equal its own.
const MAX_UNCERTAIN_STORES: usize = 64;

#[derive(Default)]
pub struct Hazards {
    /// The stores that a load may see.
    pub seen: EntitySet<Value>,
    /// For each of them, around how many of its loops, outermost first, its address moves.
    pub moving_depths: Vec<(Value, usize)>,
    /// The regions that are loaded after a loop of moving stores has ended.
    pub reread: EntitySet<Region>,
    /// Loads, each with what keeps it from seeing another iteration's store. May be false.
    pub conditions: Vec<(Value, Expr)>,
}

pub fn find(sites: &[Site], affines: &mut Affines) -> Hazards {
    let e = &affines.function.expressions;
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
                misses_earlier_iterations(store, load, &moving, affines)
            };
            let condition = condition.unwrap_or_else(|| e.bool(false));
            if e.constant(condition) != Some(1)
                && hazards.conditions.iter().all(|each| each.1 != condition)
            {
                hazards.conditions.push((load.value, condition));
            }
        }
    }
    hazards
}
