//! Cuts an item at its barriers.
//!
//! One QPU runs a whole group, so a barrier is only the end of one loop over the group's batches
//! and the start of the next. The code between barriers forms [`Segment`]s. Control flow that
//! holds a barrier is the same for the whole group, and stays outside those loops, along with the
//! arithmetic that the whole group shares.
//!
//! A value that one segment needs from another is computed again if that is cheap, and is otherwise
//! kept in a *cell*.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{for_each_operand, op_cost, synchronises};
use crate::ir::{Body, Function, If, Loop, Node, Value, for_each_node};

/// A value that takes at most this many operations is computed again in each segment.
const MAX_RECOMPUTED: u32 = 24;

pub(super) enum Step<'a> {
    /// An instruction that runs once for the group.
    Shared(Value),
    Segment(Segment),
    If(&'a If, [Vec<Step<'a>>; 2]),
    Loop(&'a Loop, Vec<Step<'a>>),
}

/// Nodes that run for each batch in turn.
#[derive(Default)]
pub(super) struct Segment {
    pub nodes: Vec<Node>,
    /// Parameters and results of the control flow around it, and the values that it gives them.
    pub assigns: Vec<(Value, Value)>,
    /// The values from other segments that it reads from their cells.
    pub imports: BTreeSet<Value>,
    /// Those that it computes again, operands first.
    pub recomputed: Vec<Node>,
}

pub(super) struct Segments<'a> {
    pub steps: Vec<Step<'a>>,
    /// Takes as uniform what is the same for a whole group.
    pub same: Uniformity,
    /// The values that are computed outside the segments.
    pub shared: EntitySet<Value>,
    /// For each value that is kept, the value that names its cell.
    pub cells: BTreeMap<Value, Value>,
}

struct Cutter<'a> {
    function: &'a Function,
    result: Segments<'a>,
    /// What it takes to compute a value from the ids and shared values, if that is possible.
    costs: SecondaryMap<Value, Option<u32>>,
}

impl<'a> Segments<'a> {
    pub fn of(function: &'a Function) -> Self {
        let same = Uniformity::in_group(function);
        let result =
            Self { steps: Vec::new(), same, shared: EntitySet::new(), cells: BTreeMap::new() };
        let mut cutter = Cutter { function, result, costs: SecondaryMap::new() };
        let steps = cutter.sequence(function.nodes(), &[], &[]);
        Self { steps, ..cutter.result }
    }
}

impl<'a> Cutter<'a> {
    /// The steps of some nodes, after which `carriers` take the values `yields`.
    fn sequence(
        &mut self,
        nodes: &'a [Node],
        carriers: &[Value],
        yields: &[Value],
    ) -> Vec<Step<'a>> {
        let (mut steps, mut open) = (Vec::new(), Segment::default());
        for node in nodes {
            let synchronises = self.synchronises(node);
            match node {
                Node::Inst(_) if synchronises => self.close(&mut open, &mut steps),
                Node::Inst(value) if self.is_shareable(*value) => {
                    self.result.shared.insert(*value);
                    steps.push(Step::Shared(*value));
                }
                Node::If(branch) if synchronises => {
                    self.close(&mut open, &mut steps);
                    self.carry(&branch.results, &branch.results);
                    self.need_outside(branch.condition);
                    let arms = [&branch.then, &branch.otherwise]
                        .map(|body| self.sequence(&body.nodes, &branch.results, &body.yields));
                    steps.push(Step::If(branch, arms));
                }
                Node::Loop(repeat) if synchronises => {
                    self.carry(&repeat.params, &repeat.params);
                    self.carry(&repeat.results, &repeat.params);
                    self.assign(&mut open, &repeat.params, &repeat.inits);
                    self.close(&mut open, &mut steps);
                    self.update_in_place(repeat);
                    let body =
                        self.sequence(&repeat.body.nodes, &repeat.params, &repeat.body.yields);
                    self.need_outside(repeat.again);
                    steps.push(Step::Loop(repeat, body));
                }
                _ => {
                    if let Node::Inst(value) = node {
                        self.costs[*value] = self.cost(*value);
                    }
                    open.nodes.push(node.clone());
                }
            }
        }
        self.assign(&mut open, carriers, yields);
        self.close(&mut open, &mut steps);
        steps
    }

    fn synchronises(&self, node: &Node) -> bool {
        synchronises(self.function, node)
    }

    fn is_at_hand(&self, value: Value) -> bool {
        self.function[value].op.floats() || self.result.shared.contains(value)
    }

    fn is_shareable(&self, value: Value) -> bool {
        let data = &self.function[value];
        data.op.is_pure()
            && self.result.same.is_uniform(value)
            && data.args.iter().all(|&arg| self.is_at_hand(arg))
    }

    fn cost(&self, value: Value) -> Option<u32> {
        let data = &self.function[value];
        let of_operand =
            |&arg: &Value| if self.is_at_hand(arg) { Some(0) } else { self.costs[arg] };
        let total =
            data.args.iter().map(of_operand).sum::<Option<u32>>()? + op_cost(data.op).max(1);
        (data.op.can_speculate() && total <= MAX_RECOMPUTED).then_some(total)
    }

    /// Gives each result or parameter of a node that holds a barrier a home.
    fn carry(&mut self, values: &[Value], carriers: &[Value]) {
        for (&value, &carrier) in values.iter().zip(carriers) {
            if self.result.same.is_uniform(carrier) {
                self.result.shared.insert(value);
            } else {
                self.result.cells.insert(value, carrier);
            }
        }
    }

    /// Lets a parameter's next value take its cell, where nothing reads the old one after a
    /// barrier that follows the new one.
    fn update_in_place(&mut self, repeat: &Loop) {
        let Body { nodes, yields } = &repeat.body;
        for (&param, &next) in repeat.params.iter().zip(yields) {
            let defined = nodes
                .iter()
                .position(|node| node.results().contains(&next) && !self.synchronises(node));
            let Some(defined) = defined.filter(|_| !self.result.same.is_uniform(next)) else {
                continue;
            };
            let mut read_later = yields.contains(&param);
            let later = nodes[defined..].iter().position(|node| self.synchronises(node));
            for_each_node(later.map_or(&[], |barrier| &nodes[defined + barrier..]), &mut |node| {
                for_each_operand(self.function, node, |operand| read_later |= operand == param);
            });
            if !read_later && yields.iter().filter(|&&other| other == next).count() == 1 {
                self.result.cells.insert(next, param);
            }
        }
    }

    fn assign(&mut self, open: &mut Segment, carriers: &[Value], sources: &[Value]) {
        for (&carrier, &source) in carriers.iter().zip(sources) {
            if self.result.shared.contains(carrier) {
                self.need_outside(source);
            } else if self.result.cells.get(&source) != Some(&carrier) {
                open.assigns.push((carrier, source));
            }
        }
    }

    fn need_outside(&mut self, value: Value) {
        if !self.is_at_hand(value) {
            self.result.cells.entry(value).or_insert(value);
        }
    }

    fn close(&mut self, open: &mut Segment, steps: &mut Vec<Step<'a>>) {
        let mut segment = std::mem::take(open);
        if segment.nodes.is_empty() && segment.assigns.is_empty() {
            return;
        }
        let (mut known, mut used) = (EntitySet::new(), Vec::new());
        for_each_node(&segment.nodes, &mut |node| {
            known.extend(node.results().iter().copied());
            if let Node::Loop(repeat) = node {
                known.extend(repeat.params.iter().copied());
            }
            for_each_operand(self.function, node, |operand| used.push(operand));
        });
        used.extend(segment.assigns.iter().map(|&(_, source)| source));
        for value in used {
            self.import(value, &mut known, &mut segment);
        }
        steps.push(Step::Segment(segment));
    }

    fn import(&mut self, value: Value, known: &mut EntitySet<Value>, segment: &mut Segment) {
        if self.is_at_hand(value) || !known.insert(value) {
            return;
        }
        if self.costs[value].is_some() {
            for &arg in &self.function[value].args {
                self.import(arg, known, segment);
            }
            segment.recomputed.push(Node::Inst(value));
        } else {
            self.result.cells.entry(value).or_insert(value);
            segment.imports.insert(value);
        }
    }
}
