//! What the compiler and the runtime must both understand: a kernel's signature, the meaning of
//! each scalar operation, and the expressions that are evaluated for a launch.

mod expression;
mod scalar;
mod signature;

pub use expression::{Axis, Evaluated, Expr, ExprNode, ExprTable, Input, Sweep};
pub use scalar::{Scalar, ScalarOp};
pub use signature::{
    Check, MAX_GROUP_ITEMS, MAX_LOCAL_BYTES, MAX_VALUE_BYTES, Param, ParamKind, Requirement,
    Signature,
};
