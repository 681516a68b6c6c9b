//! Builds launch expressions: the arithmetic that the CPU does, once for a launch.
//!
//! A kernel has one arena of them. It only grows, and every copy of the kernel's function shares
//! it, so an [`Expr`] means the same in all of them, and an analysis can add to it while it reads
//! the code. The binary gets only what its plans use.

pub mod polynomial;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::interface::ScalarOp::{self, *};
use crate::interface::{Axis, Expr, ExprNode, ExprTable, Input, Scalar, Sweep};

/// A handle on an arena. A node follows its operands, and equal nodes are one node.
#[derive(Clone, Default)]
pub struct Expressions(Arc<Arena>);

#[derive(Default)]
struct Arena {
    nodes: boxcar::Vec<ExprNode>,
    interned: Mutex<FxHashMap<ExprNode, Expr>>,
}

/// A launch expression, or what can become one.
pub trait Term: Copy {
    /// A number takes the type `ty`.
    fn expr_of(self, e: &Expressions, ty: Scalar) -> Expr;

    fn expr(self, e: &Expressions) -> Expr {
        self.expr_of(e, Scalar::I32)
    }
}

impl Term for Expr {
    fn expr_of(self, _: &Expressions, _: Scalar) -> Expr {
        self
    }
}

impl Term for Input {
    fn expr_of(self, e: &Expressions, _: Scalar) -> Expr {
        e.input(self)
    }
}

impl Term for f32 {
    fn expr_of(self, e: &Expressions, _: Scalar) -> Expr {
        e.intern(ExprNode::Constant { ty: Scalar::F32, bits: self.to_bits().into() })
    }
}

macro_rules! integer_terms {
    ($($integer:ty),*) => {$(
        impl Term for $integer {
            fn expr_of(self, e: &Expressions, ty: Scalar) -> Expr {
                e.intern(ExprNode::Constant { ty, bits: i64::from(self) as u64 & ty.mask() })
            }
        }
    )*};
}

integer_terms!(i32, u32, i64);

impl Expressions {
    /// Adds a node as it is, unless it is there already.
    pub fn intern(&self, node: ExprNode) -> Expr {
        let mut interned = self.0.interned.lock().unwrap_or_else(PoisonError::into_inner);
        *interned
            .entry(node)
            .or_insert_with_key(|node| Expr(self.0.nodes.push(node.clone()) as u32))
    }

    pub fn int(&self, value: i32) -> Expr {
        value.expr(self)
    }

    pub fn bool(&self, value: bool) -> Expr {
        self.intern(ExprNode::Constant { ty: Scalar::Bool, bits: value.into() })
    }

    pub fn input(&self, input: Input) -> Expr {
        self.intern(ExprNode::Input(input))
    }

    /// An operation with a result of type `ty`. Constants and the plainest identities are folded.
    pub fn op(&self, op: ScalarOp, ty: Scalar, args: &[Expr]) -> Expr {
        let mut args = args.to_vec();
        let rank = |arg: Expr| (self.constant(arg).is_some(), arg);
        if op.is_commutative() && matches!(args[..], [a, b] if rank(a) > rank(b)) {
            args.reverse();
        }
        let known: [Option<u64>; 3] =
            std::array::from_fn(|k| args.get(k).and_then(|&a| self.constant(a)));
        if known[..args.len()].iter().all(Option::is_some) {
            let operands = known.map(Option::unwrap_or_default);
            let bits = op.evaluate(self.ty(args[args.len() - 1]), ty, operands);
            return self.intern(ExprNode::Constant { ty, bits });
        }
        match (op, known[0], known[1]) {
            (Add | Sub | Or | Xor | Shl | UShr | SShr, _, Some(0)) => args[0],
            (Mul | UDiv | SDiv, _, Some(1)) => args[0],
            (Mul | And, _, Some(0)) => args[1],
            (And, _, Some(bits)) if bits == ty.mask() => args[0],
            (Or, _, Some(bits)) if bits == ty.mask() => args[1],
            (And | Or | SMin | SMax | UMin | UMax, ..) if args[0] == args[1] => args[0],
            (Sub | Xor, ..) if args[0] == args[1] => {
                self.intern(ExprNode::Constant { ty, bits: 0 })
            }
            (Select, Some(condition), _) => args[if condition != 0 { 1 } else { 2 }],
            (Select, ..) if args[1] == args[2] => args[1],
            _ => self.intern(ExprNode::Op { op, ty, args }),
        }
    }

    /// A comparison, or an operation whose result has its operands' type. A number as the second
    /// operand takes the type of the first.
    pub fn calc(&self, op: ScalarOp, a: impl Term, b: impl Term) -> Expr {
        let a = a.expr(self);
        let ty = self.ty(a);
        self.op(op, if op.is_comparison() { Scalar::Bool } else { ty }, &[a, b.expr_of(self, ty)])
    }

    pub fn pick(&self, condition: Expr, a: impl Term, b: impl Term) -> Expr {
        let a = a.expr(self);
        let ty = self.ty(a);
        self.op(Select, ty, &[condition, a, b.expr_of(self, ty)])
    }

    pub fn not(&self, condition: Expr) -> Expr {
        self.op(Not, Scalar::Bool, &[condition])
    }

    /// The condition, or its opposite.
    pub fn is(&self, condition: Expr, outcome: bool) -> Expr {
        if outcome { condition } else { self.not(condition) }
    }

    pub fn all(&self, conditions: impl IntoIterator<Item = Expr>) -> Expr {
        conditions.into_iter().fold(self.bool(true), |all, next| self.calc(And, all, next))
    }

    /// `a * b + c`.
    pub fn scale(&self, a: impl Term, b: impl Term, c: impl Term) -> Expr {
        self.calc(Add, self.calc(Mul, a, b), c)
    }

    pub fn div_ceil(&self, a: impl Term, b: impl Term) -> Expr {
        self.calc(UDiv, self.calc(Add, a, self.calc(Sub, b, 1)), b)
    }

    /// An `i32` as an `i64`, in which a sum or product of two cannot wrap.
    pub fn wide(&self, a: impl Term) -> Expr {
        self.op(SignExtend, Scalar::I64, &[a.expr(self)])
    }

    /// An `i64` that is not far below zero as an `i32`, saturating upward.
    pub fn narrow(&self, a: Expr) -> Expr {
        self.op(Truncate, Scalar::I32, &[self.calc(SMin, a, i32::MAX)])
    }

    pub fn within(&self, sweep: Sweep, low: impl Term, high: impl Term) -> Expr {
        self.intern(ExprNode::Within { sweep, low: low.expr(self), high: high.expr(self) })
    }

    pub fn ty(&self, expr: Expr) -> Scalar {
        self[expr].ty()
    }

    pub fn constant(&self, expr: Expr) -> Option<u64> {
        if let ExprNode::Constant { bits, .. } = self[expr] { Some(bits) } else { None }
    }

    /// An `i32`'s value, if it is a constant.
    pub fn known(&self, expr: Expr) -> Option<i32> {
        self.constant(expr).map(|bits| bits as i32)
    }

    /// Some expressions and all that they are made of, operands first.
    pub fn parts(&self, roots: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
        let (mut pending, mut parts): (Vec<_>, _) = (roots.into_iter().collect(), Vec::new());
        let mut is_seen = vec![false; self.0.nodes.count()];
        while let Some(expr) = pending.pop() {
            if !std::mem::replace(&mut is_seen[expr.0 as usize], true) {
                parts.push(expr);
                pending.extend(self[expr].operands());
            }
        }
        parts.sort();
        parts
    }

    /// What each part of some expressions becomes when inputs are replaced.
    pub fn substitute(
        &self,
        roots: impl IntoIterator<Item = Expr>,
        replacement: &dyn Fn(Input) -> Option<Expr>,
    ) -> FxHashMap<Expr, Expr> {
        let mut replaced: FxHashMap<Expr, Expr> = FxHashMap::default();
        for expr in self.parts(roots) {
            let mut node = self[expr].clone();
            node.for_each_operand(|operand| *operand = replaced[operand]);
            let new = match node {
                ExprNode::Input(input) => replacement(input).unwrap_or(expr),
                _ if node == self[expr] => expr,
                ExprNode::Op { op, ty, args } => self.op(op, ty, &args),
                _ => self.intern(node),
            };
            replaced.insert(expr, new);
        }
        replaced
    }

    /// A table of just these expressions and their parts, and where in it each one is.
    pub fn prune(
        &self,
        roots: impl IntoIterator<Item = Expr>,
    ) -> (ExprTable, impl Fn(Expr) -> Expr) {
        let kept = self.parts(roots);
        let mut nodes: Vec<_> = kept.iter().map(|&expr| self[expr].clone()).collect();
        let renumber = move |expr| Expr(kept.partition_point(|&each| each < expr) as u32);
        for node in &mut nodes {
            node.for_each_operand(|operand| *operand = renumber(*operand));
        }
        (ExprTable::new(nodes).expect("operands come first"), renumber)
    }

    /// The bits of one expression, for some launch.
    pub fn evaluate(&self, expr: Expr, input: impl FnMut(Input) -> u32) -> u64 {
        let (table, renumber) = self.prune([expr]);
        table.evaluate(input).bits(renumber(expr))
    }

    /// How many items the launch has.
    pub fn items(&self) -> Expr {
        let sizes = Axis::ALL.iter().map(|&axis| Input::GlobalSize(axis));
        sizes.fold(self.int(1), |items, size| polynomial::mul(self, items, size))
    }

    /// Every node so far, under its present number.
    pub fn to_table(&self) -> ExprTable {
        self.prune(self.iter().map(|(expr, _)| expr)).0
    }

    /// A new arena with the same nodes. What it becomes does not depend on this one's later users.
    #[must_use]
    pub fn fork(&self) -> Self {
        let fork = Self::default();
        self.iter().for_each(|(_, node)| _ = fork.intern(node.clone()));
        fork
    }

    pub fn iter(&self) -> impl Iterator<Item = (Expr, &ExprNode)> {
        self.0.nodes.iter().map(|(index, node)| (Expr(index as u32), node))
    }
}

impl std::ops::Index<Expr> for Expressions {
    type Output = ExprNode;

    fn index(&self, expr: Expr) -> &ExprNode {
        &self.0.nodes[expr.0 as usize]
    }
}

impl fmt::Debug for Expressions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_is_judged_without_wrapping() {
        let e = Expressions::default();
        let terms = vec![(e.input(Input::Dimensions), e.int(5))];
        let within = e.within(Sweep { constant: e.int(8), terms }, 0, 100);
        for (step, fits) in [(23, true), (24, false), (-2, true), (-3, false), (1 << 30, false)] {
            assert_eq!(e.to_table().evaluate(|_| step as u32).holds(within), fits, "step {step}");
        }
    }

    #[test]
    fn pruning_leaves_unused_nodes_behind() {
        let e = Expressions::default();
        e.int(1);
        let product = e.calc(Mul, Input::Dimensions, 7);
        let (table, renumber) = e.prune([product]);
        assert_eq!((table.nodes().len(), table.evaluate(|_| 3).word(renumber(product))), (3, 21));
    }
}
