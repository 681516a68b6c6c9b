//! What each value of a structured function is computed from.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::uses::for_each_merge;
use crate::ir::{Function, Op, Value, for_each_node};

/// The operands of every value, results and loop parameters included. Memory is not followed.
pub struct Dependencies<'a> {
    function: &'a Function,
    merged: SecondaryMap<Value, Vec<Value>>,
}

impl<'a> Dependencies<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut merged = SecondaryMap::new();
        for_each_node(function.nodes(), &mut |node| {
            for_each_merge(node, |value, sources| merged[value] = sources.to_vec());
        });
        Self { function, merged }
    }

    pub fn operands(&self, value: Value) -> &[Value] {
        match self.function[value].op {
            Op::Param | Op::Result => &self.merged[value],
            _ => &self.function[value].args,
        }
    }

    /// The roots and all that they need, but for the operands of values that are `given`.
    pub fn reach(
        &self,
        roots: impl IntoIterator<Item = Value>,
        mut given: impl FnMut(Value) -> bool,
    ) -> EntitySet<Value> {
        let mut reached = EntitySet::with_capacity(self.function.values.len());
        let mut pending: Vec<_> = roots.into_iter().collect();
        while let Some(value) = pending.pop() {
            if reached.insert(value) && !given(value) {
                pending.extend(self.operands(value));
            }
        }
        reached
    }
}
