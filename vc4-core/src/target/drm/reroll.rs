//! Makes one store of a cell's components, where they are computed alike.
//!
//! ```text
//! store p,     (load q)     * s        c = coordinate 0..=1
//! store p + 4, (load q + 4) * s   =>   store p + 4 * c, (load q + 4 * c) * s
//! ```
//!
//! Each unit of a cell has a pixel of its own, which would otherwise compute every component and
//! keep one. So this is vectorising in reverse: it follows the stored values back in step, as a
//! *tuple*, for as long as they agree. Where they part, a `select` picks one.
//!
//! Needs: loads that see no store. Leaves: a function that serves only for this cluster's pass.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::clusters::Cluster;
use crate::analysis::affine::Affines;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::overlap::distance;
use crate::cost::LOOP_WEIGHT;
use crate::ir::{
    Builder, Expressions, Function, If, Lane, Loop, Node, Op, Rewrite, Rewriter, Scalar, ScalarOp,
    Type, Value, for_each_node,
};

/// The function and its one store for the cluster, if that saves work.
pub fn opt_reroll(
    function: &Function,
    cluster: &Cluster,
    dependencies: &Dependencies,
) -> Option<(Function, Value)> {
    let mut members: Vec<_> = cluster.stores.iter().collect();
    members.sort_by_key(|member| member.offset);
    let is_in_place = |(index, member): (u32, &&super::clusters::Member)| {
        member.offset == Some(index * cluster.unit) && member.site.path == cluster.first().path
    };
    if members.len() < 2 || !(0..).zip(&members).all(is_in_place) {
        return None;
    }
    let stored: Vec<_> = members.iter().map(|member| function[member.site.value].args[1]).collect();
    let tuples = Tuples::find(function, dependencies, stored)?;
    if !tuples.saves_work(function, dependencies) {
        return None;
    }

    let mut b = Builder::new(function.without_code());
    let ends = [0, members.len() as i32 - 1].map(|end| b.int(end));
    let component = b.lane(Lane::Coordinate, &[ends[0], ends[0], ends[1]]);
    let mut pass = Reroll {
        made: vec![None; tuples.all.len()],
        tuples,
        component,
        address: members[0].site.address,
        cluster,
        store: None,
    };
    let mut rewriter = Rewriter::onto(function, b);
    rewriter.nodes(&mut pass, function.nodes());
    Some((rewriter.new.finish(), pass.store?))
}

fn is_same(values: &[Value]) -> bool {
    values.iter().all(|&value| value == values[0])
}

enum TupleKind {
    /// Each is the one before plus this.
    Stride(i32),
    /// One operation, or results or parameters of one node, with these tuples of operands.
    Alike(Vec<usize>),
    /// They have nothing in common, or are all one value.
    Choice,
}

struct Tuples {
    /// The stored values come first.
    all: Vec<(Vec<Value>, TupleKind)>,
    /// For each value, the `Alike` tuples whose last member, or whose node's first result, it is.
    anchored: SecondaryMap<Value, Vec<usize>>,
}

impl Tuples {
    /// Gives up once there are more tuples than the components have values.
    fn find(function: &Function, dependencies: &Dependencies, stored: Vec<Value>) -> Option<Self> {
        let e = &function.expressions;
        let most = dependencies.reach(stored.iter().copied(), |_| false).iter().count() + 1;
        // An instruction is ordered by its place. A result or parameter goes by its node's first.
        let (mut place, mut node_of) = (SecondaryMap::<Value, u32>::new(), SecondaryMap::new());
        let mut count = 0;
        for_each_node(function.nodes(), &mut |node| {
            count += 1;
            let params = if let Node::Loop(repeat) = node { &repeat.params[..] } else { &[] };
            for values in [node.results(), params] {
                for &value in values {
                    (place[value], node_of[value]) = (count, Some(values[0]));
                }
            }
        });

        // Each tuple is one value, a stride, or one operation, whose operands are further tuples.
        let mut affines = Affines::new(function);
        let mut numbers = FxHashMap::from_iter([(stored.clone(), 0)]);
        let mut tuples =
            Self { all: vec![(stored, TupleKind::Choice)], anchored: SecondaryMap::new() };
        for next in 0..most {
            let Some(values) = tuples.all.get(next).map(|tuple| tuple.0.clone()) else {
                return Some(tuples);
            };
            if is_same(&values) {
                continue;
            }
            if let Some(step) = stride(&values, &mut affines, e) {
                tuples.all[next].1 = TupleKind::Stride(step);
                continue;
            }

            // An operation is made where the last of its components was.
            let first = &function[values[0]];
            let agree = values
                .iter()
                .all(|&value| (function[value].op, function[value].ty) == (first.op, first.ty));
            let anchor = match first.op {
                Op::Scalar(op) if op.is_conversion() || op.is_comparison() => {
                    let operand = |value: Value| function.ty(function[value].args[0]);
                    let alike =
                        agree && values.iter().all(|&value| operand(value) == operand(values[0]));
                    values.iter().copied().max_by_key(|&value| place[value]).filter(|_| alike)
                }
                Op::Scalar(_) | Op::Load(_) => {
                    values.iter().copied().max_by_key(|&value| place[value])
                }
                Op::Param | Op::Result => node_of[values[0]]
                    .filter(|&node| values.iter().all(|&value| node_of[value] == Some(node))),
                _ => None,
            };
            let Some(anchor) = anchor.filter(|_| agree) else { continue };
            let operand = |index: usize| {
                let operands: Vec<_> =
                    values.iter().map(|&value| dependencies.operands(value)[index]).collect();
                *numbers.entry(operands.clone()).or_insert_with(|| {
                    tuples.all.push((operands, TupleKind::Choice));
                    tuples.all.len() - 1
                })
            };
            let operands: Vec<_> =
                (0..dependencies.operands(values[0]).len()).map(operand).collect();
            tuples.all[next].1 = TupleKind::Alike(operands);
            tuples.anchored[anchor].push(next);
        }
        None
    }

    /// Whether the tuples cost less than computing every component and choosing at the end.
    fn saves_work(&self, function: &Function, dependencies: &Dependencies) -> bool {
        let mut weights = SecondaryMap::new();
        weigh(function.nodes(), 1, &mut weights);
        let all_for = |roots: &[Value]| -> usize {
            let needed = dependencies.reach(roots.iter().copied(), |_| false);
            needed.iter().map(|value| weights[value]).sum()
        };
        let choosing =
            |values: &[Value]| 2 * values.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let stored = &self.all[0].0;
        let (mut rolled, mut kept) = (0, Vec::new());
        let mut used_at = vec![1; self.all.len()];
        for (index, (values, kind)) in self.all.iter().enumerate() {
            match kind {
                TupleKind::Stride(_) => kept.push(values[0]),
                TupleKind::Choice => {
                    kept.extend(values);
                    rolled += choosing(values) * used_at[index];
                }
                TupleKind::Alike(operands) => {
                    let weight = values.iter().map(|&value| weights[value]).fold(1, usize::max);
                    for &operand in operands {
                        used_at[operand] = weight;
                    }
                    rolled += weight;
                }
            }
        }
        rolled + all_for(&kept) < all_for(stored) + choosing(stored) || is_same(stored)
    }
}

/// Gives each value a guess at how often it is computed.
fn weigh(nodes: &[Node], weight: usize, weights: &mut SecondaryMap<Value, usize>) {
    const TRIPS: usize = LOOP_WEIGHT as usize;
    const HEAVIEST: usize = TRIPS.pow(3);
    for node in nodes {
        for &value in node.results() {
            weights[value] = weight;
        }
        let inside =
            if matches!(node, Node::Loop(_)) { HEAVIEST.min(TRIPS * weight) } else { weight };
        for body in node.bodies() {
            weigh(&body.nodes, inside, weights);
        }
    }
}

fn stride(values: &[Value], affines: &mut Affines, e: &Expressions) -> Option<i32> {
    if values.iter().any(|&value| affines.function.ty(value) != Type::I32) {
        return None;
    }
    let mut steps = values.windows(2).map(|pair| {
        let (a, b) = (affines.of(pair[0]), affines.of(pair[1]));
        distance(e, &a, &b)
    });
    let step = steps.next()??;
    steps.all(|next| next == Some(step)).then_some(step)
}

struct Reroll<'a> {
    tuples: Tuples,
    /// The new value of each `Alike` tuple.
    made: Vec<Option<Value>>,
    component: Value,
    /// Of the first component.
    address: Value,
    cluster: &'a Cluster<'a>,
    store: Option<Value>,
}

impl Reroll<'_> {
    /// The pixel's member of a tuple.
    fn member(&self, rewriter: &mut Rewriter, tuple: usize) -> Value {
        let (values, kind) = &self.tuples.all[tuple];
        match *kind {
            TupleKind::Alike(_) => {
                self.made[tuple].expect("a tuple's last member precedes its uses")
            }
            TupleKind::Stride(step) => self.stepped(rewriter, values[0], step),
            TupleKind::Choice => {
                let mut chosen = rewriter.value(values[0]);
                for (index, pair) in
                    (1..).zip(values.windows(2)).filter(|(_, pair)| pair[0] != pair[1])
                {
                    let (value, b) = (rewriter.value(pair[1]), &mut rewriter.new);
                    let value = if b.ty(value) == b.ty(chosen) {
                        value
                    } else {
                        b.bitcast(b.ty(chosen).scalar, value)
                    };
                    let is_before = b.op_with(ScalarOp::SLt, self.component, index);
                    chosen = b.select(is_before, chosen, value);
                }
                chosen
            }
        }
    }

    fn stepped(&self, rewriter: &mut Rewriter, first: Value, step: i32) -> Value {
        let first = rewriter.value(first);
        let advance = rewriter.new.op_with(ScalarOp::Mul, self.component, step.into());
        rewriter.new.add(first, advance)
    }

    fn operands(&self, tuple: usize) -> &[usize] {
        if let TupleKind::Alike(operands) = &self.tuples.all[tuple].1 { operands } else { &[] }
    }

    /// The `index`th operand of each of some tuples.
    fn each_operand(&self, rewriter: &mut Rewriter, tuples: &[usize], index: usize) -> Vec<Value> {
        tuples.iter().map(|&tuple| self.member(rewriter, self.operands(tuple)[index])).collect()
    }

    fn anchored_at(&self, values: &[Value]) -> Vec<usize> {
        values.first().map_or(Vec::new(), |&first| self.tuples.anchored[first].clone())
    }

    fn record(&mut self, tuples: &[usize], values: &[Value]) {
        for (&tuple, &value) in tuples.iter().zip(values) {
            self.made[tuple] = Some(value);
        }
    }

    /// Makes a tuple of instructions, at its last member.
    fn make(&mut self, rewriter: &mut Rewriter, tuple: usize) {
        let data = &rewriter.old[self.tuples.all[tuple].0[0]];
        let args: Vec<_> =
            self.operands(tuple).iter().map(|&operand| self.member(rewriter, operand)).collect();
        self.made[tuple] = Some(rewriter.new.inst(data.op, data.ty, &args));
    }
}

impl Rewrite for Reroll<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let copy = rewriter.copy_inst(value);
        for tuple in self.anchored_at(&[value]) {
            self.make(rewriter, tuple);
        }
        if value == self.cluster.last().value {
            let address = self.stepped(rewriter, self.address, self.cluster.unit as i32);
            let stored = self.member(rewriter, 0);
            let stored = rewriter.new.bitcast(Scalar::I32, stored);
            self.store =
                Some(rewriter.new.inst(rewriter.old[value].op, Type::VOID, &[address, stored]));
        }
        copy
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let (tuples, condition) =
            (self.anchored_at(&branch.results), rewriter.value(branch.condition));
        let [then, otherwise] =
            [(1, &branch.then), (2, &branch.otherwise)].map(|(operand, body)| {
                let enclosing = rewriter.new.begin_body();
                let yields =
                    [rewriter.inline(self, body), self.each_operand(rewriter, &tuples, operand)]
                        .concat();
                rewriter.new.end_body(enclosing, yields)
            });
        let results = rewriter.new.push_if(condition, then, otherwise, branch.expected);
        self.record(&tuples, &results[branch.results.len()..]);
        results
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let (carried, leaving) =
            (self.anchored_at(&repeat.params), self.anchored_at(&repeat.results));
        let mut inits = self.each_operand(rewriter, &carried, 0);
        for &tuple in &leaving {
            inits.push(rewriter.new.undefined(rewriter.old.ty(self.tuples.all[tuple].0[0])));
        }
        let open = rewriter.open_loop(repeat, &inits);
        self.record(&carried, &open.params[repeat.params.len()..]);
        let mut yields = rewriter.inline(self, &repeat.body);
        yields.extend(self.each_operand(rewriter, &[&carried[..], &leaving].concat(), 1));
        let results = rewriter.close_loop(repeat, open, yields);
        self.record(&leaving, &results[repeat.results.len() + carried.len()..]);
        results
    }
}
