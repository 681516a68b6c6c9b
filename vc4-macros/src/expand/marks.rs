//! Marks shared items, and has rustc confirm that a name means an item with its mark.
//!
//! A name may lead to a carrier and yet mean an unmarked item, because an item hides what `*` imports
//! only in its own namespace. The marks change nothing for code that does not look for them.

use proc_macro2::{Literal, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Item, Signature, parse_quote};

use super::launcher::spell;
use super::link::name_carrier;
use crate::infer::{NameClaim, trait_marker};
use crate::parse::paths::text;
use crate::parse::unit::{NamedItem, UnitId};
use crate::tree::Constant;
use crate::types::{Head, Int, Ty};

/// Marks a shared item, and gives the items that go beside it.
pub fn share(item: &mut Item, unit: &UnitId) -> TokenStream {
    let Some(NamedItem { name, visibility, .. }) = NamedItem::of(item) else {
        return TokenStream::new();
    };
    let (key, mut beside) = (unit.key(quote!(#name)), name_carrier(unit, name, visibility));
    match item {
        // A lifetime is the one thing that a function can have and its callers need not mention.
        Item::Fn(syn::ItemFn { attrs, sig, .. }) => {
            attrs.push(parse_quote!(#[allow(unused_lifetimes, single_use_lifetimes, clippy::extra_unused_lifetimes)]));
            sig.generics.params.insert(0, parse_quote!(#[cfg(not(doc))] '__qpu: '__qpu));
        }
        Item::Struct(syn::ItemStruct { ident, generics, .. })
        | Item::Enum(syn::ItemEnum { ident, generics, .. }) => {
            let (params, args, bounds) = generics.split_for_impl();
            beside.extend(quote! {
                #[allow(warnings, unused, deprecated, clippy::all, clippy::pedantic)]
                #[doc(hidden)]
                impl #params ::vc4_runtime::__private::Marked<#key> for #ident #args #bounds {}
            });
        }
        Item::Trait(item) => item.items.extend(trait_marker(unit, item).map(|marker| {
            parse_quote!(#[doc(hidden)] #[allow(warnings, unused, non_snake_case)] fn #marker(&self) {})
        })),
        _ => {}
    }
    beside
}

/// `path`, with the lifetime arguments that the function `sig` takes once it is marked.
pub fn function(path: &syn::ExprPath, sig: &Signature) -> TokenStream {
    let mut path = path.clone();
    if let Some(last) = path.path.segments.last_mut() {
        let given: Vec<_> = match &last.arguments {
            syn::PathArguments::AngleBracketed(list) => list.args.iter().collect(),
            _ => Vec::new(),
        };
        let given = given.iter().filter(|arg| !matches!(arg, syn::GenericArgument::Lifetime(_)));
        let span = last.ident.span();
        let lifetimes = (0..=early_lifetimes(sig)).map(|_| syn::Lifetime::new("'_", span));
        let list = syn::parse_quote_spanned!(span=> ::<#(#lifetimes,)* #(#given),*>);
        last.arguments = syn::PathArguments::AngleBracketed(list);
    }
    path.into_token_stream()
}

/// How many of its lifetimes a caller may give: those in bounds, and those in the result alone.
fn early_lifetimes(sig: &Signature) -> usize {
    fn mentions(tokens: TokenStream, lifetime: &syn::Lifetime) -> bool {
        let tokens: Vec<_> = tokens.into_iter().collect();
        tokens.iter().enumerate().any(|(at, token)| match (token, tokens.get(at + 1)) {
            (TokenTree::Group(group), _) => mentions(group.stream(), lifetime),
            (TokenTree::Punct(quote), Some(TokenTree::Ident(name))) => {
                quote.as_char() == '\'' && *name == lifetime.ident
            }
            _ => false,
        })
    }
    let Signature { generics, inputs, output, .. } = sig;
    let (types, outlived) = (generics.type_params(), generics.lifetimes().map(|own| &own.bounds));
    let opaque = inputs.iter().filter(|input| {
        matches!(input, syn::FnArg::Typed(input) if matches!(*input.ty, syn::Type::ImplTrait(_)))
    });
    let clause = &generics.where_clause;
    let bounds = quote!(#(#types)* #(#outlived)* #(#opaque)* #clause);
    let is_early = |param: &&syn::LifetimeParam| {
        let is_in = |tokens| mentions(tokens, &param.lifetime);
        !param.bounds.is_empty()
            || is_in(bounds.clone())
            || (is_in(quote!(#output)) && !is_in(quote!(#inputs)))
    };
    generics.lifetimes().filter(is_early).count()
}

/// Statements that compile only if the claim holds.
pub fn confirm(claim: &NameClaim) -> TokenStream {
    let here = TokenStream::new();
    match claim {
        NameClaim::Type { path, args, ty, marker } => {
            let args = args.iter().map(|arg| spell(arg, &here));
            let (written, ty) = (quote_spanned!(path.span()=> #path<#(#args),*>), spell(ty, &here));
            let marked = marker.map(|key| {
                quote_spanned!(path.span()=> ::vc4_runtime::__private::is_marked::<#key, #written>();)
            });
            let message = format!("kernels run no destructors, and `{}` has one", text(path));
            let is_undropped = marker.map(|_| {
                quote_spanned!(path.span()=> ::core::assert!(!::core::mem::needs_drop::<#written>(), #message);)
            });
            quote_spanned! {path.span()=>
                let _: ::core::marker::PhantomData<#written> = ::core::marker::PhantomData::<#ty>;
                #marked #is_undropped
            }
        }
        NameClaim::Variant(name) => {
            let (option, result) =
                (quote!(::core::option::Option::<()>), quote!(::core::result::Result::<(), ()>));
            let (value, pat) = match name.to_string().as_str() {
                "None" => (quote_spanned!(name.span()=> #name::<()>), quote!(#option::None)),
                "Some" => (quote!(#option::Some(())), quote!(#name(()))),
                _ => (quote!(#result::#name(())), quote!(#name(()))),
            };
            let message = format!("kernels take `{name}` to be the standard one");
            quote_spanned!(name.span()=> ::core::assert!(::core::matches!(#value, #pat), #message);)
        }
        NameClaim::Trait { path, marker } => quote_spanned! {path.span()=>
            fn is_marked<T: #path + ?::core::marker::Sized>(value: &T) {
                value.#marker();
            }
        },
        NameClaim::Constant { path, value, ty } => {
            let mut expected = Vec::new();
            let message =
                format!("an unmarked constant hides the `{}` that kernels use", text(path));
            let test = |bits| quote_spanned!(path.span()=> ::core::assert!(#bits == __EXPECTED[__at], #message); __at += 1;);
            let tests = leaf_tests(quote!(__value), ty.peeled(), &test);
            leaf_bits(value, ty.peeled(), &mut expected);
            let (expected, spelled) =
                (expected.into_iter().map(Literal::u32_suffixed), spell(ty, &here));
            quote_spanned! {path.span()=>
                const __EXPECTED: &[::core::primitive::u32] = &[#(#expected),*];
                let (mut __at, __value): (::core::primitive::usize, &#spelled) = (0, &#path);
                #tests
                ::core::assert!(__at == __EXPECTED.len(), #message);
            }
        }
    }
}

/// Runs `test` on each word of the numbers in `value`. A struct's fields may be private, so its mark
/// must do.
fn leaf_tests(
    value: TokenStream,
    ty: &Ty,
    test: &dyn Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let (word, wide) = (quote!(::core::primitive::u32), quote!(::core::primitive::u64));
    match ty.head() {
        Head::Array | Head::Slice => {
            let inner = leaf_tests(quote!(__value), ty.inner(), test);
            quote!({
                let (__all, mut __index) = (#value, 0);
                while __index < __all.len() {
                    let __value = &__all[__index];
                    #inner
                    __index += 1;
                }
            })
        }
        Head::Tuple => {
            let parts = ty.args().iter().enumerate().map(|(at, part)| (syn::Index::from(at), part));
            parts.map(|(at, part)| leaf_tests(quote!((&#value.#at)), part, test)).collect()
        }
        Head::Int(Int { bits: 64, .. }) => {
            [quote!((*#value as #word)), quote!(((*#value as #wide >> 32) as #word))]
                .map(test)
                .into_iter()
                .collect()
        }
        Head::Int(_) | Head::Bool => test(quote!((*#value as #word))),
        Head::F32 | Head::F64 => {
            test(quote!(::vc4_runtime::__private::float_bits(*#value as ::core::primitive::f32)))
        }
        _ => TokenStream::new(),
    }
}

/// The words that [`leaf_tests`] finds.
fn leaf_bits(value: &Constant, ty: &Ty, words: &mut Vec<u32>) {
    match (value, ty.head()) {
        (Constant::Parts(parts), Head::Array | Head::Slice) => {
            parts.iter().for_each(|part| leaf_bits(part, ty.inner(), words));
        }
        (Constant::Parts(parts), Head::Tuple) => {
            parts.iter().zip(ty.args()).for_each(|(part, ty)| leaf_bits(part, ty, words));
        }
        (&Constant::Int(value), Head::Int(Int { bits: 64, .. })) => {
            words.extend([value as u32, (value >> 32) as u32]);
        }
        (&Constant::Int(value), Head::Int(_) | Head::Bool) => words.push(value as u32),
        (&Constant::Float(value), _) => {
            words.push(if value.is_nan() { f32::NAN } else { value as f32 }.to_bits());
        }
        _ => {}
    }
}
