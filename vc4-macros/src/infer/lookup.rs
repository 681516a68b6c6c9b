//! Decides which `impl` a method or an associated item comes from.
//!
//! The choice is rustc's, or else a refusal. A body is inferred with its generic arguments filled
//! in, but rustc sees only their bounds, so a parameter has none of its argument's inherent items.

use proc_macro2::Span;
use syn::{Ident, PathSegment};

use super::call::CallArgument;
use super::claims::forms;
use super::expr::is_literal;
use super::resolve::unknown_arguments;
use super::{Inference, ModuleFacts, unify};
use crate::error::{Result, refuse};
use crate::parse::items::{Definition, ScopeId, lists, name_of};
use crate::tree::{Expr, FunctionInstance};
use crate::types::{Head, Ty};

#[derive(Clone, PartialEq)]
pub(super) enum Trait {
    /// One that a unit declares, in that scope.
    Own(String, ScopeId),
    Outside(String),
}

impl Trait {
    pub fn standard(name: &str) -> Option<Self> {
        Some(Self::Outside(name.into()))
    }

    /// Whether the built-in methods and constants include this trait's.
    pub fn is_built_in(&self) -> bool {
        const NAMES: &str = "Clone Default From Into TryFrom TryInto Ord Iterator IntoIterator \
            Number FastMath";
        matches!(self, Self::Outside(name) if NAMES.split(' ').any(|known| known == name))
    }
}

/// A function or a constant in an `impl`.
pub(super) struct ImplMember {
    pub id: usize,
    pub generics: Vec<Ty>,
    pub self_ty: Ty,
    /// `None` in an inherent `impl`.
    of: Option<Trait>,
    owner: usize,
}

/// What a type may have through a derive or a blanket `impl`, with no trace among the `impl`s.
const DERIVED: &str =
    "clone default eq ne lt le gt ge cmp min max clamp from into try_from try_into";

impl ModuleFacts<'_> {
    pub(super) fn trait_named(&self, path: &[PathSegment], scope: ScopeId) -> Option<Trait> {
        let path = self.items.expand(path, scope, true);
        let name = name_of(&path.last()?.ident);
        Some(match self.items.find(scope, &name, true).filter(|_| path.len() == 1) {
            Some(Definition::Trait(declared, scope)) => Trait::Own(name_of(&declared.ident), scope),
            _ => Trait::Outside(name),
        })
    }

    /// Refuses to take a trait's default for an `impl` in which a macro may have replaced it.
    pub(super) fn refuse_macro_members(&self, owner: usize) -> Result<()> {
        for member in &self.items.impls[owner].item.items {
            if let syn::ImplItem::Macro(call) = member {
                let message = "the GPU compiler cannot see whether this macro replaces a default \
                    of the trait that a kernel uses; write out what it makes";
                return refuse(super::path::last_span(&call.mac.path), message);
            }
        }
        Ok(())
    }

    pub(super) fn trait_of(&self, owner: usize) -> Option<Trait> {
        let implementation = self.items.impls[owner];
        let path: Vec<_> =
            implementation.item.trait_.as_ref()?.0.segments.iter().cloned().collect();
        self.trait_named(&path, implementation.scope)
    }
}

impl<'a> Inference<'_, 'a> {
    /// Picks the one function called `segment` for `ty` that can take `args`, if there is any.
    /// With `has_receiver` the first argument may yet be borrowed or dereferenced.
    pub(super) fn select(
        &mut self,
        ty: &Ty,
        segment: &PathSegment,
        wanted: Option<&Trait>,
        args: &mut Vec<CallArgument<'a>>,
        has_receiver: bool,
    ) -> Result<Option<FunctionInstance>> {
        let mut candidates = self.functions_of(ty, &name_of(&segment.ident), wanted);
        if has_receiver {
            let functions = &self.program.items.functions;
            candidates.retain(|member| functions[member.id].sig.receiver().is_some());
        }
        if wanted.is_none() {
            if let (true, Some(CallArgument::Inferred(receiver))) = (has_receiver, args.first()) {
                self.check_receiver(&mut candidates, receiver, segment)?;
            }
            self.prefer_inherent(&mut candidates, ty, &segment.ident)?;
        }
        let must_choose = candidates.len() > 1 || ty.peeled().is_number();
        // A literal may choose an `impl` that we cannot see, so rustc must confirm its type.
        let is_of_trait = candidates.iter().any(|member| member.of.is_some());
        if (must_choose && !candidates.is_empty()) || is_of_trait {
            let inferred = args.drain(..).map(|arg| match arg {
                CallArgument::Written(written) if !must_choose && !is_literal(written) => Ok(arg),
                CallArgument::Written(syn::Expr::Closure(_)) => Ok(arg),
                _ => self.argument(arg, None).map(CallArgument::Inferred),
            });
            *args = inferred.collect::<Result<Vec<_>, _>>()?;
        }
        let mut chosen = None;
        for ImplMember { id, generics, self_ty, .. } in candidates {
            let instance = self.with_own_generics(id, generics, segment)?;
            let params = self.program.signature(&instance)?.params;
            let fits = |(arg, param): (&CallArgument, &Ty)| match arg {
                CallArgument::Inferred(arg) => {
                    param.fits(&arg.ty)
                        || (param.is_ref()
                            && arg.ty.is_ref()
                            && (!self_ty.is_ref() || param.peeled().fits(arg.ty.peeled()))
                            && param.peeled().inner().fits(arg.ty.peeled().inner()))
                }
                CallArgument::Written(_) => true,
            };
            let skipped = usize::from(has_receiver);
            let can_take =
                params.len() == args.len() && args.iter().zip(&params).skip(skipped).all(fits);
            if (can_take || !must_choose) && chosen.replace((instance, self_ty)).is_some() {
                return ambiguous(&segment.ident, ty);
            }
        }
        let Some((instance, self_ty)) = chosen else { return Ok(None) };
        unify(self_ty.peeled(), ty.peeled(), segment.ident.span())?;
        Ok(Some(instance))
    }

    /// The functions called `name` in an `impl` that may be for `ty`.
    pub(super) fn functions_of(
        &mut self,
        ty: &Ty,
        name: &str,
        of: Option<&Trait>,
    ) -> Vec<ImplMember> {
        let functions = self.program.items.functions.iter().enumerate();
        let named = functions.filter(|(_, function)| name_of(&function.sig.ident) == name);
        let named = named.filter(|(_, function)| self.may_see(function.scope, function.visibility));
        let owned: Vec<_> =
            named.filter_map(|(id, function)| Some((id, function.owner?))).collect();
        self.members(owned, ty, of, super::method::is_builtin(ty.peeled(), name))
    }

    /// The constants that `ty::name` may mean.
    pub(super) fn constants_of(
        &mut self,
        ty: &Ty,
        name: &Ident,
        wanted: Option<&Trait>,
    ) -> Result<Vec<ImplMember>> {
        let mut members = self.constants_named(ty, name, wanted);
        self.prefer_inherent(&mut members, ty, name)?;
        Ok(members)
    }

    fn constants_named(&mut self, ty: &Ty, name: &Ident, of: Option<&Trait>) -> Vec<ImplMember> {
        let constants = self.program.items.constants.iter().enumerate();
        let named = constants.filter(|(_, constant)| name_of(constant.name) == name_of(name));
        let named = named.filter(|(_, constant)| self.may_see(constant.scope, constant.visibility));
        let owned: Vec<_> =
            named.filter_map(|(id, constant)| Some((id, constant.owner?))).collect();
        let is_built_in = super::path::number_constant(ty, &name_of(name), name.span()).is_some();
        self.members(owned, ty, of, is_built_in)
    }

    /// rustc passes over a member that is private to another crate.
    fn may_see(&self, scope: ScopeId, visibility: Option<&syn::Visibility>) -> bool {
        let [here, there] = [self.env.scope, scope].map(|s| &self.program.items.unit_of(s).id);
        visibility.is_none_or(|visibility| matches!(visibility, syn::Visibility::Public(_)))
            || here.is_of_same_crate(there)
    }

    /// Whether the code at hand is in the trait's unit, or names the trait.
    fn knows(&self, of: Option<&Trait>) -> bool {
        let (Some(Trait::Own(name, scope)), items) = (of, &self.program.items) else { return true };
        items.root_of(*scope) == items.root_of(self.env.scope)
            || items.path_to(self.env.scope, *scope, name).is_some()
    }

    /// Whether a unit gives `ty` an inherent function or constant called `name`.
    pub(super) fn has_inherent(&mut self, ty: &Ty, name: &Ident) -> bool {
        let mut members = self.functions_of(ty, &name_of(name), None);
        members.extend(self.constants_named(ty, name, None));
        members.iter().any(|member| member.of.is_none())
    }

    /// Of items and their `impl`s, those whose `Self` can be `ty` or refer to it.
    fn members(
        &mut self,
        owned: Vec<(usize, usize)>,
        ty: &Ty,
        of: Option<&Trait>,
        is_built_in: bool,
    ) -> Vec<ImplMember> {
        let may_be_parameter = self.may_be_parameter(ty);
        let takes_stand_ins =
            self.program.has_stand_ins && may_be_parameter && !(is_built_in && of.is_none());
        let member = |(id, owner): (usize, usize)| {
            if self.program.items.impls[owner].is_stand_in && !takes_stand_ins {
                return None;
            }
            let generics = unknown_arguments(&self.program.items.impls[owner].item.generics);
            let self_ty = self.program.impl_env(owner, &generics).ok()?.get("Self")?.clone();
            let member =
                ImplMember { id, generics, self_ty, of: self.program.trait_of(owner), owner };
            let is_wanted = of.is_none() || of == member.of.as_ref();
            (is_wanted && member.self_ty.peeled().fits(ty.peeled())).then_some(member)
        };
        let mut members: Vec<_> = owned.into_iter().filter_map(member).collect();
        // Units come in whole, with traits that are not in scope here. rustc confirms the choice.
        let has_standard = is_built_in && !may_be_parameter;
        if has_standard || members.iter().any(|member| self.knows(member.of.as_ref())) {
            members.retain(|member| self.knows(member.of.as_ref()));
        }
        // A method of a bound comes first, and an unmarked one may have any.
        if of.is_none() && self.bounds_of(ty).any(|bound| bound.unmarked.is_some()) {
            members.retain(|member| match &member.of {
                Some(of @ Trait::Own(..)) => self.bounds_of(ty).any(|bound| bound.of == *of),
                _ => true,
            });
        }
        let is_stand_in = |member: &ImplMember| self.program.items.impls[member.owner].is_stand_in;
        if members.iter().any(is_stand_in) {
            let wants_stand_in = self.is_parameter(ty) || members.iter().all(is_stand_in);
            members.retain(|member| is_stand_in(member) == wants_stand_in);
        }
        members
    }

    fn prefer_inherent(&self, members: &mut Vec<ImplMember>, ty: &Ty, name: &Ident) -> Result<()> {
        let is_inherent = |member: &ImplMember| member.of.is_none();
        if self.is_parameter(ty) {
            members.retain(|member| !is_inherent(member));
        } else if members.iter().any(is_inherent) {
            let has_rival =
                !members.iter().all(is_inherent) || DERIVED.split(' ').any(|known| name == known);
            // Whether a private member of another module can be seen from here, only rustc knows.
            let is_doubtful =
                |member: &ImplMember| is_inherent(member) && self.is_private(member, name);
            if has_rival && (self.may_be_parameter(ty) || members.iter().any(is_doubtful)) {
                return ambiguous(name, ty);
            }
            members.retain(is_inherent);
        }
        Ok(())
    }

    fn is_private(&self, member: &ImplMember, name: &Ident) -> bool {
        let (items, owner) = (&self.program.items, self.program.items.impls[member.owner]);
        let is_private = |member: &syn::ImplItem| match member {
            syn::ImplItem::Fn(syn::ImplItemFn {
                vis, sig: syn::Signature { ident, .. }, ..
            })
            | syn::ImplItem::Const(syn::ImplItemConst { vis, ident, .. }) => {
                ident == name && !matches!(vis, syn::Visibility::Public(_))
            }
            _ => false,
        };
        items.root_of(owner.scope) != items.root_of(self.env.scope)
            && owner.item.items.iter().any(is_private)
    }

    pub(super) fn is_parameter(&self, ty: &Ty) -> bool {
        self.env.arguments.iter().any(|argument| argument.peeled().is_same(ty.peeled()))
    }

    /// Whether rustc may know this type only as a generic parameter.
    pub(super) fn may_be_parameter(&self, ty: &Ty) -> bool {
        fn mentions(whole: &Ty, part: &Ty) -> bool {
            whole.fits(part) || whole.args().iter().any(|arg| mentions(arg, part))
        }
        self.env.arguments.iter().any(|argument| mentions(argument, ty.peeled()))
    }

    /// rustc takes the method whose `self` is nearest to the receiver, inherent or not.
    fn check_receiver(
        &mut self,
        members: &mut Vec<ImplMember>,
        receiver: &Expr,
        segment: &PathSegment,
    ) -> Result<()> {
        let (name, ty) = (&segment.ident, &receiver.ty);
        if name == "clone" && ty.is_ref() && ty.inner().head() == (Head::Ref { mutable: false }) {
            // This copies the inner reference, unless a method takes just such a receiver.
            members.retain(|member| member.self_ty.is_ref());
        }
        let (mut inherent, mut of_traits) = (None, None);
        for member in members.iter() {
            let instance = self.with_own_generics(member.id, member.generics.clone(), segment)?;
            let params = self.program.signature(&instance)?.params;
            let distance = params.first().map_or(usize::MAX, |param| distance(ty, param));
            let nearest = if member.of.is_none() { &mut inherent } else { &mut of_traits };
            *nearest = Some(nearest.map_or(distance, |other: usize| other.min(distance)));
        }
        let Some(chosen) = inherent.or(of_traits) else { return Ok(()) };
        let standard = match name_of(name).as_str() {
            "clone" | "eq" | "ne" | "lt" | "le" | "gt" | "ge" => Some(usize::from(!ty.is_ref())),
            "cmp" if self.is_ordered(ty.peeled()) => Some(usize::from(!ty.is_ref())),
            "min" | "max" | "clamp" if self.is_ordered(ty.peeled()) => Some(0),
            "into" | "try_into" => Some(0),
            _ => None,
        };
        if of_traits.into_iter().chain(standard).any(|rival| rival < chosen) {
            return ambiguous(name, ty.peeled());
        }
        Ok(())
    }

    fn is_ordered(&mut self, ty: &Ty) -> bool {
        let attrs = match ty.head() {
            Head::Struct(id) => &self.program.items.structs[id].0.attrs,
            Head::Enum(id, _) | Head::Tagged(id) => &self.program.items.enums[id].0.attrs,
            _ => return !ty.is_float(),
        };
        lists(attrs, "derive", "Ord")
            || !self.functions_of(ty, "cmp", Trait::standard("Ord").as_ref()).is_empty()
    }

    /// Calls the method of a standard trait for which an operator stands.
    pub(super) fn call_operator(
        &mut self,
        (of, name): (&str, &str),
        args: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let (ty, segment) = (args[0].ty.peeled().clone(), Ident::new(name, span).into());
        let mut args: Vec<_> = args.into_iter().map(CallArgument::Inferred).collect();
        let of = Trait::standard(of);
        let Some(instance) = self.select(&ty, &segment, of.as_ref(), &mut args, false)? else {
            let advice = "implement it in the type's `#[qpu_module]`";
            return refuse(span, format!("kernels know no such operator for `{ty}`; {advice}"));
        };
        self.call_instance(instance, args, None, span)
    }
}

/// How many forms of the receiver rustc tries before `param`: itself, `&`, `&mut`, then its referent's.
fn distance(receiver: &Ty, param: &Ty) -> usize {
    forms(receiver).position(|(_, form)| form.fits(param)).unwrap_or(usize::MAX)
}

pub(super) fn ambiguous<T>(name: &Ident, ty: &Ty) -> Result<T> {
    let advice = "rename one of them, or give the arguments types";
    refuse(name.span(), format!("`{ty}` has more than one `{name}` that may be meant; {advice}"))
}
