//! Has rustc confirm what inference [claims](Claims).
//!
//! The author's code stays as it is. In front of it goes a copy that is type-checked but never run,
//! in which each claim is written so that it compiles only if it is true and cannot sway rustc's own
//! inference. A disagreement is then an error on the author's token, and never a different result.
//!
//! In a unit that must be linked, a macro call stands for each copy until the claims are known.

use std::collections::{BTreeMap, VecDeque};

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, Signature, Stmt, parse_quote};

use super::launcher::spell;
use super::link::{replaced, without_dollars};
use super::opaque::{self, Owner};
use super::{marks, probes};
use crate::infer::Claims;
use crate::parse::items::name_of;
use crate::parse::macros::expanded_from;
use crate::parse::unit::UnitId;

/// `expanded` are the items that the claims are about.
pub fn copies(expanded: &mut [Item], claims: &Claims) -> Copies {
    let mut annotator = Annotator {
        claims,
        copies: VecDeque::new(),
        has_claims: false,
        owner: None,
        is_const_block: false,
    };
    expanded.iter_mut().for_each(|item| annotator.visit_item_mut(item));
    annotator.copies
}

pub fn insert_copies(items: &mut [Item], mut copies: Copies) {
    let mut inserter = Inserter(&mut |name, _| {
        let position = copies.iter().position(|copy| copy.owner == *name)?;
        copies.remove(position)?.code
    });
    items.iter_mut().for_each(|item| inserter.visit_item_mut(item));
}

/// Inserts calls of the macro that will have the [`rules`].
pub fn insert_calls(items: &mut [Item], unit: &UnitId) {
    let (module, mut counts) = (unit.with("copies"), BTreeMap::new());
    let mut inserter = Inserter(&mut |name, params| {
        let number = count(&mut counts, name);
        Some(quote!(let () = #module::__found!(#name #number #(#params)*);))
    });
    items.iter_mut().for_each(|item| inserter.visit_item_mut(item));
}

/// A `macro_rules!` sees only the variables that it is given, so each rule declares them again.
pub fn rules(copies: Copies) -> TokenStream {
    let mut counts = BTreeMap::new();
    let rules = copies.into_iter().filter_map(|BodyCopy { owner, params, code }| {
        let number = count(&mut counts, &owner);
        let given: Vec<_> = (0..params.len()).map(|at| format_ident!("given_{at}")).collect();
        let has_self = params.first().is_some_and(|first| first == "self");
        let is_self = |token: &TokenTree| {
            has_self && matches!(token, TokenTree::Ident(word) if word == "self")
        };
        let code =
            replaced(without_dollars(code?), &|token| is_self(token).then(|| quote!($given_0)));
        let declared = params.iter().zip(&given).skip(has_self.into());
        let declared = declared.map(|(param, given)| quote!(let #param = $#given;));
        Some(quote!((#owner #number #($#given:tt)*) => {{ #(#declared)* #code }};))
    });
    quote!(#(#rules)* ($($unclaimed:tt)*) => { () };)
}

/// Tells bodies of one name apart.
fn count(counts: &mut BTreeMap<String, usize>, name: &Ident) -> usize {
    let count = counts.entry(name.to_string()).or_default();
    *count += 1;
    *count
}

/// The variables that a function's parameters bind.
fn parameters(sig: &Signature) -> Vec<Ident> {
    struct Bindings(Vec<Ident>);
    impl VisitMut for Bindings {
        fn visit_receiver_mut(&mut self, receiver: &mut syn::Receiver) {
            self.0.push(receiver.self_token.into());
        }

        fn visit_pat_ident_mut(&mut self, pat: &mut syn::PatIdent) {
            self.0.push(pat.ident.clone());
            visit_mut::visit_pat_ident_mut(self, pat);
        }
    }
    let mut bindings = Bindings(Vec::new());
    sig.inputs.clone().iter_mut().for_each(|input| bindings.visit_fn_arg_mut(input));
    bindings.0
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

pub type Copies = VecDeque<BodyCopy>;

/// What a function or a constant needs in front of its code, if anything.
pub struct BodyCopy {
    owner: Ident,
    params: Vec<Ident>,
    code: Option<TokenStream>,
}

struct Annotator<'c> {
    claims: &'c Claims,
    copies: Copies,
    has_claims: bool,
    /// The `impl` or trait that the function at hand is a member of.
    owner: Option<Owner>,
    /// Such a block is borrow-checked even in the copy. It can call no trait's method.
    is_const_block: bool,
}

impl Annotator<'_> {
    /// Notes the statement that `annotate` makes, if that meets any claim.
    fn record(
        &mut self,
        name: &Ident,
        params: Vec<Ident>,
        annotate: impl FnOnce(&mut Self) -> TokenStream,
    ) {
        let enclosing = std::mem::take(&mut self.has_claims);
        let code = Some(annotate(self)).filter(|_| self.has_claims);
        self.copies.push_back(BodyCopy { owner: name.clone(), params, code });
        self.has_claims = enclosing;
    }

    fn function(&mut self, sig: &Signature, block: &mut Block) {
        let owner = self.owner.take();
        self.record(&sig.ident, parameters(sig), |this| {
            this.visit_block_mut(block);
            let stmts = block.stmts.iter().filter(|stmt| !matches!(stmt, Stmt::Item(_)));
            let body = quote!({ #(#stmts)* });
            if opaque::returns_impl(sig) {
                return opaque::copy(owner.as_ref(), sig, &body);
            }
            quote!(return #body;)
        });
        self.owner = owner;
    }

    fn constant(&mut self, name: &Ident, ty: &syn::Type, value: &mut Expr) {
        self.record(name, Vec::new(), |this| {
            this.visit_expr_mut(value);
            quote!(let _: #ty = #value;)
        });
    }

    fn replace(&mut self, expr: &mut Expr, confirmed: Option<TokenStream>) {
        if let Some(confirmed) = confirmed {
            *expr = Expr::Verbatim(confirmed);
            self.has_claims = true;
        }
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

        fn visit_trait_item_const_mut(&mut self, item: &mut syn::TraitItemConst) {
            item.default
                .iter_mut()
                .for_each(|(_, value)| self.constant(&item.ident, &item.ty, value));
        }

        fn visit_item_mod_mut(&mut self, _: &mut syn::ItemMod) {}
    };
}

impl VisitMut for Annotator<'_> {
    visit_bodies!();

    fn visit_item_mut(&mut self, item: &mut Item) {
        let owner = match item {
            Item::Impl(item) => Some(Owner::of_impl(item)),
            Item::Trait(item) => Some(Owner::of_trait(item)),
            _ => None,
        };
        let enclosing = std::mem::replace(&mut self.owner, owner);
        visit_mut::visit_item_mut(self, item);
        self.owner = enclosing;
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (address, claims) = (std::ptr::from_ref(expr), self.claims);
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Paren(paren) = expr
            && expanded_from(paren).is_some()
        {
            paren.attrs.clear();
        }
        let is_probed = !self.is_const_block;
        let confirmed = if let Some(ty) = claims.literals.get(&address) {
            let (ty, span) = (spell(ty, &TokenStream::new()), expr.span());
            let confirm =
                quote_spanned!(span=> ::vc4_runtime::__private::give_this_literal_a_suffix);
            Some(quote_spanned!(span=> #confirm::<#ty, _>(#expr)))
        } else if let Some(value) = claims.floats.get(&address) {
            let (bits, message) =
                (value.to_bits(), "a kernel takes this name from `core::f32::consts`");
            Some(quote_spanned!(expr.span()=> ({
                const _: () = ::core::assert!(::core::primitive::f32::to_bits(#expr) == #bits, #message);
                #expr
            })))
        } else if let Some(name) = claims.macros.get(&address) {
            Some(probes::standard_macro(expr, name))
        } else if let (Some(sig), Expr::Path(path)) = (claims.functions.get(&address), &*expr) {
            Some(marks::function(path, sig))
        } else if let Some((ty, marker)) = claims.markers.get(&address) {
            let marker = Ident::new(&marker.to_string(), expr.span());
            Some(quote_spanned!(expr.span()=> ({ let _ = <#ty>::#marker; #expr })))
        } else {
            let claim = claims.paths.get(&address).filter(|_| is_probed);
            claim.map(|(ty, name, provider)| probes::path(expr, ty, name, provider))
        };
        self.replace(expr, confirmed);
        let claim = claims.receivers.get(&address).filter(|_| is_probed);
        let confirmed = claim.and_then(|claim| probes::receiver(expr, claim));
        self.replace(expr, confirmed);
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        visit_mut::visit_expr_closure_mut(self, closure);
        // A closure is borrow-checked by itself, even where nothing reaches it.
        let body = &closure.body;
        *closure.body = Expr::Verbatim(quote!({ loop {} (#body) }));
    }

    fn visit_expr_const_mut(&mut self, block: &mut syn::ExprConst) {
        let enclosing = std::mem::replace(&mut self.is_const_block, true);
        visit_mut::visit_expr_const_mut(self, block);
        self.is_const_block = enclosing;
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

/// Meets functions and constants in the annotator's order, and asks for the copy of each by its name
/// and parameters.
struct Inserter<'f>(&'f mut dyn FnMut(&Ident, &[Ident]) -> Option<TokenStream>);

impl Inserter<'_> {
    fn next(&mut self, name: &Ident, params: &[Ident]) -> Option<TokenStream> {
        // After `loop`, the copy is neither borrow-checked nor compiled.
        self.0(name, params).map(|copy| {
            quote! {
                #[allow(warnings, unused, unused_results, overflowing_literals, late_bound_lifetime_arguments)]
                #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
                let () = if false { loop {} #copy };
            }
        })
    }

    fn function(&mut self, sig: &Signature, block: &mut Block) {
        self.visit_block_mut(block);
        // After any leading items, so that no lint finds those to follow a statement.
        let start = block.stmts.iter().take_while(|stmt| matches!(stmt, Stmt::Item(_))).count();
        let copy =
            self.next(&sig.ident, &parameters(sig)).map(|copy| Stmt::Item(Item::Verbatim(copy)));
        block.stmts.splice(start..start, copy);
    }

    fn constant(&mut self, name: &Ident, _: &syn::Type, value: &mut Expr) {
        self.visit_expr_mut(value);
        if let Some(copy) = self.next(name, &[]) {
            *value = Expr::Verbatim(quote!({ #copy #value }));
        }
    }
}

impl VisitMut for Inserter<'_> {
    visit_bodies!();
}
