//! Copies a function that returns `impl Trait`.
//!
//! A second closure or iterator in the same body would be a second type behind that `impl`, so the
//! copy is a function of its own, inside the original.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Generics, Signature, TypeParamBound};

/// What gives a function its `Self` and outer generic parameters.
#[derive(Clone)]
pub struct Owner {
    generics: Generics,
    /// The trait that it declares or implements.
    of: Option<TokenStream>,
    /// `None` in a trait.
    self_ty: Option<syn::Type>,
}

impl Owner {
    pub fn of_impl(item: &syn::ItemImpl) -> Self {
        let of = item.trait_.as_ref().map(|(path, ..)| path.to_token_stream());
        Self { generics: item.generics.clone(), of, self_ty: Some((*item.self_ty).clone()) }
    }

    pub fn of_trait(item: &syn::ItemTrait) -> Self {
        let (name, (_, args, _)) = (&item.ident, item.generics.split_for_impl());
        let of = Some(quote!(#name #args));
        Self { generics: item.generics.clone(), of, self_ty: None }
    }
}

pub fn returns_impl(sig: &Signature) -> bool {
    struct Finder(bool);
    impl VisitMut for Finder {
        fn visit_type_impl_trait_mut(&mut self, _: &mut syn::TypeImplTrait) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    finder.visit_return_type_mut(&mut sig.output.clone());
    finder.0
}

/// Items that hold a function like that of `sig`, which has `body` and never runs it.
pub fn copy(owner: Option<&Owner>, sig: &Signature, body: &TokenStream) -> TokenStream {
    let ident = format_ident!("__copy_of_{}", sig.ident);
    let mut sig = Signature { ident, constness: None, ..sig.clone() };
    let body = quote!({ loop {} return #body; });
    let Some(Owner { generics, of, self_ty }) = owner else { return quote!(#sig #body) };
    if of.is_some() {
        CaptureAll.visit_return_type_mut(&mut sig.output);
    }
    let (params, args, bounds) = generics.split_for_impl();
    let Some(self_ty) = self_ty else {
        return quote!(trait __Copy #params: #of #bounds { #sig #body });
    };
    let Some(of) = of else { return quote!(impl #params #self_ty #bounds { #sig #body }) };
    // The trait has no room for another method, so a subtrait declares it.
    // A trait must state the bounds that an `impl` implies. Nothing calls it, so more do no harm.
    let mut bounds = generics.clone().make_where_clause().clone();
    for syn::LifetimeParam { lifetime, .. } in generics.lifetimes() {
        for syn::TypeParam { ident, .. } in generics.type_params() {
            bounds.predicates.push(syn::parse_quote!(#ident: #lifetime));
        }
    }
    let mut declared = sig.clone();
    for input in &mut declared.inputs {
        if let syn::FnArg::Typed(input) = input {
            *input.pat = syn::parse_quote!(_);
        }
    }
    let sized = (!matches!(self_ty, syn::Type::Slice(_))).then(|| quote!(::core::marker::Sized+));
    quote! {
        trait __Copy #params: #sized #of #bounds {
            #[allow(patterns_in_fns_without_body)]
            #declared;
        }
        impl #params __Copy #args for #self_ty #bounds { #sig #body }
    }
}

/// Removes each `use<..>`, which in a trait would have to list `Self`.
struct CaptureAll;

impl VisitMut for CaptureAll {
    fn visit_type_impl_trait_mut(&mut self, ty: &mut syn::TypeImplTrait) {
        let bounds = std::mem::take(&mut ty.bounds).into_iter();
        ty.bounds = bounds.filter(|b| !matches!(b, TypeParamBound::PreciseCapture(_))).collect();
        visit_mut::visit_type_impl_trait_mut(self, ty);
    }
}
