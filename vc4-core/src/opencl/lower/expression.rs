//! Lowers expressions.

use super::place::{Addressed, Lvalue};
use super::{Lowerer, Result, ir_type, number_of};
use crate::ir::{self, Op, ScalarOp, Value};
use crate::opencl::builtin::{Builtin, Common};
use crate::opencl::operator::{Comparison, Operator};
use crate::opencl::tree::{Expr, ExprKind, FunctionId, Update};
use crate::opencl::types::{AddressSpace, Scalar, Type};

/// The most operations that are evaluated needlessly to save a branch in `&&`, `||` or `?:`.
const CHEAP_NODES: i32 = 24;

impl<'a> Lowerer<'a> {
    pub(super) fn value(&mut self, expression: &'a Expr) -> Result<Value> {
        let outer = std::mem::replace(&mut self.builder.span, self.text.span(expression.at));
        let value = self.nested(|lowerer| lowerer.evaluate(expression))?;
        self.builder.span = outer;
        Ok(value)
    }

    /// A `bool`: whether the expression is not zero.
    pub(super) fn condition(&mut self, expression: &'a Expr) -> Result<Value> {
        self.builder.span = self.text.span(expression.at);
        let value = self.value(expression)?;
        Ok(self.is_nonzero(value))
    }

    pub(super) fn values(&mut self, expressions: &'a [Expr]) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    fn evaluate(&mut self, expression: &'a Expr) -> Result<Value> {
        use ExprKind::*;
        let ty = expression.ty;
        Ok(match &expression.kind {
            // Constants, objects and their addresses.
            Constant(components) => self.constant(components, ty),
            Variable(_) | Literal(_) | Dereference(_) | Member(..) | Element(..) | Swizzle(..) => {
                return self.contents(expression);
            }
            Address(place) => self.memory(place)?.pointer,
            Offset(pointer, index, stride) => {
                let (pointer, index) = (self.value(pointer)?, self.value(index)?);
                self.offset(pointer, index, *stride)
            }
            Difference(end, start, stride) => return self.difference(end, start, *stride),
            // Operators on values.
            Convert(operand) => {
                let value = self.value(operand)?;
                self.convert(value, operand.ty, ty)
            }
            Collect(parts) => {
                let components: Vec<Value> = self
                    .values(parts)?
                    .into_iter()
                    .flat_map(|part| self.components(part))
                    .collect();
                self.builder.collect(&components)
            }
            Negate(operand) => {
                let value = self.value(operand)?;
                self.negate(value, number_of(ty).scalar)
            }
            Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.binary(*operator, number_of(ty).scalar, left, right)
            }
            Compare(how, left, right) => return self.comparison(*how, left, right, ty),
            // Control flow.
            Logical(is_and, left, right) => return self.logical(*is_and, left, right),
            Conditional(operands) => return self.conditional(operands, ty),
            Comma(first, second) => return self.value(first).and_then(|_| self.value(second)),
            Block(statements, labels, value) => {
                // A loop's condition is lowered twice, and each copy needs blocks of its own.
                self.spend(labels.len())?;
                for label in labels.clone() {
                    self.frame.labels.remove(&label);
                }
                return self.statements(statements).and_then(|()| self.value(value));
            }
            // Assignments and calls.
            Assign(target, value) => {
                let (value, place) = (self.value(value)?, self.place(target)?);
                self.write(&place, ty, value)?;
                value
            }
            Update(update) => return self.update(update),
            Old | Operand | Error => match (self.update, &expression.kind) {
                (Some((old, _)), Old) => old,
                (Some((_, operand)), _) => operand,
                (None, _) => self.nothing(),
            },
            Call(function, arguments) => return self.call(*function, arguments, expression),
            Printf(format, operands, spare) => return self.printf(format, operands, spare),
            Builtin(builtin, arguments) => return self.builtin(*builtin, arguments, ty),
        })
    }

    fn contents(&mut self, expression: &'a Expr) -> Result<Value> {
        let mut place = self.place(expression)?;
        // An aggregate's value is a plain pointer, which promises alignment.
        if let Lvalue::Memory(packed @ Addressed { is_packed: true, .. }) = place
            && expression.ty.is_aggregate()
        {
            place = self.temporary(expression.ty)?;
            let aligned = Addressed::at(self.read(&place, expression.ty));
            self.copy(aligned, Some(packed), expression.ty)?;
        }
        Ok(self.read(&place, expression.ty))
    }

    fn call(&mut self, function: FunctionId, arguments: &'a [Expr], call: &Expr) -> Result<Value> {
        let arguments = self.values(arguments)?;
        self.inline(function, &arguments, call.at)
    }

    fn update(&mut self, update: &'a Update) -> Result<Value> {
        let (operand, place) = (self.value(&update.operand)?, self.place(&update.target)?);
        let old = self.read(&place, update.target.ty);
        self.update = Some((old, operand));
        let new = self.value(&update.value)?;
        self.write(&place, update.target.ty, new)?;
        Ok(if update.yields_old { old } else { new })
    }

    fn pointer_offset(&mut self, pointer: Value) -> Value {
        self.builder.inst(Op::PointerOffset, ir::Type::I32, &[pointer])
    }

    fn difference(&mut self, end: &'a Expr, start: &'a Expr, stride: u32) -> Result<Value> {
        let [end, start] =
            [self.value(end)?, self.value(start)?].map(|pointer| self.pointer_offset(pointer));
        let bytes = self.builder.sub(end, start);
        Ok(match stride.is_power_of_two() {
            true => self.builder.op_with(ScalarOp::SShr, bytes, stride.ilog2().into()),
            false => self.builder.op_with(ScalarOp::SDiv, bytes, stride.into()),
        })
    }

    fn comparison(
        &mut self,
        how: Comparison,
        left: &'a Expr,
        right: &'a Expr,
        ty: Type,
    ) -> Result<Value> {
        let (a, b) = (self.value(left)?, self.value(right)?);
        let holds = match (left.ty, how) {
            (Type::Number(number), _) => self.compare(how, number.scalar, a, b),
            (_, Comparison::Equal) => self.builder.inst(Op::PointerEq, ir::Type::BOOL, &[a, b]),
            (_, Comparison::NotEqual) => {
                let are_equal = self.builder.inst(Op::PointerEq, ir::Type::BOOL, &[a, b]);
                self.builder.not(are_equal)
            }
            _ => {
                let (a, b) = (self.pointer_offset(a), self.pointer_offset(b));
                self.compare(how, Scalar::Int, a, b)
            }
        };
        Ok(self.truth(holds, number_of(ty)))
    }

    fn logical(&mut self, is_and: bool, left: &'a Expr, right: &'a Expr) -> Result<Value> {
        let left = self.condition(left)?;
        let holds = if self.is_cheap(right, &mut { CHEAP_NODES }) {
            let right = self.condition(right)?;
            self.builder.op(if is_and { ScalarOp::And } else { ScalarOp::Or }, &[left, right])
        } else {
            let (result, decided) =
                (self.builder.variable(ir::Type::BOOL), self.builder.bool(!is_and));
            let goes_on = if is_and { left } else { self.builder.not(left) };
            self.builder.set(result, decided);
            let test = |lowerer: &mut Self| {
                lowerer.condition(right).map(|right| lowerer.builder.set(result, right))
            };
            self.if_else(goes_on, test, |_| Ok(()))?;
            self.builder.get(result)
        };
        Ok(self.truth(holds, Scalar::Int.into()))
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &'a [Expr; 3],
        ty: Type,
    ) -> Result<Value> {
        let (condition, budget) = (self.condition(condition)?, &mut { CHEAP_NODES });
        if ty.number().is_some() && self.is_cheap(then, budget) && self.is_cheap(otherwise, budget)
        {
            let (then, otherwise) = (self.value(then)?, self.value(otherwise)?);
            return Ok(self.builder.select(condition, then, otherwise));
        }
        let result = &self.temporary(ty)?;
        let arm = |side: &'a Expr| {
            move |lowerer: &mut Self| {
                lowerer.value(side).and_then(|value| lowerer.write(result, ty, value))
            }
        };
        self.if_else(condition, arm(then), arm(otherwise))?;
        Ok(self.read(result, ty))
    }

    /// Whether an expression has no effect, reads no memory, and fits in what is left of `budget`.
    fn is_cheap(&self, expression: &Expr, budget: &mut i32) -> bool {
        use ExprKind as E;
        *budget -= 1;
        *budget >= 0
            && match &expression.kind {
                E::Constant(_) => true,
                E::Variable(id) => {
                    self.program.variables[*id].qualifiers.space == AddressSpace::Private
                }
                E::Member(operand, _)
                | E::Swizzle(operand, _)
                | E::Convert(operand)
                | E::Negate(operand) => self.is_cheap(operand, budget),
                E::Binary(Operator::Divide | Operator::Remainder, _, divisor)
                    if divisor.constant().is_none() =>
                {
                    false
                }
                E::Binary(_, a, b) | E::Compare(_, a, b) | E::Logical(_, a, b) => {
                    self.is_cheap(a, budget) && self.is_cheap(b, budget)
                }
                E::Conditional(operands) => {
                    operands.iter().all(|operand| self.is_cheap(operand, budget))
                }
                E::Collect(operands)
                | E::Builtin(
                    Builtin::WorkItem(_)
                    | Builtin::Common(Common::Min | Common::Max | Common::Fabs),
                    operands,
                ) => operands.iter().all(|operand| self.is_cheap(operand, budget)),
                _ => false,
            }
    }

    pub(super) fn constant(&mut self, components: &[u64], ty: Type) -> Value {
        if ty.is_pointer() && components[0] != 0 {
            let address = self.builder.int(components[0] as i32);
            return self.convert(address, Type::SIZE_T, ty);
        }
        if components.iter().all(|&component| component == components[0]) {
            return self.builder.constant(ir_type(ty), components[0]);
        }
        let components: Vec<Value> = components
            .iter()
            .map(|&bits| self.builder.constant(ir_type(ty).component(), bits))
            .collect();
        self.builder.collect(&components)
    }
}
