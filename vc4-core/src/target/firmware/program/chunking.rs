//! Chooses the block of items that a lane runs side by side, and how many staging rows a program has.
//!
//! A larger block shares more loads, makes DMAs longer and shares the loop's overhead, but costs
//! code and registers. More rows make DMAs longer too, but leave room for fewer programs. The cost
//! model ranks the choices.

use std::fmt;

use super::super::emit::{LANES, ROW_BYTES};
use super::super::item::{Burst, Item};
use super::super::ports::{Home, MAX_GAP, Orientation, Rectangle, Vpm, balanced, interleave};
use crate::analysis::loops::carried;
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{contains, contains_loop};
use crate::binary::firmware::vpm_areas;
use crate::cost::block::{Blocks, Offset};
use crate::cost::{Work, dma_clocks};
use crate::ir::ScalarOp::{Eq, Mul, Or, SMin, Sub, ULe};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Assumptions, Expressions, Id, Node, Op, Type, for_each_node};
use crate::stages::named_axes;

/// The instructions that a chunk, and each of its DMAs, takes besides the items' own.
const CHUNK_OVERHEAD: f32 = 12.0;
const DMA_OVERHEAD: f32 = 8.0;
/// The instructions that the busiest part of a chunk may have, to stay within the instruction cache.
const MAX_CODE: f32 = 400.0;
/// The same where the twin for the borders often runs too.
const MAX_TWINNED_CODE: f32 = 300.0;
/// The most values that a block's loop may carry.
const MAX_CARRIED: u32 = 32;
/// The last chunk of a row is half idle on average, in a row of about this many items.
const TYPICAL_WIDTH: f32 = 400.0;
/// Two batches, or a word's neighbours, share loads if they make less than this many times one item's.
const SHARING: f32 = 1.8;
/// They share a cache of uniforms.
const QPUS_IN_A_SLICE: u32 = 4;
/// A dearer choice must be this much faster than a cheaper one.
const WORTHWHILE: f32 = 0.93;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chunking {
    /// How many successive items along the range's first axis a lane has.
    pub neighbours: u32,
    pub batches: u32,
    /// Which of the range's axes the batches follow one another along.
    pub axis: usize,
    /// Whether a chunk that the range's end would cut short along that axis overlaps another
    /// instead. Otherwise its spare batches repeat the last one, which hides what they share.
    pub overlaps: bool,
    /// If chunks are numbered down one strip of the range after another, the most in a strip's row.
    pub strip: Option<u32>,
    pub staging: u32,
    pub transposed: bool,
}

/// What a variant may choose from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Allowance {
    /// The most items in a lane.
    pub points: u32,
    /// Whether it may ask that the range be as large as a block.
    pub overlaps: bool,
}

impl Chunking {
    pub const MAX_POINTS: u32 = 32;
    const SINGLE: Self = Self {
        neighbours: 1,
        batches: 1,
        axis: 0,
        overlaps: false,
        strip: None,
        staging: 1,
        transposed: false,
    };

    pub fn choose(item: &Item, allowance: Allowance) -> Self {
        let e = &item.function.expressions;
        let mut single = Self::SINGLE;
        single.transposed = needs_columns(item, e, single.vpm(e));
        let mut blocks = Blocks::of(&item.function, item.domain.axes[0] as usize);
        let weights: Vec<_> =
            item.bursts.all.iter().map(|it| blocks.weight(it.stores[0])).collect();
        let (mut best, mut best_time) = (single, f32::INFINITY);
        for (shape, work) in single.shapes(item, allowance, &mut blocks) {
            for staging in [1, 2, 3, 4, 5, 8, 16] {
                let chunking = Self { staging, ..shape };
                let time = chunking.time(item, work, &weights, e);
                let costs_nothing = Self { staging, ..best } == chunking
                    && chunking.programs(item) == best.programs(item);
                if time < best_time * if costs_nothing { 1.0 } else { WORTHWHILE } {
                    (best, best_time) = (chunking, time);
                }
            }
        }
        best
    }

    pub fn points(self) -> u32 {
        self.neighbours * self.batches
    }

    /// Whether it suits only a large range, and smaller ones are worth a variant of their own.
    pub fn needs_room(self, item: &Item) -> bool {
        self.overlaps && contains_loop(item.function.nodes())
    }

    pub fn vpm(self, e: &Expressions) -> Vpm {
        Vpm {
            first: e.int(-(self.staging as i32)),
            staging: self.staging,
            transposed: self.transposed,
        }
    }

    /// Takes as uniform what a lane's items agree on.
    pub fn agreement(self, item: &Item) -> Uniformity {
        let id = |index: usize| Op::Id(Id::Global, item.domain.axes[index]);
        Uniformity::with_sources(&item.function, &|value| {
            let op = item.function[value].op;
            op == id(self.axis) || self.neighbours > 1 && op == id(0)
        })
    }

    /// What a chunk of this chunking makes of a whole store.
    pub fn rectangle(self, e: &Expressions, burst: &Burst) -> Option<Rectangle> {
        let whole = burst.whole?;
        Some(match self.axis {
            0 => Rectangle { batch_stride: e.calc(Mul, whole.lane_stride, LANES), ..whole },
            1 => whole,
            // Planes often lie further apart than a DMA's rows can.
            _ => whole.in_rows_of(e, burst.plane_stride),
        })
    }

    /// A DMA across several rows of the range needs a gap that fits.
    pub fn assume_strides(self, item: &Item, e: &Expressions, assumptions: &mut Assumptions) {
        let domain = &item.domain;
        let wholes = item.bursts.all.iter().filter_map(|burst| burst.whole);
        for whole in wholes.filter(|_| self.axis == 1) {
            if whole.is_contiguous(e) || whole.words(e, self.vpm(e), self.neighbours) == Some(1) {
                let width = domain.extent[domain.axes[0] as usize];
                let items = e.calc(SMin, width, LANES * self.neighbours);
                let row_bytes = e.calc(Mul, items, whole.lane_stride);
                let gap = e.calc(Sub, whole.batch_stride, row_bytes);
                let fits = e.calc(ULe, gap, MAX_GAP - ROW_BYTES);
                let flat = e.calc(Eq, domain.extent[domain.axes[1] as usize], 1);
                assumptions.assume(e.calc(Or, fits, flat));
            }
        }
    }

    /// The blocks that the item allows and that may gain, the smallest first, each with its work.
    fn shapes(self, item: &Item, allowance: Allowance, blocks: &mut Blocks) -> Vec<(Self, Work)> {
        let (function, e) = (&item.function, &item.function.expressions);
        let alone = blocks.work(&self.offsets(item));
        let mut shapes = vec![(self, alone)];
        if !runs_side_by_side(item, e) {
            return shapes;
        }
        let (loops, carried) = (contains_loop(function.nodes()), carried_values(item));
        let may_overlap = allowance.overlaps && item.assumptions.allowed && may_run_twice(item);
        let axes = item.domain.axes.len().min(if loops && may_overlap { 3 } else { 2 });
        let in_rows = Self { transposed: false, ..self };
        let packed = in_rows.fitting_neighbours(item, e).filter(|_| may_overlap);
        let packed = packed.map(|neighbours| Self { neighbours, ..in_rows });
        let named = if axes > 1 { named_axes(function, Id::Global) } else { [false; 3] };
        let axes = (0..axes).filter(|&index| index == 0 || named[item.domain.axes[index] as usize]);
        for lane in [self].into_iter().chain(packed) {
            for axis in axes.clone() {
                let (neighbours, batches) = (lane.neighbours, 1 + u32::from(axis > 0));
                // A wide batch is often at a border. Column by column, one twin runs at a time.
                let has_twins =
                    neighbours > 1 && axes.clone().any(|it| it == 1) && blocks.has_borders();
                let pair = Self { axis, batches, ..lane };
                if !pair.suits_stores(item, e) {
                    continue;
                }
                let fetches = blocks.work(&pair.offsets(item)).fetches;
                let shares = fetches < alone.fetches * SHARING;
                let overlaps = axis > 0 && may_overlap && (shares || neighbours > 1);
                // The QPUs of a slice then load the same rows, and the slices the same columns.
                let in_tiles = (loops && overlaps).then_some(QPUS_IN_A_SLICE);
                let pair = Self { strip: has_twins.then_some(1).or(in_tiles), ..pair };
                // An item that loops is long, and then a short range needs every QPU more than it
                // does longer DMAs.
                let most = match (axis, loops) {
                    (_, true) if !shares => 0,
                    (0, true) => 1,
                    _ if overlaps => 16,
                    (1, false) => 16,
                    (0 | 1, _) => 8,
                    _ => 0,
                };
                for batches in [1, 2, 3, 4, 5, 8, 16].into_iter().filter(|&count| count <= most) {
                    let shape = Self { batches, overlaps, ..pair };
                    let is_new = batches > 1 || axis == 0 && neighbours > 1;
                    if shape.points() > allowance.points.min(MAX_CARRIED / carried.max(1)) {
                        break;
                    } else if is_new {
                        let mut work = blocks.work(&shape.offsets(item));
                        if !loops {
                            let dmas = item.bursts.all.iter().map(|burst| shape.dmas(burst, e));
                            work.code += dmas.map(|dmas| dmas.preparing as f32).sum::<f32>();
                        }
                        if work.code > if has_twins { MAX_TWINNED_CODE } else { MAX_CODE } {
                            break;
                        }
                        shapes.push((shape, work));
                    }
                }
            }
        }
        shapes.sort_by_key(|shape| shape.0.points());
        shapes
    }

    /// Where a lane's items are, batch by batch.
    fn offsets(self, item: &Item) -> Vec<Offset> {
        let offset = |point: u32| {
            let (mut offset, batch) = ([0; 3], point / self.neighbours);
            let step = if self.axis == 0 { LANES * self.neighbours } else { 1 };
            offset[item.domain.axes[0] as usize] = point % self.neighbours;
            offset[item.domain.axes[self.axis] as usize] += batch * step;
            offset
        };
        (0..self.points()).map(offset).collect()
    }

    /// How many neighbours a lane may have, if their stores make whole words: as many of the item's
    /// narrowest elements as make a word, or in a loop over whole words a few, which may share loads.
    fn fitting_neighbours(self, item: &Item, e: &Expressions) -> Option<u32> {
        let width = |value| match item.function[value].op {
            Op::Element(access) => access.bytes(Type::I32),
            op => op.access_bytes(),
        };
        let count = WORD_BYTES / item.function.insts().into_iter().map(width).min()?;
        let loops = contains_loop(item.function.nodes());
        let count = if count == 1 && loops { interleave::MAX_WORDS } else { count };
        let fills = |burst: &Burst| burst.whole?.words(e, self.vpm(e), count);
        (count > 1 && item.bursts.all.iter().all(|burst| fills(burst).is_some())).then_some(count)
    }

    /// Whether the block's items make every store together, and at places that one DMA reaches.
    fn suits_stores(self, item: &Item, e: &Expressions) -> bool {
        let steps = |burst: &Burst| {
            self.rectangle(e, burst).is_some_and(|whole| {
                let least = if whole.is_contiguous(e) { ROW_BYTES } else { 1 };
                let is_usual = |step: i32| (least..MAX_GAP / 2).contains(&(step as u32));
                self.axis == 0 || e.known(whole.batch_stride).is_none_or(is_usual)
            })
        };
        (self.axis == 0 || item.deferred.sums.is_empty())
            && item.bursts.all.iter().all(steps)
            && stores_are_shared(item, item.function.nodes(), &self.agreement(item))
    }

    fn programs(self, item: &Item) -> usize {
        vpm_areas(self.staging, item.layout.typical_rows).count()
    }

    /// The time for 16 items, with all programs running.
    fn time(self, item: &Item, mut work: Work, weights: &[f32], e: &Expressions) -> f32 {
        let mut engine = 0.0;
        for (burst, weight) in item.bursts.all.iter().zip(weights) {
            let place = item.layout.place(burst.region);
            if !place.is_private() && !matches!(place.home, Home::Vpm { .. }) {
                let Dmas { count, rows, row_bytes, preparing } = self.dmas(burst, e);
                work.instructions += weight * (count as f32 * DMA_OVERHEAD + preparing as f32);
                engine += weight * count as f32 * dma_clocks(rows, row_bytes);
            }
        }
        work.instructions += CHUNK_OVERHEAD;
        let width = LANES * if self.axis == 0 { self.points() } else { self.neighbours };
        let idle =
            if item.domain.axes.len() > 1 { width as f32 / 2.0 / TYPICAL_WIDTH } else { 0.0 };
        work.clocks(self.programs(item), engine) * (1.0 + idle) / self.points() as f32
    }

    fn dmas(self, burst: &Burst, e: &Expressions) -> Dmas {
        let (vpm, total) = (self.vpm(e), burst.stores.len() as u32);
        let rectangle = self.rectangle(e, burst);
        if let Some(whole) = rectangle
            && let Some(words) = whole.words(e, vpm, self.neighbours)
        {
            let together = if self.axis == 0 || words == 1 { self.batches } else { 1 };
            let (rows, times) = (balanced(together * words, self.staging), total / whole.depth);
            let count = times * self.batches / together * (together * words).div_ceil(rows);
            let preparing = times * self.batches * interleave::cost(words);
            return Dmas { count, rows, row_bytes: ROW_BYTES, preparing };
        }
        let (orientation, together, depth) = match rectangle {
            Some(_) if burst.pitch.is_some() && self.batches == 1 => {
                let rows = balanced(total, self.staging);
                return Dmas::of(total.div_ceil(rows), rows, LANES * burst.bytes);
            }
            Some(whole) => {
                let cut = whole.cut(e, vpm, self.batches, self.axis > 0);
                (cut.orientation, cut.batches, cut.depth)
            }
            None if total == 1 => (Orientation::Across, 1, 1),
            None => (Orientation::Down, 1, balanced(total, self.staging)),
        };
        let count = self.batches.div_ceil(together) * total.div_ceil(depth);
        match orientation {
            Orientation::Across => Dmas::of(count, together, LANES * burst.bytes),
            Orientation::Down => Dmas::of(count, LANES, together * depth * burst.bytes),
        }
    }
}

/// What a chunk takes to make one burst.
struct Dmas {
    count: u32,
    rows: u32,
    row_bytes: u32,
    /// The operations that put their words in order.
    preparing: u32,
}

impl Dmas {
    fn of(count: u32, rows: u32, row_bytes: u32) -> Self {
        Self { count, rows, row_bytes, preparing: 0 }
    }
}

impl fmt::Display for Chunking {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.batches, self.axis) {
            (1, _) => f.write_str("one batch at a time"),
            (batches, 0) => write!(f, "{batches} batches along a row"),
            (batches, 1) => write!(f, "{batches} rows side by side"),
            (batches, _) => write!(f, "{batches} planes side by side"),
        }?;
        match self.neighbours {
            1 => Ok(()),
            count => write!(f, ", {count} neighbours in a lane"),
        }
    }
}

/// Whether some narrow store skips bytes between lanes, which only columns can do in one DMA.
fn needs_columns(item: &Item, e: &Expressions, rows: Vpm) -> bool {
    item.bursts.all.iter().filter(|burst| burst.bytes < WORD_BYTES).any(|burst| match burst.whole {
        Some(whole) => {
            !whole.is_contiguous(e) && !whole.is_single(e) && whole.words(e, rows, 1).is_none()
        }
        None => burst
            .stride
            .is_some_and(|stride| e.known(stride).is_none_or(|step| step > burst.bytes as i32)),
    })
}

/// Whether all that the item does to memory is fetches, whole stores and deferred sums.
fn runs_side_by_side(item: &Item, e: &Expressions) -> bool {
    let function = &item.function;
    let is_request = |&value: &_| match function[value].op {
        op if op.is_report() => false,
        Op::Atomic(..) => item.deferred.sum(function, value).is_none(),
        op => matches!(op, Op::Load(_)),
    };
    item.domain.group.is_none()
        && !item.masks_idle_lanes
        && !function.insts().iter().any(is_request)
        && item.bursts.all.iter().all(|burst| burst.whole.is_some_and(|whole| !whole.is_single(e)))
}

/// Whether an item may run on two QPUs, of which one stores. The other may then load what the first
/// has stored, so nothing but the values that it drops may depend on that.
fn may_run_twice(item: &Item) -> bool {
    let function = &item.function;
    let is_updated = |value| function[value].op == Op::OrderedFetch;
    let (steady, mut is_safe) = (Uniformity::with_sources(function, &is_updated), true);
    for_each_node(function.nodes(), &mut |node| {
        is_safe &= match *node {
            Node::Inst(value) => {
                !matches!(function[value].op, Op::Atomic(..)) || steady.is_uniform(value)
            }
            _ => node.condition().is_none_or(|condition| steady.is_uniform(condition)),
        };
    });
    is_safe
}

/// The most values, besides counters, that one of the item's loops carries.
fn carried_values(item: &Item) -> u32 {
    let mut most = 0;
    for_each_node(item.function.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            most = most.max(carried(&item.function, repeat).len());
        }
    });
    most as u32
}

/// In control flow of its own, an item past the range's end would repeat the last one's stores.
fn stores_are_shared(item: &Item, nodes: &[Node], same: &Uniformity) -> bool {
    nodes.iter().all(|node| match node.condition() {
        None => true,
        Some(condition) if same.is_uniform(condition) => {
            node.bodies().all(|body| stores_are_shared(item, &body.nodes, same))
        }
        Some(_) => {
            !contains(&item.function, std::slice::from_ref(node), |op| matches!(op, Op::Store(_)))
        }
    })
}
