//! The math library. `docs/math.md` has each function's error and cost.
//!
//! Everything here is written for floats that round toward zero and never become NaN by themselves.
//! So adding a large constant floors a number, errors lean one way, and NaN has to be put in by hand.
//! Of two infinities in a sum the second wins, which several formulas use in place of a test.

mod algebraic;
mod coefficients;
mod division;
mod exact;
mod exponential;
mod gamma;
mod inverse;
mod logarithm;
mod native;
mod parts;
mod power;
mod remainder;
mod rounding;
mod trigonometric;
mod wide;

use std::f64::consts::PI;

use super::emit::{Bool, Float, Int, Ranged, two_to};
use crate::ir::Math;
pub use algebraic::sqrt;
pub use division::divide;
use exponential::Base;
use inverse::AngleUnit;
pub use parts::Rounding;

/// Appends the expansion of a function of scalars.
pub fn emit<'a>(function: Math, args: &[Ranged<'a>]) -> Ranged<'a> {
    use Math::*;
    let [x, y, z]: [Float; 3] = std::array::from_fn(|k| args[k.min(args.len() - 1)].into());
    let n: Int = (*y).into();
    let function = if x.emitter.is_relaxed { native::stand_in(function) } else { function };
    match function {
        Acos => *inverse::acos(x, AngleUnit::Radians),
        Acosh => *logarithm::acosh(x),
        Acospi => *inverse::acos(x, AngleUnit::HalfTurns),
        Asin => *inverse::asin(x, AngleUnit::Radians),
        Asinh => *logarithm::asinh(x),
        Asinpi => *inverse::asin(x, AngleUnit::HalfTurns),
        Atan => *inverse::atan(x, AngleUnit::Radians),
        Atan2 => *inverse::atan2(x, y, AngleUnit::Radians),
        Atan2pi => *inverse::atan2(x, y, AngleUnit::HalfTurns),
        Atanh => *logarithm::atanh(x),
        Atanpi => *inverse::atan(x, AngleUnit::HalfTurns),
        Cbrt => *algebraic::cbrt(x),
        Ceil => *rounding::ceil(x),
        Copysign => *x.abs().flipped_by(y.sign()),
        Cos => *trigonometric::cos(x),
        Cosh => *exponential::cosh(x),
        Cospi => *trigonometric::cospi(x),
        Degrees => *wide::nearest_product(x, 180.0 / PI),
        Divide => *divide(x, y),
        Erf => *gamma::erf(x),
        Erfc => *gamma::erfc(x),
        Exp => *exponential::exp(x, Base::E).or_nan(x),
        Exp10 => *exponential::exp(x, Base::Ten).or_nan(x),
        Exp2 => *exponential::exp(x, Base::Two).or_nan(x),
        Expm1 => *exponential::expm1(x),
        Fdim => *x.above(y).select(x - y, 0.0).or_nan(x).or_nan(y),
        Floor => *rounding::floor(x),
        Fma => *algebraic::fma(x, y, z, false),
        Fmod => *remainder::fmod(x, y),
        Fract => *rounding::fract(x),
        FrexpExponent => *parts::frexp(x).1,
        FrexpMantissa => *parts::frexp(x).0,
        FromHalf => *parts::from_half(n),
        Hypot => *algebraic::hypot(x, y),
        Ilogb => *parts::ilogb(x),
        Ldexp => *parts::ldexp(x, n).or_nan(x),
        Lgamma => *gamma::lgamma(x),
        LgammaSign => *gamma::sign(x),
        Log => *logarithm::log(x, Base::E),
        Log10 => *logarithm::log(x, Base::Ten),
        Log1p => *logarithm::log1p(x),
        Log2 => *logarithm::log(x, Base::Two),
        Logb => *parts::logb(x),
        Maxmag => *parts::by_magnitude(true, x, y),
        Minmag => *parts::by_magnitude(false, x, y),
        Modf => *rounding::modf(x),
        NativeCos => *native::cos(x),
        NativeDivide => *(x * native::reciprocal(y)),
        NativeExp => *(x * Base::E.log2() as f32).sfu_exp2(),
        NativeExp10 => *(x * Base::Ten.log2() as f32).sfu_exp2(),
        NativeExp2 => *x.sfu_exp2(),
        NativeLog => *(x.sfu_log2() * Base::E.log2().recip() as f32),
        NativeLog10 => *(x.sfu_log2() * Base::Ten.log2().recip() as f32),
        NativeLog2 => *x.sfu_log2(),
        NativePowr => *native::powr(x, y),
        NativeRecip => *native::reciprocal(x),
        NativeRsqrt => *x.sfu_rsqrt(),
        NativeSin => *native::sin(x),
        NativeSqrt => *(x * x.sfu_rsqrt()),
        NativeTan => *(native::sin(x) * native::cos(x).sfu_recip()),
        Nextafter => *parts::nextafter(x, y),
        Pow => *power::pow(x, y),
        Pown => *power::pown(x, n),
        Powr => *power::powr(x, y),
        Radians => *wide::nearest_product(x, PI / 180.0),
        Remainder => *remainder::remquo(x, y).0,
        RemquoQuotient => *remainder::remquo(x, y).1,
        Rint => *rounding::rint(x),
        Rootn => *power::rootn(x, n),
        Round => *rounding::round(x),
        // The CPU computes it, once for the launch.
        Rsqrt if x.is_known() => *exact::rsqrt(x),
        Rsqrt => *algebraic::rsqrt(x),
        Sin => *trigonometric::sin(x),
        Sinh => *exponential::sinh(x),
        Sinpi => *trigonometric::sinpi(x),
        Sqrt => *sqrt(x),
        Tan => *trigonometric::tan(x),
        Tanh => *exponential::tanh(x),
        Tanpi => *trigonometric::tanpi(x),
        Tgamma => *gamma::tgamma(x),
        ToHalfDown => *parts::to_half(x, Rounding::Down),
        ToHalfNearest => *parts::to_half(x, Rounding::Nearest),
        ToHalfTowardZero => *parts::to_half(x, Rounding::TowardZero),
        ToHalfUp => *parts::to_half(x, Rounding::Up),
        Trunc => *rounding::trunc(x),
        ExactCbrt => *exact::cbrt(x),
        ExactFma => *algebraic::fma(x, y, z, true),
        ExactHypot => *exact::hypot(x, y),
        ExactLog10 => *exact::log10(x),
        ExactLog2 => *exact::log2(x),
        ExactPow => *exact::pow(x, y),
        ExactPown => *exact::pown(x, n),
        ExactRsqrt => *exact::rsqrt(x),
    }
}

/// A polynomial of at least two coefficients, constant term first.
///
/// A long one is two interleaved chains, in `x^2`, so that each sum can issue beside a product. Its
/// first term is still added last, which keeps the error that of Horner's rule.
fn polynomial<'a>(x: Float<'a>, coefficients: &[f32]) -> Float<'a> {
    let horner = |x: Float<'a>, coefficients: &mut dyn DoubleEndedIterator<Item = &f32>| {
        let highest = x.with(coefficients.next_back().copied().unwrap_or_default());
        coefficients.rev().fold(highest, |sum, &coefficient| sum * x + coefficient)
    };
    if coefficients.len() < 6 {
        return horner(x, &mut coefficients.iter());
    }
    let square = x * x;
    let [odd, even] =
        [1, 2].map(|first| horner(square, &mut coefficients[first..].iter().step_by(2)));
    (odd * x + even * square) + coefficients[0]
}

/// An integer below 2^22 in size, as a float and in the low bits of a word.
#[derive(Clone, Copy)]
struct SmallInteger<'a> {
    float: Float<'a>,
    /// Only its low 22 bits are the integer's.
    low_bits: Int<'a>,
}

impl<'a> SmallInteger<'a> {
    /// An infinity stays one, with no low bits.
    fn floor(x: Float<'a>) -> Self {
        // Floats of this size are integers, and the sum is positive, so it rounds down.
        const SHIFTER: f32 = 1.5 * two_to(23);
        let shifted = x + SHIFTER;
        Self { float: shifted - SHIFTER, low_bits: shifted.bits() }
    }

    fn nearest(x: Float<'a>) -> Self {
        Self::floor(x + 0.5)
    }

    /// What, added to a float's bits, multiplies it by `2^self`.
    fn in_exponent(self) -> Int<'a> {
        self.low_bits << 23
    }

    /// The sign bit, if it is odd.
    fn parity(self) -> Int<'a> {
        self.low_bits << 31
    }
}

/// This result, or NaN where the argument is outside the function's domain.
fn nan_where<'a>(result: Float<'a>, is_invalid: Bool<'a>) -> Float<'a> {
    if result.emitter.is_relaxed { result } else { result.unless(is_invalid, f32::NAN) }
}
