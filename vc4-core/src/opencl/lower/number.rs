//! Arithmetic, comparisons and conversions of scalars and vectors that are already values.

use super::{Lowerer, ir_scalar, ir_type, number_of};
use crate::ir::{self, Math, Op, ScalarOp, Value};
use crate::opencl::builtin::Rounding;
use crate::opencl::operator::{Binary, Comparison};
use crate::opencl::types::{Number, Scalar, Type};

/// The first operation for signed integers, the second for unsigned ones.
pub fn by_sign(scalar: Scalar, signed: ScalarOp, unsigned: ScalarOp) -> ScalarOp {
    if scalar.is_signed() { signed } else { unsigned }
}

impl Lowerer<'_> {
    pub(super) fn lanes(&mut self, vector: Value) -> Vec<Value> {
        (0..self.builder.ty(vector).components)
            .map(|lane| self.builder.extract(vector, lane))
            .collect()
    }

    /// A constant of another value's type.
    pub(super) fn like(&mut self, model: Value, bits: i64) -> Value {
        self.builder.constant(self.builder.ty(model), bits as u64)
    }

    /// The candidate that the low bits of `index` number.
    pub(super) fn choose(&mut self, mut candidates: Vec<Value>, index: Value) -> Value {
        let mut bit = 1;
        while candidates.len() > 1 {
            let masked = self.builder.op_with(ScalarOp::And, index, bit);
            let is_odd = self.is_nonzero(masked);
            let pick = |pair: &[Value]| self.builder.select(is_odd, pair[pair.len() - 1], pair[0]);
            candidates = candidates.chunks(2).map(pick).collect();
            bit *= 2;
        }
        candidates[0]
    }

    /// Brings an `i32` back into the range of a narrow type.
    pub(super) fn wrap(&mut self, value: Value, scalar: Scalar) -> Value {
        match scalar.bits() {
            32.. => value,
            bits if scalar.is_signed() => {
                let raised = self.builder.op_with(ScalarOp::Shl, value, (32 - bits).into());
                self.builder.op_with(ScalarOp::SShr, raised, (32 - bits).into())
            }
            bits => self.builder.op_with(ScalarOp::And, value, (1 << bits) - 1),
        }
    }

    /// A `bool` as C has it: 1 for a scalar, all ones in a vector.
    pub(super) fn truth(&mut self, holds: Value, number: Number) -> Value {
        let ty = ir_type(Type::Number(number));
        let [yes, no] = [if number.lanes == 1 { 1 } else { u64::MAX }, 0]
            .map(|bits| self.builder.constant(ty, bits));
        self.builder.select(holds, yes, no)
    }

    /// The `bool` that `truth` made this value from, if it did.
    pub(super) fn undo_truth(&self, value: Value) -> Option<Value> {
        let function = &self.builder.function;
        let (data, ty) = (&function[value], function.ty(value));
        let &[holds, yes, no] = &data.args[..] else { return None };
        let true_bits = if ty.is_vector() { ty.scalar.mask() } else { 1 };
        let is_truth = data.op == Op::Scalar(ScalarOp::Select)
            && ty.scalar != ir::Scalar::F32
            && function.ty(holds).components == ty.components
            && (function.constant(yes), function.constant(no)) == (Some(true_bits), Some(0));
        is_truth.then_some(holds)
    }

    pub(super) fn is_nonzero(&mut self, value: Value) -> Value {
        let (ty, zero) = (self.builder.ty(value), self.like(value, 0));
        let is_zero = match (ty.scalar, self.builder.function.constant(value)) {
            (ir::Scalar::F32, _) => self.builder.op(ScalarOp::FEq, &[value, zero]),
            (_, Some(bits)) => {
                return self.builder.constant(ty.with_scalar(ir::Scalar::Bool), (bits != 0).into());
            }
            (ir::Scalar::Ptr, _) => {
                self.builder.inst(Op::PointerEq, ir::Type::BOOL, &[value, zero])
            }
            _ => {
                return self
                    .undo_truth(value)
                    .unwrap_or_else(|| self.builder.op(ScalarOp::Ne, &[value, zero]));
            }
        };
        self.builder.not(is_zero)
    }

    pub(super) fn compare(&mut self, how: Comparison, scalar: Scalar, a: Value, b: Value) -> Value {
        use ScalarOp::*;
        let [equal, less, less_equal] = match scalar {
            Scalar::Float => [FEq, FLt, FLe],
            // Narrow unsigned values are never negative, and signed comparisons are the cheaper.
            Scalar::UInt | Scalar::ULong => [Eq, ULt, ULe],
            _ => [Eq, SLt, SLe],
        };
        let tested = self.undo_truth(a).filter(|_| self.builder.function.constant(b) == Some(0));
        match (how, tested) {
            (Comparison::Equal, Some(holds)) => self.builder.not(holds),
            (Comparison::NotEqual, Some(holds)) => holds,
            (Comparison::Equal, _) => self.builder.op(equal, &[a, b]),
            (Comparison::NotEqual, _) if scalar == Scalar::Float => {
                let are_equal = self.builder.op(equal, &[a, b]);
                self.builder.not(are_equal)
            }
            (Comparison::NotEqual, _) => self.builder.op(Ne, &[a, b]),
            (Comparison::Less, _) => self.builder.op(less, &[a, b]),
            (Comparison::LessEqual, _) => self.builder.op(less_equal, &[a, b]),
            (Comparison::Greater, _) => self.builder.op(less, &[b, a]),
            (Comparison::GreaterEqual, _) => self.builder.op(less_equal, &[b, a]),
        }
    }

    pub(super) fn negate(&mut self, value: Value, scalar: Scalar) -> Value {
        if scalar == Scalar::Float {
            return self.builder.op(ScalarOp::FNeg, &[value]);
        }
        let zero = self.like(value, 0);
        self.binary(Binary::Subtract, scalar, zero, value)
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        scalar: Scalar,
        a: Value,
        mut b: Value,
    ) -> Value {
        use ScalarOp::*;
        let op = match (operator, scalar) {
            (Binary::Add, Scalar::Float) => FAdd,
            (Binary::Subtract, Scalar::Float) => FSub,
            (Binary::Multiply, Scalar::Float) => FMul,
            (_, Scalar::Float) if self.options.exact_divide_and_sqrt => FDiv,
            (_, Scalar::Float) => return self.builder.math(Math::Divide, &[a, b]),
            (Binary::Add, _) => Add,
            (Binary::Subtract, _) => Sub,
            (Binary::Multiply, _) => Mul,
            (Binary::Divide, _) => by_sign(scalar, SDiv, UDiv),
            (Binary::Remainder, _) => by_sign(scalar, SRem, URem),
            (Binary::ShiftLeft, _) => Shl,
            (Binary::ShiftRight, _) => by_sign(scalar, SShr, UShr),
            (Binary::And, _) => And,
            (Binary::Or, _) => Or,
            (Binary::Xor, _) => Xor,
        };
        if matches!(op, Shl | SShr | UShr) && scalar.bits() < 32 {
            b = self.builder.op_with(And, b, (scalar.bits() - 1).into());
        }
        let result = self.builder.op(op, &[a, b]);
        if matches!(op, And | Or | Xor | SShr | UShr) { result } else { self.wrap(result, scalar) }
    }

    /// Any conversion that C's casts make.
    pub(super) fn convert(&mut self, value: Value, from: Type, to: Type) -> Value {
        let (source, target) = (number_of(from), number_of(to));
        match (from, to) {
            _ if from == to => value,
            (_, Type::Void | Type::Event) => self.nothing(),
            (Type::Pointer(_), Type::Pointer(_)) => value,
            _ if target.scalar == Scalar::Bool => {
                let holds = self.is_nonzero(value);
                self.truth(holds, target)
            }
            (Type::Pointer(_), _) => {
                let address = self.builder.inst(Op::PointerToInt, ir::Type::I32, &[value]);
                self.convert(address, Type::SIZE_T, to)
            }
            (_, Type::Pointer(_)) => {
                let address = self.convert(value, from, Type::SIZE_T);
                self.builder.inst(Op::IntToPointer, ir::Type::PTR, &[address])
            }
            _ => {
                let converted = self.convert_lanes(value, source.scalar, target.scalar, None);
                if source.lanes == target.lanes {
                    converted
                } else {
                    self.builder.splat(converted, target.lanes)
                }
            }
        }
    }

    /// With no rounding given, it is toward zero, the QPU's own mode.
    pub(super) fn convert_lanes(
        &mut self,
        value: Value,
        from: Scalar,
        to: Scalar,
        rounding: Option<Rounding>,
    ) -> Value {
        use ScalarOp::*;
        let op = match (from, to) {
            _ if from == to => return value,
            (_, Scalar::Float) if from.bits() < 32 => SToFTowardZero,
            (_, Scalar::Float) => match rounding.unwrap_or(Rounding::TowardZero) {
                Rounding::TowardZero => by_sign(from, SToFTowardZero, UToFTowardZero),
                Rounding::Nearest => by_sign(from, SToFNearest, UToFNearest),
                Rounding::Up => by_sign(from, SToFUp, UToFUp),
                Rounding::Down => by_sign(from, SToFDown, UToFDown),
            },
            (Scalar::Float, Scalar::Long) => FToSSaturating,
            (Scalar::Float, Scalar::UInt | Scalar::ULong) => FToUSaturating,
            (Scalar::Float, _) => FToS,
            _ => match (from.bits(), to.bits()) {
                (..64, 64) => by_sign(from, SignExtend, ZeroExtend),
                (64, ..64) => Truncate,
                _ if to.range().0 <= from.range().0 && from.range().1 <= to.range().1 => {
                    return value;
                }
                _ => return self.wrap(value, to),
            },
        };
        let value = if from == Scalar::Float { self.round(value, rounding) } else { value };
        let converted = self.builder.convert(op, ir_scalar(to), value);
        self.wrap(converted, to)
    }

    fn round(&mut self, value: Value, rounding: Option<Rounding>) -> Value {
        match rounding {
            None | Some(Rounding::TowardZero) => value,
            Some(Rounding::Nearest) => self.builder.math(Math::Rint, &[value]),
            Some(Rounding::Up) => self.builder.math(Math::Ceil, &[value]),
            Some(Rounding::Down) => self.builder.math(Math::Floor, &[value]),
        }
    }

    /// `convert_..._sat`, to an integer type.
    pub(super) fn saturate(
        &mut self,
        value: Value,
        from: Scalar,
        to: Scalar,
        rounding: Option<Rounding>,
    ) -> Value {
        use ScalarOp::*;
        let (least, greatest) = to.range();
        if from == Scalar::Float {
            let value = self.round(value, rounding);
            return match to {
                Scalar::UChar | Scalar::UShort => {
                    let positive = self.builder.op_with(FMax, value, 0);
                    let inside =
                        self.builder.op_with(RawMin, positive, (greatest as f32).to_bits().into());
                    self.builder.convert(FToS, ir::Scalar::I32, inside)
                }
                Scalar::Char | Scalar::Short => {
                    let wide = self.builder.convert(FToSSaturating, ir::Scalar::I32, value);
                    self.saturate(wide, Scalar::Int, to, None)
                }
                _ => self.builder.convert(
                    by_sign(to, FToSSaturating, FToUSaturating),
                    ir_scalar(to),
                    value,
                ),
            };
        }
        let mut value = value;
        if from.range().0 < least {
            value = self.builder.op_with(SMax, value, least as i64);
        }
        if from.range().1 > greatest {
            value =
                self.builder.op_with(by_sign(from.promoted(), SMin, UMin), value, greatest as i64);
        }
        // It is in range now, so it needs no wrapping.
        self.convert_lanes(value, from.promoted(), to.promoted(), None)
    }

    /// `as_type`, between types of one size.
    pub(super) fn reinterpret(&mut self, value: Value, from: Number, to: Number) -> Value {
        if from.lanes != to.lanes {
            let lanes = self.lanes(value);
            let words = self.pack_words(&lanes, from.scalar);
            self.unpack_words(&words, to)
        } else if from.scalar.bits() == 32 {
            self.builder.bitcast(ir_scalar(to.scalar), value)
        } else {
            self.convert_lanes(value, from.scalar, to.scalar, None)
        }
    }

    /// The words that these scalars fill when they lie side by side in memory.
    pub(super) fn pack_words(&mut self, scalars: &[Value], scalar: Scalar) -> Vec<Value> {
        let mut words: Vec<Value> = Vec::new();
        for (&value, bit) in scalars.iter().zip((0..).step_by(scalar.bits() as usize)) {
            if scalar.bits() == 64 {
                let halves = self.builder.inst(
                    ScalarOp::Bitcast,
                    ir::Type::vector(ir::Scalar::I32, 2),
                    &[value],
                );
                words.extend(self.lanes(halves));
                continue;
            }
            let value = self.builder.bitcast(ir::Scalar::I32, value);
            let value =
                if scalar.is_signed() { self.wrap(value, scalar.unsigned()) } else { value };
            match words.last_mut() {
                Some(word) if bit % 32 != 0 => {
                    let raised = self.builder.op_with(ScalarOp::Shl, value, bit % 32);
                    *word = self.builder.or(*word, raised);
                }
                _ => words.push(value),
            }
        }
        words
    }

    /// The reverse of `pack_words`. Words that are missing, as after three lanes, are zero.
    pub(super) fn unpack_words(&mut self, words: &[Value], number: Number) -> Value {
        let zero = self.builder.int(0);
        let word = |bit: u32| words.get(bit as usize / 32).copied().unwrap_or(zero);
        let lanes =
            (0..u32::from(number.lanes)).map(|lane| lane * number.scalar.bits()).map(|bit| {
                match number.scalar.bits() {
                    64 => {
                        let halves = self.builder.collect(&[word(bit), word(bit + 32)]);
                        self.builder.inst(ScalarOp::Bitcast, ir::Type::I64, &[halves])
                    }
                    32 => self.builder.bitcast(ir_scalar(number.scalar), word(bit)),
                    _ => {
                        let lowered =
                            self.builder.op_with(ScalarOp::UShr, word(bit), (bit % 32).into());
                        self.wrap(lowered, number.scalar)
                    }
                }
            });
        let lanes: Vec<Value> = lanes.collect();
        self.builder.collect(&lanes)
    }
}
