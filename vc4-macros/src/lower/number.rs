//! Operators, comparisons and conversions on numbers.

use vc4_core::builtins::Folding;
use vc4_core::ir::{Math, Scalar, ScalarOp, Type, Value};

use super::call::MethodCall;
use super::layout::LeafKind;
use super::{Flow, Lowerer, val};
use crate::methods::NumberMethod;
use crate::tree::{Comparison, Operator};
use crate::types::{Head, Int, Ty};

impl Lowerer<'_, '_> {
    pub(super) fn known(&self, value: Value) -> Option<u64> {
        self.b.function.constant(value)
    }

    pub(super) fn flag_as_int(&mut self, flag: Value, ty: Type) -> Value {
        let [one, zero] = [1, 0].map(|bits| self.b.constant(ty, bits));
        self.b.fold_select(flag, one, zero)
    }

    pub(super) fn cast(&mut self, value: Value, from: &Ty, to: &Ty) -> Flow<Value> {
        Ok(match (from.head(), from.int(), to.head()) {
            (from, _, to) if from == to => value,
            (Head::Bool, _, Head::Int(to)) => self.flag_as_int(value, LeafKind::Int(to).ir_type()),
            (Head::Bool, _, Head::F32) => {
                let [one, zero] = [1.0, 0.0].map(|number| self.b.float(number));
                self.b.fold_select(value, one, zero)
            }
            (_, Some(from), Head::Int(to)) => {
                self.check_size_cast(from, to, value);
                from.ty().cast(&mut self.b, value, to.ty())
            }
            (_, Some(from), Head::F32) => {
                let nearest = from.ty().by_sign(ScalarOp::SToFNearest, ScalarOp::UToFNearest);
                let op = if from.bits < 32 { ScalarOp::SToFTowardZero } else { nearest };
                self.b.convert(op, Scalar::F32, value)
            }
            (Head::F32, _, Head::Int(to)) => to.ty().saturate_float(&mut self.b, value),
            _ => {
                let advice = format!("for a struct write `{to}::from(value)`");
                return self
                    .refuse(format!("kernels cannot convert `{from}` to `{to}` here; {advice}"));
            }
        })
    }

    pub(super) fn complement(&mut self, int: Int, value: Value) -> Value {
        self.b.fold_with(ScalarOp::Xor, value, if int.signed { -1 } else { int.max() })
    }

    pub(super) fn binary(&mut self, op: Operator, ty: &Ty, a: Value, b: Value) -> Flow<Value> {
        let op = match (ty.head(), op) {
            (Head::Int(int), _) if self.b.ty(b) != Type::F32 && self.b.ty(b) != Type::BOOL => {
                if matches!(op, Operator::Divide | Operator::Remainder) {
                    self.check_division(int, a, b);
                }
                self.check_size_operator(op, int, a, b);
                return Ok(int.ty().binary(&mut self.b, op, a, b));
            }
            (Head::F32, Operator::Remainder) => return Ok(self.b.math(Math::Fmod, &[a, b])),
            (Head::F32, Operator::Add) => ScalarOp::FAdd,
            (Head::F32, Operator::Subtract) => ScalarOp::FSub,
            (Head::F32, Operator::Multiply) => ScalarOp::FMul,
            (Head::F32, Operator::Divide) => return Ok(self.quotient(a, b)),
            (Head::Bool, Operator::And) => ScalarOp::And,
            (Head::Bool, Operator::Or) => ScalarOp::Or,
            (Head::Bool, Operator::Xor) => ScalarOp::Xor,
            _ => return self.ill_typed(),
        };
        Ok(self.b.op(op, &[a, b]))
    }

    pub(super) fn check_divisor(&mut self, divisor: Value) {
        self.check("attempt to divide by zero", |this| this.b.fold_with(ScalarOp::Ne, divisor, 0));
    }

    pub(super) fn compare(
        &mut self,
        how: Comparison,
        ty: &Ty,
        mut a: Value,
        mut b: Value,
    ) -> Value {
        if ty.is_float() {
            return how.of_floats(&mut self.b, a, b);
        }
        if ty.head() == Head::Bool {
            match (how, self.known(b)) {
                (Comparison::Equal, Some(1)) => return a,
                (Comparison::Equal | Comparison::NotEqual, _) => {
                    let differs = self.b.xor(a, b);
                    return if how == Comparison::NotEqual { differs } else { self.b.not(differs) };
                }
                _ => [a, b] = [a, b].map(|flag| self.flag_as_int(flag, Type::I32)),
            }
        }
        ty.int().unwrap_or(Int::U32).ty().compare(&mut self.b, how, a, b)
    }

    pub(super) fn extreme(&mut self, greatest: bool, ty: &Ty, a: Value, b: Value) -> Value {
        match (ty.int(), greatest) {
            (Some(int), false) => int.ty().minimum(&mut self.b, a, b),
            (Some(int), true) => int.ty().maximum(&mut self.b, a, b),
            (None, _) => self.b.op(if greatest { ScalarOp::FMax } else { ScalarOp::FMin }, &[a, b]),
        }
    }

    pub(super) fn scalars(&self, call: &MethodCall) -> Flow<Vec<Value>> {
        call.args.iter().map(|arg| self.scalar(arg)).collect()
    }

    pub(super) fn number_method(&mut self, method: NumberMethod, call: &MethodCall) -> Flow {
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
            _ => this.compare(Comparison::LessEqual, ty, low, high),
        };
        self.check("`clamp` needs min <= max", is_ordered);
        if let Some(int) = ty.int() {
            return int.ty().clamp(&mut self.b, value, low, high);
        }
        // In this order, a zero at either end keeps its own sign.
        let raised = self.b.op(ScalarOp::RawMax, &[low, value]);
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
            let shifted = self.b.fold_with(ScalarOp::UShr, value, shift);
            Int::new(int.bits.max(32), false).ty().cast(&mut self.b, shifted, Int::U8.ty())
        };
        (0..i128::from(int.bits)).step_by(8).map(byte).collect()
    }

    /// The integer with these bytes, least significant first.
    pub(super) fn assemble(&mut self, int: Int, bytes: &[Value]) -> Value {
        let ty = LeafKind::Int(int).ir_type();
        let mut whole = self.b.constant(ty, 0);
        for (position, &byte) in bytes.iter().enumerate() {
            let byte = self.b.resize(byte, ty.scalar, false);
            let shifted = self.b.fold_with(ScalarOp::Shl, byte, 8 * position as i128);
            whole = self.b.fold(ScalarOp::Or, whole, shifted);
        }
        if int.signed { int.ty().wrap(&mut self.b, whole) } else { whole }
    }

    pub(super) fn join_bytes(&mut self, big_endian: bool, call: &MethodCall) -> Flow {
        let mut bytes =
            call.args[0].chunks(1).map(|byte| self.scalar(byte)).collect::<Result<Vec<_>, _>>()?;
        if big_endian {
            bytes.reverse();
        }
        let whole = self.assemble(call.result.int().unwrap_or(Int::U32), &bytes);
        Ok(val([if call.result.is_float() { self.b.bitcast(Scalar::F32, whole) } else { whole }]))
    }

    pub(super) fn convert(&mut self, call: &MethodCall) -> Flow {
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

    pub(super) fn try_convert(&mut self, call: &MethodCall) -> Flow {
        let (Head::Int(from), Head::Int(to)) = (call.ty().head(), call.result.inner().head())
        else {
            return self
                .refuse("in a kernel `try_from` converts only integers, and a slice to an array; build the value by hand");
        };
        let value = self.scalar(&call.args[0])?;
        let mut fits = self.b.bool(true);
        let ends = [(Comparison::GreaterEqual, to.min()), (Comparison::LessEqual, to.max())];
        for (how, end) in ends.into_iter().filter(|(_, end)| from.min() < *end && *end < from.max())
        {
            let end = self.b.like(value, end);
            let within = self.compare(how, call.ty(), value, end);
            fits = self.b.fold(ScalarOp::And, fits, within);
        }
        Ok(val([fits, from.ty().cast(&mut self.b, value, to.ty())]))
    }
}
