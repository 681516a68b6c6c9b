//! The launch plan of the `firmware` target.

use super::Code;
use super::wire::wire_struct;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub programs: Vec<Code>,
}

impl Plan {
    /// Every program of the plan, for listings and statistics.
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        self.programs.iter()
    }
}

wire_struct!(Plan { programs });
