//! The box of items and iterations that one pass runs, and where in its output each point stores.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Assumes;
use super::clusters::Cluster;
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::conditions::common_facts;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::loops::LoopId;
use crate::analysis::ranges::Ranges;
use crate::binary::drm::{MAX_SHIFTED_PITCH, MapLevel, StoreMap};
use crate::ir::words::are_whole;
use crate::ir::{
    Axis, Builder, Expr, ExprNode, Expressions, Function, Id, Input, Lane, Op, RegionKind,
    ScalarOp, Sweep, Value, polynomial,
};
use crate::stages::guards::{self, Decided, Interval};

pub struct Inversion {
    /// The map's levels, and then the ids that the address does not depend on.
    pub dimensions: Vec<Dimension>,
    pub map: StoreMap,
    /// The constant of the cell's address, in units, and how many of them a step of `flat` is.
    pub flat_origin: Option<(Expr, i32)>,
    /// The values that are `factor * flat + constant`, where `flat` counts cells as if the lattice
    /// had no gaps. A pixel knows it without dividing.
    pub multiples: SecondaryMap<Value, Option<[Expr; 2]>>,
    /// The conditions that have this value throughout the box.
    pub implied: Decided,
    /// Positions in `dimensions` that are ruled out.
    pub holes: Vec<(usize, Expr)>,
    /// How many steps of the innermost dimension one step of the map's innermost level is.
    pub packed: u32,
    /// Whether most words hold several steps of that dimension, packed or not.
    pub has_neighbours: bool,
    pub assumptions: Vec<Expr>,
    /// Whether the map suits every launch.
    pub always_nests: bool,
}

#[derive(Clone, Copy)]
pub struct Dimension {
    /// `None` for `flat`, where it stands for all the levels.
    pub atom: Option<Atom>,
    pub interval: Interval,
    /// In units; only for a level.
    pitch: Option<Expr>,
}

/// What is known of a stage, for finding its draws.
pub struct Analyses<'a> {
    pub affines: Affines<'a>,
    pub dependencies: Dependencies<'a>,
    pub ranges: Ranges,
    pub e: &'a Expressions,
    pub assumes: Assumes,
}

impl<'a> Analyses<'a> {
    pub fn new(stage: &'a Function, assumes: Assumes) -> Self {
        let (affines, dependencies) = (Affines::new(stage), Dependencies::of(stage));
        Self { affines, dependencies, ranges: Ranges::of(stage), e: &stage.expressions, assumes }
    }
}

impl Inversion {
    /// `None` if a loop that moves the address cannot be counted.
    pub fn of(cluster: &Cluster, analyses: &mut Analyses) -> Option<Self> {
        let runs = analyses.e.bool(true);
        let (unit, cell) = (cluster.unit as u8, cluster.bytes / cluster.unit);
        let origin = cluster.start.constant;
        let mut inversion = Self {
            dimensions: Vec::new(),
            map: StoreMap { unit, cell, origin, levels: Vec::new(), sorted_at_launch: false, runs },
            flat_origin: None,
            multiples: SecondaryMap::new(),
            implied: Decided::default(),
            holes: Vec::new(),
            packed: 1,
            has_neighbours: false,
            assumptions: Vec::new(),
            always_nests: false,
        };

        // The levels, whose pitches tell whether they nest, and then the ids that the address lacks.
        inversion.add_levels(cluster, analyses)?;
        let is_dense = inversion.dimensions.windows(2).all(|pair| {
            pair[0].pitch.map(|pitch| polynomial::mul(analyses.e, pitch, pair[0].interval.size))
                == pair[1].pitch
        });
        let innermost = inversion.dimensions.first().and_then(|dimension| dimension.pitch);
        let innermost = innermost.and_then(|pitch| analyses.e.known(pitch));
        inversion.always_nests = inversion.dimensions.is_empty() || is_dense && innermost.is_some();
        inversion.map.sorted_at_launch = !analyses.assumes.is_usual() && !inversion.always_nests;
        inversion.add_other_ids(cluster, &mut analyses.affines);
        if let Some(pitch) = innermost.filter(|_| !inversion.map.sorted_at_launch) {
            inversion.find_multiples(cluster, pitch, is_dense, analyses);
        }

        // Narrow units that follow one another share a pixel, if the buffer holds whole words.
        inversion.has_neighbours = analyses.assumes.is_usual() && innermost == Some(1) && unit < 4;
        if inversion.has_neighbours
            && analyses.assumes == Assumes::Most
            && inversion.can_pack(analyses.e)
        {
            inversion.packed = 4 / cluster.unit;
            let output = &analyses.affines.function.regions[cluster.first().region];
            if let (RegionKind::Param(param), 2..) = (&output.kind, inversion.packed) {
                let (skew, length) =
                    (Input::Misalignment { param: *param }, Input::Length { param: *param });
                inversion.assumptions.extend(are_whole(analyses.e, skew, length));
            }
        }

        // The box shrinks to the points that store, and then becomes the map.
        inversion.apply_guards(cluster, analyses);
        inversion.require_single_writers(cluster, analyses);
        inversion.lay_out(analyses);
        Some(inversion)
    }

    fn add_levels(&mut self, cluster: &Cluster, analyses: &mut Analyses) -> Option<()> {
        let (affines, e) = (&mut analyses.affines, analyses.e);
        let (function, mut start) = (affines.function, cluster.start.clone());
        for &axis in Axis::ALL {
            let [global, local, group] =
                [Id::Global, Id::Local, Id::Group].map(|id| Atom::Id(id, axis));
            let is_split = start.coefficient(local).or(start.coefficient(group)).is_some();
            if is_split && start.coefficient(global).is_some() {
                start = start.in_groups(axis, function.id_count(Id::Local, axis), e);
            }
        }
        for &(atom, bytes) in &start.terms {
            let size = match atom {
                Atom::Iteration(id) => {
                    let repeat = cluster.first().loops().find(|repeat| LoopId::of(repeat) == id)?;
                    let trips = affines.trips(repeat)?;
                    self.assumptions.push(trips.valid);
                    trips.count
                }
                _ => atom.axis_size(function)?,
            };
            self.assumptions.push(polynomial::is_multiple(e, bytes, cluster.unit));
            let pitch = polynomial::exact_quotient(e, bytes, cluster.unit as i32);
            let pitch =
                pitch.unwrap_or_else(|| e.calc(ScalarOp::SShr, bytes, cluster.unit.ilog2()));
            self.dimensions
                .push(Dimension { pitch: Some(pitch), ..Dimension::whole(Some(atom), size, e) });
        }
        self.dimensions.sort_by_key(|dimension| dimension.pitch.map(|pitch| likely_size(e, pitch)));
        Some(())
    }

    fn add_other_ids(&mut self, cluster: &Cluster, affines: &mut Affines) {
        let (function, e) = (affines.function, &affines.function.expressions);
        let facts = common_facts(function, cluster.stores.iter().map(|member| member.site));
        let guards = guards::among(&facts, affines);
        for atom in function.insts().into_iter().map(Atom::Opaque) {
            if let (Some(size), None) = (atom.axis_size(function), self.dimension_of(atom)) {
                self.dimensions.push(Dimension::whole(Some(atom), size, e));
            }
        }
        for &axis in Axis::ALL {
            let has = |id| self.dimension_of(Atom::Id(id, axis)).is_some();
            let is_guarded =
                |id| guards.iter().any(|it| it.moving.coefficient(Atom::Id(id, axis)).is_some());
            let ids: &[Id] = match [Id::Global, Id::Local, Id::Group].map(has) {
                // As in `if (get_local_id(0) == 0) *total = sum`.
                [false, false, false] if is_guarded(Id::Local) && !is_guarded(Id::Global) => {
                    &[Id::Local, Id::Group]
                }
                [false, false, false] => &[Id::Global],
                [_, true, false] => &[Id::Group],
                [_, false, true] => &[Id::Local],
                _ => continue,
            };
            let whole =
                |&id| Dimension::whole(Some(Atom::Id(id, axis)), function.id_count(id, axis), e);
            self.dimensions.extend(ids.iter().map(whole));
        }
    }

    /// Whether rows are likely to start and end at word boundaries.
    fn can_pack(&self, e: &Expressions) -> bool {
        let per_word = 4 / i32::from(self.map.unit);
        let is_whole = |expr: Expr, of: i32| polynomial::split_constant(e, expr).1 % of == 0;
        let mut pitches = self.dimensions[1..].iter().filter_map(|dimension| dimension.pitch);
        is_whole(self.map.origin, 4)
            && is_whole(self.dimensions[0].interval.size, per_word)
            && pitches.all(|pitch| is_whole(pitch, per_word))
    }

    pub fn dimension_of(&self, atom: Atom) -> Option<usize> {
        self.dimensions.iter().position(|dimension| dimension.atom == Some(atom))
    }

    /// `flat` at some positions, if anything needs it.
    pub fn flat(&self, b: &mut Builder, positions: &[Value]) -> Option<Value> {
        let Some((_, sign)) = self.flat_origin else {
            return positions.first().copied().filter(|_| self.dimensions[0].atom.is_none());
        };
        Some(self.map.levels.iter().zip(positions).fold(b.int(0), |sum, (level, &position)| {
            let pitch = b.launch(polynomial::mul(b.cpu(), level.pitch, sign));
            b.scaled(position, pitch, sum)
        }))
    }

    /// A position for each dimension. `on_level` gives those of the map's levels, and the rest are the last.
    pub fn positions(
        &self,
        b: &mut Builder,
        mut on_level: impl FnMut(&mut Builder, usize, [Expr; 2]) -> Value,
    ) -> Vec<Value> {
        let position = |(level, dimension): (usize, &Dimension)| {
            let Interval { first, last, .. } = dimension.interval;
            if level < self.map.levels.len() {
                on_level(b, level, [first, last])
            } else {
                b.launch(last)
            }
        };
        self.dimensions.iter().enumerate().map(position).collect()
    }

    /// Finds the multiples of `flat`. If the stores need nothing else of dense levels, it makes
    /// those levels one.
    fn find_multiples(
        &mut self,
        cluster: &Cluster,
        innermost: i32,
        is_dense: bool,
        analyses: &mut Analyses,
    ) {
        let (affines, e, dependencies) =
            (&mut analyses.affines, analyses.e, &analyses.dependencies);
        let function = affines.function;
        let levels: Vec<_> =
            self.dimensions.iter().copied().filter(|dimension| dimension.pitch.is_some()).collect();

        // `flat` is the address, in steps of the innermost level.
        let term = |dimension: &Dimension| {
            Some((dimension.atom?, polynomial::exact_quotient(e, dimension.pitch?, innermost)?))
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

        // If nothing else needs the levels' own positions, `flat` replaces them. Otherwise it is kept
        // only where it is the pixel's word.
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
            let outermost = levels[levels.len() - 1].interval.size;
            let size = polynomial::mul(e, flat[flat.len() - 1].1, outermost);
            // A product of the range's sizes alone cannot wrap.
            if flat.iter().any(|term| matches!(term.0, Atom::Opaque(_))) {
                let terms: Vec<_> = flat
                    .iter()
                    .zip(&levels)
                    .map(|(term, level)| (term.1, level.interval.size))
                    .collect();
                let [zero, most] = [0, i32::MAX - 1].map(|value| e.int(value));
                self.assumptions.push(e.within(Sweep { constant: zero, terms }, zero, most));
            }
            let one = Dimension { pitch: levels[0].pitch, ..Dimension::whole(None, size, e) };
            self.dimensions.splice(..levels.len(), [one]);
        } else if innermost.abs() == 1 && cluster.unit == 4 {
            self.flat_origin = Some((e.calc(ScalarOp::SShr, cluster.start.constant, 2), innermost));
        } else {
            self.multiples.clear();
        }
    }

    fn apply_guards(&mut self, cluster: &Cluster, analyses: &mut Analyses) {
        let (function, e) = (analyses.affines.function, analyses.e);
        let facts = common_facts(function, cluster.stores.iter().map(|member| member.site));
        for &(condition, holds) in &facts {
            if let Op::Launch(expr) = function[condition].op {
                self.map.runs = e.all([self.map.runs, e.is(expr, holds)]);
                self.implied.0.push((condition, holds));
            }
        }
        for guard in guards::among(&facts, &mut analyses.affines) {
            let Some((index, step)) = self.guarded(&guard, e) else {
                self.cap(&guard, function);
                continue;
            };
            let interval = &mut self.dimensions[index].interval;
            let Some(narrowed) = guard.narrow(step, *interval, e) else { continue };
            if !analyses.assumes.is_usual() && e.constant(narrowed.valid) != Some(1) {
                interval.first = e.pick(narrowed.valid, narrowed.interval.first, interval.first);
                interval.last = e.pick(narrowed.valid, narrowed.interval.last, interval.last);
                continue;
            }
            self.assumptions.push(narrowed.valid);
            *interval = narrowed.interval;
            if self.packed > 1 && index == 0 {
                // The interval will be rounded out to whole words. Unless this guard is likely to
                // end at one, the shader must still ask.
                let own = guard.narrow(step, Interval::whole(interval.size, e), e);
                let Some(own) = own.filter(|_| guard.is_plain_end(step, e)) else { continue };
                let ends = [own.interval.first, polynomial::add(e, own.interval.last, 1)];
                self.assumptions
                    .extend(ends.map(|end| polynomial::is_multiple(e, end, self.packed)));
            }
            self.implied.0.push(guard.fact);
            let is_inside = |&hole: &Expr| e.constant(hole) != Some(0);
            self.holes.extend(narrowed.hole.filter(is_inside).map(|hole| (index, hole)));
        }
    }

    /// Narrows several dimensions by one guard, which the shader must still test.
    fn cap(&mut self, guard: &guards::Guard, function: &Function) {
        for (atom, cap) in guard.caps(function).into_iter().flatten() {
            if let Some(index) = self.dimension_of(atom) {
                let last = &mut self.dimensions[index].interval.last;
                *last = function.expressions.calc(ScalarOp::SMin, *last, cap);
            }
        }
    }

    /// The dimension that a guard narrows, and how its operand steps along that.
    fn guarded(&self, guard: &guards::Guard, e: &Expressions) -> Option<(usize, i32)> {
        let (index, step) = match (&guard.moving.terms[..], self.multiples[guard.operand]) {
            // A loop that is run has other iterations than the pixel's.
            ([(Atom::Iteration(_), _)], _) => return None,
            (&[(atom, step)], _) => (self.dimension_of(atom)?, step),
            (_, Some([step, _])) if self.dimensions[0].atom.is_none() => (0, step),
            _ => return None,
        };
        Some((index, e.known(step)?))
    }

    /// Items that differ only in an id which the address lacks race for one place, and the last is
    /// taken to win. That needs it to store whenever any of them does.
    fn require_single_writers(&mut self, cluster: &Cluster, analyses: &mut Analyses) {
        let function = analyses.affines.function;
        let deciding = cluster.stores.iter().flat_map(|member| {
            let address = member.offset.is_none().then_some(member.site.address);
            member.site.conditions().chain(address)
        });
        let deciding =
            analyses.dependencies.reach(deciding, |value| self.implied.outcome(value).is_some());
        for (index, dimension) in
            self.dimensions.iter().enumerate().filter(|(_, dimension)| dimension.pitch.is_none())
        {
            let reads = |value: Value| match (dimension.atom, function[value].op) {
                (Some(Atom::Id(id, axis)), Op::Id(read, along)) => {
                    along == axis && (read == id || read == Id::Global || id == Id::Global)
                }
                (atom, _) => atom == Some(Atom::Opaque(value)),
            };
            if deciding.iter().any(reads) || self.holes.iter().any(|hole| hole.0 == index) {
                self.assumptions.push(analyses.e.calc(
                    ScalarOp::SLe,
                    dimension.interval.last,
                    dimension.interval.first,
                ));
            }
        }
    }

    fn lay_out(&mut self, analyses: &mut Analyses) {
        let e = analyses.e;
        for dimension in &self.dimensions {
            if !dimension.interval.is_whole(e) {
                let has_items =
                    e.calc(ScalarOp::SLe, dimension.interval.first, dimension.interval.last);
                self.map.runs = e.calc(ScalarOp::And, self.map.runs, has_items);
            }
        }
        let per_word = i64::from(self.packed);
        if self.packed > 1 {
            let dimension = &mut self.dimensions[0];
            self.assumptions.extend([
                polynomial::is_multiple(e, dimension.interval.size, self.packed),
                polynomial::is_multiple(e, self.map.origin, 4),
            ]);
            if dimension.interval.last != polynomial::add(e, dimension.interval.size, -1) {
                dimension.interval.last =
                    e.calc(ScalarOp::Or, dimension.interval.last, per_word - 1);
            }
            dimension.interval.first = e.calc(ScalarOp::And, dimension.interval.first, -per_word);
        }
        let unit = e.int(self.map.unit.into());
        for (index, dimension) in self.dimensions.iter().enumerate() {
            let Some(mut pitch) = dimension.pitch else { break };
            let skipped = polynomial::mul(e, pitch, dimension.interval.first);
            let skipped = polynomial::mul(e, skipped, unit);
            self.map.origin = polynomial::add(e, self.map.origin, skipped);
            let mut count = dimension.interval.count(e);
            let backwards = likely_size(e, pitch).2;
            if self.packed > 1 {
                let in_words = if index == 0 { &mut count } else { &mut pitch };
                self.assumptions.push(polynomial::is_multiple(e, *in_words, self.packed));
                *in_words = e.calc(ScalarOp::SShr, *in_words, per_word.ilog2());
            }
            let magnitude = e.known(pitch).map(i32::unsigned_abs);
            let shifts = !self.map.sorted_at_launch
                && magnitude
                    .is_some_and(|pitch| pitch.is_power_of_two() && pitch <= MAX_SHIFTED_PITCH);
            self.map.levels.push(MapLevel { pitch, count, backwards, shifts });
        }
        self.map.unit *= self.packed as u8;
    }
}

impl Dimension {
    fn whole(atom: Option<Atom>, size: Expr, e: &Expressions) -> Self {
        Self { atom, interval: Interval::whole(size, e), pitch: None }
    }
}

/// All that a cluster's stores are computed from.
pub fn roots(function: &Function, cluster: &Cluster) -> Vec<Value> {
    let mut roots = Vec::new();
    for member in &cluster.stores {
        roots.push(function[member.site.value].args[1]);
        roots.extend(member.offset.is_none().then_some(member.site.address));
        roots.extend(member.site.conditions());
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
