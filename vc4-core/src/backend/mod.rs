//! From optimised IR to QPU code.
//!
//! A target turns a kernel into one or more programs, still in IR, and a plan for launching them.
//! It has [`lower_masks`] turn each into the lanes form, replaces what is left of memory by fetches
//! and ports, and hands it to [`generate`].

pub mod drm;
pub mod firmware;
mod masks;

use crate::binary::{Code, Expressions};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Function;
use crate::options::Options;
pub use masks::lower_masks;

/// Why there is no code.
#[derive(Debug)]
pub enum Failure {
    /// The kernel is valid, but this target cannot run it.
    Refused(Diagnostic),
    /// Too many values are live at this place. The target must spill, recompute or split.
    OutOfRegisters(Span),
    Error(Diagnostic),
}

/// What kind of program the code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    User,
    /// A threaded shader has half of each register file, and switches threads to wait for loads.
    Fragment {
        threaded: bool,
    },
}

/// Legalises and optimises a function in the lanes form, and makes checked machine code of it.
///
/// The function has no `Id`, `Load`, `Store`, `Atomic` or `Barrier`. The code's uniforms are added
/// to `expressions`. The program's end is implied.
pub fn generate(
    _: Function,
    _: Flavour,
    _: &Options,
    _expressions: &mut Expressions,
) -> Result<Code, Failure> {
    Err(Failure::Error(Diagnostic::internal("no code generator")))
}
