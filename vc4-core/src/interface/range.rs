//! What is known of one 32-bit value, and how each operation carries that over.

use super::ScalarOp;

/// The values that lie in both intervals and have the known bits. A `bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i32,
    pub max: i32,
    pub umin: u32,
    pub umax: u32,
    /// The bits that are surely 0.
    pub zeros: u32,
    /// The bits that are surely 1.
    pub ones: u32,
}

/// The largest operand that `mul24` reads whole.
pub const MUL24_MAX: u32 = (1 << 24) - 1;

impl Default for Range {
    fn default() -> Self {
        Self::FULL
    }
}

impl Range {
    pub const FULL: Self =
        Self { min: i32::MIN, max: i32::MAX, umin: 0, umax: u32::MAX, zeros: 0, ones: 0 };
    pub const BOOL: Self = Self { min: 0, max: 1, umin: 0, umax: 1, zeros: !1, ones: 0 };

    pub const fn exactly(bits: u32) -> Self {
        let signed = bits as i32;
        Self { min: signed, max: signed, umin: bits, umax: bits, zeros: !bits, ones: bits }
    }

    /// The integers `low..=high`, wrapped to 32 bits.
    pub fn between(low: i64, high: i64) -> Self {
        Self::wrapping((low, high), (low, high)).tightened()
    }

    pub fn with_bits(zeros: u32, ones: u32) -> Self {
        Self { zeros, ones, ..Self::FULL }.tightened()
    }

    /// The multiples of `2^bits`.
    pub fn aligned(bits: u32) -> Self {
        Self::with_bits(low_mask(bits), 0)
    }

    pub fn constant(self) -> Option<u32> {
        if self.umin == self.umax { Some(self.umin) } else { None }
    }

    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    /// Whether every value, read as signed, is in `low..=high`.
    pub fn within(self, low: i64, high: i64) -> bool {
        low <= self.min as i64 && self.max as i64 <= high
    }

    pub fn fits_mul24(self) -> bool {
        self.umax <= MUL24_MAX
    }

    /// How many of the lowest bits are surely zero.
    pub fn low_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Where in its word an address lies, if that is the same for every value.
    pub fn byte_in_word(self) -> Option<u32> {
        ((self.zeros | self.ones) & 3 == 3).then_some(self.ones & 3)
    }

    #[cfg(test)]
    pub fn contains(self, bits: u32) -> bool {
        (self.min..=self.max).contains(&(bits as i32))
            && (self.umin..=self.umax).contains(&bits)
            && bits & self.zeros == 0
            && !bits & self.ones == 0
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
        }
    }

    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self {
            min: self.min.max(other.min),
            max: self.max.min(other.max),
            umin: self.umin.max(other.umin),
            umax: self.umax.min(other.umax),
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
        }
        .tightened()
    }

    /// The result of an operation on `i32`s or `bool`s. Spare operands are ignored.
    pub fn of(op: ScalarOp, [a, b, c]: [Self; 3], is_bool: bool) -> Self {
        use ScalarOp::*;
        let unsigned = |low: u32, high: u32| Self::between(low.into(), high.into());
        let signed = |low: i32, high: i32| Self::between(low.into(), high.into());
        let count = b.constant().map(|count| count % 32);
        match (op, count) {
            (Add, _) => a.plus(b),
            (Sub, _) => a.plus(b.negated()),
            (Mul, _) => a.times(b),
            (Mul24, _) => a.and(Self::exactly(MUL24_MAX)).times(b.and(Self::exactly(MUL24_MAX))),
            (UMulHigh, _) => unsigned(0, ((u64::from(a.umax) * u64::from(b.umax)) >> 32) as u32),
            (UDiv, _) if b.umin > 0 => unsigned(a.umin / b.umax, a.umax / b.umin),
            (URem, _) if b.umin > 0 => unsigned(0, a.umax.min(b.umax - 1)),
            (SDiv, _) if b.min > 0 => signed(a.min.min(0) / b.min, a.max.max(0) / b.min),
            (SRem, _) if b.min > 0 => signed(a.min.clamp(1 - b.max, 0), a.max.clamp(0, b.max - 1)),
            (And, _) => a.and(b),
            (Or, _) => a.complement().and(b.complement()).complement(),
            (Xor, _) => Self::with_bits(
                a.zeros & b.zeros | a.ones & b.ones,
                a.zeros & b.ones | a.ones & b.zeros,
            ),
            (Not, _) if is_bool => unsigned(1 - a.umax.min(1), 1 - a.umin.min(1)),
            (Not, _) => a.complement(),
            (Shl, Some(count)) => (a.times(Self::exactly(1 << count)))
                .intersection(Self::with_bits(a.zeros << count, a.ones << count)),
            (Shl, None) if b.umax < 32 => (a.times(unsigned(1 << b.umin, 1 << b.umax)))
                .intersection(Self::aligned(a.low_zeros())),
            (Shl, None) => Self::aligned(a.low_zeros()),
            (UShr, Some(count)) => unsigned(a.umin >> count, a.umax >> count)
                .intersection(Self::with_bits(a.zeros >> count, a.ones >> count)),
            (UShr, None) => unsigned(0, a.umax),
            (SShr, Some(count)) => signed(a.min >> count, a.max >> count)
                .intersection(Self::with_bits(a.zeros >> count, a.ones >> count)),
            (SShr, None) => signed(a.min.min(0), a.max.max(0)),
            (SMin | SMax | UMin | UMax, _) => a.union(b).intersection(match op {
                SMin => Self { max: a.max.min(b.max), ..Self::FULL },
                SMax => Self { min: a.min.max(b.min), ..Self::FULL },
                UMin => Self { umax: a.umax.min(b.umax), ..Self::FULL },
                _ => Self { umin: a.umin.max(b.umin), ..Self::FULL },
            }),
            (LeadingZeros, _) => unsigned(a.umax.leading_zeros(), a.umin.leading_zeros()),
            (CountOnes, _) => unsigned(0, a.zeros.count_zeros()),
            (BytesAdd | BytesMax, _) => Self::with_bits(a.zero_bytes() & b.zero_bytes(), 0),
            (BytesSub, _) => Self::with_bits(a.zero_bytes(), 0),
            (BytesMin, _) => Self::with_bits(a.zero_bytes() | b.zero_bytes(), 0),
            (Eq, _) => Self::truth(a.is_surely(b), a.excludes(b)),
            (Ne, _) => Self::truth(a.excludes(b), a.is_surely(b)),
            (SLt, _) => Self::truth(a.max < b.min, a.min >= b.max),
            (SLe, _) => Self::truth(a.max <= b.min, a.min > b.max),
            (ULt, _) => Self::truth(a.umax < b.umin, a.umin >= b.umax),
            (ULe, _) => Self::truth(a.umax <= b.umin, a.umin > b.umax),
            (Select, _) => match a.constant() {
                Some(0) => c,
                Some(_) => b,
                None => b.union(c),
            },
            _ if is_bool => Self::BOOL,
            _ => Self::FULL,
        }
    }

    /// What is left of one operand of a comparison, where that holds.
    pub fn given(op: ScalarOp, [a, b]: [Self; 2], keeps_left: bool) -> Self {
        use ScalarOp::*;
        let (own, other) = if keeps_left { (a, b) } else { (b, a) };
        let (gap, all) = (u32::from(matches!(op, SLt | ULt)), Self::FULL);
        own.intersection(match (op, keeps_left, other.constant()) {
            (Eq, ..) => other,
            (Ne, _, Some(hole)) => Self {
                min: own.min.saturating_add((own.min == hole as i32).into()),
                max: own.max.saturating_sub((own.max == hole as i32).into()),
                umin: own.umin.saturating_add((own.umin == hole).into()),
                umax: own.umax.saturating_sub((own.umax == hole).into()),
                ..all
            },
            (SLt | SLe, true, _) => Self { max: other.max.saturating_sub_unsigned(gap), ..all },
            (SLt | SLe, false, _) => Self { min: other.min.saturating_add_unsigned(gap), ..all },
            (ULt | ULe, true, _) => Self { umax: other.umax.saturating_sub(gap), ..all },
            (ULt | ULe, false, _) => Self { umin: other.umin.saturating_add(gap), ..all },
            _ => all,
        })
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let signed = (self.min as i64 + other.min as i64, self.max as i64 + other.max as i64);
        let unsigned = (self.umin as i64 + other.umin as i64, self.umax as i64 + other.umax as i64);
        // A bit is known where both operands are, and the least and greatest sums carry alike.
        let least = self.ones.wrapping_add(other.ones);
        let greatest = (!self.zeros).wrapping_add(!other.zeros);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(least ^ greatest);
        Self { zeros: !least & known, ones: least & known, ..Self::wrapping(signed, unsigned) }
            .tightened()
    }

    #[must_use]
    pub fn times(self, other: Self) -> Self {
        let (a, b, c, d) = (self.min as i64, self.max as i64, other.min as i64, other.max as i64);
        let signed =
            ((a * c).min(a * d).min(b * c).min(b * d), (a * c).max(a * d).max(b * c).max(b * d));
        let unsigned = match (self.umax as i64).checked_mul(other.umax as i64) {
            Some(high) => (self.umin as i64 * other.umin as i64, high),
            None => (0, i64::MAX),
        };
        let zeros = low_mask(self.low_zeros() + other.low_zeros());
        Self { zeros, ..Self::wrapping(signed, unsigned) }.tightened()
    }

    fn negated(self) -> Self {
        self.complement().plus(Self::exactly(1))
    }

    fn complement(self) -> Self {
        let Self { min, max, umin, umax, zeros, ones } = self;
        Self { min: !max, max: !min, umin: !umax, umax: !umin, zeros: ones, ones: zeros }
    }

    fn and(self, other: Self) -> Self {
        let (zeros, ones) = (self.zeros | other.zeros, self.ones & other.ones);
        Self { umax: self.umax.min(other.umax), zeros, ones, ..Self::FULL }.tightened()
    }

    fn zero_bytes(self) -> u32 {
        u32::from_le_bytes(self.zeros.to_le_bytes().map(|byte| if byte == 0xff { byte } else { 0 }))
    }

    fn is_surely(self, other: Self) -> bool {
        self.constant().is_some() && self.constant() == other.constant()
    }

    fn excludes(self, other: Self) -> bool {
        self.max < other.min
            || other.max < self.min
            || self.umax < other.umin
            || other.umax < self.umin
            || self.zeros & other.ones | self.ones & other.zeros != 0
    }

    fn truth(surely: bool, surely_not: bool) -> Self {
        if surely || surely_not { Self::exactly(surely as u32) } else { Self::BOOL }
    }

    /// Keeps each interval that wrapping leaves in one piece.
    fn wrapping(signed: (i64, i64), unsigned: (i64, i64)) -> Self {
        let mut range = Self::FULL;
        let narrow = |(low, high): (i64, i64)| high.abs_diff(low) <= u32::MAX as u64;
        if narrow(signed) && signed.0 as i32 <= signed.1 as i32 {
            (range.min, range.max) = (signed.0 as i32, signed.1 as i32);
        }
        if narrow(unsigned) && unsigned.0 as u32 <= unsigned.1 as u32 {
            (range.umin, range.umax) = (unsigned.0 as u32, unsigned.1 as u32);
        }
        range
    }

    /// Lets the three kinds of fact sharpen one another. Facts that no value meets are dropped.
    fn tightened(mut self) -> Self {
        if (self.min ^ self.max) >= 0 {
            self.umin = self.umin.max(self.min as u32);
            self.umax = self.umax.min(self.max as u32);
        }
        let low = self.zeros & !self.zeros.wrapping_add(1);
        self.umin = self.umin.max(self.ones);
        self.umax = self.umax.min(!self.zeros) & !low;
        self.max &= !(low & i32::MAX as u32) as i32;
        if (self.umin ^ self.umax) as i32 >= 0 {
            self.min = self.min.max(self.umin as i32);
            self.max = self.max.min(self.umax as i32);
        }
        let shared = !low_mask(32 - (self.umin ^ self.umax).leading_zeros());
        self.zeros |= !self.umin & shared;
        self.ones |= self.umin & shared;
        let empty = self.min > self.max || self.umin > self.umax || self.zeros & self.ones != 0;
        if empty { Self::FULL } else { self }
    }
}

fn low_mask(bits: u32) -> u32 {
    if bits >= 32 { u32::MAX } else { (1 << bits) - 1 }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::interface::Scalar;

    /// A value, and a range that holds it.
    fn sample() -> impl Strategy<Value = (u32, Range)> {
        let word = || (any::<i32>(), 0..32, 0..6).prop_map(|(x, a, b)| (x >> a << b) as u32);
        (word(), word(), 0..3).prop_map(|(x, y, kind)| match kind {
            0 => (x, Range::exactly(x)),
            1 => (x, Range::exactly(x).union(Range::exactly(y))),
            _ => (x, Range::with_bits(!x & y, x & y)),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]
        #[test]
        fn every_result_is_in_its_range((x, a) in sample(), (y, b) in sample()) {
            for &op in ScalarOp::ALL.iter().take_while(|&&op| op != ScalarOp::Select) {
                let result = op.evaluate(Scalar::I32, Scalar::I32, [x.into(), y.into(), 0]) as u32;
                let range = Range::of(op, [a, b, Range::FULL], op.is_comparison());
                prop_assert!(range.contains(result), "{op:?} gives {result:#x}, not in {range:x?}");
                if op.opposite().is_some() && result == 1 {
                    let [left, right] = [true, false].map(|side| Range::given(op, [a, b], side));
                    prop_assert!(left.contains(x) && right.contains(y), "{op:?} rules out too much");
                }
            }
        }
    }
}
