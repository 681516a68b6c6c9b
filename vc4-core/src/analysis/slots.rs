//! What passes between the blocks of a graph, and where each such thing is live.
//!
//! A *slot* is a variable, or a value that is used outside the block that defines it. A value may
//! be listed in several blocks, as it is after loop rotation.

use cranelift_entity::{EntityRef, SecondaryMap};
use fixedbitset::FixedBitSet;

use super::graph::Graph;
use super::uses::for_each_operand;
use crate::ir::{Block, Function, Node, Op, Terminator, Type, Value, for_each_node};

pub struct Slots {
    /// Of each slot. Variables come first, with their own numbers.
    pub types: Vec<Type>,
    pub of_value: SecondaryMap<Value, Option<usize>>,
    /// The values that a block takes from other blocks.
    pub imports: SecondaryMap<Block, Vec<Value>>,
    pub written: SecondaryMap<Block, Vec<usize>>,
    pub live_in: SecondaryMap<Block, FixedBitSet>,
}

impl Slots {
    pub fn of(function: &Function, graph: &Graph) -> Self {
        let mut slots = Self {
            types: function.variables.values().copied().collect(),
            of_value: SecondaryMap::new(),
            imports: SecondaryMap::new(),
            written: SecondaryMap::new(),
            live_in: SecondaryMap::new(),
        };
        let mut known_in = SecondaryMap::new();
        for &block in &graph.order {
            slots.find_imports(function, block, &mut known_in);
        }
        for &block in &graph.order {
            slots.find_reads_and_writes(function, block);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in graph.order.iter().rev() {
                let mut live = FixedBitSet::with_capacity(slots.types.len());
                for next in function.blocks[block].terminator.successors() {
                    live.union_with(&slots.live_in[next]);
                }
                for &slot in &slots.written[block] {
                    live.remove(slot);
                }
                if !live.is_subset(&slots.live_in[block]) {
                    slots.live_in[block].union_with(&live);
                    changed = true;
                }
            }
        }
        slots
    }

    fn find_imports(
        &mut self,
        function: &Function,
        block: Block,
        known_in: &mut SecondaryMap<Value, Option<Block>>,
    ) {
        let data = &function.blocks[block];
        let mut used = Vec::new();
        for_each_node(&data.nodes, &mut |node| {
            for value in node.defined() {
                known_in[value] = Some(block);
            }
            for_each_operand(function, node, |value| used.push(value));
        });
        if let Terminator::Branch { condition, .. } = data.terminator {
            used.push(condition);
        }
        for value in used {
            if !function[value].op.floats() && known_in[value].replace(block) != Some(block) {
                self.imports[block].push(value);
                if self.of_value[value].is_none() {
                    self.of_value[value] = Some(self.types.len());
                    self.types.push(function.ty(value));
                }
            }
        }
    }

    fn find_reads_and_writes(&mut self, function: &Function, block: Block) {
        let mut read = FixedBitSet::with_capacity(self.types.len());
        let mut written = read.clone();
        read.extend(self.imports[block].iter().filter_map(|&value| self.of_value[value]));
        for &value in function.blocks[block].nodes.iter().flat_map(Node::results) {
            match function[value].op {
                Op::Get(variable) if !written[variable.index()] => read.insert(variable.index()),
                Op::Set(variable) => written.insert(variable.index()),
                _ => {}
            }
            if let Some(slot) = self.of_value[value] {
                written.insert(slot);
            }
        }
        self.live_in[block] = read;
        self.written[block] = written.ones().collect();
    }
}
