//! Operations that the QPU lacks, written once in IR for both languages.
//!
//! `expand` runs early and leaves ordinary 32-bit operations for the optimiser to work on.
//! `legalise` runs last and leaves only what the QPU has. Both write their formulas with `emit`,
//! which shortens them by what is known of the operands.

mod emit;
mod expand;
mod legalise;
mod long;
mod math;

pub use expand::{emit_math, expand};
pub use legalise::{is_legal, legalise};
