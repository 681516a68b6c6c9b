//! The intermediate representation: typed SSA for one work-item.
//!
//! A [`Function`] is a whole kernel; there are no calls. Each [`Value`] is defined by one [`Op`].
//! Constants, undefined values and launch-time expressions *float*: they stand in no block and can
//! be used anywhere. Every other value is listed, as a [`Node`], where it is computed.
//!
//! A function passes through three [forms](Form), all of these types:
//!
//! 1. **Graph.** What front ends build: basic blocks joined in any shape, with mutable
//!    [`Variable`]s. A value may be used wherever its definition dominates.
//! 2. **Structured.** One block, whose [`If`] and [`Loop`] nodes nest. There are no variables: a
//!    value leaves an `If` or `Loop` only as one of its results. The optimiser works here.
//! 3. **Lanes.** Structured, but describing a QPU's 16 lanes. Every `If` and `Loop` condition is
//!    the same in all lanes; what differed has become `select`s and mask operands.
//!
//! Nothing in the IR traps. A load outside its region gives some element of that region, or zero
//! if it is empty; a store outside it does nothing; an operation with no meaning gives some value.
//! So everything without an effect may be executed where the source would not have.

mod assumptions;
mod builder;
mod carry;
mod function;
mod launch;
mod log;
mod math;
mod node;
mod op;
mod report;
mod rewrite;
mod spread;
pub mod text;
mod types;
mod verify;
pub mod words;

pub use assumptions::Assumptions;
pub use builder::{Builder, IntoValue, OpenIf};
pub use carry::Carry;
pub use function::{
    Block, BlockData, Floats, Form, Function, Region, RegionData, RegionKind, Terminator, Value,
    ValueData, Variable,
};
pub use launch::{Expressions, Term, polynomial};
pub use math::Math;
pub use node::{Body, If, Loop, LoopKind, Node, Unroll, for_each_node, retain_nodes};
pub use op::{Access, AtomicOp, Id, Lane, Memory, Op, ReadPort, WritePort};
pub use report::Report;
pub use rewrite::{AsItem, Ids, Rewrite, Rewriter, WithoutEffects, rewrite, try_rewrite};
pub use spread::{Carriers, Spread};
#[cfg(feature = "tools")]
pub use text::{ParseError, parse};
pub use types::Type;
pub use verify::{VerifyError, verify};

pub use crate::interface::{Axis, Expr, ExprNode, Input, Scalar, ScalarOp, Sweep};

/// The most private memory that a front end gives an item, but for variables that fit in registers.
/// A launch may need this much for each of 3,072 items.
pub const PRIVATE_BYTES: u32 = 64 << 10;
