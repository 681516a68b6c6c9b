//! Has the CPU device call a kernel as the function that it is.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use vc4_core::binary::{ParamKind, Reporting};

use super::launcher::spell;
use crate::lower::{KernelDeclaration, ParamRole};
use crate::types::Head;

/// A kernel is the body of the CPU device's loop, where rustc can hoist and vectorise it only if it is inlined.
pub fn allow_inlining(attrs: &mut Vec<syn::Attribute>) {
    if !attrs.iter().any(|attr| attr.path().is_ident("inline")) {
        attrs.push(syn::parse_quote!(#[cfg_attr(not(debug_assertions), inline(always))]));
    }
}

/// An expression for the `Native` of an instance, which has these generic arguments.
pub fn describe(kernel: &KernelDeclaration, generics: &TokenStream) -> TokenStream {
    let local = |name: &str| Ident::new(&format!("__{name}"), Span::mixed_site());
    let [share, item, place, group, memory] =
        ["share", "item", "place", "group", "memory"].map(local);
    let has =
        |head| kernel.params.iter().any(|it| it.ty.head() == head || it.ty.inner().head() == head);
    let (has_groups, has_atomics) =
        (has(Head::Group) || has(Head::GroupMemory), has(Head::Atomics));

    let (mut taken, mut args, mut memories) = (Vec::new(), Vec::new(), Vec::new());
    let (mut copied_in, mut copied_out) = (Vec::new(), Vec::new());
    for param in &kernel.params {
        let (index, element) = (taken.len(), spell(param.element(), &TokenStream::new()));
        let [name, copy] = ["argument", "copy"].map(|it| local(&format!("{it}_{index}")));
        let (method, arg) = match param.role {
            ParamRole::Position => {
                args.push(if param.ty.head() == Head::Group {
                    quote!(#group)
                } else {
                    quote!(#item)
                });
                continue;
            }
            ParamRole::GroupMemory => {
                let rest = memories.iter().map(|_| quote!(.1));
                args.push(quote!(&#memory #(#rest)*.0));
                memories.push(spell(param.ty.inner(), &TokenStream::new()));
                continue;
            }
            _ if param.is_word() => (quote!(word), quote!(#name)),
            ParamRole::Passed(ParamKind::Value) => (quote!(value), quote!(#name)),
            ParamRole::Passed(ParamKind::Read) => (quote!(slice), quote!(#name)),
            ParamRole::Passed(ParamKind::Element) if has_groups => {
                copied_in.push(quote!(let mut #copy = #name[#place].get();));
                copied_out.push(quote!(#name[#place].set(#copy);));
                (quote!(element_cells), quote!(&mut #copy))
            }
            ParamRole::Passed(ParamKind::Element) => (quote!(elements), quote!(&mut #name[#place])),
            _ if param.ty.inner().head() == Head::Atomics => (quote!(atomics), quote!(&#name)),
            _ => (quote!(scatter), quote!(&#name)),
        };
        taken.push(quote!(let #name = #share.#method::<#element>(#index);));
        args.push(arg);
    }

    let name = &kernel.name;
    let defers_failure = kernel.reporting == Some(Reporting::Deferred);
    // rustc reports a wrong signature only once, since this repeats the launcher's own test of it.
    let (function, types) =
        (local("kernel"), kernel.params.iter().map(|it| spell(&it.ty, &TokenStream::new())));
    let call = quote! {
        let #function: fn(#(#types),*) = #name::<#generics>;
        #(#copied_in)* #function(#(#args),*); #(#copied_out)*
    };
    let run = if has_groups {
        let memories = memories.iter().rfold(quote!(()), |rest, first| quote!((#first, #rest)));
        quote!(#share.each_in_groups::<#memories>(|#item, #place, #group, #memory| { #call }))
    } else {
        quote!(#share.each_item(#[inline(always)] |#item, #place| { #call }))
    };
    quote! {
        ::vc4_runtime::__private::Native {
            run: |#share| { #(#taken)* #run },
            has_groups: #has_groups,
            has_atomics: #has_atomics,
            defers_failure: #defers_failure,
        }
    }
}
