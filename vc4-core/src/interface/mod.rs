//! What the compiler and the runtime must both understand: the targets, a kernel's signature, places
//! in its source, the meaning of each scalar operation, and the expressions that a launch evaluates.

mod expression;
mod location;
mod scalar;
mod signature;
mod target;

pub use expression::{Axis, Evaluated, Expr, ExprNode, ExprTable, Input, Sweep};
pub use location::Location;
pub use scalar::{Scalar, ScalarOp};
pub use signature::{
    Check, MAX_GROUP_ITEMS, MAX_LOCAL_BYTES, MAX_VALUE_BYTES, Param, ParamKind, Requirement,
    Signature,
};
pub use target::Target;
