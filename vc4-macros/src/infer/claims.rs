//! What inference takes for granted about code that the macro cannot see, for rustc to confirm.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use quote::quote;
use syn::{Ident, parse_quote};

use super::lookup::Trait;
use super::method::find;
use super::path::PathMeaning;
use super::{Inference, ModuleFacts, PassedConstant, cache_key};
use crate::error::{Result, refuse};
use crate::methods::{ArrayMethod, Builtin, Consumer, OptionMethod, SliceMethod};
use crate::parse::items::{Definition, HOME, ScopeId, name_of};
use crate::parse::paths::text;
use crate::parse::unit::{Key, UnitId};
use crate::tree::{Constant, Expr, ExprKind};
use crate::types::{Head, Int, Spelling, Ty};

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
    pub variants: Vec<(Ident, syn::Variant)>,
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
    /// `Some`, `None`, `Ok` or `Err` is the standard one.
    Variant(Ident),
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
    PartialOrd,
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
        claims.not_inherent.iter_mut().for_each(|(ty, _)| *ty = self.with_spelled_arguments(ty));
        claims.not_inherent.retain(|(ty, name)| {
            self.can_spell(ty)
                && seen.insert(
                    cache_key(0, std::slice::from_ref(ty)) + &spelled_out(ty) + &name_of(name),
                )
        });
        claims.names.retain(|claim| match claim {
            NameClaim::Variant(name) => seen.insert(name_of(name)),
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

    /// Claims that a path, with its imports replaced, names the standard type that ends in its name.
    pub(super) fn claim_standard_type(
        &mut self,
        path: &[syn::PathSegment],
        ty: &Ty,
        scope: ScopeId,
    ) {
        let (Some(first), Some(last)) = (path.first(), path.last()) else { return };
        let is_bare = last.arguments.is_none() && !ty.args().is_empty();
        if is_bare || ["core", "std", "vc4_runtime"].iter().any(|name| first.ident == name) {
            return;
        }
        let args = [Int::U32.into(), Head::Const(1).into()][..ty.args().len()].to_vec();
        let segments = path.iter().map(|segment| syn::PathSegment::from(segment.ident.clone()));
        let (path, ty) = (
            syn::Path { leading_colon: None, segments: segments.collect() },
            Ty::new(ty.head(), args.clone()),
        );
        self.claim_name(scope, NameClaim::Type { path, args, ty, marker: None });
    }

    /// `ty`, with `true` and `false` for the numbers that we hold them as, and with `u32` for each type
    /// that cannot be written here. No `impl` that we cannot see is for such a type alone.
    fn with_spelled_arguments(&self, ty: &Ty) -> Ty {
        let (Some(generics), Some(name)) = (self.generics_of(ty), ty.name()) else {
            return ty.clone();
        };
        let params =
            generics.params.iter().filter(|it| !matches!(it, syn::GenericParam::Lifetime(_)));
        let args = params.zip(ty.args()).map(|(param, arg)| match (param, arg.head()) {
            (syn::GenericParam::Const(param), Head::Const(value)) if is_bool(param) => {
                Ty::written(quote::ToTokens::into_token_stream(value != 0))
            }
            (syn::GenericParam::Type(_), _) if !self.can_spell(arg) && suit_numbers(generics) => {
                Int::U32.into()
            }
            _ => arg.clone(),
        });
        Ty::named(ty.head(), name, ty.spelling().clone(), args.collect(), Vec::new())
    }

    fn generics_of(&self, ty: &Ty) -> Option<&syn::Generics> {
        match ty.head() {
            Head::Struct(id) => Some(&self.items.structs[id].0.generics),
            Head::Enum(id, _) | Head::Tagged(id) => Some(&self.items.enums[id].0.generics),
            _ => None,
        }
    }

    /// The key that marks a shared struct or enum.
    pub(super) fn marker_of(&self, ty: &Ty) -> Option<Key> {
        let (name, scope) = match ty.head() {
            Head::Struct(id) => (&self.items.structs[id].0.ident, self.items.structs[id].1),
            Head::Enum(id, _) | Head::Tagged(id) => {
                (&self.items.enums[id].0.ident, self.items.enums[id].1)
            }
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
        self.has_stand_ins
            && (self.generics_of(ty).is_some_and(|generics| !suit_numbers(generics))
                || ty.args().iter().any(|arg| self.may_break_bounds(arg)))
    }

    /// Whether the type can be written outside the function that uses it.
    pub fn can_spell(&self, ty: &Ty) -> bool {
        let is_named = !matches!(ty.spelling(), Spelling::None);
        let is_visible = match ty.head() {
            _ if let Some(generics) = self.generics_of(ty) => {
                // We hold a `bool` argument as a number, unless it has been spelled out.
                let is_spelled_out = ty.args().iter().any(|arg| arg.head() == Head::Parameter);
                is_named && (is_spelled_out || !generics.const_params().any(is_bool))
            }
            Head::Parameter => is_named,
            Head::Array | Head::Slice | Head::Ref { .. } | Head::Const(_) | Head::Item => true,
            Head::Tuple | Head::Option | Head::Ordering | Head::Bool | Head::Int(_) | Head::F32 => {
                true
            }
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
        self.claim_not_inherent(ty.peeled(), &call.method)?;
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
            _ if self.is_ordered_as_number(ty.peeled(), &name) => {
                (ty.peeled().reference(false), Some(Provider::Number))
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
    pub(super) fn claim_not_inherent(&mut self, ty: &Ty, name: &Ident) -> Result<()> {
        if ty.is_declared() && !self.is_parameter(ty) && !self.has_inherent(ty, name) {
            let items = &self.program.items;
            let (declared, scope) = match ty.head() {
                Head::Struct(id) => (&items.structs[id].0.ident, items.structs[id].1),
                Head::Enum(id, _) | Head::Tagged(id) => {
                    (&items.enums[id].0.ident, items.enums[id].1)
                }
                _ => return Ok(()),
            };
            if items.root_of(scope) != items.root_of(self.env.scope)
                && items.path_to(self.env.scope, scope, &name_of(declared)).is_none()
            {
                let message =
                    format!("rustc can confirm this `{name}` only if the code names `{declared}`");
                return refuse(
                    name.span(),
                    format!("{message}; give the value its type in a `let`"),
                );
            }
            self.claims.not_inherent.push((ty.clone(), name.clone()));
        }
        Ok(())
    }

    /// Whether it is the `min`, `max` or `clamp` of a `T: Number`, which gives way to that of `Ord`.
    fn is_ordered_as_number(&self, ty: &Ty, name: &str) -> bool {
        matches!(name, "min" | "max" | "clamp")
            && self.has_bound(ty, "Number")
            && !self.has_bound(ty, "Ord")
    }

    /// Who provides this method of a number, unless no other can take its place.
    fn provider(&self, ty: &Ty, name: &str) -> Option<Provider> {
        match name {
            "cmp" | "min" | "max" | "clamp" if self.has_bound(ty, "Ord") => {
                return Some(Provider::Ord);
            }
            "cmp" if self.is_parameter(ty) => return Some(Provider::Ord),
            "partial_cmp" if self.is_parameter(ty) => return Some(Provider::PartialOrd),
            _ => {}
        }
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

fn is_bool(param: &syn::ConstParam) -> bool {
    matches!(&param.ty, syn::Type::Path(ty) if ty.path.is_ident("bool"))
}

/// The arguments that [`Ty::written`] made, which [`cache_key`] does not tell apart.
fn spelled_out(ty: &Ty) -> String {
    let written = ty.args().iter().filter_map(|arg| match arg.spelling() {
        Spelling::Outside(tokens) => Some(tokens.to_string()),
        _ => None,
    });
    written.collect()
}

/// Whether every number meets these bounds.
fn suit_numbers(generics: &syn::Generics) -> bool {
    const MET: [&str; 7] = ["Number", "Copy", "Clone", "Default", "Debug", "Pod", "Sized"];
    let is_met = |bound: &syn::TypeParamBound| match bound {
        syn::TypeParamBound::Trait(bound) => {
            bound.path.segments.last().is_some_and(|last| MET.iter().any(|name| last.ident == name))
        }
        _ => true,
    };
    generics.where_clause.is_none()
        && generics.type_params().flat_map(|param| &param.bounds).all(is_met)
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
        ("cmp" | "partial_cmp", _) => {
            let shared = forms(receiver).find(|(_, ty)| ty.head() == Head::Ref { mutable: false });
            shared.map_or(ty.reference(false), |(_, ty)| ty)
        }
        ("total_cmp", _) => ty.reference(false),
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
