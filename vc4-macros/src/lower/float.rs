//! The methods of `f32`.

use vc4_core::builtins::Folding;
use vc4_core::ir::{Math, Op, Scalar, ScalarOp, Value};

use super::call::MethodCall;
use super::{Flow, Lowerer, val};
use crate::methods::FloatMethod::{self, *};

const INFINITY_BITS: i128 = f32::INFINITY.to_bits() as i128;
const LEAST_NORMAL_BITS: i128 = f32::MIN_POSITIVE.to_bits() as i128;
/// The largest constant exponent for which `powi` multiplies.
const MAX_MULTIPLIED_POWER: u32 = 16;

impl Lowerer<'_, '_> {
    pub(super) fn float_method(&mut self, method: FloatMethod, call: &MethodCall) -> Flow {
        let args = self.scalars(call)?;
        let (x, y) = (args[0], args[args.len() - 1]);
        if let Some(function) = library_function(method) {
            return Ok(val([self.b.math(function, &args)]));
        }
        let one = self.b.float(1.0);
        Ok(val([match method {
            Abs => self.b.op(ScalarOp::FAbs, &[x]),
            Sqrt => self.b.op(ScalarOp::FSqrt, &[x]),
            Recip => self.quotient(one, x),
            Signum => {
                let (is_nan, sign) = (self.is_nan(x), self.b.math(Math::Copysign, &[one, x]));
                let nan = self.b.float(f32::NAN);
                self.b.select(is_nan, nan, sign)
            }
            Fract => {
                let whole = self.b.math(Math::Trunc, &[x]);
                self.b.fsub(x, whole)
            }
            Midpoint => {
                let half = self.b.float(0.5);
                let [x, y] = [x, y].map(|operand| self.b.fmul(operand, half));
                self.b.fadd(x, y)
            }
            DivEuclid | RemEuclid => self.float_euclid(method, x, y),
            Powi => self.powi(x, y),
            Log => {
                let logarithms = [x, y].map(|operand| self.b.math(Math::Log2, &[operand]));
                self.b.op(ScalarOp::FDiv, &logarithms)
            }
            SinCos => {
                return Ok(val([Math::Sin, Math::Cos].map(|each| self.b.math(each, &[x]))));
            }
            _ => self.inspect_bits(method, x),
        }]))
    }

    /// One over a root is a single function, which takes a tenth of the instructions.
    pub(super) fn quotient(&mut self, dividend: Value, divisor: Value) -> Value {
        let function = &self.b.function;
        let is_one = function.constant(dividend) == Some(1f32.to_bits().into());
        match (function[divisor].op, &function[divisor].args[..]) {
            (Op::Scalar(ScalarOp::FSqrt), &[square]) if is_one => {
                self.b.math(Math::Rsqrt, &[square])
            }
            _ => self.b.op(ScalarOp::FDiv, &[dividend, divisor]),
        }
    }

    fn inspect_bits(&mut self, method: FloatMethod, x: Value) -> Value {
        let bits = self.b.bitcast(Scalar::I32, x);
        let magnitude = self.b.fold_with(ScalarOp::And, bits, i32::MAX.into());
        match method {
            IsNan => {
                let infinity = self.b.like(bits, INFINITY_BITS);
                self.b.fold(ScalarOp::SLt, infinity, magnitude)
            }
            IsInfinite => self.b.fold_with(ScalarOp::Eq, magnitude, INFINITY_BITS),
            IsFinite => self.b.fold_with(ScalarOp::SLt, magnitude, INFINITY_BITS),
            IsNormal => {
                let above = self.b.fold_with(ScalarOp::Sub, magnitude, LEAST_NORMAL_BITS);
                self.b.fold_with(ScalarOp::ULt, above, INFINITY_BITS - LEAST_NORMAL_BITS)
            }
            IsSignNegative => self.b.fold_with(ScalarOp::SLt, bits, 0),
            IsSignPositive => self.b.fold(ScalarOp::Eq, bits, magnitude),
            _ => bits,
        }
    }

    /// For methods that pass NaN on. It looks at no bits, and so does not ask for exact arithmetic.
    pub(super) fn is_nan(&mut self, x: Value) -> Value {
        let size = self.b.op(ScalarOp::FAbs, &[x]);
        self.b.op_with(ScalarOp::RawAbove, size, INFINITY_BITS as i64)
    }

    fn float_euclid(&mut self, method: FloatMethod, x: Value, y: Value) -> Value {
        let [zero, one] = [0.0, 1.0].map(|number| self.b.float(number));
        let remainder = self.b.math(Math::Fmod, &[x, y]);
        let is_short = self.b.op(ScalarOp::FLt, &[remainder, zero]);
        let (plain, adjusted) = if method == RemEuclid {
            let size = self.b.op(ScalarOp::FAbs, &[y]);
            (remainder, self.b.fadd(remainder, size))
        } else {
            let quotient = self.b.op(ScalarOp::FDiv, &[x, y]);
            let (whole, sign) =
                (self.b.math(Math::Trunc, &[quotient]), self.b.math(Math::Copysign, &[one, y]));
            (whole, self.b.fsub(whole, sign))
        };
        self.b.select(is_short, adjusted, plain)
    }

    fn powi(&mut self, base: Value, exponent: Value) -> Value {
        let known = self.known(exponent).map(|bits| bits as i32);
        let Some(power) = known.filter(|power| power.unsigned_abs() <= MAX_MULTIPLIED_POWER) else {
            return self.b.math(Math::Pown, &[base, exponent]);
        };
        let (mut product, mut square, mut rest) = (None, base, power.unsigned_abs());
        while rest > 0 {
            if rest & 1 == 1 {
                product = Some(product.map_or(square, |product| self.b.fmul(product, square)));
            }
            (square, rest) = (self.b.fmul(square, square), rest >> 1);
        }
        let one = self.b.float(1.0);
        let product = product.unwrap_or(one);
        if power < 0 { self.b.op(ScalarOp::FDiv, &[one, product]) } else { product }
    }
}

/// The function that has the method's meaning and takes the same arguments.
fn library_function(method: FloatMethod) -> Option<Math> {
    macro_rules! table {
        ($($same:ident)*; $($method:ident => $function:ident,)*) => {
            match method {
                $($same => Some(Math::$same),)*
                $($method => Some(Math::$function),)*
                _ => None,
            }
        };
    }
    table! {
        Copysign Floor Ceil Round Trunc Cbrt Hypot Exp Exp2 Log2 Log10
        Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh;
        RoundTiesEven => Rint,
        MulAdd => Fma,
        Powf => Pow,
        ExpM1 => Expm1,
        Ln => Log,
        Ln1p => Log1p,
        ToDegrees => Degrees,
        ToRadians => Radians,
        FastRecip => NativeRecip,
        FastDiv => NativeDivide,
        FastSqrt => NativeSqrt,
        FastRsqrt => NativeRsqrt,
        FastExp2 => NativeExp2,
        FastLog2 => NativeLog2,
    }
}
