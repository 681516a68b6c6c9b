//! The types of operators (OpenCL 1.2, section 6.3), folding those whose operands are constant.

use super::Checker;
use super::convert::{constant, convert, is_null};
use crate::diagnostic::Diagnostic;
use crate::opencl::ast::{self, Prefix};
use crate::opencl::builtin::{Builtin, Relational};
use crate::opencl::fold;
use crate::opencl::operator::{Comparison, Infix, Operator};
use crate::opencl::token::TokenRange;
use crate::opencl::tree::{Expr, ExprKind, Update};
use crate::opencl::types::{AddressSpace, Number, Scalar, Type};

/// The type in which two numbers meet.
fn common(a: Number, b: Number) -> Option<Number> {
    match (a.components, b.components) {
        (1, 1) => Some(a.scalar.common(b.scalar).into()),
        (1, _) => common(b, a),
        (_, 1) => (b.scalar.is_integer() || !a.scalar.is_integer()).then_some(a),
        _ => (a == b).then_some(a),
    }
}

/// Vectors are not promoted.
fn promoted(number: Number) -> Number {
    if number.components == 1 { number.scalar.promoted().into() } else { number }
}

fn arithmetic(operator: Operator, number: Number, left: Expr, right: Expr, at: TokenRange) -> Expr {
    let ty = Type::Number(number);
    let (left, right) = (convert(left, ty), convert(right, ty));
    let folded = left.constant().zip(right.constant()).and_then(|(a, b)| {
        a.iter().zip(b).map(|(&a, &b)| fold::binary(operator, number.scalar, a, b)).collect()
    });
    Expr::new(
        folded.map_or_else(
            || ExprKind::Binary(operator, Box::new(left), Box::new(right)),
            ExprKind::Constant,
        ),
        ty,
        at,
    )
}

/// `ty` is a number or a pointer.
fn comparison(comparison: Comparison, ty: Type, left: Expr, right: Expr, at: TokenRange) -> Expr {
    let (left, right) = (convert(left, ty), convert(right, ty));
    let number = ty.number().unwrap_or(Scalar::SIZE_T.into());
    let truth = if number.components == 1 { 1 } else { u64::MAX };
    let kind = match left.constant().zip(right.constant()) {
        Some((a, b)) => {
            let component =
                |(&a, &b)| truth * u64::from(fold::compare(comparison, number.scalar, a, b));
            ExprKind::Constant(a.iter().zip(b).map(component).collect())
        }
        None => ExprKind::Compare(comparison, Box::new(left), Box::new(right)),
    };
    Expr::new(kind, Type::Number(number.truth()), at)
}

fn against_zero(how: Comparison, value: Expr, at: TokenRange) -> Expr {
    let ty = value.ty.number().map_or(value.ty, |number| Type::Number(promoted(number)));
    comparison(how, ty, value, constant(Scalar::Int.into(), 0, at), at)
}

fn known_truth(value: &Expr) -> Option<bool> {
    let scalar = value.ty.number().map_or(Scalar::SIZE_T, |number| number.scalar);
    Some(fold::is_true(scalar, value.constant()?[0]))
}

impl Checker<'_> {
    pub(super) fn prefix(&mut self, operator: Prefix, operand: &ast::Expr, at: TokenRange) -> Expr {
        let operand = self.value(operand);
        match (operator, operand.ty) {
            (Prefix::Dereference, _) => self.dereference(operand, at),
            (Prefix::Not, Type::Number(_) | Type::Pointer(_)) => {
                against_zero(Comparison::Equal, operand, at)
            }
            (Prefix::Complement, Type::Number(number)) if number.scalar.is_integer() => arithmetic(
                Operator::Xor,
                promoted(number),
                operand,
                constant(promoted(number), u64::MAX, at),
                at,
            ),
            (Prefix::Complement, _) => self.wrong_type(&operand, "`~` needs an integer"),
            (Prefix::Plus, Type::Number(number)) => {
                Expr { at, ..convert(operand, Type::Number(promoted(number))) }
            }
            (Prefix::Minus, Type::Number(number)) => {
                let number = promoted(number);
                let operand = convert(operand, Type::Number(number));
                let kind = match operand.constant() {
                    Some(components) => ExprKind::Constant(
                        components.iter().map(|&bits| fold::negate(number.scalar, bits)).collect(),
                    ),
                    None => ExprKind::Negate(Box::new(operand)),
                };
                Expr::new(kind, Type::Number(number), at)
            }
            _ => self.wrong_type(&operand, "this operator needs a number"),
        }
    }

    pub(super) fn infix(
        &mut self,
        operator: Infix,
        left: &ast::Expr,
        right: &ast::Expr,
        at: TokenRange,
    ) -> Expr {
        let (left, right) = (self.value(left), self.value(right));
        match operator {
            Infix::Binary(operator) => self.binary(operator, left, right, at),
            Infix::Compare(how) => match self.meeting_type(&left, &right) {
                Some(ty) => comparison(how, ty, left, right, at),
                None => self.bad_operands("cannot compare", &left, &right, at),
            },
            Infix::And | Infix::Or => self.logical(operator == Infix::And, left, right, at),
        }
    }

    /// The type that two numbers or two pointers are converted to.
    fn meeting_type(&mut self, a: &Expr, b: &Expr) -> Option<Type> {
        match (a.ty, b.ty) {
            (Type::Number(a), Type::Number(b)) => common(a, b).map(Type::Number),
            (Type::Pointer(_), _) if is_null(b) => Some(a.ty),
            (_, Type::Pointer(_)) if is_null(a) => Some(b.ty),
            (Type::Pointer(a), Type::Pointer(b)) => {
                let (mut a, b) = (self.program.types[a], self.program.types[b]);
                a.qualifiers.is_const |= b.qualifiers.is_const;
                let of = if a.of == b.of { a.of } else { Type::Void };
                (a.qualifiers.space == b.qualifiers.space)
                    .then(|| self.program.types.pointer(of, a.qualifiers))
            }
            _ => None,
        }
    }

    fn bad_operands(&mut self, what: &str, left: &Expr, right: &Expr, at: TokenRange) -> Expr {
        if left.ty != Type::Error && right.ty != Type::Error {
            let help = match (left.ty, right.ty) {
                (Type::Number(a), Type::Number(b))
                    if a.components == b.components && a.components > 1 && a != b =>
                {
                    Some(format!(
                        "convert one, as with `convert_{}`",
                        a.with(a.scalar.max(b.scalar))
                    ))
                }
                _ => None,
            };
            let message = format!("{what} `{}` and `{}`", self.show(left.ty), self.show(right.ty));
            self.report.add(Diagnostic { help, ..self.text.error(at, message) });
        }
        Expr::error(at)
    }

    fn binary(&mut self, operator: Operator, left: Expr, right: Expr, at: TokenRange) -> Expr {
        use Operator::*;
        match (operator, left.ty, right.ty) {
            (_, Type::Number(a), Type::Number(b)) => {
                let are_integers = a.scalar.is_integer() && b.scalar.is_integer();
                let number = match operator {
                    Add | Subtract | Multiply | Divide => common(a, b),
                    _ if !are_integers => {
                        return self.bad_operands(
                            "this operator needs integers, not",
                            &left,
                            &right,
                            at,
                        );
                    }
                    ShiftLeft | ShiftRight if a.components == 1 => {
                        Some(b.with(a.scalar.promoted())).filter(|_| b.components == 1)
                    }
                    ShiftLeft | ShiftRight => {
                        Some(a).filter(|_| b.components == 1 || b.components == a.components)
                    }
                    _ => common(a, b),
                };
                if let Some(number) = number {
                    return arithmetic(operator, number, left, right, at);
                }
            }
            (Add, Type::Pointer(_), index) if index.is_integer() => {
                return self.offset(left, right, 1, at);
            }
            (Add, index, Type::Pointer(_)) if index.is_integer() => {
                return self.offset(right, left, 1, at);
            }
            (Subtract, Type::Pointer(_), index) if index.is_integer() => {
                return self.offset(left, right, -1, at);
            }
            (Subtract, Type::Pointer(a), Type::Pointer(b))
                if self.program.types[a].of == self.program.types[b].of =>
            {
                let stride = self.program.types.stride(self.program.types[a].of).max(1);
                return Expr::new(
                    ExprKind::Difference(Box::new(left), Box::new(right), stride),
                    Type::INT,
                    at,
                );
            }
            _ => {}
        }
        self.bad_operands("this operator cannot combine", &left, &right, at)
    }

    pub(super) fn offset(&mut self, pointer: Expr, index: Expr, sign: i32, at: TokenRange) -> Expr {
        let ty = pointer.ty;
        let element = self.program.types.pointee(ty).map_or(Type::Error, |target| target.of);
        if element != Type::Void && self.complete(element, at) == Type::Error {
            return Expr::error(at);
        }
        let stride = sign * self.program.types.stride(element) as i32;
        Expr::new(
            ExprKind::Offset(Box::new(pointer), Box::new(convert(index, Type::INT)), stride),
            ty,
            at,
        )
    }

    fn logical(&mut self, is_and: bool, left: Expr, right: Expr, at: TokenRange) -> Expr {
        if let (Type::Number(a), Type::Number(b)) = (left.ty, right.ty)
            && a.components.max(b.components) > 1
        {
            let Some(number) = common(a, b) else {
                return self.bad_operands("this operator cannot combine", &left, &right, at);
            };
            let [left, right] = [left, right].map(|side| {
                against_zero(Comparison::NotEqual, convert(side, Type::Number(number)), at)
            });
            return arithmetic(
                if is_and { Operator::And } else { Operator::Or },
                number.truth(),
                left,
                right,
                at,
            );
        }
        let (left, right) = (self.testable(left), self.testable(right));
        match known_truth(&left) {
            _ if left.ty == Type::Error || right.ty == Type::Error => Expr::error(at),
            Some(truth) if truth == is_and => against_zero(Comparison::NotEqual, right, at),
            Some(truth) => constant(Scalar::Int.into(), truth.into(), at),
            None => {
                Expr::new(ExprKind::Logical(is_and, Box::new(left), Box::new(right)), Type::INT, at)
            }
        }
    }

    pub(super) fn conditional(&mut self, operands: &[ast::Expr; 3], at: TokenRange) -> Expr {
        let [condition, then, otherwise] = operands.each_ref().map(|operand| self.value(operand));
        let ty = match self.meeting_type(&then, &otherwise) {
            Some(ty) => ty,
            None if then.ty == otherwise.ty => then.ty,
            None if then.ty == Type::Void || otherwise.ty == Type::Void => Type::Void,
            None => return self.bad_operands("`?:` cannot choose between", &then, &otherwise, at),
        };
        if let Type::Number(mask) = condition.ty
            && mask.components > 1
        {
            return self.choose_components(mask, ty, [condition, then, otherwise], at);
        }
        let (condition, then, otherwise) =
            (self.testable(condition), convert(then, ty), convert(otherwise, ty));
        match known_truth(&condition) {
            _ if condition.ty == Type::Error => condition,
            Some(truth) => Expr { at, ..if truth { then } else { otherwise } },
            None => {
                Expr::new(ExprKind::Conditional(Box::new([condition, then, otherwise])), ty, at)
            }
        }
    }

    /// `?:` with a vector for its condition is `select`.
    fn choose_components(
        &mut self,
        mask: Number,
        ty: Type,
        [condition, then, otherwise]: [Expr; 3],
        at: TokenRange,
    ) -> Expr {
        let vector = match ty {
            // Two scalars of one narrow type are not promoted.
            Type::Number(Number { scalar, components: 1 }) => match then.ty.number() {
                Some(narrow) if then.ty == otherwise.ty && narrow.scalar != Scalar::Bool => {
                    mask.with(narrow.scalar)
                }
                _ => mask.with(scalar),
            },
            Type::Number(vector) => vector,
            _ => return self.wrong_type(&then, "a vector condition chooses between numbers"),
        };
        if !mask.scalar.is_integer() || mask.components != vector.components {
            return self
                .error(condition.at, format!("a `{mask}` cannot choose between `{vector}`s"));
        }
        let ty = Type::Number(vector);
        let arguments = vec![convert(otherwise, ty), convert(then, ty), condition];
        Expr::new(ExprKind::Builtin(Builtin::Relational(Relational::Select), arguments), ty, at)
    }

    /// An expression that is assigned to.
    fn target(&mut self, written: &ast::Expr) -> Expr {
        let target = self.expression(written);
        let repeats = |components: &[u8]| {
            (1..components.len()).any(|i| components[..i].contains(&components[i]))
        };
        let problem = match (&target.kind, target.ty, target.object) {
            (_, Type::Error, _) => return target,
            (_, Type::Number(number), _) if number.scalar == Scalar::Half => {
                return self.half_is_unsupported(target.at);
            }
            (_, Type::Array(_), _) => "a whole array",
            (_, _, None) => "a value that is not a variable or in memory",
            (_, _, Some(object)) if object.space == AddressSpace::Constant => "`constant` memory",
            (_, _, Some(object)) if object.is_const => "something that is `const`",
            (ExprKind::Swizzle(_, components), ..) if repeats(components) => {
                "the same component twice"
            }
            _ => {
                if let Some(id) = Self::root(&target) {
                    self.program.variables[id].is_assigned = true;
                }
                return target;
            }
        };
        self.error(target.at, format!("cannot assign to {problem}"))
    }

    pub(super) fn assign(
        &mut self,
        operator: Option<Operator>,
        target: &ast::Expr,
        value: &ast::Expr,
        at: TokenRange,
    ) -> Expr {
        let (target, value) = (self.target(target), self.value(value));
        if let Some(operator) = operator {
            return self.update(operator, target, value, false, at);
        }
        let (ty, value) = (target.ty, self.coerce(value, target.ty));
        Expr::new(ExprKind::Assign(Box::new(target), Box::new(value)), ty, at)
    }

    pub(super) fn step_by_one(
        &mut self,
        operator: Operator,
        target: &ast::Expr,
        is_postfix: bool,
        at: TokenRange,
    ) -> Expr {
        let target = self.target(target);
        self.update(operator, target, constant(Scalar::Int.into(), 1, at), is_postfix, at)
    }

    fn update(
        &mut self,
        operator: Operator,
        target: Expr,
        operand: Expr,
        yields_old: bool,
        at: TokenRange,
    ) -> Expr {
        let (ty, old) = (target.ty, Expr::new(ExprKind::Old, target.ty, target.at));
        let right = match operand.constant() {
            Some(_) => operand.clone(),
            None => Expr::new(ExprKind::Operand, operand.ty, operand.at),
        };
        let value = self.binary(operator, old, right, at);
        let value = self.coerce(value, ty);
        Expr::new(ExprKind::Update(Box::new(Update { target, operand, value, yields_old })), ty, at)
    }
}
