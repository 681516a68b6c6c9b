//! Has a pixel compute four of a pass's units at once, so that they share their work.
//!
//! A *wide pass* runs the four side by side, and stores them to scratch memory as the pixel's four
//! samples. The pass itself then only fetches each unit. The four are neighbours in a cell, or
//! along one level, whichever the cost model prefers. A quad's lanes lie along another level, so
//! that they can share the loads which that one does not move.

use super::clusters::Cluster;
use super::gather::first_of_run;
use super::inversion::Inversion;
use super::packing::in_one_pixel;
use super::pixels::given;
use super::slice::{Point, Slice, Slicer};
use crate::analysis::affine::Atom;
use crate::analysis::uniformity::Uniformity;
use crate::binary::drm::{Given, WIDE_TILE_POINTS};
use crate::cost::shader::{QUAD, batch_time, pass_time, typically};
use crate::ir::ScalarOp::*;
use crate::ir::words::WORD_BYTES;
use crate::ir::{
    Builder, Expr, Expressions, Function, Lane, Memory, Op, Region, Rewriter, Term, Type, Value,
    WritePort, polynomial,
};
use crate::opt::{optimise, without_dead_code};
use crate::options::{Options, Pass};
use crate::stages::scratch;

/// The words that a pixel stores.
const SAMPLES: u32 = 4;
/// A tile is this many quads across and down.
const TILE_QUADS: u32 = 16;
/// No wide pass has more quads than this, since scratch memory is limited.
const MAX_QUADS: u32 = 1 << 20;
/// What fetching a unit back takes, and so the least that it must save. In instruction times.
const FETCHING: f32 = 40.0;
/// The most of a unit's time that may be left.
const WORTHWHILE: f32 = 0.7;

pub struct WidePass {
    pub function: Function,
    /// The scratch memory that it fills, in its own function and in the pass's.
    pub region: Region,
    pub points: Expr,
    /// The time that it saves in a launch, as a float, which may be negative.
    pub gain: Expr,
}

/// The units of a cell, or the steps of a level.
#[derive(Clone, Copy)]
struct Direction {
    count: Expr,
    /// How many of a pixel's samples lie along it.
    samples: u32,
}

/// Which pixel computes which units.
pub struct WideLayout {
    /// The cell, and then the levels.
    directions: Vec<Direction>,
    /// The one along which a quad's lanes lie.
    across: usize,
}

/// A digit of a quad's number.
#[derive(Clone, Copy)]
enum Digit {
    /// Quads go across in strips, so that a tile covers a square and its loads stay in the caches.
    InStrip,
    Strip,
    Along(usize),
}

/// A cluster that fills its cells.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub kernel: &'a Function,
    pub cluster: &'a Cluster<'a>,
    pub inversion: &'a Inversion,
    pub slice: &'a Slice,
}

/// The best wide pass for the pass whose shader is `plain`, if any is worth having.
pub fn choose(job: Job, plain: &Function, options: &Options) -> Option<(WideLayout, WidePass)> {
    let (e, packed) = (&plain.expressions, job.inversion.packed as f32);
    let plain = without_dead_code(plain.clone());
    let weighs = options.runs(Pass::WeighFourWords);
    let is_long = |time| !weighs || typically(e, time) / packed > 2.0 * FETCHING;
    is_long(batch_time(&plain, None)).then_some(())?;
    let plain = optimise(plain, options);
    let time = |shader| batch_time(shader, Some(&Uniformity::in_quads(shader)));
    let plain_time = Some(time(&plain)).filter(|&time| is_long(time))?;
    let each = typically(e, plain_time) / packed;

    let mut most = if weighs { (each * WORTHWHILE).min(each - FETCHING) } else { f32::MAX };
    let mut best = None;
    for layout in WideLayout::candidates(job) {
        let (function, region) = layout.wide_pass(job, &plain);
        let function = optimise(function, options);
        let own_time = batch_time(&function, Some(&Uniformity::in_quads(&function)));
        let own = typically(e, own_time) / layout.useful_samples(e) as f32;
        if own < most {
            // An earlier candidate suits the caches better, so a later one must be plainly faster.
            most = own * 0.9;
            best = Some((layout, function, region, own_time));
        }
    }
    let (layout, function, region, own_time) = best?;
    let points = e.calc(Mul, layout.quads(e), QUAD);
    let units = layout.directions.iter().fold(e.int(1), |all, it| e.calc(Mul, all, it.count));
    let pixels = e.calc(UDiv, units, job.inversion.packed);
    let after = [(points, own_time), (pixels, (FETCHING * packed).expr(e))];
    let gain = after.into_iter().fold(pass_time(e, pixels, plain_time), |gain, (pixels, time)| {
        e.calc(FSub, gain, pass_time(e, pixels, time))
    });
    let gain = if weighs { gain } else { 1f32.expr(e) };
    Some((layout, WidePass { function, region, points, gain }))
}

impl WideLayout {
    fn candidates(Job { kernel, inversion, slice, .. }: Job) -> Vec<Self> {
        let (e, cell) = (&kernel.expressions, inversion.map.cell);
        let levels = &inversion.dimensions[..inversion.map.levels.len()];
        let counts =
            [e.int(cell as i32)].into_iter().chain(levels.iter().map(|it| it.interval.count(e)));
        let directions: Vec<_> = counts.map(|count| Direction { count, samples: 1 }).collect();

        // An axis that only the linear index uses is likely to have a single item.
        let is_real = |&direction: &usize| {
            let is_read = match levels[direction - 1].atom {
                Some(Atom::Id(_, axis)) if direction > 1 => (slice.needed.iter())
                    .any(|value| matches!(kernel[value].op, Op::Id(_, read) if read == axis)),
                _ => true,
            };
            is_read && e.known(directions[direction].count).is_none_or(|it| it >= SAMPLES as i32)
        };
        let real: Vec<_> = (1..directions.len()).filter(is_real).collect();
        let blocked = |in_cell: u32, level: Option<usize>| {
            let mut directions = directions.clone();
            directions[0].samples = in_cell;
            level.into_iter().for_each(|level| directions[level].samples = SAMPLES / in_cell);
            let across = real.iter().copied().find(|&other| Some(other) != level).or(level)?;
            Some(Self { directions, across })
        };
        let in_cell = cell.next_power_of_two().min(SAMPLES);
        let of_cell = (in_cell == SAMPLES).then(|| blocked(SAMPLES, None));
        let in_cell = if cell == 2 { cell } else { 1 };
        let of_levels = real.iter().rev().map(|&level| blocked(in_cell, Some(level)));
        of_cell.into_iter().chain(of_levels).flatten().collect()
    }

    /// A cell of three leaves one over.
    fn useful_samples(&self, e: &Expressions) -> u32 {
        let Direction { count, samples } = self.directions[0];
        e.known(count).map_or(SAMPLES, |cell| SAMPLES - samples.saturating_sub(cell as u32))
    }

    fn blocks(&self, direction: usize, e: &Expressions) -> Expr {
        e.div_ceil(self.directions[direction].count, self.directions[direction].samples)
    }

    /// Each with its radix, the lowest first.
    fn digits(&self, e: &Expressions) -> Vec<(Digit, Expr)> {
        let quads = e.div_ceil(self.blocks(self.across, e), QUAD);
        let strips = e.calc(SMax, e.div_ceil(quads, TILE_QUADS), 1);
        let along = |is_blocked: bool| {
            let others = (0..self.directions.len()).filter(|&it| it != self.across);
            let others = others.filter(move |&it| (self.directions[it].samples > 1) == is_blocked);
            others.map(|it| (Digit::Along(it), self.blocks(it, e)))
        };
        let digits = [(Digit::InStrip, e.div_ceil(quads, strips))].into_iter().chain(along(true));
        let digits = digits.chain([(Digit::Strip, strips)]).chain(along(false));
        // The bounds change nothing, but make dividing and multiplying by a radix cheap.
        digits
            .map(|(digit, radix)| (digit, e.calc(SMax, e.calc(SMin, radix, MAX_QUADS), 1)))
            .collect()
    }

    fn quads(&self, e: &Expressions) -> Expr {
        let product = |all, (_, radix)| e.calc(SMin, e.calc(Mul, all, e.wide(radix)), MAX_QUADS);
        e.narrow(self.digits(e).into_iter().fold(e.wide(1), product))
    }

    /// Where a block starts. The last one of a level is moved back, so that it has only real steps.
    fn start(&self, b: &mut Builder, direction: usize, block: Value) -> Value {
        let Direction { count, samples } = self.directions[direction];
        let start = b.op_with(Mul, block, samples.into());
        if direction == 0 || samples == 1 {
            return start;
        }
        let last = b.launch(polynomial::sub(b.cpu(), count, samples));
        b.op(SMin, &[start, last])
    }

    /// `plain` gives the regions and the assumptions.
    fn wide_pass(&self, job: Job, plain: &Function) -> (Function, Region) {
        let (e, mut b) = (&plain.expressions, Builder::new(plain.without_code()));
        let quads = self.quads(e);
        let tile_quads = WIDE_TILE_POINTS / QUAD;
        let bytes =
            e.calc(Mul, e.div_ceil(quads, tile_quads), WIDE_TILE_POINTS * SAMPLES * WORD_BYTES);
        let region = scratch::declare(&mut b, "four words a pixel", bytes);
        let is_long_enough = |it: &Direction| e.calc(SLe, it.samples, it.count);
        b.function.assume_all(self.directions[1..].iter().map(is_long_enough));

        let blocks = self.own_blocks(&mut b, quads);
        let point = self.point(&mut b, job.inversion, &blocks);
        let mut rewriter = Rewriter::onto(job.kernel, b);
        let parts = (job.cluster, job.inversion, job.slice);
        let [value, stored] = Slicer::run(&mut rewriter, parts, &point, job.cluster.first().region);
        let mut b = rewriter.new;
        b.span = job.kernel[job.cluster.last().value].span;
        b.effect(Op::Write(WritePort::TileColour), &[value, stored]);

        let unit = b.finish();
        let same = Uniformity::with_sources(&unit, &|value| unit[value].op == Op::Lane(Lane::Unit));
        let write = |b: &mut Builder, values: &[Value], _: &[Value]| {
            values.iter().for_each(|&value| b.effect(Op::Write(WritePort::TileSample), &[value]));
        };
        (in_one_pixel(&unit, SAMPLES, &same, &write), region)
    }

    /// The pixel's block along each direction. A pixel beyond the last takes that one again.
    fn own_blocks(&self, b: &mut Builder, quads: Expr) -> Vec<Value> {
        let (e, side) = (&b.cpu().clone(), i64::from(TILE_QUADS));
        let [x, y] = [Lane::PixelX, Lane::PixelY].map(|axis| b.lane(axis, &[]));
        let [[column, quad_x, tile_x], [row, quad_y, tile_y]] = [x, y].map(|at| {
            let quad = b.op_with(UShr, at, 1);
            [
                b.op_with(And, at, 1),
                b.op_with(And, quad, side - 1),
                b.op_with(UShr, quad, side.ilog2().into()),
            ]
        });
        let (two, side, width) = (b.int(2), b.int(side as i32), given(b, Given::Width, 0));
        let (lane, tiles) =
            (b.scaled(row, two, column), b.op_with(UShr, width, (2 * TILE_QUADS).ilog2().into()));
        let tile = b.op(Mul24, &[tile_y, tiles]);
        let tile = b.add(tile, tile_x);
        let quad = [quad_y, quad_x].into_iter().fold(tile, |high, low| b.scaled(high, side, low));
        let first = b.launch(e.calc(UShr, Given::Position.input(0), QUAD.ilog2()));
        let (quad, last) =
            (b.add(quad, first), b.launch(e.calc(UMin, e.calc(Sub, quads, 1), MAX_QUADS)));
        // Taking it from one lane shows that all four agree.
        let args = [b.op(UMin, &[quad, last]), b.int(0)];
        let mut rest = b.lane(Lane::FromQuad, &args);

        let (mut blocks, digits) = (vec![lane; self.directions.len()], self.digits(e));
        for (place, &(digit, radix)) in digits.iter().enumerate() {
            let radix = b.launch(radix);
            let own = if place + 1 == digits.len() { rest } else { b.op(URem, &[rest, radix]) };
            rest = b.op(UDiv, &[rest, radix]);
            let lanes = match digit {
                Digit::Along(direction) => {
                    blocks[direction] = own;
                    continue;
                }
                Digit::InStrip => b.int(QUAD as i32),
                Digit::Strip => b.launch(e.calc(Mul, digits[0].1, QUAD)),
            };
            blocks[self.across] = b.scaled(own, lanes, blocks[self.across]);
        }
        let last = b.launch(e.calc(Sub, self.blocks(self.across, e), 1));
        blocks[self.across] = b.op(SMin, &[blocks[self.across], last]);
        blocks
    }

    /// The unit of those blocks that [`Lane::Unit`] picks.
    fn point(&self, b: &mut Builder, inversion: &Inversion, blocks: &[Value]) -> Point {
        let (sample, in_cell) = (b.lane(Lane::Unit, &[]), self.directions[0].samples);
        let start = self.start(b, 0, blocks[0]);
        let own =
            if in_cell == 1 { b.int(0) } else { b.op_with(And, sample, (in_cell - 1).into()) };
        let (in_level, in_cell) =
            (b.op_with(UShr, sample, in_cell.ilog2().into()), b.add(start, own));
        let positions = inversion.positions(b, |b, level, ends| {
            let samples = self.directions[level + 1].samples;
            let step = self.start(b, level + 1, blocks[level + 1]);
            let start = first_of_run(b, step, ends, samples);
            if samples == 1 { start } else { b.add(start, in_level) }
        });
        let flat = inversion.flat(b, &positions);
        Point { positions, flat, in_cell, address: None }
    }

    /// What the wide pass has stored for a point.
    pub fn fetch(
        &self,
        b: &mut Builder,
        region: Region,
        inversion: &Inversion,
        point: &Point,
    ) -> Value {
        let mut steps = vec![point.in_cell];
        for (&position, dimension) in point.positions.iter().zip(&inversion.dimensions) {
            let first = b.launch(dimension.interval.first);
            steps.push(b.sub(position, first));
        }
        let (mut blocks, mut sample) = (vec![point.in_cell; self.directions.len()], b.int(0));
        for (direction, &Direction { samples, .. }) in self.directions.iter().enumerate().rev() {
            // The mask changes nothing in a pixel that is wanted, and keeps the products cheap.
            let step = b.op_with(And, steps[direction], (MAX_QUADS * QUAD * SAMPLES - 1).into());
            blocks[direction] = b.op_with(UShr, step, samples.ilog2().into());
            if samples > 1 {
                let (start, samples) =
                    (self.start(b, direction, blocks[direction]), b.int(samples as i32));
                let own = b.sub(step, start);
                sample = b.scaled(sample, samples, own);
            }
        }
        let digits = self.digits(b.cpu());
        let (across, width) = (blocks[self.across], b.launch(digits[0].1));
        let (lane, across) = (
            b.op_with(And, across, (QUAD - 1).into()),
            b.op_with(UShr, across, QUAD.ilog2().into()),
        );
        let quad = digits.iter().rev().fold(b.int(0), |high, &(digit, radix)| {
            let own = match digit {
                Digit::InStrip => b.op(URem, &[across, width]),
                Digit::Strip => b.op(UDiv, &[across, width]),
                Digit::Along(direction) => blocks[direction],
            };
            let radix = b.launch(radix);
            let before = b.op(Mul24, &[high, radix]);
            b.add(before, own)
        });
        let four = b.int(SAMPLES as i32);
        let word = [sample, lane].into_iter().fold(quad, |high, low| b.scaled(high, four, low));
        let address = b.op_with(Mul, word, WORD_BYTES.into());
        b.inst(Op::Load(Memory::words(region)), Type::I32, &[address])
    }
}
