//! Which atomics may be combined with one another before they reach their memory.

use std::collections::BTreeMap;

use super::uses::use_counts;
use crate::ir::{Function, Op, Region, ScalarOp, Value};

/// All the accesses to a region, where each is an atomic that combines and whose result is unused.
pub struct Updates {
    /// In program order, each with its operation.
    pub atomics: Vec<(Value, ScalarOp)>,
    /// The operation, if they all have the same.
    pub only_op: Option<ScalarOp>,
    /// Whether the launch knows their places, and no place can meet two operations.
    pub has_fixed_places: bool,
}

/// The atomics whose results are used, through which items may learn of one another.
pub fn used_atomics(function: &Function) -> Vec<Value> {
    let (mut atomics, uses) = (function.insts(), use_counts(function));
    atomics.retain(|&value| matches!(function[value].op, Op::Atomic(..)) && uses[value] > 0);
    atomics
}

/// The regions that have no access but such updates.
pub fn updated_regions(function: &Function) -> BTreeMap<Region, Updates> {
    let (uses, mut accesses) = (use_counts(function), BTreeMap::<_, Vec<_>>::new());
    for value in function.insts() {
        if let Some(region) = function[value].op.region() {
            accesses.entry(region).or_default().push(value);
        }
    }
    let update = |value: Value| match function[value].op {
        Op::Atomic(op, _) if uses[value] == 0 => Some((value, op.combiner()?)),
        _ => None,
    };
    let updates = |(region, own): (Region, Vec<Value>)| {
        Some((region, Updates::of(function, own.into_iter().map(update).collect::<Option<_>>()?)))
    };
    accesses.into_iter().filter_map(updates).collect()
}

impl Updates {
    fn of(function: &Function, atomics: Vec<(Value, ScalarOp)>) -> Self {
        let only_op = Some(atomics[0].1).filter(|&op| atomics.iter().all(|it| it.1 == op));
        let mut ops = BTreeMap::new();
        let has_fixed_places = atomics.iter().all(|&(atomic, op)| {
            let place = function[atomic].args[0];
            match only_op {
                Some(_) => function.expression(place).is_some(),
                None => {
                    function.constant(place).is_some_and(|at| *ops.entry(at).or_insert(op) == op)
                }
            }
        });
        Self { atomics, only_op, has_fixed_places }
    }
}
