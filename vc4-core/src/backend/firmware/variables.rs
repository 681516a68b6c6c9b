//! Turns variables in structured code into values.
//!
//! The target keeps state that outlives an `If` or a `Loop`, such as the time that is left, in
//! variables while it builds a program. This threads each through the nodes that set it.

use cranelift_entity::SecondaryMap;

use crate::collections::{CollectVec, Sort};
use crate::ir::{
    Body, Function, If, Loop, Node, Op, Rewrite, Rewriter, Value, Variable, for_each_node, rewrite,
};

pub(super) fn lower_variables(function: Function) -> Function {
    if function.variables.is_empty() {
        return function;
    }
    rewrite(&function, &mut Variables { current: SecondaryMap::new() })
}

struct Variables {
    current: SecondaryMap<Variable, Option<Value>>,
}

impl Variables {
    fn get(&self, rewriter: &mut Rewriter, variable: Variable) -> Value {
        self.current[variable]
            .unwrap_or_else(|| rewriter.new.undefined(rewriter.old.variables[variable]))
    }

    fn get_all(&self, rewriter: &mut Rewriter, variables: &[Variable]) -> Vec<Value> {
        variables.iter().map(|&variable| self.get(rewriter, variable)).collect_vec()
    }

    fn set_all(&mut self, variables: &[Variable], values: &[Value]) {
        for (&variable, &value) in variables.iter().zip(values) {
            self.current[variable] = Some(value);
        }
    }

    /// A body that starts with `variables` at `values`, and also yields what it leaves in them.
    fn body(
        &mut self,
        rewriter: &mut Rewriter,
        body: &Body,
        variables: &[Variable],
        values: &[Value],
    ) -> Body {
        self.set_all(variables, values);
        let mut body = rewriter.body(self, body);
        body.yields.extend(self.get_all(rewriter, variables));
        body
    }
}

impl Rewrite for Variables {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match rewriter.old[value].op {
            Op::Get(variable) => self.get(rewriter, variable),
            Op::Set(variable) => *self.current[variable].insert(rewriter.args(value)[0]),
            _ => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let changed = set_in(rewriter.old, &[&branch.then, &branch.otherwise]);
        let (condition, before) =
            (rewriter.value(branch.condition), self.get_all(rewriter, &changed));
        let then = self.body(rewriter, &branch.then, &changed, &before);
        let otherwise = self.body(rewriter, &branch.otherwise, &changed, &before);
        let mut results = rewriter.new.push_if(condition, then, otherwise, branch.expected);
        self.set_all(&changed, &results.split_off(branch.results.len()));
        results
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let (changed, own) = (set_in(rewriter.old, &[&repeat.body]), repeat.params.len());
        let inits = [rewriter.values(&repeat.inits), self.get_all(rewriter, &changed)].concat();
        let params = rewriter.new.loop_params(&inits);
        rewriter.bind_all(&repeat.params, &params);
        let body = self.body(rewriter, &repeat.body, &changed, &params[own..]);
        let again = rewriter.value(repeat.again);
        let mut results = rewriter.new.push_loop(params, inits, body, again, repeat.unroll);
        self.set_all(&changed, &results.split_off(own));
        results
    }
}

fn set_in(function: &Function, bodies: &[&Body]) -> Vec<Variable> {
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
    variables.order();
    variables.dedup();
    variables
}
