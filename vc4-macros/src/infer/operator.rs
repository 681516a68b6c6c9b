//! Unary, binary and assignment operators, built in or implemented in a unit.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{BinOp, UnOp};

use super::call::gives_access;
use super::expr::unwrapped;
use super::lookup::Trait;
use super::{Inference, coerce, unify, unknown_type};
use crate::error::{Result, refuse};
use crate::tree::{Comparison, Constant, Expr, ExprKind, Operator, Pat, PatKind, Stmt};
use crate::types::{Head, Int, Ty, UnknownKind};

impl<'a> Inference<'_, 'a> {
    pub(super) fn unary(&mut self, unary: &'a syn::ExprUnary, hint: Option<&Ty>) -> Result<Expr> {
        let span = unary.op.span();
        if let UnOp::Deref(_) = unary.op {
            let operand = self.expr(&unary.expr, None)?;
            return match operand.ty.head() {
                Head::Ref { .. } => Ok(operand.dereferenced()),
                Head::Unknown(UnknownKind::Any) => unknown_type(operand.span),
                _ => refuse(span, format!("`{}` is not a reference; remove the `*`", operand.ty)),
            };
        }
        let operand = self.expr(&unary.expr, hint)?;
        let is_negation = matches!(unary.op, UnOp::Neg(_));
        if is_user_defined(&operand.ty) {
            return self.call_operator(
                if is_negation { ("Neg", "neg") } else { ("Not", "not") },
                vec![operand],
                span,
            );
        }
        let operand = operand.peeled();
        let ty = operand.ty.clone();
        let kind = match operand.kind {
            ExprKind::Float(single, double) if is_negation => ExprKind::Float(-single, -double),
            ExprKind::Constant(Constant::Int(value)) if is_negation => {
                ExprKind::Constant(Constant::Int(-value))
            }
            _ if is_negation => ExprKind::Negate(operand.into()),
            _ => ExprKind::Not(operand.into()),
        };
        Ok(Expr::new(kind, ty, span))
    }

    pub(super) fn binary(&mut self, binary: &'a syn::ExprBinary) -> Result<Expr> {
        if let BinOp::And(_) | BinOp::Or(_) = binary.op {
            return self.logical(binary);
        }
        let left = self.expr(&binary.left, None)?;
        let is_shift =
            matches!(operator(&binary.op), Some((Operator::ShiftLeft | Operator::ShiftRight, ..)));
        let count = (is_shift && !is_user_defined(&left.ty))
            .then(|| self.pass_as(&binary.right, &Int::U32.into()));
        let right = count.flatten().map_or_else(|| self.expr(&binary.right, None), Ok)?;
        self.combine(&binary.op, left, right)
    }

    fn logical(&mut self, binary: &'a syn::ExprBinary) -> Result<Expr> {
        let ty = Ty::from(Head::Bool);
        let left = self.check(&binary.left, &ty)?.into();
        let right = self.check(&binary.right, &ty)?.into();
        let kind = match binary.op {
            BinOp::And(_) => ExprKind::And(left, right),
            _ => ExprKind::Or(left, right),
        };
        Ok(Expr::new(kind, ty, binary.op.span()))
    }

    fn combine(&mut self, op: &BinOp, left: Expr, right: Expr) -> Result<Expr> {
        let span = op.span();
        if let Some(comparison) = comparison(op) {
            return self.compare(comparison, left, right, span);
        }
        let Some((operator, of, name, assigns)) = operator(op) else {
            return refuse(span, "kernels do not support this operator");
        };
        if is_user_defined(&left.ty) || is_user_defined(&right.ty) {
            return if assigns {
                let name = format!("{name}_assign");
                self.call_operator((of, &name), vec![left.borrowed(true), right], span)
            } else {
                self.call_operator((of, name), vec![left, right], span)
            };
        }
        let (left, right) = (left.peeled(), right.peeled());
        if !matches!(operator, Operator::ShiftLeft | Operator::ShiftRight) {
            unify(&right.ty, &left.ty, span)?;
        } else if self.is_parameter(&left.ty) {
            self.converted.push((right.ty.clone(), right.span));
        }
        // Rust evaluates the place first if its type is generic, and else the value.
        if assigns
            && self.may_be_parameter(&left.ty)
            && !self.is_fixed_place(&left)
            && !(self.is_pure(&left, true) && self.is_pure(&right, true))
        {
            let message = "in generic code for the GPU one side of this must not change the other; \
                put the index in a variable with a plain `let` first";
            return refuse(span, message);
        }
        let (ty, left, right) = (left.ty.clone(), left.into(), right.into());
        Ok(if assigns {
            Expr::new(ExprKind::Assign(Some(operator), left, right), Ty::unit(), span)
        } else {
            Expr::new(ExprKind::Binary(operator, left, right), ty, span)
        })
    }

    /// Whether it names the same storage whenever it is evaluated.
    fn is_fixed_place(&self, place: &Expr) -> bool {
        match &place.kind {
            ExprKind::Local(_) => true,
            ExprKind::Field(base, _) | ExprKind::Deref(base) => self.is_fixed_place(base),
            ExprKind::Index(base, index) => self.is_fixed_place(base) && self.is_pure(index, false),
            _ => false,
        }
    }

    /// Whether it surely changes nothing. Without `may_vary`, nor does it read what can change.
    fn is_pure(&self, expr: &Expr, may_vary: bool) -> bool {
        use ExprKind::*;
        let pure = |part: &Expr| self.is_pure(part, may_vary);
        match &expr.kind {
            Constant(_) | Float(..) | Zero => true,
            Local(_) if may_vary => true,
            Local(local) => {
                let mut variables = self.variables.iter();
                !gives_access(&expr.ty) && !variables.any(|v| v.local == Some(*local) && v.mutable)
            }
            Field(a, _) | Deref(a) | Borrow(a) | Unsize(a) | Negate(a) | Not(a) | Cast(a) => {
                pure(a)
            }
            Index(a, b) | Binary(_, a, b) | Compare(_, a, b) | And(a, b) | Or(a, b) => {
                pure(a) && pure(b)
            }
            If(a, b, c) => pure(a) && pure(b) && c.as_deref().is_none_or(pure),
            Block(stmts, Some(tail)) => stmts.is_empty() && pure(tail),
            Call(_, args) | Builtin(_, args) => {
                args.iter().all(|arg| pure(arg) && !gives_access(&arg.ty))
            }
            _ => false,
        }
    }

    fn compare(&mut self, how: Comparison, left: Expr, right: Expr, span: Span) -> Result<Expr> {
        let (mut left, mut right) = (left.peeled(), right.peeled());
        if left.ty.head() == Head::Slice || right.ty.head() == Head::Slice {
            let advice = "write `a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)`";
            return refuse(span, format!("kernels cannot compare slices; {advice}"));
        }
        unify(&right.ty, &left.ty, span)?;
        let is_equality = matches!(how, Comparison::Equal | Comparison::NotEqual);
        let of = Trait::standard("PartialEq");
        let mut defines = |name| !self.functions_of(&left.ty, name, of.as_ref()).is_empty();
        if is_equality && is_user_defined(&left.ty) && defines("eq") {
            let name = if how == Comparison::NotEqual && defines("ne") { "ne" } else { "eq" };
            (left, right) = (left.borrowed(false), right.borrowed(false));
            let result = self.call_operator(("PartialEq", name), vec![left, right], span)?;
            let is_inverse = how == Comparison::NotEqual && name == "eq";
            if is_inverse
                && let ExprKind::Call(eq, _) = &result.kind
                && let Some(owner) = self.program.items.functions[eq.function].owner
            {
                self.program.refuse_macro_members(owner)?;
            }
            return Ok(if is_inverse {
                result.wrap(ExprKind::Not, Head::Bool.into())
            } else {
                result
            });
        }
        let name = if is_equality { "PartialEq" } else { "PartialOrd" };
        self.derived.push((left.ty.clone(), name, span));
        Ok(Expr::new(ExprKind::Compare(how, left.into(), right.into()), Head::Bool, span))
    }

    pub(super) fn assign(&mut self, assign: &'a syn::ExprAssign) -> Result<Expr> {
        let span = assign.eq_token.span;
        if let syn::Expr::Tuple(_) | syn::Expr::Array(_) | syn::Expr::Infer(_) = &*assign.left {
            let value = self.expr(&assign.right, None)?;
            let mut assignments = Vec::new();
            let pat = self.assignees(&assign.left, &value.ty, &mut assignments)?;
            assignments.insert(0, Stmt::Let { pat, value: Some(value), otherwise: None });
            return Ok(Expr::new(ExprKind::Block(assignments, None), Ty::unit(), span));
        }
        let place = self.assignee(&assign.left)?;
        let value = self.check(&assign.right, &place.ty)?;
        Ok(Expr::new(ExprKind::Assign(None, place.into(), value.into()), Ty::unit(), span))
    }

    fn assignee(&mut self, target: &'a syn::Expr) -> Result<Expr> {
        let place = self.expr(target, None)?;
        if !place.is_place() {
            let advice = "assign to a variable, field or element, or to a tuple or array of them";
            return refuse(place.span, format!("kernels cannot assign to this; {advice}"));
        }
        Ok(place)
    }

    /// Turns the left of `(a, b) = value` into a pattern of temporaries, and assignments from those.
    fn assignees(&mut self, target: &'a syn::Expr, ty: &Ty, out: &mut Vec<Stmt>) -> Result<Pat> {
        let span = target.span();
        let (parts, whole) = match unwrapped(target) {
            syn::Expr::Infer(_) => return Ok(Pat { kind: PatKind::Wild, ty: ty.clone(), span }),
            syn::Expr::Tuple(tuple) => {
                let types: Vec<_> = tuple.elems.iter().map(|_| Ty::unknown()).collect();
                (&tuple.elems, Ty::new(Head::Tuple, types))
            }
            syn::Expr::Array(array) => (&array.elems, Ty::array(Ty::unknown(), array.elems.len())),
            _ => {
                let (pat, temporary) = self.temporary(ty, span);
                let place = self.assignee(target)?;
                let value = coerce(temporary, &place.ty)?;
                let kind = ExprKind::Assign(None, place.into(), value.into());
                out.push(Stmt::Expr(Expr::new(kind, Ty::unit(), span)));
                return Ok(pat);
            }
        };
        if let Some(rest) = parts.iter().find(|part| matches!(part, syn::Expr::Range(_))) {
            return refuse(rest.span(), "kernels cannot assign to `..`; write `_` for each part");
        }
        unify(ty, &whole, span)?;
        let mut pats = Vec::new();
        for (position, part) in parts.iter().enumerate() {
            let ty =
                if whole.head() == Head::Array { whole.inner() } else { &whole.args()[position] };
            pats.push((position, self.assignees(part, ty, out)?));
        }
        Ok(Pat { kind: PatKind::Parts(pats), ty: whole, span })
    }

    /// A variable with no name: the pattern that binds it, and its use.
    pub(super) fn temporary(&mut self, ty: &Ty, span: Span) -> (Pat, Expr) {
        let local = self.fresh_id();
        let kind = PatKind::Bind { local, mutable: false, by_ref: false, inner: None };
        (Pat { kind, ty: ty.clone(), span }, Expr::new(ExprKind::Local(local), ty.clone(), span))
    }
}

fn is_user_defined(ty: &Ty) -> bool {
    ty.peeled().is_declared()
}

fn comparison(op: &BinOp) -> Option<Comparison> {
    Some(match op {
        BinOp::Eq(_) => Comparison::Equal,
        BinOp::Ne(_) => Comparison::NotEqual,
        BinOp::Lt(_) => Comparison::Less,
        BinOp::Le(_) => Comparison::LessEqual,
        BinOp::Gt(_) => Comparison::Greater,
        BinOp::Ge(_) => Comparison::GreaterEqual,
        _ => return None,
    })
}

/// The operator, its trait, that trait's method, and whether it also assigns.
fn operator(op: &BinOp) -> Option<(Operator, &'static str, &'static str, bool)> {
    macro_rules! table {
        ($($plain:ident $assigning:ident => $operator:ident $name:literal,)*) => {
            match op {
                $(BinOp::$plain(_) => Some((Operator::$operator, stringify!($plain), $name, false)),)*
                $(BinOp::$assigning(_) => Some((Operator::$operator, stringify!($assigning), $name, true)),)*
                _ => None,
            }
        };
    }
    table! {
        Add AddAssign => Add "add",
        Sub SubAssign => Subtract "sub",
        Mul MulAssign => Multiply "mul",
        Div DivAssign => Divide "div",
        Rem RemAssign => Remainder "rem",
        BitAnd BitAndAssign => And "bitand",
        BitOr BitOrAssign => Or "bitor",
        BitXor BitXorAssign => Xor "bitxor",
        Shl ShlAssign => ShiftLeft "shl",
        Shr ShrAssign => ShiftRight "shr",
    }
}
