//! Arithmetic on `i32` launch expressions that gives equal sums and products one node.
//!
//! `(n + 1) * 4 - 4` and `n << 2` both become `n * 4`, so coefficients can be compared with `==`.
//! A constant addend comes outermost. Expressions past a small size are left as they are.

use super::{Expressions, Term};
use crate::interface::{Expr, ExprNode, Scalar, ScalarOp};

/// How many operations one expression is taken apart into.
const MAX_STEPS: u32 = 24;
const MAX_TERMS: usize = 12;

pub fn add(expressions: &Expressions, a: impl Term, b: impl Term) -> Expr {
    combine(expressions, ScalarOp::Add, a.expr(expressions), b.expr(expressions))
}

pub fn sub(expressions: &Expressions, a: impl Term, b: impl Term) -> Expr {
    combine(expressions, ScalarOp::Sub, a.expr(expressions), b.expr(expressions))
}

pub fn mul(expressions: &Expressions, a: impl Term, b: impl Term) -> Expr {
    combine(expressions, ScalarOp::Mul, a.expr(expressions), b.expr(expressions))
}

/// The same value in the form that the functions here give.
pub fn normal(expressions: &Expressions, expr: Expr) -> Expr {
    match expand(expressions, expr, &mut { MAX_STEPS }) {
        Some(terms) if matches!(expressions[expr], ExprNode::Op { .. }) => {
            build(expressions, terms)
        }
        _ => expr,
    }
}

/// Parts an expression into what is left, if anything, and its constant addend.
pub fn split_constant(expressions: &Expressions, expr: Expr) -> (Option<Expr>, i32) {
    match &expressions[expr] {
        ExprNode::Constant { bits, .. } => (None, *bits as i32),
        ExprNode::Op { op: ScalarOp::Add, args, .. } => match expressions.constant(args[1]) {
            Some(bits) => (Some(args[0]), bits as i32),
            None => (Some(expr), 0),
        },
        _ => (Some(expr), 0),
    }
}

/// `b - a`, if it is a constant.
pub fn constant_distance(e: &Expressions, a: Expr, b: Expr) -> Option<i32> {
    let (a, b) = (split_constant(e, a), split_constant(e, b));
    (a.0 == b.0).then(|| b.1.wrapping_sub(a.1))
}

/// `a / divisor`, if every term has that factor.
pub fn exact_quotient(e: &Expressions, a: Expr, divisor: i32) -> Option<Expr> {
    match &e[a] {
        _ if divisor == 1 => Some(a),
        _ if divisor == -1 => Some(sub(e, 0, a)),
        &ExprNode::Constant { bits, .. } => {
            (bits as i32 % divisor == 0).then(|| e.int(bits as i32 / divisor))
        }
        ExprNode::Op { op: ScalarOp::Mul, args, .. } => {
            Some(mul(e, args[0], exact_quotient(e, args[1], divisor)?))
        }
        ExprNode::Op { op: ScalarOp::Add, args, .. } => {
            Some(add(e, exact_quotient(e, args[0], divisor)?, exact_quotient(e, args[1], divisor)?))
        }
        _ => None,
    }
}

/// `multiple / divisor`, if it is plain from their forms that there is no remainder.
pub fn cofactor(e: &Expressions, multiple: Expr, divisor: Expr) -> Option<Expr> {
    match (&e[multiple], e.known(divisor)) {
        _ if multiple == divisor => Some(e.int(1)),
        (_, Some(divisor @ 1..)) => exact_quotient(e, multiple, divisor),
        (ExprNode::Op { op: ScalarOp::Mul, args, .. }, _) => {
            args.iter().copied().find(|&factor| mul(e, factor, divisor) == multiple)
        }
        _ => None,
    }
}

/// Whether `a` is a multiple of a power of two.
pub fn is_multiple(e: &Expressions, a: Expr, of: u32) -> Expr {
    match exact_quotient(e, a, of as i32) {
        Some(_) => e.bool(true),
        None => e.calc(ScalarOp::Eq, e.calc(ScalarOp::And, a, of - 1), 0),
    }
}

/// Sorted factors, and their coefficient.
type Monomial = (Vec<Expr>, i32);

fn combine(expressions: &Expressions, op: ScalarOp, a: Expr, b: Expr) -> Expr {
    let neutral = Some(u64::from(op == ScalarOp::Mul));
    let (x, y) = (expressions.constant(a), expressions.constant(b));
    let trivial = x.is_some() && y.is_some() || y == neutral || x == neutral && op != ScalarOp::Sub;
    match if trivial { None } else { apply(expressions, op, a, b, &mut { MAX_STEPS }) } {
        Some(terms) => build(expressions, terms),
        None => expressions.calc(op, a, b),
    }
}

fn expand(expressions: &Expressions, expr: Expr, steps: &mut u32) -> Option<Vec<Monomial>> {
    use ScalarOp::*;
    match &expressions[expr] {
        ExprNode::Constant { bits, .. } => Some(vec![(Vec::new(), *bits as i32)]),
        ExprNode::Op { op: op @ (Add | Sub | Mul), args, .. } => {
            apply(expressions, *op, args[0], args[1], steps)
        }
        ExprNode::Op { op: Shl, args, .. } if expressions.constant(args[1]).is_some() => {
            apply(expressions, Shl, args[0], args[1], steps)
        }
        _ => Some(vec![(vec![expr], 1)]),
    }
}

fn apply(
    expressions: &Expressions,
    op: ScalarOp,
    a: Expr,
    b: Expr,
    steps: &mut u32,
) -> Option<Vec<Monomial>> {
    *steps = steps.checked_sub(1)?;
    let (mut terms, other) = (expand(expressions, a, steps)?, expand(expressions, b, steps)?);
    match op {
        ScalarOp::Add => terms.extend(other),
        ScalarOp::Sub => terms.extend(other.into_iter().map(|(x, k)| (x, k.wrapping_neg()))),
        ScalarOp::Shl => terms.iter_mut().for_each(|(_, k)| *k = k.wrapping_shl(other[0].1 as u32)),
        _ => {
            let mut products = Vec::new();
            for ((x, j), (y, k)) in terms.iter().flat_map(|x| other.iter().map(move |y| (x, y))) {
                let mut factors = [&x[..], &y[..]].concat();
                factors.sort();
                products.push((factors, j.wrapping_mul(*k)));
            }
            terms = products;
        }
    }
    (terms.len() <= MAX_TERMS).then_some(terms)
}

fn build(expressions: &Expressions, mut terms: Vec<Monomial>) -> Expr {
    terms.sort_by(|a, b| b.0.cmp(&a.0));
    let mut sum = None;
    for like in terms.chunk_by(|a, b| a.0 == b.0) {
        let coefficient = like.iter().fold(0i32, |sum, term| sum.wrapping_add(term.1));
        if coefficient == 0 {
            continue;
        }
        let factors = like[0].0.iter().copied().chain([expressions.int(coefficient)]);
        let term = factors.reduce(|a, b| expressions.op(ScalarOp::Mul, Scalar::I32, &[a, b]));
        sum = sum.into_iter().chain(term).reduce(|a, b| expressions.calc(ScalarOp::Add, a, b));
    }
    sum.unwrap_or_else(|| expressions.int(0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Input;

    #[test]
    fn equal_polynomials_are_one_node() {
        let graph = &Expressions::default();
        let [one, two, four] = [1, 2, 4].map(|value| graph.int(value));
        let n = graph.input(Input::Dimensions);
        let next = add(graph, n, one);
        let scaled = mul(graph, next, four);
        let shifted = graph.calc(ScalarOp::Shl, n, two);
        assert_eq!(sub(graph, scaled, four), normal(graph, shifted));
        assert_eq!(sub(graph, scaled, shifted), four);
    }
}
