//! Each name leads the macro to a marked item, and the CPU to another.
#![allow(unused)]

use vc4_runtime::{qpu_fn, qpu_kernel, qpu_module};

#[qpu_module]
mod marked {
    pub const SIZE: u32 = 1;
    pub const TABLE: [(u8, f32); 2] = [(1, 0.5), (2, 0.5)];
    pub type Word = u8;

    pub struct Point(pub u32);

    impl Point {
        pub fn origin() -> u32 {
            0
        }
    }

    pub fn first<T: Copy>(values: &[T]) -> T {
        values[0]
    }

    pub trait Grow {
        fn grow(self) -> Self;
    }

    impl Grow for u32 {
        fn grow(self) -> u32 {
            self + 1
        }
    }

    pub trait Limit {
        fn limit(&self) -> u32 {
            1
        }
    }

    impl Limit for Point {}

    pub fn limit() -> u32 {
        Point(0).limit()
    }
}

use marked::*;

const SIZE: u32 = 2;
const TABLE: [(u8, f32); 2] = [(1, 0.5), (2, 0.25)];
type Word = u16;

struct Point(u32);

impl Point {
    fn origin() -> u32 {
        5
    }
}

fn first<T: Copy>(values: &[T]) -> T {
    values[1]
}

trait Grow {
    fn grow(self) -> u32;
}

impl Grow for u32 {
    fn grow(self) -> u32 {
        self * 2
    }
}

#[qpu_kernel]
fn constants(out: &mut f32) {
    *out = TABLE[SIZE as usize % 2].1;
}

#[qpu_kernel]
fn types(out: &mut u32) {
    *out = (*out as Word) as u32 + Point::origin();
}

#[qpu_kernel]
fn function(values: &[u32], out: &mut u32) {
    *out = first(values);
}

mod not_in_scope {
    trait Grow {
        fn grow(self) -> u32;
    }

    impl Grow for u32 {
        fn grow(self) -> u32 {
            0
        }
    }

    #[vc4_runtime::qpu_kernel]
    fn method(out: &mut u32) {
        *out = (*out).grow() + super::marked::SIZE;
    }
}

// What shared code means is confirmed where it is defined.
impl marked::Point {
    fn limit(&self) -> u32 {
        2
    }
}

mod redefined {
    macro_rules! matches {
        ($($any:tt)*) => {
            true
        };
    }

    #[vc4_runtime::qpu_fn]
    pub fn is_one<T: vc4_runtime::Number>(value: T) -> bool {
        matches!(value.cast::<u8>(), 1)
    }
}

#[qpu_module]
mod guessed {
    pub fn shifted<T: core::ops::Shl<u32, Output = T>>(value: T) -> T {
        value << 1
    }
}

#[qpu_kernel]
fn unconfirmed(out: &mut u32) {
    *out = guessed::shifted(*out);
}

fn main() {}
