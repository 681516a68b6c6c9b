//! What a plan is made from: a function, and the memory through which its stages hand on values.

use crate::ir::{Expr, Function, Region};

#[derive(Clone)]
pub(super) struct Kernel {
    pub function: Function,
    pub scratch: Vec<Scratch>,
}

/// Memory that one pass fills for later ones.
#[derive(Clone, Copy)]
pub(super) struct Scratch {
    pub stored_as: Region,
    pub loaded_as: Region,
    pub bytes: Expr,
}
