//! The text form, in the syntax of the vc4asm assembler.
//!
//! ```
//! use vc4_core::isa::{assemble, disassemble};
//!
//! let words = assemble(":again\n  sub.setf r0, r0, 1; fmul r1, r1, ra2\n  brr.anynz -, r:again")?;
//! assert_eq!(assemble(&disassemble(&words))?, words);
//! # Ok::<(), vc4_core::isa::AssemblyError>(())
//! ```
//!
//! A line is read into parts (`parse`, with `expression` for the operands), and the parts are fitted
//! into one instruction (`combine`). `print` goes the other way. [`names`](super::names) holds the words for both.

mod combine;
mod expression;
mod parse;
mod print;

use std::fmt;

pub use parse::assemble;
pub use print::{disassemble, disassemble_lines};

/// A mistake in assembly text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssemblyError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The offending bytes of the source.
    pub span: std::ops::Range<usize>,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for AssemblyError {}

/// A mistake, and the slice of the source that shows it.
struct Mistake<'a> {
    at: &'a str,
    message: String,
}

type Parsed<'a, T> = Result<T, Mistake<'a>>;

fn mistake<T>(at: &str, message: impl Into<String>) -> Parsed<'_, T> {
    Err(Mistake { at, message: message.into() })
}
