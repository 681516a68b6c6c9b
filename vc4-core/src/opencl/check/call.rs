//! Calls of the program's functions and of the built-ins.
//!
//! Where clang would find a built-in's overloads ambiguous, as in `max(x, 0)` for a float `x`, the
//! arguments meet in their common type, as the operands of `+` do.

use super::convert::{constant, convert};
use super::{Checker, NameMeaning};
use crate::ir::AtomicOp;
use crate::opencl::ast::{self, Name};
use crate::opencl::builtin::{
    self, Builtin, BuiltinSignature, Geometric, Integer, ScalarClass, TypePattern,
};
use crate::opencl::report::wrong_count;
use crate::opencl::token::TokenRange;
use crate::opencl::tree::{Expr, ExprKind, FunctionId};
use crate::opencl::types::{AddressSpace, Number, Scalar, Type};

/// A call of a built-in that is being checked.
struct BuiltinCall<'a> {
    name: &'a str,
    builtin: Builtin,
    arguments: Vec<Expr>,
    at: TokenRange,
}

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, name: Name, arguments: &[ast::Expr], at: TokenRange) -> Expr {
        let spelled = self.name(name.symbol);
        let entity = self.names.get(name.symbol);
        let builtin = builtin::lookup(spelled);
        let is_printf = entity.is_none() && spelled == "printf";
        if entity.is_none() && builtin.is_none() && !is_printf {
            self.undeclared(name, "function");
        }
        let arguments: Vec<Expr> = arguments.iter().map(|argument| self.value(argument)).collect();
        if arguments.iter().any(|argument| argument.ty == Type::Error) {
            return Expr::error(at);
        }
        if is_printf {
            return self.printf(arguments, at);
        }
        if let Some(NameMeaning::Function) = entity {
            match self.choose_function(name, &arguments, builtin.is_some()) {
                Some(id) => return self.call_function(id, arguments, at),
                None if builtin.is_none() => return self.no_overload(spelled, &arguments, at),
                None => {}
            }
        } else if entity.is_some() {
            return self.error(name.at, format!("`{spelled}` is not a function here"));
        }
        let Some((builtin, signature)) = builtin else { return Expr::error(at) };
        let mut call = BuiltinCall { name: spelled, builtin, arguments, at };
        let ty = match signature {
            BuiltinSignature::Generic(class, parameters, result) => {
                self.generic(&mut call, class, parameters, result)
            }
            BuiltinSignature::To(to) => self.conversion(&call, to),
            BuiltinSignature::Moves(components) => self.vector_access(&mut call, components),
            BuiltinSignature::Special => self.special(&mut call),
        };
        match (ty, call.builtin, &call.arguments[..]) {
            (None, ..) => Expr::error(at),
            // Folded so that `INFINITY` and `NAN` are constants.
            (Some(Type::Number(to)), Builtin::Reinterpret, [from])
                if to.components == 1
                    && let Some(&[bits]) = from.constant() =>
            {
                constant(to, bits & (u64::MAX >> (64 - to.scalar.bits())), at)
            }
            (Some(ty), ..) => Expr::new(ExprKind::Builtin(call.builtin, call.arguments), ty, at),
        }
    }

    /// Of `overloadable` functions, the one with the fewest and mildest conversions.
    fn choose_function(
        &self,
        name: Name,
        arguments: &[Expr],
        is_builtin: bool,
    ) -> Option<FunctionId> {
        let first = self.overloads(name.symbol).next()?;
        let function = &self.program.functions[first];
        // A mere prototype of a built-in means the built-in.
        if !function.is_overloadable && function.overload.is_none() {
            return Some(first).filter(|_| !is_builtin || function.body.is_some());
        }
        let cost = |argument: &Expr, parameter: Type| match (argument.ty, parameter) {
            (from, to) if from == to => Some(0),
            _ if !self.can_coerce(argument, parameter) => None,
            (Type::Pointer(from), Type::Pointer(to))
                if self.program.types[from].of == self.program.types[to].of =>
            {
                Some(1)
            }
            _ if is_builtin => None,
            (Type::Number(from), Type::Number(to)) if to == from.scalar.promoted().into() => {
                Some(2)
            }
            (_, Type::Number(to)) if to.components > 1 => Some(256),
            _ => Some(16),
        };
        let total = |id: FunctionId| {
            let function = &self.program.functions[id];
            let costs = arguments
                .iter()
                .zip(self.parameter_types(function))
                .map(|(argument, ty)| cost(argument, ty));
            Some((
                costs
                    .sum::<Option<u32>>()
                    .filter(|_| function.parameters.len() == arguments.len())?,
                id,
            ))
        };
        self.overloads(name.symbol).filter_map(total).min().map(|(_, id)| id)
    }

    fn call_function(&mut self, id: FunctionId, arguments: Vec<Expr>, at: TokenRange) -> Expr {
        let function = &self.program.functions[id];
        if function.parameters.len() != arguments.len() {
            let callee = format!("`{}`", self.name(function.name));
            let error = self
                .text
                .error(at, wrong_count(&callee, function.parameters.len(), arguments.len()));
            self.report.add(self.text.label(error, function.at, "declared here"));
            return Expr::error(at);
        }
        let (result, types) = (function.result, self.parameter_types(function).collect::<Vec<_>>());
        let arguments = arguments
            .into_iter()
            .zip(types)
            .map(|(argument, ty)| self.coerce(argument, ty))
            .collect();
        Expr::new(ExprKind::Call(id, arguments), result, at)
    }

    fn no_overload(&mut self, name: &str, arguments: &[Expr], at: TokenRange) -> Expr {
        let types: Vec<String> = arguments.iter().map(|argument| self.show(argument.ty)).collect();
        self.error(at, format!("no form of `{name}` takes ({})", types.join(", ")))
    }

    /// Reports a call that does not meet a condition.
    fn require(&mut self, call: &BuiltinCall<'a>, is_met: bool) -> Option<()> {
        if !is_met {
            self.no_overload(call.name, &call.arguments, call.at);
        }
        is_met.then_some(())
    }

    fn count(&mut self, call: &BuiltinCall<'a>, wanted: usize) -> Option<()> {
        if call.arguments.len() != wanted {
            self.error(
                call.at,
                wrong_count(&format!("`{}`", call.name), wanted, call.arguments.len()),
            );
            return None;
        }
        Some(())
    }

    fn pass(&mut self, call: &mut BuiltinCall<'a>, index: usize, ty: Type) -> Option<()> {
        self.require(call, self.can_coerce(&call.arguments[index], ty))?;
        let argument = std::mem::replace(&mut call.arguments[index], Expr::error(call.at));
        call.arguments[index] = convert(argument, ty);
        Some(())
    }

    fn number(&mut self, call: &BuiltinCall<'a>, index: usize) -> Option<Number> {
        let number = call.arguments[index].ty.number();
        self.require(call, number.is_some()).and(number)
    }

    /// The numbers that an argument points to, and where they are.
    fn pointee(
        &mut self,
        call: &BuiltinCall<'a>,
        index: usize,
        is_written: bool,
    ) -> Option<(Number, AddressSpace)> {
        let argument = &call.arguments[index];
        let target = self.program.types.pointee(argument.ty);
        let number = target
            .and_then(|target| target.of.number())
            .filter(|number| number.scalar != Scalar::Bool);
        self.require(call, number.is_some())?;
        if is_written && target?.qualifiers.is_read_only() {
            self.error(
                argument.at,
                format!("`{}` cannot write through `{}`", call.name, self.show(argument.ty)),
            );
            return None;
        }
        Some((number?, target?.qualifiers.space))
    }

    fn generic(
        &mut self,
        call: &mut BuiltinCall<'a>,
        class: ScalarClass,
        parameters: &[TypePattern],
        result: TypePattern,
    ) -> Option<Type> {
        self.count(call, parameters.len())?;
        let generic = self.infer(call, class, parameters)?;
        let fits = match call.builtin {
            Builtin::Geometric(Geometric::Cross) => matches!(generic.components, 3 | 4),
            Builtin::Integer(Integer::Upsample) => generic.scalar.bytes() < 8,
            _ => true,
        };
        self.require(call, fits)?;
        for (index, &shape) in parameters.iter().enumerate() {
            match shape {
                TypePattern::GenericOut | TypePattern::IntsOut => {
                    let (target, _) = self.pointee(call, index, true)?;
                    self.require(call, Type::Number(target) == instance(shape, generic))?;
                }
                TypePattern::Mask => {
                    let mask = self.number(call, index)?;
                    let is_as_wide =
                        generic.components == 1 || mask.scalar.bytes() == generic.scalar.bytes();
                    self.require(
                        call,
                        mask.scalar.is_integer()
                            && mask.components == generic.components
                            && is_as_wide,
                    )?;
                }
                _ => self.pass(call, index, instance(shape, generic))?,
            }
        }
        Some(instance(result, generic))
    }

    fn infer(
        &mut self,
        call: &BuiltinCall<'a>,
        class: ScalarClass,
        parameters: &[TypePattern],
    ) -> Option<Number> {
        let mut generic: Option<Number> = None;
        for index in
            (0..parameters.len()).filter(|&index| parameters[index] == TypePattern::Generic)
        {
            let number = self.number(call, index)?;
            generic = Some(match generic {
                Some(so_far) if so_far.components > 1 || so_far == number => so_far,
                Some(so_far) if number.components == 1 => {
                    so_far.scalar.common(number.scalar).into()
                }
                _ => number,
            });
        }
        let mut generic = generic.unwrap_or(Scalar::Int.into());
        if generic.components == 1 {
            generic.scalar = match class {
                ScalarClass::Float => Scalar::Float,
                _ if class == ScalarClass::Word || generic.scalar == Scalar::Bool => {
                    generic.scalar.promoted()
                }
                _ => generic.scalar,
            };
            // A vector for a mask or an exponent makes vectors of the other arguments.
            let others = call
                .arguments
                .iter()
                .zip(parameters)
                .filter(|(_, shape)| matches!(shape, TypePattern::Mask | TypePattern::Ints));
            generic.components = others
                .filter_map(|(argument, _)| argument.ty.number())
                .fold(1, |most, other| other.components.max(most));
        }
        if call.name == "abs" && generic.scalar == Scalar::Float {
            self.error_with_help(
                call.at,
                format!("`abs` takes integers, not `{generic}`"),
                "use `fabs`",
            );
            return None;
        }
        let is_in_class = match class {
            ScalarClass::Float => generic.scalar == Scalar::Float,
            ScalarClass::Integer => generic.scalar.is_integer(),
            ScalarClass::Word => matches!(generic.scalar, Scalar::Int | Scalar::UInt),
            ScalarClass::Any => true,
        };
        self.require(call, is_in_class).and(Some(generic))
    }

    fn conversion(&mut self, call: &BuiltinCall<'a>, to: Number) -> Option<Type> {
        self.count(call, 1)?;
        let from = self.number(call, 0)?;
        if to.scalar == Scalar::Half {
            self.half_is_unsupported(call.at);
            return None;
        }
        let fits = if call.builtin == Builtin::Reinterpret {
            from.bytes() == to.bytes()
        } else {
            from.components == to.components
        };
        self.require(call, fits).and(Some(Type::Number(to)))
    }

    /// `vload` and `vstore`.
    fn vector_access(&mut self, call: &mut BuiltinCall<'a>, components: u8) -> Option<Type> {
        let (is_store, is_half) = match call.builtin {
            Builtin::Store { half, .. } => (true, half.is_some()),
            other => (false, matches!(other, Builtin::Load { is_half: true, .. })),
        };
        let offset = usize::from(is_store);
        self.count(call, offset + 2)?;
        let (element, _) = self.pointee(call, offset + 1, is_store)?;
        self.require(call, element.components == 1 && is_half == (element.scalar == Scalar::Half))?;
        let vector = Type::Number(Number {
            scalar: if is_half { Scalar::Float } else { element.scalar },
            components,
        });
        self.pass(call, offset, Type::SIZE_T)?;
        if is_store { self.pass(call, 0, vector).and(Some(Type::Void)) } else { Some(vector) }
    }

    fn special(&mut self, call: &mut BuiltinCall<'a>) -> Option<Type> {
        match call.builtin {
            Builtin::Shuffle => self.shuffle(call),
            Builtin::AsyncCopy => self.async_copy(call),
            Builtin::Barrier => {
                self.count(call, 2)?;
                let events = self.program.types.pointee(call.arguments[1].ty);
                self.require(call, events.is_some_and(|events| events.of == Type::Event))?;
                self.pass(call, 0, Type::INT).and(Some(Type::Void))
            }
            Builtin::Nothing => {
                self.count(call, 2)?;
                self.require(call, call.arguments[0].ty.is_pointer())?;
                self.pass(call, 1, Type::SIZE_T).and(Some(Type::Void))
            }
            _ => self.atomic(call),
        }
    }

    fn shuffle(&mut self, call: &mut BuiltinCall<'a>) -> Option<Type> {
        let sources = if call.name == "shuffle" { 1 } else { 2 };
        self.count(call, sources + 1)?;
        let (source, mask) = (self.number(call, 0)?, self.number(call, sources)?);
        let are_vectors =
            [source, mask].iter().all(|vector| matches!(vector.components, 2 | 4 | 8 | 16));
        self.require(
            call,
            are_vectors && mask.scalar.is_integer() && mask.scalar.bytes() == source.scalar.bytes(),
        )?;
        self.pass(call, sources - 1, Type::Number(source))?;
        Some(Type::Number(mask.with(source.scalar)))
    }

    fn async_copy(&mut self, call: &mut BuiltinCall<'a>) -> Option<Type> {
        let event = if call.name.contains("strided") { 4 } else { 3 };
        self.count(call, event + 1)?;
        let ((to, to_space), (from, from_space)) =
            (self.pointee(call, 0, true)?, self.pointee(call, 1, false)?);
        let crosses = matches!(
            (to_space, from_space),
            (AddressSpace::Local, AddressSpace::Global)
                | (AddressSpace::Global, AddressSpace::Local)
        );
        self.require(call, to == from && crosses)?;
        (2..event).try_for_each(|index| self.pass(call, index, Type::SIZE_T))?;
        self.pass(call, event, Type::Event).and(Some(Type::Event))
    }

    fn atomic(&mut self, call: &mut BuiltinCall<'a>) -> Option<Type> {
        let count = match call.builtin {
            Builtin::AtomicStep(_) => 1,
            Builtin::Atomic(AtomicOp::CompareExchange) => 3,
            _ => 2,
        };
        self.count(call, count)?;
        let (word, space) = self.pointee(call, 0, true)?;
        if word.scalar.bytes() == 8 {
            self.error(call.at, "64-bit atomics are not supported");
            return None;
        }
        let takes_type =
            word.scalar.is_integer() || call.builtin == Builtin::Atomic(AtomicOp::Exchange);
        self.require(
            call,
            word.components == 1
                && word.bytes() == 4
                && takes_type
                && space != AddressSpace::Private,
        )?;
        call.builtin = match (call.builtin, word.scalar) {
            (Builtin::Atomic(AtomicOp::SMin), Scalar::UInt) => Builtin::Atomic(AtomicOp::UMin),
            (Builtin::Atomic(AtomicOp::SMax), Scalar::UInt) => Builtin::Atomic(AtomicOp::UMax),
            (other, _) => other,
        };
        (1..count).try_for_each(|index| self.pass(call, index, Type::Number(word)))?;
        Some(Type::Number(word))
    }
}

/// For the shapes that are pointers, what they point to.
fn instance(shape: TypePattern, generic: Number) -> Type {
    Type::Number(match shape {
        TypePattern::Generic | TypePattern::GenericOut => generic,
        TypePattern::Unsigned | TypePattern::Mask => generic.with(generic.scalar.unsigned()),
        TypePattern::Ints | TypePattern::IntsOut => generic.with(Scalar::Int),
        TypePattern::Floats => generic.with(Scalar::Float),
        TypePattern::Doubled => {
            generic.with(Scalar::integer(2 * generic.scalar.bytes(), generic.scalar.is_signed()))
        }
        TypePattern::Truth => generic.truth(),
        TypePattern::Float => Scalar::Float.into(),
        TypePattern::Int => Scalar::Int.into(),
        TypePattern::Size => Scalar::SIZE_T.into(),
        TypePattern::Void => return Type::Void,
    })
}
