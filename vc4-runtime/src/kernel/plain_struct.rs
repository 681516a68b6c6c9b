//! The Rust form of an OpenCL struct, for `vc4_core::Build`.

#[doc(hidden)]
#[macro_export]
macro_rules! __plain_struct {
    ($doc:literal, ($($repr:tt)*), $name:ident { $($field:ident: $ty:ty,)* }) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[derive($crate::__private::bytemuck::Pod, $crate::__private::bytemuck::Zeroable)]
        #[bytemuck(crate = "::vc4_runtime::__private::bytemuck")]
        #[repr($($repr)*)]
        #[allow(missing_docs, non_camel_case_types, non_snake_case, unreachable_pub, clippy::all)]
        pub struct $name { $(pub $field: $ty,)* }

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
