//! Turns variables in structured code into values.
//!
//! A target keeps state that outlives an `If` or a `Loop`, such as the time that is left, in
//! variables while it builds a program. This threads each through the nodes that set it.

use cranelift_entity::SecondaryMap;

use crate::ir::{
    Body, Carry, Function, If, Loop, Node, Op, Rewrite, Rewriter, Value, Variable, for_each_node,
    rewrite,
};

pub fn lower_variables(function: Function) -> Function {
    if function.variables.is_empty() {
        return function;
    }
    rewrite(&function, &mut Variables { current: SecondaryMap::new() })
}

struct Variables {
    current: SecondaryMap<Variable, Option<Value>>,
}

impl Carry for Variables {
    type Slot = Variable;

    fn read(&self, rewriter: &mut Rewriter, variable: Variable) -> Value {
        self.current[variable]
            .unwrap_or_else(|| rewriter.new.undefined(rewriter.old.variables[variable]))
    }

    fn write(&mut self, variable: Variable, value: Value) {
        self.current[variable] = Some(value);
    }

    fn written_in(&self, function: &Function, bodies: &[&Body]) -> Vec<Variable> {
        let mut variables = Vec::new();
        for body in bodies {
            for_each_node(&body.nodes, &mut |node| {
                if let Node::Inst(value) = node
                    && let Op::Set(variable) = function[*value].op
                {
                    variables.push(variable);
                }
            });
        }
        variables.sort();
        variables.dedup();
        variables
    }
}

impl Rewrite for Variables {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match rewriter.old[value].op {
            Op::Get(variable) => self.read(rewriter, variable),
            Op::Set(variable) => *self.current[variable].insert(rewriter.args(value)[0]),
            _ => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        self.carry_through_if(rewriter, branch)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        self.carry_through_loop(rewriter, repeat)
    }
}
