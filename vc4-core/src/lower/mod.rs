//! The steps that every kernel needs, at any level, on its way from a front end to the targets.
//!
//! `opt::prepare` runs them, since several need the simplifier before or after them.

pub mod barriers;
pub mod checks;

pub mod endless;
pub mod floats;
pub mod loop_ends;
pub mod own_elements;
pub mod pointers;
pub mod reducible;
pub mod requirements;
pub mod structure;
pub mod variables;
pub mod vectors;
