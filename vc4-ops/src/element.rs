//! The numbers that generic operations take.

use vc4_runtime::Number;

/// `f32`, `u32` or `i32`. It is sealed.
pub trait Element: Number + sealed::Sealed {}

pub(crate) mod sealed {
    /// How to read a word. Operations handle words, so that types can share a kernel.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Kind {
        Float,
        Unsigned,
        Signed,
    }

    pub trait Sealed {
        const KIND: Kind;
    }
}

macro_rules! elements {
    ($($ty:ty: $kind:ident),*) => {$(
        impl Element for $ty {}

        impl sealed::Sealed for $ty {
            const KIND: sealed::Kind = sealed::Kind::$kind;
        }
    )*};
}

elements!(f32: Float, u32: Unsigned, i32: Signed);
