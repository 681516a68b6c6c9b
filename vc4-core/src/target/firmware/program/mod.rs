//! Writes a QPU's program around one work-item.
//!
//! ```text
//! clear the arrays in the VPM and the tables of deferred atomics
//! for each of this program's chunks { the item, for each batch of the chunk }
//! merge the deferred atomics into memory
//! ```
//!
//! Leaves: a structured function with no ids and no barriers, whose accesses are fetches, ports
//! and requests. How the program ends is left to a later stage.

mod batch;
mod batches;
mod chunking;
mod chunks;
mod groups;
mod report;
mod versions;

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

pub use self::chunking::{Allowance, Chunking};
pub use self::groups::Groups;
use self::report::Record;
pub use self::report::VERDICT_RECORDS;
use super::emit::{Emit, IntoValue};
use super::finish::ProgramTime;
use super::item::{Item, RegionLayout};
use super::ports::{Destination, Home, Request, Requests, Vpm};
use crate::analysis::uses::{contains, use_counts};
use crate::binary::Code;
use crate::binary::firmware::Plan;
use crate::ir::Assumptions;
use crate::ir::{Builder, Expr, Function, LoopKind, Op, Region, ScalarOp, Type, Value, Variable};
use crate::lower::variables::lower_variables;
use crate::options::{Options, Pass};
use crate::stages::StageGraph;

#[derive(Clone)]
pub struct UserProgram {
    pub function: Function,
    pub layout: RegionLayout,
    pub vpm: Vpm,
    pub assumptions: Assumptions,
    pub chunks: Expr,
}

impl UserProgram {
    pub fn plan(
        &self,
        code: Code,
        ProgramTime { own_slots, shared_slots, metered }: ProgramTime,
    ) -> Plan {
        let RegionLayout { resident_rows, scratch_bytes, fresh_bytes, .. } = self.layout;
        Plan {
            code,
            constants: self.layout.constants.clone(),
            chunks: self.chunks,
            staging_rows: self.vpm.staging,
            resident_rows,
            scratch_bytes,
            fresh_bytes,
            own_slots,
            shared_slots,
            metered,
        }
    }
}

/// A program under construction.
struct Writer<'a> {
    b: Builder,
    item: &'a Item,
    uses: SecondaryMap<Value, u32>,
    layout: RegionLayout,
    vpm: Vpm,
    requests: Requests,
    /// What each deferred sum has come to, in each lane.
    sums: Vec<Variable>,
    record: Record,
    combines_atomics: bool,
    /// Where the current stage finds each region that has versions.
    version_offsets: BTreeMap<Region, Value>,
}

impl Emit for Writer<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.b
    }
}

pub fn write(
    item: &Item,
    graph: &StageGraph,
    chunking: Chunking,
    groups: Groups,
    options: &Options,
) -> (UserProgram, Requests) {
    let mut assumptions = item.assumptions.clone();
    let mut b = Builder::new(item.function.without_code());
    let vpm = chunking.vpm(&b.function.expressions);
    let mut writer = Writer {
        sums: item.deferred.sums.iter().map(|_| b.variable(Type::I32)).collect(),
        record: Record::start(&mut b, &item.function),
        b,
        item,
        uses: use_counts(&item.function),
        layout: item.layout.clone(),
        vpm,
        requests: Requests::default(),
        version_offsets: BTreeMap::new(),
        combines_atomics: options.runs(Pass::CombineAtomics),
    };
    writer.clear_rows();
    writer.start_deferred();
    let chunks = match item.domain.group {
        Some(size) => groups::write(&mut writer, graph, size, groups, &mut assumptions),
        None => batches::write(&mut writer, chunking, &mut assumptions),
    };
    writer.end_deferred();
    writer.record.store(&mut writer.b, vpm);
    let Writer { b, requests, layout, .. } = writer;
    (
        UserProgram { function: lower_variables(b.finish()), layout, vpm, assumptions, chunks },
        requests,
    )
}

impl Writer<'_> {
    /// Rows are read whole, and lanes that are off compute with what no item ever stored. That is
    /// harmless, but like a register, a row may not be read before it is written.
    fn clear_rows(&mut self) {
        let (b, vpm) = (&mut self.b, self.vpm);
        let zero = b.int(0);
        for place in self.layout.places().filter(|place| matches!(place.home, Home::Vpm { .. })) {
            b.count_to(LoopKind::Short, place.rows, |b, row| {
                vpm.write_row(b, place.home, row, zero)
            });
        }
        // A DMA load may fill only part of the first staging row.
        let function = &self.item.function;
        if contains(function, function.nodes(), |op| matches!(op, Op::Load(_) | Op::Atomic(..))) {
            vpm.write_row(b, Home::Vpm { row: vpm.first }, 0, zero);
        }
    }

    fn start_deferred(&mut self) {
        for (sum, &variable) in self.item.deferred.sums.iter().zip(&self.sums) {
            let neutral = sum.op.combiner().map_or(0, ScalarOp::identity).value(&mut self.b);
            self.b.set(variable, neutral);
        }
        for (&region, table) in self.item.deferred.tables.iter() {
            table.clear(&mut self.b, self.vpm, self.layout.place(region));
        }
    }

    fn end_deferred(&mut self) {
        let b = &mut self.b;
        for (sum, &variable) in self.item.deferred.sums.iter().zip(&self.sums) {
            let offset = b.function.floating(self.item.function[sum.offset].op, Type::I32);
            let place = self.layout.place(sum.region);
            let target = Destination { place, offset, mask: b.bool(true), base: b.int(0) };
            let request =
                Request::Atomic { op: sum.op, combine: true, result_used: false, table: None };
            let total = b.get(variable);
            self.requests.add(b, request, target, &[total]);
        }
        if let Some(region) = self.item.deferred.tally {
            let (place, zero) = (self.layout.place(region), b.int(0));
            let target = Destination { place, offset: zero, mask: b.bool(true), base: zero };
            self.requests.add(b, Request::MergeTally, target, &[]);
        }
        for (&region, table) in self.item.deferred.tables.iter() {
            table.merge(b, self.vpm, self.layout.place(region));
        }
    }
}
