//! The size of code, by which the optimiser weighs its changes.

use cranelift_entity::EntitySet;

use super::PARKING;
use crate::analysis::uses::can_repeat;
use crate::ir::{Function, Lane, Node, Op, Region, ScalarOp, Value, for_each_node};

/// About how many QPU operations some nodes take, each body counted once.
pub fn cost(function: &Function, nodes: &[Node]) -> u32 {
    const BRANCH: u32 = 4;
    let mut total = 0;
    for_each_node(nodes, &mut |node| {
        total += match node {
            Node::Inst(value) => {
                op_cost(function[*value].op) * u32::from(function.ty(*value).components)
            }
            _ => BRANCH,
        };
    });
    total
}

/// What it takes to compute an instruction again, operands included, if that is possible and cheap.
pub fn cheaper_than_parking(
    function: &Function,
    value: Value,
    written: &EntitySet<Region>,
    of_operand: impl Fn(Value) -> Option<u32>,
) -> Option<u32> {
    let data = &function[value];
    let operands = data.args.iter().map(|&arg| of_operand(arg)).sum::<Option<u32>>()?;
    let total = operands + op_cost(data.op).max(1);
    (can_repeat(data.op, written) && total <= PARKING).then_some(total)
}

pub fn op_cost(op: Op) -> u32 {
    use ScalarOp::*;
    match op {
        Op::Scalar(UDiv | SDiv | URem | SRem | FDiv | FDivOrNan | FSqrt) => 20,
        Op::Scalar(FAddNearest | FSubNearest | FMulNearest) => 25,
        Op::Scalar(FDivNearest | FSqrtNearest) => 40,
        Op::Scalar(UMulHigh | SMulHigh | CountOnes)
        | Op::Atomic(..)
        | Op::Request(_)
        | Op::Barrier => 12,
        Op::Scalar(Mul | SfuRecip | SfuRsqrt | SfuExp2 | SfuLog2) => 2,
        Op::Scalar(Bitcast)
        | Op::Get(_)
        | Op::Set(_)
        | Op::Address(_)
        | Op::Id(..)
        | Op::Lane(Lane::Unit | Lane::Segment)
        | Op::Check(_) => 0,
        Op::Element(_) => 3,
        Op::Math(_) => 30,
        Op::Load(_) | Op::Store(_) | Op::Fetch | Op::OrderedFetch | Op::ClampedFetch(_) => 3,
        _ => 1,
    }
}
