//! Takes conditions apart.

use crate::ir::{Function, Op, ScalarOp, Value};

/// A condition is taken apart into at most this many.
const MAX_PARTS: usize = 32;

/// The simplest conditions, each with its value, that all hold just when `condition` is `holds`.
pub fn conjuncts(function: &Function, condition: Value, holds: bool) -> Vec<(Value, bool)> {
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
