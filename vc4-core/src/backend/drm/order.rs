//! Orders passes so that few inputs are overwritten before they are read.

use crate::ir::Region;

/// A buffer as one of its epochs finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Version {
    pub buffer: Region,
    pub epoch: u32,
}

/// What a pass touches.
pub(super) struct Footprint {
    pub writes: Version,
    pub reads: Vec<Version>,
}

impl Footprint {
    /// Whether it changes what a reader of `version` must see.
    pub fn overwrites(&self, version: Version) -> bool {
        self.writes.buffer == version.buffer && self.writes.epoch >= version.epoch
    }

    fn must_precede(&self, later: &Self) -> bool {
        let makes =
            |read: &Version| self.writes.buffer == read.buffer && self.writes.epoch < read.epoch;
        self.writes.buffer == later.writes.buffer || later.reads.iter().any(makes)
    }
}

/// An order for passes that are given in program order.
pub(super) fn arrange(passes: &[Footprint]) -> Vec<usize> {
    let mut waiting: Vec<usize> = (0..passes.len()).collect();
    let mut order = Vec::with_capacity(passes.len());
    while !waiting.is_empty() {
        let is_harmless = |at: &usize| {
            let pass = &passes[waiting[*at]];
            let others = waiting.iter().filter(|&&other| other != waiting[*at]);
            !waiting[..*at].iter().any(|&earlier| passes[earlier].must_precede(pass))
                && !others
                    .flat_map(|&other| &passes[other].reads)
                    .any(|&read| pass.overwrites(read))
        };
        order.push(waiting.remove((0..waiting.len()).find(is_harmless).unwrap_or(0)));
    }
    order
}
