//! Calls of functions, constructors and closures.

use std::rc::Rc;

use proc_macro2::Span;
use syn::{Ident, PathSegment};

use super::control::iterator;
use super::expr::{inner_hint, unwrapped};
use super::lookup::{Trait, ambiguous};
use super::path::{LibraryFunction, PathMeaning, last_span};
use super::{Inference, coerce, expect, unify};
use crate::error::{Result, refuse};
use crate::methods::Builtin;
use crate::parse::items::name_of;
use crate::tree::{Body, Closure, Constant, Expr, ExprKind, FunctionInstance};
use crate::types::{Head, Int, Ty};

/// An argument, which may have been inferred already.
pub(super) enum CallArgument<'a> {
    Written(&'a syn::Expr),
    Inferred(Expr),
}

impl<'a> Inference<'_, 'a> {
    pub(super) fn call(&mut self, call: &'a syn::ExprCall, hint: Option<&Ty>) -> Result<Expr> {
        let args: Vec<_> = call.args.iter().map(CallArgument::Written).collect();
        if let syn::Expr::Path(path) = unwrapped(&call.func)
            && self.local_variable(path)?.is_none()
        {
            let callee = self.named(path.qself.as_ref(), &path.path)?;
            self.claim_path(unwrapped(&call.func), path, &callee);
            if let PathMeaning::Library(
                library @ (LibraryFunction::Assert
                | LibraryFunction::Panic
                | LibraryFunction::Print),
            ) = callee
            {
                return self.call_with_message(library, call, last_span(&path.path));
            }
            let is_associated = matches!(callee, PathMeaning::Associated(_, None, _));
            let made = self.call_named(callee, args, hint, last_span(&path.path))?;
            if let (true, ExprKind::Call(instance, _)) = (is_associated, &made.kind) {
                let owner = self.program.items.functions[instance.function].owner;
                self.claim_trait_of_path(unwrapped(&call.func), path, owner);
            }
            return Ok(made);
        }
        let callee = self.expr(&call.func, None)?.peeled();
        let span = call.paren_token.span.join();
        let ty = callee.ty.clone();
        let (Head::Closure, Some((result, params))) = (ty.head(), ty.args().split_last()) else {
            return refuse(span, format!("`{ty}` is not a function or a closure"));
        };
        let args = self.arguments(args, params, span)?;
        Ok(Expr::new(ExprKind::CallClosure(callee.into(), args), result.clone(), span))
    }

    fn call_named(
        &mut self,
        callee: PathMeaning,
        mut args: Vec<CallArgument<'a>>,
        hint: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let any = Ty::unknown();
        match callee {
            PathMeaning::Function(instance) => self.call_instance(instance, args, hint, span),
            PathMeaning::Associated(ty, of, segment) => {
                self.call_associated(&ty, of.as_ref(), &segment, args, hint)
            }
            PathMeaning::Constructor(ty) => {
                Ok(Expr::aggregate(self.arguments(args, &ty.fields(), span)?, ty, span))
            }
            PathMeaning::Variant(ty, position) => {
                expect(&ty, hint);
                let fields = self.arguments(args, ty.fields()[1 + position].args(), span)?;
                Ok(Expr::variant(position, fields.into_iter().enumerate().collect(), ty, span))
            }
            PathMeaning::Some => {
                let ty = inner_hint(hint, &[Head::Option]).wrapped(Head::Option);
                args.insert(0, CallArgument::Inferred(Expr::int(1, Head::Bool, span)));
                Ok(Expr::aggregate(self.arguments(args, &ty.fields(), span)?, ty, span))
            }
            PathMeaning::Library(which @ (LibraryFunction::Min | LibraryFunction::Max))
                if !args.is_empty() =>
            {
                let name = if matches!(which, LibraryFunction::Min) { "min" } else { "max" };
                let receiver = self.argument(args.remove(0), None)?;
                let of = Trait::standard("Ord");
                self.method(receiver, of.as_ref(), &Ident::new(name, span).into(), args, hint)
            }
            PathMeaning::Library(LibraryFunction::Swap) => {
                let params = [any.reference(true), any.reference(true)];
                self.call_builtin(Builtin::Swap, args, &params, Ty::unit(), span)
            }
            PathMeaning::Library(LibraryFunction::ArrayFromFn) => {
                let element = inner_hint(hint, &[Head::Array]);
                let index = Int::USIZE.into();
                let params = [Ty::new(Head::Closure, vec![index, element.clone()])];
                let array = Ty::new(Head::Array, vec![element, any]);
                self.call_builtin(Builtin::ArrayFromFn, args, &params, array, span)
            }
            _ => refuse(span, "this is not a function"),
        }
    }

    pub(super) fn call_builtin(
        &mut self,
        builtin: Builtin,
        args: Vec<CallArgument<'a>>,
        params: &[Ty],
        result: Ty,
        span: Span,
    ) -> Result<Expr> {
        let args = self.arguments(args, params, span)?;
        if let (Builtin::Convert | Builtin::TryConvert, [operand]) = (builtin, &args[..]) {
            self.converted.push((operand.ty.clone(), operand.span));
            if builtin == Builtin::TryConvert && operand.ty.peeled().head() == Head::Slice {
                self.arrays_of.push((operand.ty.peeled().inner().clone(), result.inner().clone()));
            }
        }
        Ok(Expr::new(ExprKind::Builtin(builtin, args), result, span))
    }

    pub(super) fn call_instance(
        &mut self,
        instance: FunctionInstance,
        args: Vec<CallArgument<'a>>,
        hint: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let signature = self.program.signature(&instance)?;
        let generics = &self.program.items.functions[instance.function].sig.generics;
        self.program.apply_bounds(generics, &signature.env)?;
        expect(&signature.result, hint);
        let args = self.arguments(args, &signature.params, span)?;
        self.claims.called.insert(instance.function);
        self.types.extend(instance.generics.iter().map(|ty| (ty.clone(), span)));
        Ok(Expr::new(ExprKind::Call(instance, args), signature.result, span))
    }

    pub(super) fn argument(&mut self, arg: CallArgument<'a>, hint: Option<&Ty>) -> Result<Expr> {
        match arg {
            CallArgument::Written(arg) => self.expr(arg, hint),
            CallArgument::Inferred(arg) => Ok(arg),
        }
    }

    /// As in rustc, closures come last, when the other arguments have fixed their parameters' types.
    fn arguments(
        &mut self,
        args: Vec<CallArgument<'a>>,
        params: &[Ty],
        span: Span,
    ) -> Result<Vec<Expr>> {
        if args.len() != params.len() {
            return refuse(span, "this call has the wrong number of arguments");
        }
        let mut pending: Vec<_> = args.into_iter().zip(params).enumerate().collect();
        pending.sort_by_key(|(_, (_, param))| param.head() == Head::Closure);
        let mut inferred = Vec::new();
        for (position, (arg, param)) in pending {
            let mut arg = self.argument(arg, Some(param))?;
            if param.head() == Head::Iterator {
                arg = iterator(arg)?;
            } else if param.head() == Head::Closure {
                arg = arg.peeled();
            }
            inferred.push((position, coerce(arg, param)?));
        }
        inferred.sort_by_key(|(position, _)| *position);
        Ok(inferred.into_iter().map(|(_, arg)| arg).collect())
    }

    /// `Type::name(args)`.
    fn call_associated(
        &mut self,
        ty: &Ty,
        of: Option<&Trait>,
        segment: &PathSegment,
        mut args: Vec<CallArgument<'a>>,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let (name, span) = (name_of(&segment.ident), segment.ident.span());
        let is_known = !matches!(ty.head(), Head::Unknown(_));
        let ty =
            hint.filter(|_| !is_known && matches!(name.as_str(), "default" | "from")).unwrap_or(ty);
        if !matches!(ty.head(), Head::Unknown(_))
            && let Some(instance) = self.select(ty, segment, of, &mut args, false)?
        {
            if of.is_none() && super::method::is_builtin(ty, &name) {
                return ambiguous(&segment.ident, ty);
            }
            return self.call_instance(instance, args, hint, span);
        }
        let (builtin, param, result) = match name.as_str() {
            _ if args.is_empty() && of.is_some_and(|of| !of.is_built_in()) => {
                return super::method::unknown_method(&segment.ident, ty);
            }
            _ if of.is_some_and(|of| !of.is_built_in()) => {
                return self.call_on_first(ty, of, segment, args, hint);
            }
            "default" => {
                self.derived.push((ty.clone(), "Default", span));
                return Ok(Expr::new(ExprKind::Zero, ty.clone(), span));
            }
            "from" => (Builtin::Convert, Ty::unknown(), ty.clone()),
            "try_from" => (Builtin::TryConvert, Ty::unknown(), ty.result(span)),
            "from_bits" if ty.is_float() => (Builtin::FromBits, Int::U32.into(), ty.clone()),
            "from_le_bytes" | "from_ne_bytes" | "from_be_bytes" if ty.is_number() => {
                let big_endian = name == "from_be_bytes";
                (Builtin::FromBytes { big_endian }, super::method::bytes_of(ty), ty.clone())
            }
            _ if args.is_empty() => return super::method::unknown_method(&segment.ident, ty),
            _ => return self.call_on_first(ty, of, segment, args, hint),
        };
        self.call_builtin(builtin, args, &[param], result, span)
    }

    /// `Type::name(receiver, args)`.
    fn call_on_first(
        &mut self,
        ty: &Ty,
        of: Option<&Trait>,
        segment: &PathSegment,
        mut args: Vec<CallArgument<'a>>,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let receiver = self.argument(
            args.remove(0),
            Some(ty).filter(|ty| !matches!(ty.head(), Head::Unknown(_))),
        )?;
        unify(receiver.ty.peeled(), ty, receiver.span)?;
        self.method(receiver, of, segment, args, hint)
    }

    pub(super) fn closure(
        &mut self,
        closure: &'a syn::ExprClosure,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let span = closure.inputs_begin.span;
        let ty =
            Ty::new(Head::Closure, (0..=closure.inputs.len()).map(|_| Ty::unknown()).collect());
        if let Some(hint) = hint.filter(|hint| hint.fits(&ty)) {
            hint.unify(&ty);
        }
        let result = &ty.args()[closure.inputs.len()];
        if let syn::ReturnType::Type(_, written) = &closure.output {
            unify(&self.resolve(written)?, result, span)?;
        }
        let (outer, first_use) = (self.variables.len(), self.uses.len());
        let body = self.scoped(|this| {
            let params =
                closure.inputs.iter().zip(ty.args()).map(|(pat, ty)| this.irrefutable(pat, ty));
            let params = params.collect::<Result<Vec<_>, _>>()?;
            let value = this.returning(result, |this| this.expr(&closure.body, Some(result)));
            value.map(|value| Body { params, value })
        })?;
        let mut may_mutate = false;
        for &(position, used_at) in self.uses[first_use..].iter().filter(|(at, _)| *at < outer) {
            let variable = &self.variables[position];
            if variable.mutable && closure.capture.is_some() {
                let message = "in a kernel a `move` closure cannot capture a `mut` variable; \
                    remove `move`, or copy the variable with a plain `let` first";
                return refuse(used_at, message);
            }
            may_mutate |= variable.mutable || variable.ty.as_ref().is_some_and(gives_access);
        }
        may_mutate |= ty.args().iter().any(gives_access);
        Ok(Expr::new(ExprKind::Closure(Rc::new(Closure { body, may_mutate })), ty, span))
    }

    /// Turns the `f32::max` of `fold(0.0, f32::max)` into `|a, b| f32::max(a, b)`.
    pub(super) fn function_as_closure(
        &mut self,
        function: PathMeaning,
        hint: Option<&Ty>,
        span: Span,
    ) -> Result<Expr> {
        let wanted = hint.filter(|hint| hint.head() == Head::Closure);
        let Some((ty, (result, inputs))) =
            wanted.and_then(|ty| Some((ty, ty.args().split_last()?)))
        else {
            if let PathMeaning::Associated(ty, _, segment) = &function {
                return super::method::unknown_method(&segment.ident, ty);
            }
            return refuse(
                span,
                "in a kernel a function is not a value; call it, or use a closure",
            );
        };
        let (params, args): (Vec<_>, Vec<_>) =
            inputs.iter().map(|ty| self.temporary(ty, span)).unzip();
        let args: Vec<_> = args.into_iter().map(CallArgument::Inferred).collect();
        let value = coerce(self.call_named(function, args, Some(result), span)?, result)?;
        let may_mutate = inputs.iter().any(gives_access);
        let closure = Closure { body: Body { params, value }, may_mutate };
        Ok(Expr::new(ExprKind::Closure(Rc::new(closure)), ty.clone(), span))
    }

    pub(super) fn const_block(
        &mut self,
        block: &'a syn::ExprConst,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let ty = hint.filter(|hint| hint.is_known()).cloned().unwrap_or_else(Ty::unknown);
        let value: Constant = self.program.evaluate_with(self.env.clone(), &ty, |inference| {
            inference.block(&block.block, Some(&ty))
        })?;
        Ok(Expr::new(ExprKind::Constant(value), ty, block.const_token.span))
    }
}

/// Whether a value of this type lets its holder change something.
pub(super) fn gives_access(ty: &Ty) -> bool {
    use Head::*;
    matches!(ty.head(), Ref { mutable: true } | Closure | Group | Scatter | Atomics | GroupMemory)
        || ty.args().iter().chain(&ty.fields()).any(gives_access)
}
