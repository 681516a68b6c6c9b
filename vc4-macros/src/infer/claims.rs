//! What inference takes for granted about code that the macro cannot see, for rustc to confirm.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use syn::{Ident, parse_quote};

use super::method::find;
use super::path::PathMeaning;
use super::{Inference, ModuleFacts, cache_key};
use crate::error::Result;
use crate::methods::{ArrayMethod, Builtin, Consumer, OptionMethod, SliceMethod};
use crate::parse::items::{ROOT, name_of};
use crate::tree::{Expr, ExprKind};
use crate::types::{Head, Ty};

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
    pub not_inherent: BTreeMap<(String, String), (Ty, Ident)>,
    /// These variants, imported by `*`, are not hidden by an item that a macro makes.
    pub variants: Vec<(Ident, Ident)>,
}

pub struct MethodClaim {
    pub name: Ident,
    /// The forms of the receiver that rustc tries first, none of which has such a method.
    pub earlier: Vec<Form>,
    /// For a method of numbers, how many references lead to the number, and who provides it.
    pub number: Option<(usize, Provider)>,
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
        claims.not_inherent.retain(|_, (ty, _)| self.can_spell(ty));
        claims.variants = self.items.variants_that_macros_may_hide();
        claims.variants.retain(|(owner, _)| claims.undropped.contains(&name_of(owner)));
        claims
    }

    /// Whether the type can be written outside the function that uses it.
    fn can_spell(&self, ty: &Ty) -> bool {
        let is_visible = match ty.head() {
            Head::Struct(id) => {
                let (item, scope) = self.items.structs[id];
                // We hold a `bool` argument as a number.
                let is_bool = |param: &syn::ConstParam| matches!(&param.ty, syn::Type::Path(ty) if ty.path.is_ident("bool"));
                scope == ROOT && !item.generics.const_params().any(is_bool)
            }
            Head::Enum(id, _) => self.items.enums[id].1 == ROOT,
            Head::Array | Head::Slice | Head::Ref { .. } | Head::Const(_) | Head::Item => true,
            Head::Tuple | Head::Option | Head::Bool | Head::Int(_) | Head::F32 => true,
            _ => false,
        };
        is_visible && ty.args().iter().all(|arg| self.can_spell(arg))
    }
}

impl<'a> Inference<'_, 'a> {
    /// Claims that `call`, on a receiver of type `ty`, is what we made of it.
    pub(super) fn claim_method(
        &mut self,
        call: &syn::ExprMethodCall,
        ty: &Ty,
        made: &Expr,
    ) -> Result<()> {
        let name = name_of(&call.method);
        self.claim_not_inherent(ty.peeled(), &call.method);
        let (taken, provider) = match &made.kind {
            ExprKind::Call(instance, _) if name != "into" => {
                (self.program.signature(instance)?.params[0].clone(), None)
            }
            _ => (standard_receiver(ty, &name), self.provider(ty.peeled(), &name)),
        };
        let earlier = forms(ty).take_while(|(_, form)| !form.fits(&taken));
        let earlier = earlier.filter(|(_, form)| form.head() != Head::Slice);
        let claim = MethodClaim {
            name: call.method.clone(),
            earlier: earlier.map(|(form, _)| form).collect(),
            number: forms(ty).last().map(|(form, _)| form.derefs).zip(provider),
        };
        // In a generic function, what rustc sees of a type is common to all the instances.
        let (receivers, at) = (&mut self.program.claims.receivers, &raw const *call.receiver);
        if receivers.get(&at).is_none_or(|known| claim.earlier.len() < known.earlier.len()) {
            receivers.insert(at, claim);
        }
        Ok(())
    }

    /// Claims that a path such as `T::ZERO` or `f32::max` names the standard item.
    pub(super) fn claim_path(
        &mut self,
        at: &syn::Expr,
        path: &syn::ExprPath,
        meaning: &PathMeaning,
    ) {
        let segments: Vec<_> = path.path.segments.iter().collect();
        let written: syn::Type = match (&path.qself, segments.as_slice()) {
            (Some(qself), [_]) => (*qself.ty).clone(),
            (None, [ty, _]) => parse_quote!(#ty),
            _ => return,
        };
        let Ok(ty) = self.program.resolve(&written, &self.env) else { return };
        let ident = &segments[segments.len() - 1].ident;
        let provider = match (meaning, name_of(ident).as_str()) {
            (PathMeaning::Value(_), "ZERO" | "ONE") => Some(Provider::Number),
            (PathMeaning::Value(_), "MIN" | "MAX") if self.may_be_parameter(&ty) => {
                Some(Provider::Number)
            }
            (PathMeaning::Associated(_, None, _), name) => self.provider(&ty, name),
            _ => None,
        };
        if let Some(provider) = provider.filter(|_| ty.is_number()) {
            self.program.claims.paths.insert(at, (written, ident.clone(), provider));
        }
    }

    /// An inherent item would come before a trait's, and one may be defined anywhere in the crate.
    pub(super) fn claim_not_inherent(&mut self, ty: &Ty, name: &Ident) {
        if matches!(ty.head(), Head::Struct(_) | Head::Enum(..))
            && !self.is_parameter(ty)
            && !self.has_inherent(ty, name)
        {
            // A type that is not yet known may turn out to differ from the others.
            let claims = &mut self.program.claims.not_inherent;
            let id = if ty.is_known() { 0 } else { claims.len() + 1 };
            let key = (cache_key(id, std::slice::from_ref(ty)), name_of(name));
            claims.entry(key).or_insert((ty.clone(), name.clone()));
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
