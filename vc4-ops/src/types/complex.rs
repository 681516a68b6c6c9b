//! Complex numbers.

#[vc4_runtime::qpu_module]
pub mod marked {
    use core::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

    /// A complex number, for kernels and the CPU alike.
    ///
    /// It has the layout of `[f32; 2]` and of `num_complex::Complex32`, so their buffers
    /// [`cast`](vc4_runtime::BufferSlice::cast) to one another.
    #[repr(C)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    pub struct Complex {
        /// The real part.
        pub re: f32,
        /// The imaginary part.
        pub im: f32,
    }

    impl Complex {
        /// 0.
        pub const ZERO: Self = Self::new(0.0, 0.0);
        /// 1.
        pub const ONE: Self = Self::new(1.0, 0.0);
        /// The square root of -1.
        pub const I: Self = Self::new(0.0, 1.0);

        /// `re + im * I`.
        pub const fn new(re: f32, im: f32) -> Self {
            Self { re, im }
        }

        /// The number with this magnitude, at this angle in radians.
        pub fn from_polar(norm: f32, arg: f32) -> Self {
            let (sin, cos) = arg.sin_cos();
            Self::new(norm * cos, norm * sin)
        }

        /// The conjugate.
        pub fn conj(self) -> Self {
            Self::new(self.re, -self.im)
        }

        /// The square of the magnitude.
        pub fn norm_sqr(self) -> f32 {
            self.re * self.re + self.im * self.im
        }

        /// The magnitude.
        pub fn norm(self) -> f32 {
            self.re.hypot(self.im)
        }

        /// The angle, from -π to π.
        pub fn arg(self) -> f32 {
            self.im.atan2(self.re)
        }
    }

    impl Add for Complex {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self::new(self.re + other.re, self.im + other.im)
        }
    }

    impl Sub for Complex {
        type Output = Self;

        fn sub(self, other: Self) -> Self {
            Self::new(self.re - other.re, self.im - other.im)
        }
    }

    impl Neg for Complex {
        type Output = Self;

        fn neg(self) -> Self {
            Self::new(-self.re, -self.im)
        }
    }

    impl Mul for Complex {
        type Output = Self;

        fn mul(self, other: Self) -> Self {
            Self::new(
                self.re * other.re - self.im * other.im,
                self.re * other.im + self.im * other.re,
            )
        }
    }

    impl Mul<f32> for Complex {
        type Output = Self;

        fn mul(self, factor: f32) -> Self {
            Self::new(self.re * factor, self.im * factor)
        }
    }

    impl Div for Complex {
        type Output = Self;

        fn div(self, other: Self) -> Self {
            self * other.conj() / other.norm_sqr()
        }
    }

    impl Div<f32> for Complex {
        type Output = Self;

        fn div(self, divisor: f32) -> Self {
            Self::new(self.re / divisor, self.im / divisor)
        }
    }

    impl AddAssign for Complex {
        fn add_assign(&mut self, other: Self) {
            *self = *self + other;
        }
    }

    impl SubAssign for Complex {
        fn sub_assign(&mut self, other: Self) {
            *self = *self - other;
        }
    }

    impl MulAssign for Complex {
        fn mul_assign(&mut self, other: Self) {
            *self = *self * other;
        }
    }
}
