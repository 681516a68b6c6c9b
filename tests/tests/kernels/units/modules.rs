//! Modules that use one another, nest, and hide one another's names.

use vc4_runtime::{Item, qpu_kernel, qpu_module};

pub use self::luma::luma;
use super::compare_launches;

mod luma {
    #[vc4_runtime::qpu_fn]
    pub fn luma([red, green]: [u32; 2]) -> u32 {
        (red + 3 * green) / 4
    }
}

#[qpu_module]
mod even {
    use super::*;

    pub const STEP: u32 = 2;

    fn helper(n: u32) -> u32 {
        n * 10
    }

    pub fn down(n: u32) -> u32 {
        helper(n) + odd::STEP
    }

    #[qpu_kernel]
    pub fn kernel(item: Item, out: &mut u32) {
        *out = odd::up(item.index() as u32) + luma([STEP, 8]);
    }
}

#[qpu_module]
mod odd {
    use super::even::{self, down};

    pub const STEP: u32 = even::STEP + 1;

    #[cfg(test)]
    fn helper(n: u32) -> u32 {
        n + 1
    }

    #[cfg(not(test))]
    fn helper(n: u32) -> u32 {
        missing(n)
    }

    pub(super) fn up(n: u32) -> u32 {
        down(helper(n))
    }

    #[cfg(test)]
    #[qpu_kernel]
    pub fn kernel(item: vc4_runtime::Item, out: &mut u32) {
        even::kernel(item, out);
        *out += up(STEP);
    }
}

#[test]
fn modules_use_each_other() {
    compare_launches!(even::kernel, 20);
    compare_launches!(odd::kernel, 20);
}

#[qpu_module(targets(firmware))]
mod outer {
    struct Pair(u32, u32);

    impl Pair {
        fn sum(&self) -> u32 {
            self.0 + self.1
        }
    }

    fn pair(n: u32) -> Pair {
        Pair(n, inner::deepest::BASE)
    }

    pub mod inner {
        use vc4_runtime::{Item, qpu_kernel};

        pub mod deepest {
            pub const BASE: u32 = 100;
        }

        #[qpu_kernel]
        pub fn inherits(out: &mut u32) {
            *out = 1;
        }

        #[qpu_kernel(targets(drm, firmware))]
        pub fn kernel(item: Item, out: &mut u32) {
            *out = super::pair(item.index() as u32).sum() + deepest::BASE;
        }
    }
}

#[test]
fn nested_modules_see_private_items_and_take_their_parents_options() {
    compare_launches!(outer::inner::kernel, 20);
    assert!(outer::inner::inherits::listing(vc4_runtime::Target::Firmware).is_ok());
    assert!(outer::inner::inherits::listing(vc4_runtime::Target::Drm).is_err());
}

#[qpu_module]
mod hiding {
    use super::even::*;

    /// It hides the one that `*` imports.
    fn down(n: u32) -> u32 {
        n / STEP
    }

    #[qpu_kernel]
    pub fn halve(item: super::Item, out: &mut u32) {
        *out = down(item.index() as u32) + super::even::down(1);
    }
}

macro_rules! same_tokens {
    ($($name:ident = $value:literal)*) => {$(
        mod $name {
            const VALUE: u32 = $value;

            #[vc4_runtime::qpu_fn]
            pub fn value() -> u32 {
                VALUE
            }
        }
    )*};
}
same_tokens!(first = 1 second = 20);

#[test]
fn equal_names_stay_apart() {
    #[vc4_runtime::qpu_fn]
    fn local(n: u32) -> u32 {
        n + first::value() + second::value()
    }

    #[qpu_kernel]
    fn inside_a_function(item: Item, out: &mut u32) {
        *out = local(item.index() as u32);
    }

    compare_launches!(hiding::halve, 20);
    compare_launches!(inside_a_function, 20);
}
