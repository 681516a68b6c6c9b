//! The box of items and iterations that one pass runs, and where in its output each point stores.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Style;
use super::accesses::{Dependencies, Scope};
use super::clusters::Cluster;
use super::guards::{self, Guard};
use crate::analysis::affine::{Affine, Affines, Atom, id_count};
use crate::analysis::conditions::conjuncts;
use crate::analysis::loops::{LoopId, trips};
use crate::binary::drm::{Level, MAX_SHIFTED_PITCH, StoreMap};
use crate::ir::{
    Axis, Expr, ExprNode, Expressions, Function, Id, Input, Lane, Op, RegionKind, ScalarOp, Value,
    polynomial,
};

pub(super) struct Domain {
    /// The map's levels, and then the ids that the address does not depend on.
    pub ranges: Vec<Extent>,
    pub map: StoreMap,
    /// The constant of the cell's address, in units, and how many of them a step of `flat` is.
    pub flat_origin: Option<(Expr, i32)>,
    /// The values that are `factor * flat + constant`, where `flat` counts cells as if the lattice
    /// had no gaps. A pixel knows it without dividing.
    pub multiples: SecondaryMap<Value, Option<[Expr; 2]>>,
    /// The conditions that have this value throughout the box.
    pub implied: Vec<(Value, bool)>,
    /// Positions in `ranges` that are ruled out.
    pub holes: Vec<(usize, Expr)>,
    /// How many steps of the innermost range one step of the map's innermost level is.
    pub packed: u32,
    pub assumptions: Vec<Expr>,
    /// Whether the map suits every launch.
    pub always_nests: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// `None` for `flat`, where it stands for all the levels.
    pub atom: Option<Atom>,
    pub first: Expr,
    pub last: Expr,
    size: Expr,
    /// In units; only for a level.
    pitch: Option<Expr>,
}

/// What [`Domain::of`] works with.
pub(super) struct Context<'a, 'f> {
    pub affines: Affines<'f>,
    pub dependencies: &'a Dependencies<'f>,
    pub e: Expressions,
    pub style: Style,
}

impl Domain {
    /// `None` if a loop that moves the address cannot be counted.
    pub fn of(cluster: &Cluster, context: &mut Context) -> Option<Self> {
        let runs = context.e.bool(true);
        let (unit, cell) = (cluster.unit as u8, cluster.bytes / cluster.unit);
        let origin = cluster.start.constant;
        let mut domain = Self {
            ranges: Vec::new(),
            map: StoreMap { unit, cell, origin, levels: Vec::new(), sorted_at_launch: false, runs },
            flat_origin: None,
            multiples: SecondaryMap::new(),
            implied: Vec::new(),
            holes: Vec::new(),
            packed: 1,
            assumptions: Vec::new(),
            always_nests: false,
        };
        domain.add_levels(cluster, context)?;
        let is_dense = domain.ranges.windows(2).all(|pair| {
            pair[0].pitch.map(|pitch| polynomial::mul(&context.e, pitch, pair[0].size))
                == pair[1].pitch
        });
        let innermost = domain.ranges.first().and_then(|range| range.pitch);
        let innermost =
            innermost.and_then(|pitch| context.e.constant(pitch)).map(|bits| bits as i32);
        domain.always_nests = domain.ranges.is_empty() || is_dense && innermost.is_some();
        domain.map.sorted_at_launch = context.style != Style::Fast && !domain.always_nests;
        domain.add_other_ids(&context.e);
        if let Some(pitch) = innermost.filter(|_| !domain.map.sorted_at_launch) {
            domain.find_multiples(cluster, pitch, is_dense, context);
        }
        if context.style == Style::Fast && innermost == Some(1) && domain.can_pack(&context.e) {
            domain.packed = 4 / cluster.unit;
            let output = &context.affines.function.regions[cluster.first().region];
            if let (RegionKind::Param(param), 2..) = (&output.kind, domain.packed) {
                for input in
                    [Input::Misalignment { param: *param }, Input::Length { param: *param }]
                {
                    let bytes = context.e.input(input);
                    domain.assumptions.push(polynomial::is_multiple(&context.e, bytes, 4));
                }
            }
        }
        domain.apply_guards(cluster, context);
        domain.require_single_writers(cluster, context);
        domain.lay_out(context);
        Some(domain)
    }

    fn add_levels(&mut self, cluster: &Cluster, context: &mut Context) -> Option<()> {
        let Context { affines, e, .. } = context;
        let mut start = cluster.start.clone();
        for &axis in Axis::ALL {
            let [global, local, group] =
                [Id::Global, Id::Local, Id::Group].map(|id| Atom::Id(id, axis));
            let is_split = start.coefficient(local).or(start.coefficient(group)).is_some();
            if let Some(factor) = start.coefficient(global).filter(|_| is_split) {
                let terms = vec![(local, e.int(1)), (group, e.input(Input::GroupSize(axis)))];
                let id = Affine { constant: e.int(0), terms }.times(factor, e);
                start = start.without(global).plus(&id, e);
            }
        }
        for &(atom, bytes) in &start.terms {
            let size = match atom {
                Atom::Id(id, axis) => id_count(id, axis, e),
                Atom::Iteration(id) => {
                    let repeat = cluster.first().loops().find(|repeat| LoopId::of(repeat) == id)?;
                    let trips = trips(repeat, affines)?;
                    self.assumptions.push(trips.valid);
                    trips.count
                }
                Atom::Opaque(value) => {
                    let function = affines.function;
                    e.int(function.constant(function[value].args[2])? as i32 + 1)
                }
            };
            self.assumptions.push(polynomial::is_multiple(e, bytes, cluster.unit));
            let pitch = polynomial::exact_quotient(e, bytes, cluster.unit as i32);
            let pitch =
                pitch.unwrap_or_else(|| e.calc(ScalarOp::SShr, bytes, cluster.unit.ilog2()));
            self.ranges.push(Extent { pitch: Some(pitch), ..Extent::whole(Some(atom), size, e) });
        }
        self.ranges.sort_by_key(|range| range.pitch.map(|pitch| likely_size(e, pitch)));
        Some(())
    }

    fn add_other_ids(&mut self, e: &Expressions) {
        for &axis in Axis::ALL {
            let has = |id| self.range_of(Atom::Id(id, axis)).is_some();
            let id = match [Id::Global, Id::Local, Id::Group].map(has) {
                [false, false, false] => Id::Global,
                [_, true, false] => Id::Group,
                [_, false, true] => Id::Local,
                _ => continue,
            };
            self.ranges.push(Extent::whole(Some(Atom::Id(id, axis)), id_count(id, axis, e), e));
        }
    }

    /// Whether rows are likely to start and end at word boundaries.
    fn can_pack(&self, e: &Expressions) -> bool {
        let per_word = 4 / i32::from(self.map.unit);
        let is_whole = |expr: Expr, of: i32| polynomial::split_constant(e, expr).1 % of == 0;
        let mut pitches = self.ranges[1..].iter().filter_map(|range| range.pitch);
        is_whole(self.map.origin, 4)
            && is_whole(self.ranges[0].size, per_word)
            && pitches.all(|pitch| is_whole(pitch, per_word))
    }

    pub fn range_of(&self, atom: Atom) -> Option<usize> {
        self.ranges.iter().position(|range| range.atom == Some(atom))
    }

    /// Finds the multiples of `flat`. If the stores need nothing else of dense levels, it makes
    /// those levels one.
    fn find_multiples(
        &mut self,
        cluster: &Cluster,
        innermost: i32,
        is_dense: bool,
        context: &mut Context,
    ) {
        let Context { affines, e, dependencies, .. } = context;
        let function = affines.function;
        let levels: Vec<_> =
            self.ranges.iter().copied().filter(|range| range.pitch.is_some()).collect();
        let term = |range: &Extent| {
            Some((range.atom?, polynomial::exact_quotient(e, range.pitch?, innermost)?))
        };
        let Some(flat) =
            levels.iter().map(term).collect::<Option<Vec<_>>>().filter(|flat| flat.len() > 1)
        else {
            return;
        };
        for value in index_arithmetic(function) {
            let form = affines.of(value);
            let Some(factor) =
                form.coefficient(flat[0].0).filter(|_| form.terms.len() == flat.len())
            else {
                continue;
            };
            if flat.iter().all(|&(atom, pitch)| {
                form.coefficient(atom) == Some(polynomial::mul(e, pitch, factor))
            }) {
                self.multiples[value] = Some([factor, form.constant]);
            }
        }
        let needed =
            dependencies.reach(roots(function, cluster), |value| self.multiples[value].is_some());
        let is_needed = |atom: Atom| match atom {
            Atom::Id(_, axis) => {
                needed.iter().any(|v| matches!(function[v].op, Op::Id(_, a) if a == axis))
            }
            Atom::Iteration(_) => true,
            Atom::Opaque(value) => needed.contains(value),
        };
        if is_dense && !flat.iter().any(|term| is_needed(term.0)) {
            let outermost = levels[levels.len() - 1].size;
            let size = polynomial::mul(e, flat[flat.len() - 1].1, outermost);
            // A product of the range's sizes alone cannot wrap.
            if flat.iter().any(|term| matches!(term.0, Atom::Opaque(_))) {
                let terms: Vec<_> =
                    flat.iter().zip(&levels).map(|(term, level)| (term.1, level.size)).collect();
                let [zero, most] = [0, i32::MAX - 1].map(|value| e.int(value));
                self.assumptions.push(e.within(
                    crate::ir::Sweep { constant: zero, terms },
                    zero,
                    most,
                ));
            }
            let one = Extent { pitch: levels[0].pitch, ..Extent::whole(None, size, e) };
            self.ranges.splice(..levels.len(), [one]);
        } else if innermost.abs() == 1 && cluster.unit == 4 {
            self.flat_origin = Some((e.calc(ScalarOp::SShr, cluster.start.constant, 2), innermost));
        } else {
            self.multiples.clear();
        }
    }

    fn apply_guards(&mut self, cluster: &Cluster, context: &mut Context) {
        let function = context.affines.function;
        let shared =
            cluster.first().path.iter().filter(|scope| {
                cluster.stores.iter().all(|member| member.site.path.contains(scope))
            });
        let mut conditions = Vec::new();
        for scope in shared {
            if let Scope::Arm(branch, holds) = *scope {
                conditions.extend(conjuncts(function, branch.condition, holds));
            }
        }
        let mut found = Vec::new();
        for (condition, holds) in conditions {
            if let Op::Launch(expr) = function[condition].op {
                let expr = if holds { expr } else { context.e.not(expr) };
                self.map.runs = context.e.calc(ScalarOp::And, self.map.runs, expr);
                self.implied.push((condition, holds));
            } else if let Some((index, guard)) = self.guard(condition, holds, context) {
                found.push((index, guard, (condition, holds)));
            }
        }
        // A hole narrows a range only if it lies at an end, so the ends are settled first.
        found.sort_by_key(|(_, guard, _)| guard.makes_a_hole());
        let e = &context.e;
        for (index, guard, fact) in found {
            let range = &mut self.ranges[index];
            let narrowed = guard.narrow([range.first, range.last], range.size, e);
            if context.style != Style::Fast && e.constant(narrowed.valid) != Some(1) {
                range.first = e.pick(narrowed.valid, narrowed.first, range.first);
                range.last = e.pick(narrowed.valid, narrowed.last, range.last);
                continue;
            }
            self.assumptions.push(narrowed.valid);
            (range.first, range.last) = (narrowed.first, narrowed.last);
            if self.packed > 1 && index == 0 {
                if !guard.is_plain_end(e) {
                    // The range will be rounded out to whole words, so the shader must still ask.
                    continue;
                }
                let whole = Extent::whole(None, range.size, e);
                let own = guard.narrow([whole.first, whole.last], whole.size, e);
                let ends = [own.first, polynomial::add(e, own.last, 1)];
                self.assumptions
                    .extend(ends.map(|end| polynomial::is_multiple(e, end, self.packed)));
            }
            self.implied.push(fact);
            let is_inside = |&hole: &Expr| e.constant(hole) != Some(0);
            self.holes.extend(narrowed.hole.filter(is_inside).map(|hole| (index, hole)));
        }
    }

    /// The range that a condition narrows, and how.
    fn guard(
        &self,
        condition: Value,
        holds: bool,
        context: &mut Context,
    ) -> Option<(usize, Guard)> {
        let Context { affines, e, .. } = context;
        let (op, sides) = guards::compared(affines.function, condition)?;
        let forms = sides.map(|side| affines.of(side));
        let swapped = forms[0].terms.is_empty();
        let (moving, bound) = (usize::from(swapped), forms[usize::from(!swapped)].as_launch()?);
        let (index, factor) = match (&forms[moving].terms[..], self.multiples[sides[moving]]) {
            (&[(atom, factor)], _) => (self.range_of(atom)?, factor),
            (_, Some([factor, _])) if self.ranges[0].atom.is_none() => (0, factor),
            _ => return None,
        };
        // A loop that is run has other iterations than the pixel's.
        if matches!(self.ranges[index].atom, Some(Atom::Iteration(_))) {
            return None;
        }
        let factor = e.constant(factor)? as i32;
        Some((index, Guard::new((op, holds), swapped, (&forms[moving], factor), bound)?))
    }

    /// Items that differ only in an id which the address lacks race for one place, and the last is
    /// taken to win. That needs it to store whenever any of them does.
    fn require_single_writers(&mut self, cluster: &Cluster, context: &mut Context) {
        let function = context.affines.function;
        let deciding = cluster.stores.iter().flat_map(|member| {
            let address = member.offset.is_none().then_some(member.site.address);
            member.site.path.iter().map(|scope| scope.condition()).chain(address)
        });
        let deciding =
            context.dependencies.reach(deciding, |value| self.is_implied(value).is_some());
        for (index, range) in
            self.ranges.iter().enumerate().filter(|(_, range)| range.pitch.is_none())
        {
            let Some(Atom::Id(id, axis)) = range.atom else { continue };
            let reads = |v: Value| matches!(function[v].op, Op::Id(i, a) if a == axis && (i == id || i == Id::Global || id == Id::Global));
            if deciding.iter().any(reads) || self.holes.iter().any(|hole| hole.0 == index) {
                self.assumptions.push(context.e.calc(ScalarOp::SLe, range.last, range.first));
            }
        }
    }

    pub fn is_implied(&self, condition: Value) -> Option<bool> {
        self.implied.iter().find(|fact| fact.0 == condition).map(|fact| fact.1)
    }

    fn lay_out(&mut self, context: &mut Context) {
        let e = &context.e;
        for range in &self.ranges {
            if e.constant(range.first) != Some(0)
                || range.last != polynomial::add(e, range.size, -1)
            {
                let has_items = e.calc(ScalarOp::SLe, range.first, range.last);
                self.map.runs = e.calc(ScalarOp::And, self.map.runs, has_items);
            }
        }
        let per_word = i64::from(self.packed);
        if self.packed > 1 {
            let range = &mut self.ranges[0];
            self.assumptions.extend([
                polynomial::is_multiple(e, range.size, self.packed),
                polynomial::is_multiple(e, self.map.origin, 4),
            ]);
            if range.last != polynomial::add(e, range.size, -1) {
                range.last = e.calc(ScalarOp::Or, range.last, per_word - 1);
            }
            range.first = e.calc(ScalarOp::And, range.first, -per_word);
        }
        let unit = e.int(self.map.unit.into());
        for (index, range) in self.ranges.iter().enumerate() {
            let Some(mut pitch) = range.pitch else { break };
            let skipped = polynomial::mul(e, pitch, range.first);
            let skipped = polynomial::mul(e, skipped, unit);
            self.map.origin = polynomial::add(e, self.map.origin, skipped);
            let count = polynomial::sub(e, range.last, range.first);
            let mut count = polynomial::add(e, count, 1);
            let backwards = likely_size(e, pitch).2;
            if self.packed > 1 {
                let in_words = if index == 0 { &mut count } else { &mut pitch };
                self.assumptions.push(polynomial::is_multiple(e, *in_words, self.packed));
                *in_words = e.calc(ScalarOp::SShr, *in_words, per_word.ilog2());
            }
            let magnitude = e.constant(pitch).map(|bits| (bits as i32).unsigned_abs());
            let shifts = !self.map.sorted_at_launch
                && magnitude
                    .is_some_and(|pitch| pitch.is_power_of_two() && pitch <= MAX_SHIFTED_PITCH);
            self.map.levels.push(Level { pitch, count, backwards, shifts });
        }
        self.map.unit *= self.packed as u8;
    }
}

impl Extent {
    fn whole(atom: Option<Atom>, size: Expr, e: &Expressions) -> Self {
        Self { atom, first: e.int(0), last: polynomial::add(e, size, -1), size, pitch: None }
    }
}

/// All that a cluster's stores are computed from.
pub(super) fn roots(function: &Function, cluster: &Cluster) -> Vec<Value> {
    let mut roots = Vec::new();
    for member in &cluster.stores {
        roots.push(function[member.site.value].args[1]);
        roots.extend(member.offset.is_none().then_some(member.site.address));
        roots.extend(member.site.path.iter().map(|scope| scope.condition()));
    }
    roots
}

/// A guess at a pitch: its degree in the launch's values, its constant factor, and whether it is
/// negative. Launch values are taken to be large and positive.
fn likely_size(e: &Expressions, pitch: Expr) -> (u32, u64, bool) {
    /// Equal factors are one node, so a few nodes can stand for a vast product.
    const DEEPEST: u32 = 8;
    size_to_depth(e, pitch, DEEPEST)
}

fn size_to_depth(e: &Expressions, pitch: Expr, depth: u32) -> (u32, u64, bool) {
    match &e[pitch] {
        ExprNode::Constant { bits, .. } => {
            (0, (*bits as i32).unsigned_abs().into(), (*bits as i32) < 0)
        }
        _ if depth == 0 => (1, 1, false),
        ExprNode::Op { op: ScalarOp::Mul, args, .. } => {
            let [a, b] = [args[0], args[1]].map(|arg| size_to_depth(e, arg, depth - 1));
            (a.0 + b.0, a.1.saturating_mul(b.1), a.2 != b.2)
        }
        ExprNode::Op { op: ScalarOp::Add | ScalarOp::SShr, args, .. } => {
            size_to_depth(e, args[0], depth - 1)
        }
        _ => (1, 1, false),
    }
}

/// The values that are sums and products of ids, counters and launch values.
fn index_arithmetic(function: &Function) -> Vec<Value> {
    use ScalarOp::*;
    let mut found = EntitySet::with_capacity(function.values.len());
    let mut insts = function.insts();
    insts.retain(|&value| {
        let is_index = |&arg: &Value| {
            let op = function[arg].op;
            op.floats()
                || found.contains(arg)
                || matches!(op, Op::Id(..) | Op::Param | Op::Lane(Lane::Coordinate))
        };
        let data = &function[value];
        matches!(data.op, Op::Scalar(Add | Sub | Mul | Shl))
            && data.args.iter().all(is_index)
            && found.insert(value)
    });
    insts
}
