//! Rewrites `Math` and 64-bit integers into 32-bit operations.
//!
//! Needs: a structured function with no vector of `i64`.
//! Leaves: no `Math`, and an `i32x2`, low half first, wherever there was an `i64`. Rare cases are in
//! `If`s that are not expected to be taken, and some hold loops.

use super::emit::{Emitter, Facts, Int};
use super::long::{self, Long};
use super::math;
use crate::ir::{
    Builder, ExprNode, Function, Math, Op, Rewrite, Rewriter, Scalar, ScalarOp, Type, Value,
    ValueData,
};

const HALVES: Type = Type::vector(Scalar::I32, 2);

pub fn expand(function: &Function) -> Function {
    let is_expanded = |data: &ValueData| data.ty == Type::I64 || matches!(data.op, Op::Math(_));
    if !function.values.values().any(is_expanded) {
        return function.clone();
    }
    let mut rewriter = Rewriter::new(function);
    for (value, data) in &function.values {
        if data.ty == Type::I64 && data.op.floats() {
            let halves = split_floating(&mut rewriter.new, data.op);
            rewriter.bind(value, halves);
        }
    }
    rewriter.nodes(&mut Expander(Facts::of(function)), function.nodes());
    rewriter.new.finish()
}

/// Appends the expansion of a library function, for operands of which nothing is known.
pub fn emit_math(builder: &mut Builder, function: Math, args: &[Value]) -> Value {
    let mut results = Vec::new();
    for index in 0..builder.ty(args[0]).components {
        let components: Vec<_> = args.iter().map(|&arg| builder.extract(arg, index)).collect();
        let emitter = Emitter::new(builder);
        let terms: Vec<_> = components.iter().map(|&value| emitter.unknown(value)).collect();
        results.push(math::emit(function, &terms).value);
    }
    builder.collect(&results)
}

struct Expander(Facts);

impl Rewrite for Expander {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (old, args) = (rewriter.old, rewriter.args(value));
        let data = &old[value];
        let ty = if data.ty == Type::I64 { HALVES } else { data.ty };
        let takes_long = data.args.last().is_some_and(|&arg| old.ty(arg) == Type::I64);
        let is_long = takes_long || data.ty == Type::I64;
        let builder = &mut rewriter.new;
        match data.op {
            Op::Math(function) if ty.is_vector() => emit_math(builder, function, &args),
            Op::Math(function) => {
                let emitter = Emitter::new(builder);
                let terms =
                    data.args.iter().zip(args).map(|(&old, new)| self.0.term(&emitter, old, new));
                math::emit(function, &terms.collect::<Vec<_>>()).value
            }
            Op::Scalar(ScalarOp::Bitcast) if is_long => args[0],
            Op::Scalar(op) if is_long && op != ScalarOp::Select => {
                let emitter = Emitter::new(builder);
                let result = if takes_long {
                    long::operate(
                        op,
                        halves(&emitter, args[0]),
                        halves(&emitter, args[args.len() - 1]),
                    )
                } else {
                    long::widen(op, self.0.term(&emitter, data.args[0], args[0])).into()
                };
                emitter.build(|builder| builder.collect(&result.0))
            }
            op => builder.inst(op, ty, &args),
        }
    }
}

/// Looks through a `Collect`, so that a half that is constant shortens the formula that uses it.
fn halves<'a>(emitter: &'a Emitter<'a>, pair: Value) -> Long<'a> {
    let [low, high] = [0, 1].map(|index| -> Int {
        let half = emitter.build(|builder| match &builder.function[pair] {
            ValueData { op: Op::Collect, args, .. } => args[usize::from(index)],
            _ => builder.extract(pair, index),
        });
        emitter.unknown(half).into()
    });
    Long { low, high }
}

fn split_floating(builder: &mut Builder, op: Op) -> Value {
    let expressions = &builder.function.expressions;
    let constant = |bits| expressions.intern(ExprNode::Constant { ty: Scalar::I64, bits });
    let (whole, half_width) = match op {
        Op::Constant(bits) => (constant(bits), constant(32)),
        Op::Launch(expr) => (expr, constant(32)),
        _ => return builder.undefined(HALVES),
    };
    let high = expressions.calc(ScalarOp::UShr, whole, half_width);
    let halves = [whole, high].map(|half| expressions.op(ScalarOp::Truncate, Scalar::I32, &[half]));
    let halves = halves.map(|half| builder.launch(half));
    builder.collect(&halves)
}
