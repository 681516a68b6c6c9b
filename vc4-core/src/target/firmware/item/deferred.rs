//! Finds the atomics that each program can keep to itself until it ends.
//!
//! That is so for a buffer that the kernel touches only with atomics whose results it ignores and
//! whose order does not matter. Those at a fixed place are summed in a register. Those that
//! count into a small buffer have a tally in registers, and others a table in the VPM.

use std::collections::BTreeMap;

use super::super::emit::{LANES, ROW_BYTES};
use super::super::ports::{Table, Tally};
use super::RegionLayout;
use crate::analysis::uses::use_counts;
use crate::ir::ScalarOp::{And, ULe};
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

impl Deferred {
    pub fn find(
        function: &Function,
        layout: &mut RegionLayout,
        assumptions: &mut Assumptions,
    ) -> Self {
        let (e, uses) = (&function.expressions, use_counts(function));
        let mut regions: BTreeMap<Region, Option<Vec<Sum>>> = BTreeMap::new();
        for value in function.insts() {
            let data = &function[value];
            let Some(region) = data.op.region() else { continue };
            match (data.op, regions.entry(region).or_insert_with(|| Some(Vec::new()))) {
                (Op::Atomic(op, _), Some(sums)) if op.combiner().is_some() && uses[value] == 0 => {
                    sums.push(Sum { region, offset: data.args[0], op });
                }
                (_, entry) => *entry = None,
            }
        }
        let mut deferred = Self::default();
        for (region, sums) in regions {
            let is_buffer = function.param_kind(region).is_some() && !function.is_local(region);
            let Some(mut sums) = sums.filter(|_| is_buffer) else { continue };
            sums.sort();
            sums.dedup();
            let one_op = sums.iter().all(|sum| sum.op == sums[0].op);
            let fixed = sums.iter().all(|sum| function[sum.offset].op.floats());
            let apart = sums.iter().all(|sum| function.constant(sum.offset).is_some())
                && sums.windows(2).all(|pair| pair[0].offset != pair[1].offset);
            if fixed && (one_op || apart) && deferred.sums.len() + sums.len() <= MAX_SUMS {
                deferred.sums.extend(sums);
            } else if deferred.tally.is_none()
                && only_counts(function, region)
                && assumptions.assume(e.calc(ULe, layout.place(region).length, Tally::MAX_BYTES))
            {
                deferred.tally = Some(region);
            } else if let Some(op) = sums[0].op.combiner().filter(|_| one_op) {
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
        let data = &function[atomic];
        let is_its = |sum: &Sum| {
            data.op == Op::Atomic(sum.op, Some(sum.region)) && data.args[0] == sum.offset
        };
        self.sums.iter().position(is_its)
    }
}

/// Whether every access to a region adds one.
fn only_counts(function: &Function, region: Region) -> bool {
    let accesses = function.insts().into_iter().map(|value| &function[value]);
    accesses.filter(|data| data.op.region() == Some(region)).all(|data| {
        matches!(data.op, Op::Atomic(AtomicOp::Add, _))
            && function.constant(data.args[1]) == Some(1)
    })
}
