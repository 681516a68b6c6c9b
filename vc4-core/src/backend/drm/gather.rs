//! Builds the shader of one pass: each pixel finds the items that store to its word, and runs them.
//!
//! Needs: loads that see no store. Leaves: a structured function that has no ids and no stores,
//! and ends by writing the tile colour.
//!
//! A word of narrow units takes an item for each. In the fast style they are neighbours in one
//! row, and share all that they can. Otherwise a loop finds each one's place anew.

use super::accesses::defined_in;
use super::clusters::Cluster;
use super::cost::Estimator;
use super::domain::{Context, Domain};
use super::pixels::{self, Place};
use super::slice::{Point, Slice, Slicer};
use crate::analysis::loops::trips;
use crate::binary::drm::StoreMap;
use crate::ir::{
    Body, Builder, Expr, Function, Lane, LoopKind, Node, Op, Region, Rewriter, ScalarOp, Type,
    Value, for_each_node, polynomial,
};

pub(super) struct Gather {
    /// Its assumptions include those of the map.
    pub function: Function,
    pub map: StoreMap,
    pub cost: Expr,
    pub fills_cells: bool,
    pub writes_every_pixel: bool,
    pub always_nests: bool,
    /// A new name for the output, by which a pixel loads only its own word.
    pub own_region: Region,
}

/// `None` if the cluster's address cannot be inverted.
pub(super) fn build(cluster: &Cluster, mut context: Context) -> Option<Gather> {
    let kernel = context.affines.function;
    let mut domain = Domain::of(cluster, &mut context)?;
    if domain.assumptions.iter().any(|&each| context.e.constant(each) == Some(0)) {
        return None;
    }
    let slice = Slice::of(cluster, &mut domain, &mut context);
    let (mut loops, mut may_spin) = (false, false);
    for_each_node(kernel.nodes(), &mut |node| match node {
        Node::Loop(repeat)
            if slice.needed.contains(repeat.again) && slice.is_unrolled(repeat).is_none() =>
        {
            loops = true;
            may_spin |= !runs_alike_in_all_lanes(repeat, &mut context);
        }
        _ => {}
    });
    // Where most pixels may be gaps, whole batches of them can skip the loops.
    let innermost = domain.map.levels.first().and_then(|level| context.e.constant(level.pitch));
    let may_be_sparse =
        innermost.is_none_or(|pitch| (pitch as i32).unsigned_abs() > 2 * domain.map.cell);
    let is_guarded = may_spin || loops && may_be_sparse;
    let estimator = Estimator {
        affines: &mut context.affines,
        e: &context.e,
        computes: &|value| slice.needed.contains(value),
        runs_once: &|repeat| slice.is_unrolled(repeat).is_some(),
    };
    let cost = estimator.estimate(4 / cluster.unit);

    let mut function = kernel.without_code();
    function.expressions = context.e;
    function.assumptions.extend(&domain.assumptions);
    let own_region = function.regions.push(function.regions[cluster.first().region].clone());
    let rewriter = Rewriter::onto(kernel, Builder::new(function));
    let mut shader =
        Shader { rewriter, cluster, domain: &domain, slice: &slice, own_region, is_guarded };
    shader.build(loops);
    Some(Gather {
        function: shader.rewriter.new.finish(),
        cost,
        fills_cells: slice.fills && domain.holes.is_empty(),
        writes_every_pixel: loops,
        always_nests: domain.always_nests,
        map: domain.map,
        own_region,
    })
}

/// Whether a loop's trip count depends on the launch alone, so that a lane with no item, whose
/// ids are junk, cannot keep it going.
pub(super) fn runs_alike_in_all_lanes(repeat: &crate::ir::Loop, context: &mut Context) -> bool {
    let function = context.affines.function;
    let (inside, deciding) =
        (defined_in(repeat), context.dependencies.reach([repeat.again], |_| false));
    let differs = |value: Value| match function[value].op {
        Op::Id(..) | Op::Lane(_) => true,
        Op::Param => !inside.contains(value),
        _ => false,
    };
    !deciding.iter().any(differs) && trips(repeat, &mut context.affines).is_some()
}

struct Shader<'a> {
    rewriter: Rewriter<'a>,
    cluster: &'a Cluster<'a>,
    domain: &'a Domain,
    slice: &'a Slice,
    own_region: Region,
    /// Whether only lanes that have an item run it.
    is_guarded: bool,
}

/// What a pixel, or one unit of it, stores.
#[derive(Clone, Copy)]
struct Outcome {
    value: Value,
    stored: Value,
}

impl Shader<'_> {
    fn build(&mut self, writes_every_pixel: bool) {
        let word = pixels::word(&mut self.rewriter.new);
        let Outcome { value, stored } = match (self.domain.map.unit, self.domain.packed) {
            (4, 1) => {
                let place = pixels::locate(&mut self.rewriter.new, &self.domain.map, word);
                self.unit(&place, 0)
            }
            (4, _) => self.neighbours(word),
            _ => self.strangers(word),
        };
        let b = &mut self.rewriter.new;
        b.span = self.rewriter.old[self.cluster.last().value].span;
        pixels::write(b, value, stored, writes_every_pixel);
    }

    /// A word whose units are successive steps of the innermost range.
    fn neighbours(&mut self, word: Value) -> Outcome {
        let place = pixels::locate(&mut self.rewriter.new, &self.domain.map, word);
        let is_whole = self.slice.fills && self.domain.holes.is_empty();
        let mut merged = [self.rewriter.new.int(0); 2];
        for index in 0..self.domain.packed {
            let outcome = self.unit(&place, index);
            let shift = self.rewriter.new.int((8 * self.cluster.unit * index) as i32);
            merged = self.insert(merged, outcome, shift);
        }
        if is_whole {
            Outcome { value: merged[0], stored: place.wanted }
        } else {
            self.over_old_word(merged)
        }
    }

    /// A word whose units may belong to any items, or to none.
    fn strangers(&mut self, word: Value) -> Outcome {
        let (b, unit) = (&mut self.rewriter.new, i64::from(self.cluster.unit));
        let first = b.op_with(ScalarOp::Mul, word, 4 / unit);
        let inits = vec![b.int(0); 3];
        let params = b.loop_params(&inits);
        let enclosing = b.begin_body();
        let (number, shift) =
            (b.add(first, params[0]), b.op_with(ScalarOp::Mul, params[0], 8 * unit));
        let place = pixels::locate(b, &self.domain.map, number);
        let outcome = self.unit(&place, 0);
        let [bits, mask] = self.insert([params[1], params[2]], outcome, shift);
        let b = &mut self.rewriter.new;
        let next = b.op_with(ScalarOp::Add, params[0], 1);
        let again = b.op_with(ScalarOp::SLt, next, 4 / unit);
        let body = b.end_body(enclosing, vec![next, bits, mask]);
        let results = b.push_loop(params, inits, body, again, LoopKind::ROLLED);
        self.over_old_word([results[1], results[2]])
    }

    /// Adds a unit to a word's bits, and to the mask of those that are stored.
    fn insert(&mut self, [bits, mask]: [Value; 2], unit: Outcome, shift: Value) -> [Value; 2] {
        let b = &mut self.rewriter.new;
        let (ones, zero) = (b.int((1 << (8 * self.cluster.unit)) - 1), b.int(0));
        let parts = [b.and(unit.value, ones), b.select(unit.stored, ones, zero)];
        let [own_bits, own_mask] = parts.map(|part| b.op(ScalarOp::Shl, &[part, shift]));
        [b.or(bits, own_bits), b.or(mask, own_mask)]
    }

    fn over_old_word(&mut self, [bits, mask]: [Value; 2]) -> Outcome {
        let b = &mut self.rewriter.new;
        let (old, unmasked) = (pixels::old_word(b), b.not(mask));
        let (new, kept) = (b.and(bits, mask), b.and(old, unmasked));
        Outcome { value: b.or(new, kept), stored: b.bool(true) }
    }

    /// Runs the item at `place`, or the `index`th of those that are packed there.
    fn unit(&mut self, place: &Place, index: u32) -> Outcome {
        let point = self.point(place, index);
        let b = &mut self.rewriter.new;
        let mut wanted = place.wanted;
        for &(range, hole) in &self.domain.holes {
            let hole = b.launch(hole);
            let is_clear = b.op(ScalarOp::Ne, &[point.positions[range], hole]);
            wanted = b.and(wanted, is_clear);
        }
        let guard = self.is_guarded.then(|| (pixels::is_live(b, wanted), b.begin_body()));
        let parts = (self.cluster, self.domain, self.slice);
        let [mut value, mut stored] =
            Slicer::run(&mut self.rewriter, parts, &point, self.own_region);
        let b = &mut self.rewriter.new;
        if let Some((is_live, enclosing)) = guard {
            let skipped = vec![b.undefined(Type::I32), b.bool(self.slice.fills)];
            let body = b.end_body(enclosing, vec![value, stored]);
            let results =
                b.push_if(is_live, body, Body { nodes: Vec::new(), yields: skipped }, Some(true));
            (value, stored) = (results[0], results[1]);
        }
        Outcome { value, stored: b.and(wanted, stored) }
    }

    fn point(&mut self, place: &Place, index: u32) -> Point {
        let (b, domain) = (&mut self.rewriter.new, self.domain);
        let mut positions = Vec::with_capacity(domain.ranges.len());
        for (level, range) in domain.ranges.iter().enumerate() {
            let packed = if level == 0 { domain.packed } else { 1 };
            let e = &b.function.expressions;
            let ends =
                [range.first, range.last].map(|end| e.calc(ScalarOp::SShr, end, packed.ilog2()));
            let Some(&step) = place.steps.get(level) else {
                positions.push(b.launch(range.last));
                continue;
            };
            let first = b.launch(ends[0]);
            let position = b.add(step, first);
            let mut position = coordinate(b, position, ends);
            if packed > 1 {
                position = b.op_with(ScalarOp::Mul, position, packed.into());
                position = b.op_with(ScalarOp::Add, position, index.into());
            }
            positions.push(position);
        }
        let flat = match domain.flat_origin {
            Some((origin, sign)) => Some(flat_position(b, domain, place, origin, sign)),
            None => positions.first().copied().filter(|_| domain.ranges[0].atom.is_none()),
        };
        let address = b.op_with(ScalarOp::Mul, place.position, self.cluster.unit.into());
        Point { positions, flat, in_cell: place.in_cell, address }
    }
}

/// `flat`, for a map whose innermost pitch is `sign`: one word, up or down.
fn flat_position(
    b: &mut Builder,
    domain: &Domain,
    place: &Place,
    origin: Expr,
    sign: i32,
) -> Value {
    let e = &b.function.expressions;
    let mut ends = [e.int(0); 2];
    for (level, range) in domain.map.levels.iter().zip(&domain.ranges) {
        let pitch = if sign < 0 { polynomial::sub(e, 0, level.pitch) } else { level.pitch };
        let mut own = [range.first, range.last];
        if level.backwards != (sign < 0) {
            own.reverse();
        }
        for (end, own) in ends.iter_mut().zip(own) {
            let reach = polynomial::mul(e, pitch, own);
            *end = polynomial::add(e, *end, reach);
        }
    }
    let origin = b.launch(origin);
    let flat = if sign < 0 { b.sub(origin, place.position) } else { b.sub(place.position, origin) };
    coordinate(b, flat, ends)
}

pub(super) fn coordinate(b: &mut Builder, value: Value, ends: [Expr; 2]) -> Value {
    let [first, last] = ends.map(|end| b.launch(end));
    b.lane(Lane::Coordinate, &[value, first, last])
}
