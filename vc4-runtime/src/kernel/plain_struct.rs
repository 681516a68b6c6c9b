//! The Rust form of an OpenCL struct, for `vc4_core::Build`.

/// Implements `Pod` itself, because every application would otherwise have to build bytemuck's derive.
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
            const fn plain_size<T: $crate::__private::bytemuck::Pod>() -> ::core::primitive::usize {
                ::core::mem::size_of::<T>()
            }
            ::core::assert!(::core::mem::size_of::<$name>() == 0 $(+ plain_size::<$ty>())*);

            // SAFETY: the assertion compiles only if every field is `Pod` and there is no padding.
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

/// ```
/// #![forbid(unsafe_code)]
/// vc4_runtime::__plain_struct! { "", (C), Whole { a: u16, b: [u8; 2], } }
/// ```
/// ```compile_fail,E0080
/// vc4_runtime::__plain_struct! { "", (C), Padded { a: u16, b: u8, } }
/// ```
/// ```compile_fail,E0277
/// vc4_runtime::__plain_struct! { "", (C), NotPlain { a: bool, } }
/// ```
#[cfg(doctest)]
struct OnlyPlainDataCompiles;
