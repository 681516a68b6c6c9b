//! Code for the kernels of another crate to use.

#![allow(missing_docs)]

use vc4_runtime::{Number, qpu_fn, qpu_module};

pub use self::geometry::{Complex, Shape, Vec3 as Vector};

/// Neither marked nor public.
const SALT: u32 = 0x9e37_79b9;
const ROUNDS: usize = 3;

/// The tests have a private function of this name too.
#[qpu_fn]
fn mix(value: u32) -> u32 {
    (value ^ (value >> 15)).wrapping_mul(SALT)
}

#[qpu_fn]
pub fn hash(value: u32) -> u32 {
    (0..ROUNDS as u32).fold(value, |value, round| mix(value + round))
}

#[qpu_fn]
pub fn total<T: Number, const N: usize>(values: [T; N], weigh: impl Fn(T) -> T) -> T {
    values.into_iter().map(weigh).sum()
}

#[qpu_fn]
pub fn longer<'a, 'b: 'a, 'c>(a: &'a [u32], b: &'b [u32], margin: &'c usize) -> &'a [u32] {
    if a.len() + margin > b.len() { a } else { b }
}

#[qpu_module]
pub mod geometry {
    use core::ops::{Add, AddAssign, Mul};

    use bytemuck::{Pod, Zeroable};
    use vc4_runtime::Number;

    pub const AXES: usize = 3;
    pub const WEIGHTS: [(u8, f32); AXES] = [(1, 0.5), (2, 0.25), (3, 2.0)];
    pub const TWICE_THE_ROUNDS: usize = 2 * super::ROUNDS;

    pub type Gaussian = Complex<i32>;

    #[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
    #[repr(C)]
    pub struct Vec3 {
        parts: [f32; AXES],
    }

    impl Vec3 {
        pub const UP: Self = Self::new(0.0, 1.0, 0.0);

        pub const fn new(x: f32, y: f32, z: f32) -> Self {
            Self { parts: [x, y, z] }
        }

        pub fn dot(self, other: Self) -> f32 {
            self.zip(other, |a, b| a * b).parts.iter().sum()
        }

        fn zip(self, other: Self, join: impl Fn(f32, f32) -> f32) -> Self {
            Self { parts: core::array::from_fn(|axis| join(self.parts[axis], other.parts[axis])) }
        }

        /// The CPU alone uses this.
        pub fn describe(&self) -> String {
            format!("{:?}", self.parts)
        }
    }

    impl Add<&Vec3> for Vec3 {
        type Output = Self;

        fn add(self, other: &Self) -> Self {
            self.zip(*other, |a, b| a + b)
        }
    }

    impl Mul<Vec3> for f32 {
        type Output = Vec3;

        fn mul(self, vector: Vec3) -> Vec3 {
            Vec3 { parts: vector.parts.map(|part| self * part) }
        }
    }

    #[derive(Clone, Copy)]
    pub struct Complex<T> {
        pub re: T,
        pub im: T,
    }

    impl<T: Number> Complex<T> {
        pub const I: Self = Self { re: T::ZERO, im: T::ONE };

        pub fn norm(&self) -> T {
            square(self.re) + square(self.im)
        }
    }

    impl<T: Number> Mul for Complex<T> {
        type Output = Self;

        fn mul(self, Self { re, im }: Self) -> Self {
            Self { re: self.re * re - self.im * im, im: self.re * im + self.im * re }
        }
    }

    impl<T: Number> AddAssign<T> for Complex<T> {
        fn add_assign(&mut self, real: T) {
            self.re += real;
        }
    }

    fn square<T: Number>(value: T) -> T {
        value * value
    }

    #[derive(Clone, Copy, PartialEq)]
    pub enum Turn {
        Left = 1,
        Right = 4,
    }

    /// Only other crates implement this.
    pub trait Shape {
        const SIDES: u32;

        fn side(&self) -> u32;

        fn perimeter(&self) -> u32 {
            Self::SIDES * self.side()
        }
    }

    pub fn fence<S: Shape>(shapes: &[S]) -> u32 {
        shapes.iter().map(|shape| super::hash(shape.perimeter()) % 7 + S::SIDES).sum()
    }

    pub trait Double {
        fn double(self) -> Self;
    }

    impl Double for u32 {
        fn double(self) -> Self {
            self << 1
        }
    }
}
