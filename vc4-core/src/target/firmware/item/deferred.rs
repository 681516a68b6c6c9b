//! Finds the atomics that each program can keep to itself until it ends.
//!
//! That is so for a buffer that the kernel touches only with atomics whose results it ignores and
//! whose order does not matter. Those at a fixed place are summed in a register. Those that
//! count into a small buffer have a tally in registers, and others a table in the VPM.

use std::collections::BTreeMap;

use super::super::emit::{LANES, ROW_BYTES};
use super::super::ports::{Table, Tally};
use super::RegionLayout;
use crate::analysis::atomics::{Updates, updated_regions};
use crate::ir::ScalarOp::{Add, And, ULe};
use crate::ir::{Assumptions, AtomicOp, Function, Op, Region, Value};

/// Each sum takes a register for the whole program.
const MAX_SUMS: usize = 8;

#[derive(Default)]
pub struct Deferred {
    pub sums: Vec<Sum>,
    pub tally: Option<Region>,
    pub tables: BTreeMap<Region, Table>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum {
    pub region: Region,
    /// A floating value.
    pub offset: Value,
    pub op: AtomicOp,
}

impl Sum {
    fn of(function: &Function, atomic: Value) -> Option<Self> {
        let Op::Atomic(op, Some(region)) = function[atomic].op else { return None };
        Some(Self { region, offset: function[atomic].args[0], op })
    }
}

impl Deferred {
    pub fn find(
        function: &Function,
        layout: &mut RegionLayout,
        assumptions: &mut Assumptions,
    ) -> Self {
        let (e, mut deferred) = (&function.expressions, Self::default());
        for (region, Updates { atomics, only_op, has_fixed_places }) in updated_regions(function) {
            if function.param_kind(region).is_none() || function.is_local(region) {
                continue;
            }
            let mut sums: Vec<_> =
                atomics.iter().filter_map(|it| Sum::of(function, it.0)).collect();
            sums.sort();
            sums.dedup();
            if has_fixed_places && deferred.sums.len() + sums.len() <= MAX_SUMS {
                deferred.sums.extend(sums);
            } else if deferred.tally.is_none()
                && atomics.iter().all(|&(it, op)| {
                    op == Add && function.constant(function[it].args[1]) == Some(1)
                })
                && assumptions.assume(e.calc(ULe, layout.place(region).length, Tally::MAX_BYTES))
            {
                deferred.tally = Some(region);
            } else if let Some(op) = only_op {
                let rows = e.div_ceil(layout.place(region).length, ROW_BYTES);
                let (small, has_room) = (e.calc(ULe, rows, LANES), layout.has_room(e, rows));
                let fits = e.calc(And, small, has_room);
                let rows = e.pick(fits, rows, 0);
                deferred
                    .tables
                    .insert(region, Table { op, row: layout.take_rows(e, rows, 0), fits });
            }
        }
        deferred
    }

    /// Which sum an atomic adds to.
    pub fn sum(&self, function: &Function, atomic: Value) -> Option<usize> {
        let own = Sum::of(function, atomic)?;
        self.sums.iter().position(|&sum| sum == own)
    }
}
