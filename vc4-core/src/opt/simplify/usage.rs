//! What the simplifier learns of the old function before it starts.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::Goals;
use crate::analysis::ranges::Ranges;
use crate::analysis::uses::for_each_operand;
use crate::cost::size::cost;
use crate::ir::{
    AtomicOp, Function, Loop, Node, Op, Region, RegionKind, ScalarOp, Value, for_each_node,
};

pub struct Usage {
    pub counts: SecondaryMap<Value, u32>,
    /// How many of a value's uses only compute an address.
    address_counts: SecondaryMap<Value, u32>,
    /// Gives loop parameters their ranges before their bodies are rebuilt.
    pub ranges: Ranges,
    pub writes: Writes,
    /// Whether a value can only become constant by something other than unrolling.
    dynamic: SecondaryMap<Value, bool>,
    /// Whether a region is accessed at a dynamic offset.
    indexed: SecondaryMap<Region, bool>,
    pub cost: u32,
}

/// What some code may change in memory.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    regions: Vec<Region>,
    /// A store through a pointer, or a port, may reach any region.
    anywhere: bool,
    /// Other items' stores may become visible.
    synchronises: bool,
}

impl Usage {
    pub fn of(function: &Function, goals: Goals) -> Self {
        let (mut counts, mut address_counts) = (SecondaryMap::new(), SecondaryMap::new());
        counts.resize(function.values.len());
        let mut insts = Vec::with_capacity(function.values.len());
        let (mut writes, mut has_loop) = (Writes::default(), false);
        for_each_node(function.nodes(), &mut |node| {
            for_each_operand(function, node, |value| counts[value] += 1);
            match node {
                Node::Inst(value) => insts.push(*value),
                Node::Loop(_) => has_loop = true,
                Node::If(_) => {}
            }
        });
        for &value in insts.iter().rev() {
            use ScalarOp::*;
            let data = &function[value];
            writes.add(data.op);
            let operands = match data.op {
                Op::Load(_) | Op::Store(_) | Op::Atomic(..) => 1,
                Op::Fetch | Op::OrderedFetch | Op::ClampedFetch(_) | Op::Element(_) => 1,
                _ if address_counts[value] != counts[value] => 0,
                Op::Scalar(Add | Sub | Mul) | Op::PointerAdd => 2,
                Op::Scalar(Shl) => 1,
                _ => 0,
            };
            for &arg in &data.args[..operands] {
                address_counts[arg] += 1;
            }
        }
        let mut usage = Self {
            counts,
            address_counts,
            ranges: if has_loop && goals.algebra {
                Ranges::of(function)
            } else {
                Ranges::default()
            },
            writes,
            dynamic: SecondaryMap::new(),
            indexed: SecondaryMap::new(),
            cost: 0,
        };
        if has_loop && goals.unroll {
            usage.cost = cost(function, function.nodes());
            if function.regions.keys().any(|region| function.is_private(region)) {
                usage.find_dynamic(function);
            }
        }
        usage
    }

    pub fn is_address(&self, value: Value) -> bool {
        self.address_counts[value] == self.counts[value]
    }

    /// Whether a loop indexes a private array that full unrolling may put in registers.
    pub fn awaits_unrolling(&self, function: &Function, repeat: &Loop) -> bool {
        if !function.regions.keys().any(|region| function.is_private(region)) {
            return false;
        }
        let mut changing: BTreeSet<Value> = repeat.params.iter().copied().collect();
        let mut found = false;
        // The second time round, an inner loop's parameters change if its test does.
        for _ in 0..2 {
            for_each_node(&repeat.body.nodes, &mut |node| {
                let mut changes = false;
                for_each_operand(function, node, |value| changes |= changing.contains(&value));
                if changes {
                    changing.extend(node.defined());
                }
                if let &Node::Inst(value) = node
                    && let Some(region) = function[value].op.region()
                {
                    found |= function.is_private(region)
                        && !self.indexed[region]
                        && changing.contains(&function[value].args[0]);
                }
            });
        }
        found
    }

    fn find_dynamic(&mut self, function: &Function) {
        for_each_node(function.nodes(), &mut |node| {
            let is_dynamic = |dynamic: &SecondaryMap<Value, bool>, value: Value| {
                dynamic[value] || matches!(function[value].op, Op::Launch(_))
            };
            let mut from_operands = false;
            for_each_operand(function, node, |value| {
                from_operands |= is_dynamic(&self.dynamic, value)
            });
            match node {
                &Node::Inst(value) => {
                    let data = &function[value];
                    let region = data.op.region();
                    let is_table = region.is_some_and(|region| {
                        matches!(function.regions[region].kind, RegionKind::Constant(_))
                    });
                    self.dynamic[value] =
                        from_operands || !(is_table || matches!(data.op, Op::Scalar(_)));
                    if let Some(region) = region {
                        self.indexed[region] |= is_dynamic(&self.dynamic, data.args[0]);
                    }
                }
                Node::If(branch) => {
                    for &result in &branch.results {
                        self.dynamic[result] = from_operands;
                    }
                }
                Node::Loop(repeat) => {
                    for (k, &init) in repeat.inits.iter().enumerate() {
                        let dynamic = is_dynamic(&self.dynamic, init);
                        self.dynamic[repeat.params[k]] = dynamic;
                        self.dynamic[repeat.results[k]] = dynamic;
                    }
                }
            }
        });
    }
}

impl Writes {
    pub fn add(&mut self, op: Op) {
        match (op, op.region()) {
            _ if !op.has_effect() => {}
            (Op::Barrier, _) => self.synchronises = true,
            (Op::Check(_) | Op::Atomic(AtomicOp::Report, _), _) => {}
            (_, None) => self.anywhere = true,
            (_, Some(region)) => {
                self.synchronises |= matches!(op, Op::Atomic(..));
                if !self.regions.contains(&region) {
                    self.regions.push(region);
                }
            }
        }
    }

    pub fn stores_to(&self, region: Region) -> bool {
        self.anywhere || self.regions.contains(&region)
    }

    /// Whether a load after this code may differ from one before it.
    pub fn may_change(&self, function: &Function, region: Region) -> bool {
        self.stores_to(region) || self.synchronises && !function.is_private(region)
    }
}
