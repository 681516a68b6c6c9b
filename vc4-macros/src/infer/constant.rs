//! Constants, array lengths and discriminants: inferred like any body, then evaluated.

use proc_macro2::Span;
use quote::quote;

use super::evaluate::evaluate;
use super::{Inference, ModuleFacts, TypeScope, cache_key, coerce, refuse_cfg, unknown_type};
use crate::error::{Result, refuse};
use crate::parse::items::{Impl, listed, name_of};
use crate::tree::{Constant, Expr};
use crate::types::{Head, Int, Ty};

impl<'a> ModuleFacts<'a> {
    /// The value and type of a constant item, given the generic arguments of its `impl`.
    pub(super) fn constant(
        &mut self,
        id: usize,
        generics: &[Ty],
        span: Span,
    ) -> Result<(Constant, Ty)> {
        if !generics.iter().all(Ty::is_known) {
            return unknown_type(span);
        }
        let key = cache_key(id, generics);
        match self.constants.get(&key) {
            Some(Some(known)) => {
                self.outside_uses += usize::from(matches!(known, Ok((Constant::Passed(_), _))));
                return known.clone();
            }
            Some(None) => return refuse(span, "this constant depends on itself"),
            None => self.constants.insert(key.clone(), None),
        };
        let known = self.nested(span, |this| this.evaluate_item(id, generics));
        self.constants.insert(key, Some(known.clone()));
        known
    }

    fn evaluate_item(&mut self, id: usize, generics: &[Ty]) -> Result<(Constant, Ty)> {
        let item = self.items.constants[id];
        refuse_cfg(item.attrs)?;
        let env = self.item_env(item.scope, item.owner, item.default_of, generics)?;
        let ty = self.resolve(item.ty, &env)?;
        let referent = if ty.is_ref() { ty.inner() } else { &ty };
        if referent.holds_reference() {
            let message = "in a kernel a constant cannot hold references; nest arrays instead";
            return refuse(item.name.span(), message);
        }
        let (outside_uses, name, written) = (self.outside_uses, item.name, item.value);
        let value = self.evaluate_with(env, &ty, |inference| inference.expr(written, Some(&ty)));
        let is_scalar = matches!(ty.head(), Head::Bool | Head::Int(_) | Head::F32);
        if value.is_err() && is_scalar && generics.is_empty() && self.outside_uses > outside_uses {
            self.forget_failures();
            return Ok((self.pass_item(id, &ty), ty));
        }
        let value = value?;
        let owner = item.owner.filter(|_| item.default_of.is_none());
        self.note_inferred(
            item.scope,
            self.key_of(item.scope, owner, quote!(#name #written)),
            name,
        );
        Ok((value, ty))
    }

    /// Leaves a constant that depends on outside code to rustc.
    fn pass_item(&mut self, id: usize, ty: &Ty) -> Constant {
        let item = self.items.constants[id];
        let name = item.name;
        let (path, scope) = match item.owner.map(|owner| self.items.impls[owner]) {
            Some(Impl { item, scope, .. }) => {
                let (ty, of) = (&item.self_ty, item.trait_.iter().map(|(path, ..)| path));
                (quote!(<#ty #(as #of)*>::#name), scope)
            }
            None => (quote!(#name), item.scope),
        };
        let passed = self.passed_constant(path, scope, ty.clone(), name.span());
        let constant = Constant::Passed(passed.key);
        let is_real = !item.owner.is_some_and(|owner| self.items.impls[owner].is_stand_in);
        self.claims.passed.extend((is_real && self.items.is_home(scope)).then_some(passed));
        constant
    }

    /// Evaluates an expression that is part of a type.
    pub(super) fn evaluate_detached(
        &mut self,
        value: &syn::Expr,
        env: &TypeScope,
    ) -> Result<Constant> {
        if let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(int), .. }) = value {
            return Ok(Constant::Int(int.base10_parse()?));
        }
        let value = self.keep(value);
        self.evaluate_with(env.clone(), &Ty::unknown(), |inference| inference.expr(value, None))
    }

    pub(super) fn evaluate_with(
        &mut self,
        env: TypeScope,
        ty: &Ty,
        infer: impl FnOnce(&mut Inference<'_, 'a>) -> Result<Expr>,
    ) -> Result<Constant> {
        let mut inference = Inference::new(self, env);
        (inference.is_constant, inference.allows_f64) = (true, true);
        let value = infer(&mut inference).and_then(|value| coerce(value, ty));
        let value = inference.finish(value)?;
        evaluate(self, &value)
    }

    /// The discriminant of an enum's variant, if it has one of that name.
    pub(super) fn discriminant(&mut self, id: usize, name: &str) -> Result<Option<i128>> {
        let (item, scope) = self.items.enums[id];
        let position = item.variants.iter().position(|variant| name_of(&variant.ident) == name);
        let Some(position) = position else { return Ok(None) };
        let mut earlier = item.variants.iter().take(position + 1).enumerate().rev();
        let Some((at, (_, written))) =
            earlier.find_map(|(at, v)| Some((at, v.discriminant.as_ref()?)))
        else {
            return Ok(Some(position as i128));
        };
        let repr = listed(&item.attrs, "repr");
        let repr = repr.iter().find_map(|word| Int::named(word));
        let ty = Ty::from(Head::Int(repr.unwrap_or(Int::USIZE.with_sign(true))));
        let infer = |inference: &mut Inference<'_, 'a>| inference.expr(written, Some(&ty));
        let Constant::Int(first) = self.evaluate_with(TypeScope::new(scope), &ty, infer)? else {
            return Ok(None);
        };
        Ok(Some(first + (position - at) as i128))
    }
}
