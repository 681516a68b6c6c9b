//! The IR as text, for dumps, tests and bug reports. `docs/ir.md` gives the syntax.
//!
//! `Display` numbers values in the order of their definitions, so equal code prints equally; `{:#}`
//! keeps their real numbers. `parse` reads either back.

mod parse;
mod print;
mod spelling;
#[cfg(test)]
mod tests;
mod tokens;

pub use parse::parse;
pub(super) use print::describe;

/// Why a text is not IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

impl std::fmt::Display for ParseError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}
