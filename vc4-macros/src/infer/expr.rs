//! The dispatch on expressions, and those that make or take apart data.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Lit, Member};

use super::{Inference, as_slice, coerce, refuse_cfg, unify, unknown_type};
use crate::error::{Error, Result, refuse};
use crate::methods::Builtin;
use crate::parse::items::name_of;
use crate::parse::macros::expanded_from;
use crate::tree::{Expr, ExprKind, RangeEnds};
use crate::types::{Head, Int, Ty, UnknownKind};

impl<'a> Inference<'_, 'a> {
    /// Infers `expr`. The hint is the type that its context wants, if that is known.
    pub(super) fn expr(&mut self, expr: &'a syn::Expr, hint: Option<&Ty>) -> Result<Expr> {
        self.program.descend(|| expr.span())?;
        let result = self.dispatch(expr, hint);
        self.program.ascend();
        let expr = result?;
        self.program.spend_on_type(&expr.ty, expr.span)?;
        self.types.push((expr.ty.clone(), expr.span));
        Ok(expr)
    }

    fn dispatch(&mut self, expr: &'a syn::Expr, hint: Option<&Ty>) -> Result<Expr> {
        use syn::Expr::*;
        refuse_cfg(attributes(expr))?;
        match expr {
            Paren(inner) => {
                if let Some(name) = expanded_from(inner) {
                    self.claims.macros.insert(expr, name);
                }
                self.expr(&inner.expr, hint)
            }
            Group(inner) => self.expr(&inner.expr, hint),
            Lit(literal) => self.claimed_literal(expr, &literal.lit, hint),
            Path(path) => self.path_value(expr, path, hint),
            Tuple(tuple) => self.tuple(tuple, hint),
            Array(array) => self.array(array, hint),
            Repeat(repeat) => self.repeat(repeat, hint),
            Struct(literal) => self.struct_literal(literal, hint),
            Range(range) => self.range(range),
            Field(field) => self.field(field),
            Index(index) => self.index(index),
            Reference(reference) => self.reference(reference, hint),
            Unary(unary) => self.unary(unary, hint),
            Binary(binary) => self.binary(binary),
            Assign(assign) => self.assign(assign),
            Cast(cast) => self.cast(cast),
            Call(call) => self.call(call, hint),
            MethodCall(call) => self.method_call(call, hint),
            Closure(closure) => self.closure(closure, hint),
            Block(block) => self.labelled_block(block, hint),
            Const(block) => self.const_block(block, hint),
            If(branch) => self.if_else(branch, hint),
            Let(test) => self.let_condition(test),
            Match(choice) => self.match_arms(choice, hint),
            Loop(repeat) => self.endless_loop(repeat, hint),
            While(repeat) => self.while_loop(repeat),
            ForLoop(repeat) => self.for_loop(repeat),
            Break(jump) => self.break_out(jump),
            Continue(jump) => self.continue_loop(jump),
            Return(jump) => self.return_value(jump),
            Try(test) => self.question_mark(test),
            _ => Err(unsupported(expr)),
        }
    }

    fn claimed_literal(&mut self, at: &syn::Expr, lit: &Lit, hint: Option<&Ty>) -> Result<Expr> {
        let mut literal = literal(lit)?;
        match hint.filter(|hint| literal.ty.is_number() && hint.is_known() && literal.ty.fits(hint))
        {
            Some(hint) => literal.ty = hint.clone(),
            None if literal.ty.is_known() => {}
            None => _ = self.claims.literals.insert(at, literal.ty.clone()),
        }
        Ok(literal)
    }

    fn tuple(&mut self, tuple: &'a syn::ExprTuple, hint: Option<&Ty>) -> Result<Expr> {
        let hints = hint.filter(|hint| hint.head() == Head::Tuple).map_or(&[][..], Ty::args);
        let mut parts = Vec::new();
        for (position, part) in tuple.elems.iter().enumerate() {
            parts.push(self.expr(part, hints.get(position))?);
        }
        let ty = Ty::new(Head::Tuple, parts.iter().map(|part| part.ty.clone()).collect());
        Ok(Expr::aggregate(parts, ty, tuple.paren_token.span.join()))
    }

    fn array(&mut self, array: &'a syn::ExprArray, hint: Option<&Ty>) -> Result<Expr> {
        let element = inner_hint(hint, &[Head::Array, Head::Slice]);
        let parts = array.elems.iter().map(|part| self.check(part, &element));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let ty = Ty::array(element, parts.len());
        Ok(Expr::aggregate(parts, ty, array.bracket_token.span.join()))
    }

    fn repeat(&mut self, repeat: &'a syn::ExprRepeat, hint: Option<&Ty>) -> Result<Expr> {
        let element = inner_hint(hint, &[Head::Array, Head::Slice]);
        let value = self.check(&repeat.expr, &element)?;
        let length = self.program.const_argument(&repeat.len, &self.env)?;
        let ty = Ty::new(Head::Array, vec![element, length]);
        Ok(Expr::new(ExprKind::Repeat(value.into()), ty, repeat.bracket_token.span.join()))
    }

    fn struct_literal(&mut self, literal: &'a syn::ExprStruct, hint: Option<&Ty>) -> Result<Expr> {
        let (ty, variant) = self.struct_named(&literal.path)?;
        if let Some(hint) = hint.filter(|hint| hint.fits(&ty)) {
            hint.unify(&ty);
        }
        let mut parts = Vec::new();
        for field in &literal.fields {
            refuse_cfg(&field.attrs)?;
            let (position, field_ty) = self.member(&ty, variant, &field.member)?;
            parts.push((position, self.check(&field.expr, &field_ty)?));
        }
        let rest = literal.rest.as_ref().map(|rest| self.check(rest, &ty)).transpose()?;
        let span = literal.path.span();
        if rest.is_none()
            && Some(parts.len()) != self.declared_fields(&ty, variant).map(syn::Fields::len)
        {
            return refuse(span, format!("give each field of `{ty}` once"));
        }
        if let Some(position) = variant {
            return Ok(Expr::variant(position, parts, ty, span));
        }
        Ok(Expr::new(ExprKind::Aggregate(parts, rest.map(Box::new)), ty, span))
    }

    /// The position and type of a field, which in an enum is one of `variant`.
    pub(super) fn member(
        &self,
        ty: &Ty,
        variant: Option<usize>,
        member: &Member,
    ) -> Result<(usize, Ty)> {
        let position = match (ty.head(), member) {
            (Head::Unknown(_), _) => return unknown_type(member.span()),
            (Head::Tagged(_), _) if variant.is_none() => None,
            (Head::Tuple | Head::Struct(_) | Head::Tagged(_), Member::Unnamed(index)) => {
                Some(index.index as usize)
            }
            (Head::Struct(_) | Head::Tagged(_), Member::Named(name)) => {
                let mut fields = self.declared_fields(ty, variant).into_iter().flatten();
                fields.position(|field| field.ident.as_ref().map(name_of) == Some(name_of(name)))
            }
            (Head::Range { .. }, Member::Named(name)) => {
                ["start", "end"].iter().position(|field| name == field)
            }
            _ => None,
        };
        let types = variant.map_or_else(|| ty.fields(), |at| ty.fields()[1 + at].fields());
        let found = position.and_then(|at| Some((at, types.get(at)?.clone())));
        found.ok_or_else(|| Error::new(member.span(), format!("`{ty}` has no such field")))
    }

    fn field(&mut self, field: &'a syn::ExprField) -> Result<Expr> {
        let base = self.expr(&field.base, None)?.peeled();
        let (position, ty) = self.member(&base.ty, None, &field.member)?;
        Ok(Expr::new(ExprKind::Field(base.into(), position), ty, field.member.span()))
    }

    fn range(&mut self, range: &'a syn::ExprRange) -> Result<Expr> {
        let span = range.limits.span();
        let Some(start) = &range.start else {
            return refuse(span, "in a kernel only an index may have no start; write `0..`");
        };
        let start = self.expr(start, None)?;
        let Some(end) = &range.end else {
            let ty = start.ty.wrapped(Head::Iterator);
            return Ok(Expr::new(ExprKind::Builtin(Builtin::CountFrom, vec![start]), ty, span));
        };
        let end = self.check(end, &start.ty)?;
        let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
        let ty = start.ty.wrapped(Head::Range { inclusive });
        Ok(Expr::aggregate(vec![start, end], ty, span))
    }

    /// The bounds of a range that is written out as an index.
    pub(super) fn bounds(&mut self, index: &'a syn::Expr) -> Result<Option<Box<RangeEnds>>> {
        let syn::Expr::Range(range) = unwrapped(index) else { return Ok(None) };
        let mut bound = |bound: &'a Option<Box<syn::Expr>>| {
            bound.as_ref().map(|bound| self.check(bound, &Int::USIZE.into())).transpose()
        };
        let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
        Ok(Some(
            RangeEnds { start: bound(&range.start)?, end: bound(&range.end)?, inclusive }.into(),
        ))
    }

    fn index(&mut self, index: &'a syn::ExprIndex) -> Result<Expr> {
        let span = index.bracket_token.span.join();
        let base = self.expr(&index.expr, None)?.peeled();
        match base.ty.head() {
            Head::Array | Head::Slice => {}
            Head::Unknown(_) => return unknown_type(base.span),
            Head::Scatter | Head::Atomics | Head::GroupMemory => {
                let advice = "write `.load(index)` or `.store(index, value)`";
                return refuse(span, format!("other items share this memory; {advice}"));
            }
            _ => {
                return refuse(span, "kernels index only arrays and slices; call a method instead");
            }
        }
        let element = base.ty.inner().clone();
        if let Some(bounds) = self.bounds(&index.index)? {
            let kind = ExprKind::Subslice(as_slice(base).into(), bounds);
            return Ok(Expr::new(kind, element.wrapped(Head::Slice), span));
        }
        let position = self.expr(&index.index, None)?;
        if matches!(position.ty.head(), Head::Range { .. } | Head::Iterator) {
            return refuse(span, "in a kernel write the range out here, as in `x[start..end]`");
        }
        let position = coerce(position, &Int::USIZE.into())?;
        Ok(Expr::new(ExprKind::Index(base.into(), position.into()), element, span))
    }

    fn reference(&mut self, reference: &'a syn::ExprReference, hint: Option<&Ty>) -> Result<Expr> {
        let hint = hint.filter(|hint| hint.is_ref()).map(Ty::inner);
        Ok(self.expr(&reference.expr, hint)?.borrowed(reference.mutability.is_some()))
    }

    fn cast(&mut self, cast: &'a syn::ExprCast) -> Result<Expr> {
        let (ty, span) = (self.resolve(&cast.ty)?, cast.as_token.span);
        if let Some(passed) = self.pass_as(&cast.expr, &ty) {
            return Ok(passed);
        }
        // Only a literal takes its type from a cast.
        let hint = Some(&ty).filter(|_| is_literal(&cast.expr));
        let value = self.expr(&cast.expr, hint)?;
        if ty.is_ref() {
            return coerce(value, &ty);
        }
        if !(value.ty.is_scalar() || value.ty.head() == Head::Unknown(UnknownKind::Any)) {
            return refuse(span, format!("kernels cast only numbers, not `{}`", value.ty));
        }
        if let Some(folded) = super::evaluate::fold_cast(&value, &ty) {
            // The operand may be an `f64` constant, which the GPU now never sees.
            self.types.retain(|(ty, _)| ty.head() != Head::F64 || !ty.is_same(&value.ty));
            return Ok(Expr::new(ExprKind::Constant(folded), ty, span));
        }
        if !ty.is_number() && ty.head() != Head::Unknown(UnknownKind::Any) {
            unify(&value.ty, &ty, span)?;
        }
        Ok(Expr::new(ExprKind::Cast(value.into()), ty, span))
    }
}

/// The element type that a hint suggests, if it is one of these containers.
pub(super) fn inner_hint(hint: Option<&Ty>, heads: &[Head]) -> Ty {
    let hint = hint.filter(|hint| heads.contains(&hint.head()));
    hint.map_or_else(Ty::unknown, |hint| hint.inner().clone())
}

/// Looks through parentheses.
pub(super) fn unwrapped(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => unwrapped(&inner.expr),
        syn::Expr::Group(inner) => unwrapped(&inner.expr),
        _ => expr,
    }
}

pub(super) fn is_literal(expr: &syn::Expr) -> bool {
    match unwrapped(expr) {
        syn::Expr::Unary(unary) => is_literal(&unary.expr),
        syn::Expr::Block(syn::ExprBlock { block, .. }) => {
            matches!(block.stmts.last(), Some(syn::Stmt::Expr(tail, None)) if is_literal(tail))
        }
        expr => matches!(expr, syn::Expr::Lit(_)),
    }
}

pub(super) fn literal(lit: &Lit) -> Result<Expr> {
    let span = lit.span();
    let float = |digits: &str, suffix: &str| {
        let ty = number_type(suffix, UnknownKind::Float, span)?;
        match (digits.parse(), digits.parse()) {
            (Ok(single), Ok(double)) => Ok(Expr::new(ExprKind::Float(single, double), ty, span)),
            _ => refuse(span, "expected a number"),
        }
    };
    match lit {
        Lit::Bool(value) => Ok(Expr::int(value.value.into(), Head::Bool, span)),
        Lit::Byte(byte) => Ok(Expr::int(byte.value().into(), Int::U8, span)),
        Lit::ByteStr(bytes) => {
            let parts: Vec<_> =
                bytes.value().iter().map(|&byte| Expr::int(byte.into(), Int::U8, span)).collect();
            let ty = Ty::array(Int::U8.into(), parts.len());
            Ok(Expr::aggregate(parts, ty, span).borrowed(false))
        }
        Lit::Int(int) if int.suffix().starts_with('f') => float(int.base10_digits(), int.suffix()),
        Lit::Int(int) => {
            let ty = number_type(int.suffix(), UnknownKind::Integer, span)?;
            Ok(Expr::int(int.base10_parse()?, ty, span))
        }
        Lit::Float(value) => float(value.base10_digits(), value.suffix()),
        _ => refuse(span, "kernels have no text; write bytes, such as `b'a'` or `b\"abc\"`"),
    }
}

fn number_type(suffix: &str, class: UnknownKind, span: Span) -> Result<Ty> {
    if suffix.is_empty() {
        return Ok(Head::Unknown(class).into());
    }
    let message = format!("kernels have no `{suffix}`; use `f32` or an integer of up to 64 bits");
    super::resolve::primitive(suffix).ok_or_else(|| Error::new(span, message))
}

/// The attributes of the expressions that can carry a `#[cfg]` in a block, a list or a call.
fn attributes(expr: &syn::Expr) -> &[syn::Attribute] {
    macro_rules! attributes_of {
        ($($variant:ident)*) => {
            match expr {
                $(syn::Expr::$variant(expr) => &expr.attrs,)*
                _ => &[],
            }
        };
    }
    attributes_of!(Array Assign Binary Block Break Call Cast Closure Const Continue Field ForLoop
        Group If Index Let Lit Loop Macro Match MethodCall Paren Path Range Reference Repeat Return
        Struct Try Tuple Unary While)
}

fn unsupported(expr: &syn::Expr) -> Error {
    let message = match expr {
        syn::Expr::Macro(_) => {
            "kernels can use only `println!` with a literal format, `dbg!`, `assert!`, `panic!`, \
             `matches!` and their relatives; write out what this macro does"
        }
        syn::Expr::Unsafe(_) => "code for the GPU is all safe; remove `unsafe`",
        syn::Expr::RawAddr(_) => "kernels have no raw pointers; use a reference",
        syn::Expr::Async(_) | syn::Expr::Await(_) => "the GPU cannot run `async` code; remove it",
        _ => "kernels do not support this expression; `docs/kernels.md` lists what they do",
    };
    Error::new(expr.span(), message)
}
