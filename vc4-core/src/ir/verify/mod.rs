//! Checks that a function is well formed.
//!
//! In every form:
//!
//! 1. Each instruction has the operands and the type that its [`Op`] documents, and so has each
//!    launch expression. Regions, variables, checks, parameters and blocks that are named exist.
//! 2. Each value is defined once. No floating value, `Param` or `Result` is listed as a node.
//! 3. A value is used only where its definition dominates, and not after the body that defines it.
//!    Blocks that nothing reaches are exempt.
//! 4. Conditions, requirements and assumptions are `bool`s.
//! 5. The results of an `If` have the types that both bodies yield. The parameters, first values,
//!    yields and results of a `Loop` have the same types.
//!
//! And by the [`Form`] that it says it has:
//!
//! 6. Graph: nothing jumps to the entry block, and there is no mask operand.
//! 7. Structured: there is one block, which returns, and no `Get`, `Set` or mask operand.
//! 8. Lanes: as structured, but accesses may have masks, and all values are scalars of 32 bits or
//!    fewer. Whether its conditions are the same in all lanes is not checked.

mod dominators;
mod types;

use std::fmt;

use cranelift_entity::SecondaryMap;

use super::{
    Block, Body, Form, Function, Node, Op, RegionKind, Scalar, Terminator, Type, Value, text,
};
use crate::interface::ParamKind;
#[cfg(feature = "tools")]
pub(super) use types::implied_type;

/// The first broken rule, and where, in the names that the function's text has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError(pub String);

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for VerifyError {}

type Verdict<T = ()> = Result<T, String>;

pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let mut verifier = Verifier { function, states: SecondaryMap::new() };
    verifier.declarations().and_then(|()| verifier.blocks()).map_err(VerifyError)
}

fn require(holds: bool, complaint: &str) -> Verdict {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Visibility {
    #[default]
    Unseen,
    InScope,
    OutOfScope,
}

struct Verifier<'a> {
    function: &'a Function,
    states: SecondaryMap<Value, Visibility>,
}

impl Verifier<'_> {
    fn declarations(&self) -> Verdict {
        let function = self.function;
        for (region, data) in &function.regions {
            if let RegionKind::Param(param) = data.kind {
                let param = function.signature.params.get(usize::from(param));
                if param.is_none_or(|param| param.kind == ParamKind::Value) {
                    return Err(format!("{region} names no buffer parameter"));
                }
            }
        }
        for (expr, node) in function.expressions.iter() {
            types::check_expression(function, node)
                .map_err(|why| format!("launch expression {}, {node:?}: {why}", expr.0))?;
        }
        let required = function.requirements.iter().map(|requirement| &requirement.condition);
        let mut conditions = required.chain(&function.assumptions);
        let are_bool = conditions.all(|&expr| function.expressions.ty(expr) == Scalar::Bool);
        require(are_bool, "a requirement or assumption is not a `bool`")
    }

    fn blocks(&mut self) -> Verdict {
        let blocks = &self.function.blocks;
        let is_one_block =
            blocks.len() == 1 && blocks[Block::ENTRY].terminator == Terminator::Return;
        require(
            is_one_block || self.function.form == Form::Graph,
            "only the graph form has jumps",
        )?;
        for (block, data) in blocks {
            let is_target = |target| blocks.is_valid(target) && target != Block::ENTRY;
            if !data.terminator.successors().all(is_target) {
                return Err(format!("{block} jumps to the entry block, or to none"));
            }
        }
        let children = dominators::tree(self.function);
        let mut pending = vec![(Block::ENTRY, false)];
        while let Some((block, is_done)) = pending.pop() {
            if is_done {
                self.close(&blocks[block].nodes);
                continue;
            }
            self.nodes(&blocks[block].nodes)?;
            if let Terminator::Branch { condition, .. } = blocks[block].terminator {
                self.condition(condition).map_err(|why| format!("the branch of {block}: {why}"))?;
            }
            pending.push((block, true));
            pending.extend(children[block].iter().map(|&child| (child, false)));
        }
        Ok(())
    }

    fn nodes(&mut self, nodes: &[Node]) -> Verdict {
        let function = self.function;
        for node in nodes {
            let here = |why: String| format!("`{}`: {why}", text::describe(function, node));
            match node {
                Node::Inst(value) => self.inst(*value).map_err(here)?,
                Node::If(branch) => {
                    self.condition(branch.condition).map_err(here)?;
                    for body in node.bodies() {
                        self.nodes(&body.nodes)?;
                        self.leave(body, &branch.results).map_err(here)?;
                    }
                    self.define(&branch.results, Op::Result).map_err(here)?;
                }
                Node::Loop(repeat) => {
                    self.flow(&repeat.inits, &repeat.params).map_err(here)?;
                    self.flow(&repeat.inits, &repeat.results).map_err(here)?;
                    self.define(&repeat.params, Op::Param).map_err(here)?;
                    self.nodes(&repeat.body.nodes)?;
                    self.condition(repeat.again).map_err(here)?;
                    self.leave(&repeat.body, &repeat.results).map_err(here)?;
                    for &param in &repeat.params {
                        self.states[param] = Visibility::OutOfScope;
                    }
                    self.define(&repeat.results, Op::Result).map_err(here)?;
                }
            }
        }
        Ok(())
    }

    fn inst(&mut self, value: Value) -> Verdict {
        let data = &self.function[value];
        let is_listable = !data.op.floats() && !matches!(data.op, Op::Param | Op::Result);
        require(is_listable, "it is no instruction")?;
        let uses_variable = matches!(data.op, Op::Get(_) | Op::Set(_));
        require(
            !uses_variable || self.function.form == Form::Graph,
            "only the graph form has variables",
        )?;
        for (position, &arg) in data.args.iter().enumerate() {
            self.available(arg).map_err(|why| format!("operand {position}: {why}"))?;
        }
        types::check_inst(self.function, data)?;
        self.define(&[value], data.op)
    }

    fn define(&mut self, values: &[Value], op: Op) -> Verdict {
        for &value in values {
            require(self.states[value] == Visibility::Unseen, "a value is defined twice")?;
            require(self.function[value].op == op, "a parameter or result has the wrong `Op`")?;
            let ty = self.function.ty(value);
            let fits_lane = !ty.is_vector() && ty != Type::I64;
            require(
                fits_lane || self.function.form != Form::Lanes,
                "the value does not fit in a lane",
            )?;
            self.states[value] = Visibility::InScope;
        }
        Ok(())
    }

    fn available(&self, value: Value) -> Verdict {
        let data = &self.function[value];
        require(data.ty.scalar != Scalar::Void, "a value with no type is used")?;
        match data.op {
            Op::Launch(expr) => require(
                data.ty == Type::of(self.function.expressions.ty(expr)),
                "a launch value lacks its expression's type",
            ),
            Op::Constant(bits) if data.ty.scalar == Scalar::Ptr => {
                require(bits == 0, "the only pointer constant is null")
            }
            Op::Constant(_) | Op::Undefined => Ok(()),
            _ => require(self.states[value] == Visibility::InScope, "a value is not defined here"),
        }
    }

    fn condition(&self, value: Value) -> Verdict {
        self.available(value)?;
        require(self.function.ty(value) == Type::BOOL, "the condition is not a `bool`")
    }

    fn flow(&self, from: &[Value], to: &[Value]) -> Verdict {
        from.iter().try_for_each(|&value| self.available(value))?;
        let ty = |&value: &Value| self.function.ty(value);
        require(from.iter().map(ty).eq(to.iter().map(ty)), "its lists of values differ in types")
    }

    fn leave(&mut self, body: &Body, results: &[Value]) -> Verdict {
        self.flow(&body.yields, results)?;
        self.close(&body.nodes);
        Ok(())
    }

    fn close(&mut self, nodes: &[Node]) {
        for &value in nodes.iter().flat_map(Node::results) {
            self.states[value] = Visibility::OutOfScope;
        }
    }
}

#[cfg(all(test, feature = "tools"))]
mod tests {
    use super::*;

    fn complaint(form: Form, code: &str) -> String {
        let text = format!("kernel k {{\nparam x write int 4\nregion0 x param 0\n{code}\n}}");
        let mut function = text::parse(&text).unwrap();
        function.form = form;
        verify(&function).expect_err(code).0
    }

    #[test]
    fn each_rule_is_enforced() {
        use Form::*;
        let diamond = "branch true, block1, block2\nblock1:\na = add 1, 2\njump block2\nblock2:";
        for (form, code, expected) in [
            (Graph, "a: i32 = add 1, 2.0", "`v0: i32 = add 1, 2.0`: wrong operands"),
            (Graph, "a: i32 = fadd 1.0, 2.0", "should be f32"),
            (Graph, "a: i32 = mul24 1:i64, 2:i64", "wrong operands"),
            (Graph, "a: i32 = extract.2 0:i32x2", "wrong operands"),
            (Graph, "a: i32 = load.region1 0", "no such region"),
            (Graph, "a: f32 = load.u8.region0 0", "wrong operands"),
            (Graph, "check.0 false", "no such check"),
            (Graph, "a = add $arg.1, 1", "no such parameter"),
            (Graph, "region1 y param 1", "no buffer parameter"),
            (Graph, "assume 1", "not a `bool`"),
            (Graph, &format!("{diamond}\nb = add a, 1\nreturn"), "not defined here"),
            (Graph, "jump block0", "entry block"),
            (Structured, "if true {\na = add 1, 2\n}\nb = add a, 1", "not defined here"),
            (Structured, "r = loop i = 0 {\nyield i\n} while false\nb = not i", "not defined here"),
            (Structured, "if 1 {\n}", "not a `bool`"),
            (Structured, "a = if true {\nyield 1\n} else {\nyield 1.0\n}", "differ in types"),
            (Structured, "jump block1\nblock1:\nreturn", "only the graph form"),
            (Structured, "var0 i32\nset.var0 1", "only the graph form"),
            (Structured, "store.region0 0, 1, true", "wrong operands"),
            (Lanes, "a = add 1:i64, 2:i64", "does not fit"),
        ] {
            let found = complaint(form, code);
            assert!(found.contains(expected), "{code}: {found}");
        }
    }
}
