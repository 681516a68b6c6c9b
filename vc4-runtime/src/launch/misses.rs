//! Puts into words why a launch cannot take a variant.

use std::collections::BTreeSet;

use vc4_core::binary::{Evaluated, Expr, ExprNode, ExprTable, Input, ScalarOp};

use super::Launch;

/// A condition of more nodes than this is not spelled out.
const MOST_NODES: usize = 12;

/// A condition that a launch does not meet.
struct Unmet<'a> {
    launch: &'a Launch<'a>,
    expressions: &'a ExprTable,
    values: &'a Evaluated,
}

impl Launch<'_> {
    /// Says what a false condition asks for, and what the launch has.
    pub(super) fn explain(
        &self,
        expressions: &ExprTable,
        values: &Evaluated,
        condition: Expr,
    ) -> String {
        let unmet = Unmet { launch: self, expressions, values };
        let condition = unmet.first_false(condition);
        let demand = match unmet.node(condition) {
            Some(&ExprNode::Within { low, high, .. }) => {
                let [low, high] = [low, high].map(|end| values.signed(end));
                format!("it needs an index or a byte offset to stay within {low}..={high}")
            }
            Some(ExprNode::Surely(_)) => {
                "it needs the sizes and arguments to prove that no check fails".into()
            }
            // The only floats in a condition are estimates of time.
            Some(ExprNode::Op { op: ScalarOp::FLt, .. }) => {
                "it needs more work, to repay the further passes that it takes".into()
            }
            _ => match unmet.spell(condition, &mut { MOST_NODES }) {
                Some(text) => format!("it needs {text}"),
                None => "it needs sizes, strides and alignments of the usual kind".into(),
            },
        };
        let facts = unmet.facts(condition).join(", ");
        if facts.is_empty() { demand } else { format!("{demand}; here {facts}") }
    }

    pub(super) fn param_name(&self, param: u16) -> &str {
        self.kernel.signature.params.get(usize::from(param)).map_or("?", |param| &param.name)
    }
}

impl Unmet<'_> {
    fn node(&self, expr: Expr) -> Option<&ExprNode> {
        self.expressions.nodes().get(expr.0 as usize)
    }

    fn first_false(&self, mut condition: Expr) -> Expr {
        while let Some(ExprNode::Op { op: ScalarOp::And, args, .. }) = self.node(condition)
            && let Some(&part) = args.iter().find(|&&part| !self.values.holds(part))
        {
            condition = part;
        }
        condition
    }

    /// Each input that it depends on, with its value.
    fn facts(&self, condition: Expr) -> Vec<String> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![condition]);
        while let Some(expr) = pending.pop() {
            if reached.insert(expr) {
                pending.extend(self.node(expr).map(ExprNode::operands).unwrap_or_default());
            }
        }
        let fact = |expr| match self.node(expr)? {
            ExprNode::Input(input) => {
                Some(format!("{} = {}", self.name(*input)?, self.values.signed(expr)))
            }
            _ => None,
        };
        reached.into_iter().filter_map(fact).collect()
    }

    fn name(&self, input: Input) -> Option<String> {
        let name = |param| self.launch.param_name(param);
        Some(match input {
            Input::Argument { param, word: 0 } => name(param).into(),
            Input::Argument { param, word } => format!("word({}, {word})", name(param)),
            Input::Length { param } => format!("bytes({})", name(param)),
            Input::Misalignment { param } => format!("misalignment({})", name(param)),
            Input::GlobalSize(axis) => format!("range.{}", axis.name()),
            Input::GroupSize(axis) => format!("group.{}", axis.name()),
            Input::GlobalOffset(axis) => format!("offset.{}", axis.name()),
            Input::Dimensions => "dimensions".into(),
            _ => return None,
        })
    }

    /// `None` if it has more than `room` nodes, or one that no operator spells.
    fn spell(&self, expr: Expr, room: &mut usize) -> Option<String> {
        use ScalarOp::*;
        let is_whole = *room == MOST_NODES;
        *room = room.checked_sub(1)?;
        let (op, args) = match self.node(expr)? {
            ExprNode::Constant { .. } => return Some(self.values.signed(expr).to_string()),
            ExprNode::Input(input) => return self.name(*input),
            ExprNode::Op { op, args, .. } => (op, args),
            _ => return None,
        };
        let operator = match op {
            Add => "+",
            Sub => "-",
            Mul | Mul24 => "*",
            UDiv | SDiv => "/",
            URem | SRem => "%",
            And => "&",
            Or => "|",
            Shl => "<<",
            UShr | SShr => ">>",
            Eq => "==",
            Ne => "!=",
            SLt | ULt => "<",
            SLe | ULe => "<=",
            _ => return None,
        };
        let text =
            format!("{} {operator} {}", self.spell(args[0], room)?, self.spell(args[1], room)?);
        Some(if is_whole { text } else { format!("({text})") })
    }
}
