//! What each library function should give, in `f64`, and how closely.

use std::f64::consts::PI;

use half::f16;
use vc4_core::ir::Math::{self, *};

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    /// The nearest float or the one toward zero, with the right sign even for zero.
    Exact,
    /// Units in the last place.
    Ulp(f64),
    /// Units in the last place of the result or of 1, whichever is larger.
    UlpOfOne(f64),
    /// Like `UlpOfOne`, for positive arguments from 1/64 to 8.
    Native(f64),
}

/// OpenCL 1.2's embedded profile, table 10.2. It sets none for `lgamma` and the `native_` functions.
pub fn limit(function: Math) -> Limit {
    match function {
        ExactHypot | ExactLog10 | ExactLog2 => Limit::Ulp(1.0),
        ExactCbrt => limit(Cbrt),
        ExactPow => limit(Pow),
        ExactFma | ExactPown | ExactRsqrt => Limit::Ulp(0.0),
        Degrees | Radians => Limit::Ulp(2.0),
        Divide => Limit::Ulp(3.0),
        Acos | Acosh | Asin | Asinh | Cbrt | Cos | Cosh | Cospi | Exp | Exp10 | Exp2 | Expm1
        | Hypot | Log | Log10 | Log1p | Log2 | Rsqrt | Sin | Sinh | Sinpi | Sqrt => Limit::Ulp(4.0),
        Acospi | Asinpi | Atan | Atanh | Atanpi | Tan | Tanh => Limit::Ulp(5.0),
        Atan2 | Atan2pi | Tanpi => Limit::Ulp(6.0),
        Erf | Erfc | Pow | Pown | Powr | Rootn | Tgamma => Limit::Ulp(16.0),
        Lgamma => Limit::UlpOfOne(64.0),
        NativePowr => Limit::Native(16384.0),
        _ if function.name().starts_with("native") => Limit::Native(4096.0),
        _ => Limit::Exact,
    }
}

/// An integer operand or result is given as its value.
pub fn reference(function: Math, [x, y, z]: [f64; 3]) -> f64 {
    let has_exponent = x.is_finite() && x != 0.0;
    match function {
        Acos => x.acos(),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Acospi => x.acos() / PI,
        Asin => x.asin(),
        Asinh => libm::asinh(x),
        Asinpi => x.asin() / PI,
        Atan => x.atan(),
        Atan2 => x.atan2(y),
        Atan2pi => x.atan2(y) / PI,
        Atanh => libm::atanh(x),
        Atanpi => x.atan() / PI,
        Cbrt | ExactCbrt => x.cbrt(),
        Ceil => x.ceil(),
        Copysign => x.copysign(y),
        Cos | NativeCos => x.cos(),
        Cosh => x.cosh(),
        Cospi => sinpi(0.5 - x.abs() % 2.0),
        Degrees => x.to_degrees(),
        Divide | NativeDivide => x / y,
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Exp | NativeExp => x.exp(),
        Exp10 | NativeExp10 => libm::exp10(x),
        Exp2 | NativeExp2 => x.exp2(),
        Expm1 => x.exp_m1(),
        Fdim if x > y => sum(x, -y),
        Fdim => libm::fdim(x, y),
        Floor => x.floor(),
        Fma => sum(x * y, z),
        Fmod => x % y,
        Fract if x.is_infinite() => 0.0,
        Fract if x.is_nan() => x,
        Fract => (x - x.floor()).min(1f32.next_down().into()),
        FrexpExponent if has_exponent => libm::frexp(x).1.into(),
        FrexpExponent => 0.0,
        FrexpMantissa => libm::frexp(x).0,
        FromHalf => f16::from_bits(x as i64 as u16).into(),
        Hypot | ExactHypot => x.hypot(y),
        Ilogb if x.is_nan() => i32::MAX.into(),
        Ilogb => libm::ilogb(x).into(),
        Ldexp => libm::ldexp(x, y.clamp(-500.0, 500.0) as i32),
        Lgamma => libm::lgamma(x),
        LgammaSign if x.is_nan() || x < 0.0 && x == x.floor() => 0.0,
        LgammaSign => libm::lgamma_r(x).1.into(),
        Log | NativeLog => x.ln(),
        Log10 | NativeLog10 | ExactLog10 => x.log10(),
        Log1p => x.ln_1p(),
        Log2 | NativeLog2 | ExactLog2 => x.log2(),
        Logb => x.abs().log2().floor(),
        Maxmag | Minmag if x.abs() < y.abs() => [x, y][usize::from(function == Maxmag)],
        Maxmag | Minmag if x.abs() > y.abs() => [y, x][usize::from(function == Maxmag)],
        Maxmag => x.max(y),
        Minmag => x.min(y),
        Modf => libm::modf(x).0,
        NativeRecip => x.recip(),
        Nextafter => libm::nextafterf(x as f32, y as f32).into(),
        Pow | Pown | NativePowr | ExactPow => x.powf(y),
        Powr if x < 0.0 => f64::NAN,
        Powr => (y * x.ln()).exp(),
        Radians => x.to_radians(),
        Remainder => libm::remainder(x, y),
        RemquoQuotient if (x % y).is_nan() => 0.0,
        RemquoQuotient => (libm::remquo(x, y).1 % 128).into(),
        Rint => x.round_ties_even(),
        Rootn if y == 0.0 || x < 0.0 && y % 2.0 == 0.0 => f64::NAN,
        Rootn => x.abs().powf(y.recip()).copysign(if y % 2.0 == 0.0 { 1.0 } else { x }),
        Round => x.round(),
        // The QPU has one zero to divide by.
        Rsqrt | NativeRsqrt => (x + 0.0).sqrt().recip(),
        Sin | NativeSin => x.sin(),
        Sinh => x.sinh(),
        Sinpi => sinpi(x),
        Sqrt | NativeSqrt => x.sqrt(),
        Tan | NativeTan => x.tan(),
        Tanh => x.tanh(),
        Tanpi => sinpi(x) / (reference(Cospi, [x; 3]) + 0.0),
        Tgamma => libm::tgamma(x),
        ToHalfDown => to_half(x, |half| half > x),
        ToHalfNearest => to_half(x, |_| false),
        ToHalfTowardZero => to_half(x, |half| half.abs() > x.abs()),
        ToHalfUp => to_half(x, |half| half < x),
        Trunc => x.trunc(),
        ExactFma => (x as f32).mul_add(y as f32, z as f32).into(),
        ExactRsqrt => (x as f32).sqrt().recip().into(),
        ExactPown => powi(x as f32, y as i32).into(),
    }
}

/// The host's, but for a reciprocal of a denormal, which the QPU takes for zero.
fn powi(x: f32, n: i32) -> f32 {
    let is_flushed = n < 0 && x.abs() != 0.5 && x.powi(n.saturating_neg()).is_subnormal();
    if is_flushed { f32::INFINITY.copysign(x.powi(n)) } else { x.powi(n) }
}

fn sinpi(x: f64) -> f64 {
    let whole = x.round();
    ((x - whole) * PI).sin() * if whole % 2.0 == 0.0 { 1.0 } else { -1.0 }
}

/// Rounded toward zero, so that rounding it toward zero again is right.
fn sum(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let kept = sum - a;
    let lost = (a - (sum - kept)) + (b - kept);
    f64::from_bits(sum.to_bits() - u64::from(lost * sum < 0.0))
}

/// The bits of the nearest half, or of its neighbour toward `x` if it `is_wrong`.
fn to_half(x: f64, is_wrong: impl Fn(f64) -> bool) -> f64 {
    let nearest = f16::from_f32(x as f32);
    let bits = f64::from(nearest.to_bits());
    match f64::from(nearest) {
        _ if x.is_nan() => (nearest.to_bits() & 0xfe00).into(),
        half if is_wrong(half) => bits + (x.abs() - half.abs()).signum(),
        _ => bits,
    }
}
