//! Selects what has to do with flags: comparisons, `bool`s, `select`s and branches.
//!
//! In a register a `bool` is the sign bit, and the other bits mean nothing. So `and`, `or` and
//! `not` are themselves, and a difference that cannot overflow already is `a < b`.

use super::{Selector, Template};
use crate::backend::machine::{Dest, Exit, Flags, Opcode, Operand, Reg};
use crate::ir::{Lane, Op, Scalar, ScalarOp, Value};
use crate::isa::{AddOp, BranchCondition, Condition, Flag};

const TRUE: u32 = u32::MAX;
const SIGN_POSITION: u32 = u32::MAX;
/// Subtracting any other float from one in this range of magnitudes neither underflows nor is `inf - inf`.
const SAFE_TO_SUBTRACT: std::ops::Range<f32> = 1e-30..f32::INFINITY;

/// An operation on two values whose sign bit is a comparison's result.
type SignForm = (AddOp, [Side; 2]);

#[derive(Clone, Copy)]
enum Side {
    Value(Value),
    Bits(u32),
}

impl Selector<'_> {
    /// Puts a `bool` in a register.
    pub(super) fn truth(&mut self, value: Value, op: ScalarOp) -> Operand {
        if let Some((AddOp::Sub, [Side::Value(signed), Side::Value(zero)])) = self.sign_form(value)
            && self.word(zero) == Some(0)
        {
            return self.operand(signed);
        }
        if let Some(template) = self.truth_template(value) {
            return self.emit_to_reg(template);
        }
        let (test, base, merged) = match op {
            ScalarOp::And | ScalarOp::Or => {
                let mut args = [self.arg(value, 0), self.arg(value, 1)];
                args.sort_by_key(|&arg| self.is_only_flags(arg));
                let base = self.operand(args[0]);
                (args[1], base, if op == ScalarOp::Or { TRUE } else { 0 })
            }
            _ => (value, Operand::bits(0), TRUE),
        };
        let reg = self.new_reg();
        self.emit(Template::mov(base), Dest::Reg(reg));
        self.merge(reg, Template::mov(Operand::bits(merged)), test, merged == TRUE);
        Operand::Reg(reg)
    }

    /// The one instruction that computes a `bool`, if it needs no flags.
    fn truth_template(&mut self, value: Value) -> Option<Template> {
        if let Some((op, sides)) = self.sign_form(value) {
            let args = sides.map(|side| match side {
                Side::Value(value) => self.operand(value),
                Side::Bits(bits) => Operand::bits(bits),
            });
            return Some(self.alu(Opcode::Add(op), args));
        }
        let data = &self.function[value];
        let op = match data.op {
            Op::Scalar(ScalarOp::Xor) => AddOp::Xor,
            _ if data.args.iter().any(|&arg| self.is_only_flags(arg)) => return None,
            Op::Scalar(ScalarOp::And) => AddOp::And,
            Op::Scalar(ScalarOp::Or) => AddOp::Or,
            Op::Scalar(ScalarOp::Not) => AddOp::Not,
            _ => return None,
        };
        let args = [0, 1]
            .map(|index| data.args.get(index).map_or(Operand::None, |&arg| self.operand(arg)));
        Some(Template(Opcode::Add(op), args))
    }

    /// Whether a `bool` is a deferred comparison that is cheaper to test than to hold.
    fn is_only_flags(&self, value: Value) -> bool {
        let (root, _) = self.without_nots(value);
        let compares = matches!(self.function[root].op, Op::Scalar(op) if op.is_comparison());
        compares
            && self.is_pending(value)
            && self.is_pending(root)
            && self.sign_form(value).is_none()
    }

    /// The `bool` under any deferred negations, and whether it has the same sense.
    fn without_nots(&self, mut value: Value) -> (Value, bool) {
        let mut same = true;
        while self.function[value].op == ScalarOp::Not.into() && self.is_pending(value) {
            (value, same) = (self.arg(value, 0), !same);
        }
        (value, same)
    }

    pub(super) fn signed_range(&self, value: Value) -> Option<(i64, i64)> {
        (self.function.ty(value).scalar == Scalar::I32)
            .then(|| (self.ranges[value].min.into(), self.ranges[value].max.into()))
    }

    fn sign_form(&self, value: Value) -> Option<SignForm> {
        use ScalarOp::*;
        let (value, same) = self.without_nots(value);
        let Op::Scalar(op @ (SLt | SLe | ULt | ULe | RawAbove)) = self.function[value].op else {
            return None;
        };
        let (a, b) = (self.arg(value, 0), self.arg(value, 1));
        if !self.is_pending(value) {
            return None;
        }
        if op == RawAbove {
            let safe = |side| {
                self.word(side)
                    .is_some_and(|bits| SAFE_TO_SUBTRACT.contains(&f32::from_bits(bits).abs()))
            };
            return (same && (safe(a) || safe(b)))
                .then_some((AddOp::FSub, [Side::Value(b), Side::Value(a)]));
        }
        let (a, b) = if same { (a, b) } else { (b, a) };
        let slack = i64::from(matches!(op, SLe | ULe) == same);
        let ((a_low, a_high), (b_low, b_high)) = (self.signed_range(a)?, self.signed_range(b)?);
        let fits =
            a_low - b_high - slack >= i32::MIN.into() && a_high - b_low - slack <= i32::MAX.into();
        if !fits || matches!(op, ULt | ULe) && a_low.min(b_low) < 0 {
            return None;
        }
        let sides = match (slack, self.word(a), self.word(b)) {
            (0, ..) => [Side::Value(a), Side::Value(b)],
            (_, _, Some(bound)) => [Side::Value(a), Side::Bits(bound.wrapping_add(1))],
            (_, Some(bound), _) => [Side::Bits(bound.wrapping_sub(1)), Side::Value(b)],
            _ => return None,
        };
        Some((AddOp::Sub, sides))
    }

    pub(super) fn select(&mut self, value: Value) -> Operand {
        let [condition, if_true, if_false] = [0, 1, 2].map(|index| self.arg(value, index));
        let constants = (self.word(if_true), self.word(if_false));
        if let (Some(set @ (1 | TRUE)), Some(0), false) =
            (constants.0, constants.1, self.is_only_flags(condition))
        {
            let is_bool = self.function.ty(value).scalar == Scalar::Bool;
            let shift = if set == 1 && !is_bool { AddOp::Shr } else { AddOp::Asr };
            let args = [self.operand(condition), Operand::bits(SIGN_POSITION)];
            return self.emit_to_reg(Template(Opcode::Add(shift), args));
        }
        // The value that is merged into is best one whose register can be taken over.
        let here = self.uses.get(value).defined_at;
        let fitness = |arm: Value| match self.function[arm].op {
            Op::Param => 3,
            op if op.floats() => 1,
            _ if self.is_pending(arm) => 0,
            _ => 2 * u8::from(self.uses.get(arm).last_used_at == here),
        };
        let when = fitness(if_false) >= fitness(if_true);
        let (base, merged) = if when { (if_false, if_true) } else { (if_true, if_false) };
        let (base, merged, reg) = (self.template(base), self.template(merged), self.new_reg());
        self.emit(base, Dest::Reg(reg));
        self.merge(reg, merged, condition, when);
        Operand::Reg(reg)
    }

    fn merge(&mut self, reg: Reg, template: Template, condition: Value, when: bool) {
        self.emit_guarded(template, Dest::Merge(reg), condition, when);
    }

    /// Emits an instruction for the lanes in which `condition` is `when`.
    pub(super) fn emit_guarded(
        &mut self,
        template: Template,
        dest: Dest,
        condition: Value,
        when: bool,
    ) {
        let guard = self.flags_for(condition, when);
        self.emit(template, dest).guard = Some(guard);
        self.run.flags_free_from = self.run.insts.len();
    }

    /// Makes the flags hold a `bool`, and gives the condition under which it is `when`.
    fn flags_for(&mut self, value: Value, when: bool) -> (Flags, Condition) {
        let (value, same) = self.without_nots(value);
        let (flags, condition) = match self.run.flags {
            Some((held, flags, condition)) if held == value => (flags, condition),
            _ => {
                let (template, condition) = self.test(value);
                let flags = self.set_flags(template);
                self.run.flags = Some((value, flags, condition));
                (flags, condition)
            }
        };
        (flags, if same == when { condition } else { condition.negated() })
    }

    /// An instruction whose flags tell a `bool`, and the condition under which it is true.
    fn test(&mut self, value: Value) -> (Template, Condition) {
        use {Condition::*, ScalarOp::*};
        let op = match self.function[value].op {
            Op::Scalar(op) if self.is_pending(value) && op.is_comparison() => op,
            _ => {
                let single = self.is_pending(value) && self.uses.get(value).count == 1;
                let template = single.then(|| self.truth_template(value)).flatten();
                return (
                    template.unwrap_or_else(|| Template::mov(self.operand(value))),
                    NegativeSet,
                );
            }
        };
        let (a, b) = (self.arg(value, 0), self.arg(value, 1));
        let on_bools = self.function.ty(a).scalar == Scalar::Bool;
        let (op, args, condition) = match (op, self.word(a), self.word(b)) {
            (Eq | Ne, ..) if on_bools => {
                (AddOp::Xor, [a, b], if op == Eq { NegativeClear } else { NegativeSet })
            }
            (Eq, _, Some(0)) => return (self.template(a), ZeroSet),
            (Ne, _, Some(0)) => return (self.template(a), ZeroClear),
            (SLt, _, Some(0)) => return (self.template(a), NegativeSet),
            (SLe, Some(0), _) => return (self.template(b), NegativeClear),
            (Eq, ..) => (AddOp::Xor, [a, b], ZeroSet),
            (Ne, ..) => (AddOp::Xor, [a, b], ZeroClear),
            (SLt, ..) => (AddOp::Max, [b, a], CarrySet),
            (SLe, ..) => (AddOp::Max, [a, b], CarryClear),
            (ULt, ..) => (AddOp::Sub, [a, b], CarrySet),
            (ULe, ..) => (AddOp::Sub, [b, a], CarryClear),
            (RawAbove, ..) => match self.magnitudes(a, b) {
                Some(signed) => (AddOp::FMaxAbs, signed, CarrySet),
                None => (AddOp::FMax, [a, b], CarrySet),
            },
            _ => {
                self.unsupported = Some(op.into());
                (AddOp::Xor, [a, b], ZeroSet)
            }
        };
        let args = args.map(|arg| self.operand(arg));
        (self.alu(Opcode::Add(op), args), condition)
    }

    /// Only the add ALU sets flags here: with both ALUs busy, the flags would come from it anyway.
    fn set_flags(&mut self, template: Template) -> Flags {
        /// How far back to look for an instruction that could set the flags in passing.
        const LOOKBACK: usize = 16;
        let template = match template.0 {
            Opcode::Mul(_) => Template::mov(self.emit_to_reg(template)),
            _ => template,
        };
        self.serial += 1;
        let flags = Flags(self.serial);
        let from = self.run.flags_free_from.max(self.run.insts.len().saturating_sub(LOOKBACK));
        let producer = match template {
            Template(Opcode::MOVE, [Operand::Reg(reg), _]) => (from..self.run.insts.len())
                .rfind(|&index| self.run.insts[index].dest.reg() == Some(reg))
                .filter(|&index| matches!(self.run.insts[index].opcode, Opcode::Add(_))),
            _ => None,
        };
        let index = producer.unwrap_or_else(|| {
            self.emit(template, Dest::None);
            self.run.insts.len() - 1
        });
        self.run.insts[index].sets = Some(flags);
        self.run.flags_free_from = index + 1;
        flags
    }

    /// A branch, yet to be aimed, that is taken if a uniform `bool` is `when`.
    pub(super) fn branch_on(&mut self, value: Value, when: bool, usually_taken: bool) -> Exit {
        let (value, same) = self.without_nots(value);
        let (flags, condition) = match self.vote(value) {
            Some((voters, None)) => self.flags_for(voters, true),
            Some((voters, Some((op, uniform)))) => {
                let template =
                    Template(Opcode::Add(op), [self.operand(voters), self.operand(uniform)]);
                self.run.flags = None;
                (self.set_flags(template), Condition::NegativeSet)
            }
            None => self.flags_for(value, true),
        };
        let condition = in_some_lane(condition);
        let condition =
            if same == when { condition } else { condition.negated().unwrap_or(condition) };
        Exit::Branch { flags, condition, target: 0, usually_taken, span: self.span }
    }

    /// The lanes' `bool` under a deferred `any`, and a uniform `bool` that the vote is combined with.
    fn vote(&self, value: Value) -> Option<(Value, Option<(AddOp, Value)>)> {
        let voters = |value: Value| {
            (self.function[value].op == Op::Lane(Lane::Any) && self.is_pending(value))
                .then(|| self.arg(value, 0))
        };
        let op = match self.function[value].op {
            Op::Scalar(ScalarOp::And) if self.is_pending(value) => AddOp::And,
            Op::Scalar(ScalarOp::Or) if self.is_pending(value) => AddOp::Or,
            _ => return Some((voters(value)?, None)),
        };
        let (a, b) = (self.arg(value, 0), self.arg(value, 1));
        let (voters, other) =
            voters(a).map(|voters| (voters, b)).or(voters(b).map(|voters| (voters, a)))?;
        self.uniformity.is_uniform(other).then_some((voters, Some((op, other))))
    }
}

fn in_some_lane(condition: Condition) -> BranchCondition {
    match condition.test() {
        Some((Flag::Zero, true)) => BranchCondition::AnyZeroSet,
        Some((Flag::Zero, false)) => BranchCondition::AnyZeroClear,
        Some((Flag::Negative, true)) => BranchCondition::AnyNegativeSet,
        Some((Flag::Negative, false)) => BranchCondition::AnyNegativeClear,
        Some((Flag::Carry, true)) => BranchCondition::AnyCarrySet,
        Some((Flag::Carry, false)) => BranchCondition::AnyCarryClear,
        None => BranchCondition::Always,
    }
}
