//! Functions that take floats apart and put them together. All are exact.

use crate::builtins::emit::{BIAS, EXPONENT, Float, Int, MANTISSA_BITS, SIGN, two_to};

const HALF_INFINITY: i32 = 0x7c00;
const HALF_NAN: i32 = 0x7e00;
const HALF_SIGN: i32 = 0x8000;
const HALF_HIDDEN_BIT: i32 = 0x400;
/// The bits of a float's mantissa that a half lacks.
const HALF_SHIFT: i32 = 13;
/// How much larger a float's exponent field is than a half's.
const HALF_REBIAS: i32 = BIAS - 15;

pub fn frexp(x: Float) -> (Float, Int) {
    let has_none = x.is_zero() | x.is_special();
    (x.rescaled(0.5).unless(has_none, x), (x.exponent_field() - (BIAS - 1)).unless(has_none, 0))
}

pub fn ilogb(x: Float) -> Int {
    (x.exponent_field() - BIAS).unless(x.is_zero(), i32::MIN).unless(x.is_special(), i32::MAX)
}

pub fn logb(x: Float) -> Float {
    let exponent = (x.exponent_field() - BIAS).float();
    exponent.unless(x.is_zero(), f32::NEG_INFINITY).unless(x.is_special(), x.abs())
}

/// It takes NaN for infinity.
pub fn ldexp<'a>(x: Float<'a>, n: Int<'a>) -> Float<'a> {
    if n.range.within(-126, 127) {
        return x * n.power_of_two();
    }
    // Three factors reach from any normal float to zero or infinity. They must all point one way, so
    // that none but the last can leave the floats unless the result does.
    let n = n.clamp(-254, 254);
    let quarter = (n + n.eq(-1).select(1, 0)).sshr(2);
    let factor = quarter.power_of_two();
    x * factor * factor * (n - quarter - quarter).power_of_two()
}

/// `maxmag` or `minmag`.
pub fn by_magnitude<'a>(is_max: bool, x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let (a, b) = (x.abs(), y.abs());
    let (tie, x_wins, y_wins) = match is_max {
        true => (x.max(y), a.above(b), b.above(a)),
        false => (x.min(y), b.above(a), a.above(b)),
    };
    tie.unless(x_wins, x).unless(y_wins, y).unless(x.is_nan(), y).unless(y.is_nan(), x)
}

/// It steps through the denormals, as IEEE 754 does.
pub fn nextafter<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let [from, to] = [x, y].map(|x| (x.bits() & !SIGN).negated_by(x.bits().sign_mask()));
    let next = x.stepped(from.lt(to).select(1, -1).negated_by(x.bits().sign_mask()));
    next.unless(from.eq(0), (y.sign() | 1).reinterpret()).unless(from.eq(to), y).or_nan(x).or_nan(y)
}

pub fn from_half(half: Int) -> Float {
    let size = half & (HALF_SIGN - 1);
    let rebias = size
        .lt(HALF_INFINITY)
        .select(HALF_REBIAS << MANTISSA_BITS, (2 * HALF_REBIAS) << MANTISSA_BITS);
    let normal = ((size << HALF_SHIFT) + rebias).reinterpret();
    let float = normal.unless(size.lt(HALF_HIDDEN_BIT), size.float() * two_to(-24));
    float.flipped_by(half << 16 & SIGN)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    TowardZero,
    Up,
    Down,
}

pub fn to_half(x: Float, rounding: Rounding) -> Int {
    let size = x.bits() & !SIGN;
    // Below the normal halves, more of the mantissa is lost.
    let shortfall = ((HALF_REBIAS + 1) - (size >> MANTISSA_BITS)).clamp(0, 25 - HALF_SHIFT);
    let unrounded = shortfall.eq(0).select(size - (HALF_REBIAS << MANTISSA_BITS), x.mantissa());
    let (unrounded, shift) = (unrounded.unless(x.is_zero(), 0), shortfall + HALF_SHIFT);
    let lost_mask = (1 << shift) - 1;
    let is_away = match rounding {
        Rounding::Nearest | Rounding::TowardZero => x.with(rounding == Rounding::Nearest),
        Rounding::Up => !x.bits().lt(0),
        Rounding::Down => x.bits().lt(0),
    };
    let increment = match rounding {
        Rounding::Nearest => (lost_mask >> 1) + (unrounded >> shift & 1),
        _ => is_away.select(lost_mask, 0),
    };
    let greatest = (is_away | size.eq(EXPONENT)).select(HALF_INFINITY, HALF_INFINITY - 1);
    let half = ((unrounded + increment) >> shift).min(greatest).unless(x.is_nan(), HALF_NAN);
    half | x.bits() >> 16 & HALF_SIGN
}
