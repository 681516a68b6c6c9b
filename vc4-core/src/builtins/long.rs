//! 64-bit integers as pairs of 32-bit ones.

use std::ops;

use super::emit::{BIAS, Bool, Float, Int, Ranged, TermType, Typed, two_to};
use crate::ir::ScalarOp::{self, *};
use crate::ir::Value;

#[derive(Clone, Copy)]
pub struct Long<'a> {
    pub low: Int<'a>,
    pub high: Int<'a>,
}

/// The one or two 32-bit values of a result.
pub struct ResultWords(pub Vec<Value>);

impl From<Long<'_>> for ResultWords {
    fn from(long: Long) -> Self {
        Self(vec![long.low.value, long.high.value])
    }
}

impl<T: TermType> From<Typed<'_, T>> for ResultWords {
    fn from(term: Typed<T>) -> Self {
        Self(vec![term.value])
    }
}

/// An operation on `i64`s. A unary one has its operand as both `a` and `b`.
pub fn operate<'a>(op: ScalarOp, a: Long<'a>, b: Long<'a>) -> ResultWords {
    let count = b.low & 63;
    match op {
        Add => (a + b).into(),
        Sub => (a - b).into(),
        Mul => a.times(b).into(),
        UMulHigh => a.unsigned_high(b).into(),
        SMulHigh => (a.unsigned_high(b) - a.masked(b.sign_mask()) - b.masked(a.sign_mask())).into(),
        UDiv => a.divide(b).0.into(),
        URem => a.divide(b).1.into(),
        SDiv => a.abs().divide(b.abs()).0.negated_by(a.sign_mask() ^ b.sign_mask()).into(),
        SRem => a.abs().divide(b.abs()).1.negated_by(a.sign_mask()).into(),
        And | Or | Xor => a.zip(b, |a, b| a.binary(op, b)).into(),
        Not => a.zip(a, |half, _| half.unary(Not)).into(),
        Shl => a.shifted_left(count).into(),
        UShr | SShr => a.shifted_right(op, count).into(),
        RotateRight => a.rotated_right(count).into(),
        SMin | UMin => b.unless(a.less(op == SMin, b), a).into(),
        SMax | UMax => a.unless(a.less(op == SMax, b), b).into(),
        LeadingZeros => Long::unsigned(a.leading_zeros()).into(),
        CountOnes => Long::unsigned(a.low.unary::<i32>(op) + a.high.unary(op)).into(),
        Eq | Ne => (a.low ^ b.low | a.high ^ b.high).binary::<bool>(op, 0).into(),
        SLt | ULt => a.less(op == SLt, b).into(),
        SLe | ULe => (!b.less(op == SLe, a)).into(),
        Truncate => a.low.into(),
        _ => a.to_float(op).into(),
    }
}

/// A conversion to `i64`.
pub fn widen(op: ScalarOp, operand: Ranged) -> Long {
    let (low, x): (Int, Float) = (operand.into(), operand.into());
    match op {
        SignExtend => Long { low, high: low.sign_mask() },
        ZeroExtend => Long::unsigned(low),
        FToUSaturating => {
            let ones = Long { low: x.with(-1), high: x.with(-1) };
            let is_zero = x.below(0.0) | x.is_nan();
            Long::magnitude(x).unless(x.at_least(two_to(64)), ones).masked(is_zero.select(0, -1))
        }
        _ => {
            let sign = x.bits().sign_mask();
            let limit = Long { low: sign ^ -1, high: sign ^ i32::MAX };
            let integer = Long::magnitude(x).negated_by(sign);
            integer.unless(x.abs().at_least(two_to(63)), limit).masked(x.is_nan().select(0, -1))
        }
    }
}

impl<'a> ops::Add for Long<'a> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (low, high) = (self.low + other.low, self.high + other.high);
        let addend = if self.low.is_known() { self.low } else { other.low };
        Self { low, high: high.unless(low.ult(addend), high + 1) }
    }
}

impl<'a> ops::Sub for Long<'a> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let high = self.high - other.high;
        Self { low: self.low - other.low, high: high.unless(self.low.ult(other.low), high - 1) }
    }
}

impl<'a> Long<'a> {
    pub fn unsigned(low: Int<'a>) -> Self {
        Self { low, high: low.with(0) }
    }

    /// The whole product of two unsigned numbers.
    pub fn product(a: Int<'a>, b: Int<'a>) -> Self {
        Self { low: a * b, high: a.umulhi(b) }
    }

    /// `|x|` toward zero, if that is below 2^64.
    fn magnitude(x: Float<'a>) -> Self {
        let at_top = Self { low: x.with(0), high: x.mantissa() << 8 };
        let count = (BIAS + 63) - x.exponent_field();
        at_top.shifted_right(UShr, count & 63).masked((count - 64).sign_mask())
    }

    fn zip(self, other: Self, combine: impl Fn(Int<'a>, Int<'a>) -> Int<'a>) -> Self {
        Self { low: combine(self.low, other.low), high: combine(self.high, other.high) }
    }

    pub fn unless(self, condition: Bool<'a>, replacement: Self) -> Self {
        self.zip(replacement, |half, other| half.unless(condition, other))
    }

    fn masked(self, mask: Int<'a>) -> Self {
        Self { low: self.low & mask, high: self.high & mask }
    }

    pub fn sign_mask(self) -> Int<'a> {
        self.high.sign_mask()
    }

    pub fn negated_by(self, mask: Int<'a>) -> Self {
        let mask = Self { low: mask, high: mask };
        self.zip(mask, |half, mask| half ^ mask) - mask
    }

    fn abs(self) -> Self {
        self.negated_by(self.sign_mask())
    }

    fn less(self, is_signed: bool, other: Self) -> Bool<'a> {
        let is_lower: Bool = self.high.binary(if is_signed { SLt } else { ULt }, other.high);
        is_lower | self.high.eq(other.high) & self.low.ult(other.low)
    }

    fn leading_zeros(self) -> Int<'a> {
        self.high.leading_zeros().unless(self.high.eq(0), self.low.leading_zeros() + 32)
    }

    fn times(self, other: Self) -> Self {
        let Self { low, high } = Self::product(self.low, other.low);
        Self { low, high: high + self.low * other.high + self.high * other.low }
    }

    fn unsigned_high(self, other: Self) -> Self {
        let first =
            Self::product(self.high, other.low) + Self::unsigned(self.low.umulhi(other.low));
        let second = Self::product(self.low, other.high) + Self::unsigned(first.low);
        Self::product(self.high, other.high)
            + Self::unsigned(first.high)
            + Self::unsigned(second.high)
    }

    /// `count` is 0 to 63, here and in the next three.
    pub fn shifted_left(self, count: Int<'a>) -> Self {
        let low = self.low << (count & 31);
        let crossing = match count.constant() {
            Some(known) if known % 32 != 0 => self.low >> (32 - known as i32 % 32),
            _ => self.low >> 1 >> (count & 31 ^ 31),
        };
        let near = Self { low, high: self.high << (count & 31) | crossing };
        near.unless(count.with(31).lt(count), Self { low: low.with(0), high: low })
    }

    /// `shift` is `UShr` or `SShr`.
    fn shifted_right(self, shift: ScalarOp, count: Int<'a>) -> Self {
        let high: Int = self.high.binary(shift, count & 31);
        let fill = if shift == SShr { self.sign_mask() } else { high.with(0) };
        let near = Self { low: self.funnel(count & 31), high };
        near.unless(count.with(31).lt(count), Self { low: high, high: fill })
    }

    /// Shifts right, and sets the last bit if any that was lost was set, so that rounding the result
    /// to fewer bits gives what rounding the whole would.
    pub fn shifted_sticky(self, shift: ScalarOp, count: Int<'a>) -> Self {
        let shifted = self.shifted_right(shift, count);
        let restored = shifted.shifted_left(count);
        let is_exact = (restored.low ^ self.low | restored.high ^ self.high).eq(0);
        Self { low: is_exact.select(shifted.low, shifted.low | 1), ..shifted }
    }

    fn rotated_right(self, count: Int<'a>) -> Self {
        let swapped = |x: Self| Self { low: x.high, high: x.low };
        let near = self.unless(count.with(31).lt(count), swapped(self));
        Self { low: near.funnel(count & 31), high: swapped(near).funnel(count & 31) }
    }

    /// The 32 bits from bit `count` up, for 0 to 31.
    pub fn funnel(self, count: Int<'a>) -> Int<'a> {
        let crossing = match count.constant() {
            Some(known @ 1..) => self.high << (32 - known as i32),
            _ => self.high << 1 << (count ^ 31),
        };
        self.low >> count | crossing
    }

    /// A signed 32-bit number that rounds as this does, and the power of two that scales it back.
    pub fn narrowed(self, is_signed: bool) -> (Int<'a>, Int<'a>) {
        let sign = if is_signed { self.sign_mask() } else { self.low.with(0) };
        let count =
            (33 - Self { low: self.low ^ sign, high: self.high ^ sign }.leading_zeros()).max(0);
        (self.shifted_sticky(if is_signed { SShr } else { UShr }, count).low, count)
    }

    fn to_float(self, op: ScalarOp) -> Float<'a> {
        let (narrow, exponent) = self.narrowed(op < UToFTowardZero);
        let narrow = if op < UToFTowardZero { narrow } else { narrow.between(0, i32::MAX.into()) };
        let signed = match op {
            UToFTowardZero | UToFDown => SToFTowardZero,
            UToFNearest => SToFNearest,
            UToFUp => SToFUp,
            _ => op,
        };
        narrow.unary::<f32>(signed) * exponent.power_of_two()
    }

    /// The unsigned quotient and remainder.
    fn divide(self, divisor: Self) -> (Self, Self) {
        if let (Some(low), Some(high)) = (divisor.low.constant(), divisor.high.constant()) {
            let known = u64::from(high) << 32 | u64::from(low);
            if known.is_power_of_two() {
                let mask = divisor - Self::unsigned(self.low.with(1));
                let quotient = self.shifted_right(UShr, self.low.with(known.ilog2() as i32));
                return (quotient, self.zip(mask, |half, mask| half & mask));
            }
        }
        let zero = self.low.with(0);
        let narrow =
            || [self.low.binary(UDiv, divisor.low), zero, self.low.binary(URem, divisor.low), zero];
        let is_wide = (self.high | divisor.high).ne(0);
        let [low, high, left_low, left_high] =
            self.low.emitter.either(is_wide, narrow, || self.divide_wide(divisor));
        (Self { low, high }, Self { low: left_low, high: left_high })
    }

    /// Takes away underestimates of the quotient, each good for 19 bits, until too little is left.
    fn divide_wide(self, divisor: Self) -> [Int<'a>; 4] {
        // Dividing by zero must end too.
        let divisor =
            Self { low: divisor.low.unless((divisor.low | divisor.high).eq(0), 1), ..divisor };
        let approximate = |x: Self| {
            x.high.unary::<f32>(UToFTowardZero) * two_to(32) + x.low.unary::<f32>(UToFTowardZero)
        };
        let (reciprocal, zero) =
            (approximate(divisor).low_reciprocal(two_to(-21)), self.low.with(0));
        self.low.emitter.repeat(
            [zero, zero, self.low, self.high],
            |[low, high, left_low, left_high]| {
                let left = Self { low: left_low, high: left_high };
                let least = left.less(false, divisor).select(0.0, 1.0);
                let step = Self::magnitude((approximate(left) * reciprocal).max(least));
                let (quotient, left) = (Self { low, high } + step, left - step.times(divisor));
                ([quotient.low, quotient.high, left.low, left.high], !left.less(false, divisor))
            },
        )
    }
}
