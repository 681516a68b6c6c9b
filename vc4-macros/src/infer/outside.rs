//! Names from outside every unit: constants, which the launcher passes, and errors for the rest.
//!
//! Only rustc knows such a constant. Its type is inferred from its use, and the unit that names it
//! provides its value, as that type, to every launcher that needs it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Ident, Item};

use super::expr::unwrapped;
use super::path::{PathMeaning, last_span};
use super::{Inference, ModuleFacts};
use crate::error::{Error, Result, refuse};
use crate::parse::items::{ScopeId, name_of};
use crate::parse::macros::without_marks;
use crate::parse::paths::is_reserved;
use crate::parse::unit::Key;
use crate::tree::{Constant, Expr, ExprKind};
use crate::types::{Head, Ty};

pub(super) const NEEDED_EARLY: &str = "a length or a table needs this value while the kernel \
    compiles; put the constant, and all that it depends on, in a `#[qpu_module]`";

#[derive(Clone)]
pub struct PassedConstant {
    pub key: Key,
    /// An expression that means the same among the unit's items.
    pub value: TokenStream,
    pub ty: Ty,
    pub span: Span,
}

impl ModuleFacts<'_> {
    /// `value` is written in `scope`.
    pub(super) fn passed_constant(
        &mut self,
        mut value: TokenStream,
        scope: ScopeId,
        ty: Ty,
        span: Span,
    ) -> PassedConstant {
        for block in self.items.blocks_around(scope) {
            let items = block.stmts.iter().filter_map(|stmt| match stmt {
                syn::Stmt::Item(Item::Impl(_) | Item::Macro(_)) => None,
                syn::Stmt::Item(Item::Fn(function)) if function.sig.constness.is_none() => None,
                syn::Stmt::Item(Item::Const(constant)) if constant.ident == "_" => None,
                syn::Stmt::Item(item) => Some(without_marks(item)),
                _ => None,
            });
            value = quote!({ #(#items)* #value });
        }
        self.outside_uses += 1;
        PassedConstant { key: self.items.unit_of(scope).id.key(value.clone()), value, ty, span }
    }
}

impl<'a> Inference<'_, 'a> {
    /// The meaning of a path that names nothing in any unit.
    pub(super) fn unmarked(&mut self, path: &syn::Path) -> Result<PathMeaning> {
        if !self.may_be_passed(path) {
            self.program.outside_uses += 1;
            return Err(unmarked_value(path));
        }
        Ok(PathMeaning::Value(self.pass(path.to_token_stream(), Ty::unknown(), last_span(path))))
    }

    fn may_be_passed(&self, path: &syn::Path) -> bool {
        let (Some(first), Some(last)) = (path.segments.first(), path.segments.last()) else {
            return false;
        };
        !name_of(&last.ident).contains(char::is_lowercase)
            && self.env.get(&name_of(&first.ident)).is_none()
            && path.segments.iter().all(|segment| segment.arguments.is_none())
    }

    pub(super) fn pass(&mut self, value: TokenStream, ty: Ty, span: Span) -> Expr {
        let passed = self.program.passed_constant(value, self.env.scope, ty.clone(), span);
        let kind = ExprKind::Constant(Constant::Passed(passed.key));
        self.claims.passed.push(passed);
        Expr::new(kind, ty, span)
    }

    /// `operand as ty`, left to rustc, if it is arithmetic on constants whose types nothing tells.
    pub(super) fn pass_as(&mut self, operand: &'a syn::Expr, ty: &Ty) -> Option<Expr> {
        let known = self.claims.passed.len();
        let is_constant = ty.is_number() && ty.is_known() && self.is_made_of_constants(operand);
        let span = self.claims.passed.drain(known..).next().filter(|_| is_constant)?.span;
        let name = format_ident!("{}", ty.to_string());
        Some(self.pass(quote!((#operand) as ::core::primitive::#name), ty.clone(), span))
    }

    fn is_made_of_constants(&mut self, expr: &'a syn::Expr) -> bool {
        match unwrapped(expr) {
            syn::Expr::Lit(_) => true,
            syn::Expr::Unary(unary) => self.is_made_of_constants(&unary.expr),
            syn::Expr::Binary(binary) => {
                self.is_made_of_constants(&binary.left) && self.is_made_of_constants(&binary.right)
            }
            syn::Expr::Path(path) => {
                path.qself.is_none()
                    && self.may_be_passed(&path.path)
                    && matches!(self.local_variable(path), Ok(None))
                    && matches!(
                        self.named(None, &path.path),
                        Ok(PathMeaning::Value(_) | PathMeaning::Member(..))
                    )
            }
            _ => false,
        }
    }

    /// Runs before literals take their default types, which say nothing of a constant's.
    pub(super) fn check_passed(&self) -> Result<()> {
        for PassedConstant { ty, span, .. } in &self.claims.passed {
            let message = match ty.head() {
                Head::Bool | Head::Int(_) | Head::F32 => continue,
                _ if self.is_constant => NEEDED_EARLY,
                Head::Unknown(_) => {
                    "nothing here tells the GPU compiler the type of this constant; write `as` and \
                     a type after it, or put it in a `#[qpu_module]`"
                }
                _ => "only a number or a `bool` needs no mark; put this in a `#[qpu_module]`",
            };
            return refuse(*span, message);
        }
        Ok(())
    }
}

pub(super) fn unmarked_value(path: &syn::Path) -> Error {
    let Some(last) = path.segments.last() else {
        return Error::new(last_span(path), "expected a name");
    };
    let name = name_of(&last.ident);
    let advice = match name.as_str() {
        "min" | "max" => format!("write `a.{name}(b)`, or mark it `#[qpu_fn]`"),
        "from_fn" => "write `core::array::from_fn`".into(),
        "swap" => "write `core::mem::swap`, or mark it `#[qpu_fn]`".into(),
        _ if is_reserved(&last.ident) => reserved_name(&last.ident),
        _ => match path.segments.iter().find(|s| crate::parse::paths::is_capitalised(&s.ident)) {
            Some(owner) if path.segments.len() == 1 => format!(
                "put `{}` in a `#[qpu_module]`, and write a variant after its enum",
                owner.ident
            ),
            Some(owner) => format!("put `{}` in a `#[qpu_module]`", owner.ident),
            None => "mark it `#[qpu_fn]`, or put it in a `#[qpu_module]`".into(),
        },
    };
    Error::new(last.ident.span(), format!("kernels cannot see `{name}`; {advice}"))
}

pub fn reserved_name(name: &Ident) -> String {
    format!("rename it, since a macro or an attribute is called `{name}`")
}
