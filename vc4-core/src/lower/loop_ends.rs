//! Makes loops run equally often in every item, where only their spelling hid that they do.
//!
//! ```text
//! for k in 0..(y + 1) * n - y * n          =>    for k in 0..n
//! for k in 0..min(taps, length - i)        =>    for k in 0..taps, if the launch proves it the less
//! for k in y - 1..=y + 1                   =>    three rounds, if the launch proves that neither end wraps
//! ```
//!
//! Rust's slices, `zip` and unsigned ranges all give such ends. Only a loop that all items run alike
//! can be unrolled, or shared by a block of them.
//!
//! Needs and leaves: the structured form, simplified but with nothing moved out of its branch.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::affine::Affines;
use crate::analysis::loops::{counters, tests};
use crate::analysis::proofs::Prover;
use crate::ir::ScalarOp::{self, *};
use crate::ir::{
    Expr, Function, Loop, Node, Op, Rewrite, Rewriter, Type, Value, for_each_node, rewrite,
};

/// Of two slices that are zipped, either may be the longer.
const LENGTHS_APART: i32 = 1 << 20;

/// What a value is to become.
#[derive(Clone, Copy)]
enum Simpler {
    Other(Value),
    Launch(Expr),
    /// A loop's test, which its counter cannot step over.
    Unequal,
}

/// A comparison, and what follows if it holds for every item.
type Guess = (ScalarOp, [Value; 2], Simpler);

/// Replaces each difference that is the same for all items. `None` if there is none.
pub fn cancel_differences(function: &Function) -> Option<Function> {
    let (mut affines, mut pass) = (Affines::new(function), UseSimpler::default());
    for value in ends(function).iter().filter(|&value| function[value].op == Sub.into()) {
        pass.0[value] = affines.of(value).as_launch().map(Simpler::Launch);
    }
    pass.0.values().any(Option::is_some).then(|| rewrite(function, &mut pass))
}

/// The function for the launches that meet a condition, and that condition.
pub fn guess_loop_ends(function: &Function) -> Option<(Function, Expr)> {
    let (mut affines, mut ends) = (Affines::new(function), Vec::from_iter(ends(function).iter()));
    ends.retain(|&value| {
        matches!(function[value].op, Op::Scalar(UMin | UMax | ULt | ULe))
            && function.ty(function[value].args[0]) == Type::I32
    });
    ends.first()?;
    let (mut prover, mut claims) = (Prover::new(function), Vec::new());
    prover.visit(&|value| ends.binary_search(&value).is_ok(), &mut |prover, value, loops| {
        for (op, sides, simpler) in guesses(&mut affines, value, loops.last().copied()) {
            claims.push((value, prover.claim_order(op, sides), simpler));
        }
    });
    claims.first()?;
    let launches = [LENGTHS_APART, -LENGTHS_APART].map(|by| prover.holds_with_room_to_spare(by));
    claims.retain(|claim| launches.iter().any(|holds| holds(claim.1)));
    claims.dedup_by_key(|claim| claim.0);
    claims.first()?;

    let mut pass = UseSimpler::default();
    claims.iter().for_each(|&(value, _, simpler)| pass.0[value] = Some(simpler));
    let condition = prover.condition(&Vec::from_iter(claims.iter().map(|claim| claim.1)));
    Some((rewrite(function, &mut pass), condition))
}

/// The arithmetic that says when loops end.
fn ends(function: &Function) -> EntitySet<Value> {
    let (mut found, mut pending) = (EntitySet::new(), Vec::new());
    for_each_node(function.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            pending.push(repeat.again);
        }
    });
    while let Some(value) = pending.pop() {
        if matches!(function[value].op, Op::Scalar(_)) && found.insert(value) {
            pending.extend(&function[value].args);
        }
    }
    found
}

fn guesses(affines: &mut Affines, value: Value, around: Option<&Loop>) -> Vec<Guess> {
    let (function, e) = (affines.function, &affines.function.expressions);
    let (Op::Scalar(op), &[a, b]) = (function[value].op, &function[value].args[..]) else {
        return Vec::new();
    };
    let mut are_fixed_apart = |a, b| {
        let [a, b] = [a, b].map(|side| affines.of(side).terms);
        !a.is_empty() && a == b
    };
    if are_fixed_apart(a, b) {
        let either = |if_less, if_more| vec![(ULe, [a, b], if_less), (ULe, [b, a], if_more)];
        return match op {
            UMin => either(Simpler::Other(a), Simpler::Other(b)),
            UMax => either(Simpler::Other(b), Simpler::Other(a)),
            _ => vec![(op, [a, b], Simpler::Launch(e.bool(true)))],
        };
    }
    if op == UMin && function.expression(b).is_some() {
        // All ones but the last only keeps a count from wrapping, and a difference may yet cancel.
        let is_cap = function.constant(b).is_some_and(|cap| cap > i32::MAX as u64);
        return Vec::from_iter((!is_cap).then_some((ULe, [b, a], Simpler::Other(b))));
    }
    let meets_its_end = around.filter(|_| op == ULt).and_then(|repeat| {
        let counters = counters(function, repeat);
        let test =
            tests(function, repeat, &counters).into_iter().find(|it| it.condition == value)?;
        let counter = counters[test.counter];
        let steps_by_one =
            function.constant(counter.step) == Some(1) && test.lead == Some(counter.step);
        (test.rising && steps_by_one && are_fixed_apart(counter.init, test.bound)).then_some((
            ULt,
            [counter.init, test.bound],
            Simpler::Unequal,
        ))
    });
    Vec::from_iter(meets_its_end)
}

#[derive(Default)]
struct UseSimpler(SecondaryMap<Value, Option<Simpler>>);

impl Rewrite for UseSimpler {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match self.0[value] {
            Some(Simpler::Other(other)) => rewriter.value(other),
            Some(Simpler::Launch(expr)) => rewriter.new.launch(expr),
            Some(Simpler::Unequal) => {
                let args = rewriter.args(value);
                rewriter.new.op(Ne, &args)
            }
            None => rewriter.copy_inst(value),
        }
    }
}
