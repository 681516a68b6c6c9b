//! What a path in an expression or a pattern names.

use proc_macro2::Span;
use quote::ToTokens;
use syn::PathSegment;
use syn::spanned::Spanned;

use super::lookup::{ImplMember, Trait, ambiguous};
use super::outside::unmarked_value;
use super::resolve::{parameters, unusable};
use super::{Inference, NameClaim, coerce, expect, unify};
use crate::error::{Result, refuse};
use crate::methods::{MATHEMATICAL, ORDERINGS};
use crate::parse::items::{Definition, name_of};
use crate::tree::{Constant, Expr, ExprKind, FunctionInstance};
use crate::types::{Head, Int, Ty};

pub(super) enum PathMeaning {
    Value(Expr),
    /// An associated constant, with the generic arguments of its `impl`, which its context may yet decide.
    Member(usize, Vec<Ty>),
    /// A constant of `core::f32::consts`, or so we take it to be.
    Mathematical(f32),
    Some,
    None,
    /// A tuple struct.
    Constructor(Ty),
    /// A variant of an enum with fields, by its position.
    Variant(Ty, usize),
    Function(FunctionInstance),
    /// `Type::name` or `<Type as Trait>::name`, which a call resolves once it has seen its arguments.
    Associated(Ty, Option<Trait>, PathSegment),
    Library(LibraryFunction),
}

#[derive(Clone, Copy)]
pub(super) enum LibraryFunction {
    Min,
    Max,
    Swap,
    ArrayFromFn,
    Assert,
    Panic,
    Print,
}

impl<'a> Inference<'_, 'a> {
    pub(super) fn path_value(
        &mut self,
        at: &syn::Expr,
        path: &'a syn::ExprPath,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        if let Some(variable) = self.local_variable(path)? {
            return Ok(variable);
        }
        let span = last_span(&path.path);
        let meaning = self.named(path.qself.as_ref(), &path.path)?;
        self.claim_path(at, path, &meaning);
        match meaning {
            PathMeaning::Value(value) => Ok(value),
            PathMeaning::Member(id, generics) => {
                self.claim_trait_of_path(at, path, self.program.items.constants[id].owner);
                self.member_constant(id, generics, hint, span)
            }
            PathMeaning::Variant(ty, position)
                if matches!(self.declared_fields(&ty, Some(position)), Some(syn::Fields::Unit)) =>
            {
                expect(&ty, hint);
                Ok(Expr::variant(position, Vec::new(), ty, span))
            }
            PathMeaning::None => {
                Ok(Expr::new(ExprKind::Zero, Ty::unknown().wrapped(Head::Option), span))
            }
            PathMeaning::Mathematical(value) => {
                self.claims.floats.insert(at, value);
                Ok(float(value.into(), Head::F32, span))
            }
            function => self.function_as_closure(function, hint, span),
        }
    }

    pub(super) fn local_variable(&mut self, path: &syn::ExprPath) -> Result<Option<Expr>> {
        path.path
            .get_ident()
            .filter(|_| path.qself.is_none())
            .map_or(Ok(None), |i| self.variable(i))
    }

    pub(super) fn is_constant(&self, name: &str) -> bool {
        matches!(
            self.program.items.find(self.env.scope, name, false),
            Some(Definition::Constant(_))
        )
    }

    /// The type before `{`, and the position of the variant if it is an enum.
    pub(super) fn struct_named(&mut self, path: &syn::Path) -> Result<(Ty, Option<usize>)> {
        let written: Vec<_> = path.segments.iter().cloned().collect();
        let segments = self.program.items.expand(&written, self.env.scope, true);
        if let [prefix @ .., last] = &segments[..]
            && let Some(ty) = self.program.resolve_path(prefix, &self.env)?
            && let Some(PathMeaning::Variant(ty, position)) = self.variant(&ty, last)?
        {
            return Ok((ty, Some(position)));
        }
        let ty = self.program.resolve_path(&written, &self.env)?;
        let ty = ty.filter(|ty| matches!(ty.head(), Head::Struct(_)));
        Ok((ty.ok_or_else(|| unmarked_value(path))?, None))
    }

    /// The fields of a struct, or of a variant.
    pub(super) fn declared_fields(
        &self,
        ty: &Ty,
        variant: Option<usize>,
    ) -> Option<&'a syn::Fields> {
        match ty.head() {
            Head::Struct(id) => Some(&self.program.items.structs[id].0.fields),
            Head::Tagged(id) => {
                Some(&self.program.items.enums[id].0.variants.get(variant?)?.fields)
            }
            _ => None,
        }
    }

    pub(super) fn named(
        &mut self,
        qself: Option<&syn::QSelf>,
        path: &syn::Path,
    ) -> Result<PathMeaning> {
        let written: Vec<_> = path.segments.iter().cloned().collect();
        let is_parameter = written.first().is_some_and(|first| {
            self.program.parameter(&self.env, &name_of(&first.ident), written.len() > 1).is_some()
        });
        let segments = if is_parameter || qself.is_some() {
            written.clone()
        } else {
            self.program.items.expand(&written, self.env.scope, false)
        };
        let Some((last, prefix)) = segments.split_last() else { return Err(unmarked_value(path)) };
        let found = match (qself, prefix) {
            (Some(qself), _) => {
                let ty = self.program.resolve(&qself.ty, &self.env)?;
                let of = self.program.trait_named(&written[..qself.position], self.env.scope);
                Some(self.associated_item(ty, of, last)?)
            }
            (None, []) => self.unqualified(last)?,
            (None, _) => self.qualified(prefix, last)?,
        };
        found.map_or_else(|| self.unmarked(path), Ok)
    }

    fn unqualified(&mut self, segment: &PathSegment) -> Result<Option<PathMeaning>> {
        let (name, span) = (name_of(&segment.ident), segment.ident.span());
        if let Some(ty) = self.program.parameter(&self.env, &name, false).cloned() {
            let declared = self.env.const_types.iter().rfind(|(known, _)| *known == name);
            match (ty.head(), declared) {
                (Head::Const(value), Some((_, ty))) => {
                    return Ok(Some(PathMeaning::Value(Expr::int(value, ty.clone(), span))));
                }
                _ if name == "Self" => return Ok(Some(constructor(ty, span))),
                _ => {}
            }
        }
        Ok(Some(match self.program.items.find(self.env.scope, &name, false) {
            Some(Definition::Constant(id)) => {
                if let Some(path) = self.program.items.link_path(self.env.scope, &segment.ident) {
                    match self.program.constant(id, &[], span)? {
                        (Constant::Passed(_), ty) => {
                            let passed = self.pass(path.to_token_stream(), ty, span);
                            return Ok(Some(PathMeaning::Value(passed)));
                        }
                        (value, ty) => {
                            let claim = NameClaim::Constant { path, value, ty };
                            self.program.claim_name(self.env.scope, claim);
                        }
                    }
                }
                PathMeaning::Value(self.constant(id, Vec::new(), span)?)
            }
            Some(Definition::Function(function)) => {
                PathMeaning::Function(self.with_own_generics(function, Vec::new(), segment)?)
            }
            Some(Definition::Struct(_)) => {
                let ty = self.program.resolve_path(std::slice::from_ref(segment), &self.env)?;
                return Ok(ty.map(|ty| constructor(ty, span)));
            }
            Some(Definition::Unusable(what)) => return unusable(&segment.ident, what),
            _ if name == "Some" || name == "None" => {
                self.program.claim_name(self.env.scope, NameClaim::Variant(segment.ident.clone()));
                if name == "Some" { PathMeaning::Some } else { PathMeaning::None }
            }
            _ => return Ok(mathematical(&name).map(PathMeaning::Mathematical)),
        }))
    }

    fn qualified(
        &mut self,
        prefix: &[PathSegment],
        last: &PathSegment,
    ) -> Result<Option<PathMeaning>> {
        let path: Vec<_> = prefix.iter().chain([last]).map(|s| name_of(&s.ident)).collect();
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        let library = match path.as_slice() {
            ["core" | "std", "cmp", "min"] => LibraryFunction::Min,
            ["core" | "std", "cmp", "max"] => LibraryFunction::Max,
            ["core" | "std", "mem", "swap"] => LibraryFunction::Swap,
            ["core" | "std", "array", "from_fn"] => LibraryFunction::ArrayFromFn,
            ["vc4_runtime", "__private", "assert"] => LibraryFunction::Assert,
            ["vc4_runtime", "__private", "panic"] => LibraryFunction::Panic,
            ["vc4_runtime", "__private", "print"] => LibraryFunction::Print,
            [.., "f64", "consts", _] => {
                return refuse(last.ident.span(), "the GPU lacks `f64`; use `core::f32::consts`");
            }
            [.., "consts", name] => return Ok(mathematical(name).map(PathMeaning::Mathematical)),
            [.., "Option", "Some"] => return Ok(Some(PathMeaning::Some)),
            [.., "Option", "None"] => return Ok(Some(PathMeaning::None)),
            [.., "Default", "default"] | [.., "From", "from"] => {
                let of = self.program.trait_named(prefix, self.env.scope);
                return Ok(Some(PathMeaning::Associated(Ty::unknown(), of, last.clone())));
            }
            _ => {
                if let Some(ty) = self.program.resolve_path(prefix, &self.env)? {
                    return self.associated_item(ty, None, last).map(Some);
                }
                let of = self.program.trait_named(prefix, self.env.scope);
                let is_own = matches!(of, Some(Trait::Own(..)));
                return Ok(is_own.then(|| PathMeaning::Associated(Ty::unknown(), of, last.clone())));
            }
        };
        Ok(Some(PathMeaning::Library(library)))
    }

    fn associated_item(
        &mut self,
        ty: Ty,
        of: Option<Trait>,
        segment: &PathSegment,
    ) -> Result<PathMeaning> {
        let (name, span) = (name_of(&segment.ident), segment.ident.span());
        if of.is_none()
            && let Some(variant) = self.variant(&ty, segment)?
        {
            return Ok(variant);
        }
        if of.is_none() {
            self.claim_not_inherent(&ty, &segment.ident)?;
        }
        let mut candidates = self.constants_of(&ty, &segment.ident, of.as_ref())?;
        let built_in = number_constant(&ty, &name, span)
            .filter(|_| of.as_ref().is_none_or(Trait::is_built_in));
        match (candidates.pop(), built_in) {
            (None, Some(value)) => Ok(PathMeaning::Value(value)),
            (None, None) => Ok(PathMeaning::Associated(ty, of, segment.clone())),
            (Some(ImplMember { id, generics, self_ty, .. }), None) if candidates.is_empty() => {
                unify(&self_ty, &ty, span)?;
                Ok(PathMeaning::Member(id, generics))
            }
            _ => ambiguous(&segment.ident, &ty),
        }
    }

    /// Adds a function's own generic arguments, written or not, to those of its `impl`.
    pub(super) fn with_own_generics(
        &mut self,
        function: usize,
        mut generics: Vec<Ty>,
        segment: &PathSegment,
    ) -> Result<FunctionInstance> {
        let declared = &self.program.items.functions[function].sig.generics;
        let count = generics.len() + parameters(declared).count();
        generics.extend(self.turbofish(segment)?);
        generics.resize_with(count, Ty::unknown);
        Ok(FunctionInstance { function, generics })
    }

    pub(super) fn turbofish(&mut self, segment: &PathSegment) -> Result<Vec<Ty>> {
        match &segment.arguments {
            syn::PathArguments::AngleBracketed(list) => {
                self.program.generic_arguments(list.args.iter(), &self.env)
            }
            _ => Ok(Vec::new()),
        }
    }

    pub(super) fn member_constant(
        &mut self,
        id: usize,
        generics: Vec<Ty>,
        hint: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let item = self.program.items.constants[id];
        let env = self.program.item_env(item.scope, item.owner, item.default_of, &generics)?;
        let ty = self.program.resolve(item.ty, &env)?;
        expect(&ty, hint);
        if !item.owner.is_some_and(|owner| self.program.items.impls[owner].is_stand_in) {
            return self.constant(id, generics, span);
        }
        Ok(if ty.is_integer() {
            Expr::int(1, ty, span)
        } else {
            Expr::new(ExprKind::Zero, ty, span)
        })
    }

    fn constant(&mut self, id: usize, generics: Vec<Ty>, span: Span) -> Result<Expr> {
        let (value, ty) = self.program.constant(id, &generics, span)?;
        // A reference in a constant is evaluated as its referent.
        let stored = match (&value, ty.peeled()) {
            (Constant::Parts(parts), slice) if slice.head() == Head::Slice => {
                Ty::array(slice.inner().clone(), parts.len())
            }
            (_, ty) => ty.clone(),
        };
        let expr = Expr::new(ExprKind::Constant(value), stored, span);
        if ty.is_ref() { coerce(expr.borrowed(false), &ty) } else { Ok(expr) }
    }

    fn variant(&mut self, ty: &Ty, segment: &PathSegment) -> Result<Option<PathMeaning>> {
        let (name, span) = (name_of(&segment.ident), segment.ident.span());
        let value = match ty.head() {
            Head::Enum(id, _) => self.program.discriminant(id, &name)?,
            Head::Ordering => {
                (-1..).zip(ORDERINGS).find(|(_, known)| *known == name).map(|(value, _)| value)
            }
            Head::Tagged(id) => {
                let mut variants = self.program.items.enums[id].0.variants.iter();
                let Some(position) = variants.position(|variant| name_of(&variant.ident) == name)
                else {
                    return Ok(None);
                };
                for (written, arg) in self.turbofish(segment)?.iter().zip(ty.args()) {
                    unify(written, arg, span)?;
                }
                return Ok(Some(PathMeaning::Variant(ty.clone(), position)));
            }
            _ => None,
        };
        Ok(value.map(|value| PathMeaning::Value(Expr::int(value, ty.clone(), span))))
    }
}

pub(super) fn last_span(path: &syn::Path) -> Span {
    path.segments.last().map_or_else(|| path.span(), |last| last.ident.span())
}

fn constructor(ty: Ty, span: Span) -> PathMeaning {
    if ty.fields().is_empty() {
        PathMeaning::Value(Expr::aggregate(Vec::new(), ty, span))
    } else {
        PathMeaning::Constructor(ty)
    }
}

fn float(value: f64, ty: impl Into<Ty>, span: Span) -> Expr {
    Expr::new(ExprKind::Constant(Constant::Float(value)), ty, span)
}

pub(super) fn number_constant(ty: &Ty, name: &str, span: Span) -> Option<Expr> {
    match ty.head() {
        Head::Int(int) => {
            let value = match name {
                "MIN" => int.min(),
                "MAX" => int.max(),
                "ZERO" => 0,
                "ONE" => 1,
                "BITS" => return Some(Expr::int(int.bits.into(), Int::U32, span)),
                _ => return None,
            };
            Some(Expr::int(value, ty.clone(), span))
        }
        Head::F32 => {
            let value = match name {
                "MIN" => f32::MIN,
                "MAX" => f32::MAX,
                "MIN_POSITIVE" => f32::MIN_POSITIVE,
                "EPSILON" => f32::EPSILON,
                "INFINITY" => f32::INFINITY,
                "NEG_INFINITY" => f32::NEG_INFINITY,
                "NAN" => f32::NAN,
                "ZERO" => 0.0,
                "ONE" => 1.0,
                _ => return None,
            };
            Some(float(value.into(), ty.clone(), span))
        }
        _ => None,
    }
}

fn mathematical(name: &str) -> Option<f32> {
    MATHEMATICAL.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}
