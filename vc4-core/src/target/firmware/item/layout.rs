//! Says where each region lives.
//!
//! Local memory and private arrays are in the program's own VPM rows while at least two programs
//! still fit, and otherwise in its scratch memory, which is slower but leaves all QPUs running.
//! Local memory that can have [`Versions`] is in fresh memory instead.

use std::collections::BTreeMap;

use super::super::emit::{LANES, ROW_BYTES};
use super::super::ports::{Home, Storage};
use super::{Versions, versions};
use crate::binary::firmware::{Given, VPM_ROWS};
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Add, And, Mul, SMax, ULe};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Expr, Expressions, Function, Region, RegionKind, Term};
use crate::options::{Options, Pass};
use crate::stages::{Domain, StageGraph, Together};

/// With one staging row, this many resident ones leave room for two programs.
const MAX_RESIDENT_ROWS: u32 = VPM_ROWS / 2 - 1;
/// What a size that only the launch knows is taken to be, in rows or in batches.
const TYPICAL_SIZE: u32 = 4;

#[derive(Clone)]
pub struct RegionLayout {
    places: BTreeMap<Region, Storage>,
    pub constants: Vec<u8>,
    pub resident_rows: Expr,
    /// A guess at `resident_rows`, and a bound on it.
    pub typical_rows: u32,
    pub most_rows: u32,
    pub scratch_bytes: Expr,
    pub versions: BTreeMap<Region, Versions>,
    pub fresh_bytes: Expr,
    /// How many batches a group has, or 1 without groups.
    pub batches: Expr,
}

impl RegionLayout {
    /// Places the regions that the whole launch shares, which are all that a fetch needs.
    pub fn of_shared(function: &Function, domain: &Domain) -> Self {
        let e = &function.expressions;
        let (zero, one) = (e.int(0), e.int(1));
        let items =
            domain.group.iter().flatten().fold(one, |items, &size| e.calc(Mul, items, size));
        let mut layout = Self {
            versions: BTreeMap::new(),
            fresh_bytes: zero,
            places: BTreeMap::new(),
            constants: Vec::new(),
            resident_rows: zero,
            typical_rows: 0,
            most_rows: 0,
            scratch_bytes: zero,
            batches: e.div_ceil(items, LANES),
        };
        for (region, length) in smallest_first(function) {
            layout.place_if_shared(function, region, length);
        }
        layout
    }

    /// Places local and private memory. It takes the item's final code, because versions hold only
    /// for the stages that they were found for, and any pass may remove a barrier.
    pub fn place_the_rest(
        &mut self,
        function: &Function,
        domain: &Domain,
        options: &Options,
        assumptions: &mut Assumptions,
    ) {
        let mut regions = smallest_first(function);
        regions.retain(|(region, _)| !self.places.contains_key(region));
        if domain.group.is_some() && options.runs(Pass::LocalVersions) {
            let graph = StageGraph::cut(function, Together::Group);
            (self.versions, self.fresh_bytes) =
                versions::find(&graph, &regions.iter().copied().collect(), domain, assumptions);
        }
        for (region, length) in regions {
            self.place_own(function, region, length, assumptions);
        }
    }

    pub fn place(&self, region: Region) -> Storage {
        self.places[&region]
    }

    pub fn places(&self) -> impl Iterator<Item = Storage> {
        self.places.values().copied()
    }

    fn place_if_shared(&mut self, function: &Function, region: Region, length: Expr) {
        let e = &function.expressions;
        let mut misalignment = e.int(0);
        let address = match &function.regions[region].kind {
            RegionKind::Constant(bytes) => {
                let address = e.calc(Add, Given::Constants, self.constants.len() as u32);
                // An empty table still reads as zero.
                let padded = bytes.len().max(1).next_multiple_of(WORD_BYTES as usize);
                self.constants
                    .extend(bytes.iter().copied().chain(std::iter::repeat(0)).take(padded));
                address
            }
            RegionKind::Log(_) => Given::Log.expr(e),
            RegionKind::Verdicts => Given::Verdicts.expr(e),
            &RegionKind::Param(param) if !function.is_local(region) => {
                let address = e.input(Given::Buffer.input(param));
                misalignment = e.calc(And, address, WORD_BYTES - 1);
                address
            }
            _ => return,
        };
        let (home, rows) = (Home::Ram { address }, e.int(0));
        self.places.insert(region, Storage { home, length, misalignment, rows, batch_rows: None });
    }

    fn place_own(
        &mut self,
        function: &Function,
        region: Region,
        length: Expr,
        assumptions: &mut Assumptions,
    ) {
        let e = &function.expressions;
        let batch_rows = match function.regions[region].kind {
            RegionKind::Private { bytes } => Some(bytes.div_ceil(WORD_BYTES).max(1)),
            _ => None,
        };
        let (rows, typical) = match batch_rows {
            Some(rows) => self.in_all_batches(e, rows),
            None => {
                let rows = e.calc(SMax, e.div_ceil(length, ROW_BYTES), 1);
                (rows, typical_size(e, rows))
            }
        };
        let home = match self.versions.contains_key(&region) {
            true => Home::Ram { address: Given::Fresh.expr(e) },
            false => self.allocate(e, rows, typical, assumptions),
        };
        let misalignment = e.int(0);
        self.places.insert(region, Storage { home, length, misalignment, rows, batch_rows });
    }

    /// Room for a word for each item of a group.
    pub fn row_for_each_batch(&mut self, e: &Expressions, assumptions: &mut Assumptions) -> Home {
        let (rows, typical) = self.in_all_batches(e, 1);
        self.allocate(e, rows, typical, assumptions)
    }

    /// What this many rows for each batch of a group come to, and a guess at that.
    fn in_all_batches(&self, e: &Expressions, rows: u32) -> (Expr, u32) {
        (e.calc(Mul, self.batches, rows), typical_size(e, self.batches) * rows)
    }

    fn allocate(
        &mut self,
        e: &Expressions,
        rows: Expr,
        typical: u32,
        assumptions: &mut Assumptions,
    ) -> Home {
        let fits = self.has_room(e, rows);
        if self.typical_rows + typical <= MAX_RESIDENT_ROWS && assumptions.assume(fits) {
            Home::Vpm { row: self.take_rows(e, rows, typical) }
        } else {
            Home::Ram { address: self.take_scratch(e, rows) }
        }
    }

    /// Whether a launch has room for this many more resident rows.
    pub fn has_room(&self, e: &Expressions, rows: Expr) -> Expr {
        let total = e.calc(Add, self.resident_rows, rows);
        e.calc(ULe, total, MAX_RESIDENT_ROWS)
    }

    /// The first of some new resident rows. A number that only the launch knows must have room.
    pub fn take_rows(&mut self, e: &Expressions, rows: impl Term, typical: u32) -> Expr {
        let (first, rows) = (self.resident_rows, rows.expr(e));
        self.resident_rows = e.calc(Add, first, rows);
        self.typical_rows += typical;
        self.most_rows = e.known(self.resident_rows).map_or(MAX_RESIDENT_ROWS, |rows| rows as u32);
        first
    }

    /// The address of some new rows of scratch memory.
    pub fn take_scratch(&mut self, e: &Expressions, rows: impl Term) -> Expr {
        let address = e.calc(Add, Given::Scratch, self.scratch_bytes);
        self.scratch_bytes = e.scale(rows, ROW_BYTES, self.scratch_bytes);
        address
    }
}

fn typical_size(e: &Expressions, size: Expr) -> u32 {
    e.known(size).map_or(TYPICAL_SIZE, |size| size as u32)
}

/// The regions in use and their lengths, in the order in which they get the VPM.
fn smallest_first(function: &Function) -> Vec<(Region, Expr)> {
    let with_length = |region| (region, function.region_length(region));
    let mut regions: Vec<_> = function.used_regions().into_iter().map(with_length).collect();
    regions.sort_by_key(|&(_, length)| function.expressions.constant(length).unwrap_or(u64::MAX));
    regions
}
