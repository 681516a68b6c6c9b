//! Lets generated code use a value that other generated code defines, wherever that is.
//!
//! Nothing inside `const _` has a path, and a macro does not know its module's. But rustc finds an
//! `impl` from anywhere, so each value is one, for a type that is named by a [`Key`].

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

use super::launcher::spell;
use crate::infer::PassedConstant;
use crate::parse::unit::Key;
use crate::types::{Head, Int, Ty};

pub fn provide(key: Key, ty: &TokenStream, value: &TokenStream) -> TokenStream {
    quote! {
        #[allow(warnings, unused, unreachable_pub, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            pub struct __Here;
            impl ::vc4_runtime::__private::Provides<__Here, #ty> for #key {
                const VALUE: #ty = #value;
            }
        };
    }
}

/// If nothing provides it, the error is at `span`.
pub fn provided(Key(key): Key, ty: &TokenStream, span: Span) -> TokenStream {
    quote_spanned! {span=>
        <::vc4_runtime::__private::Key<#key> as ::vc4_runtime::__private::Provides<_, #ty>>::VALUE
    }
}

pub fn constant(PassedConstant { key, value, ty, .. }: &PassedConstant) -> TokenStream {
    provide(*key, &spell(ty, &TokenStream::new()), value)
}

/// The value of a passed constant, as the `u64` that a launch takes.
pub fn constant_bits(key: Key, ty: &Ty, span: Span) -> TokenStream {
    let value = provided(key, &spell(ty, &TokenStream::new()), span);
    let bits = match ty.head() {
        Head::F32 => quote!(#value.to_bits()),
        Head::Int(Int { is_size: true, signed, .. }) => {
            quote_spanned!(span=> ::vc4_runtime::__private::narrow_constant(#value as _, #signed))
        }
        _ => value,
    };
    quote!(#bits as ::core::primitive::u64)
}
