//! Rewrites the standard macros that kernels may use as plain expressions.
//!
//! Other macros stay, and inference refuses those that a kernel reaches.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt, Token};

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
}

impl ExpandMacros {
    pub fn apply(items: &mut [syn::Item]) {
        struct Definitions(Vec<syn::Ident>);
        impl VisitMut for Definitions {
            fn visit_item_macro_mut(&mut self, item: &mut syn::ItemMacro) {
                self.0.extend(item.ident.clone());
            }
        }
        let mut definitions = Definitions(Vec::new());
        items.iter_mut().for_each(|item| definitions.visit_item_mut(item));
        let mut expander = Self { own: definitions.0 };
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
            && let Ok(expanded) = expand(&call.mac).and_then(syn::parse2)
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

fn expand(call: &syn::Macro) -> syn::Result<TokenStream> {
    let unknown = || syn::Error::new(call.bang_token.span, "not a macro of the subset");
    let name = &call.path.segments.last().ok_or_else(unknown)?.ident;
    let (span, name) = (name.span(), name.to_string());
    if name == "matches" {
        return (|input: ParseStream| matches(input, span)).parse2(call.tokens.clone());
    }
    let args = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    let args: Vec<&Expr> = args.iter().collect();
    let debug_only = name.starts_with("debug_");
    let (condition, rest) = match (name.trim_start_matches("debug_"), args.as_slice()) {
        ("assert", [condition, rest @ ..]) => (condition.to_token_stream(), rest),
        ("assert_eq", [a, b, rest @ ..]) => (quote_spanned!(span=> (#a) == (#b)), rest),
        ("assert_ne", [a, b, rest @ ..]) => (quote_spanned!(span=> (#a) != (#b)), rest),
        ("panic" | "unreachable" | "unimplemented" | "todo", rest) => {
            let message = message(rest).unwrap_or(format!("reached `{name}!`"));
            let operands = operands(rest, span);
            return Ok(quote_spanned!(span=> ::vc4_runtime::__private::panic(#message, #operands)));
        }
        _ => return Err(unknown()),
    };
    let message = message(rest).unwrap_or("assertion failed".into());
    let (assert, operands) =
        (quote_spanned!(span=> ::vc4_runtime::__private::assert), operands(rest, span));
    Ok(quote_spanned!(span=> #assert(#condition, #message, #debug_only, #operands)))
}

/// What a message would format. It is never computed, but it can decide the type of a variable.
fn operands(args: &[&Expr], span: Span) -> TokenStream {
    let values =
        args.iter().map(|&arg| if let Expr::Assign(named) = arg { &*named.right } else { arg });
    let values = values.filter(|value| !matches!(value, Expr::Lit(_) | Expr::Macro(_)));
    quote_spanned!(span=> &(#(&(#values),)*))
}

/// The format string as it stands: the GPU formats nothing.
fn message(args: &[&Expr]) -> Option<String> {
    match args.first()? {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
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
