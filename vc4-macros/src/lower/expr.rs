//! The dispatch on expressions, as values and as places.

use std::rc::Rc;

use vc4_core::builtins::Folding;
use vc4_core::ir::{ScalarOp, Value};

use super::layout::{self, leaf_count};
use super::place::RustPlace;
use super::{Flow, Leaf, Lowerer, val};
use crate::limits::PARTS_PER_STEP;
use crate::tree::{Comparison, Expr, ExprKind, Operator};
use crate::types::{Head, Ty};

impl Lowerer<'_, '_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Flow {
        self.at(expr.span);
        self.spend_on_type(&expr.ty)?;
        if expr.ty.head() == Head::F64 {
            return self
                .refuse("this is an `f64`, which only constants can compute with; use `f32`");
        }
        let value = self.nested(|this| this.value(expr))?;
        self.spend(value.len() / PARTS_PER_STEP)?;
        Ok(value)
    }

    pub(super) fn scalar_expr(&mut self, expr: &Expr) -> Flow<Value> {
        let value = self.expr(expr)?;
        self.scalar(&value)
    }

    fn value(&mut self, expr: &Expr) -> Flow {
        let ty = &expr.ty;
        match &expr.kind {
            ExprKind::Constant(constant) => self.constant_value(constant, ty),
            ExprKind::Float(single, _) => Ok(val([self.b.float(*single)])),
            ExprKind::Zero => self.zero(ty),
            ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..) | ExprKind::Deref(_) => {
                let place = self.place(expr, false)?;
                self.at(expr.span);
                self.load(&place, ty)
            }
            ExprKind::Borrow(inner) => {
                Ok(self.place(inner, ty.head() == Head::Ref { mutable: true })?.borrow())
            }
            ExprKind::TrySubslice(base, bounds) => self.try_subslice(base, bounds),
            ExprKind::Aggregate(parts, rest) => self.aggregate(parts, rest.as_deref(), ty),
            ExprKind::Repeat(element) => {
                let count = self.leaves(ty)?.len();
                Ok(self.expr(element)?.into_iter().cycle().take(count).collect())
            }
            ExprKind::Negate(_) | ExprKind::Not(_) | ExprKind::Cast(_) => self.unary(expr),
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.scalar_expr(left)?, self.scalar_expr(right)?);
                self.at(expr.span);
                Ok(val([self.binary(*op, ty, a, b)?]))
            }
            ExprKind::Compare(how, left, right) => {
                let (a, b) = (self.expr(left)?, self.expr(right)?);
                self.at(expr.span);
                Ok(val([self.compare_values(*how, &left.ty, &a, &b)?]))
            }
            ExprKind::And(left, right) => self.short_circuit(ScalarOp::And, left, right),
            ExprKind::Or(left, right) => self.short_circuit(ScalarOp::Or, left, right),
            ExprKind::Assign(op, target, value) => self.assign(*op, target, value, expr),
            ExprKind::Closure(closure) => {
                self.spend(self.frame.locals.len() / PARTS_PER_STEP)?;
                Ok(vec![Leaf::Closure(Rc::new((closure.clone(), self.frame.clone())))])
            }
            ExprKind::Call(..) | ExprKind::CallClosure(..) | ExprKind::Builtin(..) => {
                self.call(expr)
            }
            _ => self.control(expr),
        }
    }

    /// The storage that `expr` names, or else a temporary that holds its value.
    pub(super) fn place(&mut self, expr: &Expr, mutable: bool) -> Flow<RustPlace> {
        match &expr.kind {
            ExprKind::Local(local) => self
                .frame
                .locals
                .get(*local)
                .cloned()
                .flatten()
                .map_or_else(|| self.ill_typed(), Ok),
            ExprKind::Deref(reference) => {
                let reference = self.expr(reference)?;
                self.dereference(&reference)
            }
            ExprKind::Field(base, position) => {
                let whole = self.place(base, mutable)?;
                self.part(&whole, &base.ty, *position)
            }
            ExprKind::Index(base, index) => {
                let (whole, index) = (self.place(base, mutable)?, self.scalar_expr(index)?);
                self.at(expr.span);
                self.checked_element(&whole, &base.ty, index)
            }
            ExprKind::Subslice(base, bounds) => self.subslice(base, bounds, mutable, expr),
            ExprKind::Unsize(array) => {
                let place = self.place(array, mutable)?;
                Ok(RustPlace::Slice {
                    pointer: self.address(&place),
                    length: self.length(&place, &array.ty),
                })
            }
            ExprKind::Constant(constant) if !mutable => {
                self.at(expr.span);
                self.constant_place(constant, &expr.ty)
            }
            _ => {
                let value = self.expr(expr)?;
                self.allocate(&expr.ty, value, mutable)
            }
        }
    }

    fn aggregate(&mut self, parts: &[(usize, Expr)], rest: Option<&Expr>, ty: &Ty) -> Flow {
        let given = parts.iter().map(|(_, part)| self.expr(part)).collect::<Result<Vec<_>, _>>()?;
        let mut whole = match rest {
            Some(rest) => self.expr(rest)?,
            None => self.zero(ty)?,
        };
        for ((position, _), value) in parts.iter().zip(given) {
            self.spend(ty.fields().len() / PARTS_PER_STEP)?;
            let start = layout::part(ty, *position).map_or(usize::MAX, |part| part.first_leaf);
            for (slot, leaf) in whole.iter_mut().skip(start).zip(value) {
                *slot = leaf;
            }
        }
        Ok(whole)
    }

    fn unary(&mut self, expr: &Expr) -> Flow {
        let (ExprKind::Negate(operand) | ExprKind::Not(operand) | ExprKind::Cast(operand)) =
            &expr.kind
        else {
            return self.ill_typed();
        };
        let value = self.scalar_expr(operand)?;
        self.at(expr.span);
        Ok(val([match (&expr.kind, expr.ty.head()) {
            (ExprKind::Cast(_), _) => self.cast(value, &operand.ty, &expr.ty)?,
            (ExprKind::Negate(_), Head::F32) => self.b.op(ScalarOp::FNeg, &[value]),
            (ExprKind::Negate(_), Head::Int(int)) => {
                self.check_size(int, |this| this.b.fold_with(ScalarOp::Ne, value, int.min()));
                int.ty().negate(&mut self.b, value)
            }
            (ExprKind::Not(_), Head::Bool) => self.b.not(value),
            (ExprKind::Not(_), Head::Int(int)) => self.complement(int, value),
            _ => return self.ill_typed(),
        }]))
    }

    fn short_circuit(&mut self, op: ScalarOp, left: &Expr, right: &Expr) -> Flow {
        let first = self.scalar_expr(left)?;
        if is_plain(right, 8) {
            let second = self.scalar_expr(right)?;
            return Ok(val([self.b.fold(op, first, second)]));
        }
        let settled = val([self.b.bool(op == ScalarOp::Or)]);
        match op {
            ScalarOp::Or => self.choose(first, |_| Ok(settled), |this| this.expr(right)),
            _ => self.choose(first, |this| this.expr(right), |_| Ok(settled)),
        }
    }

    fn assign(&mut self, op: Option<Operator>, target: &Expr, value: &Expr, whole: &Expr) -> Flow {
        // For plain values Rust evaluates the right side first.
        let mut value = self.expr(value)?;
        let place = self.place(target, true)?;
        self.at(whole.span);
        if let Some(op) = op {
            let old = self.load_scalar(&place, &target.ty)?;
            value = val([self.binary(op, &target.ty, old, self.scalar(&value)?)?]);
        }
        self.store(&place, &target.ty, value)?;
        Ok(Vec::new())
    }

    pub(super) fn compare_values(
        &mut self,
        how: Comparison,
        ty: &Ty,
        a: &[Leaf],
        b: &[Leaf],
    ) -> Flow<Value> {
        if ty.is_scalar() {
            return Ok(self.compare(how, ty, self.scalar(a)?, self.scalar(b)?));
        }
        match how {
            Comparison::Equal => self.equal(ty, a, b),
            Comparison::NotEqual => self.equal(ty, a, b).map(|equal| self.b.not(equal)),
            _ => self.lexicographic(how, ty, a, b),
        }
    }

    fn equal(&mut self, ty: &Ty, a: &[Leaf], b: &[Leaf]) -> Flow<Value> {
        if ty.is_ref() && !layout::is_slice_like(ty.inner()) {
            let a = self.load(&self.dereference(a)?, ty.inner())?;
            let b = self.load(&self.dereference(b)?, ty.inner())?;
            return self.compare_values(Comparison::Equal, ty.inner(), &a, &b);
        }
        if ty.head() == Head::Option {
            let (is_some, other) = (self.scalar(&a[..1])?, self.scalar(&b[..1])?);
            let (both, either) = (self.b.and(is_some, other), self.b.or(is_some, other));
            let equal = self.choose(
                both,
                |this| {
                    Ok(val([this.compare_values(
                        Comparison::Equal,
                        ty.inner(),
                        &a[1..],
                        &b[1..],
                    )?]))
                },
                |this| Ok(val([this.b.not(either)])),
            )?;
            return self.scalar(&equal);
        }
        if let Head::Tagged(_) = ty.head()
            && ty.holds_reference()
        {
            return self.equal_variants(ty, a, b);
        }
        if !ty.is_declared() && !matches!(ty.head(), Head::Array | Head::Tuple | Head::Range { .. })
        {
            return self.refuse(format!("kernels cannot compare `{ty}`; compare its elements"));
        }
        let mut all = self.b.bool(true);
        for part in (0..).map_while(|position| layout::part(ty, position)) {
            self.spend_on_type(ty)?;
            let range = part.first_leaf..part.first_leaf + leaf_count(&part.ty);
            let equal =
                self.compare_values(Comparison::Equal, &part.ty, &a[range.clone()], &b[range])?;
            all = self.b.fold(ScalarOp::And, all, equal);
        }
        Ok(all)
    }

    /// Looks only at the variant that both have, since the references in the others lead nowhere.
    fn equal_variants(&mut self, ty: &Ty, a: &[Leaf], b: &[Leaf]) -> Flow<Value> {
        let tag = self.scalar(&a[..1])?;
        let mut all = self.b.fold(ScalarOp::Eq, tag, self.scalar(&b[..1])?);
        for (position, part) in (1..).map_while(|at| layout::part(ty, at)).enumerate() {
            let range = part.first_leaf..part.first_leaf + leaf_count(&part.ty);
            let is_this = self.b.fold_with(ScalarOp::Eq, tag, position as i128);
            let is_shared = self.b.and(all, is_this);
            let compare =
                |this: &mut Self| Ok(val([this.equal(&part.ty, &a[range.clone()], &b[range])?]));
            let equal = self.choose(is_shared, compare, |_| Ok(val([all])))?;
            all = self.scalar(&equal)?;
        }
        Ok(all)
    }
}

/// Whether it is cheap, reads no memory and cannot fail, so that it needs no branch around it.
fn is_plain(expr: &Expr, depth: usize) -> bool {
    let plain = |inner: &Expr| depth > 0 && is_plain(inner, depth - 1);
    match &expr.kind {
        ExprKind::Constant(_) | ExprKind::Float(..) | ExprKind::Local(_) => true,
        ExprKind::Binary(Operator::Divide | Operator::Remainder, ..) => false,
        ExprKind::Negate(inner) | ExprKind::Not(inner) | ExprKind::Field(inner, _) => plain(inner),
        ExprKind::Cast(inner) => plain(inner),
        ExprKind::Compare(_, a, _) if !a.ty.is_scalar() => false,
        ExprKind::Binary(_, a, b)
        | ExprKind::Compare(_, a, b)
        | ExprKind::And(a, b)
        | ExprKind::Or(a, b) => plain(a) && plain(b),
        _ => false,
    }
}
