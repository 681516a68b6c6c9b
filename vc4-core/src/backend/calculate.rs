//! Shorthand for writing launch expressions.

use crate::binary::Expressions;
use crate::binary::firmware::Supplied;
use crate::ir::ScalarOp::{Add, Mul, Select, Sub, UDiv};
use crate::ir::{Builder, Expr, Scalar, ScalarOp};

/// A launch expression, or a number.
pub(super) trait Term: Copy {
    fn expr(self, expressions: &mut Expressions) -> Expr;
}

impl Term for Expr {
    fn expr(self, _: &mut Expressions) -> Expr {
        self
    }
}

impl Term for i32 {
    fn expr(self, expressions: &mut Expressions) -> Expr {
        expressions.int(self)
    }
}

impl Term for u32 {
    fn expr(self, expressions: &mut Expressions) -> Expr {
        expressions.int(self as i32)
    }
}

impl Term for Supplied {
    fn expr(self, expressions: &mut Expressions) -> Expr {
        expressions.input(self.input(0))
    }
}

/// Arithmetic that the CPU does, once for a launch.
pub(super) trait Calculate {
    fn graph(&mut self) -> &mut Expressions;

    fn calc(&mut self, op: ScalarOp, a: impl Term, b: impl Term) -> Expr {
        let graph = self.graph();
        let (a, b) = (a.expr(graph), b.expr(graph));
        graph.binary(op, a, b)
    }

    fn pick(&mut self, condition: Expr, a: impl Term, b: impl Term) -> Expr {
        let graph = self.graph();
        let (a, b) = (a.expr(graph), b.expr(graph));
        graph.op(Select, graph.ty(a), &[condition, a, b])
    }

    fn not(&mut self, condition: Expr) -> Expr {
        self.graph().op(ScalarOp::Not, Scalar::Bool, &[condition])
    }

    /// `a * b + c`.
    fn scale(&mut self, a: impl Term, b: impl Term, c: impl Term) -> Expr {
        let product = self.calc(Mul, a, b);
        self.calc(Add, product, c)
    }

    fn div_ceil(&mut self, a: impl Term, b: impl Term) -> Expr {
        let almost = self.calc(Sub, b, 1);
        let rounded = self.calc(Add, a, almost);
        self.calc(UDiv, rounded, b)
    }

    fn known(&mut self, expr: Expr) -> Option<i32> {
        self.graph().constant(expr).map(|bits| bits as i32)
    }
}

impl Calculate for Expressions {
    fn graph(&mut self) -> &mut Expressions {
        self
    }
}

impl Calculate for Builder {
    fn graph(&mut self) -> &mut Expressions {
        &mut self.function.expressions
    }
}
