//! Gives a loop of stores with a 64-bit counter a copy that counts in 32 bits, for usual launches.
//!
//! ```text
//! if i < n { do { ...; i += step } while i < n }
//!   =>   if n and step are small { the same, with i, n and step narrowed } else { the same }
//! ```
//!
//! Libraries count with `long` whatever the size. Split into two words, such a counter hides how the
//! addresses step. `speculate` later assumes the new condition, so the fast variant has only the copy.
//!
//! Needs: the structured form, with 64-bit values still whole.

use crate::analysis::uses::contains;
use crate::ir::ScalarOp::{self, *};
use crate::ir::{
    Function, If, Loop, Node, Op, Rewrite, Rewriter, Scalar, Type, Value, try_rewrite,
};

/// A counter below an end this small can take a step this small, and still fit.
const SMALL: i64 = (1 << 30) - 1;
/// How deeply a launch value may be nested in conversions and arithmetic.
const MAX_DEPTH: u32 = 6;

pub fn opt_narrow_counters(function: &Function) -> Option<Function> {
    try_rewrite(function, &mut AddNarrowCopy)
}

/// A loop that is entered only if its counter starts below its end.
struct LongLoop<'a> {
    repeat: &'a Loop,
    /// The counter's place among the parameters.
    index: usize,
    step: Value,
    end: Value,
    /// How the first value compares with the end once both are narrowed.
    entry: ScalarOp,
}

impl<'a> LongLoop<'a> {
    fn of(function: &Function, guard: &'a If) -> Option<Self> {
        let below = |condition: Value| match (function[condition].op, &function[condition].args[..])
        {
            (Op::Scalar(op @ (SLt | ULt)), &[counter, end]) if function.ty(end) == Type::I64 => {
                Some((op, counter, end))
            }
            _ => None,
        };
        let (op, first, end) = below(guard.condition)?;
        let entry = match function[first].op {
            Op::Scalar(SignExtend) => op,
            Op::Scalar(ZeroExtend) => ULt,
            Op::Constant(bits) if bits <= SMALL as u64 => ULt,
            _ => return None,
        };
        guard.then.nodes.iter().find_map(|node| {
            let Node::Loop(repeat) = node else { return None };
            let (again, next, its_end) = below(repeat.again)?;
            let index = repeat.body.yields.iter().position(|&each| each == next)?;
            let (Op::Scalar(Add), &[counter, step]) = (function[next].op, &function[next].args[..])
            else {
                return None;
            };
            let stores = contains(function, &repeat.body.nodes, |op| matches!(op, Op::Store(_)));
            let is_counted = again == op
                && (repeat.inits[index], repeat.params[index]) == (first, counter)
                && are_one_launch_value(function, [end, its_end], MAX_DEPTH)
                && are_one_launch_value(function, [step; 2], MAX_DEPTH);
            (is_counted && stores).then_some(Self { repeat, index, step, end, entry })
        })
    }
}

/// Whether two values are the same, and the launch alone decides them. Nothing has been folded yet.
fn are_one_launch_value(function: &Function, [a, b]: [Value; 2], depth: u32) -> bool {
    let (a, b) = (&function[a], &function[b]);
    let mut operands = a.args.iter().zip(&b.args);
    (a.op, a.ty) == (b.op, b.ty)
        && matches!(a.op, Op::Constant(_) | Op::Launch(_) | Op::Scalar(_) | Op::Collect)
        && operands.all(|(&a, &b)| depth > 0 && are_one_launch_value(function, [a, b], depth - 1))
}

/// Computes such a value here.
fn recompute(rewriter: &mut Rewriter, value: Value) -> Value {
    let data = &rewriter.old[value];
    let args: Vec<_> = data.args.iter().map(|&arg| recompute(rewriter, arg)).collect();
    rewriter.new.inst(data.op, data.ty, &args)
}

struct AddNarrowCopy;

impl Rewrite for AddNarrowCopy {
    fn branch(&mut self, rewriter: &mut Rewriter, guard: &If) -> Vec<Value> {
        let Some(long) = LongLoop::of(rewriter.old, guard) else {
            return rewriter.copy_if(self, guard);
        };
        rewriter.has_changed = true;
        let wide = [long.step, long.end].map(|value| recompute(rewriter, value));
        let (first, b) = (rewriter.value(long.repeat.inits[long.index]), &mut rewriter.new);
        let are_small = wide.map(|value| b.op_with(ULe, value, SMALL));
        let is_usual = b.and(are_small[0], are_small[1]);
        let [first, step, end] =
            [first, wide[0], wide[1]].map(|it| b.convert(Truncate, Scalar::I32, it));

        let enclosing = b.begin_body();
        let is_entered = b.op(long.entry, &[first, end]);
        let then = rewriter.body(&mut Narrow { long, first, step, end }, &guard.then);
        let otherwise = rewriter.body(&mut (), &guard.otherwise);
        let results = rewriter.new.push_if(is_entered, then, otherwise, guard.expected);
        let narrow = rewriter.new.end_body(enclosing, results);

        let enclosing = rewriter.new.begin_body();
        let results = rewriter.copy_if(&mut (), guard);
        let wide = rewriter.new.end_body(enclosing, results);
        rewriter.new.push_if(is_usual, narrow, wide, Some(true))
    }
}

/// Copies the loop with these `i32`s for its counter.
struct Narrow<'a> {
    long: LongLoop<'a>,
    first: Value,
    step: Value,
    end: Value,
}

impl Rewrite for Narrow<'_> {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if !std::ptr::eq(repeat, self.long.repeat) {
            return rewriter.copy_loop(&mut (), repeat);
        }
        let (index, mut inits) = (self.long.index, rewriter.values(&repeat.inits));
        inits[index] = self.first;
        let open = rewriter.new.begin_loop(inits);
        let counter = open.params[index];
        rewriter.bind_all(&repeat.params, &open.params);
        let widened = rewriter.new.convert(SignExtend, Scalar::I64, counter);
        rewriter.bind(repeat.params[index], widened);
        let (mut yields, b) = (rewriter.inline(&mut (), &repeat.body), &mut rewriter.new);
        yields[index] = b.add(counter, self.step);
        let again = b.op(SLt, &[yields[index], self.end]);
        let mut results = b.end_loop(open, yields, again, repeat.kind);
        results[index] = b.convert(SignExtend, Scalar::I64, results[index]);
        results
    }
}
