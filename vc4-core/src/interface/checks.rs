//! The checks that a kernel makes as it runs, and how a launch learns that one has failed.

use super::{Expr, Format};
use crate::named::named_enum;

/// A test that an item makes as it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub message: Format,
    pub span: u32,
}

/// A word that the CPU takes from a record that an item wrote, or that it knows by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordWord {
    /// This word of the record.
    Field(u8),
    Launch(Expr),
}

/// One way in which an item can fail: a check, and where the words of its message are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCheck {
    pub check: u32,
    pub operands: Vec<RecordWord>,
}

named_enum! {
    /// When the caller hears of a failed check.
    pub enum Reporting {
        /// From the job, and from the outputs, which are spoilt. The launch need not wait.
        Deferred = "deferred" => 0,
        /// From the launch, which waits.
        Immediate = "immediate" => 1,
        /// The same, for a launch whose sizes and arguments show that it will fail. It runs only
        /// to find the first item that does, and its outputs are put back as they were.
        Foreseen = "foreseen" => 2,
    }
}

/// Zeroed memory in which a launch notes its failures.
///
/// It holds records, and word `k` of record `r` is its word `k * records + r`. Each record tells of
/// the first item to fail among some share of them. Its word 0 is zero if none did, and otherwise
/// `round * failures.len() + failure + 1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdicts {
    pub records: Expr,
    /// Whether a record ends with the complement of its item's index. If not, that index is
    /// `round * records + r`.
    pub names_items: bool,
    pub failures: Vec<FailedCheck>,
    pub reporting: Reporting,
}

impl Verdicts {
    /// The words in a record.
    pub fn words(&self) -> u32 {
        let operands = self.failures.iter().flat_map(|failure| &failure.operands);
        let field = |operand: &RecordWord| match *operand {
            RecordWord::Field(field) => u32::from(field),
            RecordWord::Launch(_) => 0,
        };
        operands.map(field).max().unwrap_or(0) + 1 + u32::from(self.names_items)
    }
}
