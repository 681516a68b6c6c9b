//! Builds the shader of a scatter: a pixel runs an item and keeps one word of one of its records.
//!
//! The item counts its stores as it goes, so one shader serves every store, output and loop. Stores
//! of one body that lie a launch value apart, as a vector's components do, share a record.
//!
//! A *logged* region is one whose loads may see stores that could not be forwarded. Such a load
//! searches the item's earlier records, which the runtime then draws one round at a time.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Style;
use super::accesses::{Scope, Site};
use super::cost::Estimator;
use super::domain::Context;
use super::gather::{coordinate, runs_alike_in_all_lanes};
use super::pixels;
use super::widths::as_loaded;
use crate::binary::drm::{HostStore, Level, NO_STORE, Operand, StoreMap};
use crate::ir::{
    Access, AtomicOp, Axis, Body, Builder, Expr, Function, Id, If, Input, Loop, Memory, Node, Op,
    Region, RegionKind, Rewrite, Rewriter, Scalar, ScalarOp, Type, Value, for_each_node,
    polynomial,
};

/// The most values of one record.
const MAX_VALUES: usize = 16;
/// A search of the log makes a load this much dearer, as far as the estimate goes.
const SEARCH_COST: u32 = 16;

pub(super) struct Records {
    pub function: Function,
    pub map: StoreMap,
    pub cost: Expr,
    /// Each store's `memory` is its region's number.
    pub channels: Vec<Vec<HostStore>>,
    pub tagged: bool,
    pub writes_every_pixel: bool,
    pub rounds: Option<u32>,
    /// The region by which the shader reads earlier records.
    pub log: Region,
}

/// Stores that share an address.
struct Record<'a> {
    sites: Vec<&'a Site<'a>>,
    stores: Vec<HostStore>,
    values: Vec<Value>,
    channel: usize,
}

pub(super) fn build(stores: &[&Site], logged: &EntitySet<Region>, mut context: Context) -> Records {
    let kernel = context.affines.function;
    let (mut records, mut channels) = (group(stores, logged, &mut context), Vec::new());
    for record in &mut records {
        record.channel =
            channels.iter().position(|each| *each == record.stores).unwrap_or_else(|| {
                channels.push(record.stores.clone());
                channels.len() - 1
            });
    }
    let in_loops = stores.iter().any(|site| site.loops().next().is_some());
    let tagged = channels.len() > 1 || in_loops || !logged.is_empty();
    let header = 1 + usize::from(tagged);
    for store in channels.iter_mut().flatten() {
        for operand in [&mut store.value].into_iter().chain(&mut store.expected) {
            if let Operand::Field(field) = operand {
                *field += header as u8;
            }
        }
    }
    let cell = header + records.iter().map(|record| record.values.len()).max().unwrap_or(0);

    let roots = stores.iter().flat_map(|site| {
        kernel[site.value]
            .args
            .iter()
            .copied()
            .chain(site.path.iter().map(|scope| scope.condition()))
    });
    let needed = context.dependencies.reach(roots, |_| false);
    let [mut loops, mut may_spin] = [!logged.is_empty(); 2];
    for_each_node(kernel.nodes(), &mut |node| match node {
        Node::Loop(repeat) if needed.contains(repeat.again) => {
            loops = true;
            may_spin |= !runs_alike_in_all_lanes(repeat, &mut context);
        }
        _ => {}
    });
    let computes = |value| needed.contains(value);
    let estimator = Estimator {
        affines: &mut context.affines,
        e: &context.e,
        computes: &computes,
        runs_once: &|_| false,
    };
    let cost = estimator.estimate(if logged.is_empty() { 1 } else { SEARCH_COST });

    let mut function = kernel.without_code();
    function.expressions = context.e;
    let rounds = (!in_loops).then_some(records.len() as u32);
    let is_used = |axis| {
        needed.iter().any(|value| matches!(kernel[value].op, Op::Id(_, used) if used == axis))
    };
    let mut axes = Axis::ALL;
    // A kernel that never asks for its last ids is hardly ever given a range along them.
    while let [first @ .., last] = axes
        && context.style == Style::Fast
        && !first.is_empty()
        && !is_used(*last)
    {
        let size = function.expressions.input(Input::GlobalSize(*last));
        function.assumptions.push(function.expressions.calc(ScalarOp::Eq, size, 1));
        axes = first;
    }
    let map = record_map(
        cell as u32,
        axes,
        rounds != Some(1) || !logged.is_empty(),
        &function.expressions,
    );
    let mut b = Builder::new(function);
    let log = b.region("records", RegionKind::Constant(Vec::new()));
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
    let (zero, nothing) = (b.int(0), b.int(if tagged { 0 } else { NO_STORE }));
    let guard = may_spin.then(|| (pixels::is_live(&mut b, place.wanted), b.begin_body()));
    let mut ends = SecondaryMap::new();
    for record in &records {
        ends[record.sites[record.sites.len() - 1].value] = Some(record);
    }
    let state = [zero, nothing];
    let mut pass = Recorder {
        stores,
        logged,
        needed,
        ends,
        tagged,
        map: &map,
        place: &place,
        ids,
        log,
        records: &records,
        state,
    };
    let mut rewriter = Rewriter::onto(kernel, b);
    rewriter.nodes(&mut pass, kernel.nodes());
    let (mut b, mut kept) = (rewriter.new, pass.state[KEPT]);
    if let Some((is_live, enclosing)) = guard {
        let body = b.end_body(enclosing, vec![kept]);
        kept =
            b.push_if(is_live, body, Body { nodes: Vec::new(), yields: vec![nothing] }, Some(true))
                [0];
    }
    pixels::write(&mut b, kept, place.wanted, loops);
    Records {
        function: b.finish(),
        map,
        cost,
        channels,
        tagged,
        rounds,
        log,
        writes_every_pixel: loops,
    }
}

fn group<'a>(
    stores: &[&'a Site<'a>],
    logged: &EntitySet<Region>,
    context: &mut Context,
) -> Vec<Record<'a>> {
    let Context { affines, e, .. } = context;
    let function = affines.function;
    let mut records: Vec<Record> = Vec::new();
    for &site in stores {
        let own = affines.of(site.address);
        let offset = records.last().and_then(|record| {
            let leader = record.sites[0];
            let start = affines.of(leader.address);
            let fits =
                leader.path == site.path && record.values.len() < MAX_VALUES && logged.is_empty();
            (fits && start.terms == own.terms)
                .then(|| polynomial::sub(e, own.constant, start.constant))
        });
        if offset.is_none() {
            records.push(Record {
                sites: Vec::new(),
                stores: Vec::new(),
                values: Vec::new(),
                channel: 0,
            });
        }
        let (offset, last) = (offset.unwrap_or_else(|| e.int(0)), records.len() - 1);
        let record = &mut records[last];
        let mut operands =
            function[site.value].args[1..].iter().rev().map(|&value| match function[value].op {
                Op::Launch(expr) if logged.is_empty() => Operand::Launch(expr),
                Op::Constant(bits) if logged.is_empty() => Operand::Launch(e.int(bits as i32)),
                _ => {
                    record.values.push(value);
                    Operand::Field(record.values.len() as u8 - 1)
                }
            });
        let (value, expected) = (operands.next().expect("a store has a value"), operands.next());
        let combiner = if let Op::Atomic(op, _) = site.op { AtomicOp::combiner(op) } else { None };
        let (memory, bytes) = (site.region.as_u32() as u16, site.bytes as u8);
        record.stores.push(HostStore { memory, offset, bytes, value, combiner, expected });
        record.sites.push(site);
    }
    records
}

fn record_map(cell: u32, axes: &[Axis], has_rounds: bool, e: &crate::ir::Expressions) -> StoreMap {
    let mut counts: Vec<_> = axes.iter().map(|&axis| e.input(Input::GlobalSize(axis))).collect();
    counts.extend(has_rounds.then(|| e.int(i32::MAX)));
    let mut pitch = e.int(cell as i32);
    let level = |count: Expr| {
        let shifts = e.constant(pitch).is_some_and(u64::is_power_of_two);
        let level = Level { pitch, count, backwards: false, shifts };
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

/// How many records the item has made, and the pixel's word of them.
const MADE: usize = 0;
const KEPT: usize = 1;

struct Recorder<'a> {
    stores: &'a [&'a Site<'a>],
    records: &'a [Record<'a>],
    logged: &'a EntitySet<Region>,
    needed: EntitySet<Value>,
    /// The record that each store is the last of.
    ends: SecondaryMap<Value, Option<&'a Record<'a>>>,
    tagged: bool,
    map: &'a StoreMap,
    place: &'a pixels::Place,
    ids: [Value; 3],
    log: Region,
    state: [Value; 2],
}

impl Recorder<'_> {
    /// The map has this level unless there is one record.
    fn round(&self) -> Value {
        self.place.steps[self.place.steps.len() - 1]
    }

    fn record(&mut self, rewriter: &mut Rewriter, record: &Record) {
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
        let is_alone = self.records.len() == 1
            && record.sites[0].loops().next().is_none()
            && self.logged.is_empty();
        let is_due = if is_alone {
            b.bool(true)
        } else {
            b.op(ScalarOp::Eq, &[self.state[MADE], self.round()])
        };
        self.state = [
            b.op_with(ScalarOp::Add, self.state[MADE], 1),
            b.select(is_due, own, self.state[KEPT]),
        ];
    }

    /// The `i32` that the item last stored at `address`, or else `original`.
    fn search(&self, b: &mut Builder, region: Region, address: Value, original: Value) -> Value {
        // Its plain stores are all of one width, and so have one channel. No load follows an atomic.
        let is_store = |site: &Site| site.region == region && matches!(site.op, Op::Store(_));
        let first = self.records.iter().find(|record| is_store(record.sites[0]));
        let Some(tag) = first.map(|record| record.channel as i64 + 1) else {
            return original;
        };
        let mut start = b.int(0);
        for (id, level) in self.ids.into_iter().zip(&self.map.levels) {
            let pitch = b.launch(level.pitch);
            let words = b.mul(id, pitch);
            start = b.add(start, words);
        }
        let round_words = b.launch(self.map.levels[self.map.levels.len() - 1].pitch);
        let [start, round_bytes] =
            [start, round_words].map(|words| b.op_with(ScalarOp::Shl, words, 2));
        let (zero, known) = (b.int(0), b.op(ScalarOp::SMin, &[self.state[MADE], self.round()]));
        let any = b.op(ScalarOp::SLt, &[zero, known]);
        let log = Op::Load(Memory { region: Some(self.log), access: Access::Full });
        let search = |b: &mut Builder| {
            let results = b.do_while(&[zero, start, original], |b, params| {
                let [its_tag, its_address, its_value] = [0, 4, 8].map(|field| {
                    let at = b.op_with(ScalarOp::Add, params[1], field);
                    b.inst(log, Type::I32, &[at])
                });
                let same = [
                    b.op_with(ScalarOp::Eq, its_tag, tag),
                    b.op(ScalarOp::Eq, &[its_address, address]),
                ];
                let (hit, next) = (b.and(same[0], same[1]), b.op_with(ScalarOp::Add, params[0], 1));
                let yields =
                    vec![next, b.add(params[1], round_bytes), b.select(hit, its_value, params[2])];
                (yields, b.op(ScalarOp::SLt, &[next, known]))
            });
            vec![results[2]]
        };
        b.if_else(any, search, |_| vec![original])[0]
    }

    fn matters(&self, scopes: &[Scope], results: &[Value]) -> bool {
        results.iter().any(|&result| self.needed.contains(result))
            || self.stores.iter().any(|site| scopes.iter().any(|scope| site.path.contains(scope)))
    }

    fn body(&mut self, rewriter: &mut Rewriter, body: &Body) -> Body {
        let mut body = rewriter.body(self, body);
        body.yields.extend(self.state);
        body
    }

    fn adopt(&mut self, mut results: Vec<Value>) -> Vec<Value> {
        let state = results.split_off(results.len() - 2);
        self.state.copy_from_slice(&state);
        results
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
            Op::Id(id, axis) => {
                let (global, b) = (self.ids[axis as usize], &mut rewriter.new);
                let size = b.input(Input::GroupSize(axis));
                match id {
                    Id::Global => global,
                    Id::Local => b.op(ScalarOp::URem, &[global, size]),
                    Id::Group => b.op(ScalarOp::UDiv, &[global, size]),
                }
            }
            Op::Load(Memory { region: Some(region), access }) if self.logged.contains(region) => {
                let (address, original) = (rewriter.value(data.args[0]), rewriter.copy_inst(value));
                let original = rewriter.new.bitcast(Scalar::I32, original);
                let word = self.search(&mut rewriter.new, region, address, original);
                as_loaded(&mut rewriter.new, word, access, data.ty)
            }
            _ => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        if !self.matters(&[Scope::Arm(branch, true), Scope::Arm(branch, false)], &branch.results) {
            return super::slice::undefined(rewriter, &branch.results);
        }
        let (condition, before) = (rewriter.value(branch.condition), self.state);
        let [then, otherwise] = [&branch.then, &branch.otherwise].map(|body| {
            self.state = before;
            self.body(rewriter, body)
        });
        let results = rewriter.new.push_if(condition, then, otherwise, branch.expected);
        self.adopt(results)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if !self.matters(&[Scope::Loop(repeat)], &repeat.results) {
            return super::slice::undefined(rewriter, &repeat.results);
        }
        let inits = [rewriter.values(&repeat.inits), self.state.to_vec()].concat();
        let params = rewriter.new.loop_params(&inits);
        let own = self.adopt(params.clone());
        rewriter.bind_all(&repeat.params, &own);
        let enclosing = rewriter.new.begin_body();
        let yields = [rewriter.inline(self, &repeat.body), self.state.to_vec()].concat();
        let mut again = rewriter.value(repeat.again);
        if !self.logged.is_empty() {
            // Past its own record, an item no longer sees its stores, and might never end.
            let is_due = rewriter.new.op(ScalarOp::SLe, &[self.state[MADE], self.round()]);
            again = rewriter.new.and(again, is_due);
        }
        let body = rewriter.new.end_body(enclosing, yields);
        let results = rewriter.new.push_loop(params, inits, body, again, repeat.kind);
        self.adopt(results)
    }
}
