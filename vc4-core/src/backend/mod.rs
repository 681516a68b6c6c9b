//! From optimised IR to QPU code.
//!
//! [`lower_masks`] turns a target's program into the lanes form. Once the target has replaced what
//! is left of memory by fetches and ports, a [`Generator`] makes machine code of it.

mod allocate;
mod chains;
mod coalesce;
mod constants;
mod emit;
mod forward;
mod generate;
mod layout;
mod machine;
mod masks;
mod prefetch;
mod read_ports;
mod schedule;
mod select;
mod threads;
mod touch;

use std::fmt;

use crate::diagnostic::{Diagnostic, Span};
use crate::isa::{FILE_REGISTERS, TMU_QUEUE_DEPTH};
pub use generate::{Generator, Tactic, optimise_and_legalise};
pub use masks::lower_masks;

/// Why there is no code.
#[derive(Debug)]
pub enum Failure {
    OutOfRegisters(Shortage),
    /// The strategy has nothing to offer this code.
    Inapplicable,
    /// No strategy of this kind can serve it, for this reason.
    Unsuited(Diagnostic),
    Error(Diagnostic),
}

/// Too many values are live at one place.
#[derive(Clone, Copy, Debug)]
pub struct Shortage {
    pub span: Span,
    /// About how many more registers it would take.
    pub missing: usize,
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let plural = if self.missing == 1 { "" } else { "s" };
        write!(f, "is short of {} register{plural}", self.missing)
    }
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

impl Flavour {
    fn is_threaded(self) -> bool {
        self == Self::Fragment { threaded: true }
    }

    fn threads(self) -> u8 {
        if self.is_threaded() { 2 } else { 1 }
    }

    fn file_size(self) -> u8 {
        FILE_REGISTERS / self.threads()
    }

    /// The registers of both files.
    fn registers(self) -> usize {
        2 * usize::from(self.file_size())
    }

    /// The fetches that may be outstanding on one TMU.
    fn tmu_depth(self) -> usize {
        TMU_QUEUE_DEPTH / usize::from(self.threads())
    }
}
