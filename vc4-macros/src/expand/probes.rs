//! Code that compiles only if a name means to rustc what it meant to us.
//!
//! Most of it offers rustc a second meaning, which is an error if a third is in scope. rustc prints
//! the names of these stand-ins, so they say what is wrong.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, Ident};

use super::launcher::{moved_inward, spell};
use super::marks;
use crate::infer::{Claims, Form, MethodClaim, Provider};
use crate::types::{Head, Spelling, Ty};

/// `receiver`, as a place of the same type. Only code that is not borrow-checked can use it.
pub fn receiver(receiver: &Expr, claim: &MethodClaim) -> Option<TokenStream> {
    let (name, held) = (&claim.name, held(&claim.name));
    let value = |derefs: usize| {
        let stars = std::iter::repeat_n(quote!(*), derefs + 1);
        quote_spanned!(name.span()=> (#(#stars)* #held))
    };
    let written = |&Form { derefs, borrow }: &Form| {
        let borrow = borrow.map(|mutable| if mutable { quote!(&mut) } else { quote!(&) });
        let value = value(derefs);
        quote_spanned!(name.span()=> (#borrow #value))
    };
    let earlier =
        claim.earlier.iter().map(written).map(
            |form| quote_spanned!(name.span()=> let _: KernelsCannotSeeThisItem = #form.#name();),
        );
    let marker = claim.marker.as_ref().map(|(form, marker)| {
        let (form, marker) = (written(form), Ident::new(&marker.to_string(), name.span()));
        quote_spanned!(name.span()=> (&#form).#marker();)
    });
    let earlier = (!claim.earlier.is_empty()).then(|| with_rival(name, earlier.collect()));
    let number = claim.number.as_ref().map(|(derefs, of)| provided(&value(*derefs), name, of));
    // A field of a packed struct can be copied, but not borrowed.
    let is_by_value = earlier.is_none() && matches!(claim.number, Some((0, _)));
    let receiver = if is_by_value { quote!({ (#receiver) }) } else { quote!(#receiver) };
    (earlier.is_some() || number.is_some() || marker.is_some())
        .then(|| quote!((*{ let #held = &#receiver; if false { #earlier #number #marker } #held })))
}

/// `path`, which names the item `name` of the number type `ty`.
pub fn path(path: &Expr, ty: &syn::Type, name: &Ident, provider: &Provider) -> TokenStream {
    let held = held(name);
    let probe = provided(&quote_spanned!(name.span()=> (*#held)), name, provider);
    let import = matches!(provider, Provider::Number).then(|| {
        quote!(
            use ::vc4_runtime::Number as _;
        )
    });
    quote!(({ #import if false { let #held: &#ty = loop {}; #probe } #path }))
}

/// `expansion`, which stands for the standard macro `name`.
pub fn standard_macro(expansion: &Expr, name: &Ident) -> TokenStream {
    let arguments = match name.to_string().trim_start_matches("debug_") {
        "assert" => quote!(true),
        "print" | "eprint" => quote!(""),
        "assert_eq" | "assert_ne" | "matches" => quote!(0, 0),
        _ => quote!(),
    };
    // A macro that is imported by `*` may hide no other.
    quote!(({
        const _: fn() = || {
            use ::vc4_runtime::__private::kernels_use_only_the_standard_macros::*;
            #name!(#arguments);
        };
        #expansion
    }))
}

/// The probes that stand among the module's items.
pub fn items(claims: &Claims) -> TokenStream {
    let not_inherent = claims.not_inherent.iter().map(|(ty, name)| {
        let mut imports = Vec::new();
        let ty = spell(&imported(ty, &mut imports), &quote!(super::));
        let probe = quote_spanned!(name.span()=> const _: KernelsCannotSeeThisItem = <#ty>::#name;);
        // With no other trait in scope, only an inherent item can come before this one.
        quote! {
            mod outer {
            use super::*;
            #(#imports)*
            #[no_implicit_prelude]
            mod probe {
                struct KernelsCannotSeeThisItem;
                trait Absent {
                    const #name: KernelsCannotSeeThisItem = KernelsCannotSeeThisItem;
                }
                impl<T> Absent for T {}
                #probe
            }
            }
        }
    });
    let variants = claims.variants.iter().map(|(owner, syn::Variant { ident: name, fields, .. })| {
        let message = format!("a macro hides `{owner}::{name}`, which kernels take `{name}` for");
        match fields {
            syn::Fields::Unit => {
                quote_spanned!(name.span()=> ::core::assert!(::core::matches!(#name, #owner::#name), #message);)
            }
            syn::Fields::Unnamed(_) => quote_spanned!(name.span()=> |it: #owner| ::core::matches!(it, #name(..));),
            syn::Fields::Named(_) => quote_spanned!(name.span()=> |it: #owner| ::core::matches!(it, #name { .. });),
        }
    });
    let wrap = |probe| quote!(#[allow(warnings, unused, unused_results, elided_lifetimes_in_paths, clippy::all, clippy::pedantic)] const _: () = { #probe };);
    not_inherent.chain(variants).chain(claims.names.iter().map(marks::confirm)).map(wrap).collect()
}

/// `ty`, for a module inside one with these `imports`, which need not see any crate.
fn imported(ty: &Ty, imports: &mut Vec<TokenStream>) -> Ty {
    if ty.head() == Head::Parameter {
        return ty.clone();
    }
    let args = ty.args().iter().map(|arg| imported(arg, imports)).collect();
    let Some(name) = ty.name() else { return Ty::new(ty.head(), args) };
    if let Spelling::Outside(path) = ty.spelling() {
        let (path, alias) =
            (moved_inward(path.clone()), format_ident!("__{name}{}", imports.len()));
        imports.push(quote!(use #path as #alias;));
        return Ty::named(ty.head(), &alias, Spelling::Own, args, Vec::new());
    }
    Ty::named(ty.head(), name, Spelling::Own, args, Vec::new())
}

/// The variable that refers to the receiver. Errors about it point at the method's `name`.
fn held(name: &Ident) -> Ident {
    Ident::new("__receiver", name.span())
}

/// Runs `probes` where every type has a method `name`. It loses to an inherent method that takes the
/// same `self`, and is ambiguous beside a trait's.
fn with_rival(name: &Ident, probes: TokenStream) -> TokenStream {
    quote!({
        struct KernelsCannotSeeThisItem;
        trait KernelsSeeNoMethodOutsideTheirModule: ::core::marker::Sized {
            fn #name(self) -> KernelsCannotSeeThisItem {
                KernelsCannotSeeThisItem
            }
        }
        impl<T> KernelsSeeNoMethodOutsideTheirModule for T {}
        #probes
    })
}

/// Confirms that the item `name` of the number `value` comes from `provider`.
fn provided(value: &TokenStream, name: &Ident, provider: &Provider) -> TokenStream {
    let span = name.span();
    let any = |count: usize| std::iter::repeat_n(quote!(loop {}), count);
    match provider {
        Provider::Inherent { ty, arguments } => {
            // A generic parameter has only the methods of its bounds.
            let (ty, arguments) = (spell(ty, &TokenStream::new()), any(*arguments));
            let probes = quote_spanned!(span=> let _: #ty = #value; #value.#name(#(#arguments),*););
            with_rival(name, probes)
        }
        Provider::Ord => quote_spanned!(span=> ::core::cmp::Ord::cmp(&#value, &#value);),
        Provider::PartialOrd => {
            quote_spanned!(span=> ::core::cmp::PartialOrd::lt(&#value, &#value);)
        }
        Provider::Number => {
            let call = (name == "cast").then(|| quote_spanned!(span=> #value.#name::<u8>();));
            quote_spanned!(span=> {
                use ::vc4_runtime::Number as _;
                ::vc4_runtime::Number::cast::<u8>(#value);
                #call
            })
        }
        Provider::FastMath { arguments } => {
            let arguments = any(*arguments);
            quote_spanned!(span=> {
                use ::vc4_runtime::FastMath as _;
                ::vc4_runtime::FastMath::fast_recip(#value);
                #value.#name(#(#arguments),*);
            })
        }
    }
}
