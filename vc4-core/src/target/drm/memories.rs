//! The memories of one plan.

use std::collections::BTreeMap;

use crate::binary::drm::{Backing, MemoryId};
use crate::ir::{Function, Region, RegionKind};

#[derive(Default)]
pub struct Memories {
    pub all: Vec<Backing>,
    homes: BTreeMap<Region, MemoryId>,
    spares: BTreeMap<(Region, u32), MemoryId>,
}

impl Memories {
    /// The memory of one of the kernel's regions, which all its stages share.
    pub fn home(&mut self, function: &Function, region: Region) -> MemoryId {
        let backing = match &function.regions[region].kind {
            &RegionKind::Param(param) => Backing::Param(param),
            RegionKind::Constant(bytes) => Backing::Constant(bytes.clone()),
            RegionKind::Verdicts => Backing::Verdicts,
            _ => Backing::Scratch { bytes: function.region_length(region) },
        };
        *self.homes.entry(region).or_insert_with(|| add(&mut self.all, backing))
    }

    /// Room for a stage's copy of a region as it is in one epoch. Later stages use it again.
    pub fn spare(&mut self, region: Region, epoch: u32, backing: Backing) -> MemoryId {
        *self.spares.entry((region, epoch)).or_insert_with(|| add(&mut self.all, backing))
    }
}

fn add(all: &mut Vec<Backing>, backing: Backing) -> MemoryId {
    all.push(backing);
    MemoryId(all.len() as u16 - 1)
}
