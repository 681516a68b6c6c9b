//! Patterns, with Rust's default binding modes made explicit.

use proc_macro2::Span;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;

use super::expr::literal;
use super::path::PathMeaning;
use super::{Inference, NameClaim, refuse_cfg, unify, unknown_type};
use crate::error::{Result, refuse};
use crate::parse::items::name_of;
use crate::tree::{Comparison, Expr, Pat, PatKind};
use crate::types::{Head, Ty, UnknownKind};

/// Whether bindings borrow, because the pattern has looked through a reference, and if mutably.
type BindingMode = Option<bool>;

type PatternList = Punctuated<syn::Pat, syn::Token![,]>;

impl<'a> Inference<'_, 'a> {
    /// Infers a pattern for a value of type `ty`, and declares its variables.
    pub(super) fn pattern(&mut self, pat: &'a syn::Pat, ty: &Ty) -> Result<Pat> {
        self.subpattern(pat, ty, None)
    }

    /// The same, where the pattern must match every value.
    pub(super) fn irrefutable(&mut self, pat: &'a syn::Pat, ty: &Ty) -> Result<Pat> {
        self.is_irrefutable = true;
        let pat = self.pattern(pat, ty);
        self.is_irrefutable = false;
        pat
    }

    pub(super) fn bind_self(&mut self, receiver: &syn::Receiver, ty: &Ty) -> Pat {
        let (span, mutable) = (receiver.self_token.span, receiver.mutability.is_some());
        let local = self.declare(&receiver.self_token.into(), ty, mutable);
        let kind = PatKind::Bind { local, mutable, by_ref: false, inner: None };
        Pat { kind, ty: ty.clone(), span }
    }

    pub(super) fn binds_variables(&mut self, pat: &'a syn::Pat, ty: &Ty) -> bool {
        self.scoped(|this| {
            let before = this.variables.len();
            // An error here is met again when the pattern is inferred for its arm.
            _ = this.pattern(pat, ty);
            this.variables.len() > before
        })
    }

    fn subpattern(&mut self, pat: &'a syn::Pat, ty: &Ty, mode: BindingMode) -> Result<Pat> {
        let span = pat.span();
        let kind = match pat {
            syn::Pat::Paren(inner) => return self.subpattern(&inner.pat, ty, mode),
            syn::Pat::Wild(_) => PatKind::Wild,
            syn::Pat::Type(typed) => {
                unify(&self.resolve(&typed.ty)?, ty, span)?;
                return self.subpattern(&typed.pat, ty, mode);
            }
            syn::Pat::Ident(binding) if !self.names_value(binding) => {
                self.binding(binding, ty, mode)?
            }
            syn::Pat::Or(or) => self.alternatives(or, ty, mode)?,
            syn::Pat::Reference(reference) => {
                let referent = Ty::unknown();
                unify(ty, &referent.reference(reference.mutability.is_some()), span)?;
                PatKind::Deref(self.subpattern(&reference.pat, &referent, None)?.into())
            }
            _ => match ty.head() {
                Head::Ref { mutable } => {
                    let mode = Some(mutable && mode != Some(false));
                    PatKind::Deref(self.subpattern(pat, ty.inner(), mode)?.into())
                }
                _ => self.structure(pat, ty, mode, span)?,
            },
        };
        Ok(Pat { kind, ty: ty.clone(), span })
    }

    /// By convention a name with a capital is a constant or a variant, even one that we cannot see.
    fn names_value(&self, binding: &syn::PatIdent) -> bool {
        let name = name_of(&binding.ident);
        if self.is_irrefutable && self.program.items.find(self.env.scope, &name, false).is_none() {
            return false;
        }
        let is_plain = binding.subpat.is_none() && binding.mutability.is_none();
        is_plain && (name.starts_with(char::is_uppercase) || self.is_constant(&name))
    }

    fn binding(
        &mut self,
        binding: &'a syn::PatIdent,
        ty: &Ty,
        mode: BindingMode,
    ) -> Result<PatKind> {
        let is_mut = binding.mutability.is_some();
        let (mode, mutable) = match binding.by_ref {
            Some(_) => (Some(is_mut), false),
            None => (mode.filter(|_| !is_mut), is_mut),
        };
        let inner = binding.subpat.as_ref().map(|(_, inner)| self.subpattern(inner, ty, mode));
        let inner = inner.transpose()?.map(Box::new);
        let bound = mode.map_or(ty.clone(), |mutable| ty.reference(mutable));
        let local = self.declare(&binding.ident, &bound, mutable);
        self.claims.bindings.insert(&binding.ident);
        Ok(PatKind::Bind { local, mutable, by_ref: mode.is_some(), inner })
    }

    fn alternatives(&mut self, or: &'a syn::PatOr, ty: &Ty, mode: BindingMode) -> Result<PatKind> {
        let before = self.variables.len();
        let cases = or.cases.iter().map(|case| self.subpattern(case, ty, mode));
        let cases = cases.collect::<Result<Vec<_>, _>>()?;
        if self.variables.len() > before {
            let message = "in a kernel, alternatives that bind variables must be the whole pattern \
                of a `match` arm, as in `(0, x) | (x, 0) => ...`";
            return refuse(or.span(), message);
        }
        Ok(PatKind::Or(cases))
    }

    /// A pattern that looks at a value which is not a reference.
    fn structure(
        &mut self,
        pat: &'a syn::Pat,
        ty: &Ty,
        mode: BindingMode,
        span: Span,
    ) -> Result<PatKind> {
        match pat {
            syn::Pat::Lit(syn::ExprLit { lit: syn::Lit::ByteStr(_), .. })
                if ty.head() == Head::Slice =>
            {
                refuse(span, "kernels cannot match a slice with a string; write `[b'a', b'b']`")
            }
            syn::Pat::Lit(value) => equals(literal(&value.lit)?, ty),
            syn::Pat::Ident(name) => self.named_value(None, &name.ident.clone().into(), ty),
            syn::Pat::Path(path) => self.named_value(path.qself.as_ref(), &path.path, ty),
            syn::Pat::Range(range) => {
                let is_closed = matches!(range.limits, syn::RangeLimits::Closed(_));
                let below = if is_closed { Comparison::LessEqual } else { Comparison::Less };
                let mut tests = Vec::new();
                for (how, bound) in [(Comparison::GreaterEqual, &range.start), (below, &range.end)]
                {
                    if let Some(bound) = bound {
                        tests.push((how, self.check(bound, ty)?));
                    }
                }
                Ok(PatKind::Tests(tests))
            }
            syn::Pat::Tuple(tuple) => {
                if !tuple.elems.iter().any(|part| matches!(part, syn::Pat::Rest(_))) {
                    let parts: Vec<_> = tuple.elems.iter().map(|_| Ty::unknown()).collect();
                    unify(ty, &Ty::new(Head::Tuple, parts), span)?;
                }
                self.positional(&tuple.elems, &ty.fields(), mode)
            }
            syn::Pat::TupleStruct(tuple) => self.tuple_struct(tuple, ty, mode),
            syn::Pat::Struct(fields) => {
                let (named, variant) = self.struct_named(&fields.path)?;
                unify(ty, &named, span)?;
                let mut parts = Vec::new();
                for field in &fields.fields {
                    refuse_cfg(&field.attrs)?;
                    let (position, field_ty) = self.member(ty, variant, &field.member)?;
                    parts.push((position, self.subpattern(&field.pat, &field_ty, mode)?));
                }
                let parts = PatKind::Parts(parts);
                Ok(match variant {
                    Some(position) => of_variant(ty, position, parts, span),
                    None => parts,
                })
            }
            syn::Pat::Slice(slice) => self.slice(&slice.elems, ty, mode, span),
            _ => refuse(span, "kernels do not support this pattern; bind the value and test it"),
        }
    }

    fn named_value(
        &mut self,
        qself: Option<&syn::QSelf>,
        path: &syn::Path,
        ty: &Ty,
    ) -> Result<PatKind> {
        let span = path.span();
        match self.named(qself, path)? {
            PathMeaning::None => {
                unify(ty, &Ty::unknown().wrapped(Head::Option), span)?;
                Ok(option(None, span))
            }
            PathMeaning::Value(value) => equals(value, ty),
            PathMeaning::Variant(named, position) => {
                unify(ty, &named, span)?;
                Ok(of_variant(ty, position, PatKind::Wild, span))
            }
            PathMeaning::Member(id, generics) => {
                equals(self.member_constant(id, generics, Some(ty), span)?, ty)
            }
            _ => refuse(span, "expected a constant or a variant"),
        }
    }

    fn tuple_struct(
        &mut self,
        tuple: &'a syn::PatTupleStruct,
        ty: &Ty,
        mode: BindingMode,
    ) -> Result<PatKind> {
        let (span, payload) = (tuple.path.span(), Ty::unknown());
        let name = tuple.path.get_ident().map(name_of);
        let name = name.filter(|_| !ty.is_declared()).unwrap_or_default();
        if let ("Ok" | "Err", Some(ident)) = (name.as_str(), tuple.path.get_ident()) {
            self.program.claim_name(self.env.scope, NameClaim::Variant(ident.clone()));
        }
        let named = match (name.as_str(), tuple.elems.first()) {
            ("Ok", _) => PathMeaning::Some,
            ("Err", Some(syn::Pat::Wild(_))) => PathMeaning::None,
            _ => self.named(tuple.qself.as_ref(), &tuple.path)?,
        };
        match (named, tuple.elems.first()) {
            (PathMeaning::Constructor(built), _) => {
                unify(ty, &built, span)?;
                self.positional(&tuple.elems, &ty.fields(), mode)
            }
            (PathMeaning::Variant(named, position), _) => {
                unify(ty, &named, span)?;
                let fields =
                    self.positional(&tuple.elems, ty.fields()[1 + position].args(), mode)?;
                Ok(of_variant(ty, position, fields, span))
            }
            (PathMeaning::Some, Some(inner)) => {
                unify(ty, &payload.wrapped(Head::Option), span)?;
                Ok(option(Some(self.subpattern(inner, &payload, mode)?), span))
            }
            (PathMeaning::None, _) => Ok(option(None, span)),
            _ => refuse(span, "expected a variant or a tuple struct"),
        }
    }

    fn positional(
        &mut self,
        parts: &'a PatternList,
        types: &[Ty],
        mode: BindingMode,
    ) -> Result<PatKind> {
        let (mut pats, mut position) = (Vec::new(), 0);
        for part in parts {
            if let syn::Pat::Rest(_) = part {
                position += (types.len() + 1).saturating_sub(parts.len());
                continue;
            }
            let Some(ty) = types.get(position) else {
                return refuse(part.span(), "the value has fewer fields than this pattern");
            };
            pats.push((position, self.subpattern(part, ty, mode)?));
            position += 1;
        }
        Ok(PatKind::Parts(pats))
    }

    fn slice(
        &mut self,
        parts: &'a PatternList,
        ty: &Ty,
        mode: BindingMode,
        span: Span,
    ) -> Result<PatKind> {
        let (mut front, mut back, mut exact) = (Vec::new(), Vec::new(), true);
        let has_rest = parts.iter().any(|part| matches!(part, syn::Pat::Rest(_)));
        match ty.head() {
            Head::Slice => {}
            Head::Unknown(UnknownKind::Any) if has_rest => return unknown_type(span),
            Head::Array if has_rest => {}
            _ if parts.iter().any(binds_rest) => {}
            _ => unify(ty, &Ty::array(Ty::unknown(), parts.len()), span)?,
        }
        for part in parts {
            match part {
                syn::Pat::Rest(_) => exact = false,
                _ if binds_rest(part) => {
                    let advice = "write `..` here, and take a subslice such as `&x[1..]`";
                    return refuse(part.span(), format!("kernels cannot bind the rest; {advice}"));
                }
                _ if exact => front.push(self.subpattern(part, ty.inner(), mode)?),
                _ => back.push(self.subpattern(part, ty.inner(), mode)?),
            }
        }
        Ok(PatKind::Slice { front, back, exact })
    }
}

fn binds_rest(pat: &syn::Pat) -> bool {
    let syn::Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) = pat else { return false };
    matches!(**inner, syn::Pat::Rest(_))
}

fn equals(value: Expr, ty: &Ty) -> Result<PatKind> {
    let value = value.peeled();
    unify(&value.ty, ty, value.span)?;
    Ok(PatKind::Tests(vec![(Comparison::Equal, value)]))
}

/// A variant of an enum with fields, whose tuple matches `fields`.
fn of_variant(ty: &Ty, position: usize, fields: PatKind, span: Span) -> PatKind {
    let types = ty.fields();
    let tag = Expr::int(position as i128, types[0].clone(), span);
    let parts = [(0, PatKind::Tests(vec![(Comparison::Equal, tag)])), (1 + position, fields)];
    PatKind::Parts(parts.map(|(at, kind)| (at, Pat { kind, ty: types[at].clone(), span })).into())
}

/// `Some(payload)` or `None`.
pub(super) fn option(payload: Option<Pat>, span: Span) -> PatKind {
    let is_some = Expr::int(payload.is_some().into(), Head::Bool, span);
    let kind = PatKind::Tests(vec![(Comparison::Equal, is_some)]);
    let tag = Pat { kind, ty: Head::Bool.into(), span };
    PatKind::Parts([tag].into_iter().chain(payload).enumerate().collect())
}
