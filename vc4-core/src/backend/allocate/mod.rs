//! Register allocation, in the two steps that surround scheduling.
//!
//! [`choose_files`] puts each register that lives between blocks in file A or B. The scheduler gives
//! the rest their classes. [`number`] then picks a register within each class.

mod files;
mod numbers;

pub use files::choose_files;
pub use numbers::{Numbers, number};
