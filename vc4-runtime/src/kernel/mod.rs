//! The types that kernels name, as they work on the CPU.
//!
//! The macro gives each method its meaning on the GPU; nothing here runs there.

mod group;
mod item;
mod listing;
mod memory;
mod number;
pub(crate) mod support;

pub use group::{Group, run_groups};
pub use item::Item;
pub use listing::Listing;
pub use memory::{Atomics, GroupMemory, Scatter};
pub use number::{AtomicInteger, FastMath, Number};

/// Brings in the launchers of the OpenCL kernels that `vc4_core::Build::compile` built under this
/// name in the package's `build.rs`. Each kernel becomes a module with a `launch` function.
#[macro_export]
macro_rules! include_kernels {
    ($name:literal) => {
        ::core::include!(::core::concat!(::core::env!("OUT_DIR"), "/", $name, ".rs"));
    };
}

/// Defines the Rust form of an OpenCL struct, for `vc4_core::Build`.
#[doc(hidden)]
#[macro_export]
macro_rules! __plain_struct {
    ($doc:literal, ($($repr:tt)*), $name:ident { $($field:ident: $ty:ty,)* }) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr($($repr)*)]
        #[allow(missing_docs, non_camel_case_types, non_snake_case, unreachable_pub, clippy::all)]
        pub struct $name { $(pub $field: $ty,)* }

        const _: () = {
            const fn size<T: $crate::__private::bytemuck::Pod>() -> usize {
                ::core::mem::size_of::<T>()
            }
            assert!(::core::mem::size_of::<$name>() == 0 $(+ size::<$ty>())*);
            // SAFETY: the assertion shows that every field is `Pod`, and that there is no padding.
            unsafe impl $crate::__private::bytemuck::Zeroable for $name {}
            // SAFETY: as above.
            unsafe impl $crate::__private::bytemuck::Pod for $name {}
        };

        impl ::core::default::Default for $name {
            fn default() -> Self {
                $crate::__private::bytemuck::Zeroable::zeroed()
            }
        }
    };
}
