//! Traits for kernels that are generic over numbers, and for faster, rougher math.

use std::fmt::Debug;
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, BitAnd, BitOr, BitXor, Div, DivAssign, Mul, MulAssign, Rem};
use std::ops::{Sub, SubAssign};

use self::sealed::{Arithmetic, Exact};

/// `f32` and the integers of up to 64 bits: the bound for a kernel that is generic over numbers.
/// It is sealed.
///
/// A `T: Number` also has `a.min(b)`, `a.max(b)` and `a.clamp(low, high)`, which mean what they do
/// for the type that `T` stands for.
pub trait Number:
    Arithmetic
    + Copy
    + Debug
    + Default
    + PartialOrd
    + Send
    + Sync
    + bytemuck::Pod
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + Sum
    + Product
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;

    /// `self as T`.
    fn cast<T: Number>(self) -> T {
        T::__from_exact(self.__exact())
    }
}

/// `u32` and `i32`, which the GPU can update atomically. It is sealed.
pub trait AtomicInteger:
    Number + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
}

impl AtomicInteger for u32 {}
impl AtomicInteger for i32 {}

mod sealed {
    /// Any number, without loss.
    pub enum Exact {
        Integer(i128),
        Float(f32),
    }

    /// A bound on `Number` brings these into scope, so their names must not clash with a user's.
    ///
    /// The three that do take `&self`, so that a bound such as `Ord` comes first and is not ambiguous.
    /// They are not in `Number`, whose import would make them ambiguous for every integer.
    pub trait Arithmetic: Sized {
        fn min(&self, other: Self) -> Self;
        fn max(&self, other: Self) -> Self;
        fn clamp(&self, min: Self, max: Self) -> Self;
        fn __exact(self) -> Exact;
        fn __from_exact(value: Exact) -> Self;
        fn __wrapping_sum(self, other: Self) -> Self;
        fn __wrapping_difference(self, other: Self) -> Self;
        fn __lesser(self, other: Self) -> Self;
        fn __greater(self, other: Self) -> Self;
    }
}

macro_rules! numbers {
    ($kind:ident, $add:ident, $sub:ident: $($ty:ty)*) => {$(
        impl Number for $ty {
            const ZERO: Self = 0 as $ty;
            const ONE: Self = 1 as $ty;
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;
        }

        impl Arithmetic for $ty {
            fn min(&self, other: Self) -> Self {
                (*self).min(other)
            }

            fn max(&self, other: Self) -> Self {
                (*self).max(other)
            }

            #[track_caller]
            fn clamp(&self, min: Self, max: Self) -> Self {
                (*self).clamp(min, max)
            }

            fn __exact(self) -> Exact {
                Exact::$kind(self as _)
            }

            fn __from_exact(value: Exact) -> Self {
                match value {
                    Exact::Integer(value) => value as $ty,
                    Exact::Float(value) => value as $ty,
                }
            }

            fn __wrapping_sum(self, other: Self) -> Self {
                self.$add(other)
            }

            fn __wrapping_difference(self, other: Self) -> Self {
                self.$sub(other)
            }

            fn __lesser(self, other: Self) -> Self {
                self.min(other)
            }

            fn __greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}

numbers!(Integer, wrapping_add, wrapping_sub: u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
numbers!(Float, add, sub: f32);

/// Math that the GPU's special function unit does in one step, to about 11 bits, for positive
/// normal operands and results. On the CPU these are the ordinary, accurate functions. It is sealed.
pub trait FastMath: Arithmetic {
    /// `1.0 / self`, of either sign.
    #[must_use]
    fn fast_recip(self) -> Self;
    /// `self / divisor`, of either sign.
    #[must_use]
    fn fast_div(self, divisor: Self) -> Self;
    /// `self.sqrt()`.
    #[must_use]
    fn fast_sqrt(self) -> Self;
    /// `1.0 / self.sqrt()`.
    #[must_use]
    fn fast_rsqrt(self) -> Self;
    /// `self.exp2()`, for an exponent of either sign.
    #[must_use]
    fn fast_exp2(self) -> Self;
    /// `self.log2()`.
    #[must_use]
    fn fast_log2(self) -> Self;
}

impl FastMath for f32 {
    fn fast_recip(self) -> Self {
        self.recip()
    }

    fn fast_div(self, divisor: Self) -> Self {
        self / divisor
    }

    fn fast_sqrt(self) -> Self {
        self.sqrt()
    }

    fn fast_rsqrt(self) -> Self {
        self.sqrt().recip()
    }

    fn fast_exp2(self) -> Self {
        self.exp2()
    }

    fn fast_log2(self) -> Self {
        self.log2()
    }
}
