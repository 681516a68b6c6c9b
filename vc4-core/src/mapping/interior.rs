//! `interior`: gives the batches that touch no border a twin of their code without its tests.
//!
//! ```text
//! a = load smax(x - 1, 0)             if any(x < 1 || x > last - 1) {
//! b = load smin(x + 1, last)    =>        a = load smax(x - 1, 0); b = load smin(x + 1, last)
//!                                     } else {
//!                                         a = load x - 1; b = load x + 1
//!                                     }
//! ```
//!
//! A *border test* is a minimum, a maximum or a comparison of a launch value with a sum of the item's
//! position. Each has a usual outcome. Those on one sum, with whatever addends, come to one interval.
//! Besides the tests, the twin saves loads: neighbouring addresses are now plainly so.
//!
//! Needs: the structured form, simplified, with each position a [`Lane::Coordinate`].

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::loops::LoopId;
use crate::analysis::uses::{contains, for_each_inst, for_each_operand};
use crate::cost::LOOP_WEIGHT;
use crate::cost::size::cost;
use crate::ir::ScalarOp::*;
use crate::ir::polynomial::split_constant;
use crate::ir::{
    Access, Builder, Expr, Expressions, Function, Lane, Loop, LoopKind, Node, Op, ReadPort,
    Rewrite, Rewriter, Scalar, Type, Value, WritePort, for_each_node,
};

/// A position is usually above a constant up to this, and below any other bound.
const NEAR_ZERO: i32 = 32;
/// The operations that the branch takes, and that each interval adds to it.
const BRANCH_COST: u32 = 10;
const INTERVAL_COST: u32 = 4;
/// What a narrow load saves once it can share its word.
const MERGED_LOAD: u32 = 3;
/// The twin must save one operation in this many.
const LEAST_SHARE: u32 = 10;
const LONGEST_TWIN: u32 = 2000;

/// The twin is of part of the loop over chunks, or else of the function. `None` if it gains too little.
pub fn opt_interior(function: &Function) -> Option<Function> {
    let chunks = function.nodes().iter().find_map(|node| match node {
        Node::Loop(repeat) if repeat.kind == LoopKind::Chunks => Some(&**repeat),
        _ => None,
    });
    let nodes = chunks.map_or(function.nodes(), |repeat| &repeat.body.nodes);
    let mut tests = BorderTests::new(function, nodes);
    let mut tested = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let before = tests.gain;
        tests.node(node);
        tested.extend((tests.gain > before).then_some(index));
    }
    // It goes on to the next effect, since the loads and their uses come after their tests.
    let (start, last) = (*tested.first()?, *tested.last()?);
    let has_effect = |node| contains(function, std::slice::from_ref(node), Op::has_effect);
    let end = last + 1 + nodes[last + 1..].iter().take_while(|node| !has_effect(node)).count();
    let twinned = &nodes[start..end];

    let (size, intervals) = (cost(function, twinned), tests.intervals.len() as u32);
    let is_tile =
        |op| matches!(op, Op::Read(ReadPort::TileColour) | Op::Write(WritePort::TileColour));
    if tests.gain < (BRANCH_COST + INTERVAL_COST * intervals).max(size / LEAST_SHARE)
        || size > LONGEST_TWIN
        || contains(function, twinned, is_tile)
    {
        return None;
    }
    let (mut pass, mut rewriter) = (Twin { tests, nodes, start, end }, Rewriter::new(function));
    match chunks {
        Some(_) => rewriter.nodes(&mut pass, function.nodes()),
        None => pass.scope(&mut rewriter, &[]),
    }
    Some(rewriter.new.finish())
}

fn is_narrow(op: Op) -> bool {
    match op {
        Op::Load(memory) => memory.access != Access::Full,
        _ => matches!(op, Op::Element(_)),
    }
}

/// What a value is in the interior.
#[derive(Clone, Copy)]
enum Usual {
    Truth(bool),
    Same(Value),
}

/// Multiples of values that are known before the twin starts.
type Sum = Vec<(Value, Expr)>;

/// A bound on a sum plus an addend, of which the constant part is kept apart.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Limit {
    /// Two `i64`s, within which the whole must lie.
    ends: [Expr; 2],
    addend: Option<Expr>,
    /// The steps and trip counts of the loops that add to it.
    sweeps: Vec<(Expr, Expr)>,
}

struct BorderTests<'a> {
    function: &'a Function,
    affines: Affines<'a>,
    /// What cannot be computed ahead of its place.
    late: EntitySet<Value>,
    /// What depends on a position.
    placed: EntitySet<Value>,
    loops: Vec<&'a Loop>,
    usual: FxHashMap<Value, Usual>,
    /// The forms that values have in the interior, where tests hid them.
    forms: FxHashMap<Value, Affine>,
    /// For each limit, the least and the greatest constant that is added.
    intervals: BTreeMap<Sum, BTreeMap<Limit, [i32; 2]>>,
    /// The launches for which the loops' trip counts hold.
    counted: BTreeSet<Expr>,
    gain: u32,
}

impl<'a> BorderTests<'a> {
    fn new(function: &'a Function, nodes: &[Node]) -> Self {
        let (mut late, mut placed) = (EntitySet::new(), EntitySet::new());
        for_each_node(nodes, &mut |node| match *node {
            Node::Inst(value) if function[value].op.can_speculate() => {
                if function[value].args.iter().any(|&arg| late.contains(arg)) {
                    late.insert(value);
                }
            }
            _ => late.extend(node.defined()),
        });
        for_each_inst(function.nodes(), |value| {
            let data = &function[value];
            if data.op == Op::Lane(Lane::Coordinate)
                || data.args.iter().any(|&arg| placed.contains(arg))
            {
                placed.insert(value);
            }
        });
        Self {
            function,
            affines: Affines::new(function),
            late,
            placed,
            loops: Vec::new(),
            usual: FxHashMap::default(),
            forms: FxHashMap::default(),
            intervals: BTreeMap::new(),
            counted: BTreeSet::new(),
            gain: 0,
        }
    }

    fn node(&mut self, node: &'a Node) {
        match node {
            Node::Inst(value) if is_narrow(self.function[*value].op) => {
                let address = self.affines.of(self.function[*value].args[0]);
                let mut parts = address.terms.iter().filter_map(|term| term.0.opaque());
                if parts.any(|part| self.forms.contains_key(&part)) {
                    self.gain += MERGED_LOAD * self.weight();
                }
            }
            Node::Inst(value) => {
                let Some(usual) = self.decided(*value).or_else(|| self.test(*value)) else {
                    return;
                };
                if let Usual::Same(source) = usual
                    && self.function.ty(source) == Type::I32
                {
                    let form = self.form(source);
                    self.forms.insert(*value, form);
                }
                self.usual.insert(*value, usual);
                self.gain += self.weight();
            }
            Node::If(_) => node.bodies().flat_map(|body| &body.nodes).for_each(|it| self.node(it)),
            Node::Loop(repeat) => {
                self.loops.push(repeat);
                repeat.body.nodes.iter().for_each(|node| self.node(node));
                self.loops.pop();
            }
        }
    }

    fn weight(&self) -> u32 {
        if self.loops.is_empty() { 1 } else { LOOP_WEIGHT }
    }

    fn form(&mut self, value: Value) -> Affine {
        let (e, mut form) = (&self.function.expressions, self.affines.of(value));
        for (atom, factor) in form.terms.clone() {
            if let Some(inner) = atom.opaque().and_then(|value| self.forms.get(&value)) {
                form = form.minus(&Affine::atom(atom, e).minus(inner, e).times(factor, e), e);
            }
        }
        form
    }

    /// What follows from the outcomes of earlier tests.
    fn decided(&self, value: Value) -> Option<Usual> {
        let data = &self.function[value];
        let truth = |index: usize| match self.usual.get(&data.args[index]) {
            Some(&Usual::Truth(holds)) => Some(holds),
            _ => None,
        };
        let Op::Scalar(op) = data.op else { return None };
        Some(match op {
            Select => Usual::Same(data.args[if truth(0)? { 1 } else { 2 }]),
            Not => Usual::Truth(!truth(0)?),
            And => Usual::Truth(truth(0)? & truth(1)?),
            Or => Usual::Truth(truth(0)? | truth(1)?),
            _ => return None,
        })
    }

    /// Takes a border test into the intervals.
    fn test(&mut self, value: Value) -> Option<Usual> {
        let (function, e) = (self.function, &self.function.expressions);
        let (Op::Scalar(op), &[left, right]) = (function[value].op, &function[value].args[..])
        else {
            return None;
        };
        let is_left = function[right].op.floats();
        let (tested, bound) = if is_left { (left, right) } else { (right, left) };
        let bound = function.expression(bound).filter(|_| function.ty(tested) == Type::I32)?;
        let is_above = e.known(bound).is_some_and(|bound| bound <= NEAR_ZERO);
        // Whether it is usually above the bound, whether strictly so, and the outcome then.
        let (is_above, is_strict, usual) = match op {
            SMin | UMin => (false, false, Usual::Same(tested)),
            SMax | UMax => (true, false, Usual::Same(tested)),
            Eq | Ne => (is_above, true, Usual::Truth(op == Ne)),
            SLt | ULt | SLe | ULe => {
                let holds = is_above != is_left;
                (is_above, holds == matches!(op, SLt | ULt), Usual::Truth(holds))
            }
            _ => return None,
        };

        let (form, mut sum, mut sweeps, mut counted) =
            (self.form(tested), Sum::new(), Vec::new(), Vec::new());
        for &(atom, factor) in &form.terms {
            match atom {
                Atom::Opaque(value) if !self.late.contains(value) => sum.push((value, factor)),
                Atom::Iteration(id) => {
                    let repeat = self.loops.iter().find(|repeat| LoopId::of(repeat) == id)?;
                    let trips = self.affines.trips(repeat).filter(|trips| trips.exact)?;
                    sweeps.push((factor, trips.count));
                    counted.push(trips.valid);
                }
                _ => return None,
            }
        }
        // A small part of a position, such as its parity, meets its ends in every batch.
        let is_position = |&(value, _): &(Value, Expr)| {
            self.placed.contains(value) && !matches!(function[value].op, Op::Scalar(And | URem))
        };
        sum.iter().any(is_position).then_some(())?;

        let is_unsigned = matches!(op, UMin | UMax | ULt | ULe);
        let bound = e.op(if is_unsigned { ZeroExtend } else { SignExtend }, Scalar::I64, &[bound]);
        let (least, most) = (e.wide(if is_unsigned { 0 } else { i32::MIN }), e.wide(i32::MAX));
        let ends = match is_above {
            true => [e.calc(Add, bound, i32::from(is_strict)), most],
            false => [least, e.calc(SMin, e.calc(Sub, bound, i32::from(is_strict)), most)],
        };
        let (addend, constant) = split_constant(e, form.constant);
        let limits = self.intervals.entry(sum).or_default();
        let [low, high] = limits.entry(Limit { ends, addend, sweeps }).or_insert([constant; 2]);
        (*low, *high) = (constant.min(*low), constant.max(*high));
        self.counted.extend(counted);
        Some(usual)
    }
}

/// The least `i32` that keeps within some limits, and how many do. The CPU's sums have 64 bits, so
/// what passes does not wrap.
fn interval(e: &Expressions, limits: &BTreeMap<Limit, [i32; 2]>) -> [Expr; 2] {
    let [mut first, mut last] = [i32::MIN, i32::MAX - 1].map(|end| e.wide(end));
    for (Limit { ends, addend, sweeps }, constants) in limits {
        let addend = e.wide(addend.unwrap_or_else(|| e.int(0)));
        let [mut least, mut most] = constants.map(|constant| e.calc(Add, addend, constant));
        for &(step, trips) in sweeps {
            let reach = e.calc(Mul, e.wide(step), e.calc(Sub, e.wide(trips), 1));
            least = e.calc(Add, least, e.calc(SMax, e.calc(SMin, reach, 0), -(1i64 << 40)));
            most = e.calc(Add, most, e.calc(SMin, e.calc(SMax, reach, 0), 1i64 << 40));
        }
        first = e.calc(SMax, first, e.calc(Sub, ends[0], least));
        last = e.calc(SMin, last, e.calc(Sub, ends[1], most));
    }
    let count = e.calc(SMax, e.calc(Add, e.calc(Sub, last, first), 1), 0);
    [first, count].map(|wide| e.op(Truncate, Scalar::I32, &[wide]))
}

struct Twin<'a> {
    tests: BorderTests<'a>,
    nodes: &'a [Node],
    /// The part of `nodes` that has a twin.
    start: usize,
    end: usize,
}

impl Rewrite for Twin<'_> {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if !std::ptr::eq(&repeat.body.nodes[..], self.nodes) {
            return rewriter.copy_loop(&mut (), repeat);
        }
        let open = rewriter.open_loop(repeat, &[]);
        self.scope(rewriter, &[&repeat.body.yields[..], &[repeat.again]].concat());
        let yields = rewriter.values(&repeat.body.yields);
        rewriter.close_loop(repeat, open, yields)
    }
}

impl Twin<'_> {
    /// Copies the nodes, after which `wanted` are still used.
    fn scope(&self, rewriter: &mut Rewriter, wanted: &[Value]) {
        let (function, twinned) = (self.tests.function, &self.nodes[self.start..self.end]);
        rewriter.nodes(&mut (), &self.nodes[..self.start]);
        let at_border = self.at_border(rewriter, twinned);

        let mut used = EntitySet::new();
        used.extend(wanted.iter().copied());
        for_each_node(&self.nodes[self.end..], &mut |node| {
            for_each_operand(function, node, |operand| _ = used.insert(operand));
        });
        let results = twinned.iter().flat_map(Node::results).copied();
        let results: Vec<_> = results.filter(|&result| used.contains(result)).collect();
        let passes: [&mut dyn Rewrite; 2] = [&mut (), &mut Inside(&self.tests.usual)];
        let [border, interior] = passes.map(|pass| {
            let enclosing = rewriter.new.begin_body();
            rewriter.nodes(pass, twinned);
            let yields = rewriter.values(&results);
            rewriter.new.end_body(enclosing, yields)
        });
        let merged = rewriter.new.push_if(at_border, border, interior, Some(false));
        rewriter.bind_all(&results, &merged);
        rewriter.nodes(&mut (), &self.nodes[self.end..]);
    }

    /// Whether some lane is outside some interval.
    fn at_border(&self, rewriter: &mut Rewriter, twinned: &[Node]) -> Value {
        let BorderTests { function, intervals, counted, .. } = &self.tests;
        let (mut needed, mut insts) = (EntitySet::new(), Vec::new());
        needed.extend(intervals.keys().flatten().map(|term| term.0));
        for_each_inst(twinned, |value| insts.push(value));
        for &value in insts.iter().rev() {
            if needed.contains(value) {
                needed.extend(function[value].args.iter().copied());
            }
        }
        insts.retain(|&value| needed.contains(value));
        rewriter.nodes(&mut (), &insts.into_iter().map(Node::Inst).collect::<Vec<_>>());

        let e = &function.expressions;
        let mut outside = rewriter.new.launch(e.not(e.all(counted.iter().copied())));
        for (sum, limits) in intervals {
            let terms: Vec<_> = sum.iter().map(|term| (rewriter.value(term.0), term.1)).collect();
            let is_outside = is_outside(&mut rewriter.new, &terms, interval(e, limits));
            outside = rewriter.new.or(outside, is_outside);
        }
        rewriter.new.lane(Lane::Any, &[outside])
    }
}

fn is_outside(b: &mut Builder, sum: &[(Value, Expr)], [first, count]: [Expr; 2]) -> Value {
    let (mut total, first, count) = (b.int(0), b.launch(first), b.launch(count));
    for &(value, factor) in sum {
        let factor = b.launch(factor);
        total = b.scaled(value, factor, total);
    }
    let past_first = b.sub(total, first);
    b.op(ULe, &[count, past_first])
}

/// Copies code as it is in the interior.
struct Inside<'a>(&'a FxHashMap<Value, Usual>);

impl Rewrite for Inside<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match self.0.get(&value) {
            Some(&Usual::Truth(holds)) => rewriter.new.bool(holds),
            Some(&Usual::Same(source)) => rewriter.value(source),
            None => rewriter.copy_inst(value),
        }
    }
}
