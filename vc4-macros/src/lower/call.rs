//! Inlines functions and closures, and hands each built-in method to its family.

use super::{CallFrame, Flow, Leaf, Leaves, Lowerer, val};
use crate::limits::PARTS_PER_STEP;
use crate::methods::Builtin;
use crate::tree::{Body, Comparison, Expr, ExprKind, FunctionInstance};
use crate::types::{Head, Ty};

/// A call of a built-in method, with its arguments evaluated.
pub struct MethodCall<'e> {
    pub args: Vec<Leaves>,
    pub exprs: &'e [Expr],
    pub result: &'e Ty,
}

impl MethodCall<'_> {
    /// The receiver's type.
    pub fn ty(&self) -> &Ty {
        &self.exprs[0].ty
    }

    /// What its last argument, a closure, returns.
    pub fn closure_result(&self) -> &Ty {
        self.exprs.last().and_then(|closure| closure.ty.args().last()).unwrap_or(self.result)
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn call(&mut self, expr: &Expr) -> Flow {
        match &expr.kind {
            ExprKind::Call(instance, args) => {
                let args = self.arguments(args, expr)?;
                self.inline_function(instance, args)
            }
            ExprKind::CallClosure(callee, args) => {
                let callee = self.expr(callee)?;
                let args = self.arguments(args, expr)?;
                self.call_closure(&callee, args)
            }
            ExprKind::Builtin(builtin, exprs) => {
                let args = self.arguments(exprs, expr)?;
                self.builtin(*builtin, &MethodCall { args, exprs, result: &expr.ty })
            }
            _ => self.ill_typed(),
        }
    }

    fn arguments(&mut self, args: &[Expr], call: &Expr) -> Flow<Vec<Leaves>> {
        let mut values = Vec::new();
        for arg in args {
            values.push(match &call.kind {
                // Iterating over an array needs its place, which spares a copy of a table.
                ExprKind::Builtin(Builtin::Iterate, _) if arg.ty.head() == Head::Array => {
                    self.place(arg, false)?.borrow()
                }
                _ => self.expr(arg)?,
            });
        }
        self.at(call.span);
        Ok(values)
    }

    pub(super) fn inline_function(
        &mut self,
        instance: &FunctionInstance,
        args: Vec<Leaves>,
    ) -> Flow {
        let key = crate::infer::cache_key(instance.function, &instance.generics);
        if self.frame.callers.contains(&key) {
            let name = &self.program.items.functions[instance.function].sig.ident;
            let advice = "the GPU has no call stack, so rewrite it as a loop";
            return self.refuse(format!("`{name}` is recursive; {advice}"));
        }
        let body = self.program.body(instance)?;
        let callers = [self.frame.callers.as_slice(), &[key]].concat();
        self.inline(&body, CallFrame { callers, ..CallFrame::default() }, args)
    }

    pub(super) fn call_closure(&mut self, callee: &[Leaf], args: Vec<Leaves>) -> Flow {
        let [Leaf::Closure(captured)] = callee else { return self.ill_typed() };
        let (closure, frame) = &**captured;
        self.spend(frame.locals.len() / PARTS_PER_STEP)?;
        self.inline(&closure.body, frame.clone(), args)
    }

    /// Calls a closure that takes a reference to each of these values.
    pub(super) fn call_by_reference(
        &mut self,
        closure: &[Leaf],
        ty: &Ty,
        values: &[&[Leaf]],
    ) -> Flow {
        let args =
            values.iter().map(|value| Ok(self.allocate(ty, value.to_vec(), false)?.borrow()));
        let args = args.collect::<Flow<Vec<_>>>()?;
        self.call_closure(closure, args)
    }

    fn inline(&mut self, body: &Body, frame: CallFrame, args: Vec<Leaves>) -> Flow {
        let (caller, span) = (std::mem::replace(&mut self.frame, frame), self.b.span);
        let bound =
            body.params.iter().zip(args).try_for_each(|(pat, arg)| self.bind_value(pat, arg));
        let value = bound.and_then(|()| self.expr(&body.value));
        (self.frame, self.b.span) = (caller, span);
        value
    }

    fn builtin(&mut self, builtin: Builtin, call: &MethodCall) -> Flow {
        match builtin {
            Builtin::Number(method) => self.number_method(method, call),
            Builtin::Arithmetic(overflow, operation) => {
                self.arithmetic_method(overflow, operation, call)
            }
            Builtin::Int(method) => self.int_method(method, call),
            Builtin::Float(method) => self.float_method(method, call),
            Builtin::Bool(method) => self.bool_method(method, call),
            Builtin::Option(method) => self.option_method(method, call),
            Builtin::Order(order) => self.order(order, call),
            Builtin::Ordering(method) => self.ordering_method(method, call),
            Builtin::Array(method) => self.array_method(method, call),
            Builtin::Slice(method) => self.slice_method(method, call),
            Builtin::Adapter(adapter) => self.adapt(adapter, call),
            Builtin::Consumer(consumer) => self.consume(consumer, call),
            Builtin::Item(method) => Ok(val([self.item_method(method)])),
            Builtin::Group(method) => self.group_method(method, call),
            Builtin::Shared(method) => self.shared_method(method, call),
            Builtin::Atomic(method) => self.atomic_method(method, call),
            Builtin::Iterate => self.iterate(call),
            Builtin::CountFrom => self.count_from(call),
            Builtin::RangeContains => self.range_contains(call),
            Builtin::Convert => self.convert(call),
            Builtin::TryConvert if call.ty().inner().head() == Head::Slice => {
                self.slice_as_array(call)
            }
            Builtin::TryConvert => self.try_convert(call),
            Builtin::FromBits => {
                let bits = self.scalar(&call.args[0])?;
                Ok(val([self.b.bitcast(vc4_core::ir::Scalar::F32, bits)]))
            }
            Builtin::FromBytes { big_endian } => self.join_bytes(big_endian, call),
            Builtin::ArrayFromFn => self.array_from_fn(call),
            Builtin::Swap => {
                let [a, b] = [self.dereference(&call.args[0])?, self.dereference(&call.args[1])?];
                self.swap(&a, &b, call.ty().inner()).map(|()| Vec::new())
            }
        }
    }

    fn range_contains(&mut self, call: &MethodCall) -> Flow {
        let ty = call.ty().inner();
        let is_inclusive = call.ty().head() == Head::Range { inclusive: true };
        let value = self.load(&self.dereference(&call.args[1])?, ty)?;
        let (start, end) = call.args[0].split_at(value.len());
        let above = self.compare_values(Comparison::GreaterEqual, ty, &value, start)?;
        let how = if is_inclusive { Comparison::LessEqual } else { Comparison::Less };
        let below = self.compare_values(how, ty, &value, end)?;
        Ok(val([self.b.and(above, below)]))
    }
}
