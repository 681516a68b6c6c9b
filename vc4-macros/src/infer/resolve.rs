//! Turns written types and signatures into [`Ty`]s.

use proc_macro2::Span;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{GenericArgument, GenericParam, Ident, PathArguments, Type, TypeParamBound};

use super::{ModuleFacts, NameClaim, refuse_cfg, refuse_rewriting, unify};
use crate::error::{Error, Result, refuse};
use crate::limits::PARTS_PER_STEP;
use crate::parse::items::{Definition, HOME, ScopeId, listed, lists, name_of};
use crate::tree::{Constant, FunctionInstance};
use crate::types::{Head, Int, Spelling, Ty};

/// The scope of the signatures in [`methods`](crate::methods), where no item hides a name.
pub(super) const NO_SCOPE: ScopeId = ScopeId::MAX;

/// What the names in a type can mean.
#[derive(Clone)]
pub struct TypeScope {
    pub scope: ScopeId,
    /// The scope of the item that has the generic parameters. Items further in hide them.
    home: ScopeId,
    /// The types that rustc knows here only by their bounds.
    pub arguments: Vec<Ty>,
    /// Generic parameters, `Self`, and associated types as `Self::Name`.
    pub names: Vec<(String, Ty)>,
    /// The types of const parameters.
    pub const_types: Vec<(String, Ty)>,
}

impl TypeScope {
    pub fn new(scope: ScopeId) -> Self {
        Self {
            scope,
            home: scope,
            arguments: Vec::new(),
            names: Vec::new(),
            const_types: Vec::new(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Ty> {
        self.names.iter().rfind(|(known, _)| known == name).map(|(_, ty)| ty)
    }
}

pub struct FunctionType {
    pub env: TypeScope,
    pub params: Vec<Ty>,
    pub result: Ty,
}

/// The type and const parameters, in order.
pub fn parameters(generics: &syn::Generics) -> impl Iterator<Item = &Ident> {
    generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    })
}

pub fn unknown_arguments(generics: &syn::Generics) -> Vec<Ty> {
    parameters(generics).map(|_| Ty::unknown()).collect()
}

impl<'a> ModuleFacts<'a> {
    pub fn signature(&mut self, instance: &FunctionInstance) -> Result<FunctionType> {
        let function = self.items.functions[instance.function];
        let sig = function.sig;
        refuse_cfg(function.attrs)?;
        refuse_rewriting(function.attrs)?;
        if let Some(keyword) = sig.asyncness {
            return refuse(keyword.span, "the GPU cannot run an `async` function; remove `async`");
        }
        if let syn::Safety::Unsafe(keyword) = sig.safety {
            return refuse(keyword.span, "code for the GPU is all safe; remove `unsafe`");
        }
        function
            .owner
            .iter()
            .try_for_each(|&id| refuse_rewriting(&self.items.impls[id].item.attrs))?;
        let inherited = instance.generics.len() - parameters(&sig.generics).count();
        let (outer, own) = instance.generics.split_at(inherited);
        let mut env = self.item_env(function.scope, function.owner, function.default_of, outer)?;
        self.bind_generics(&mut env, &sig.generics, own)?;
        let mut params = Vec::new();
        for input in &sig.inputs {
            params.push(match input {
                syn::FnArg::Typed(input) => {
                    refuse_cfg(&input.attrs)?;
                    self.resolve(&input.ty, &env)?
                }
                syn::FnArg::Receiver(input) => {
                    let ty = env.get("Self").cloned().unwrap_or_else(Ty::unknown);
                    match &input.kind {
                        syn::ReceiverKind::Reference(_, _, mutable) => {
                            ty.reference(mutable.is_some())
                        }
                        syn::ReceiverKind::Typed(_, ty) => self.resolve(ty, &env)?,
                        _ => ty,
                    }
                }
            });
        }
        let result = self.resolve_result(&sig.output, &env)?;
        Ok(FunctionType { env, params, result })
    }

    /// The names in a function or a constant, given the generic arguments of its `impl`.
    pub(super) fn item_env(
        &mut self,
        scope: ScopeId,
        owner: Option<usize>,
        default_of: Option<&syn::ItemTrait>,
        generics: &[Ty],
    ) -> Result<TypeScope> {
        let Some(owner) = owner else { return Ok(TypeScope::new(scope)) };
        let of_impl = self.impl_env(owner, generics)?;
        let Some(declared) = default_of else { return Ok(of_impl) };
        self.refuse_macro_members(owner)?;
        let named = self.items.impls[owner].item.trait_.as_ref();
        let args = match named.and_then(|(path, ..)| path.segments.last()).map(|s| &s.arguments) {
            Some(PathArguments::AngleBracketed(list)) => {
                self.generic_arguments(list.args.iter(), &of_impl)?
            }
            _ => Vec::new(),
        };
        let mut env = TypeScope::new(scope);
        env.arguments.extend(of_impl.get("Self").cloned());
        env.names = of_impl.names;
        env.names.retain(|(name, _)| name == "Self" || name.starts_with("Self::"));
        self.bind_generics(&mut env, &declared.generics, &args)?;
        Ok(env)
    }

    /// The generic parameter or `Self` that a name means, unless an item in a block hides it.
    pub(super) fn parameter<'e>(
        &self,
        env: &'e TypeScope,
        name: &str,
        is_type: bool,
    ) -> Option<&'e Ty> {
        let ty = env.get(name)?;
        self.items.find_inside(Some(env.home), env.scope, name, is_type).is_none().then_some(ty)
    }

    /// The names inside an `impl`, given its generic arguments.
    pub(super) fn impl_env(&mut self, id: usize, generics: &[Ty]) -> Result<TypeScope> {
        let implementation = self.items.impls[id];
        refuse_cfg(&implementation.item.attrs)?;
        let mut env = TypeScope::new(implementation.scope);
        self.bind_generics(&mut env, &implementation.item.generics, generics)?;
        let self_ty = self.resolve(&implementation.item.self_ty, &env)?;
        env.names.push(("Self".into(), self_ty));
        for member in &implementation.item.items {
            if let syn::ImplItem::Type(member) = member {
                let ty = self.resolve(&member.ty, &env)?;
                env.names.push((format!("Self::{}", member.ident), ty));
            }
        }
        Ok(env)
    }

    fn bind_generics(
        &mut self,
        env: &mut TypeScope,
        generics: &syn::Generics,
        args: &[Ty],
    ) -> Result<()> {
        env.names.extend(parameters(generics).map(name_of).zip(args.iter().cloned()));
        env.arguments.extend_from_slice(args);
        for param in generics.const_params() {
            let ty = primitive(&param.ty.to_token_stream().to_string());
            env.const_types.push((name_of(&param.ident), ty.unwrap_or_else(Ty::unknown)));
        }
        Ok(())
    }

    /// Gives each parameter with a bound such as `Fn(f32) -> f32` the type that the bound describes.
    pub(super) fn apply_bounds(
        &mut self,
        generics: &'a syn::Generics,
        env: &TypeScope,
    ) -> Result<()> {
        for param in generics.type_params() {
            let described = self.resolve_bounds(param.bounds.iter(), env)?;
            if let (Some(described), Some(ty)) = (described, env.get(&name_of(&param.ident))) {
                unify(ty, &described, param.ident.span())?;
            }
        }
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if let syn::WherePredicate::Type(predicate) = predicate
                && let Some(described) = self.resolve_bounds(predicate.bounds.iter(), env)?
            {
                let ty = self.resolve(&predicate.bounded_ty, env)?;
                unify(&ty, &described, predicate.colon_token.span)?;
            }
        }
        Ok(())
    }

    pub fn resolve(&mut self, ty: &Type, env: &TypeScope) -> Result<Ty> {
        Ok(match ty {
            Type::Paren(ty) => self.resolve(&ty.elem, env)?,
            Type::Group(ty) => self.resolve(&ty.elem, env)?,
            Type::Infer(_) => Ty::unknown(),
            Type::Never(_) => Head::Never.into(),
            Type::Slice(ty) => self.resolve(&ty.elem, env)?.wrapped(Head::Slice),
            Type::Reference(ty) => self.resolve(&ty.elem, env)?.reference(ty.mutability.is_some()),
            Type::Tuple(ty) => Ty::new(Head::Tuple, self.resolve_all(ty.elems.iter(), env)?),
            Type::Array(ty) => {
                let element = self.resolve(&ty.elem, env)?;
                Ty::new(Head::Array, vec![element, self.const_argument(&ty.len, env)?])
            }
            Type::FnPtr(ty) => self.resolve_closure(ty.inputs.iter(), &ty.output, env)?,
            Type::ImplTrait(ty) => self.resolve_bounds(ty.bounds.iter(), env)?.ok_or_else(|| {
                let message = "in a kernel `impl` must be followed by `Fn`, `FnMut`, `FnOnce` or \
                    `Iterator<Item = T>`; name the type, or use a generic parameter";
                Error::new(ty.impl_token.span, message)
            })?,
            Type::Path(syn::TypePath { qself: None, path, .. }) => {
                let segments: Vec<_> = path.segments.iter().cloned().collect();
                let found = self.resolve_path(&segments, env);
                let found = found.and_then(|found| found.ok_or_else(|| unknown_type_name(path)));
                self.or_written(found, path)?
            }
            Type::Ptr(_) => return refuse(ty.span(), "kernels have no raw pointers; use a slice"),
            _ => return refuse(ty.span(), "kernels do not support this type; name a concrete one"),
        })
    }

    fn resolve_all<'t>(
        &mut self,
        types: impl Iterator<Item = &'t Type>,
        env: &TypeScope,
    ) -> Result<Vec<Ty>> {
        types.map(|ty| self.resolve(ty, env)).collect()
    }

    pub(super) fn resolve_result(
        &mut self,
        result: &syn::ReturnType,
        env: &TypeScope,
    ) -> Result<Ty> {
        match result {
            syn::ReturnType::Default => Ok(Ty::unit()),
            syn::ReturnType::Type(_, ty) => self.resolve(ty, env),
        }
    }

    fn resolve_closure<'t>(
        &mut self,
        inputs: impl Iterator<Item = &'t syn::NamedArg>,
        output: &syn::ReturnType,
        env: &TypeScope,
    ) -> Result<Ty> {
        let mut args = self.resolve_all(inputs.map(|input| &input.ty), env)?;
        args.push(self.resolve_result(output, env)?);
        Ok(Ty::new(Head::Closure, args))
    }

    fn resolve_bounds<'t>(
        &mut self,
        bounds: impl Iterator<Item = &'t TypeParamBound>,
        env: &TypeScope,
    ) -> Result<Option<Ty>> {
        for bound in bounds {
            let TypeParamBound::Trait(bound) = bound else { continue };
            let Some(last) = bound.path.segments.last() else { continue };
            match &last.arguments {
                PathArguments::Parenthesized(call) => {
                    return self.resolve_closure(call.inputs.iter(), &call.output, env).map(Some);
                }
                PathArguments::AngleBracketed(list) if last.ident == "Iterator" => {
                    if let Some(GenericArgument::AssocType(item)) = list.args.first() {
                        return Ok(Some(self.resolve(&item.ty, env)?.wrapped(Head::Iterator)));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Until outside names have been looked up, a launcher repeats what cannot be resolved.
    fn or_written(&mut self, found: Result<Ty>, written: impl ToTokens) -> Result<Ty> {
        if found.is_err() && self.is_provisional && self.spent.is_outermost() {
            return Ok(Ty::written(written.into_token_stream()));
        }
        found
    }

    /// The type that a path names, if kernels know it.
    pub(super) fn resolve_path(
        &mut self,
        segments: &[syn::PathSegment],
        env: &TypeScope,
    ) -> Result<Option<Ty>> {
        let written: Vec<_> = segments.iter().map(|segment| name_of(&segment.ident)).collect();
        if let Some(ty) = self.parameter(env, &written.join("::"), true) {
            return Ok(Some(ty.clone()));
        }
        let segments = self.items.expand(segments, env.scope, true);
        let Some(last) = segments.last() else { return Ok(None) };
        let (name, span) = (name_of(&last.ident), last.ident.span());
        self.spend_on_inference(1, span)?;
        let args = match &last.arguments {
            PathArguments::AngleBracketed(list) => self.generic_arguments(list.args.iter(), env)?,
            _ => Vec::new(),
        };
        let local = self.items.find(env.scope, &name, true).filter(|_| segments.len() == 1);
        let args = match &local {
            Some(Definition::Struct(id)) => padded(args, &self.items.structs[*id].0.generics),
            Some(Definition::Enum(id)) => padded(args, &self.items.enums[*id].0.generics),
            Some(Definition::Alias(alias, _)) => padded(args, &alias.generics),
            _ => args,
        };
        let is_standard = matches!(local, None | Some(Definition::Import(..)));
        let (is_alias, given) = (matches!(local, Some(Definition::Alias(..))), args.clone());
        let ty = self.nested(span, |this| match local {
            Some(Definition::Struct(id)) => this.struct_type(id, args).map(Some),
            Some(Definition::Enum(id)) => this.enum_type(id, args).map(Some),
            Some(Definition::Alias(alias, scope)) => {
                refuse_cfg(&alias.attrs)?;
                let mut env = TypeScope::new(scope);
                this.bind_generics(&mut env, &alias.generics, &args)?;
                this.resolve(&alias.ty, &env).map(Some)
            }
            Some(Definition::Unusable(what)) => unusable(&last.ident, what),
            _ => Ok(primitive(&name).or_else(|| library_type(&name, args))),
        })?;
        ty.iter().try_for_each(|ty| self.spend_on_type(ty, span))?;
        if let Some(ty) = ty.as_ref().filter(|_| is_standard && env.scope != NO_SCOPE) {
            self.claim_standard_type(&segments, ty, env.scope);
        }
        if let (Some(ty), Some(path)) = (&ty, self.items.link_path(env.scope, &last.ident)) {
            let marker = self.marker_of(ty).filter(|_| !is_alias);
            self.claim_name(
                env.scope,
                NameClaim::Type { path, args: given, ty: ty.clone(), marker },
            );
        }
        Ok(ty)
    }

    pub fn generic_arguments<'t>(
        &mut self,
        args: impl Iterator<Item = &'t GenericArgument>,
        env: &TypeScope,
    ) -> Result<Vec<Ty>> {
        let mut resolved = Vec::new();
        for arg in args {
            match arg {
                // A constant's name parses as a type.
                GenericArgument::Type(Type::Path(ty)) if self.names_constant(&ty.path, env) => {
                    resolved.push(self.const_argument(&syn::parse_quote!(#ty), env)?);
                }
                GenericArgument::Type(ty) => resolved.push(self.resolve(ty, env)?),
                GenericArgument::Const(value) => resolved.push(self.const_argument(value, env)?),
                _ => {}
            }
        }
        Ok(resolved)
    }

    fn names_constant(&self, path: &syn::Path, env: &TypeScope) -> bool {
        let written: Vec<_> = path.segments.iter().cloned().collect();
        let is_type = path
            .get_ident()
            .is_some_and(|name| self.parameter(env, &name_of(name), true).is_some());
        let [only] = &self.items.expand(&written, env.scope, false)[..] else { return false };
        let found = self.items.find(env.scope, &name_of(&only.ident), false);
        !is_type && matches!(found, Some(Definition::Constant(_)))
    }

    /// An array's length, or the argument of a const parameter.
    pub(super) fn const_argument(&mut self, value: &syn::Expr, env: &TypeScope) -> Result<Ty> {
        match value {
            syn::Expr::Infer(_) => return Ok(Ty::unknown()),
            syn::Expr::Path(path) => {
                let name = path.path.get_ident().map(name_of).unwrap_or_default();
                if let Some(ty) = self.parameter(env, &name, false) {
                    return Ok(ty.clone());
                }
            }
            _ => {}
        }
        let found = self.evaluate_detached(value, env).and_then(|found| match found {
            Constant::Int(value) => Ok(Head::Const(value).into()),
            _ => refuse(value.span(), "expected an integer or a `bool`"),
        });
        self.or_written(
            found,
            if let syn::Expr::Block(_) = value { quote!(#value) } else { quote!({ #value }) },
        )
    }

    fn struct_type(&mut self, id: usize, args: Vec<Ty>) -> Result<Ty> {
        let (item, scope) = self.items.structs[id];
        refuse_cfg(&item.attrs)?;
        self.refuse_drop(&item.ident, scope)?;
        let mut env = TypeScope::new(scope);
        self.bind_generics(&mut env, &item.generics, &args)?;
        item.fields.iter().try_for_each(|field| refuse_cfg(&field.attrs))?;
        let fields = self.resolve_all(item.fields.iter().map(|field| &field.ty), &env)?;
        Ok(Ty::named(
            Head::Struct(id),
            &item.ident,
            self.spelling(&item.ident, scope),
            args,
            fields,
        ))
    }

    fn enum_type(&mut self, id: usize, args: Vec<Ty>) -> Result<Ty> {
        let (item, scope) = self.items.enums[id];
        refuse_cfg(&item.attrs)?;
        self.refuse_drop(&item.ident, scope)?;
        self.spend_on_inference(item.variants.len() / (4 * PARTS_PER_STEP), item.ident.span())?;
        item.variants.iter().try_for_each(|variant| refuse_cfg(&variant.attrs))?;
        if item.variants.iter().any(|variant| !matches!(variant.fields, syn::Fields::Unit)) {
            let (mut env, mut parts) = (TypeScope::new(scope), vec![Int::I32.into()]);
            self.bind_generics(&mut env, &item.generics, &args)?;
            for syn::Variant { fields, .. } in &item.variants {
                fields.iter().try_for_each(|field| refuse_cfg(&field.attrs))?;
                let fields = self.resolve_all(fields.iter().map(|field| &field.ty), &env)?;
                parts.push(Ty::new(Head::Tuple, fields));
            }
            let spelling = self.spelling(&item.ident, scope);
            return Ok(Ty::named(Head::Tagged(id), &item.ident, spelling, args, parts));
        }
        let repr = listed(&item.attrs, "repr").iter().find_map(|word| Int::named(word));
        Ok(Ty::named(
            Head::Enum(id, repr.unwrap_or(Int::I32)),
            &item.ident,
            self.spelling(&item.ident, scope),
            Vec::new(),
            Vec::new(),
        ))
    }

    fn spelling(&self, name: &Ident, scope: ScopeId) -> Spelling {
        match self.items.path_to(HOME, scope, &name_of(name)) {
            _ if scope == HOME => Spelling::Own,
            Some(path) => Spelling::Outside(path.to_token_stream()),
            None => Spelling::None,
        }
    }

    fn refuse_drop(&mut self, name: &Ident, scope: ScopeId) -> Result<()> {
        self.spend_on_inference(self.items.impls.len() / (4 * PARTS_PER_STEP), name.span())?;
        for implementation in &self.items.impls {
            if let Some(drop) = implementation.trait_name().filter(|name| *name == "Drop")
                && self.items.root_of(implementation.scope) == self.items.root_of(scope)
                && let Type::Path(ty) = &*implementation.item.self_ty
                && ty.path.segments.last().is_some_and(|last| last.ident == *name)
            {
                return refuse(drop.span(), "kernels run no destructors; call a method instead");
            }
        }
        Ok(())
    }

    /// Refuses a type in which a hand-written implementation may hide from a built-in operation.
    pub(super) fn require_derived(&self, ty: &Ty, name: &str, span: Span) -> Result<()> {
        let attrs = match ty.head() {
            Head::Struct(id) => &self.items.structs[id].0.attrs,
            Head::Enum(id, _) | Head::Tagged(id) => &self.items.enums[id].0.attrs,
            Head::Option if name == "Default" => return Ok(()),
            Head::Ref { .. } if name == "Clone" => return Ok(()),
            _ => return ty.args().iter().try_for_each(|arg| self.require_derived(arg, name, span)),
        };
        if !lists(attrs, "derive", name) {
            return refuse(span, format!("in a kernel this needs `#[derive({name})]` on `{ty}`"));
        }
        if let (Head::Enum(id, _) | Head::Tagged(id), "Default") = (ty.head(), name) {
            let first =
                self.items.enums[id].0.variants.first().filter(|v| v.discriminant.is_none());
            if !first.is_some_and(|v| v.attrs.iter().any(|attr| attr.path().is_ident("default"))) {
                let message = format!(
                    "in a kernel the default `{ty}` must be its first variant, \
                    with no `= value`; name the variant instead"
                );
                return refuse(span, message);
            }
            return Ok(());
        }
        ty.fields().iter().try_for_each(|field| self.require_derived(field, name, span))
    }
}

pub(super) fn unusable<T>(name: &Ident, what: &str) -> Result<T> {
    refuse(name.span(), format!("kernels cannot use `{name}`, which is {what}"))
}

fn padded(mut args: Vec<Ty>, generics: &syn::Generics) -> Vec<Ty> {
    args.resize_with(parameters(generics).count(), Ty::unknown);
    args
}

pub(super) fn primitive(name: &str) -> Option<Ty> {
    Some(Ty::from(match name {
        "bool" => Head::Bool,
        "f32" => Head::F32,
        "f64" => Head::F64,
        _ => Head::Int(Int::named(name)?),
    }))
}

fn library_type(name: &str, mut args: Vec<Ty>) -> Option<Ty> {
    let (head, count) = match name {
        "Option" => (Head::Option, 1),
        "Range" => (Head::Range { inclusive: false }, 1),
        "RangeInclusive" => (Head::Range { inclusive: true }, 1),
        "Ordering" => (Head::Ordering, 0),
        "Item" => (Head::Item, 0),
        "Group" => (Head::Group, 0),
        "Scatter" => (Head::Scatter, 1),
        "Atomics" => (Head::Atomics, 1),
        "GroupMemory" => (Head::GroupMemory, 2),
        _ => return None,
    };
    args.resize_with(count, Ty::unknown);
    Some(Ty::new(head, args))
}

fn unknown_type_name(path: &syn::Path) -> Error {
    let Some(last) = path.segments.last() else {
        return Error::new(path.span(), "expected a type");
    };
    let name = name_of(&last.ident);
    let advice = match name.as_str() {
        "i128" | "u128" => "integers have at most 64 bits",
        "char" | "str" | "String" => "use bytes, as `u8` or `&[u8]`",
        "Vec" | "Box" | "Buffer" => "use a slice for a buffer, or an array for an item's own data",
        "Result" => "use `Option`",
        _ if path.segments.len() > 1
            && path.segments[0].ident.to_string().starts_with(char::is_uppercase) =>
        {
            "of associated types they know only `Self::Name` in its own `impl`; use a generic parameter"
        }
        _ => {
            "define it in a `#[qpu_module]`; if it is a dependency's, use an array or a struct of \
             the same layout, and `cast` its buffer to that"
        }
    };
    Error::new(last.ident.span(), format!("kernels do not know the type `{name}`; {advice}"))
}
