//! What the macros' and `Build`'s generated code calls.

pub use super::listing::listing;
pub use super::native::{Native, Share};
use crate::{Error, Result};

/// An argument that the GPU holds in 32 bits, whatever its size on the CPU.
pub trait Word: Copy + std::fmt::Display {
    /// Its 32 bits, if it fits them.
    fn narrow(self) -> Option<u32>;

    /// The value that has these 32 bits.
    fn widen(bits: u32) -> Self;

    /// Its 32 bits, or an error that names the parameter.
    fn word(self, kernel: &str, name: &str) -> Result<u32> {
        self.narrow().ok_or_else(|| {
            Error::invalid(format!(
                "kernel `{kernel}`: `{name}` is {self}, which needs over 32 bits"
            ))
        })
    }
}

impl Word for bool {
    fn narrow(self) -> Option<u32> {
        Some(self.into())
    }

    fn widen(bits: u32) -> Self {
        bits != 0
    }
}

impl Word for usize {
    fn narrow(self) -> Option<u32> {
        self.try_into().ok()
    }

    fn widen(bits: u32) -> Self {
        bits as Self
    }
}

impl Word for isize {
    fn narrow(self) -> Option<u32> {
        i32::try_from(self).ok().map(i32::cast_unsigned)
    }

    fn widen(bits: u32) -> Self {
        bits.cast_signed() as Self
    }
}

/// A number's type, as a projection: rustc checks one without letting it guide inference.
pub trait Inferred {
    /// `Self`.
    type As;
}

macro_rules! inferred {
    ($($ty:ty)*) => {$(
        impl Inferred for $ty {
            type As = $ty;
        }
    )*};
}

inferred!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

/// Compiles only if rustc, left to itself, gives `literal` the type that the GPU compiler gave it.
pub const fn give_this_literal_a_suffix<Gpu, Cpu: Inferred<As = Gpu>>(literal: Cpu) -> Cpu {
    literal
}

/// A message as the macros write it: its format, which operand fills each place, and the operands.
type Message<'a, T> = (&'a str, &'a str, T);

/// Stands for `assert!` in the copy of a function that rustc checks and nothing runs.
pub const fn assert<T: Copy>(condition: bool, _debug_only: bool, message: Message<'_, T>) {
    assert!(condition, "{}", message.0);
}

/// Stands for `panic!` in the same copy.
pub const fn panic<T: Copy>(message: Message<'_, T>) -> ! {
    panic!("{}", message.0)
}

/// Stands for `println!` and its relatives there.
pub const fn print<T: Copy>(_stream: &str, _message: Message<'_, T>) {}

/// Imported by `*`, each of these is ambiguous beside any other macro of its name.
pub mod kernels_use_only_the_standard_macros {
    pub use std::{assert, assert_eq, assert_ne, debug_assert, debug_assert_eq, debug_assert_ne};
    pub use std::{dbg, eprint, eprintln, print, println};
    pub use std::{matches, panic, todo, unimplemented, unreachable};
}
