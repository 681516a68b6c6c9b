//! Which values are the same in all 16 lanes of a QPU.
//!
//! Every lane executes every instruction, so a uniform value is the same in the lanes that are
//! masked off too. That is what lets a loop's counter stay uniform while items leave the loop.

use cranelift_entity::{EntityRef, EntitySet};

use super::uses::for_each_merge;
use crate::ir::{Axis, Function, Id, Lane, Node, Op, Region, Value, for_each_node};

pub struct Uniformity {
    varying: EntitySet<Value>,
}

/// Why an instruction differs between the items of a group, whatever its operands.
#[derive(Clone, Copy)]
pub enum Difference {
    Position,
    Atomic,
    PrivateMemory,
}

impl Difference {
    /// For items whose ids differ only along `axes`.
    pub fn of(function: &Function, value: Value, axes: &[Axis]) -> Option<Self> {
        match function[value].op {
            Op::Id(id, axis) => (id != Id::Group && axes.contains(&axis)).then_some(Self::Position),
            Op::Atomic(..) => Some(Self::Atomic),
            op => function.is_private(op.region()?).then_some(Self::PrivateMemory),
        }
    }
}

impl Uniformity {
    /// For a structured or lanes function. Every `Id` counts as varying.
    pub fn of(function: &Function) -> Self {
        let written = written_regions(function);
        Self::with_sources(function, &|value| differs_by_lane(function, value, &written))
    }

    /// Takes as uniform what is the same in the four lanes of each quad.
    pub fn in_quads(function: &Function) -> Self {
        let written = written_regions(function);
        let differs = |value| differs_by_lane(function, value, &written);
        Self::propagated(function, &differs, |op| op == Op::Lane(Lane::FromQuad))
    }

    /// Takes as uniform what is the same for all items of a group, in a kernel with no races.
    pub fn in_group(function: &Function) -> Self {
        Self::along(function, Axis::ALL)
    }

    /// The same for the items of a group whose ids differ only along some axes.
    pub fn along(function: &Function, axes: &[Axis]) -> Self {
        Self::with_sources(function, &|value| Difference::of(function, value, axes).is_some())
    }

    /// For any set of items: `differs` says which values differ among them whatever their operands.
    pub fn with_sources(function: &Function, differs: &dyn Fn(Value) -> bool) -> Self {
        Self::propagated(function, differs, |_| false)
    }

    /// `unifies` says which further operations give a uniform result of any operand.
    fn propagated(
        function: &Function,
        differs: &dyn Fn(Value) -> bool,
        unifies: fn(Op) -> bool,
    ) -> Self {
        let mut dependents = vec![Vec::new(); function.values.len()];
        let mut add = |sources: &[Value], value| {
            sources.iter().for_each(|source| dependents[source.index()].push(value))
        };
        let mut pending = Vec::new();
        for_each_node(function.nodes(), &mut |node| match node {
            Node::Inst(value) if differs(*value) => pending.push(*value),
            Node::Inst(value)
                if matches!(function[*value].op, Op::Lane(Lane::Any | Lane::First) | Op::Vote)
                    || unifies(function[*value].op) => {}
            Node::Inst(value) => add(&function[*value].args, *value),
            _ => {
                for_each_merge(node, |value, sources| add(sources, value));
                pending.extend(node.results().iter().filter(|&&result| differs(result)));
            }
        });
        let mut varying = EntitySet::with_capacity(function.values.len());
        while let Some(value) = pending.pop() {
            if varying.insert(value) {
                pending.append(&mut dependents[value.index()]);
            }
        }
        Self { varying }
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        !self.varying.contains(value)
    }
}

fn differs_by_lane(function: &Function, value: Value, written: &EntitySet<Region>) -> bool {
    match function[value].op {
        Op::Load(memory) => memory
            .region
            .is_none_or(|region| written.contains(region) || function.is_private(region)),
        Op::Id(..) | Op::Atomic(..) | Op::Request(_) | Op::Read(_) => true,
        Op::Lane(lane) => {
            matches!(lane, Lane::Index | Lane::PixelX | Lane::PixelY | Lane::Coverage)
        }
        _ => false,
    }
}

/// The regions that some store or atomic writes.
pub fn written_regions(function: &Function) -> EntitySet<Region> {
    let ops = function.insts().into_iter().map(|value| function[value].op);
    let mut written = EntitySet::new();
    written.extend(ops.filter(|op| op.has_effect()).filter_map(Op::region));
    written
}
