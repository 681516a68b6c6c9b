//! Reads the attribute and its item.

pub mod items;
pub mod macros;
pub mod options;
pub mod size;
