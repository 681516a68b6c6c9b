//! Typed terms and their operators. Each method is one IR operation unless it says otherwise.

use std::marker::PhantomData;
use std::ops;

use super::{BIAS, EXPONENT, Emitter, HIDDEN_BIT, MANTISSA, MANTISSA_BITS, Ranged, SIGN};
use crate::analysis::ranges::Range;
use crate::ir::Scalar;
use crate::ir::ScalarOp::{self, *};

#[derive(Clone, Copy)]
pub struct Typed<'a, T>(Ranged<'a>, PhantomData<T>);

/// `>>` shifts zeros in; see [`Int::sshr`].
pub type Int<'a> = Typed<'a, i32>;
pub type Float<'a> = Typed<'a, f32>;
pub type Bool<'a> = Typed<'a, bool>;

/// The Rust type that stands for a scalar type.
pub trait TermType: Copy {
    const SCALAR: Scalar;
}

/// A term, or a Rust value that becomes a constant.
pub trait IntoTerm<'a>: Copy {
    type Type: TermType;

    fn emit(self, emitter: &'a Emitter<'a>) -> Typed<'a, Self::Type>;
}

macro_rules! kinds {
    ($($kind:ty: $scalar:ident, $bits:expr;)*) => {$(
        impl TermType for $kind {
            const SCALAR: Scalar = Scalar::$scalar;
        }

        impl<'a> IntoTerm<'a> for $kind {
            type Type = Self;

            fn emit(self, emitter: &'a Emitter<'a>) -> Typed<'a, Self> {
                emitter.constant(Self::SCALAR, $bits(self)).into()
            }
        }
    )*};
}

kinds! {
    i32: I32, i32::cast_unsigned;
    f32: F32, f32::to_bits;
    bool: Bool, u32::from;
}

impl<'a, T: TermType> IntoTerm<'a> for Typed<'a, T> {
    type Type = T;

    fn emit(self, _: &'a Emitter<'a>) -> Self {
        self
    }
}

impl<'a, T> From<Ranged<'a>> for Typed<'a, T> {
    fn from(term: Ranged<'a>) -> Self {
        Self(term, PhantomData)
    }
}

impl<'a, T> ops::Deref for Typed<'a, T> {
    type Target = Ranged<'a>;

    fn deref(&self) -> &Ranged<'a> {
        &self.0
    }
}

impl<'a, T: TermType> Typed<'a, T> {
    /// A constant, or any term, beside this one.
    pub fn with<O: IntoTerm<'a>>(self, operand: O) -> Typed<'a, O::Type> {
        operand.emit(self.emitter)
    }

    pub fn unary<R: TermType>(self, op: ScalarOp) -> Typed<'a, R> {
        self.emitter.apply(op, R::SCALAR, &[*self]).into()
    }

    pub fn binary<R: TermType>(
        self,
        op: ScalarOp,
        other: impl IntoTerm<'a, Type = T>,
    ) -> Typed<'a, R> {
        self.emitter.apply(op, R::SCALAR, &[*self, *self.with(other)]).into()
    }

    /// This, or `replacement` where the condition holds.
    pub fn unless(self, condition: Bool<'a>, replacement: impl IntoTerm<'a, Type = T>) -> Self {
        condition.select(self.with(replacement), self)
    }
}

macro_rules! operators {
    ($($kind:ty: $trait:ident $method:ident $op:ident;)*) => {$(
        impl<'a, O: IntoTerm<'a, Type = $kind>> ops::$trait<O> for Typed<'a, $kind> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary($op, other)
            }
        }

        impl<'a> ops::$trait<Typed<'a, $kind>> for $kind {
            type Output = Typed<'a, $kind>;

            fn $method(self, other: Self::Output) -> Self::Output {
                other.with(self).binary($op, other)
            }
        }
    )*};
}

operators! {
    i32: Add add Add; i32: Sub sub Sub; i32: Mul mul Mul; i32: Shl shl Shl; i32: Shr shr UShr;
    i32: BitAnd bitand And; i32: BitOr bitor Or; i32: BitXor bitxor Xor;
    bool: BitAnd bitand And; bool: BitOr bitor Or; bool: BitXor bitxor Xor;
    f32: Add add FAdd; f32: Sub sub FSub; f32: Mul mul FMul;
}

macro_rules! methods {
    ($kind:ty; unary $($unary:ident $unary_op:ident $to:ty),*; binary $($binary:ident $op:ident $result:ty),*) => {
        impl<'a> Typed<'a, $kind> {
            $(pub fn $unary(self) -> Typed<'a, $to> {
                self.unary($unary_op)
            })*
            $(pub fn $binary(self, other: impl IntoTerm<'a, Type = $kind>) -> Typed<'a, $result> {
                self.binary($op, other)
            })*
        }
    };
}

methods! {
    i32;
    unary leading_zeros LeadingZeros i32, float SToFTowardZero f32, reinterpret Bitcast f32;
    binary sshr SShr i32, mul24 Mul24 i32, umulhi UMulHigh i32, min SMin i32, max SMax i32,
        eq Eq bool, ne Ne bool, lt SLt bool, le SLe bool, ult ULt bool, ule ULe bool
}

// Floats are compared in the QPU's order, in which NaN lies beyond infinity.
methods! {
    f32;
    unary abs FAbs f32, bits Bitcast i32, integer FToS i32, sfu_recip SfuRecip f32,
        sfu_rsqrt SfuRsqrt f32, sfu_exp2 SfuExp2 f32, sfu_log2 SfuLog2 f32;
    binary min RawMin f32, max RawMax f32, above RawAbove bool
}

impl ops::Not for Bool<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Not)
    }
}

impl ops::Neg for Float<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(FNeg)
    }
}

impl<'a> Bool<'a> {
    pub fn select<T: TermType>(
        self,
        if_true: impl IntoTerm<'a, Type = T>,
        if_false: impl IntoTerm<'a, Type = T>,
    ) -> Typed<'a, T> {
        let operands = [*self, *self.with(if_true), *self.with(if_false)];
        self.emitter.apply(Select, T::SCALAR, &operands).into()
    }
}

impl<'a> Int<'a> {
    /// Records what the formula's author knows.
    pub fn between(self, low: i64, high: i64) -> Self {
        Ranged { range: self.range.intersection(Range::between(low, high)), ..*self }.into()
    }

    pub fn clamp(self, low: i32, high: i32) -> Self {
        self.max(low).min(high)
    }

    /// All ones where it is negative.
    pub fn sign_mask(self) -> Self {
        self.sshr(31)
    }

    /// Negates it where `mask` is all ones, in two operations.
    pub fn negated_by(self, mask: Self) -> Self {
        (self ^ mask) - mask
    }

    /// The magnitude, which is unsigned for the least integer, in two operations.
    pub fn unsigned_abs(self) -> Self {
        let greatest = self.range.min.unsigned_abs().max(self.range.max.unsigned_abs());
        if self.range.is_non_negative() {
            self
        } else {
            self.max(0 - self).between(0, greatest.into())
        }
    }

    /// `2^self`, for -126 to 127, in two operations.
    pub fn power_of_two(self) -> Float<'a> {
        ((self + BIAS) << MANTISSA_BITS).reinterpret()
    }
}

impl<'a> Float<'a> {
    pub fn below(self, other: impl IntoTerm<'a, Type = f32>) -> Bool<'a> {
        self.with(other).above(self)
    }

    pub fn at_least(self, constant: f32) -> Bool<'a> {
        self.above(constant.next_down())
    }

    pub fn clamp(self, low: f32, high: f32) -> Self {
        self.max(low).min(high)
    }

    /// As arithmetic sees it: a denormal or -0 is +0, and NaN is infinite.
    pub fn flushed(self) -> Self {
        self * 1.0
    }

    /// A Newton step from the SFU's estimate, aimed low. With a `margin` of 2^-22 or more it is never
    /// above the reciprocal.
    pub fn low_reciprocal(self, margin: f32) -> Self {
        let estimate = self.sfu_recip();
        estimate * ((2.0 - margin) - self * estimate)
    }

    pub fn is_nan(self) -> Bool<'a> {
        match (self.bounds.low < -EXPONENT, self.bounds.high > EXPONENT) {
            (true, true) => self.abs().above(f32::INFINITY),
            (true, false) => self.below(f32::NEG_INFINITY),
            (false, _) => self.above(f32::INFINITY),
        }
    }

    /// Whether it is infinite or NaN.
    pub fn is_special(self) -> Bool<'a> {
        self.abs().above(f32::MAX)
    }

    /// Whether it is zero or denormal.
    pub fn is_zero(self) -> Bool<'a> {
        if self.bounds.may_be_zero() {
            self.abs().below(f32::MIN_POSITIVE)
        } else {
            self.with(false)
        }
    }

    /// This, or `operand` where that is NaN.
    pub fn or_nan(self, operand: Self) -> Self {
        self.unless(operand.is_nan(), operand)
    }

    /// Only the sign bit.
    pub fn sign(self) -> Int<'a> {
        let is_positive = self.bounds.low >= 0 && !self.bounds.may_flush();
        if is_positive { self.with(0) } else { self.bits() & SIGN }
    }

    /// Negates it where `sign`, which has no other bit, has the sign bit.
    pub fn flipped_by(self, sign: Int<'a>) -> Self {
        if sign.constant() == Some(0) { self } else { (self.bits() ^ sign).reinterpret() }
    }

    /// The biased exponent, in two operations.
    pub fn exponent_field(self) -> Int<'a> {
        (self.bits() >> MANTISSA_BITS) & 0xff
    }

    /// The 24-bit mantissa of a normal number, in two operations.
    pub fn mantissa(self) -> Int<'a> {
        self.bits() & MANTISSA | HIDDEN_BIT
    }

    /// The number with this sign and mantissa, and the exponent of `model`, in two operations.
    pub fn rescaled(self, model: f32) -> Self {
        (self.bits() & !EXPONENT | model.to_bits() as i32).reinterpret()
    }

    /// Adds to the bits: for a positive number, steps up by that many floats.
    pub fn stepped(self, steps: impl IntoTerm<'a, Type = i32>) -> Self {
        (self.bits() + steps).reinterpret()
    }
}
