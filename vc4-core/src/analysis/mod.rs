//! Facts about a function, which passes ask for and none changes.

pub mod uniformity;
