//! Splits vectors into their components and, as `dead-components`, drops those that do not matter.
//!
//! ```text
//! v1 = load f32x4 v0
//! v2 = fmul v1, v1       =>   v1 = load f32 v0
//! v3 = extract 0 v2           v3 = fmul v1, v1
//! ```
//!
//! Needs: the structured form. Leaves: no vector but the `i32x2` of a `bitcast` to or from `i64`.

use cranelift_entity::SecondaryMap;

use crate::analysis::components::Components;
use crate::ir::{Builder, Carriers, Function, Memory, Node, Op, ScalarOp, Spread, Type, Value};

pub fn lower_vectors(function: &Function) -> Function {
    split(function, None)
}

/// Unused components lose their loads, arithmetic and parameters, and undefined ones their moves.
pub fn opt_dead_components(function: &Function) -> Function {
    split(function, Some(Components::of(function)))
}

fn split(old: &Function, components: Option<Components>) -> Function {
    let new = Builder::new(old.without_code());
    let mut splitter = Splitter { old, new, components, parts: SecondaryMap::new() };
    splitter.nodes(old.nodes());
    splitter.new.finish()
}

struct Splitter<'a> {
    old: &'a Function,
    new: Builder,
    components: Option<Components>,
    /// `None` for a component that was dropped.
    parts: SecondaryMap<Value, Vec<Option<Value>>>,
}

/// An index into a list of values, and a component of the value there.
type Component = (usize, u8);

impl Splitter<'_> {
    fn inst(&mut self, value: Value) -> Vec<Option<Value>> {
        let old = self.old;
        let (data, args) = (&old[value], &old[value].args);
        if let Op::Store(memory) = data.op {
            for k in 0..old.ty(args[1]).components {
                let mut parts = self.operands(args, k);
                if self.components.is_none() || self.new.function[parts[1]].op != Op::Undefined {
                    parts[0] = self.place(memory, parts[0], old.ty(args[1]), k);
                    self.new.effect(data.op, &parts);
                }
            }
            return Vec::new();
        }
        let component = |k: u8| {
            if !self.matters(value, k) {
                return None;
            }
            Some(match data.op {
                Op::Collect => self.part(args[usize::from(k)], 0),
                Op::Extract(index) => self.part(args[0], index),
                Op::Insert(index) => self.part(args[usize::from(index == k)], k),
                Op::Scalar(ScalarOp::Bitcast)
                    if old.ty(args[0]).components != data.ty.components =>
                {
                    self.regroup(args[0], data.ty, k)
                }
                op => {
                    let mut parts = self.operands(args, k);
                    if let Op::Load(memory) = op {
                        parts[0] = self.place(memory, parts[0], data.ty, k);
                    }
                    self.new.inst(op, data.ty.component(), &parts)
                }
            })
        };
        (0..data.ty.components).map(component).collect()
    }

    /// One component of a `bitcast` between `i64`s and twice as many `i32`s.
    fn regroup(&mut self, from: Value, to: Type, k: u8) -> Value {
        let pair = Type::vector(Type::I32.scalar, 2);
        if to.components < self.old.ty(from).components {
            let halves = [self.part(from, 2 * k), self.part(from, 2 * k + 1)];
            let halves = self.new.collect(&halves);
            self.new.inst(ScalarOp::Bitcast, to.component(), &[halves])
        } else {
            let whole = self.part(from, k / 2);
            let halves = self.new.inst(ScalarOp::Bitcast, pair, &[whole]);
            self.new.extract(halves, k % 2)
        }
    }

    fn place(&mut self, memory: Memory, first: Value, ty: Type, k: u8) -> Value {
        if k == 0 {
            return first;
        }
        let bytes = self.new.int((memory.access.bytes(ty) * u32::from(k)) as i32);
        match memory.region {
            Some(_) => self.new.add(first, bytes),
            None => self.new.pointer_add(first, bytes),
        }
    }

    fn matters(&self, value: Value, k: u8) -> bool {
        self.components.as_ref().is_none_or(|components| components.matters(value, k))
    }

    /// The positions that matter in either of two like lists.
    fn kept(&self, first: &[Value], second: &[Value]) -> Vec<Component> {
        let all = (0..first.len())
            .flat_map(|index| (0..self.old.ty(first[index]).components).map(move |k| (index, k)));
        all.filter(|&(index, k)| self.matters(first[index], k) || self.matters(second[index], k))
            .collect()
    }

    fn parts_at(&mut self, values: &[Value], kept: &[Component]) -> Vec<Value> {
        kept.iter().map(|&(index, k)| self.part(values[index], k)).collect()
    }

    fn operands(&mut self, args: &[Value], k: u8) -> Vec<Value> {
        args.iter().map(|&arg| self.part(arg, k)).collect()
    }

    /// A scalar stands for all the components of a vector.
    fn part(&mut self, value: Value, k: u8) -> Value {
        let data = &self.old[value];
        let k = if data.ty.is_vector() { usize::from(k) } else { 0 };
        if let Some(&Some(part)) = self.parts[value].get(k) {
            return part;
        }
        let op = if data.op.floats() { data.op } else { Op::Undefined };
        self.new.function.floating(op, data.ty.component())
    }
}

impl Spread for Splitter<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.new
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Inst(value) => {
                    self.new.span = self.old[*value].span;
                    self.parts[*value] = self.inst(*value);
                }
                Node::If(branch) => self.branch(branch),
                Node::Loop(repeat) => self.repeat(repeat),
            }
        }
    }

    fn condition(&mut self, old: Value) -> Value {
        self.part(old, 0)
    }

    fn spread(&mut self, old: &[Value], [first, second]: Carriers) -> Vec<Value> {
        self.parts_at(old, &self.kept(first, second))
    }

    fn bind(&mut self, old: &[Value], [first, second]: Carriers, new: &[Value]) {
        let kept = &self.kept(first, second);
        for (&(index, k), &new) in kept.iter().zip(new) {
            let parts = &mut self.parts[old[index]];
            parts.resize(k.into(), None);
            parts.push(Some(new));
        }
    }
}
