//! Rules for `bool` operations and `select`.

use super::Simplifier;
use crate::ir::ScalarOp::{self, *};
use crate::ir::{Op, Type, Value};

impl Simplifier<'_> {
    pub(super) fn not_rules(&mut self, x: Value) -> Option<Value> {
        if let Some(inner) = self.operand_of(x, Not) {
            return Some(inner);
        }
        if !self.negates_freely(x) {
            let (a, b, dual) = match (self.operands_of(x, And), self.operands_of(x, Or)) {
                (Some((a, b)), _) => (a, b, Or),
                (_, Some((a, b))) => (a, b, And),
                _ => return None,
            };
            return (!self.shared[x] && self.negates_freely(a) && self.negates_freely(b)).then(
                || {
                    let negated = [a, b].map(|operand| self.op(Not, &[operand]));
                    self.op(dual, &negated)
                },
            );
        }
        let (op, args) = self.inverse(x)?;
        Some(self.op(op, &args))
    }

    fn negates_freely(&self, x: Value) -> bool {
        self.is_launch(x)
            || self.operand_of(x, Not).is_some()
            || !self.shared[x] && self.inverse(x).is_some()
    }

    /// The integer comparison that is true where this one is false.
    fn inverse(&self, comparison: Value) -> Option<(ScalarOp, [Value; 2])> {
        let data = &self.new[comparison];
        let (Op::Scalar(op), &[a, b]) = (data.op, &data.args[..]) else { return None };
        let opposite = op.opposite().filter(|_| data.ty == Type::BOOL)?;
        Some((opposite, if op.is_commutative() { [a, b] } else { [b, a] }))
    }

    fn are_opposite(&self, x: Value, y: Value) -> bool {
        self.operand_of(x, Not) == Some(y)
            || self.operand_of(y, Not) == Some(x)
            || self.inverse(x).is_some_and(|(op, [a, b])| self.operands_of(y, op) == Some((a, b)))
    }

    /// What `question` is where `known` has the value `holds`, looking `depth` operations into it.
    pub(super) fn implied(
        &self,
        known: Value,
        holds: bool,
        question: Value,
        depth: u32,
    ) -> Option<bool> {
        if known == question || self.are_opposite(known, question) {
            return Some(holds == (known == question));
        }
        let depth = depth.checked_sub(1)?;
        let (a, b) = self.operands_of(known, if holds { And } else { Or })?;
        self.implied(a, holds, question, depth).or_else(|| self.implied(b, holds, question, depth))
    }

    pub(super) fn bool_rules(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<Value> {
        match (op, self.bits(y)) {
            (And, Some(1)) | (Or | Xor, Some(0)) => return Some(x),
            (And | Or, Some(_)) => return Some(y),
            (Xor, Some(_)) => return Some(self.op(Not, &[x])),
            (Xor, _) if x == y => return Some(self.bool(false)),
            (And | Or, _) => {}
            _ => return None,
        }
        // The second operand matters only where the first has this value.
        let open = op == And;
        for (a, b) in [(x, y), (y, x)] {
            match self.implied(a, open, b, 2) {
                Some(value) if value == open => return Some(a),
                Some(value) => return Some(self.bool(value)),
                None => {}
            }
            let Some((p, q)) = self.operands_of(b, if open { Or } else { And }) else { continue };
            for (p, q) in [(p, q), (q, p)] {
                match self.implied(a, open, p, 1) {
                    Some(value) if value == open => return Some(a),
                    Some(_) => return Some(self.op(op, &[a, q])),
                    None => {}
                }
            }
        }
        let (inner, first) =
            self.with_launch(x, op).filter(|_| self.is_launch(y) && !self.shared[x])?;
        let both = self.op(op, &[first, y]);
        Some(self.op(op, &[inner, both]))
    }

    pub(super) fn select_rules(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if a == b || self.is_undefined(b) {
            return Some(a);
        }
        if self.is_undefined(a) {
            return Some(b);
        }
        if let Some(inner) = self.operand_of(condition, Not) {
            return Some(self.op(Select, &[inner, b, a]));
        }
        let [given, otherwise] = [(a, true), (b, false)].map(|(operand, holds)| {
            let inner = self.operand_of(operand, Select);
            match inner.and_then(|inner| self.implied(condition, holds, inner, 1)) {
                Some(value) => self.new[operand].args[if value { 1 } else { 2 }],
                None => operand,
            }
        });
        if (given, otherwise) != (a, b) {
            return Some(self.op(Select, &[condition, given, otherwise]));
        }
        if self.new.ty(a) == Type::BOOL {
            return self.select_of_bools(condition, a, b);
        }
        let data = &self.new[condition];
        let (Op::Scalar(op @ (SLt | SLe | ULt | ULe)), &[x, y]) = (data.op, &data.args[..]) else {
            return None;
        };
        let as_signed = matches!(op, SLt | SLe)
            || self.ranges[x].is_non_negative() && self.ranges[y].is_non_negative();
        (as_signed && self.new.ty(a) == Type::I32 && ((a, b) == (x, y) || (a, b) == (y, x)))
            .then(|| self.op(if a == x { SMin } else { SMax }, &[x, y]))
    }

    fn select_of_bools(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let known = |operand: Value, holds: bool| {
            let constant = self.bits(operand).map(|bits| bits != 0);
            constant.or_else(|| self.implied(condition, holds, operand, 1))
        };
        let (op, negated, other) = match (known(a, true), known(b, false)) {
            (Some(true), _) => (Or, false, b),
            (_, Some(false)) => (And, false, a),
            (Some(false), _) => (And, true, b),
            (_, Some(true)) => (Or, true, a),
            _ => return None,
        };
        let condition = if negated { self.op(Not, &[condition]) } else { condition };
        Some(self.op(op, &[condition, other]))
    }
}
