//! Operators, comparisons and conversions on numbers.
//!
//! An 8- or 16-bit integer is always kept extended to 32 bits, by its own sign.

use vc4_core::ir::{Math, Scalar, ScalarOp, Type, Value};

use super::call::Call;
use super::layout::Kind;
use super::{Flow, Lowering, val};
use crate::methods::NumberMethod;
use crate::tree::{Comparison, Operator};
use crate::types::{Head, Int, Ty};

/// The signed or the unsigned form of an operation.
pub fn by_sign(int: Int, signed: ScalarOp, unsigned: ScalarOp) -> ScalarOp {
    if int.signed { signed } else { unsigned }
}

impl Lowering<'_, '_> {
    pub(super) fn known(&self, value: Value) -> Option<u64> {
        self.b.function.constant(value)
    }

    /// A constant of the same type as `model`.
    pub(super) fn like(&mut self, model: Value, constant: i128) -> Value {
        self.b.constant(self.b.ty(model), constant as u64)
    }

    /// An integer operation. Constants fold at once: a constant index keeps an array out of memory,
    /// and a constant divisor needs no check.
    pub(super) fn op(&mut self, op: ScalarOp, a: Value, b: Value) -> Value {
        let ty = self.b.ty(a);
        let result = if op.is_comparison() { Type::BOOL } else { ty };
        match (self.known(a), self.known(b), op) {
            (Some(a), Some(b), _) => {
                self.b.constant(result, op.evaluate(ty.scalar, result.scalar, [a, b, 0]))
            }
            (Some(0), _, ScalarOp::Add | ScalarOp::Or) => b,
            (Some(1), _, ScalarOp::And) if ty == Type::BOOL => b,
            (_, Some(0), ScalarOp::Add | ScalarOp::Sub) | (_, Some(1), ScalarOp::Mul) => a,
            _ => self.b.op(op, &[a, b]),
        }
    }

    pub(super) fn with(&mut self, op: ScalarOp, value: Value, constant: i128) -> Value {
        let constant = self.like(value, constant);
        self.op(op, value, constant)
    }

    pub(super) fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        match self.known(condition) {
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.b.select(condition, if_true, if_false),
        }
    }

    pub(super) fn flag_as_int(&mut self, flag: Value, ty: Type) -> Value {
        let [one, zero] = [1, 0].map(|bits| self.b.constant(ty, bits));
        self.select(flag, one, zero)
    }

    /// Keeps the low bits that `int` has, and extends them.
    pub(super) fn wrap(&mut self, int: Int, value: Value) -> Value {
        match (int.bits, int.signed) {
            (32.., _) => value,
            (_, false) => self.with(ScalarOp::And, value, int.max()),
            (bits, true) => {
                let raised = self.with(ScalarOp::Shl, value, (32 - bits).into());
                self.with(ScalarOp::SShr, raised, (32 - bits).into())
            }
        }
    }

    /// Changes between 32 and 64 bits.
    pub(super) fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let from = self.b.ty(value);
        let op = match (to == Type::I64, signed) {
            _ if from == to => return value,
            (false, _) => ScalarOp::Truncate,
            (true, true) => ScalarOp::SignExtend,
            (true, false) => ScalarOp::ZeroExtend,
        };
        match self.known(value) {
            Some(bits) => self.b.constant(to, op.evaluate(from.scalar, to.scalar, [bits, 0, 0])),
            None => self.b.convert(op, to.scalar, value),
        }
    }

    pub(super) fn cast_int(&mut self, value: Value, from: Int, to: Int) -> Value {
        let value = self.resize(value, Kind::Int(to).ir_type(), from.signed);
        if to.min() <= from.min() && from.max() <= to.max() { value } else { self.wrap(to, value) }
    }

    pub(super) fn cast(&mut self, value: Value, from: &Ty, to: &Ty) -> Flow<Value> {
        Ok(match (from.head(), from.int(), to.head()) {
            (from, _, to) if from == to => value,
            (Head::Bool, _, Head::Int(to)) => self.flag_as_int(value, Kind::Int(to).ir_type()),
            (Head::Bool, _, Head::F32) => {
                let [one, zero] = [1.0, 0.0].map(|number| self.b.float(number));
                self.select(value, one, zero)
            }
            (_, Some(from), Head::Int(to)) => self.cast_int(value, from, to),
            (_, Some(from), Head::F32) => {
                let nearest = by_sign(from, ScalarOp::SToFNearest, ScalarOp::UToFNearest);
                let op = if from.bits < 32 { ScalarOp::SToFTowardZero } else { nearest };
                self.b.convert(op, Scalar::F32, value)
            }
            (Head::F32, _, Head::Int(to)) if to.bits < 32 => {
                // Clamping first keeps the one-instruction conversion in range; NaN needs its own case.
                let [low, high, zero] = [to.min(), to.max(), 0].map(|end| self.b.float(end as f32));
                let mut clamped = self.b.op(ScalarOp::FMax, &[value, low]);
                clamped = self.b.op(ScalarOp::RawMin, &[clamped, high]);
                if to.signed {
                    let is_nan = self.is_nan(value);
                    clamped = self.b.select(is_nan, zero, clamped);
                }
                self.b.convert(ScalarOp::FToS, Scalar::I32, clamped)
            }
            (Head::F32, _, Head::Int(to)) => {
                let op = by_sign(to, ScalarOp::FToSSaturating, ScalarOp::FToUSaturating);
                self.b.convert(op, Kind::Int(to).ir_type().scalar, value)
            }
            _ => {
                let advice = format!("for a struct write `{to}::from(value)`");
                return self
                    .refuse(format!("kernels cannot convert `{from}` to `{to}` here; {advice}"));
            }
        })
    }

    pub(super) fn negate(&mut self, int: Int, value: Value) -> Value {
        let zero = self.like(value, 0);
        let negated = self.op(ScalarOp::Sub, zero, value);
        self.wrap(int, negated)
    }

    pub(super) fn complement(&mut self, int: Int, value: Value) -> Value {
        self.with(ScalarOp::Xor, value, if int.signed { -1 } else { int.max() })
    }

    pub(super) fn binary(&mut self, op: Operator, ty: &Ty, a: Value, b: Value) -> Flow<Value> {
        let op = match (ty.head(), op) {
            (Head::Int(int), _) if self.b.ty(b) != Type::F32 && self.b.ty(b) != Type::BOOL => {
                if matches!(op, Operator::Div | Operator::Rem) {
                    self.check_divisor(b);
                }
                return Ok(self.int_binary(op, int, a, b));
            }
            (Head::F32, Operator::Rem) => return Ok(self.b.math(Math::Fmod, &[a, b])),
            (Head::F32, Operator::Add) => ScalarOp::FAdd,
            (Head::F32, Operator::Sub) => ScalarOp::FSub,
            (Head::F32, Operator::Mul) => ScalarOp::FMul,
            (Head::F32, Operator::Div) => ScalarOp::FDiv,
            (Head::Bool, Operator::And) => ScalarOp::And,
            (Head::Bool, Operator::Or) => ScalarOp::Or,
            (Head::Bool, Operator::Xor) => ScalarOp::Xor,
            _ => return self.ill_typed(),
        };
        Ok(self.b.op(op, &[a, b]))
    }

    pub(super) fn check_divisor(&mut self, divisor: Value) {
        self.check("attempt to divide by zero", |this| this.with(ScalarOp::Ne, divisor, 0));
    }

    /// The wrapping operation, with no check.
    pub(super) fn int_binary(&mut self, op: Operator, int: Int, a: Value, mut b: Value) -> Value {
        use ScalarOp::*;
        if matches!(op, Operator::Shl | Operator::Shr) {
            b = self.resize(b, self.b.ty(a), false);
            if int.bits < 32 {
                b = self.with(And, b, (int.bits - 1).into());
            }
        }
        let (op, may_overflow) = match op {
            Operator::Add => (Add, true),
            Operator::Sub => (Sub, true),
            Operator::Mul => (Mul, true),
            Operator::Div => (by_sign(int, SDiv, UDiv), true),
            Operator::Rem => (by_sign(int, SRem, URem), true),
            Operator::Shl => (Shl, true),
            Operator::Shr => (by_sign(int, SShr, UShr), false),
            Operator::And => (And, false),
            Operator::Or => (Or, false),
            Operator::Xor => (Xor, false),
        };
        let result = self.op(op, a, b);
        if may_overflow { self.wrap(int, result) } else { result }
    }

    pub(super) fn less(&mut self, int: Int, a: Value, b: Value) -> Value {
        self.op(by_sign(int, ScalarOp::SLt, ScalarOp::ULt), a, b)
    }

    pub(super) fn compare(&mut self, how: Comparison, ty: &Ty, a: Value, b: Value) -> Value {
        use {Comparison as C, ScalarOp::*};
        let [mut a, mut b] = if matches!(how, C::Gt | C::Ge) { [b, a] } else { [a, b] };
        if ty.is_float() {
            let op = match how {
                C::Eq | C::Ne => FEq,
                C::Lt | C::Gt => FLt,
                C::Le | C::Ge => FLe,
            };
            let holds = self.b.op(op, &[a, b]);
            return if how == C::Ne { self.b.not(holds) } else { holds };
        }
        if ty.head() == Head::Bool {
            match (how, self.known(b)) {
                (C::Eq, Some(1)) => return a,
                (C::Eq | C::Ne, _) => {
                    let differs = self.b.xor(a, b);
                    return if how == C::Ne { differs } else { self.b.not(differs) };
                }
                _ => [a, b] = [a, b].map(|flag| self.flag_as_int(flag, Type::I32)),
            }
        }
        let int = ty.int().unwrap_or(Int::U32);
        let op = match how {
            C::Eq => Eq,
            C::Ne => Ne,
            C::Lt | C::Gt => by_sign(int, SLt, ULt),
            C::Le | C::Ge => by_sign(int, SLe, ULe),
        };
        self.op(op, a, b)
    }

    pub(super) fn extreme(&mut self, greatest: bool, ty: &Ty, a: Value, b: Value) -> Value {
        use ScalarOp::*;
        match (ty.int(), greatest) {
            (Some(int), false) => self.op(by_sign(int, SMin, UMin), a, b),
            (Some(int), true) => self.op(by_sign(int, SMax, UMax), a, b),
            (None, _) => self.b.op(if greatest { FMax } else { FMin }, &[a, b]),
        }
    }

    pub(super) fn scalars(&self, call: &Call) -> Flow<Vec<Value>> {
        call.args.iter().map(|arg| self.scalar(arg)).collect()
    }

    pub(super) fn number_method(&mut self, method: NumberMethod, call: &Call) -> Flow {
        let (args, ty) = (self.scalars(call)?, call.ty());
        let value = args[0];
        Ok(val([match method {
            NumberMethod::Min => self.extreme(false, ty, value, args[1]),
            NumberMethod::Max => self.extreme(true, ty, value, args[1]),
            NumberMethod::Clamp => self.clamp(ty, value, args[1], args[2]),
            NumberMethod::Cast => self.cast(value, ty, call.result)?,
            NumberMethod::ToLeBytes => return Ok(val(self.bytes(ty, value))),
            NumberMethod::ToBeBytes => return Ok(val(self.bytes(ty, value).into_iter().rev())),
        }]))
    }

    fn clamp(&mut self, ty: &Ty, value: Value, low: Value, high: Value) -> Value {
        let is_ordered = |this: &mut Self| match (ty.is_float(), this.known(low), this.known(high))
        {
            (true, Some(low), Some(high)) => {
                this.b.bool(f32::from_bits(low as u32) <= f32::from_bits(high as u32))
            }
            _ => this.compare(Comparison::Le, ty, low, high),
        };
        self.check("`clamp` needs min <= max", is_ordered);
        if ty.is_integer() {
            let raised = self.extreme(true, ty, value, low);
            return self.extreme(false, ty, raised, high);
        }
        let raised = self.b.op(ScalarOp::RawMax, &[value, low]);
        let clamped = self.b.op(ScalarOp::RawMin, &[raised, high]);
        let is_nan = self.is_nan(value);
        self.b.select(is_nan, value, clamped)
    }

    /// Least significant first.
    pub(super) fn bytes(&mut self, ty: &Ty, value: Value) -> Vec<Value> {
        let (int, value) = match ty.int() {
            Some(int) => (int, value),
            None => (Int::U32, self.b.bitcast(Scalar::I32, value)),
        };
        let byte = |shift| {
            let shifted = self.with(ScalarOp::UShr, value, shift);
            self.cast_int(shifted, Int::new(int.bits.max(32), false), Int::U8)
        };
        (0..i128::from(int.bits)).step_by(8).map(byte).collect()
    }

    /// The integer with these bytes, least significant first.
    pub(super) fn assemble(&mut self, int: Int, bytes: &[Value]) -> Value {
        let ty = Kind::Int(int).ir_type();
        let mut whole = self.b.constant(ty, 0);
        for (position, &byte) in bytes.iter().enumerate() {
            let byte = self.resize(byte, ty, false);
            let shifted = self.with(ScalarOp::Shl, byte, 8 * position as i128);
            whole = self.op(ScalarOp::Or, whole, shifted);
        }
        if int.signed { self.wrap(int, whole) } else { whole }
    }

    pub(super) fn join_bytes(&mut self, big_endian: bool, call: &Call) -> Flow {
        let mut bytes =
            call.args[0].chunks(1).map(|byte| self.scalar(byte)).collect::<Result<Vec<_>, _>>()?;
        if big_endian {
            bytes.reverse();
        }
        let whole = self.assemble(call.result.int().unwrap_or(Int::U32), &bytes);
        Ok(val([if call.result.is_float() { self.b.bitcast(Scalar::F32, whole) } else { whole }]))
    }

    pub(super) fn convert(&mut self, call: &Call) -> Flow {
        if call.ty().fits(call.result) {
            return Ok(call.args[0].clone());
        }
        // Between enums and numbers, only a hand-written `From` converts.
        if call.ty().is_number() || call.ty().head() == Head::Bool {
            return Ok(val([self.cast(self.scalar(&call.args[0])?, call.ty(), call.result)?]));
        }
        let advice = format!("write `{}::from(value)`, with its `impl` in the module", call.result);
        self.refuse(format!("kernels convert only numbers this way; {advice}"))
    }

    pub(super) fn try_convert(&mut self, call: &Call) -> Flow {
        let (Head::Int(from), Head::Int(to)) = (call.ty().head(), call.result.inner().head())
        else {
            return self
                .refuse("in a kernel `try_from` converts only integers; build the value by hand");
        };
        let value = self.scalar(&call.args[0])?;
        let mut fits = self.b.bool(true);
        let ends = [(Comparison::Ge, to.min()), (Comparison::Le, to.max())];
        for (how, end) in ends.into_iter().filter(|(_, end)| from.min() < *end && *end < from.max())
        {
            let end = self.like(value, end);
            let within = self.compare(how, call.ty(), value, end);
            fits = self.op(ScalarOp::And, fits, within);
        }
        Ok(val([fits, self.cast_int(value, from, to)]))
    }
}
