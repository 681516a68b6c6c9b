//! Counts the rounds of a loop that only the size of the group decides.

use rustc_hash::FxHashMap;

use crate::analysis::sample::SampleLaunch;
use crate::interface::MAX_GROUP_ITEMS;
use crate::ir::{Axis, Expr, ExprNode, Function, Input, Loop, Op, Value};

/// Enough to halve the largest group down to nothing.
const MAX_ROUNDS: u32 = MAX_GROUP_ITEMS.ilog2() + 1;
/// A loop's test is followed back through at most this many operations.
const MAX_DEPTH: u32 = 12;

/// The rounds that the largest group makes, and the condition that a launch makes no more.
pub fn group_rounds(function: &Function, repeat: &Loop) -> Option<(u32, Expr)> {
    let e = &function.expressions;
    let bind = |values: &[Value], params: &Params| -> Params {
        let pairs = repeat.params.iter().zip(values);
        pairs
            .filter_map(|(&param, &value)| {
                Some((param, expression(function, value, params, MAX_DEPTH)?))
            })
            .collect()
    };
    let (mut params, mut goes_on) = (bind(&repeat.inits, &Params::default()), e.bool(true));
    for rounds in 1..=MAX_ROUNDS {
        goes_on = e.all([goes_on, expression(function, repeat.again, &params, MAX_DEPTH)?]);
        let is_other = |&part: &Expr| matches!(e[part], ExprNode::Input(input) if !matches!(input, Input::GroupSize(_)));
        if e.parts([goes_on]).iter().any(is_other) {
            return None;
        }
        let largest = |axis| SampleLaunch::with_all(1).in_longest_group(axis).inputs();
        if Axis::ALL.iter().all(|&axis| e.evaluate(goes_on, largest(axis)) == 0) {
            return Some((rounds, e.not(goes_on)));
        }
        params = bind(&repeat.body.yields, &params);
    }
    None
}

/// Those that are launch values in one iteration.
type Params = FxHashMap<Value, Expr>;

fn expression(function: &Function, value: Value, params: &Params, depth: u32) -> Option<Expr> {
    let data = &function[value];
    let Op::Scalar(op) = data.op else {
        return params.get(&value).copied().or(function.expression(value));
    };
    let operand = |&arg: &Value| expression(function, arg, params, depth.checked_sub(1)?);
    let args: Vec<_> = data.args.iter().map(operand).collect::<Option<_>>()?;
    Some(function.expressions.op(op, data.ty.scalar, &args))
}
