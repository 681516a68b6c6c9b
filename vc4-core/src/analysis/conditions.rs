//! Takes conditions apart.

use super::sites::{Scope, Site};
use crate::ir::{Function, Op, ScalarOp, Type, Value};

/// A condition, and an outcome of it.
pub type Fact = (Value, bool);

/// A condition is taken apart into at most this many.
const MAX_PARTS: usize = 32;

/// The simplest conditions, each with its value, that all hold just when `condition` is `holds`.
pub fn conjuncts(function: &Function, condition: Value, holds: bool) -> Vec<Fact> {
    let (mut parts, mut pending) = (Vec::new(), vec![(condition, holds)]);
    while let Some((value, holds)) = pending.pop() {
        let args = &function[value].args;
        match (function[value].op, holds) {
            _ if parts.len() + pending.len() >= MAX_PARTS => parts.push((value, holds)),
            (Op::Scalar(ScalarOp::And), true) | (Op::Scalar(ScalarOp::Or), false) => {
                pending.extend(args.iter().rev().map(|&arg| (arg, holds)));
            }
            (Op::Scalar(ScalarOp::Not), _) => pending.push((args[0], !holds)),
            _ => parts.push((value, holds)),
        }
    }
    parts
}

/// The operands of an integer comparison.
pub fn compared(function: &Function, condition: Value) -> Option<(ScalarOp, [Value; 2])> {
    match (function[condition].op, &function[condition].args[..]) {
        (Op::Scalar(op), &[a, b]) if op.is_comparison() && function.ty(a) == Type::I32 => {
            Some((op, [a, b]))
        }
        _ => None,
    }
}

/// The simplest conditions that hold wherever these scopes are entered.
pub fn facts_on(function: &Function, path: &[Scope]) -> Vec<Fact> {
    let facts = path.iter().flat_map(|scope| match *scope {
        Scope::Arm(branch, holds) => conjuncts(function, branch.condition, holds),
        Scope::Loop(_) => Vec::new(),
    });
    facts.collect()
}

/// Those that hold at every one of some sites.
pub fn common_facts<'a>(
    function: &Function,
    sites: impl IntoIterator<Item = &'a Site<'a>>,
) -> Vec<Fact> {
    let each = sites.into_iter().map(|site| facts_on(function, &site.path));
    let common = each.reduce(|mut common, own| {
        common.retain(|fact| own.contains(fact));
        common
    });
    common.unwrap_or_default()
}
