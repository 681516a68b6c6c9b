//! From optimised IR to QPU code.
//!
//! A target turns a kernel into one or more programs, still in IR, and a plan for launching them.
//! It has [`lower_masks`] turn each into the lanes form, replaces what is left of memory by fetches
//! and ports, and hands it to `generate`.

mod allocate;
mod chains;
mod coalesce;
mod constants;
pub mod drm;
mod emit;
pub mod firmware;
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

use crate::diagnostic::{Diagnostic, Span};
use crate::isa::{FILE_REGISTERS, TMU_QUEUE_DEPTH};
pub use generate::generate;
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
