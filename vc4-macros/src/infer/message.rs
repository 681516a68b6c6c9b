//! The calls that stand for the macros that print or check, and what `#[derive(Debug)]` shows of a type.

use proc_macro2::Span;
use syn::Lit;
use vc4_core::binary::Stream;

use super::path::LibraryFunction;
use super::{Inference, ModuleFacts};
use crate::error::{Error, Result};
use crate::parse::items::{listed, name_of};
use crate::tree::{Expr, ExprKind, Message};
use crate::types::{Head, Ty};

impl<'a> Inference<'_, 'a> {
    pub(super) fn call_with_message(
        &mut self,
        which: LibraryFunction,
        call: &'a syn::ExprCall,
        span: Span,
    ) -> Result<Expr> {
        let (kind, ty) = match (which, &call.args.iter().collect::<Vec<_>>()[..]) {
            (LibraryFunction::Assert, &[condition, syn::Expr::Lit(flag), message]) => {
                let debug_only = matches!(&flag.lit, Lit::Bool(flag) if flag.value);
                let condition = self.check(condition, &Head::Bool.into())?.into();
                (
                    ExprKind::Assert {
                        condition,
                        message: self.message(message, span)?,
                        debug_only,
                    },
                    Ty::unit(),
                )
            }
            (LibraryFunction::Panic, &[message]) => {
                (ExprKind::Panic(self.message(message, span)?), Head::Never.into())
            }
            (_, &[stream, message])
                if let Some(stream) = string(stream).and_then(|it| Stream::from_name(&it)) =>
            {
                (ExprKind::Print(stream, self.message(message, span)?), Ty::unit())
            }
            _ => return Err(not_from_a_macro(span)),
        };
        Ok(Expr::new(kind, ty, span))
    }

    /// Reads what [`crate::parse::format`] wrote.
    fn message(&mut self, written: &'a syn::Expr, span: Span) -> Result<Box<Message>> {
        let read = || {
            let syn::Expr::Tuple(parts) = written else { return None };
            let (template, uses) =
                (string(parts.elems.first()?)?.parse().ok()?, string(parts.elems.get(1)?)?);
            let syn::Expr::Tuple(operands) = parts.elems.get(2)? else { return None };
            let used = |number: &str| number.parse().ok().filter(|&it| it < operands.elems.len());
            Some((template, uses.split_whitespace().map(used).collect::<Option<_>>()?, operands))
        };
        let (template, uses, operands) = read().ok_or_else(|| not_from_a_macro(span))?;
        let operands = operands.elems.iter().map(|operand| self.expr(operand, None));
        Ok(Box::new(Message { template, uses, operands: operands.collect::<Result<_>>()? }))
    }
}

impl ModuleFacts<'_> {
    /// Whether a struct or an enum has the `Debug` that rustc writes.
    pub fn derives_debug(&self, ty: &Ty) -> bool {
        let attrs = match ty.head() {
            Head::Struct(id) => &self.items.structs[id].0.attrs,
            Head::Enum(id, _) | Head::Tagged(id) => &self.items.enums[id].0.attrs,
            _ => return false,
        };
        listed(attrs, "derive").iter().any(|word| word == "Debug")
    }

    /// An enum's variants, with their discriminants.
    pub fn variants(&mut self, id: usize) -> Result<Vec<(String, i128)>> {
        let names = self.items.enums[id].0.variants.iter().map(|variant| name_of(&variant.ident));
        names.map(|name| Ok((name.clone(), self.discriminant(id, &name)?.unwrap_or(0)))).collect()
    }
}

fn string(expr: &syn::Expr) -> Option<String> {
    match expr {
        syn::Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

fn not_from_a_macro(span: Span) -> Error {
    Error::new(span, "only the standard macros may call this")
}
