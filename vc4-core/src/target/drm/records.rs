//! Builds the shader of a scatter: a pixel runs an item and keeps one word of one of its records.
//!
//! Each record has a round of its own, so one shader serves every store and output. Stores of
//! one body that lie a launch value apart, as a vector's components do, share a record.
//!
//! Needs: stores that stand in no loop.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::draft::{Draw, DrawOutput};
use super::gather::{Looping, coordinate};
use super::inversion::Analyses;
use super::pixels;
use super::rewrite::{is_segment, lies_within};
use super::slice::if_needed;
use crate::analysis::sites::{Scope, Site};
use crate::binary::drm::{HostStore, MapLevel, NO_STORE, RecordWord, StoreMap};
use crate::ir::{
    AtomicOp, Axis, Body, Builder, Carry, Expr, Expressions, Function, If, Input, Lane, Loop, Op,
    Region, Rewrite, Rewriter, Scalar, ScalarOp, Value, polynomial,
};

/// The most values of one record.
const MAX_VALUES: usize = 16;

/// Stores that share an address.
struct StoreRecord<'a> {
    sites: Vec<&'a Site<'a>>,
    stores: Vec<HostStore<Region>>,
    values: Vec<Value>,
    channel: usize,
    round: u32,
}

pub fn build(stores: &[&Site], analyses: &mut Analyses) -> Draw {
    let kernel = analyses.affines.function;

    // Records that do the same share a channel. A record's values follow its tag and offset.
    let (mut records, mut channels) = (group(stores, analyses), Vec::new());
    for record in &mut records {
        record.channel =
            channels.iter().position(|each| *each == record.stores).unwrap_or_else(|| {
                channels.push(record.stores.clone());
                channels.len() - 1
            });
    }
    let tagged = channels.len() > 1;
    let header = 1 + usize::from(tagged);
    for store in channels.iter_mut().flatten() {
        for operand in [&mut store.value].into_iter().chain(&mut store.expected) {
            if let RecordWord::Field(field) = operand {
                *field += header as u8;
            }
        }
    }
    let cell = header + records.iter().map(|record| record.values.len()).max().unwrap_or(0);

    // What the shader needs of the kernel.
    let roots = stores.iter().flat_map(|site| site.inputs(kernel));
    let needed = analyses.dependencies.reach(roots, |_| false);
    let Looping { loops, may_spin } = Looping::of(analyses, |repeat| needed.contains(repeat.again));

    // The map has a record for each item and round, from which a pixel finds its item's ids.
    let mut function = kernel.without_code();
    let rounds = records.len() as u32;
    let is_used = |axis| {
        needed.iter().any(|value| matches!(kernel[value].op, Op::Id(_, used) if used == axis))
    };
    let mut axes = Axis::ALL;
    // A kernel that never asks for its last ids is hardly ever given a range along them.
    while let [first @ .., last] = axes
        && analyses.assumes.is_usual()
        && !first.is_empty()
        && !is_used(*last)
    {
        let size = function.expressions.input(Input::GlobalSize(*last));
        function.assume(function.expressions.calc(ScalarOp::Eq, size, 1));
        axes = first;
    }
    let map = record_map(cell as u32, axes, rounds > 1, &function.expressions);
    let mut b = Builder::new(function);
    let word = pixels::word(&mut b);
    let place = pixels::locate(&mut b, &map, word);
    let ids = [0, 1, 2].map(|axis| {
        if axis >= axes.len() {
            return b.int(0);
        }
        let e = &b.function.expressions;
        let ends = [e.int(0), polynomial::add(e, map.levels[axis].count, -1)];
        coordinate(&mut b, place.steps[axis], ends)
    });

    // It runs that item, and keeps its own word of the record that is due.
    let nothing = b.int(if tagged { 0 } else { NO_STORE });
    let guard = may_spin.then(|| pixels::begin_if_live(&mut b, place.wanted));
    let mut ends = SecondaryMap::new();
    for record in &records {
        ends[record.sites[record.sites.len() - 1].value] = Some(record);
    }
    let mut pass = Recorder {
        records: &records,
        needed: &needed,
        ends,
        tagged,
        place: &place,
        ids,
        kept: nothing,
    };
    let mut rewriter = Rewriter::onto(kernel, b);
    rewriter.nodes(&mut pass, kernel.nodes());
    let (mut b, mut kept) = (rewriter.new, pass.kept);
    if let Some(guard) = guard {
        kept = b.end_if(guard, vec![kept], vec![nothing])[0];
    }
    pixels::write(&mut b, kept, place.wanted, loops);
    let output = DrawOutput::Records { channels, tagged, rounds };
    Draw {
        function: b.finish(),
        map,
        output,
        writes_every_pixel: loops,
        always_nests: true,
        wide_pass: None,
        is_a_guess: false,
        separate_stores: rounds,
    }
}

fn group<'a>(stores: &[&'a Site<'a>], analyses: &mut Analyses) -> Vec<StoreRecord<'a>> {
    let (affines, e) = (&mut analyses.affines, analyses.e);
    let function = affines.function;
    let mut records: Vec<StoreRecord> = Vec::new();
    for &site in stores {
        let own = affines.of(site.address);
        let offset = records.last().and_then(|record| {
            let leader = record.sites[0];
            let start = affines.of(leader.address);
            let fits = leader.path == site.path && record.values.len() < MAX_VALUES;
            (fits && start.terms == own.terms)
                .then(|| polynomial::sub(e, own.constant, start.constant))
        });
        if offset.is_none() {
            records.push(StoreRecord {
                sites: Vec::new(),
                stores: Vec::new(),
                values: Vec::new(),
                channel: 0,
                round: records.len() as u32,
            });
        }
        let (offset, last) = (offset.unwrap_or_else(|| e.int(0)), records.len() - 1);
        let record = &mut records[last];
        let mut operands =
            function[site.value].args[1..].iter().rev().map(|&value| match function[value].op {
                Op::Launch(expr) => RecordWord::Launch(expr),
                Op::Constant(bits) => RecordWord::Launch(e.int(bits as i32)),
                _ => {
                    record.values.push(value);
                    RecordWord::Field(record.values.len() as u8 - 1)
                }
            });
        let (value, expected) = (operands.next().expect("a store has a value"), operands.next());
        let combiner = if let Op::Atomic(op, _) = site.op { AtomicOp::combiner(op) } else { None };
        let (memory, bytes) = (site.region, site.bytes as u8);
        record.stores.push(HostStore { memory, offset, bytes, value, combiner, expected });
        record.sites.push(site);
    }
    records
}

fn record_map(cell: u32, axes: &[Axis], has_rounds: bool, e: &Expressions) -> StoreMap {
    let mut counts: Vec<_> = axes.iter().map(|&axis| e.input(Input::GlobalSize(axis))).collect();
    counts.extend(has_rounds.then(|| e.int(i32::MAX)));
    let mut pitch = e.int(cell as i32);
    let level = |count: Expr| {
        let shifts = e.constant(pitch).is_some_and(u64::is_power_of_two);
        let level = MapLevel { pitch, count, backwards: false, shifts };
        pitch = polynomial::mul(e, pitch, count);
        level
    };
    let levels: Vec<_> = counts.into_iter().map(level).collect();
    StoreMap {
        unit: 4,
        cell,
        origin: e.int(0),
        levels,
        sorted_at_launch: false,
        runs: e.bool(true),
    }
}

struct Recorder<'a> {
    records: &'a [StoreRecord<'a>],
    needed: &'a EntitySet<Value>,
    /// The record that each store is the last of.
    ends: SecondaryMap<Value, Option<&'a StoreRecord<'a>>>,
    tagged: bool,
    place: &'a pixels::PixelPlace,
    ids: [Value; 3],
    /// The pixel's word of its round's record, once the item has made that.
    kept: Value,
}

impl Recorder<'_> {
    /// The map has this level unless there is one record.
    fn round(&self) -> Value {
        self.place.steps[self.place.steps.len() - 1]
    }

    fn record(&mut self, rewriter: &mut Rewriter, record: &StoreRecord) {
        let mut words = vec![rewriter.value(record.sites[0].address)];
        words.extend(rewriter.values(&record.values));
        let b = &mut rewriter.new;
        if self.tagged {
            words.insert(0, b.int(record.channel as i32 + 1));
        }
        let mut own = words[0];
        for (field, &word) in (0..).zip(&words).skip(1) {
            let (is_it, word) =
                (b.op_with(ScalarOp::Eq, self.place.in_cell, field), b.bitcast(Scalar::I32, word));
            own = b.select(is_it, word, own);
        }
        if self.records.len() > 1 {
            let is_due = b.op_with(ScalarOp::Eq, self.round(), record.round.into());
            own = b.select(is_due, own, self.kept);
        }
        self.kept = own;
    }

    /// The first and the last round of the records that a branch makes.
    fn rounds_in(&self, branch: &If) -> Option<[u32; 2]> {
        let is_inside = |record: &&StoreRecord| {
            [true, false].iter().any(|&arm| record.sites[0].path.contains(&Scope::Arm(branch, arm)))
        };
        let mut rounds = self.records.iter().filter(is_inside).map(|record| record.round);
        let first = rounds.next()?;
        Some([first, rounds.next_back().unwrap_or(first)])
    }
}

impl Carry for Recorder<'_> {
    type Slot = ();

    fn read(&self, _: &mut Rewriter, (): ()) -> Value {
        self.kept
    }

    fn write(&mut self, (): (), value: Value) {
        self.kept = value;
    }

    fn written_in(&self, _: &Function, _: &[&Body]) -> Vec<()> {
        vec![()]
    }
}

impl Rewrite for Recorder<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        if let Some(record) = self.ends[value] {
            self.record(rewriter, record);
        }
        match data.op {
            _ if !self.needed.contains(value) => rewriter.new.undefined(data.ty),
            Op::Id(id, axis) => rewriter.new.id_from_global(id, axis, self.ids[axis as usize]),
            Op::Lane(Lane::Segment) => rewriter.new.bool(true),
            _ => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        match self.rounds_in(branch) {
            Some(rounds) if self.records.len() > 1 && is_segment(rewriter.old, branch) => {
                let is_due = lies_within(&mut rewriter.new, self.round(), rounds);
                self.carry_through_arms(rewriter, branch, is_due)
            }
            Some(_) => self.carry_through_if(rewriter, branch),
            None => {
                if_needed(rewriter, self.needed, &branch.results, |it| it.copy_if(self, branch))
            }
        }
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if_needed(rewriter, self.needed, &repeat.results, |it| it.copy_loop(self, repeat))
    }
}
