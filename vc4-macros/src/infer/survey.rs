//! Infers the code that a unit shares, so that rustc can confirm it where it is defined.
//!
//! Generic code is inferred for stand-in arguments. What rustc then confirms holds for any others,
//! since it checks the code once for all of them.

use super::resolve::parameters;
use super::{Inference, ModuleFacts, Provider, TypeScope};
use crate::error::{Error, Result, refuse};
use crate::parse::items::{HOME, ScopeId, name_of};
use crate::parse::unit::has_attribute;
use crate::tree::FunctionInstance;
use crate::types::{Head, Int, Ty, UnknownKind};

/// For each attempt, what stands in for a type and for a constant.
const STAND_INS: [(Head, i128); 3] =
    [(Head::F32, 4), (Head::Int(Int::I32), 64), (Head::Int(Int::U32), 1)];

impl Inference<'_, '_> {
    /// A wrong guess would be an error even in code that only the CPU runs, so shared code makes none
    /// where rustc may know better: for a literal that a trait gives its type, or a method of a bound.
    pub(super) fn check_guesses(&self) -> Result<()> {
        if !self.program.is_surveying && self.program.items.is_home(self.env.scope) {
            return Ok(());
        }
        if let Some(name) = self.bounds.iter().find_map(|bound| bound.unmarked.as_ref()) {
            let advice = "define it in a `#[qpu_module]`";
            return refuse(
                name.span(),
                format!("shared code cannot have the bound `{name}`; {advice}"),
            );
        }
        let is_stand_in = |ty: &Ty| self.program.has_stand_ins && self.is_parameter(ty);
        let is_guessed = |ty: &Ty| {
            let mut literals = self.claims.literals.values();
            is_stand_in(ty) && literals.any(|literal| literal.is_same(ty))
        };
        let converted = self.converted.iter().filter(|(ty, _)| ty.is_number() && !ty.is_known());
        if let Some((_, span)) =
            converted.chain(self.types.iter().filter(|(ty, _)| is_guessed(ty))).next()
        {
            return refuse(
                *span,
                "in shared code a literal here needs a type, as in `1u8` or `0.5f32`",
            );
        }
        let methods = self.claims.receivers.values();
        let methods = methods.filter_map(|claim| Some((&claim.name, &claim.number.as_ref()?.1)));
        let paths = self.claims.paths.values().map(|(_, name, provider)| (name, provider));
        for (name, provider) in methods.chain(paths) {
            if matches!(provider, Provider::Inherent { ty, .. } if is_stand_in(ty)) {
                return refuse(name.span(), format!("kernels know no `{name}` of a generic type"));
            }
        }
        Ok(())
    }
}

impl<'a> ModuleFacts<'a> {
    /// `shared` names the items that other units can reach. What is outside the subset stays
    /// unconfirmed, which is an error only in a function marked `#[qpu_fn]`.
    pub fn survey(&mut self, shared: &[String]) -> Error {
        let relied_on = std::mem::take(&mut self.relied_on);
        let mut errors = Error::default();
        self.is_surveying = true;
        let is_shared =
            |owner: Option<usize>, visibility: Option<&syn::Visibility>, name| match owner {
                Some(_) => {
                    !shared.is_empty() && !matches!(visibility, Some(syn::Visibility::Inherited))
                }
                None => shared.contains(&name_of(name)),
            };
        let has_children = self.items.unit_of(HOME).has_children();
        for id in 0..self.items.constants.len() {
            let item = self.items.constants[id];
            if self.is_surveyed(item.scope, item.owner, item.default_of.is_some())
                && (has_children || is_shared(item.owner, item.visibility, item.name))
            {
                _ = self.attempt(item.owner, None, |this, generics| {
                    this.constant(id, &generics, item.name.span()).map(drop)
                });
            }
        }
        let roots = self.items.functions.iter().enumerate().filter(|(_, function)| {
            self.is_surveyed(function.scope, function.owner, function.default_of.is_some())
                && (has_children
                    || is_shared(function.owner, function.visibility, &function.sig.ident))
        });
        let mut pending: Vec<_> = roots.map(|(id, _)| id).collect();
        let mut seen = std::collections::BTreeSet::new();
        while let Some(id) = pending.pop().or_else(|| self.claims.called.pop_first()) {
            let function = self.items.functions[id];
            if !seen.insert(id)
                || !self.items.is_home(function.scope)
                || self.confirmed.contains(&self.function_key(id))
            {
                continue;
            }
            let outcome = self.attempt(function.owner, Some(id), |this, generics| {
                this.body(&FunctionInstance { function: id, generics }).map(drop)
            });
            if let (Err(error), true) = (outcome, has_attribute(function.attrs, "qpu_fn")) {
                errors.add(error);
            }
        }
        self.relied_on = relied_on;
        errors
    }

    fn is_surveyed(&self, scope: ScopeId, owner: Option<usize>, is_default: bool) -> bool {
        scope == HOME && (is_default || !owner.is_some_and(|id| self.items.impls[id].is_stand_in))
    }

    /// Runs `work` on each set of stand-ins until one suits. The error is that of the first.
    fn attempt(
        &mut self,
        owner: Option<usize>,
        function: Option<usize>,
        work: impl Fn(&mut Self, Vec<Ty>) -> Result<()>,
    ) -> Result<()> {
        let of_impl = owner.map(|id| &self.items.impls[id].item.generics);
        let own = function.map(|id| &self.items.functions[id].sig.generics);
        let declared: Vec<_> = of_impl.into_iter().chain(own).collect();
        let mut first_error = None;
        for (ty, value) in STAND_INS {
            let generics = self.stand_ins(&declared, ty, value);
            self.renew_limits();
            self.has_stand_ins = !generics.is_empty();
            let names = self.claims.names.len();
            let outcome = work(self, generics);
            let is_generic = std::mem::take(&mut self.has_stand_ins);
            let overrun = self.overrun.take();
            let Err(mut error) = outcome else { return Ok(()) };
            self.forget_failures();
            self.claims.names.truncate(names);
            error.add(overrun.unwrap_or_default());
            first_error.get_or_insert(error);
            if !is_generic {
                break;
            }
        }
        Err(first_error.unwrap_or_default())
    }

    fn stand_ins(&mut self, declared: &[&'a syn::Generics], ty: Head, value: i128) -> Vec<Ty> {
        let mut env = TypeScope::new(HOME);
        for generics in declared {
            env.names.extend(parameters(generics).map(|name| (name_of(name), Ty::unknown())));
            for param in generics.const_params() {
                let is_bool = matches!(&param.ty, syn::Type::Path(ty) if ty.path.is_ident("bool"));
                let value = Head::Const(if is_bool { 1 } else { value }).into();
                env.get(&name_of(&param.ident)).map(|param| param.unify(&value));
            }
            // A bound that cannot be read makes the body fail, with a better message.
            _ = self.apply_bounds(generics, &env);
        }
        let generics: Vec<_> = env.names.into_iter().map(|(_, ty)| ty).collect();
        for param in generics.iter().filter(|ty| ty.head() == Head::Unknown(UnknownKind::Any)) {
            param.unify(&ty.into());
        }
        generics
    }
}
