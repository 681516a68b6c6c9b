//! Method calls: of the module's own types, and of those in [`methods`](crate::methods).

use proc_macro2::Span;
use syn::{Ident, PathSegment};

use super::call::CallArgument;
use super::control::iterator;
use super::lookup::{Trait, ambiguous};
use super::{Inference, TypeScope, as_slice, expect, unify, unknown_type};
use crate::error::{Result, refuse};
use crate::methods::*;
use crate::parse::items::name_of;
use crate::tree::{Body, Closure, Expr, ExprKind};
use crate::types::{Head, Int, Ty, UnknownKind};

impl<'a> Inference<'_, 'a> {
    pub(super) fn method_call(
        &mut self,
        call: &'a syn::ExprMethodCall,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let receiver = self.expr(&call.receiver, None)?;
        let arguments = call.turbofish.clone().map(syn::PathArguments::AngleBracketed);
        let segment =
            PathSegment { ident: call.method.clone(), arguments: arguments.unwrap_or_default() };
        let ty = receiver.ty.clone();
        let args = call.args.iter().map(CallArgument::Written).collect();
        let made = self.method(receiver, None, &segment, args, hint)?;
        self.claim_method(call, &ty, &made)?;
        Ok(made)
    }

    /// Calls a method, which must be of the trait `of` if there is one.
    pub(super) fn method(
        &mut self,
        receiver: Expr,
        of: Option<&Trait>,
        segment: &PathSegment,
        mut args: Vec<CallArgument<'a>>,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let (name, span) = (name_of(&segment.ident), segment.ident.span());
        let ty = receiver.ty.peeled().clone();
        if matches!(ty.head(), Head::Unknown(UnknownKind::Any) | Head::Never) {
            return unknown_type(receiver.span);
        }
        // A method of the module's own comes first.
        args.insert(0, CallArgument::Inferred(receiver));
        let own = self.select(&ty, segment, of, &mut args, true)?;
        let receiver = self.argument(args.remove(0), None)?;
        if let Some(instance) = own {
            if of.is_none() && is_builtin(&ty, &name) {
                return ambiguous(&segment.ident, &ty);
            }
            let receiver = match self.program.signature(&instance)?.params.first().map(Ty::head) {
                Some(Head::Ref { mutable }) => receiver.peeled().borrowed(mutable),
                _ => receiver.peeled(),
            };
            args.insert(0, CallArgument::Inferred(receiver));
            return self.call_instance(instance, args, hint, span);
        }
        if of.is_some_and(|of| !of.is_built_in()) {
            return unknown_method(&segment.ident, &ty);
        }
        // Then the few whose signatures the table of methods cannot express.
        let any = Ty::unknown();
        let (builtin, receiver, params, result) = match (name.as_str(), ty.head()) {
            ("into_iter", _) => return iterator(receiver),
            ("clone", head) if head != Head::Slice => {
                let value = if receiver.ty.is_ref() { receiver.dereferenced() } else { receiver };
                if !value.ty.is_ref() {
                    self.derived.push((ty, "Clone", span));
                }
                let ty = value.ty.clone();
                return Ok(value.wrap(|value| ExprKind::Block(Vec::new(), Some(value)), ty));
            }
            ("into", _) => return self.convert_into(receiver, hint, &segment.ident),
            ("try_into", Head::Slice) if !receiver.ty.is_ref() => {
                (Builtin::TryConvert, receiver.borrowed(false), vec![], any.result(span))
            }
            ("flatten", Head::Iterator) if args.is_empty() && !receiver.ty.is_ref() => {
                return self.flatten(receiver, span);
            }
            ("flat_map" | "filter_map", Head::Iterator | Head::Range { .. }) => {
                let parts =
                    self.library_method(receiver, &Ident::new("map", span).into(), args, None)?;
                return self.flatten(parts, span);
            }
            (name, _) if let Some(order) = Order::named(name) => {
                return self.order(order, receiver, &segment.ident, args);
            }
            ("try_into", _) => (Builtin::TryConvert, receiver, vec![], any.result(span)),
            ("min" | "max" | "clamp", _) if receiver.ty.is_ref() && ty.is_integer() => {
                return self.order_references(receiver, segment, args);
            }
            ("contains", Head::Range { .. }) => {
                self.derived.push((ty.inner().clone(), "PartialOrd", span));
                let params = vec![ty.inner().reference(false)];
                (Builtin::RangeContains, receiver.peeled(), params, Head::Bool.into())
            }
            _ => return self.library_method(receiver, segment, args, hint),
        };
        let params = [vec![receiver.ty.clone()], params].concat();
        args.insert(0, CallArgument::Inferred(receiver));
        self.call_builtin(builtin, args, &params, result, span)
    }

    /// Turns each item into an iterator, as `for` would, and joins those.
    fn flatten(&mut self, parts: Expr, span: Span) -> Result<Expr> {
        let (pat, part) = self.temporary(parts.ty.inner(), span);
        let value = iterator(part)?;
        let (items, ty) =
            (value.ty.clone(), Ty::new(Head::Closure, vec![pat.ty.clone(), value.ty.clone()]));
        let closure = Closure { body: Body { params: vec![pat], value }, may_mutate: false };
        let args = vec![parts, Expr::new(ExprKind::Closure(closure.into()), ty, span)];
        let mapped = Expr::new(
            ExprKind::Builtin(Builtin::Adapter(Adapter::Map), args),
            items.wrapped(Head::Iterator),
            span,
        );
        Ok(Expr::new(
            ExprKind::Builtin(Builtin::Adapter(Adapter::Flatten), vec![mapped]),
            items,
            span,
        ))
    }

    /// `a.cmp(&b)` and its like, which compare what any references lead to.
    fn order(
        &mut self,
        order: Order,
        receiver: Expr,
        name: &Ident,
        args: Vec<CallArgument<'a>>,
    ) -> Result<Expr> {
        let (ty, span) = (receiver.ty.peeled().clone(), name.span());
        let (result, needed) = match order {
            Order::Full if !ty.is_float() => (Head::Ordering.into(), "Ord"),
            Order::Partial => (Ty::from(Head::Ordering).wrapped(Head::Option), "PartialOrd"),
            Order::Total if ty.is_float() && !self.is_parameter(&ty) => {
                (Head::Ordering.into(), "PartialOrd")
            }
            _ => return unknown_method(name, &ty),
        };
        self.derived.push((ty.clone(), needed, span));
        let mut values = vec![CallArgument::Inferred(receiver.peeled())];
        for arg in args {
            values.push(CallArgument::Inferred(self.argument(arg, None)?.peeled()));
        }
        self.call_builtin(Builtin::Order(order), values, &[ty.clone(), ty], result, span)
    }

    /// `a.max(&b)` and its like, which give a reference if they are given references.
    fn order_references(
        &mut self,
        receiver: Expr,
        segment: &PathSegment,
        args: Vec<CallArgument<'a>>,
    ) -> Result<Expr> {
        let (mut values, mut gives_reference) = (Vec::new(), false);
        for arg in args {
            let mut arg = self.argument(arg, None)?;
            if arg.ty.head() == (Head::Ref { mutable: false }) {
                (arg, gives_reference) = (arg.dereferenced(), true);
            }
            values.push(CallArgument::Inferred(arg));
        }
        let value = self.library_method(receiver, segment, values, None)?;
        Ok(if gives_reference { value.borrowed(false) } else { value })
    }

    fn convert_into(&mut self, value: Expr, hint: Option<&Ty>, name: &Ident) -> Result<Expr> {
        let (ty, span) = (hint.cloned().unwrap_or_else(Ty::unknown), name.span());
        let mut args = vec![CallArgument::Inferred(value)];
        if !matches!(ty.head(), Head::Unknown(_))
            && let Some(from) = self.select(
                &ty,
                &Ident::new("from", span).into(),
                Trait::standard("From").as_ref(),
                &mut args,
                false,
            )?
        {
            return self.call_instance(from, args, hint, span);
        }
        self.call_builtin(Builtin::Convert, args, &[Ty::unknown()], ty, span)
    }

    /// Calls a method from the table of those that kernels have.
    fn library_method(
        &mut self,
        receiver: Expr,
        segment: &PathSegment,
        mut args: Vec<CallArgument<'a>>,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let (name, span) = (name_of(&segment.ident), segment.ident.span());
        let is_borrowed = receiver.ty.is_ref();
        let mut receiver = receiver.peeled();
        let Some((builtin, mut signature)) = find(&receiver.ty, &name) else {
            return unknown_method(&segment.ident, &receiver.ty);
        };
        // Bring the receiver into the form that the method takes, or refuse it.
        match builtin {
            Builtin::Int(_) | Builtin::Arithmetic(..) if !receiver.ty.is_known() => {
                return unknown_type(receiver.span);
            }
            Builtin::Slice(_) => receiver = as_slice(receiver),
            Builtin::Consumer(
                Consumer::Any | Consumer::All | Consumer::Find | Consumer::Position,
            ) if receiver.is_place() => {
                let advice = "call it on a fresh iterator";
                return refuse(
                    span,
                    format!("in a kernel `{name}` cannot advance a variable; {advice}"),
                );
            }
            Builtin::Adapter(_) | Builtin::Consumer(_) if is_borrowed => {
                let advice = "pass the iterator by value, and use `skip` to go on from a place";
                let message = format!("in a kernel `{name}` cannot advance a borrowed iterator");
                return refuse(span, format!("{message}; {advice}"));
            }
            // The `Result` of `try_from` passes its error, which holds nothing.
            Builtin::Option(OptionMethod::UnwrapOrElse) if ignores_one_argument(&args) => {
                signature = "fn(fn(()) -> T) -> T".into();
            }
            Builtin::Adapter(_) | Builtin::Consumer(_) => receiver = iterator(receiver)?,
            Builtin::Option(OptionMethod::Unwrap) => args.clear(),
            _ => {}
        }
        if let (Builtin::Slice(SliceMethod::Get), [CallArgument::Written(index)]) =
            (builtin, args.as_slice())
            && let Some(bounds) = self.bounds(index)?
        {
            let ty = receiver.ty.reference(false).wrapped(Head::Option);
            return Ok(Expr::new(ExprKind::TrySubslice(receiver.into(), bounds), ty, span));
        }
        // Settle the signature's types from the receiver, a turbofish and the context.
        let (inferred, written) = (Ty::unknown(), self.turbofish(segment)?);
        let env = signature_names(&receiver.ty, &inferred);
        let signature = self.program.resolve(&syn::parse_str(&signature)?, &env)?;
        let Some((result, params)) = signature.args().split_last() else {
            return unknown_type(span);
        };
        match (builtin, written.first()) {
            (Builtin::Consumer(Consumer::Sum | Consumer::Product), Some(ty)) => {
                unify(result, ty, span)?
            }
            (_, Some(ty)) => unify(&inferred, ty, span)?,
            _ => {}
        }
        expect(result, hint);
        if let Some((ty, name)) = needed_trait(builtin, &name, &receiver.ty, &inferred, result) {
            self.derived.push((ty.clone(), name, span));
            // A sort takes `<` from this trait.
            self.derived.extend((name == "Ord").then(|| (ty.clone(), "PartialOrd", span)));
        }
        // Borrow the receiver as Rust's method does.
        let is_shared = matches!(builtin, Builtin::Shared(_) | Builtin::Atomic(_));
        if is_shared || matches!(builtin, Builtin::Slice(_) | Builtin::Array(ArrayMethod::Len)) {
            let mutable = matches!(builtin, Builtin::Slice(method) if method.mutates());
            receiver = receiver.borrowed(mutable);
        }
        let params = [&[receiver.ty.clone()], params].concat();
        args.insert(0, CallArgument::Inferred(receiver));
        self.call_builtin(builtin, args, &params, result.clone(), span)
    }
}

fn ignores_one_argument(args: &[CallArgument]) -> bool {
    let [CallArgument::Written(syn::Expr::Closure(closure))] = args else { return false };
    closure.inputs.len() == 1 && matches!(closure.inputs[0], syn::Pat::Wild(_))
}

pub(super) fn find(ty: &Ty, name: &str) -> Option<(Builtin, String)> {
    let shared = || SharedMethod::find(name);
    match ty.head() {
        _ if ty.is_integer() => NumberMethod::find(name)
            .or_else(|| IntMethod::find(name))
            .or_else(|| find_arithmetic(name)),
        _ if ty.is_float() => NumberMethod::find(name).or_else(|| FloatMethod::find(name)),
        Head::Bool => BoolMethod::find(name),
        Head::Option => OptionMethod::find(name),
        Head::Ordering => OrderingMethod::find(name),
        Head::Array => ArrayMethod::find(name).or_else(|| SliceMethod::find(name)),
        Head::Slice => SliceMethod::find(name),
        Head::Range { .. } | Head::Iterator => Adapter::find(name).or_else(|| Consumer::find(name)),
        Head::Item => ItemMethod::find(name),
        Head::Group => GroupMethod::find(name),
        Head::Scatter => shared(),
        Head::Atomics | Head::GroupMemory => shared().or_else(|| AtomicMethod::find(name)),
        _ => None,
    }
}

pub(super) fn is_builtin(ty: &Ty, name: &str) -> bool {
    find(ty, name).is_some()
}

/// What the names in a signature of [`methods`](crate::methods) stand for.
fn signature_names(receiver: &Ty, inferred: &Ty) -> TypeScope {
    let (inner, int) = (receiver.inner(), receiver.int().unwrap_or(Int::I32));
    let names = [
        ("S", receiver.clone()),
        ("T", inner.clone()),
        ("U", inferred.clone()),
        ("Referent", if inner.is_ref() { inner.inner() } else { inner }.clone()),
        ("Length", receiver.args().get(1).cloned().unwrap_or_else(Ty::unknown)),
        ("Unsigned", int.with_sign(false).into()),
        ("Signed", int.with_sign(true).into()),
        ("Bytes", bytes_of(receiver)),
    ];
    let mut env = TypeScope::new(super::resolve::NO_SCOPE);
    env.names.extend(names.map(|(name, ty)| (name.to_string(), ty)));
    env
}

pub(super) fn bytes_of(number: &Ty) -> Ty {
    Ty::array(Int::U8.into(), number.int().map_or(4, |int| int.bits as usize / 8))
}

pub(super) fn unknown_method<T>(name: &Ident, ty: &Ty) -> Result<T> {
    let advice = match ty.head() {
        _ if ty.is_declared() => {
            "define it in the type's `#[qpu_module]`, or `use` its trait inside the kernel or its module"
        }
        Head::Iterator | Head::Range { .. } => "write a `for` loop instead",
        Head::Slice | Head::Array => "write a loop over the elements instead",
        Head::Option => "write a `match` instead",
        _ => {
            "`docs/kernels.md` lists what it has; for a method of a `#[qpu_module]`, `use` its \
             trait inside the kernel or its module"
        }
    };
    refuse(name.span(), format!("in a kernel `{ty}` has no `{name}`; {advice}"))
}

/// The trait through which a library method would call the module's code, and the type that has it.
fn needed_trait<'t>(
    builtin: Builtin,
    name: &str,
    receiver: &'t Ty,
    key: &'t Ty,
    result: &'t Ty,
) -> Option<(&'t Ty, &'static str)> {
    Some(match builtin {
        Builtin::Option(OptionMethod::UnwrapOrDefault) => (result, "Default"),
        Builtin::Slice(SliceMethod::Contains) => (receiver.inner(), "PartialEq"),
        Builtin::Slice(SliceMethod::Fill) => (receiver.inner(), "Clone"),
        Builtin::Consumer(Consumer::Min | Consumer::Max) | Builtin::Slice(SliceMethod::Sort) => {
            (receiver.inner(), "Ord")
        }
        Builtin::Consumer(Consumer::MinByKey | Consumer::MaxByKey)
        | Builtin::Slice(SliceMethod::SortByKey) => (key, "Ord"),
        Builtin::Option(_) | Builtin::Adapter(_) if name == "cloned" => (result.inner(), "Clone"),
        _ => return None,
    })
}
