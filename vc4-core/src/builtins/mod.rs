//! Operations that the QPU lacks, written once in IR for both languages.
//!
//! The front ends call `IntegerType` for integers of every width, as they lower a kernel.
//! `expand` runs early and leaves ordinary 32-bit operations for the optimiser to work on.
//! `legalise` runs last and leaves only what the QPU has. Both write their formulas with `emit`,
//! which shortens them by what is known of the operands.

mod emit;
mod expand;
mod folding;
mod integer;
mod legalise;
mod long;
mod math;
mod operator;

pub use expand::{emit_math, expand};
pub use folding::Folding;
pub use integer::IntegerType;
pub use legalise::{is_legal, legal_prices, legalise};
pub use math::Rounding;
pub use operator::{Comparison, Operator};
