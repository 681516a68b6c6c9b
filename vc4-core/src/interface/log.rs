//! The memory in which a launch's items leave what they print.
//!
//! It starts as zeros. Its first word counts the bytes that items have asked for, and each item adds
//! to that to reserve a *record* among the words after it. A record holds the number of its [`Print`]
//! plus one, the item's linear index, and the words of the print's format. One that would pass the
//! end is not written.

use super::Format;
use crate::named::named_enum;

/// The room for records.
pub const LOG_RECORD_BYTES: u32 = 1 << 20;
pub const LOG_BYTES: u32 = size_of::<u32>() as u32 + LOG_RECORD_BYTES;

/// A place in a kernel that prints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Print {
    pub stream: Stream,
    pub format: Format,
}

named_enum! {
    /// What a kernel prints with, which decides where the text goes.
    pub enum Stream {
        Print = "print" => 0,
        Eprint = "eprint" => 1,
        Printf = "printf" => 2,
    }
}
