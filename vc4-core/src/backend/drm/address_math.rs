//! Launch expressions about addresses: their signs, factors, bounds and overlaps.

use crate::analysis::polynomial;
use crate::backend::calculate::Calculate;
use crate::binary::{Expr, ExprNode, Expressions, Scalar, ScalarOp, Sweep};

pub(super) trait AddressMath: Calculate {
    /// An operation whose second operand is a constant of the first one's type.
    fn with(&mut self, op: ScalarOp, a: Expr, constant: i64) -> Expr {
        let e = self.graph();
        let ty = e.ty(a);
        let b = e.intern(ExprNode::Constant { ty, bits: constant as u64 & ty.mask() });
        e.binary(op, a, b)
    }

    fn plus(&mut self, a: Expr, constant: i32) -> Expr {
        let b = self.graph().int(constant);
        polynomial::add(self.graph(), a, b)
    }

    fn negated(&mut self, a: Expr) -> Expr {
        let zero = self.graph().int(0);
        polynomial::sub(self.graph(), zero, a)
    }

    fn choose(&mut self, condition: Expr, a: Expr, b: Expr) -> Expr {
        let e = self.graph();
        if a == b { a } else { e.op(ScalarOp::Select, e.ty(a), &[condition, a, b]) }
    }

    fn all(&mut self, conditions: impl IntoIterator<Item = Expr>) -> Expr {
        let e = self.graph();
        let start = e.bool(true);
        conditions.into_iter().fold(start, |all, next| e.binary(ScalarOp::And, all, next))
    }

    fn either(&mut self, a: Expr, b: Expr) -> Expr {
        let e = self.graph();
        let known = [a, b].into_iter().find(|&each| e.constant(each) == Some(1));
        known.unwrap_or_else(|| e.binary(ScalarOp::Or, a, b))
    }

    /// An `i32` as an `i64`, in which a sum or product of two cannot wrap.
    fn wide(&mut self, a: Expr) -> Expr {
        self.graph().op(ScalarOp::SignExtend, Scalar::I64, &[a])
    }

    fn narrow(&mut self, a: Expr) -> Expr {
        self.graph().op(ScalarOp::Truncate, Scalar::I32, &[a])
    }

    fn within(&mut self, sweep: Sweep, low: Expr, high: Expr) -> Expr {
        self.graph().intern(ExprNode::Within { sweep, low, high })
    }

    /// `a / divisor`, if every term of the polynomial has that factor.
    fn exact_quotient(&mut self, a: Expr, divisor: i32) -> Option<Expr> {
        let e = self.graph();
        match e[a].clone() {
            _ if divisor == 1 => Some(a),
            _ if divisor == -1 => Some(e.negated(a)),
            ExprNode::Constant { bits, .. } => {
                (bits as i32 % divisor == 0).then(|| e.int(bits as i32 / divisor))
            }
            ExprNode::Op { op: ScalarOp::Mul, args, .. } => {
                let factor = e.exact_quotient(args[1], divisor)?;
                Some(polynomial::mul(e, args[0], factor))
            }
            ExprNode::Op { op: ScalarOp::Add, args, .. } => {
                let parts =
                    (e.exact_quotient(args[0], divisor)?, e.exact_quotient(args[1], divisor)?);
                Some(polynomial::add(e, parts.0, parts.1))
            }
            _ => None,
        }
    }

    /// Whether `a` is a multiple of a power of two.
    fn is_multiple(&mut self, a: Expr, of: u32) -> Expr {
        if self.exact_quotient(a, of as i32).is_some() {
            return self.graph().bool(true);
        }
        let rest = self.with(ScalarOp::And, a, i64::from(of) - 1);
        self.with(ScalarOp::Eq, rest, 0)
    }

    /// Whether no two of the places `sum(pitch * k)`, each `bytes` long, overlap. Each level is a
    /// pitch and how many values its `k` takes. It errs toward false.
    fn never_overlap(&mut self, levels: &[(Expr, Expr)], bytes: u32) -> Expr {
        use ScalarOp::*;
        let e = self.graph();
        let mut magnitude = |&(pitch, count): &(Expr, Expr)| {
            let (pitch, count) = (e.wide(pitch), e.wide(count));
            let opposite = e.with(Mul, pitch, -1);
            (e.binary(SMax, pitch, opposite), e.with(Sub, count, 1))
        };
        let levels: Vec<_> = levels.iter().map(&mut magnitude).collect();
        let mut apart = Vec::new();
        for (index, &(pitch, last)) in levels.iter().enumerate() {
            let mut room = e.with(Sub, pitch, bytes.into());
            for (_, &(inner, steps)) in levels.iter().enumerate().filter(|(k, _)| *k != index) {
                let (is_inside, reach) = (e.binary(SLe, inner, pitch), e.binary(Mul, inner, steps));
                let left = e.binary(Sub, room, reach);
                room = e.choose(is_inside, left, room);
            }
            let (is_short, is_single) = (e.with(SLt, room, 0), e.with(Eq, last, 0));
            let fits = e.not(is_short);
            apart.push(e.either(fits, is_single));
        }
        e.all(apart)
    }
}

impl AddressMath for Expressions {}

/// `b - a`, if it is a constant.
pub(super) fn constant_distance(e: &Expressions, a: Expr, b: Expr) -> Option<i32> {
    let (a, b) = (polynomial::split_constant(e, a), polynomial::split_constant(e, b));
    (a.0 == b.0).then(|| b.1.wrapping_sub(a.1))
}
