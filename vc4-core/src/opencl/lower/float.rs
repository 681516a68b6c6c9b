//! The common, geometric and relational built-ins (OpenCL 1.2, sections 6.12.4 to 6.12.6).

use super::Lowerer;
use crate::builtins::Folding;
use crate::ir::ScalarOp::*;
use crate::ir::{self, Math, Value};
use crate::opencl::builtin::{Common, Geometric, Relational};
use crate::opencl::operator::{Comparison, Operator};
use crate::opencl::types::{Number, Scalar};

/// The bits of a float's exponent, which are also those of infinity.
const EXPONENT: i64 = 0x7f80_0000;
const SMALLEST_NORMAL: i64 = 0x0080_0000;
const QUIET_NAN: i64 = 0x7fc0_0000;
const MAGNITUDE: i64 = 0x7fff_ffff;

impl Lowerer<'_> {
    fn float_like(&mut self, model: Value, value: f32) -> Value {
        self.builder.like(model, value.to_bits().into())
    }

    pub(super) fn math(&mut self, function: Math, arguments: &[Value]) -> Value {
        match function {
            Math::Sqrt if self.options.exact_divide_and_sqrt => self.builder.op(FSqrt, arguments),
            _ => self.builder.math(function, arguments),
        }
    }

    pub(super) fn common(
        &mut self,
        function: Common,
        scalar: Scalar,
        arguments: &[Value],
    ) -> Value {
        let [a, b, c] = [0, 1, 2].map(|i| arguments[i % arguments.len()]);
        match function {
            Common::Min if scalar.is_integer() => {
                scalar.integer_type().minimum(&mut self.builder, a, b)
            }
            Common::Max if scalar.is_integer() => {
                scalar.integer_type().maximum(&mut self.builder, a, b)
            }
            Common::Clamp if scalar.is_integer() => {
                scalar.integer_type().clamp(&mut self.builder, a, b, c)
            }
            // Unlike `fmin` and `fmax`, these are undefined for NaN.
            Common::Min => self.builder.op(RawMin, arguments),
            Common::Max => self.builder.op(RawMax, arguments),
            Common::Fmin => self.builder.op(FMin, arguments),
            Common::Fmax => self.builder.op(FMax, arguments),
            Common::Clamp => {
                let raised = self.builder.op(FMax, &[a, b]);
                self.builder.op(FMin, &[raised, c])
            }
            Common::Fabs => self.builder.op(FAbs, arguments),
            Common::Mad => {
                let product = self.builder.fmul(a, b);
                self.builder.fadd(product, c)
            }
            Common::Mix => {
                let distance = self.builder.fsub(b, a);
                self.common(Common::Mad, scalar, &[distance, c, a])
            }
            Common::Step => {
                let (is_below, zero, one) = (
                    self.builder.op(FLt, &[b, a]),
                    self.builder.like(a, 0),
                    self.float_like(a, 1.0),
                );
                self.builder.select(is_below, zero, one)
            }
            Common::Smoothstep => self.smoothstep(a, b, c),
            Common::Sign => {
                let [zero, one, minus_one] =
                    [0.0, 1.0, -1.0].map(|value| self.float_like(a, value));
                let choices =
                    [(FEq, [a, zero], a), (FLt, [zero, a], one), (FLt, [a, zero], minus_one)];
                choices.into_iter().fold(zero, |sign, (test, operands, choice)| {
                    let holds = self.builder.op(test, &operands);
                    self.builder.select(holds, choice, sign)
                })
            }
            Common::Nan => {
                let bits = self.builder.op_with(Or, a, QUIET_NAN);
                self.builder.bitcast(ir::Scalar::F32, bits)
            }
        }
    }

    fn smoothstep(&mut self, low: Value, high: Value, x: Value) -> Value {
        let (distance, width) = (self.builder.fsub(x, low), self.builder.fsub(high, low));
        let ratio = self.binary(Operator::Divide, Scalar::Float, distance, width);
        let [zero, one, three] = [0.0, 1.0, 3.0].map(|value| self.float_like(x, value));
        let raised = self.builder.op(RawMax, &[ratio, zero]);
        let t = self.builder.op(RawMin, &[raised, one]);
        let (square, twice) = (self.builder.fmul(t, t), self.builder.fadd(t, t));
        let factor = self.builder.fsub(three, twice);
        self.builder.fmul(square, factor)
    }

    pub(super) fn geometric(&mut self, function: Geometric, arguments: &[Value]) -> Value {
        let (a, b) = (arguments[0], arguments[arguments.len() - 1]);
        let (components, is_relaxed) =
            (self.builder.ty(a).components, self.options.fast_relaxed_math);
        match function {
            Geometric::Dot => self.dot(a, b),
            Geometric::Cross => {
                let (a, b) = (self.components(a), self.components(b));
                let mut cross = vec![self.builder.float(0.0); components.into()];
                for (component, (i, j)) in cross.iter_mut().zip([(1, 2), (2, 0), (0, 1)]) {
                    let (first, second) =
                        (self.builder.fmul(a[i], b[j]), self.builder.fmul(a[j], b[i]));
                    *component = self.builder.fsub(first, second);
                }
                self.builder.collect(&cross)
            }
            Geometric::Distance { is_fast } => {
                let difference = self.builder.fsub(a, b);
                self.geometric(Geometric::Length { is_fast }, &[difference])
            }
            Geometric::Length { .. } if components == 1 => self.builder.op(FAbs, &[a]),
            Geometric::Length { is_fast } if is_fast || is_relaxed => {
                let square = self.dot(a, a);
                self.builder.math(if is_fast { Math::NativeSqrt } else { Math::Sqrt }, &[square])
            }
            Geometric::Length { .. } => {
                let (scaled, scale) = self.scale_near_one(a);
                let square = self.dot(scaled, scaled);
                let root = self.builder.math(Math::Sqrt, &[square]);
                self.builder.fmul(root, scale)
            }
            Geometric::Normalize { is_fast } => {
                let scaled = if is_fast || is_relaxed { a } else { self.scale_near_one(a).0 };
                let square = self.dot(scaled, scaled);
                // Keeps a zero vector zero.
                let square = self.builder.op_with(RawMax, square, SMALLEST_NORMAL);
                let factor = self
                    .builder
                    .math(if is_fast { Math::NativeRsqrt } else { Math::Rsqrt }, &[square]);
                let factor = self.builder.splat(factor, components);
                self.builder.fmul(scaled, factor)
            }
        }
    }

    fn reduce(&mut self, op: ir::ScalarOp, vector: Value) -> Value {
        let components = self.components(vector);
        components[1..]
            .iter()
            .fold(components[0], |total, &component| self.builder.op(op, &[total, component]))
    }

    fn dot(&mut self, a: Value, b: Value) -> Value {
        let products = self.builder.fmul(a, b);
        self.reduce(FAdd, products)
    }

    /// Divides a vector by a power of two, so that its squares neither overflow nor vanish. Also
    /// returns that power.
    fn scale_near_one(&mut self, vector: Value) -> (Value, Value) {
        // A power of two's bits and its reciprocal's add up to this.
        const RECIPROCAL: i32 = 0x7f00_0000;
        let bits = self.builder.bitcast(ir::Scalar::I32, vector);
        let exponents = self.builder.op_with(And, bits, EXPONENT);
        let largest = self.reduce(SMax, exponents);
        let power = self.builder.op_with(SMin, largest, i64::from(RECIPROCAL) - SMALLEST_NORMAL);
        let total = self.builder.int(RECIPROCAL);
        let inverse = self.builder.sub(total, power);
        let [power, inverse] =
            [power, inverse].map(|bits| self.builder.bitcast(ir::Scalar::F32, bits));
        let inverse = self.builder.splat(inverse, self.builder.ty(vector).components);
        (self.builder.fmul(vector, inverse), power)
    }

    /// `numbers` are the types of the first and the last argument.
    pub(super) fn relational(
        &mut self,
        function: Relational,
        numbers: [Number; 2],
        arguments: &[Value],
        result: Number,
    ) -> Value {
        let [a, b, c] = [0, 1, 2].map(|i| arguments[i % arguments.len()]);
        let holds = match function {
            // Tests give a `bool`, which becomes C's truth value below.
            Relational::Compare(how) => self.compare(how, Scalar::Float, a, b),
            Relational::LessGreater => {
                let [less, greater] = [Comparison::Less, Comparison::Greater]
                    .map(|how| self.compare(how, Scalar::Float, a, b));
                self.builder.or(less, greater)
            }
            Relational::Finite => self.test_magnitude(Comparison::Less, a, EXPONENT),
            Relational::Infinite => self.test_magnitude(Comparison::Equal, a, EXPONENT),
            Relational::Nan => self.test_magnitude(Comparison::Greater, a, EXPONENT),
            Relational::Normal => {
                let is_finite = self.test_magnitude(Comparison::Less, a, EXPONENT);
                let is_large = self.test_magnitude(Comparison::GreaterEqual, a, SMALLEST_NORMAL);
                self.builder.and(is_finite, is_large)
            }
            Relational::Ordered => {
                let [a, b] =
                    [a, b].map(|side| self.test_magnitude(Comparison::LessEqual, side, EXPONENT));
                self.builder.and(a, b)
            }
            Relational::Unordered => {
                let [a, b] =
                    [a, b].map(|side| self.test_magnitude(Comparison::Greater, side, EXPONENT));
                self.builder.or(a, b)
            }
            Relational::SignBit => {
                let bits = self.builder.bitcast(ir::Scalar::I32, a);
                self.top_bit(bits, Scalar::Int)
            }
            Relational::Any | Relational::All => {
                let set = self.top_bit(a, numbers[0].scalar);
                self.reduce(if function == Relational::Any { Or } else { And }, set)
            }
            // Selections give a value of their operands' type.
            Relational::BitSelect => {
                let integers = result.with(result.scalar.signed());
                let as_bits = if result.scalar == Scalar::Float { integers } else { result };
                let [a, b, c] = [a, b, c].map(|operand| self.reinterpret(operand, result, as_bits));
                let differing = self.builder.xor(a, b);
                let flipped = self.builder.and(differing, c);
                let mixed = self.builder.xor(a, flipped);
                return self.reinterpret(mixed, as_bits, result);
            }
            Relational::Select => {
                let takes_second = if result.components == 1 {
                    self.is_nonzero(c)
                } else {
                    self.top_bit(c, numbers[1].scalar)
                };
                return self.builder.select(takes_second, b, a);
            }
        };
        self.truth(holds, result)
    }

    fn test_magnitude(&mut self, how: Comparison, float: Value, bound: i64) -> Value {
        let bits = self.builder.bitcast(ir::Scalar::I32, float);
        let (magnitude, bound) =
            (self.builder.op_with(And, bits, MAGNITUDE), self.builder.like(bits, bound.into()));
        self.compare(how, Scalar::Int, magnitude, bound)
    }

    fn top_bit(&mut self, value: Value, scalar: Scalar) -> Value {
        match self.undo_truth(value) {
            Some(holds) if self.builder.ty(value).is_vector() => holds,
            _ => {
                let signed = self.convert_components(value, scalar, scalar.signed(), None);
                self.builder.op_with(SLt, signed, 0)
            }
        }
    }
}
