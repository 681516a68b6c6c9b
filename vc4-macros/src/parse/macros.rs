//! Rewrites the standard macros that kernels may use as plain expressions.
//!
//! Other macros stay, and inference refuses those that a kernel reaches.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt, Token};

use super::messages::MacroCall;

/// Puts parentheses around each `$expression` of a `macro_rules!` that needs them. rustc forgets the
/// invisible ones in what an attribute returns, which would change `$a * 2`.
pub struct KeepGrouping;

impl VisitMut for KeepGrouping {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        use Expr::{Assign, Binary, Cast, Closure, If, Match, Range, Reference, Unary};
        if let Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr
            && let Assign(_) | Binary(_) | Cast(_) | Closure(_) | If(_) | Match(_) | Range(_)
            | Reference(_) | Unary(_) = **inner
        {
            *expr = syn::parse_quote!((#inner));
        }
    }
}

pub struct ExpandMacros {
    /// The macros that the author defines, which hide the standard ones.
    own: Vec<syn::Ident>,
    /// The constants that a message can show.
    constants: Vec<syn::Ident>,
}

impl ExpandMacros {
    pub fn apply(items: &mut [syn::Item]) {
        struct Definitions(ExpandMacros);
        impl VisitMut for Definitions {
            fn visit_item_macro_mut(&mut self, item: &mut syn::ItemMacro) {
                self.0.own.extend(item.ident.clone());
            }

            fn visit_item_const_mut(&mut self, item: &mut syn::ItemConst) {
                let is_text = matches!(*item.ty, syn::Type::Reference(_));
                self.0.constants.extend((!is_text).then(|| item.ident.clone()));
                visit_mut::visit_item_const_mut(self, item);
            }
        }
        let mut definitions = Definitions(Self { own: Vec::new(), constants: Vec::new() });
        items.iter_mut().for_each(|item| definitions.visit_item_mut(item));
        let mut expander = definitions.0;
        items.iter_mut().for_each(|item| expander.visit_item_mut(item));
    }

    fn is_standard(&self, path: &syn::Path) -> bool {
        match path.get_ident() {
            Some(name) => !self.own.contains(name),
            None => path.segments.first().is_some_and(|s| s.ident == "core" || s.ident == "std"),
        }
    }
}

impl VisitMut for ExpandMacros {
    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        if let Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) = stmt {
            let expr = syn::ExprMacro { attrs: attrs.clone(), mac: mac.clone() };
            *stmt = Stmt::Expr(Expr::Macro(expr), *semi_token);
        }
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Macro(call) = expr
            && call.attrs.is_empty()
            && self.is_standard(&call.mac.path)
            && let Ok(expanded) = expand(&call.mac, &self.constants).and_then(syn::parse2)
        {
            let name = call.mac.path.get_ident().cloned();
            *expr = match name {
                Some(name) => Expr::Paren(syn::ExprParen {
                    attrs: vec![syn::parse_quote!(#[expanded_from(#name)])],
                    paren_token: syn::token::Paren(name.span()),
                    expr: Box::new(expanded),
                }),
                None => expanded,
            };
            KeepGrouping.visit_expr_mut(expr);
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}

/// The macro that these parentheses replace, if its bare name could also mean one from outside.
pub fn expanded_from(expr: &syn::ExprParen) -> Option<syn::Ident> {
    expr.attrs.iter().find(|attr| attr.path().is_ident("expanded_from"))?.parse_args().ok()
}

/// The item without what [`expanded_from`] reads, which rustc would refuse.
pub fn without_marks(item: &syn::Item) -> syn::Item {
    struct Unmark;
    impl VisitMut for Unmark {
        fn visit_expr_paren_mut(&mut self, expr: &mut syn::ExprParen) {
            expr.attrs.retain(|attr| !attr.path().is_ident("expanded_from"));
            visit_mut::visit_expr_paren_mut(self, expr);
        }
    }
    let mut item = item.clone();
    Unmark.visit_item_mut(&mut item);
    item
}

fn expand(call: &syn::Macro, constants: &[syn::Ident]) -> syn::Result<TokenStream> {
    let unknown = || syn::Error::new(call.bang_token.span, "not a macro of the subset");
    let name = &call.path.segments.last().ok_or_else(unknown)?.ident;
    if name == "matches" {
        return (|input: ParseStream| matches(input, name.span())).parse2(call.tokens.clone());
    }
    let args = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    let args: Vec<&Expr> = args.iter().collect();
    MacroCall { call, name, args: &args, constants }.expand().ok_or_else(unknown)
}

fn matches(input: ParseStream, span: Span) -> syn::Result<TokenStream> {
    let value: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    let keyword: Option<Token![if]> = input.parse()?;
    let guard = keyword.map(|_| input.parse::<Expr>()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(quote_spanned!(span=> (match (#value) { #pattern #keyword #guard => true, _ => false })))
}
