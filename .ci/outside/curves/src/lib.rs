//! Helpers for kernels: [`lift`] and [`Gain`].

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, clippy::pedantic)]

pub use levels::lift;

pub use self::gain::Gain;

#[vc4_runtime::qpu_module]
mod gain {
    /// A factor for levels.
    pub struct Gain(u32);

    impl Gain {
        /// Twice as bright.
        pub const DOUBLE: Self = Self(2);
    }

    impl core::ops::Mul<u32> for Gain {
        type Output = u32;

        fn mul(self, level: u32) -> u32 {
            super::lift(adjust(&self, level))
        }
    }

    fn adjust(gain: &Gain, level: u32) -> u32 {
        gain.0 * level
    }
}
