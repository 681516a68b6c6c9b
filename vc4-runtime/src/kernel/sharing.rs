//! What the macros' code uses to share code between modules. `vc4-macros` explains the method.

pub use vc4_macros::resume;

pub use crate::{__no_copy as no_copy, __unmarked as unmarked};

/// Names a value that generated code in one place provides to that in another.
pub struct Key<const KEY: u64>;

/// `Local` is a type of the providing crate, which lets it write the `impl`. Its users infer it.
#[diagnostic::on_unimplemented(
    message = "a kernel uses this, but rustc could not confirm its meaning where it is defined",
    label = "not confirmed",
    note = "mark a free function `#[qpu_fn]` to see why, and `use` in its module the traits that it calls"
)]
pub trait Provides<Local, T> {
    /// The value.
    const VALUE: T;
}

/// Marks a struct or an enum that kernels in other modules can use.
#[diagnostic::on_unimplemented(
    message = "`{Self}` hides the marked type of its name, which kernels would use",
    note = "rename it, or put it in a `#[qpu_module]`"
)]
pub trait Marked<Key> {}

/// Compiles only if `T` has that mark.
pub const fn is_marked<Key, T: Marked<Key> + ?Sized>() {}

/// The bits of `value`, which are the same for every NaN.
pub const fn float_bits(value: f32) -> u32 {
    if value.is_nan() { f32::NAN } else { value }.to_bits()
}

/// A `usize` or an `isize` as a launch passes it. One that needs over 32 bits is a compile error.
pub const fn narrow_constant(value: i128, is_signed: bool) -> u32 {
    let fits =
        if is_signed { value as i32 as i128 == value } else { value as u32 as i128 == value };
    assert!(fits, "this kernel uses a `usize` or `isize` constant that needs over 32 bits");
    value as u32
}

/// Answers for a name that has no mark.
#[doc(hidden)]
#[macro_export]
macro_rules! __unmarked {
    ([($($next:tt)*) $($rest:tt)*] $($so_far:tt)*) => {
        $($next)*! { [$($rest)*] $($so_far)* () }
    };
}

/// Stands for the copy of a function in tools that do not compile kernels.
#[doc(hidden)]
#[macro_export]
macro_rules! __no_copy {
    ($($any:tt)*) => {
        ()
    };
}
