//! The operators that both languages have.

use crate::ir::ScalarOp::{FEq, FLe, FLt};
use crate::ir::{Builder, ScalarOp, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl Comparison {
    /// As IEEE 754 compares: only `!=` holds for NaN.
    pub fn of_floats(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        let (op, operands) = self.select([FEq, FEq, FLt, FLe], a, b);
        let holds = builder.op(op, &operands);
        if self == Self::NotEqual { builder.not(holds) } else { holds }
    }

    /// The operation, out of those for `==`, `!=`, `<` and `<=`, and its operands in order.
    pub(super) fn select(self, ops: [ScalarOp; 4], a: Value, b: Value) -> (ScalarOp, [Value; 2]) {
        let [equal, not_equal, less, less_equal] = ops;
        match self {
            Self::Equal => (equal, [a, b]),
            Self::NotEqual => (not_equal, [a, b]),
            Self::Less => (less, [a, b]),
            Self::LessEqual => (less_equal, [a, b]),
            Self::Greater => (less, [b, a]),
            Self::GreaterEqual => (less_equal, [b, a]),
        }
    }
}
