//! Works out how a launch can prove a condition for every item that reaches it.
//!
//! A proof is a list of [steps](ProofStep) on ranges, which start from the launch's own sizes and
//! arguments. Unlike [`Ranges`], it uses the conditions of the branches and loops on the way.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::affine::{Affine, Affines, Atom};
use super::conditions::{Fact, compared, conjuncts};
use super::loops::{LoopId, counters, tests};
use super::ranges::{Range, Ranges};
use super::sample::SampleLaunch;
use super::sites::defined_in;
use super::uses::for_each_inst;
use crate::interface::{ProofStep, ranges_of};
use crate::ir::ScalarOp::{self, *};
use crate::ir::{
    Expr, ExprNode, Function, Id, Loop, Node, Op, Term, Type, Value, for_each_node, polynomial,
};

/// No loop goes round this often, because every target stops an item sooner.
pub const MAX_ROUNDS: i32 = 1 << 30;
/// Beyond this depth, or this many visits for one condition, a value has its plain range.
const MAX_DEPTH: u32 = 48;
const MAX_VISITS: u32 = 2000;
/// How far a loop's next value is followed back to its parameter.
const MAX_UPDATES: usize = 32;

/// A proof is of no use if it fails even in roomy launches whose sizes and arguments are these.
const SMALL_NUMBERS: [u32; 2] = [4, 16];

/// The number of a step.
pub type StepId = u32;

type Visitor<'v, 'a> = dyn FnMut(&mut Prover<'a>, Value, &[&'a Loop]) + 'v;

/// What holds at some place in the code.
#[derive(Default)]
struct Context {
    facts: Vec<Fact>,
    /// Forms whose values are in a smaller range here than their atoms suggest.
    narrowed: Vec<(Affine, StepId)>,
    known: FxHashMap<Value, StepId>,
}

pub struct Prover<'a> {
    function: &'a Function,
    affines: Affines<'a>,
    plain: Ranges,
    /// The node that defines each parameter and result, and which of them it is.
    merges: FxHashMap<Value, (&'a Node, usize)>,
    steps: Vec<ProofStep>,
    numbers: FxHashMap<ProofStep, StepId>,
    /// What the compiler alone knows of each step.
    in_any_launch: Vec<Range>,
    /// Outermost first.
    contexts: Vec<Context>,
    /// The parameters whose ranges are being worked out.
    open_params: Vec<(Affine, StepId)>,
    depth: u32,
    visits: u32,
}

impl<'a> Prover<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut merges = FxHashMap::default();
        for_each_node(function.nodes(), &mut |node| {
            let places = node.defined().zip((0..node.results().len()).cycle());
            if node.condition().is_some() {
                merges.extend(places.map(|(value, index)| (value, (node, index))));
            }
        });
        Self {
            function,
            affines: Affines::new(function),
            plain: Ranges::of(function),
            merges,
            steps: Vec::new(),
            numbers: FxHashMap::default(),
            in_any_launch: Vec::new(),
            contexts: vec![Context::default()],
            open_params: Vec::new(),
            depth: 0,
            visits: 0,
        }
    }

    /// Goes to each instruction that is wanted, and gives the loops around it, outermost first.
    pub fn visit(&mut self, is_wanted: &dyn Fn(Value) -> bool, at: &mut Visitor<'_, 'a>) {
        self.visit_nodes(self.function.nodes(), &mut Vec::new(), is_wanted, at);
    }

    fn visit_nodes(
        &mut self,
        nodes: &'a [Node],
        loops: &mut Vec<&'a Loop>,
        is_wanted: &dyn Fn(Value) -> bool,
        at: &mut Visitor<'_, 'a>,
    ) {
        for node in nodes {
            let mut has_any = false;
            for_each_inst(std::slice::from_ref(node), |value| has_any |= is_wanted(value));
            match node {
                _ if !has_any => {}
                &Node::Inst(value) => at(self, value, loops),
                Node::If(branch) => {
                    for (body, holds) in [(&branch.then, true), (&branch.otherwise, false)] {
                        self.enter_arm((branch.condition, holds));
                        self.visit_nodes(&body.nodes, loops, is_wanted, at);
                        self.leave();
                    }
                }
                Node::Loop(repeat) => {
                    self.enter_loop(repeat);
                    loops.push(repeat);
                    self.visit_nodes(&repeat.body.nodes, loops, is_wanted, at);
                    loops.pop();
                    self.leave();
                }
            }
        }
    }

    /// Tells which of the steps so far are true in some launch that has room to spare.
    /// Each buffer is `longer` bytes longer than the one before.
    pub fn holds_with_room_to_spare(&self, longer: i32) -> impl Fn(StepId) -> bool + use<> {
        let (function, e) = (self.function, &self.function.expressions);
        let (table, renumber) = e.prune(ExprNode::Surely(self.steps.clone()).operands());
        let roomy = SMALL_NUMBERS.map(|number| {
            let group = function.signature.group_size;
            let launch = SampleLaunch { group, growth: longer, ..SampleLaunch::roomy(number) };
            let values = table.evaluate(launch.inputs());
            ranges_of(&self.steps, |expr| Range::exactly(values.word(renumber(expr))))
        });
        move |step| roomy.iter().any(|ranges| ranges[step as usize].constant() == Some(1))
    }

    /// Whether a step is true whatever the launch.
    pub fn always_holds(&self, step: StepId) -> bool {
        self.in_any_launch[step as usize].constant() == Some(1)
    }

    /// The launch condition that all of some steps are surely true.
    pub fn condition(&mut self, claims: &[StepId]) -> Expr {
        let e = &self.function.expressions;
        let Some(all) = claims.iter().copied().reduce(|a, b| self.logic(And, a, b)) else {
            return e.bool(true);
        };
        let (mut needed, mut pending) = (BTreeSet::new(), vec![all]);
        while let Some(step) = pending.pop() {
            if needed.insert(step) {
                pending.extend(&*self.steps[step as usize].operands_mut());
            }
        }
        let needed = Vec::from_iter(needed);
        let renumbered = needed.iter().map(|&number| {
            let mut step = self.steps[number as usize];
            for operand in step.operands_mut() {
                *operand = needed.partition_point(|each| each < operand) as StepId;
            }
            step
        });
        e.intern(ExprNode::Surely(renumbered.collect()))
    }

    /// Goes into the arm that runs when a condition has an outcome, until [`Self::leave`].
    fn enter_arm(&mut self, (condition, holds): Fact) {
        let facts = conjuncts(self.function, condition, holds);
        self.contexts.push(Context::default());
        for fact in facts {
            if let Some((op, sides)) = comparison(self.function, fact) {
                let args = sides.map(|side| self.range(side));
                for (side, keeps_left) in [(sides[0], true), (sides[1], false)] {
                    let left = self.step(ProofStep::Given { op, args, keeps_left });
                    self.narrow(side, left);
                }
            }
            self.context().facts.push(fact);
        }
    }

    /// The same for a loop's body, where a counter has its first value or has passed the test.
    fn enter_loop(&mut self, repeat: &Loop) {
        let (counters, inside) = (counters(self.function, repeat), defined_in(repeat));
        self.contexts.push(Context::default());
        for test in tests(self.function, repeat, &counters) {
            let counter = counters[test.counter];
            let is_counted = self.affines.trips(repeat).is_some_and(|trips| trips.exact);
            if is_counted || test.lead != Some(counter.step) || inside.contains(test.bound) {
                continue;
            }
            let (own, bound) = (self.range(counter.param), self.range(test.bound));
            let args = if test.rising { [own, bound] } else { [bound, own] };
            let later = self.step(ProofStep::Given { op: test.op, args, keeps_left: test.rising });
            let first = self.range(counter.init);
            let all = self.step(ProofStep::Union([first, later]));
            self.narrow(counter.param, all);
        }
    }

    fn leave(&mut self) {
        self.contexts.pop();
    }

    /// A step that is surely true only if the condition holds here, or no item gets here.
    pub fn claim(&mut self, condition: Value) -> StepId {
        self.visits = 0;
        let holds = self.range(condition);
        self.unless_missed(holds)
    }

    /// The same for a comparison that the code does not make.
    pub fn claim_order(&mut self, op: ScalarOp, sides: [Value; 2]) -> StepId {
        self.visits = 0;
        let holds = self.order(op, sides);
        self.unless_missed(holds)
    }

    fn unless_missed(&mut self, mut claim: StepId) -> StepId {
        for level in (0..self.contexts.len()).rev() {
            // Whether a fact can hold is judged without it.
            let inner = self.contexts.split_off(level.max(1));
            for &(fact, holds) in inner.first().iter().flat_map(|it| &it.facts) {
                let fact = self.range(fact);
                let missed = if holds { self.logic(Not, fact, fact) } else { fact };
                claim = self.logic(Or, claim, missed);
            }
            self.contexts.extend(inner);
        }
        claim
    }

    /// Whether the claim for a condition fails only in launches where some item breaks it.
    ///
    /// That is so if the extremes of the ranges are all reached: each id and counter is used once,
    /// by operations that keep order, and the facts on the way only cut ids short.
    pub fn is_exact(&mut self, condition: Value, loops: &[&Loop]) -> bool {
        let function = self.function;
        let is_launch = |value: Value| function.expression(value).is_some();
        let facts: Vec<_> = self.contexts.iter().flat_map(|it| it.facts.clone()).collect();
        let cuts_an_id = |fact: Fact| {
            comparison(function, fact).is_some_and(|(_, [a, b])| {
                let form = self.affines.of(if is_launch(a) { b } else { a });
                (is_launch(a) || is_launch(b))
                    && matches!(form.terms[..], [(Atom::Id(Id::Global, _), step)]
                        if function.expressions.known(step) == Some(1))
            })
        };
        let is_plain = facts.into_iter().filter(|fact| !is_launch(fact.0)).all(cuts_an_id);
        let is_counted = |repeat: &&Loop| self.affines.trips(repeat).is_some_and(|it| it.exact);
        let has_extremes = is_plain && loops.iter().all(is_counted);
        let reaches_extremes = |fact: Fact| match comparison(function, fact) {
            _ if is_launch(fact.0) => true,
            Some((Ne, _)) | None => false,
            Some((Eq, [a, _])) if !matches!(function[a].op, Op::Scalar(UMulHigh | UShr)) => false,
            Some((_, [a, b])) => {
                let is_fixed_apart = self.affines.of(a).terms == self.affines.of(b).terms;
                self.uses_each_once(&[a, b][..if is_fixed_apart { 1 } else { 2 }])
            }
        };
        has_extremes && conjuncts(function, condition, true).into_iter().all(reaches_extremes)
    }

    fn uses_each_once(&mut self, values: &[Value]) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), values.to_vec());
        while let Some(value) = pending.pop() {
            for (atom, _) in self.affines.of(value).terms {
                let is_tied = match atom {
                    Atom::Id(Id::Global, axis) => {
                        [Id::Local, Id::Group].iter().any(|&id| seen.contains(&Atom::Id(id, axis)))
                    }
                    Atom::Id(_, axis) => seen.contains(&Atom::Id(Id::Global, axis)),
                    _ => false,
                };
                if is_tied || !seen.insert(atom) {
                    return false;
                }
                match atom.opaque().map(|value| &self.function[value]) {
                    None => {}
                    Some(data) if keeps_order(data.op) => pending.extend(&data.args),
                    Some(_) => return false,
                }
            }
        }
        true
    }

    fn context(&mut self) -> &mut Context {
        self.contexts.last_mut().expect("the function's own context stays")
    }

    fn narrow(&mut self, value: Value, range: StepId) {
        let form = self.affines.of(value);
        if !form.terms.is_empty() {
            self.context().narrowed.push((form, range));
            self.context().known.clear();
        }
    }

    fn step(&mut self, step: ProofStep) -> StepId {
        *self.numbers.entry(step).or_insert_with(|| {
            let launch = |expr| self.plain.expression(self.function, expr);
            self.in_any_launch.push(step.range(&self.in_any_launch, launch));
            self.steps.push(step);
            self.steps.len() as StepId - 1
        })
    }

    fn exactly(&mut self, value: impl Term) -> StepId {
        self.step(ProofStep::Exactly(value.expr(&self.function.expressions)))
    }

    fn between(&mut self, low: impl Term, high: impl Term) -> StepId {
        let ends = [self.exactly(low), self.exactly(high)];
        self.step(ProofStep::Between(ends))
    }

    fn op(&mut self, op: ScalarOp, a: StepId, b: StepId) -> StepId {
        let constant = |step: StepId| self.in_any_launch[step as usize].constant();
        match (op, constant(a), constant(b)) {
            (Add, Some(0), _) => b,
            (Add, _, Some(0)) | (Mul, _, Some(1)) => a,
            _ => self.step(ProofStep::Op { op, is_bool: op.is_comparison(), args: [a, b, b] }),
        }
    }

    fn logic(&mut self, op: ScalarOp, a: StepId, b: StepId) -> StepId {
        self.step(ProofStep::Op { op, is_bool: true, args: [a, b, b] })
    }

    fn range(&mut self, value: Value) -> StepId {
        if let Some(expr) = self.function.expression(value) {
            return self.exactly(expr);
        }
        if let Some(&known) = self.context().known.get(&value) {
            return known;
        }
        self.visits += 1;
        if self.depth == MAX_DEPTH || self.visits > MAX_VISITS {
            return self.plain_range(value);
        }
        self.depth += 1;
        let range = match self.function.ty(value) {
            Type::I32 => {
                let form = self.affines.of(value);
                self.range_of_form(form)
            }
            _ => self.truth(value),
        };
        self.depth -= 1;
        self.context().known.insert(value, range);
        range
    }

    fn plain_range(&mut self, value: Value) -> StepId {
        self.between(self.plain[value].min, self.plain[value].max)
    }

    /// Of a `bool`.
    fn truth(&mut self, condition: Value) -> StepId {
        let mut facts = self.contexts.iter().flat_map(|it| &it.facts);
        if let Some(&(_, holds)) = facts.find(|fact| fact.0 == condition) {
            return self.exactly(i32::from(holds));
        }
        match comparison(self.function, (condition, true)) {
            Some((op, sides)) => self.order(op, sides),
            None => self.range_of_atom(condition),
        }
    }

    fn order(&mut self, op: ScalarOp, [a, b]: [Value; 2]) -> StepId {
        let sides = [a, b].map(|side| self.range(side));
        let directly = self.op(op, sides[0], sides[1]);

        // Where the sides move together, their difference says more. It must not wrap.
        let (a, b) = (self.affines.of(a), self.affines.of(b));
        let is_tied = |&(atom, _): &(Atom, Expr)| {
            let op = atom.opaque().map(|value| self.function[value].op);
            b.coefficient(atom).is_some() || matches!(op, Some(Op::Scalar(And | URem)))
        };
        if matches!(op, Eq | Ne) || !a.terms.iter().any(is_tied) {
            return directly;
        }
        let (gap, zero) =
            (self.range_of_form(b.minus(&a, &self.function.expressions)), self.exactly(0));
        let mut by_gap = self.op(if matches!(op, SLt | ULt) { SLt } else { SLe }, zero, gap);
        for side in sides {
            let is_small = self.op(SLe, zero, side);
            by_gap = self.logic(And, by_gap, is_small);
        }
        let yes = self.exactly(1);
        self.step(ProofStep::Op { op: Select, is_bool: true, args: [by_gap, yes, directly] })
    }

    fn range_of_form(&mut self, mut form: Affine) -> StepId {
        let e = &self.function.expressions;
        let mut parts = Vec::new();
        for (known, range) in self.contexts.iter().flat_map(|it| &it.narrowed).rev() {
            let (atom, step) = known.terms[0];
            let factor = form.coefficient(atom).and_then(|own| polynomial::cofactor(e, own, step));
            let Some(factor) = factor else { continue };
            let rest = form.minus(&known.times(factor, e), e);
            if known.terms.iter().all(|term| rest.coefficient(term.0).is_none()) {
                parts.push((*range, factor));
                form = rest;
            }
        }
        while let Some((rounded, factor, rest)) = self.rounded_down(&form) {
            parts.push((rounded, factor));
            form = rest;
        }
        for &(atom, factor) in &form.terms {
            let range = match atom {
                Atom::Id(id, axis) => {
                    self.between(0, polynomial::sub(e, self.function.id_count(id, axis), 1))
                }
                Atom::Iteration(repeat) => self.iterations(repeat),
                Atom::Opaque(value) => self.range_of_atom(value),
            };
            parts.push((range, factor));
        }
        let constant = self.exactly(form.constant);
        parts.into_iter().fold(constant, |sum, (range, factor)| {
            let factor = self.exactly(factor);
            let product = self.op(Mul, range, factor);
            self.op(Add, sum, product)
        })
    }

    /// Finds a multiple of `i - i % n` or of `i - (i & mask)`. Gives its range, its factor and the rest.
    fn rounded_down(&mut self, form: &Affine) -> Option<(StepId, Expr, Affine)> {
        let (function, e) = (self.function, &self.function.expressions);
        let (atom, factor, data) = form.terms.iter().find_map(|&(atom, factor)| {
            let data = &function[atom.opaque()?];
            let is_taken_off = e.known(factor)? < 0 && matches!(data.op, Op::Scalar(And | URem));
            let whole = is_taken_off.then(|| self.affines.of(data.args[0]))?;
            let is_there = whole.terms.iter().all(|term| form.coefficient(term.0).is_some());
            is_there.then(|| (atom, polynomial::sub(e, 0, factor), data))
        })?;
        let [whole, by] = [0, 1].map(|operand| self.range(data.args[operand]));
        let rounded = if data.op == Op::Scalar(And) {
            let kept = self.op(Not, by, by);
            self.op(And, whole, kept)
        } else {
            let quotient = self.op(UDiv, whole, by);
            self.op(Mul, quotient, by)
        };
        let rest = form.without(atom).minus(&self.affines.of(data.args[0]).times(factor, e), e);
        Some((rounded, factor, rest))
    }

    fn iterations(&mut self, id: LoopId) -> StepId {
        let e = &self.function.expressions;
        let Some(&(Node::Loop(repeat), _)) = self.merges.get(&id.value()) else {
            return self.between(0, MAX_ROUNDS);
        };
        let most = self.plain.last_round(self.function, repeat).unwrap_or(MAX_ROUNDS.into());
        let most = most.min(MAX_ROUNDS.into()).expr(e);
        let trips = self.affines.trips(repeat);
        self.between(
            0,
            trips.map_or(most, |it| e.pick(it.valid, polynomial::sub(e, it.count, 1), most)),
        )
    }

    /// Of a value that is not affine in others.
    fn range_of_atom(&mut self, value: Value) -> StepId {
        let (function, data) = (self.function, &self.function[value]);
        let is_integer = |&arg: &Value| matches!(function.ty(arg), Type::I32 | Type::BOOL);
        match (data.op, self.merges.get(&value).copied()) {
            (Op::Scalar(Select), _) => self.either(data.args[0], [data.args[1], data.args[2]]),
            (Op::Scalar(op), _) if data.args.iter().all(is_integer) => {
                let args = [0, 1, 2].map(|k| self.range(data.args[k.min(data.args.len() - 1)]));
                self.step(ProofStep::Op { op, is_bool: data.ty == Type::BOOL, args })
            }
            (_, Some((Node::If(branch), k))) => {
                self.either(branch.condition, [branch.then.yields[k], branch.otherwise.yields[k]])
            }
            (Op::Result, Some((Node::Loop(repeat), k))) => self.range(repeat.body.yields[k]),
            (Op::Param, Some((Node::Loop(repeat), k))) if data.ty == Type::I32 => {
                // Facts about this round say nothing of those before it. There, whatever depends on
                // the parameter finds its plain range.
                let (plain, first) = (self.plain_range(value), self.range(repeat.inits[k]));
                self.open_params.push((self.affines.of(value), plain));
                let earlier = Context { narrowed: self.open_params.clone(), ..Context::default() };
                let here = std::mem::replace(&mut self.contexts, vec![earlier]);
                let range = self.carried(repeat, k, first).unwrap_or(plain);
                self.contexts = here;
                self.open_params.pop();
                range
            }
            _ => self.plain_range(value),
        }
    }

    fn either(&mut self, condition: Value, [a, b]: [Value; 2]) -> StepId {
        let [a, b] = [(a, true), (b, false)].map(|(value, holds)| {
            self.enter_arm((condition, holds));
            let range = self.range(value);
            self.leave();
            range
        });
        let args = [self.range(condition), a, b];
        self.step(ProofStep::Op { op: Select, is_bool: false, args })
    }

    /// Of a parameter that each round leaves alone, makes smaller, adds to, or sets anew.
    fn carried(&mut self, repeat: &Loop, k: usize, first: StepId) -> Option<StepId> {
        let (function, e) = (self.function, &self.function.expressions);
        let (param, zero) = (repeat.params[k], self.exactly(0));
        let (mut starts, mut gains) = (first, zero);
        let mut pending = vec![(repeat.body.yields[k], zero)];
        for _ in 0..MAX_UPDATES {
            let Some((value, added)) = pending.pop() else {
                let rounds = self.iterations(LoopId::of(repeat));
                let gained = self.op(Mul, gains, rounds);
                return Some(self.op(Add, starts, gained));
            };
            let form = self.affines.of(value);
            let is_merge = |term: &&(Atom, Expr)| {
                let may_hold_it = |atom: Value| atom == param || self.alternatives(atom).is_some();
                e.known(term.1) == Some(1) && term.0.opaque().is_some_and(may_hold_it)
            };
            let own = form.terms.iter().filter(is_merge).filter_map(|term| term.0.opaque());
            let Some(own) = own.min_by_key(|&atom| atom != param) else {
                let data = &function[value];
                if matches!(data.op, Op::Scalar(UShr | UDiv | SShr | SDiv))
                    && data.args[0] == param
                    && self.plain[param].is_non_negative()
                    && value == repeat.body.yields[k]
                {
                    return Some(self.step(ProofStep::Between([zero, starts])));
                }
                let range = self.range(value);
                let range = self.op(Add, range, added);
                starts = self.step(ProofStep::Union([starts, range]));
                continue;
            };
            let rest = self.range_of_form(form.without(Atom::Opaque(own)));
            let added = self.op(Add, added, rest);
            match self.alternatives(own) {
                Some(values) => pending.extend(values.map(|value| (value, added))),
                None => gains = self.step(ProofStep::Union([gains, added])),
            }
        }
        None
    }

    /// The two values that a `select` or an `If` chooses from.
    fn alternatives(&self, value: Value) -> Option<[Value; 2]> {
        match (&self.function[value], self.merges.get(&value)) {
            (data, _) if data.op == Op::Scalar(Select) => Some([data.args[1], data.args[2]]),
            (_, Some(&(Node::If(branch), k))) => {
                Some([branch.then.yields[k], branch.otherwise.yields[k]])
            }
            _ => None,
        }
    }
}

/// The comparison of two `i32`s that a fact says is true.
fn comparison(function: &Function, (condition, holds): Fact) -> Option<(ScalarOp, [Value; 2])> {
    let (op, [a, b]) = compared(function, condition)?;
    Some(if holds { (op, [a, b]) } else { (op.opposite()?, [b, a]) })
}

/// Whether an operation's extremes lie at those of its operands.
fn keeps_order(op: Op) -> bool {
    matches!(op, Op::Scalar(Mul | UMulHigh | UShr | SShr | UDiv | SMin | SMax | UMin | UMax))
}
