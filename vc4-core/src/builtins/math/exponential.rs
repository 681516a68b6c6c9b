//! Exponentials and hyperbolic functions: `b^x = 2^n b^r`, with a polynomial for the small `r`.

use std::f64::consts::{LOG2_10, LOG2_E};

use super::algebraic::reciprocal;
use super::coefficients::{COSH, EXP, EXP2, EXP10, EXPM1, SINH, TANH};
use super::wide::{Wide, split};
use super::{SmallInteger, polynomial};
use crate::builtins::emit::{Float, two_to};

#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    Two,
    E,
    Ten,
}

impl Base {
    pub fn log2(self) -> f64 {
        match self {
            Self::Two => 1.0,
            Self::E => LOG2_E,
            Self::Ten => LOG2_10,
        }
    }
}

/// Powers of two just beyond the floats, which still fit in the exponent's field.
const UNDERFLOW: f64 = -126.4;
const OVERFLOW: f64 = 128.4;

/// It takes NaN for infinity.
pub fn exp(x: Float, base: Base) -> Float {
    let x = x.clamp((UNDERFLOW / base.log2()) as f32, (OVERFLOW / base.log2()) as f32);
    if base == Base::Two {
        let n = SmallInteger::nearest(x);
        return scaled(n, x - n.float, &EXP2);
    }
    let n = SmallInteger::nearest(x * base.log2() as f32);
    let (head, tail) = reduce(x, n, base);
    scaled(n, head + tail, if base == Base::E { &EXP } else { &EXP10 })
}

/// `2^(x.high + x.low)`, where the parts may overlap.
pub fn exp2_wide(x: Wide) -> Float {
    let n = SmallInteger::nearest(x.value().clamp(UNDERFLOW as f32, OVERFLOW as f32));
    scaled(n, ((x.high - n.float) + x.low).clamp(-0.501, 0.501), &EXP2)
}

/// What is left of `x` without `n` doublings: an exact part, and a small one.
fn reduce<'a>(x: Float<'a>, n: SmallInteger<'a>, base: Base) -> (Float<'a>, Float<'a>) {
    let [high, low] = split(base.log2().recip(), 16);
    (x - n.float * high, n.float * -low)
}

/// Flushing turns an exponent field that has left the normal range into zero or infinity.
fn scaled<'a>(n: SmallInteger<'a>, r: Float<'a>, coefficients: &[f32]) -> Float<'a> {
    (polynomial(r, coefficients) * r + 1.0).stepped(n.in_exponent()).flushed()
}

/// `2^n (e^r - 1 + (1 - 2^-n))`
pub fn expm1(x: Float) -> Float {
    let clamped = x.min((OVERFLOW / LOG2_E) as f32);
    let n = SmallInteger::nearest(clamped * LOG2_E as f32);
    let (head, tail) = reduce(clamped, n, Base::E);
    let r = head + tail;
    let growth = head + (polynomial(r, &EXPM1) * (r * r) + tail);
    let inverse = (two_to(0).to_bits() as i32 - n.in_exponent()).max(0).reinterpret();
    let result = (growth + (1.0 - inverse)).stepped(n.in_exponent()).flushed();
    result.unless(x.below(-17.0), -1.0).or_nan(x)
}

pub fn sinh(x: Float) -> Float {
    hyperbolic(x.abs(), false).flipped_by(x.sign()).or_nan(x)
}

pub fn cosh(x: Float) -> Float {
    hyperbolic(x.abs(), true).or_nan(x)
}

/// By the addition formulas for `n ln 2 + r`. Every term is positive, so nothing cancels.
fn hyperbolic(size: Float, is_cosh: bool) -> Float {
    let size = size.min(90.0);
    let n = SmallInteger::floor(size * LOG2_E as f32);
    let (head, tail) = reduce(size, n, Base::E);
    let r = head + tail;
    let square = r * r;
    let odd = head + (polynomial(square, &SINH) * (square * r) + tail);
    let even = polynomial(square, &COSH) * square;
    // sinh(n ln 2) and cosh(n ln 2), over 2^n.
    let count = n.low_bits & 0xff;
    let small = (-1 - (count.min(32) << 1)).power_of_two();
    let (sinh, cosh) = (0.5 - small, 0.5 + small);
    let (same, other) = if is_cosh { (cosh, sinh) } else { (sinh, cosh) };
    let half = count >> 1;
    (same + (other * odd + same * even)) * half.power_of_two() * (count - half).power_of_two()
}

pub fn tanh(x: Float) -> Float {
    let size = x.abs();
    if x.emitter.is_relaxed {
        return 1.0 - 2.0 * ((x * (2.0 * LOG2_E) as f32).sfu_exp2() + 1.0).sfu_recip();
    }
    let square = x * x;
    let near = size + polynomial(square, &TANH) * (square * size);
    // Past 9 the nearest float is 1, which any subtraction would round away from.
    let far = 1.0 - 2.0 * reciprocal(exp(size.min(10.0) * 2.0, Base::E) + 1.0);
    let far = far.unless(size.above(9.0), 1.0);
    far.unless(size.below(0.625), near).flipped_by(x.sign()).or_nan(x)
}
