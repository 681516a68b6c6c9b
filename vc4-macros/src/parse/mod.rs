//! Reads the attribute and its item.

pub mod format;
pub mod items;
pub mod macros;
pub mod mentions;
mod messages;
pub mod options;
pub mod paths;
pub mod size;
pub mod unit;
