//! What the compiler and the runtime must both understand: the targets, a kernel's signature, places
//! in its source, the meaning of each scalar operation, and the expressions that a launch evaluates.

mod checks;
mod expression;
mod format;
mod location;
mod log;
mod proof;
mod range;
mod scalar;
mod signature;
mod target;

pub use checks::{Check, FailedCheck, RecordWord, Reporting, Verdicts};
pub use expression::{Axis, Evaluated, Expr, ExprNode, ExprTable, Input, Sweep};
pub use format::{CStyle, Format, Piece, RustStyle, Shown};
pub use location::Location;
pub use log::{LOG_BYTES, LOG_RECORD_BYTES, Print, Stream};
pub use proof::{ProofStep, ranges_of};
pub use range::{MUL24_MAX, Range};
pub use scalar::{Scalar, ScalarOp};
pub use signature::{
    MAX_GROUP_ITEMS, MAX_LOCAL_BYTES, MAX_VALUE_BYTES, Param, ParamKind, Requirement, Signature,
};
pub use target::Target;
