//! On the CPU each of these names means something that the macro cannot see.
#![allow(unused, unstable_name_collisions, nonstandard_style)]

use vc4_runtime::{qpu_kernel, qpu_module};

#[qpu_module]
mod macro_in_impl {
    trait Shape {
        fn area(&self) -> i32 {
            0
        }
    }
    struct Square(i32);
    macro_rules! area {
        () => {
            fn area(&self) -> i32 {
                self.0 * self.0
            }
        };
    }
    impl Shape for Square {
        area!();
    }
    #[qpu_kernel]
    fn kernel(out: &mut i32) {
        *out = Square(*out).area();
    }
}

#[qpu_module]
mod inherent {
    #[derive(Clone, Default)]
    pub struct Point(pub i32);
    trait Limit {
        const LIMIT: i32 = 1;
    }
    impl Limit for Point {}
    macro_rules! limit {
        () => {
            impl Point {
                const LIMIT: i32 = 2;
            }
        };
    }
    limit!();
    #[qpu_kernel]
    fn kernel(out: &mut i32) {
        *out = Point::default().clone().0 + Point::LIMIT;
    }
}

impl inherent::Point {
    fn default() -> Self {
        Self(5)
    }
    fn clone(&self) -> Self {
        Self(6)
    }
}

#[qpu_module]
mod hidden_variant {
    enum Letter {
        A,
        B,
    }
    use Letter::*;
    macro_rules! constant {
        ($name:ident) => {
            const $name: Letter = Letter::B;
        };
    }
    constant!(A);
    #[qpu_kernel]
    fn kernel(out: &mut i32) {
        *out = A as i32;
    }
}

mod extensions {
    trait Length {
        fn len(&self) -> usize {
            0
        }
    }
    impl Length for [u32; 2] {}

    #[vc4_runtime::qpu_kernel]
    fn nearer_receiver(out: &mut u32) {
        *out = [*out; 2].len() as u32;
    }

    trait Rough: Sized {
        fn fast_sqrt(self) -> Self {
            self
        }
        fn signum(self) -> Self {
            self
        }
    }
    impl Rough for f32 {}
    impl Rough for u32 {}

    #[vc4_runtime::qpu_kernel]
    fn in_place_of_ours(out: &mut f32) {
        *out = (*out).fast_sqrt();
    }

    #[vc4_runtime::qpu_kernel]
    fn where_std_has_none(out: &mut u32) {
        *out = u32::signum(*out);
    }

    #[vc4_runtime::qpu_kernel]
    fn through_a_bound(out: &mut f32) {
        fn sign<T: Rough>(value: T) -> T {
            value.signum()
        }
        *out = sign(*out);
    }
}

mod redefined {
    macro_rules! matches {
        ($($any:tt)*) => {
            true
        };
    }

    #[vc4_runtime::qpu_kernel]
    fn kernel(out: &mut u32) {
        *out = matches!(*out, 1) as u32;
    }
}

macro_rules! with_a_variable_of_its_own {
    ($name:ident) => {
        #[qpu_kernel]
        fn hygiene(out: &mut i32) {
            fn scale() -> impl Fn(i32) -> i32 {
                |$name| {
                    let t = 2;
                    $name * t
                }
            }
            *out = scale()(*out);
        }
    };
}
with_a_variable_of_its_own!(t);

#[qpu_kernel]
fn literal_behind_impl(out: &mut u8) {
    fn three() -> impl Fn() -> u8 {
        let small = 3;
        move || u8::from(small)
    }
    *out = three()();
}

macro_rules! with_a_label_of_its_own {
    ($label:lifetime) => {
        #[qpu_kernel]
        fn labels(out: &mut u32) {
            $label: {
                'done: {
                    break $label;
                }
                *out = 1;
            }
        }
    };
}
with_a_label_of_its_own!('done);

#[qpu_module]
mod conversion {
    pub struct Level(pub u32);
    impl From<u32> for Level {
        fn from(level: u32) -> Self {
            Self(level)
        }
    }
    #[qpu_kernel]
    fn literal_chooses_an_impl(out: &mut u32) {
        *out = Level::from(1).0;
    }
}

impl From<i32> for conversion::Level {
    fn from(_: i32) -> Self {
        Self(0)
    }
}

mod standard_names {
    type u16 = u8;
    const None: Option<u32> = Some(1);

    #[vc4_runtime::qpu_kernel]
    fn kernel(out: &mut u32) {
        *out = None.unwrap_or(*out as u16 as u32);
    }
}

#[qpu_module]
mod generic_inherent {
    #[derive(Clone)]
    pub struct Flagged<const ON: bool>(pub u32);
    #[derive(Clone)]
    pub struct Wrapper<T>(pub T, pub u32);

    #[qpu_kernel]
    fn kernel(out: &mut u32) {
        #[derive(Clone)]
        struct Local;
        *out = Flagged::<true>(1).clone().0 + Wrapper(Local, 2).clone().1;
    }
}

impl generic_inherent::Flagged<true> {
    fn clone(&self) -> Self {
        Self(0)
    }
}

impl<T> generic_inherent::Wrapper<T> {
    fn clone(&self) -> (u32, u32) {
        (0, 0)
    }
}

fn main() {}
