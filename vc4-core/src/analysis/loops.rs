//! A structured loop's counters, and how often it runs.
//!
//! Counters are found in the forms that `simplify` leaves: one `add` from each value to the next.

use cranelift_entity::SecondaryMap;

use super::affine::{Affine, Affines, Atom};
use super::overlap::moves;
use super::sites::defined_in;
use super::uses::for_each_inst;
use crate::ir::{
    Expr, Expressions, Function, Loop, Op, Rewriter, Scalar, ScalarOp, Type, Value, polynomial,
};

/// How many conditions of an `and` are looked at.
const MAX_TESTS: usize = 8;
const FEW_TRIPS: u64 = 16;

/// Names a loop within its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(Value);

impl LoopId {
    /// A loop without parameters has no counter, so its id is in no affine form.
    pub fn of(repeat: &Loop) -> Self {
        Self(repeat.params.first().copied().unwrap_or(repeat.again))
    }

    /// A value that the loop defines.
    pub fn value(self) -> Value {
        self.0
    }
}

/// An `i32` parameter to which each iteration adds the same amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// Its place among the parameters.
    pub index: usize,
    pub param: Value,
    pub init: Value,
    /// A constant or launch value.
    pub step: Value,
}

/// A parameter that gathers values by one operation, in an order that makes no difference.
#[derive(Clone, Copy, Debug)]
pub struct Fold {
    /// Its place among the parameters.
    pub index: usize,
    pub op: ScalarOp,
}

/// A comparison of `counter + lead` with `bound` that must hold for a loop to go on.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub condition: Value,
    /// An index into the counters that [`tests`] was given.
    pub counter: usize,
    /// A constant or launch value.
    pub lead: Option<Value>,
    /// `ne`, `slt`, `sle`, `ult` or `ule`.
    pub op: ScalarOp,
    /// Whether the counter is the left operand.
    pub rising: bool,
    /// It need not be invariant.
    pub bound: Value,
}

/// The places of a loop's parameters that are no counters.
pub fn carried(function: &Function, repeat: &Loop) -> Vec<usize> {
    let counters = counters(function, repeat);
    (0..repeat.params.len()).filter(|&index| counters.iter().all(|it| it.index != index)).collect()
}

/// All that a loop carries beside its counters, if those are all folds.
pub fn folds(
    function: &Function,
    repeat: &Loop,
    uses: &SecondaryMap<Value, u32>,
) -> Option<Vec<Fold>> {
    use ScalarOp::*;
    let commutes = |op: ScalarOp| {
        matches!(op, Add | And | Or | Xor | SMin | SMax | UMin | UMax)
            || function.relaxed_math && matches!(op, FAdd | FMin | FMax | RawMin | RawMax)
    };
    let fold = |index: usize| {
        let (mut link, next) = (repeat.params[index], repeat.body.yields[index]);
        let Op::Scalar(op) = function[next].op else { return None };
        for_each_inst(&repeat.body.nodes, |value| {
            let data = &function[value];
            if uses[link] == 1 && data.op == op.into() && data.args.contains(&link) {
                link = value;
            }
        });
        (commutes(op) && link == next && uses[next] == 1).then_some(Fold { index, op })
    };
    carried(function, repeat).into_iter().map(fold).collect()
}

impl Counter {
    /// Binds the parameter to what it is in an iteration.
    pub fn bind_at(&self, rewriter: &mut Rewriter, iteration: Value) {
        let (init, step) = (rewriter.value(self.init), rewriter.value(self.step));
        let value = rewriter.new.scaled(iteration, step, init);
        rewriter.bind(self.param, value);
    }
}

/// How many times a loop runs its body, once it is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trips {
    /// At least 1, unsigned.
    pub count: Expr,
    /// Whether every item makes just that many. If not, none makes more.
    pub exact: bool,
    /// A `bool`, often the constant true. In a launch where it is false, a counter may wrap or
    /// run the wrong way, and `count` means nothing.
    pub valid: Expr,
}

pub fn counters(function: &Function, repeat: &Loop) -> Vec<Counter> {
    let counter = |(index, &param): (usize, &Value)| {
        let (base, step) = addends(function, repeat.body.yields[index]);
        let step = step.filter(|_| base == param)?;
        Some(Counter { index, param, init: repeat.inits[index], step })
    };
    repeat.params.iter().enumerate().filter_map(counter).collect()
}

/// The comparisons of counters that the loop's condition is, or is an `and` of.
pub fn tests(function: &Function, repeat: &Loop, counters: &[Counter]) -> Vec<Test> {
    use ScalarOp::*;
    let (mut tests, mut conditions) = (Vec::new(), vec![repeat.again]);
    for next in 0..MAX_TESTS {
        let Some(&condition) = conditions.get(next) else { break };
        let args = &function[condition].args;
        match function[condition].op {
            Op::Scalar(And) => conditions.extend(args),
            Op::Scalar(op @ (Ne | SLt | SLe | ULt | ULe)) => {
                for (side, bound, rising) in [(args[0], args[1], true), (args[1], args[0], false)] {
                    let (base, lead) = addends(function, side);
                    if let Some(counter) = counters.iter().position(|each| each.param == base) {
                        tests.push(Test { condition, counter, lead, op, rising, bound });
                    }
                }
            }
            _ => {}
        }
    }
    tests
}

/// The trip count, or a bound on it, where the start and the end are affine in the ids.
pub fn trips(repeat: &Loop, affines: &mut Affines) -> Option<Trips> {
    let expressions = &affines.function.expressions;
    let function = affines.function;
    let iteration = Atom::Iteration(LoopId::of(repeat));
    let tests = tests(function, repeat, &counters(function, repeat));
    let bounds = tests.iter().filter_map(|test| {
        let counter = affines.of(function[test.condition].args[usize::from(!test.rising)]);
        let (first, step) = (counter.without(iteration), counter.coefficient(iteration)?);
        let ends = ends(test, repeat, affines);
        let each = ends.iter().filter_map(|end| match test.op {
            ScalarOp::Ne => until_equal(&first, step, end, expressions),
            _ => while_ordered(test, &first, step, end, function),
        });
        let trips = each.reduce(|a, b| fewer(a, b, expressions))?;
        Some(Trips {
            exact: trips.exact && ends.len() == 1 && test.condition == repeat.again,
            ..trips
        })
    });
    bounds.reduce(|a, b| {
        [a, b].into_iter().find(|each| each.exact).unwrap_or_else(|| fewer(a, b, expressions))
    })
}

/// What a counter stops at: its bound, or each operand of a bound that is the nearer of two.
fn ends(test: &Test, repeat: &Loop, affines: &mut Affines) -> Vec<Affine> {
    use ScalarOp::*;
    let bound = &affines.function[test.bound];
    if let (SLt | SLe, true, Op::Scalar(SMin))
    | (ULt | ULe, true, Op::Scalar(UMin))
    | (SLt | SLe, false, Op::Scalar(SMax))
    | (ULt | ULe, false, Op::Scalar(UMax)) = (test.op, test.rising, bound.op)
    {
        let (ends, inside): (Vec<_>, _) =
            (bound.args.iter().map(|&end| affines.of(end)).collect(), defined_in(repeat));
        if !ends.iter().any(|end| moves(end, &inside)) {
            return ends;
        }
    }
    vec![affines.of(test.bound)]
}

/// The lower of two bounds. A small constant is taken to be it, which keeps the count a constant.
fn fewer(a: Trips, b: Trips, e: &Expressions) -> Trips {
    [a, b]
        .into_iter()
        .filter(|each| e.constant(each.count).is_some_and(|count| count <= FEW_TRIPS))
        .min_by_key(|each| e.constant(each.count))
        .unwrap_or_else(|| {
            let [x, y] = [a, b].map(|each| e.pick(each.valid, each.count, i32::MAX));
            Trips {
                count: e.calc(ScalarOp::SMin, x, y),
                exact: false,
                valid: e.calc(ScalarOp::Or, a.valid, b.valid),
            }
        })
}

/// Parts an `i32` into a value and the constant or launch value that is added to it.
fn addends(function: &Function, value: Value) -> (Value, Option<Value>) {
    let data = &function[value];
    let is_launch = |arg: Value| matches!(function[arg].op, Op::Constant(_) | Op::Launch(_));
    match data.args[..] {
        _ if data.op != Op::Scalar(ScalarOp::Add) || data.ty != Type::I32 => (value, None),
        [a, b] if is_launch(b) => (a, Some(b)),
        [a, b] if is_launch(a) => (b, Some(a)),
        _ => (value, None),
    }
}

fn until_equal(first: &Affine, step: Expr, bound: &Affine, e: &Expressions) -> Option<Trips> {
    let step = e.known(step)?;
    let (from, to) = if step > 0 { (first, bound) } else { (bound, first) };
    let distance = to.minus(from, e).as_launch()?;
    let [zero, one, stride, most] = [0, 1, step.wrapping_abs(), i32::MAX].map(|value| e.int(value));
    let steps = e.calc(ScalarOp::UDiv, distance, stride);
    let missed = if stride == one { zero } else { e.calc(ScalarOp::URem, distance, stride) };
    let (meets, soon) = (e.calc(ScalarOp::Eq, missed, zero), e.calc(ScalarOp::ULt, steps, most));
    let valid = e.calc(ScalarOp::And, meets, soon);
    Some(Trips { count: polynomial::add(e, steps, one), exact: true, valid })
}

fn while_ordered(
    test: &Test,
    first: &Affine,
    step: Expr,
    bound: &Affine,
    function: &Function,
) -> Option<Trips> {
    let e = &function.expressions;
    use ScalarOp::*;
    let [zero, one, most] = [0, 1, i32::MAX].map(|value| e.int(value));
    let stride = if test.rising { step } else { polynomial::sub(e, zero, step) };
    // Values that small compare alike as signed and unsigned, and neither a step nor a difference wraps.
    let highest = e.int((1 << 30) - 1);
    let lowest = match (test.op, test.rising) {
        (SLt | SLe, _) => e.int(1 - (1 << 30)),
        _ => zero,
    };
    let strict = e.int(matches!(test.op, SLt | ULt).into());
    let forward = polynomial::sub(e, stride, one);
    let mut valid = e.calc(ULt, forward, highest);
    let bound_lowest = match (test.op, test.rising) {
        (ULt | ULe, false) => polynomial::sub(e, stride, strict),
        _ => lowest,
    };
    for (form, low) in [(first, lowest), (bound, bound_lowest)] {
        let fits = within(form, low, highest, function)?;
        valid = e.calc(And, valid, fits);
    }
    let distance = if test.rising { bound.minus(first, e) } else { first.minus(bound, e) };
    let sweep = distance.sweep(function, |_| None)?;
    let mut longest = sweep.constant;
    for &(coefficient, count) in &sweep.terms {
        let (rise, last) = (e.calc(SMax, coefficient, zero), polynomial::sub(e, count, one));
        let reach = polynomial::mul(e, rise, last);
        longest = polynomial::add(e, longest, reach);
    }
    // The test passes for each of this many values, and the body runs once more than it passes.
    let passing = polynomial::add(e, longest, one);
    let passing = polynomial::sub(e, passing, strict);
    let passing = e.calc(SMax, passing, zero);
    let rounded = polynomial::add(e, passing, forward);
    let passes = e.calc(UDiv, rounded, stride);
    let countable = e.calc(ULt, passes, most);
    let valid = e.calc(And, valid, countable);
    Some(Trips { count: polynomial::add(e, passes, one), exact: sweep.terms.is_empty(), valid })
}

fn within(form: &Affine, low: Expr, high: Expr, function: &Function) -> Option<Expr> {
    let e = &function.expressions;
    let Some(value) = form.as_launch() else {
        let sweep = form.sweep(function, |_| None)?;
        return Some(e.within(sweep, low, high));
    };
    let ends = [e.calc(ScalarOp::SLe, low, value), e.calc(ScalarOp::SLe, value, high)];
    Some(e.op(ScalarOp::And, Scalar::Bool, &ends))
}
