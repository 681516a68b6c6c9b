//! Chooses assumptions that nearly every launch meets and that make a kernel cheaper.
//!
//! A multiplication, division, conversion or loop is cheaper if its operands are small. The launch values
//! behind each one are bounded for a trial, and the bounds are kept where the ranges then show a gain.
//! An argument is bounded only for the sake of an address or where it ends a loop: others are data.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::bytes::{holds_words, narrow_region};
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::loops::{counters, tests};
use crate::analysis::ranges::{MUL24_MAX, Ranges};
use crate::analysis::uses::{contains_loop, use_counts};
use crate::ir::ScalarOp::{self, *};
use crate::ir::{
    Axis, Expr, ExprNode, Function, Id, Input, Node, Op, RegionKind, Rewriter, Scalar, Type, Value,
    ValueData, for_each_node, words,
};

/// Sizes and arguments leave room for a few to be added.
const MAX_SIZE: u32 = 1 << 23;
const MAX_ARGUMENT: u32 = 1 << 22;
/// The sizes where the product of height and depth must be small too.
const MAX_BOX: [u32; 3] = [MAX_SIZE, 1 << 15, 1 << 9];

/// Counters this small are far from wrapping.
const UNWRAPPED: i64 = 1 << 29;

/// An expression, and the most that it is assumed to be, unsigned.
type Bound = (Expr, u32);

/// The function for launches without an offset, if it reads one.
pub fn assume_no_offset(function: &Function) -> Option<Function> {
    let launch = |(value, data): (Value, &ValueData)| {
        if let Op::Launch(expr) = data.op { Some((value, expr)) } else { None }
    };
    let counts = use_counts(function);
    let used: Vec<_> =
        function.values.iter().filter_map(launch).filter(|&(value, _)| counts[value] > 0).collect();
    let mut offsets = inputs(function, used.iter().map(|&(_, expr)| expr).collect(), |_| true);
    offsets.retain(|(_, input)| matches!(input, Input::GlobalOffset(_)));
    offsets.first()?;
    let mut rewriter = Rewriter::new(function);
    for &(offset, _) in &offsets {
        assume(&mut rewriter.new.function, (offset, 0));
    }
    let e = &function.expressions;
    let no_offset = |input| matches!(input, Input::GlobalOffset(_)).then(|| e.int(0));
    let replaced = e.substitute(used.iter().map(|&(_, expr)| expr), &no_offset);
    for (value, expr) in used {
        let new = rewriter.new.launch(replaced[&expr]);
        rewriter.bind(value, new);
    }
    rewriter.nodes(&mut (), function.nodes());
    Some(rewriter.new.finish())
}

/// Where the launch chooses between two copies of a loop, assumes that it takes the usual one.
pub fn assume_usual_loops(function: &Function) -> Option<Function> {
    let mut usual = Vec::new();
    for_each_node(function.nodes(), &mut |node| {
        if let Node::If(branch) = node
            && let (Some(holds), Op::Launch(condition)) =
                (branch.expected, function[branch.condition].op)
            && node.bodies().all(|body| contains_loop(&body.nodes))
        {
            usual.push(function.expressions.is(condition, holds));
        }
    });
    usual.first()?;
    let mut function = function.clone();
    function.assume_all(usual);
    Some(function)
}

/// Assumes that a narrow buffer holds whole words, if `merge-bytes` can then do something.
pub fn assume_whole_words(function: &mut Function) {
    let mut accesses = function.insts();
    accesses.retain(|&value| narrow_region(function[value].op).is_some());
    if accesses.is_empty() {
        return;
    }
    let (ranges, mut affines) = (Ranges::of(function), Affines::new(function));
    let (e, mut params) = (&function.expressions, BTreeSet::new());
    for value in accesses {
        let (data, offset) = (&function[value], function[value].args[0]);
        let Some(region) =
            data.op.region().filter(|&region| !holds_words(function, &ranges, region))
        else {
            continue;
        };
        let RegionKind::Param(param) = function.regions[region].kind else { continue };
        // A loop that walks along a row can start on a word.
        let form = affines.of(offset);
        let is_walked = |&(atom, step): &(Atom, Expr)| {
            matches!(atom, Atom::Iteration(_)) && e.constant(step).is_some()
        };
        let may_be_words = |term: &(Atom, Expr)| {
            is_walked(term) || e.constant(term.1).is_none_or(|step| step % 4 == 0)
        };
        if ranges[offset].byte_in_word().is_some()
            || form.terms.iter().any(is_walked) && form.terms.iter().all(may_be_words)
        {
            params.insert(param);
        }
    }
    for param in params {
        let (skew, length) = (Input::Misalignment { param }, function.room(param));
        function.assume_all(words::are_whole(&function.expressions, skew, length));
    }
}

/// Bounds the launch values behind each costly operation that is then cheap.
pub fn assume_small(function: &mut Function) {
    let ranges = Ranges::of(function);
    let sources = RangeSources::of(function);
    let mut costly = function.insts();
    costly.retain(|&value| {
        (function.ty(value) != Type::BOOL || sources.windows.contains(value))
            && is_cheap(function, &ranges, value) == Some(false)
    });
    if costly.is_empty() {
        return;
    }
    let accesses =
        function.insts().into_iter().filter(|&value| function[value].op.region().is_some());
    let addresses =
        sources.behind(function, accesses.map(|value| function[value].args[0]).collect());
    for sizes in [[MAX_SIZE; 3], MAX_BOX] {
        let settled = function.assumptions.len();
        sources.bound(function, &costly, &addresses, sizes);
        let trial = Ranges::of(function);
        function.assumptions.truncate(settled);
        let gained: Vec<Value>;
        (gained, costly) =
            costly.iter().partition(|&&value| is_cheap(function, &trial, value) == Some(true));
        sources.bound(function, &gained, &addresses, sizes);
        if costly.is_empty() {
            break;
        }
    }
}

/// For an operation that has a cheaper form, whether its operands allow it.
fn is_cheap(function: &Function, ranges: &Ranges, value: Value) -> Option<bool> {
    let data = &function[value];
    let are_small = || data.args.iter().all(|&arg| ranges[arg].fits_mul24());
    match data.op {
        Op::Scalar(Mul | UDiv | URem | SDiv | SRem) => Some(are_small()),
        Op::Scalar(SLt | SLe | ULt | ULe) => {
            Some(data.args.iter().all(|&arg| ranges[arg].within(-UNWRAPPED, UNWRAPPED)))
        }
        Op::Scalar(op) if (SToFNearest..=UToFDown).contains(&op) => {
            Some(ranges[data.args[0]].within(-i64::from(MUL24_MAX), MUL24_MAX.into()))
        }
        _ => None,
    }
}

fn assume(function: &mut Function, (expr, most): Bound) {
    function.assume(function.expressions.calc(ULe, expr, most));
}

/// The inputs that some expressions are computed from by operations that `follow` accepts.
fn inputs(
    function: &Function,
    mut pending: Vec<Expr>,
    follow: fn(ScalarOp) -> bool,
) -> Vec<(Expr, Input)> {
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    while let Some(expr) = pending.pop() {
        match &function.expressions[expr] {
            _ if !seen.insert(expr) => {}
            &ExprNode::Input(input) => found.push((expr, input)),
            ExprNode::Op { op, args, .. } if follow(*op) => pending.extend(args),
            _ => {}
        }
    }
    found
}

/// Whether an operation's result is as large as its operands make it.
fn grows(op: ScalarOp) -> bool {
    matches!(
        op,
        Add | Sub
            | Mul
            | Shl
            | UShr
            | SShr
            | UDiv
            | SDiv
            | URem
            | SRem
            | SMin
            | SMax
            | UMin
            | UMax
            | Select
    )
}

/// What decides the range of each parameter and result.
struct RangeSources {
    merged: SecondaryMap<Value, Vec<Value>>,
    /// What loops compare their counters with.
    ends: EntitySet<Value>,
    /// The tests of loops that end at a place of each item's own, as in `x - 1..=x + 1`. Such a loop
    /// has a known trip count only if it cannot wrap.
    windows: EntitySet<Value>,
}

impl RangeSources {
    fn of(function: &Function) -> Self {
        let (mut merged, mut ends) = (SecondaryMap::<Value, Vec<Value>>::new(), EntitySet::new());
        let mut windows = EntitySet::new();
        for_each_node(function.nodes(), &mut |node| {
            for body in node.bodies() {
                for (&result, &from) in node.results().iter().zip(&body.yields) {
                    merged[result].push(from);
                }
            }
            let Node::Loop(repeat) = node else { return };
            let counters = counters(function, repeat);
            let tests = tests(function, repeat, &counters);
            let bounds: Vec<_> = tests.iter().map(|test| test.bound).collect();
            windows.extend(
                tests
                    .iter()
                    .filter(|test| !function[test.bound].op.floats())
                    .map(|test| test.condition),
            );
            ends.extend(bounds.iter().copied());
            for counter in counters {
                merged[counter.param] = [&[counter.init, counter.step], &bounds[..]].concat();
            }
        });
        Self { merged, ends, windows }
    }

    /// The values whose size decides that of some others, those included.
    fn behind(&self, function: &Function, mut pending: Vec<Value>) -> EntitySet<Value> {
        let mut seen = EntitySet::new();
        while let Some(value) = pending.pop() {
            if function.ty(value) == Type::I32 && seen.insert(value) {
                pending.extend(&self.merged[value]);
                if matches!(function[value].op, Op::Scalar(op) if grows(op)) {
                    pending.extend(&function[value].args);
                }
            }
        }
        seen
    }

    /// Assumes bounds on what lies behind some operations.
    fn bound(
        &self,
        function: &mut Function,
        operations: &[Value],
        addresses: &EntitySet<Value>,
        sizes: [u32; 3],
    ) {
        let operands = operations.iter().flat_map(|&value| function[value].args.iter().copied());
        let behind = self.behind(function, operands.collect());
        let size = |axis: Axis| sizes[axis as usize];
        let mut bounds: BTreeSet<Bound> = BTreeSet::new();
        let launch = |function: &Function, value: Value| match function[value].op {
            Op::Launch(expr) if function.expressions.ty(expr) == Scalar::I32 => Some(expr),
            _ => None,
        };
        let is_index = |value: Value| addresses.contains(value) || self.ends.contains(value);
        for value in behind.iter() {
            if let Op::Id(Id::Global | Id::Group, axis) = function[value].op {
                bounds.insert((function.expressions.input(Input::GlobalSize(axis)), size(axis)));
            }
            let Some(expr) = launch(function, value) else { continue };
            bounds.extend(inputs(function, vec![expr], grows).into_iter().filter_map(
                |(expr, input)| match input {
                    Input::GlobalSize(axis) => Some((expr, size(axis))),
                    Input::Length { .. } | Input::Room { .. } => Some((expr, 4 * MAX_ARGUMENT)),
                    Input::Argument { .. } if is_index(value) => Some((expr, MAX_ARGUMENT - 1)),
                    _ => None,
                },
            ));
        }
        // A factor of an address, or what clamps one, is hardly ever negative, however it is computed.
        for value in behind
            .iter()
            .chain(operations.iter().copied())
            .filter(|&value| addresses.contains(value))
        {
            if let Op::Scalar(Mul | SMin | UDiv | SDiv | URem | SRem) = function[value].op
                && let Some(expr) = launch(function, function[value].args[1])
            {
                bounds.insert((expr, MUL24_MAX));
            }
        }
        let mut known = Ranges::empty(function);
        let mut bounds = Vec::from_iter(bounds);
        bounds.dedup_by_key(|bound| bound.0);
        bounds.retain(|&(expr, most)| known.expression(function, expr).umax > most);
        for bound in bounds {
            assume(function, bound);
        }
    }
}
