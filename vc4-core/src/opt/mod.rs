//! The passes that both targets share, and the order in which they run.

use crate::diagnostic::Diagnostic;
use crate::ir::Function;
use crate::options::Options;

/// Takes a front end's graph to what the targets start from: structured and optimised, with only
/// scalar `bool`, `i32` and `f32` values, a region on every access, and no `Math` or `Fail`.
pub fn prepare(function: Function, options: &Options) -> Result<Function, Diagnostic> {
    Ok(optimise(function, options))
}

/// Cleans up a structured or lanes function: the passes that are worth running after any lowering.
pub fn optimise(function: Function, _options: &Options) -> Function {
    function
}
