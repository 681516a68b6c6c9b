//! The IR as text, for dumps, tests and bug reports. `docs/ir.md` gives the syntax.
//!
//! `Display` numbers values in the order of their definitions, so equal code prints equally; `{:#}`
//! keeps their real numbers. `parse` reads either back.

#[cfg(feature = "tools")]
mod parse;
mod print;
mod spelling;
#[cfg(all(test, feature = "tools"))]
mod tests;

#[cfg(feature = "tools")]
pub use parse::{ParseError, parse};
pub(super) use print::describe;
