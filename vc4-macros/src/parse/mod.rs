//! Reads the attribute and its item.

pub mod items;
pub mod macros;
pub mod mentions;
pub mod options;
pub mod paths;
pub mod size;
pub mod unit;
