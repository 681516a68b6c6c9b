//! IEEE comparisons, minima and maxima, from the QPU's own order of floats.
//!
//! That order differs in two ways: NaN lies beyond the infinity of its sign, and denormals lie just
//! above zero. Each is dealt with only for an operand that may be one, and on the CPU if it can be.

use crate::builtins::emit::{Bool, EXPONENT, Float, MANTISSA, SIGN};

/// The two ends of the order.
const HIGHEST: f32 = f32::from_bits(i32::MAX as u32);
const LOWEST: f32 = f32::from_bits(u32::MAX);
const LARGEST_DENORMAL: f32 = f32::from_bits(MANTISSA as u32);

pub fn less<'a>(or_equal: bool, a: Float<'a>, b: Float<'a>) -> Bool<'a> {
    if let Some(is_less) = in_interval(or_equal, a, b) {
        return is_less;
    }
    // `a <= b` is `!(b < a)`.
    let (small, large) = if or_equal { (b, a) } else { (a, b) };
    let (mut low, mut high) = (small, large);
    if large.bounds.denormal && small.bounds.may_be_zero() {
        if small.is_known() {
            low = small.unless(small.is_zero(), LARGEST_DENORMAL);
        } else {
            high = large.flushed();
        }
    }
    let (left, right) = if or_equal { (&mut high, &mut low) } else { (&mut low, &mut high) };
    let was_flushed = left.value != a.value;
    // A NaN that lies at its operand's losing end needs no test.
    let (mut a_is_number, mut b_is_number) = (a.with(true), a.with(true));
    if a.is_known() {
        *left = left.unless(a.is_nan(), HIGHEST);
    } else if a.bounds.may_be_nan() {
        a_is_number = if was_flushed { !a.is_nan() } else { !a.below(f32::NEG_INFINITY) };
    }
    if b.is_known() {
        *right = right.unless(b.is_nan(), LOWEST);
    } else if b.bounds.may_be_nan() {
        b_is_number = !b.above(f32::INFINITY);
    }
    let is_below = low.below(high);
    let holds = if or_equal { !is_below } else { is_below };
    holds & a_is_number & b_is_number
}

/// Where one operand is a constant and the other must have one sign, its bits must lie between the
/// constant's and infinity's: a subtraction and one comparison, whatever NaN or denormal it may be.
fn in_interval<'a>(or_equal: bool, a: Float<'a>, b: Float<'a>) -> Option<Bool<'a>> {
    let (x, bound, sign) = match (a.constant(), b.constant()) {
        (Some(bound), _) if b.bounds.high > EXPONENT => (b, f32::from_bits(bound), 0),
        (_, Some(bound)) if a.bounds.low < -EXPONENT => (a, -f32::from_bits(bound), SIGN),
        _ => return None,
    };
    let least = if bound >= f32::MIN_POSITIVE {
        bound.to_bits() as i32 + i32::from(!or_equal)
    } else if bound.abs() < f32::MIN_POSITIVE && !or_equal {
        MANTISSA + 1
    } else {
        return None;
    };
    Some((x.bits() - (least | sign)).ult(EXPONENT + 1 - least))
}

pub fn equal<'a>(a: Float<'a>, b: Float<'a>) -> Bool<'a> {
    let (a, b) = if a.is_known() { (b, a) } else { (a, b) };
    if a.value == b.value {
        return !a.is_nan();
    }
    if b.is_known() {
        // Zero is told by its exponent. For NaN, no bit of `a` is looked at, and none can match.
        let mask = (b.is_zero() & a.bounds.may_flush()).select(EXPONENT, -1);
        if !a.bounds.may_be_nan() {
            return (a.bits() & mask).eq(b.bits().unless(b.is_zero(), 0));
        }
        let wanted = b.bits().unless(b.is_zero(), 0);
        return (a.bits() & mask.unless(b.is_nan(), 0)).eq(wanted);
    }
    let may_meet_at_zero = a.bounds.may_be_zero() && b.bounds.may_be_zero();
    let [x, y] =
        [a, b].map(|x| if may_meet_at_zero && x.bounds.may_flush() { x.flushed() } else { x });
    let are_same = x.bits().eq(y.bits());
    if x.value == a.value && y.value == b.value {
        let is_nan = if b.bounds.may_be_nan() { a.is_nan() } else { b.is_nan() };
        return are_same & !is_nan;
    }
    are_same & !a.is_nan() & !b.is_nan()
}

/// `fmax` or `fmin`. The QPU's already ignores a NaN at the losing end.
pub fn extreme<'a>(is_max: bool, a: Float<'a>, b: Float<'a>) -> Float<'a> {
    let [a, b] = [a, b].map(|x| match is_max {
        true => x.unless(x.above(f32::INFINITY), LOWEST),
        false => x.unless(x.below(f32::NEG_INFINITY), HIGHEST),
    });
    if is_max { a.max(b) } else { a.min(b) }
}
