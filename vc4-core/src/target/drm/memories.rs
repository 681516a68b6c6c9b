//! The memories of one plan.

use std::collections::BTreeMap;

use crate::binary::drm::{Backing, MemoryId};
use crate::ir::{Expr, Function, Region, RegionKind};

#[derive(Default)]
pub struct Memories {
    pub all: Vec<Backing>,
    /// Stages may add regions of their own under one number. If those are of one size, they share.
    homes: BTreeMap<(Region, Expr), MemoryId>,
    spares: BTreeMap<(Region, u32, Expr), MemoryId>,
}

impl Memories {
    /// The memory of one of the kernel's regions, which all its stages share.
    pub fn home(&mut self, function: &Function, region: Region) -> MemoryId {
        let backing = match &function.regions[region].kind {
            &RegionKind::Param(param) => Backing::Param(param),
            RegionKind::Constant(bytes) => Backing::Constant(bytes.clone()),
            RegionKind::Log(_) => Backing::Log,
            RegionKind::Verdicts => Backing::Verdicts,
            _ => Backing::Scratch { bytes: function.region_length(region) },
        };
        *self
            .homes
            .entry((region, function.region_length(region)))
            .or_insert_with(|| add(&mut self.all, backing))
    }

    /// Room for a stage's copy of a region as it is in one epoch. Later stages use it again.
    pub fn spare(&mut self, region: Region, epoch: u32, bytes: Expr) -> MemoryId {
        *self
            .spares
            .entry((region, epoch, bytes))
            .or_insert_with(|| add(&mut self.all, Backing::Scratch { bytes }))
    }
}

fn add(all: &mut Vec<Backing>, backing: Backing) -> MemoryId {
    all.push(backing);
    MemoryId(all.len() as u16 - 1)
}
