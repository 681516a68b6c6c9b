//! Copies the part of a kernel that gives one unit of one cluster: its value, and whether it is stored.
//!
//! A loop that moves the store is one more axis, and only the pixel's iteration of it runs. That
//! needs its body to carry nothing but counters. Otherwise the whole loop runs, and keeps what
//! the pixel's iteration stores.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::clusters::{Cluster, Member};
use super::inversion::{Analyses, Inversion, roots};
use super::rewrite::{is_segment, lies_within};
use crate::analysis::affine::Atom;
use crate::analysis::conditions::compared;
use crate::analysis::loops::{LoopId, carried, counters, tests};
use crate::analysis::sites::{Scope, defined_in};
use crate::ir::{
    Axis, Body, Builder, Carry, Function, Id, If, Lane, Loop, Memory, Op, Region, Rewrite,
    Rewriter, Scalar, ScalarOp, Type, Value,
};

/// What a cluster needs of its kernel.
pub struct Slice {
    pub needed: EntitySet<Value>,
    /// The loops whose iterations are spread over the pixels, each with whether every item makes all its iterations.
    pub spread: Vec<(LoopId, bool)>,
    /// The loads of the very unit that the pixel stores.
    pub own_loads: EntitySet<Value>,
    /// Whether every unit of every cell is stored.
    pub fills: bool,
}

impl Slice {
    /// Takes from `inversion` the shortcuts that do not hold in a loop that is run.
    pub fn of(cluster: &Cluster, inversion: &mut Inversion, analyses: &mut Analyses) -> Self {
        let Analyses { affines, dependencies, .. } = analyses;
        let function = affines.function;
        let reach = |inversion: &Inversion| {
            let given = |value| {
                inversion.multiples[value].is_some() || inversion.implied.outcome(value).is_some()
            };
            let mut needed = dependencies.reach(roots(function, cluster), given);
            // A loop's test is computed for another iteration too, so it takes no shortcut.
            needed.extend(
                dependencies
                    .reach(cluster.first().loops().map(|repeat| repeat.again), |_| false)
                    .iter()
                    .filter(|_| inversion.flat_origin.is_some()),
            );
            needed
        };
        let mut needed = reach(inversion);

        // Of the loops that move the store, those that only count need not be run.
        let is_axis =
            |repeat: &&Loop| inversion.dimension_of(Atom::Iteration(LoopId::of(repeat))).is_some();
        let axes: Vec<_> = cluster.first().loops().filter(is_axis).collect();
        let mut spread = Vec::new();
        for &repeat in &axes {
            let counters = counters(function, repeat);
            let params = carried(function, repeat).into_iter().map(|index| &repeat.params[index]);
            let mut state = params.chain(&repeat.results);
            let only_counts = tests(function, repeat, &counters)
                .iter()
                .any(|test| test.condition == repeat.again);
            if only_counts && !state.any(|&value| needed.contains(value)) {
                spread.extend(affines.trips(repeat).map(|trips| (LoopId::of(repeat), trips.exact)));
            }
        }
        let runs_an_axis = spread.len() < axes.len();
        if runs_an_axis {
            inversion.multiples.clear();
            needed = reach(inversion);
        }

        // A pixel may read its own unit in place, since no other pixel stores there.
        let mut own_loads = EntitySet::new();
        if !runs_an_axis && cluster.bytes == cluster.unit {
            let is_alike = |&value: &Value| match function[value].op {
                Op::Load(memory) => {
                    memory.region == Some(cluster.first().region)
                        && memory.access.bytes(Type::I32) == cluster.unit
                }
                _ => false,
            };
            let loads = needed.iter().filter(is_alike);
            own_loads
                .extend(loads.filter(|&load| affines.of(function[load].args[0]) == cluster.start));
        }

        // The cell is filled if each of its units has a store that always runs.
        let is_certain = |scope: &Scope| match *scope {
            Scope::Arm(branch, holds) => {
                is_segment(function, branch)
                    || inversion.implied.implies(function, (branch.condition, holds))
            }
            Scope::Loop(repeat) => {
                !axes.iter().any(|&axis| std::ptr::eq(axis, repeat))
                    || spread.contains(&(LoopId::of(repeat), true))
            }
        };
        let certain =
            cluster.stores.iter().filter(|member| member.site.path.iter().all(is_certain));
        let mut filled: Vec<u32> = certain.filter_map(|member| member.offset).collect();
        filled.sort();
        filled.dedup();
        let fills = filled.len() as u32 * cluster.unit == cluster.bytes;
        Self { needed, spread, own_loads, fills }
    }

    pub fn is_spread(&self, repeat: &Loop) -> Option<bool> {
        self.spread.iter().find(|each| each.0 == LoopId::of(repeat)).map(|each| each.1)
    }
}

/// Where in the inversion a unit lies.
pub struct Point {
    /// For each of the inversion's dimensions.
    pub positions: Vec<Value>,
    pub flat: Option<Value>,
    /// Which unit of its cell it is.
    pub in_cell: Value,
    /// Its byte offset in the output.
    /// Only a pixel that has a single unit knows it.
    pub address: Option<Value>,
}

pub struct Slicer<'a> {
    cluster: &'a Cluster<'a>,
    inversion: &'a Inversion,
    slice: &'a Slice,
    point: &'a Point,
    /// What the loads of [`Slice::own_loads`] read.
    own_region: Region,
    members: SecondaryMap<Value, Option<usize>>,
    /// The `i32` stored so far, and whether there is one.
    outcome: [Value; 2],
    /// Whether the axes that are run are at the pixel's iteration.
    on_time: Value,
    /// Of the innermost loop that is run.
    iteration: Value,
}

impl<'a> Slicer<'a> {
    pub fn run(
        rewriter: &mut Rewriter,
        (cluster, inversion, slice): (&'a Cluster<'a>, &'a Inversion, &'a Slice),
        point: &'a Point,
        own_region: Region,
    ) -> [Value; 2] {
        let mut members = SecondaryMap::new();
        for (index, member) in cluster.stores.iter().enumerate() {
            members[member.site.value] = Some(index);
        }
        for &(condition, holds) in &inversion.implied.0 {
            let known = rewriter.new.bool(holds);
            rewriter.bind(condition, known);
        }
        let b = &mut rewriter.new;
        let (outcome, on_time) = ([b.undefined(Type::I32), b.bool(false)], b.bool(true));
        let iteration = b.int(0);
        let mut slicer = Self {
            cluster,
            inversion,
            slice,
            point,
            own_region,
            members,
            outcome,
            on_time,
            iteration,
        };
        rewriter.nodes(&mut slicer, rewriter.old.nodes());
        let [value, stored] = slicer.outcome;
        [value, if slice.fills { on_time } else { stored }]
    }

    fn stores_in(&self, scope: Scope) -> bool {
        self.cluster.stores.iter().any(|member| member.site.path.contains(&scope))
    }

    fn position(&self, atom: Atom) -> Option<Value> {
        self.inversion.dimension_of(atom).map(|index| self.point.positions[index])
    }

    fn id(&self, b: &mut Builder, id: Id, axis: Axis) -> Value {
        let [global, local, group] =
            [Id::Global, Id::Local, Id::Group].map(|id| self.position(Atom::Id(id, axis)));
        match (id, global, local, group) {
            (Id::Local, _, Some(known), _) | (Id::Group, .., Some(known)) => known,
            (_, Some(global), ..) => b.id_from_global(id, axis, global),
            (_, _, Some(local), Some(group)) => b.global_id(axis, group, local),
            _ => unreachable!("an id that the slice needs has a dimension"),
        }
    }

    fn store(&mut self, rewriter: &mut Rewriter, member: &Member) {
        let value = rewriter.value(rewriter.old[member.site.value].args[1]);
        let hit = match member.offset {
            _ if self.cluster.bytes == self.cluster.unit => rewriter.new.bool(true),
            Some(offset) => rewriter.new.op_with(
                ScalarOp::Eq,
                self.point.in_cell,
                (offset / self.cluster.unit).into(),
            ),
            None => {
                let address = rewriter.value(member.site.address);
                let own = self.point.address.expect("four words a pixel need fixed places");
                rewriter.new.op(ScalarOp::Eq, &[address, own])
            }
        };
        let b = &mut rewriter.new;
        let (value, hit) = (b.bitcast(Scalar::I32, value), b.and(hit, self.on_time));
        let [earlier, stored] = self.outcome;
        let is_first = b.function.constant(stored) == Some(0);
        self.outcome = if is_first {
            [value, hit]
        } else {
            [b.select(hit, value, earlier), b.or(stored, hit)]
        };
    }

    /// Whether the pixel's unit lies among those that a segment stores.
    fn may_need(&self, b: &mut Builder, segment: &If) -> Value {
        let stores = self.cluster.stores.iter();
        let inside = stores.filter(|member| member.site.path.contains(&Scope::Arm(segment, true)));
        let ends = inside.map(|member| match member.offset {
            Some(offset) => [offset; 2],
            None => [0, self.cluster.bytes],
        });
        let ends = ends.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
        lies_within(b, self.point.in_cell, ends.map(|end| end / self.cluster.unit))
    }

    /// Runs only iteration number `iteration` of a loop.
    fn one_iteration(
        &mut self,
        rewriter: &mut Rewriter,
        repeat: &Loop,
        iteration: Value,
        exact: bool,
    ) {
        let enter = |rewriter: &mut Rewriter, iteration: Value| {
            let junk = undefined(rewriter, &repeat.params);
            rewriter.bind_all(&repeat.params, &junk);
            counters(rewriter.old, repeat)
                .iter()
                .for_each(|counter| counter.bind_at(rewriter, iteration));
        };
        let test = compared(rewriter.old, repeat.again).filter(|_| !exact);
        let Some((op, sides)) = test else {
            enter(rewriter, iteration);
            rewriter.inline(self, &repeat.body);
            return;
        };
        // It runs if the one before it goes on. The operands are small, so their signs tell.
        let previous = rewriter.new.op_with(ScalarOp::Add, iteration, -1);
        enter(rewriter, previous);
        let sides = sides.map(|side| self.recompute(rewriter, side, repeat));
        let op =
            if matches!(op, ScalarOp::SLt | ScalarOp::ULt) { ScalarOp::SLt } else { ScalarOp::SLe };
        let (goes_on, is_first) =
            (rewriter.new.op(op, &sides), rewriter.new.op_with(ScalarOp::Eq, iteration, 0));
        let runs = rewriter.new.or(goes_on, is_first);
        enter(rewriter, iteration);
        self.carrying_if(rewriter, &OUTCOME, runs, None, |pass, rewriter, runs| {
            if runs {
                rewriter.inline(pass, &repeat.body);
            }
            Vec::new()
        });
    }

    /// An operand of a loop's test, from the loop's parameters as they are bound now.
    fn recompute(&mut self, rewriter: &mut Rewriter, value: Value, repeat: &Loop) -> Value {
        let data = &rewriter.old[value];
        if data.op == Op::Param || !defined_in(repeat).contains(value) {
            return rewriter.value(value);
        }
        if let Op::Id(id, axis) = data.op {
            return self.id(&mut rewriter.new, id, axis);
        }
        let args: Vec<_> =
            data.args.iter().map(|&arg| self.recompute(rewriter, arg, repeat)).collect();
        rewriter.new.inst(data.op, data.ty, &args)
    }
}

impl Rewrite for Slicer<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        if let Some(index) = self.members[value] {
            self.store(rewriter, &self.cluster.stores[index]);
        }
        if !self.slice.needed.contains(value) {
            return rewriter.new.undefined(data.ty);
        }
        if let Some(holds) = self.inversion.implied.outcome(value) {
            return rewriter.new.bool(holds);
        }
        if let Some((multiple, flat)) = self.inversion.multiples[value].zip(self.point.flat) {
            let [factor, constant] = multiple.map(|expr| rewriter.new.launch(expr));
            return rewriter.new.scaled(flat, factor, constant);
        }
        match data.op {
            Op::Id(id, axis) => self.id(&mut rewriter.new, id, axis),
            Op::Lane(Lane::Segment) => rewriter.new.bool(true),
            Op::Lane(Lane::Coordinate) => {
                self.position(Atom::Opaque(value)).unwrap_or_else(|| rewriter.new.int(0))
            }
            Op::Load(memory) if self.slice.own_loads.contains(value) => {
                let args = rewriter.args(value);
                rewriter.new.inst(
                    Op::Load(Memory { region: Some(self.own_region), ..memory }),
                    data.ty,
                    &args,
                )
            }
            _ => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        if ![true, false].into_iter().any(|arm| self.stores_in(Scope::Arm(branch, arm))) {
            let needed = &self.slice.needed;
            return if_needed(rewriter, needed, &branch.results, |it| it.copy_if(self, branch));
        }
        if let Some(body) = self.inversion.implied.arm(rewriter.old, branch) {
            return rewriter.inline(self, body);
        }
        if is_segment(rewriter.old, branch) {
            let is_needed = self.may_need(&mut rewriter.new, branch);
            return self.carry_through_arms(rewriter, branch, is_needed);
        }
        self.carry_through_if(rewriter, branch)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if !self.stores_in(Scope::Loop(repeat)) {
            let needed = &self.slice.needed;
            return if_needed(rewriter, needed, &repeat.results, |it| it.copy_loop(self, repeat));
        }
        let iteration = self.position(Atom::Iteration(LoopId::of(repeat)));
        if let Some((iteration, exact)) = iteration.zip(self.slice.is_spread(repeat)) {
            self.one_iteration(rewriter, repeat, iteration, exact);
            return undefined(rewriter, &repeat.results);
        }
        let (outer, on_time) = (self.iteration, self.on_time);
        self.iteration = rewriter.new.int(0);
        let slots = [Carried::Iteration, Carried::Value, Carried::IsStored];
        let results = self.carrying_loop(rewriter, &slots, repeat, |pass, rewriter| {
            if let Some(iteration) = iteration {
                let is_it = rewriter.new.op(ScalarOp::Eq, &[pass.iteration, iteration]);
                pass.on_time = rewriter.new.and(on_time, is_it);
            }
            let yields = rewriter.inline(pass, &repeat.body);
            pass.iteration = rewriter.new.op_with(ScalarOp::Add, pass.iteration, 1);
            yields
        });
        (self.iteration, self.on_time) = (outer, on_time);
        results
    }
}

#[derive(Clone, Copy)]
pub enum Carried {
    Value,
    IsStored,
    Iteration,
}

const OUTCOME: [Carried; 2] = [Carried::Value, Carried::IsStored];

impl Carry for Slicer<'_> {
    type Slot = Carried;

    fn read(&self, _: &mut Rewriter, slot: Carried) -> Value {
        match slot {
            Carried::Iteration => self.iteration,
            part => self.outcome[part as usize],
        }
    }

    fn write(&mut self, slot: Carried, value: Value) {
        match slot {
            Carried::Iteration => self.iteration = value,
            part => self.outcome[part as usize] = value,
        }
    }

    fn written_in(&self, _: &Function, _: &[&Body]) -> Vec<Carried> {
        OUTCOME.to_vec()
    }
}

/// Copies control flow that has no wanted store, unless none of its results is needed either.
pub fn if_needed(
    rewriter: &mut Rewriter,
    needed: &EntitySet<Value>,
    results: &[Value],
    copy: impl FnOnce(&mut Rewriter) -> Vec<Value>,
) -> Vec<Value> {
    if results.iter().any(|&it| needed.contains(it)) {
        copy(rewriter)
    } else {
        undefined(rewriter, results)
    }
}

fn undefined(rewriter: &mut Rewriter, like: &[Value]) -> Vec<Value> {
    like.iter().map(|&value| rewriter.new.undefined(rewriter.old.ty(value))).collect()
}
