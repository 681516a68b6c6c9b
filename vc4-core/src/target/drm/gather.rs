//! Builds the shader of one pass: each pixel finds the items that store to its word, and runs them.
//!
//! Needs: loads that see no store. Leaves: a structured function that has no ids and no stores,
//! and ends by writing the tile colour.
//!
//! A word of narrow units takes an item for each. Nearly always they are neighbours in one row, and
//! share all that they can. Otherwise a loop finds each one's place anew. The best variant assumes
//! that rows are whole words, the usual one tests each word, and the rest always take the loop.

use super::Assumes;
use super::clusters::Cluster;
use super::draft::{Draw, DrawOutput};
use super::inversion::{Analyses, Inversion};
use super::packing::{pack_mask, pack_units};
use super::pixels::{self, PixelPlace};
use super::slice::{Point, Slice, Slicer};
use super::wide::{self, Job, WideLayout};
use crate::analysis::sites::defined_in;
use crate::ir::words::{WORD_BYTES, insert, merge, pack};
use crate::ir::{
    Builder, Expr, Lane, Loop, Node, Op, Region, Rewriter, ScalarOp, Type, Value, for_each_node,
    polynomial,
};
use crate::options::{Options, Pass};

/// `None` if the cluster's address cannot be inverted.
pub fn build(cluster: &Cluster, analyses: &mut Analyses, options: &Options) -> Option<Draw> {
    let kernel = analyses.affines.function;
    let mut inversion = Inversion::of(cluster, analyses)?;
    if inversion.assumptions.iter().any(|&each| analyses.e.constant(each) == Some(0)) {
        return None;
    }
    let slice = Slice::of(cluster, &mut inversion, analyses);
    let Looping { loops, may_spin } = Looping::of(analyses, |repeat| {
        slice.needed.contains(repeat.again) && slice.is_spread(repeat).is_none()
    });
    // Where most pixels may be gaps, whole batches of them can skip the loops.
    let innermost = inversion.map.levels.first().and_then(|level| analyses.e.known(level.pitch));
    let may_be_sparse = innermost.is_none_or(|pitch| pitch.unsigned_abs() > 2 * inversion.map.cell);
    let is_guarded = may_spin || loops && may_be_sparse;
    let mut function = kernel.without_code();
    function.assume_all(inversion.assumptions.iter().copied());
    let own_region = function.regions.push(function.regions[cluster.first().region].clone());
    let fills_cells = slice.fills && inversion.holes.is_empty();
    let job = Job { kernel, cluster, inversion: &inversion, slice: &slice };
    let write = |function, fed: Option<(&WideLayout, Region)>| {
        let (loops, is_guarded) = (loops && fed.is_none(), is_guarded && fed.is_none());
        let rewriter = Rewriter::onto(kernel, Builder::new(function));
        let mut shader = PassWriter {
            rewriter,
            cluster,
            inversion: &inversion,
            slice: &slice,
            own_region,
            is_guarded,
            fed,
        };
        shader.build(loops);
        let unit = shader.rewriter.new.finish();
        if inversion.packed > 1 {
            pack_units(&unit, cluster.unit, fills_cells, loops)
        } else {
            unit
        }
    };
    let mut function = write(function, None);

    // Packed units already share all but their loops.
    let may_be_wide = analyses.assumes == Assumes::Most
        && options.runs(Pass::FourWords)
        && fills_cells
        && cluster.stores.iter().all(|member| member.offset.is_some())
        && u32::from(inversion.map.unit) == WORD_BYTES
        && (loops || inversion.packed == 1);
    let wide_pass = may_be_wide.then(|| wide::choose(job, &function, options)).flatten();
    let wide_pass = wide_pass.map(|(layout, wide_pass)| {
        function = write(wide_pass.function.without_code(), Some((&layout, wide_pass.region)));
        wide_pass
    });
    Some(Draw {
        function,
        output: DrawOutput::Cells { region: cluster.first().region, own_region, fills_cells },
        writes_every_pixel: loops && wide_pass.is_none(),
        wide_pass,
        is_a_guess: inversion.packed > 1,
        always_nests: inversion.always_nests,
        separate_stores: cluster.fixed_stores(),
        map: inversion.map,
    })
}

/// What the loops that a shader runs ask of it.
#[derive(Default)]
pub struct Looping {
    /// Whether there are any.
    pub loops: bool,
    /// Whether a lane with no item could keep one going.
    pub may_spin: bool,
}

impl Looping {
    pub fn of(analyses: &mut Analyses, is_run: impl Fn(&Loop) -> bool) -> Self {
        let (kernel, mut found) = (analyses.affines.function, Self::default());
        for_each_node(kernel.nodes(), &mut |node| match node {
            Node::Loop(repeat) if is_run(repeat) => {
                found.loops = true;
                found.may_spin |= !runs_alike_in_all_lanes(repeat, analyses);
            }
            _ => {}
        });
        found
    }
}

/// Whether a loop's trip count depends on the launch alone, so that a lane with no item, whose
/// ids are junk, cannot keep it going.
fn runs_alike_in_all_lanes(repeat: &Loop, analyses: &mut Analyses) -> bool {
    let function = analyses.affines.function;
    let (inside, deciding) =
        (defined_in(repeat), analyses.dependencies.reach([repeat.again], |_| false));
    let differs = |value: Value| match function[value].op {
        Op::Id(..) | Op::Lane(_) => true,
        Op::Param => !inside.contains(value),
        _ => false,
    };
    !deciding.iter().any(differs) && analyses.affines.trips(repeat).is_some()
}

struct PassWriter<'a> {
    rewriter: Rewriter<'a>,
    cluster: &'a Cluster<'a>,
    inversion: &'a Inversion,
    slice: &'a Slice,
    own_region: Region,
    /// Whether only lanes that have an item run it.
    is_guarded: bool,
    /// Where to find the units, if a wide pass has computed them.
    fed: Option<(&'a WideLayout, Region)>,
}

/// What a pixel, or one unit of it, stores.
#[derive(Clone, Copy)]
struct UnitStore {
    value: Value,
    stored: Value,
}

impl PassWriter<'_> {
    fn build(&mut self, writes_every_pixel: bool) {
        let word = pixels::word(&mut self.rewriter.new);
        let UnitStore { value, stored } = if u32::from(self.inversion.map.unit) == WORD_BYTES {
            let place = pixels::locate(&mut self.rewriter.new, &self.inversion.map, word);
            self.unit(&place, None)
        } else {
            let [bits, mask] = if self.inversion.has_neighbours {
                self.neighbours(word)
            } else {
                self.strangers(word)
            };
            let b = &mut self.rewriter.new;
            let old = pixels::old_word(b);
            UnitStore { value: merge(b, mask, bits, old), stored: b.bool(true) }
        };
        let b = &mut self.rewriter.new;
        b.span = self.rewriter.old[self.cluster.last().value].span;
        pixels::write(b, value, stored, writes_every_pixel && self.inversion.packed == 1);
    }

    /// The same as [`Self::strangers`], for a word that is seldom at the end of a row.
    fn neighbours(&mut self, word: Value) -> [Value; 2] {
        let (b, map) = (&mut self.rewriter.new, &self.inversion.map);
        let count = WORD_BYTES / self.cluster.unit;
        b.function.assume(b.cpu().calc(
            ScalarOp::Or,
            b.cpu().calc(ScalarOp::SLe, count, map.levels[0].count),
            b.cpu().not(map.runs),
        ));
        let first = b.op_with(ScalarOp::Mul, word, count.into());
        let place = pixels::locate(b, map, first);
        let [is_inside, touches] = pixels::overlap(b, first, count);
        let last_start = b.launch(polynomial::sub(b.cpu(), map.levels[0].count, count));
        let is_in_one_row = b.op(ScalarOp::SLe, &[place.steps[0], last_start]);
        let is_whole =
            [is_inside, is_in_one_row].into_iter().fold(place.wanted, |all, it| b.and(all, it));

        let place = PixelPlace { wanted: is_whole, ..place };
        let units: Vec<_> = (0..count).map(|nth| self.unit(&place, Some(nth))).collect();
        let b = &mut self.rewriter.new;
        let (values, stored): (Vec<_>, Vec<_>) =
            units.iter().map(|it| (it.value, it.stored)).unzip();
        let usual =
            vec![pack(b, &values, self.cluster.unit), pack_mask(b, &stored, self.cluster.unit)];
        let is_broken = b.not(is_whole);
        let is_rare = b.and(is_broken, touches);
        let open = b.begin_if(is_rare, Some(false));
        let rare = self.strangers(word);
        let results = self.rewriter.new.end_if(open, rare.to_vec(), usual);
        [results[0], results[1]]
    }

    /// A word whose units may belong to any items, or to none. Gives its new bits, and which they are.
    fn strangers(&mut self, word: Value) -> [Value; 2] {
        let (b, unit) = (&mut self.rewriter.new, i64::from(self.cluster.unit));
        let first = b.op_with(ScalarOp::Mul, word, 4 / unit);
        let inits = [b.int(0); 2];
        let nth = b.begin_counted_with(&inits);
        let (number, byte) = (b.add(first, nth.index), b.op_with(ScalarOp::Mul, nth.index, unit));
        let place = pixels::locate(b, &self.inversion.map, number);
        let UnitStore { value, stored } = self.unit(&place, None);
        let b = &mut self.rewriter.new;
        let ((bits, field), zero) = (insert(b, value, byte, self.cluster.unit), b.int(0));
        let field = b.select(stored, field, zero);
        let bits = b.and(bits, field);
        let merged = vec![b.or(nth.carried[0], bits), b.or(nth.carried[1], field)];
        let results = b.end_counted_with(nth, merged, 4 / unit);
        [results[0], results[1]]
    }

    /// Runs the item at `place`, or one of those that are packed there, or its `nth` neighbour.
    fn unit(&mut self, place: &PixelPlace, nth: Option<u32>) -> UnitStore {
        let point = self.point(place, nth);
        let b = &mut self.rewriter.new;
        let mut wanted = place.wanted;
        if let Some((layout, region)) = self.fed {
            return UnitStore {
                value: layout.fetch(b, region, self.inversion, &point),
                stored: wanted,
            };
        }
        for &(dimension, hole) in &self.inversion.holes {
            let hole = b.launch(hole);
            let is_clear = b.op(ScalarOp::Ne, &[point.positions[dimension], hole]);
            wanted = b.and(wanted, is_clear);
        }
        let guard = self.is_guarded.then(|| pixels::begin_if_live(b, wanted));
        let parts = (self.cluster, self.inversion, self.slice);
        let [mut value, mut stored] =
            Slicer::run(&mut self.rewriter, parts, &point, self.own_region);
        let b = &mut self.rewriter.new;
        if let Some(guard) = guard {
            let skipped = vec![b.undefined(Type::I32), b.bool(self.slice.fills)];
            let results = b.end_if(guard, vec![value, stored], skipped);
            (value, stored) = (results[0], results[1]);
        }
        UnitStore {
            value,
            stored: if b.function.constant(stored) == Some(1) {
                wanted
            } else {
                b.and(wanted, stored)
            },
        }
    }

    fn point(&mut self, place: &PixelPlace, nth: Option<u32>) -> Point {
        let (b, inversion) = (&mut self.rewriter.new, self.inversion);
        let positions = inversion.positions(b, |b, level, ends| {
            let packed = if level == 0 { inversion.packed } else { 1 };
            let ends = ends.map(|end| b.cpu().calc(ScalarOp::SShr, end, packed.ilog2()));
            if let Some(nth) = nth.filter(|_| level == 0) {
                let start = first_of_run(b, place.steps[0], ends, WORD_BYTES / self.cluster.unit);
                return b.op_with(ScalarOp::Add, start, nth.into());
            }
            let position = first_of_run(b, place.steps[level], ends, 1);
            if packed == 1 {
                return position;
            }
            let start = b.op_with(ScalarOp::Mul, position, packed.into());
            let unit = b.lane(Lane::Unit, &[]);
            b.add(start, unit)
        });
        let flat = match inversion.flat_origin {
            Some((origin, sign)) => Some(flat_position(b, inversion, place, origin, sign)),
            None => inversion.flat(b, &positions),
        };
        let address = b.op_with(ScalarOp::Mul, place.position, self.cluster.unit.into());
        Point { positions, flat, in_cell: place.in_cell, address: Some(address) }
    }
}

/// `flat`, for a map whose innermost pitch is `sign`: one word, up or down.
fn flat_position(
    b: &mut Builder,
    inversion: &Inversion,
    place: &PixelPlace,
    origin: Expr,
    sign: i32,
) -> Value {
    let e = &b.function.expressions;
    let mut ends = [e.int(0); 2];
    for (level, dimension) in inversion.map.levels.iter().zip(&inversion.dimensions) {
        let pitch = if sign < 0 { polynomial::sub(e, 0, level.pitch) } else { level.pitch };
        let mut own = [dimension.interval.first, dimension.interval.last];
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

/// Where a run of `count` positions starts, `step` steps into an interval that holds them all.
pub fn first_of_run(b: &mut Builder, step: Value, [first, last]: [Expr; 2], count: u32) -> Value {
    let from = b.launch(first);
    let start = b.add(step, from);
    let last = if count == 1 { last } else { polynomial::sub(b.cpu(), last, count - 1) };
    coordinate(b, start, [first, last])
}

pub fn coordinate(b: &mut Builder, value: Value, ends: [Expr; 2]) -> Value {
    let [first, last] = ends.map(|end| b.launch(end));
    b.lane(Lane::Coordinate, &[value, first, last])
}
