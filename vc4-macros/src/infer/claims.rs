//! What inference takes for granted about code that the macro cannot see, for rustc to confirm.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use quote::quote;
use syn::{Ident, parse_quote};

use super::lookup::Trait;
use super::method::find;
use super::path::PathMeaning;
use super::{Inference, ModuleFacts, PassedConstant, cache_key};
use crate::error::Result;
use crate::methods::{ArrayMethod, Builtin, Consumer, OptionMethod, SliceMethod};
use crate::parse::items::{Definition, HOME, ScopeId, name_of};
use crate::parse::paths::text;
use crate::parse::unit::{Key, UnitId};
use crate::tree::{Constant, Expr, ExprKind};
use crate::types::{Head, Spelling, Ty};

/// What rustc is to confirm, by the address of the syntax node that each claim is about.
#[derive(Default)]
pub struct Claims {
    /// Literals without a suffix have these types.
    pub literals: HashMap<*const syn::Expr, Ty>,
    /// Paths such as `PI` have these values.
    pub floats: HashMap<*const syn::Expr, f32>,
    /// These refutable patterns bind a name, and do not compare with a constant.
    pub bindings: BTreeSet<*const Ident>,
    /// These names, bound or used, mean a variable or label that hides so many others of its spelling.
    pub shadows: BTreeMap<*const Ident, usize>,
    /// The structs and enums of these names in the module have no destructor.
    pub undropped: BTreeSet<String>,
    /// These expressions stand for the standard macros of these names.
    pub macros: HashMap<*const syn::Expr, Ident>,
    /// The methods called on these receivers are the ones that we chose.
    pub receivers: HashMap<*const syn::Expr, MethodClaim>,
    /// These paths name an item of the number type that is written in them.
    pub paths: HashMap<*const syn::Expr, (syn::Type, Ident, Provider)>,
    /// These types have no inherent item of these names.
    pub not_inherent: Vec<(Ty, Ident)>,
    /// These variants, imported by `*`, are not hidden by an item that a macro makes.
    pub variants: Vec<(Ident, Ident)>,
    /// These paths name these functions of other units, and no unmarked ones that hide them.
    pub functions: HashMap<*const syn::Expr, syn::Signature>,
    /// The type that is written in these paths has this [marker](trait_marker).
    pub markers: HashMap<*const syn::Expr, (syn::Type, Ident)>,
    /// The other items of other units are not hidden either.
    pub names: Vec<NameClaim>,
    /// These constants have these types.
    pub passed: Vec<PassedConstant>,
    /// The functions that the claims' own code calls.
    pub(super) called: BTreeSet<usize>,
}

/// A macro finds an item by a `macro_rules!` of its name. That is still found when `*` has imported
/// it and an unmarked item hides the marked one, so rustc must confirm what the name means.
pub enum NameClaim {
    /// `path<args>` is `ty`. A struct or an enum has a marker, and an alias none.
    Type {
        path: syn::Path,
        args: Vec<Ty>,
        ty: Ty,
        marker: Option<Key>,
    },
    Constant {
        path: syn::Path,
        value: Constant,
        ty: Ty,
    },
    Trait {
        path: syn::Path,
        marker: Ident,
    },
}

/// The hidden method of a shared trait, which can be called only where that trait is in scope.
pub fn trait_marker(unit: &UnitId, declared: &syn::ItemTrait) -> Option<Ident> {
    declared.generics.params.is_empty().then(|| unit.with(name_of(&declared.ident)))
}

pub struct MethodClaim {
    pub name: Ident,
    /// The forms of the receiver that rustc tries first, none of which has such a method.
    pub earlier: Vec<Form>,
    /// For a method of numbers, how many references lead to the number, and who provides it.
    pub number: Option<(usize, Provider)>,
    /// For a method of another unit's trait, the form that is its `Self`, and the trait's marker.
    pub marker: Option<(Form, Ident)>,
}

/// A receiver, dereferenced so many times and then perhaps borrowed, mutably or not.
pub struct Form {
    pub derefs: usize,
    pub borrow: Option<bool>,
}

/// Where a standard item of a number comes from.
pub enum Provider {
    Inherent { ty: Ty, arguments: usize },
    Ord,
    Number,
    FastMath { arguments: usize },
}

/// The forms of a receiver in the order in which rustc tries them, each with its type.
pub(super) fn forms(receiver: &Ty) -> impl Iterator<Item = (Form, Ty)> {
    let steps = std::iter::successors(Some(receiver), |ty| ty.is_ref().then(|| ty.inner()));
    steps.enumerate().flat_map(|(derefs, ty)| {
        [None, Some(false), Some(true)].map(|borrow| {
            (Form { derefs, borrow }, borrow.map_or(ty.clone(), |mutable| ty.reference(mutable)))
        })
    })
}

impl ModuleFacts<'_> {
    pub fn into_claims(mut self) -> Claims {
        let mut claims = std::mem::take(&mut self.claims);
        let mut seen = BTreeSet::new();
        claims.not_inherent.retain(|(ty, name)| {
            self.can_spell(ty)
                && seen.insert(cache_key(0, std::slice::from_ref(ty)) + &name_of(name))
        });
        claims.names.retain(|claim| match claim {
            NameClaim::Type { path, args, .. } => {
                args.iter().all(|arg| self.can_spell(arg)) && seen.insert(text(path))
            }
            NameClaim::Constant { path, .. } | NameClaim::Trait { path, .. } => {
                seen.insert(text(path))
            }
        });
        claims.passed.retain(|passed| seen.insert(format!("{}{}", passed.key.0, passed.ty)));
        for link in &self.items.unit_of(HOME).links {
            if let Some(of) = self.trait_named(&Vec::from_iter(link.path.segments.clone()), HOME)
                && let Some(marker) = self.foreign_marker(&of)
            {
                claims.names.push(NameClaim::Trait { path: link.path.clone(), marker });
            }
        }
        claims.variants = self.items.variants_that_macros_may_hide();
        claims.variants.retain(|(owner, _)| claims.undropped.contains(&name_of(owner)));
        claims
    }

    pub(super) fn claim_name(&mut self, scope: ScopeId, claim: NameClaim) {
        let is_valid = !matches!(&claim, NameClaim::Type { ty, .. } if self.may_break_bounds(ty));
        self.claims.names.extend((is_valid && self.items.is_home(scope)).then_some(claim));
    }

    /// The key that marks a shared struct or enum.
    pub(super) fn marker_of(&self, ty: &Ty) -> Option<Key> {
        let (name, scope) = match ty.head() {
            Head::Struct(id) => (&self.items.structs[id].0.ident, self.items.structs[id].1),
            Head::Enum(id, _) => (&self.items.enums[id].0.ident, self.items.enums[id].1),
            _ => return None,
        };
        Some(self.items.unit_of(scope).id.key(quote!(#name)))
    }

    fn foreign_marker(&self, of: &Trait) -> Option<Ident> {
        let Trait::Own(name, scope) = of else { return None };
        let Definition::Trait(declared, _) = self.items.find(*scope, name, true)? else {
            return None;
        };
        trait_marker(&self.items.unit_of(*scope).id, declared)
            .filter(|_| !self.items.is_home(*scope))
    }

    /// Whether a stand-in may lack what this type asks of its arguments.
    fn may_break_bounds(&self, ty: &Ty) -> bool {
        const OF_ALL_NUMBERS: [&str; 7] =
            ["Number", "Copy", "Clone", "Default", "Debug", "Pod", "Sized"];
        let is_met = |bound: &syn::TypeParamBound| {
            matches!(bound, syn::TypeParamBound::Trait(bound) if bound.path.segments.last()
                .is_some_and(|last| OF_ALL_NUMBERS.iter().any(|name| last.ident == name)))
        };
        let asks_more = |generics: &syn::Generics| {
            generics.where_clause.is_some()
                || !generics.type_params().flat_map(|param| &param.bounds).all(is_met)
        };
        self.has_stand_ins
            && (matches!(ty.head(), Head::Struct(id) if asks_more(&self.items.structs[id].0.generics))
                || ty.args().iter().any(|arg| self.may_break_bounds(arg)))
    }

    /// Whether the type can be written outside the function that uses it.
    pub fn can_spell(&self, ty: &Ty) -> bool {
        let is_named = !matches!(ty.spelling(), Spelling::None);
        let is_visible = match ty.head() {
            Head::Struct(id) => {
                let item = self.items.structs[id].0;
                // We hold a `bool` argument as a number.
                let is_bool = |param: &syn::ConstParam| matches!(&param.ty, syn::Type::Path(ty) if ty.path.is_ident("bool"));
                is_named && !item.generics.const_params().any(is_bool)
            }
            Head::Enum(..) => is_named,
            Head::Array | Head::Slice | Head::Ref { .. } | Head::Const(_) | Head::Item => true,
            Head::Tuple | Head::Option | Head::Bool | Head::Int(_) | Head::F32 => true,
            _ => false,
        };
        is_visible && ty.args().iter().all(|arg| self.can_spell(arg))
    }
}

impl<'a> Inference<'_, 'a> {
    /// Hands over the claims of a body that has been inferred. Another unit makes its own.
    pub(super) fn commit_claims(&mut self) {
        fn add_types(ty: &Ty, names: &mut BTreeSet<String>) {
            names.extend(ty.name().filter(|_| matches!(ty.spelling(), Spelling::Own)).map(name_of));
            ty.args().iter().chain(&ty.fields()).for_each(|part| add_types(part, names));
        }
        if !self.program.items.is_home(self.env.scope) {
            return;
        }
        let mut new = std::mem::take(&mut self.claims);
        new.not_inherent.retain(|(ty, _)| !self.program.may_break_bounds(ty));
        let all = &mut self.program.claims;
        self.types.iter().for_each(|(ty, _)| add_types(ty, &mut all.undropped));
        // In a generic function, what rustc sees of a type is common to all the instances.
        for (at, claim) in new.receivers {
            if all.receivers.get(&at).is_none_or(|known| claim.earlier.len() < known.earlier.len())
            {
                all.receivers.insert(at, claim);
            }
        }
        all.literals.extend(new.literals);
        all.floats.extend(new.floats);
        all.bindings.extend(new.bindings);
        all.shadows.extend(new.shadows);
        all.macros.extend(new.macros);
        all.paths.extend(new.paths);
        all.not_inherent.extend(new.not_inherent);
        all.functions.extend(new.functions);
        all.markers.extend(new.markers);
        all.passed.extend(new.passed.into_iter().filter(|_| !self.is_constant));
        all.called.extend(new.called);
    }

    /// Claims that `call`, on a receiver of type `ty`, is what we made of it.
    pub(super) fn claim_method(
        &mut self,
        call: &syn::ExprMethodCall,
        ty: &Ty,
        made: &Expr,
    ) -> Result<()> {
        let name = name_of(&call.method);
        self.claim_not_inherent(ty.peeled(), &call.method);
        let mut marker = None;
        let (taken, provider) = match &made.kind {
            ExprKind::Call(instance, _) if name != "into" => {
                let signature = self.program.signature(instance)?;
                let is_self = |form: &Ty| signature.env.get("Self").is_some_and(|ty| ty.fits(form));
                let form = forms(ty).find(|(_, form)| is_self(form)).map(|(form, _)| form);
                marker =
                    form.zip(self.marker(self.program.items.functions[instance.function].owner));
                (signature.params[0].clone(), None)
            }
            _ => (standard_receiver(ty, &name), self.provider(ty.peeled(), &name)),
        };
        let earlier = forms(ty).take_while(|(_, form)| !form.fits(&taken));
        let earlier = earlier.filter(|(_, form)| form.head() != Head::Slice);
        let claim = MethodClaim {
            name: call.method.clone(),
            earlier: earlier.map(|(form, _)| form).collect(),
            number: forms(ty).last().map(|(form, _)| form.derefs).zip(provider),
            marker,
        };
        self.claims.receivers.insert(&raw const *call.receiver, claim);
        Ok(())
    }

    fn marker(&self, owner: Option<usize>) -> Option<Ident> {
        self.program.foreign_marker(&self.program.trait_of(owner?)?)
    }

    /// Claims that in `Type::name` the trait of the `impl` that we chose is in scope.
    pub(super) fn claim_trait_of_path(
        &mut self,
        at: &syn::Expr,
        path: &syn::ExprPath,
        owner: Option<usize>,
    ) {
        if let Some(marker) = self.marker(owner)
            && let Some(written) = written_type(path)
            && self.program.resolve(&written, &self.env).is_ok_and(|ty| ty.is_known())
        {
            self.claims.markers.insert(at, (written, marker));
        }
    }

    /// Claims that a path such as `T::ZERO` or `f32::max` names the standard item.
    pub(super) fn claim_path(
        &mut self,
        at: &syn::Expr,
        path: &syn::ExprPath,
        meaning: &PathMeaning,
    ) {
        if let PathMeaning::Function(instance) = meaning {
            let function = self.program.items.functions[instance.function];
            if !self.program.items.is_home(function.scope) {
                self.claims.functions.insert(at, function.sig.clone());
            }
        }
        let (Some(written), Some(last)) = (written_type(path), path.path.segments.last()) else {
            return;
        };
        let Ok(ty) = self.program.resolve(&written, &self.env) else { return };
        let ident = &last.ident;
        let provider = match (meaning, name_of(ident).as_str()) {
            (PathMeaning::Value(_), "ZERO" | "ONE") => Some(Provider::Number),
            (PathMeaning::Value(_), "MIN" | "MAX") if self.may_be_parameter(&ty) => {
                Some(Provider::Number)
            }
            (PathMeaning::Associated(_, None, _), name) => self.provider(&ty, name),
            _ => None,
        };
        if let Some(provider) = provider.filter(|_| ty.is_number()) {
            self.claims.paths.insert(at, (written, ident.clone(), provider));
        }
    }

    /// An inherent item would come before a trait's, and one may be defined anywhere in the crate.
    pub(super) fn claim_not_inherent(&mut self, ty: &Ty, name: &Ident) {
        if matches!(ty.head(), Head::Struct(_) | Head::Enum(..))
            && !self.is_parameter(ty)
            && !self.has_inherent(ty, name)
        {
            self.claims.not_inherent.push((ty.clone(), name.clone()));
        }
    }

    /// Who provides this method of a number, unless no other can take its place.
    fn provider(&self, ty: &Ty, name: &str) -> Option<Provider> {
        let (_, signature) = find(ty, name).filter(|_| ty.is_number())?;
        let syn::Type::FnPtr(signature) = syn::parse_str(&signature).ok()? else { return None };
        let arguments = signature.inputs.len();
        match name {
            "min" | "max" | "clamp" if ty.is_integer() => {
                self.may_be_parameter(ty).then_some(Provider::Ord)
            }
            "cast" => Some(Provider::Number),
            _ if name.starts_with("fast_") => Some(Provider::FastMath { arguments }),
            _ => Some(Provider::Inherent { ty: ty.clone(), arguments }),
        }
    }
}

/// The type in `Type::name` or `<Type>::name`.
fn written_type(path: &syn::ExprPath) -> Option<syn::Type> {
    match (&path.qself, &path.path.segments.iter().collect::<Vec<_>>()[..]) {
        (Some(qself), [_]) => Some((*qself.ty).clone()),
        (None, [ty, _]) => Some(parse_quote!(#ty)),
        _ => None,
    }
}

/// The type of `self` in the standard method that is called on a `receiver`.
fn standard_receiver(receiver: &Ty, name: &str) -> Ty {
    let ty = receiver.peeled();
    let innermost = forms(receiver).filter(|(form, ty)| form.borrow.is_none() && ty.is_ref());
    let innermost = innermost.last().map(|(_, ty)| ty);
    let slice = || ty.inner().wrapped(Head::Slice);
    match (name, find(ty, name).map(|(builtin, _)| builtin)) {
        ("into" | "try_into", _) => receiver.clone(),
        ("min" | "max" | "clamp", _) if ty.is_integer() => receiver.clone(),
        ("into_iter", _) => innermost.unwrap_or(ty.clone()),
        ("clone", _) => {
            let mut shared = forms(receiver).filter(|(form, _)| form.borrow.is_none());
            let shared = shared.find(|(_, ty)| ty.head() == Head::Ref { mutable: false });
            shared.map_or(ty.reference(false), |(_, ty)| ty)
        }
        (_, Some(Builtin::Slice(SliceMethod::AsSlice))) => ty.reference(false),
        (_, Some(Builtin::Slice(method))) => slice().reference(method.mutates()),
        (_, Some(Builtin::Array(ArrayMethod::Len))) => slice().reference(false),
        ("contains", _)
        | (_, Some(Builtin::Shared(_) | Builtin::Atomic(_)))
        | (_, Some(Builtin::Option(OptionMethod::IsSome | OptionMethod::IsNone))) => {
            ty.reference(false)
        }
        (
            _,
            Some(Builtin::Consumer(
                Consumer::Any | Consumer::All | Consumer::Find | Consumer::Position,
            )),
        ) => ty.reference(true),
        _ => ty.clone(),
    }
}
