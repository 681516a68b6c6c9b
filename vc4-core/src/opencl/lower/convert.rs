//! Conversions of scalars and vectors that are already values: casts, `convert_` and `as_`.

use super::{Lowerer, ir_scalar, number_of};
use crate::ir::{self, Math, Op, ScalarOp, Value};
use crate::opencl::builtin::Rounding;
use crate::opencl::types::{Number, Scalar, Type};

impl Lowerer<'_> {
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
                let converted = self.convert_components(value, source.scalar, target.scalar, None);
                if source.components == target.components {
                    converted
                } else {
                    self.builder.splat(converted, target.components)
                }
            }
        }
    }

    /// With no rounding given, an integer result is rounded toward zero, and a float as sums are.
    pub(super) fn convert_components(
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
            (_, Scalar::Float) => match rounding.unwrap_or(self.options.rounding()) {
                Rounding::TowardZero => from.integer_type().by_sign(SToFTowardZero, UToFTowardZero),
                Rounding::Nearest => from.integer_type().by_sign(SToFNearest, UToFNearest),
                Rounding::Up => from.integer_type().by_sign(SToFUp, UToFUp),
                Rounding::Down => from.integer_type().by_sign(SToFDown, UToFDown),
            },
            (Scalar::Float, Scalar::Long) => FToSSaturating,
            (Scalar::Float, Scalar::UInt | Scalar::ULong) => FToUSaturating,
            (Scalar::Float, _) => FToS,
            _ => return from.integer_type().cast(&mut self.builder, value, to.integer_type()),
        };
        let value = if from == Scalar::Float { self.round(value, rounding) } else { value };
        let converted = self.builder.convert(op, ir_scalar(to), value);
        to.integer_type().wrap(&mut self.builder, converted)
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
        if from == Scalar::Float {
            let value = self.round(value, rounding);
            return to.integer_type().saturate_float(&mut self.builder, value);
        }
        from.integer_type().cast_saturating(&mut self.builder, value, to.integer_type())
    }

    /// `as_type`, between types of one size.
    pub(super) fn reinterpret(&mut self, value: Value, from: Number, to: Number) -> Value {
        if from.components != to.components {
            let components = self.components(value);
            let words = self.pack_words(&components, from.scalar);
            self.unpack_words(&words, to)
        } else if from.scalar.bits() == 32 {
            self.builder.bitcast(ir_scalar(to.scalar), value)
        } else {
            self.convert_components(value, from.scalar, to.scalar, None)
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
                words.extend(self.components(halves));
                continue;
            }
            let value = self.builder.bitcast(ir::Scalar::I32, value);
            let value = if scalar.is_signed() {
                scalar.unsigned().integer_type().wrap(&mut self.builder, value)
            } else {
                value
            };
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

    /// The reverse of `pack_words`. Words that are missing, as after three components, are zero.
    pub(super) fn unpack_words(&mut self, words: &[Value], number: Number) -> Value {
        let zero = self.builder.int(0);
        let word = |bit: u32| words.get(bit as usize / 32).copied().unwrap_or(zero);
        let components = (0..u32::from(number.components))
            .map(|component| component * number.scalar.bits())
            .map(|bit| match number.scalar.bits() {
                64 => {
                    let halves = self.builder.collect(&[word(bit), word(bit + 32)]);
                    self.builder.inst(ScalarOp::Bitcast, ir::Type::I64, &[halves])
                }
                32 => self.builder.bitcast(ir_scalar(number.scalar), word(bit)),
                _ => {
                    let lowered =
                        self.builder.op_with(ScalarOp::UShr, word(bit), (bit % 32).into());
                    number.scalar.integer_type().wrap(&mut self.builder, lowered)
                }
            });
        let components: Vec<Value> = components.collect();
        self.builder.collect(&components)
    }
}
