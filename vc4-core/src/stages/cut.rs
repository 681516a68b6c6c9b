//! Cuts a kernel at its barriers.
//!
//! Control flow that holds a barrier stays outside the stages, along with the arithmetic that all
//! the items share. A value that one stage needs from another is computed again if that is cheaper
//! than parking it.
//!
//! Needs: what `lower_divergent_barriers` leaves.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Flow, Spot, Stage, StageGraph, Together, accesses};
use crate::analysis::uniformity::written_regions;
use crate::analysis::uses::{for_each_operand, synchronises};
use crate::cost::size::cheaper_than_parking;
use crate::ir::{Body, Function, Loop, Node, Op, Region, Value, for_each_node};

struct Cutter<'a> {
    function: &'a Function,
    result: StageGraph<'a>,
    together: Together,
    /// The regions that may yet be written.
    written: EntitySet<Region>,
    /// What it takes to compute a value from the ids and shared values, if that is possible.
    costs: SecondaryMap<Value, Option<u32>>,
}

impl<'a> StageGraph<'a> {
    pub fn cut(function: &'a Function, together: Together) -> Self {
        let (same, shared) = (together.uniformity(function), EntitySet::new());
        let result = Self { function, steps: Vec::new(), same, shared, parked: BTreeMap::new() };
        let written = written_regions(function);
        let mut cutter = Cutter { function, together, result, written, costs: SecondaryMap::new() };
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
    ) -> Vec<Flow<'a>> {
        let (mut steps, mut open) = (Vec::new(), Stage::default());
        for (index, node) in nodes.iter().enumerate() {
            let synchronises = self.synchronises(node);
            match node {
                &Node::Inst(value) if synchronises => {
                    if self.function[value].op == Op::Vote {
                        self.result.shared.insert(value);
                        open.vote = Some(value);
                    }
                    self.close(&mut open, &mut steps);
                    // A later pass can load again what an earlier one left for good.
                    if self.together == Together::Launch
                        && std::ptr::eq(nodes, self.function.nodes())
                    {
                        let later = accesses(self.function, &nodes[index..]).into_iter();
                        self.written.clear();
                        self.written.extend(later.filter(|it| it.1).map(|it| it.0));
                    }
                }
                Node::Inst(value) if self.is_shareable(*value) => {
                    self.result.shared.insert(*value);
                    steps.push(Flow::Shared(*value));
                }
                Node::If(branch) if synchronises => {
                    self.close(&mut open, &mut steps);
                    self.carry(&branch.results, &branch.results);
                    self.need_outside(branch.condition);
                    let arms = [&branch.then, &branch.otherwise]
                        .map(|body| self.sequence(&body.nodes, &branch.results, &body.yields));
                    steps.push(Flow::If(branch, arms));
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
                    steps.push(Flow::Loop(repeat, body));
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
        let of_operand = |arg| if self.is_at_hand(arg) { Some(0) } else { self.costs[arg] };
        cheaper_than_parking(self.function, value, &self.written, of_operand)
    }

    /// Gives each result or parameter of a node that holds a barrier a home.
    fn carry(&mut self, values: &[Value], carriers: &[Value]) {
        for (&value, &carrier) in values.iter().zip(carriers) {
            if self.result.same.is_uniform(carrier) {
                self.result.shared.insert(value);
            } else {
                self.result.parked.insert(value, Spot(carrier));
            }
        }
    }

    /// Lets a parameter's next value take its spot, where nothing reads the old one after a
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
                self.result.parked.insert(next, Spot(param));
            }
        }
    }

    fn assign(&mut self, open: &mut Stage, carriers: &[Value], sources: &[Value]) {
        for (&carrier, &source) in carriers.iter().zip(sources) {
            if self.result.shared.contains(carrier) {
                self.need_outside(source);
            } else if self.result.parked.get(&source) != Some(&Spot(carrier)) {
                open.assigns.push((carrier, source));
            }
        }
    }

    fn need_outside(&mut self, value: Value) {
        if !self.is_at_hand(value) {
            self.result.parked.entry(value).or_insert(Spot(value));
        }
    }

    fn close(&mut self, open: &mut Stage, steps: &mut Vec<Flow<'a>>) {
        let mut stage = std::mem::take(open);
        if stage.nodes.is_empty() && stage.assigns.is_empty() && stage.vote.is_none() {
            return;
        }
        let (mut known, mut used) = (EntitySet::new(), Vec::new());
        for_each_node(&stage.nodes, &mut |node| {
            known.extend(node.defined());
            for_each_operand(self.function, node, |operand| used.push(operand));
        });
        used.extend(stage.assigns.iter().map(|&(_, source)| source));
        used.extend(stage.vote.map(|vote| self.function[vote].args[0]));
        for value in used {
            self.import(value, &mut known, &mut stage);
        }
        steps.push(Flow::Stage(stage));
    }

    fn import(&mut self, value: Value, known: &mut EntitySet<Value>, stage: &mut Stage) {
        if self.is_at_hand(value) || !known.insert(value) {
            return;
        }
        if self.costs[value].is_some() {
            for &arg in &self.function[value].args {
                self.import(arg, known, stage);
            }
            stage.recomputed.push(Node::Inst(value));
        } else {
            self.result.parked.entry(value).or_insert(Spot(value));
            stage.imports.insert(value);
        }
    }
}
