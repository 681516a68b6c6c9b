//! Has rustc confirm what inference [claims](Claims).
//!
//! The author's code stays as it is. In front of it goes a copy that is type-checked but never run,
//! in which each claim is written so that it compiles only if it is true and cannot sway rustc's own
//! inference. A disagreement is then an error on the author's token, and never a different result.

use std::collections::VecDeque;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, Signature, Stmt, parse_quote, parse_quote_spanned};

use super::launcher::spell;
use crate::infer::Claims;
use crate::parse::items::name_of;

/// `expanded` is the copy of `items` that the claims are about.
pub fn insert_copies(items: &mut [Item], expanded: &mut [Item], claims: &Claims) {
    let mut annotator = Annotator { claims, copies: VecDeque::new(), has_claims: false };
    expanded.iter_mut().for_each(|item| annotator.visit_item_mut(item));
    let mut inserter = Inserter { copies: annotator.copies };
    items.iter_mut().for_each(|item| inserter.visit_item_mut(item));
}

/// `impl`s that conflict if a type has a `Drop` that the macro cannot see.
pub fn no_destructors(items: &[Item], claims: &Claims) -> TokenStream {
    let types = items.iter().filter_map(|item| match item {
        Item::Struct(item) => Some((&item.ident, &item.generics)),
        Item::Enum(item) => Some((&item.ident, &item.generics)),
        _ => None,
    });
    let claimed = types.filter(|(name, _)| claims.undropped.contains(&name_of(name)));
    let confirm = |(name, generics): (&Ident, &syn::Generics)| {
        let (params, args, bounds) = generics.split_for_impl();
        let claim = quote_spanned!(name.span()=> impl #params KernelsRunNoDestructors for #name #args #bounds {});
        quote! {
            #[allow(unused, deprecated, drop_bounds)]
            const _: () = {
                trait KernelsRunNoDestructors {}
                impl<T: ::core::ops::Drop> KernelsRunNoDestructors for T {}
                #claim
            };
        }
    };
    claimed.map(confirm).collect()
}

/// What a function or a constant needs in front of its code, if anything.
type Copies = VecDeque<(Ident, Option<Stmt>)>;

struct Annotator<'c> {
    claims: &'c Claims,
    copies: Copies,
    has_claims: bool,
}

impl Annotator<'_> {
    /// Notes the statement that `annotate` makes, if that meets any claim.
    fn record(&mut self, name: &Ident, annotate: impl FnOnce(&mut Self) -> Option<TokenStream>) {
        let enclosing = std::mem::take(&mut self.has_claims);
        let copy = annotate(self).filter(|_| self.has_claims).map(|copy| {
            // After `loop`, the copy is neither borrow-checked nor compiled.
            parse_quote! {
                #[allow(unused, overflowing_literals)]
                #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
                let () = if false { loop {} #copy };
            }
        });
        self.copies.push_back((name.clone(), copy));
        self.has_claims = enclosing;
    }

    fn function(&mut self, sig: &Signature, block: &mut Block) {
        self.record(&sig.ident, |this| {
            this.visit_block_mut(block);
            let stmts = block.stmts.iter().filter(|stmt| !matches!(stmt, Stmt::Item(_)));
            // A second closure or iterator would be a second type behind an `impl Trait`.
            let output = &sig.output;
            let is_opaque = quote!(#output).into_iter().any(|token| token.to_string() == "impl");
            (!is_opaque).then(|| quote!(return { #(#stmts)* };))
        });
    }

    fn constant(&mut self, name: &Ident, ty: &syn::Type, value: &mut Expr) {
        self.record(name, |this| {
            this.visit_expr_mut(value);
            Some(quote!(let _: #ty = #value;))
        });
    }

    /// Gives variables that are spelled alike, but are not one variable, different names.
    fn rename(&mut self, ident: &mut Ident) {
        if let Some(hidden) = self.claims.shadows.get(&std::ptr::from_ref(ident)) {
            *ident = format_ident!("{}_shadowing_{hidden}", name_of(ident), span = ident.span());
            self.has_claims = true;
        }
    }
}

/// The visits that hand each function to `self.function`, and each constant to `self.constant`.
macro_rules! visit_bodies {
    () => {
        fn visit_item_fn_mut(&mut self, item: &mut syn::ItemFn) {
            self.function(&item.sig, &mut item.block);
        }

        fn visit_impl_item_fn_mut(&mut self, item: &mut syn::ImplItemFn) {
            self.function(&item.sig, &mut item.block);
        }

        fn visit_trait_item_fn_mut(&mut self, item: &mut syn::TraitItemFn) {
            item.default.iter_mut().for_each(|block| self.function(&item.sig, block));
        }

        fn visit_item_const_mut(&mut self, item: &mut syn::ItemConst) {
            self.constant(&item.ident, &item.ty, &mut item.expr);
        }

        fn visit_item_static_mut(&mut self, item: &mut syn::ItemStatic) {
            self.constant(&item.ident, &item.ty, &mut item.expr);
        }

        fn visit_impl_item_const_mut(&mut self, item: &mut syn::ImplItemConst) {
            self.constant(&item.ident, &item.ty, &mut item.expr);
        }
    };
}

impl VisitMut for Annotator<'_> {
    visit_bodies!();

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let address = std::ptr::from_ref(expr);
        if let Some(ty) = self.claims.literals.get(&address) {
            let (ty, span) = (spell(ty, &TokenStream::new()), expr.span());
            let confirm =
                quote_spanned!(span=> ::vc4_runtime::__private::give_this_literal_a_suffix);
            *expr = parse_quote_spanned!(span=> #confirm::<#ty, _>(#expr));
        } else if let Some(value) = self.claims.floats.get(&address) {
            let (bits, message) =
                (value.to_bits(), "a kernel takes this name from `core::f32::consts`");
            *expr = parse_quote_spanned!(expr.span()=> ({
                const _: () = ::core::assert!(::core::primitive::f32::to_bits(#expr) == #bits, #message);
                #expr
            }));
        } else {
            return visit_mut::visit_expr_mut(self, expr);
        }
        self.has_claims = true;
    }

    fn visit_ident_mut(&mut self, ident: &mut Ident) {
        self.rename(ident);
    }

    fn visit_pat_mut(&mut self, pat: &mut syn::Pat) {
        match pat {
            // A pattern's bounds cannot be calls, and take their type from the value.
            syn::Pat::Range(_) => {}
            // Only a variable can stand before `@`.
            syn::Pat::Ident(binding @ syn::PatIdent { subpat: None, .. })
                if self.claims.bindings.contains(&std::ptr::from_ref(&binding.ident)) =>
            {
                binding.subpat = Some((Default::default(), parse_quote!(_)));
                self.has_claims = true;
                self.rename(&mut binding.ident);
            }
            _ => visit_mut::visit_pat_mut(self, pat),
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_value_mut(self, field);
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_pat_mut(self, field);
    }
}

/// Meets functions and constants in the annotator's order.
struct Inserter {
    copies: Copies,
}

impl Inserter {
    fn next(&mut self, name: &Ident) -> Option<Stmt> {
        let position = self.copies.iter().position(|(owner, _)| owner == name)?;
        self.copies.remove(position)?.1
    }

    fn function(&mut self, sig: &Signature, block: &mut Block) {
        self.visit_block_mut(block);
        // After any leading items, so that no lint finds those to follow a statement.
        let start = block.stmts.iter().take_while(|stmt| matches!(stmt, Stmt::Item(_))).count();
        block.stmts.splice(start..start, self.next(&sig.ident));
    }

    fn constant(&mut self, name: &Ident, _: &syn::Type, value: &mut Expr) {
        self.visit_expr_mut(value);
        if let Some(copy) = self.next(name) {
            *value = parse_quote!({ #copy #value });
        }
    }
}

impl VisitMut for Inserter {
    visit_bodies!();
}
