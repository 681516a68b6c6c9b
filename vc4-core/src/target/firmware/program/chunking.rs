//! Chooses how many batches a chunk has, and how many staging rows a program.
//!
//! More batches make DMAs longer and share the loop's overhead, but cost code and registers. More
//! rows make DMAs longer too, but leave room for fewer programs. The cost model ranks the choices.

use std::fmt;

use super::super::emit::{LANES, ROW_BYTES};
use super::super::item::Item;
use super::super::ports::{Home, MAX_GAP, Orientation, Rectangle, Vpm, balanced};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::contains;
use crate::binary::firmware::vpm_areas;
use crate::cost::{Split, TYPICAL_TRIPS, dma_clocks};
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Eq, Mul, Or, SMin, Sub, ULe};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Expressions, Id, Node, Op};

/// The instructions that a chunk, and each of its DMAs, takes besides the items' own.
const CHUNK_OVERHEAD: f32 = 12.0;
const DMA_OVERHEAD: f32 = 8.0;
/// The operations that a chunk may have, to stay within the instruction cache.
const MAX_CODE: f32 = 480.0;
/// A dearer choice must be this much faster than a cheaper one.
const WORTHWHILE: f32 = 0.93;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chunking {
    pub batches: u32,
    /// Whether the batches follow one another along the range's first axis, 0, or its second, 1.
    pub axis: usize,
    pub staging: u32,
    pub transposed: bool,
}

impl Chunking {
    pub const MAX_BATCHES: u32 = 8;

    pub fn choose(item: &Item, most_batches: u32) -> Self {
        let e = item.function.expressions.clone();
        let transposed = needs_columns(item, &e);
        let mut best = Self { batches: 1, axis: 0, staging: 1, transposed };
        let mut best_time = f32::INFINITY;
        for axis in 0..item.domain.axes.len().min(2) {
            let differs =
                |value| item.function[value].op == Op::Id(Id::Global, item.domain.axes[axis]);
            let same = Uniformity::with_sources(&item.function, &differs);
            let work = Split::of(&item.function, &same);
            let most = if stores_are_shared(item, item.function.nodes(), &same) {
                most_batches.min(batch_limit(item, axis, work, &e))
            } else {
                1
            };
            for batches in [1, 2, 4, 8].into_iter().filter(|&batches| batches <= most) {
                for staging in [1, 2, 4, 5, 8, 16] {
                    let chunking = Self { batches, axis, staging, transposed };
                    let time = chunking.time(item, work, &e);
                    let costs_nothing = (batches, axis) == (best.batches, best.axis)
                        && chunking.programs(item) == best.programs(item);
                    let margin = if costs_nothing { 1.0 } else { WORTHWHILE };
                    if time < best_time * margin && (axis == 0 || batches > 1) {
                        (best, best_time) = (chunking, time);
                    }
                }
            }
        }
        best
    }

    pub fn vpm(self, e: &Expressions) -> Vpm {
        Vpm {
            first: e.int(-(self.staging as i32)),
            staging: self.staging,
            transposed: self.transposed,
        }
    }

    /// What a chunk of this chunking makes of a whole store.
    pub fn rectangle(self, e: &Expressions, whole: Rectangle) -> Rectangle {
        match self.axis {
            0 => Rectangle { batch_stride: e.calc(Mul, whole.lane_stride, LANES), ..whole },
            _ => whole,
        }
    }

    /// A DMA across several rows of the range needs a gap that fits.
    pub fn assume_strides(self, item: &Item, e: &Expressions, assumptions: &mut Assumptions) {
        let domain = &item.domain;
        for whole in item.bursts.all.iter().filter_map(|burst| burst.whole) {
            if self.axis == 1 && whole.is_contiguous(e) {
                let lanes = e.calc(SMin, domain.extent[domain.axes[0] as usize], LANES);
                let row_bytes = e.calc(Mul, lanes, whole.bytes);
                let gap = e.calc(Sub, whole.batch_stride, row_bytes);
                let fits = e.calc(ULe, gap, MAX_GAP - ROW_BYTES);
                let flat = e.calc(Eq, domain.extent[domain.axes[1] as usize], 1);
                let condition = e.calc(Or, fits, flat);
                assumptions.assume(condition);
            }
        }
    }

    fn programs(self, item: &Item) -> usize {
        vpm_areas(self.staging, item.layout.typical_rows).count()
    }

    /// The time for each batch, with all programs running, given what the batches share and what
    /// each does for itself.
    fn time(self, item: &Item, work: Split, e: &Expressions) -> f32 {
        let (mut dmas, mut engine) = (0.0, 0.0);
        for burst in &item.bursts.all {
            let place = item.layout.place(burst.region);
            if place.private || matches!(place.home, Home::Vpm { .. }) {
                continue;
            }
            let total = burst.stores.len() as u32;
            let (orientation, together, depth) = match burst.whole {
                Some(_) if burst.pitch.is_some() && self.batches == 1 => {
                    let rows = balanced(total, self.staging);
                    (Orientation::Across, rows, rows)
                }
                Some(whole) => {
                    let (vpm, rectangle) = (self.vpm(e), self.rectangle(e, whole));
                    let cut = rectangle.cut(e, vpm, self.batches, self.axis == 1);
                    (cut.orientation, cut.batches, cut.depth)
                }
                None if total == 1 => (Orientation::Across, 1, 1),
                None => (Orientation::Down, 1, balanced(total, self.staging)),
            };
            let (rows, elements) = match orientation {
                Orientation::Across => (together, LANES),
                Orientation::Down => (LANES, together * depth),
            };
            let count = (self.batches.div_ceil(together) * total.div_ceil(depth)) as f32
                * TYPICAL_TRIPS.powi(burst.loops.min(3) as i32);
            dmas += count;
            engine += count * dma_clocks(rows, elements * burst.bytes);
        }
        let mut work = work.for_points(self.batches);
        work.instructions += CHUNK_OVERHEAD + dmas * DMA_OVERHEAD;
        work.clocks(self.programs(item), engine) / self.batches as f32
    }
}

impl fmt::Display for Chunking {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.batches, self.axis) {
            (1, _) => f.write_str("one batch at a time"),
            (batches, 0) => write!(f, "{batches} batches along a row"),
            (batches, _) => write!(f, "{batches} rows side by side"),
        }
    }
}

/// Whether some narrow store skips bytes between lanes, which only columns can do in one DMA.
fn needs_columns(item: &Item, e: &Expressions) -> bool {
    item.bursts.all.iter().filter(|burst| burst.bytes < WORD_BYTES).any(|burst| match burst.whole {
        Some(whole) => !whole.is_contiguous(e) && !whole.is_single(e),
        None => burst
            .stride
            .is_some_and(|stride| e.known(stride).is_none_or(|step| step > burst.bytes as i32)),
    })
}

/// The most batches that can run side by side along an axis.
fn batch_limit(item: &Item, axis: usize, Split { shared, own }: Split, e: &Expressions) -> u32 {
    let function = &item.function;
    let has_requests = contains(function, function.nodes(), |op| {
        matches!(op, Op::Load(_) | Op::Atomic(..)) && !op.is_report()
    });
    let wholes = item.bursts.all.iter().map(|burst| burst.whole).collect::<Option<Vec<_>>>();
    let Some(wholes) = wholes.filter(|_| item.domain.group.is_none() && !has_requests) else {
        return 1;
    };
    let steps = |whole: &Rectangle| {
        let least = if whole.is_contiguous(e) { ROW_BYTES } else { 1 };
        let along_rows = e
            .known(whole.batch_stride)
            .is_none_or(|step| (least..MAX_GAP / 2).contains(&(step as u32)));
        !whole.is_single(e) && (axis == 0 || along_rows)
    };
    if !wholes.iter().all(steps) {
        return 1;
    }
    // An item that loops is long, and then a short range needs every QPU more than longer DMAs.
    // Along the second axis it is worth it for loads that the rows share, or to turn a tile.
    let loops = own.instructions > own.code;
    let shares_loads = shared.fetches >= TYPICAL_TRIPS;
    let turns = wholes.iter().any(|whole| !whole.is_contiguous(e));
    let gains = if axis == 0 { !loops } else { shares_loads || turns && !loops };
    if gains { (((MAX_CODE - shared.code) / own.code.max(1.0)) as u32).max(1) } else { 1 }
}

/// Whether batches would make every store together. In control flow of its own, a batch past the
/// range's end would repeat the last one's stores.
fn stores_are_shared(item: &Item, nodes: &[Node], same: &Uniformity) -> bool {
    nodes.iter().all(|node| match node.condition() {
        None => true,
        Some(condition) if same.is_uniform(condition) => {
            node.bodies().all(|body| stores_are_shared(item, &body.nodes, same))
        }
        Some(_) => !contains(&item.function, std::slice::from_ref(node), Op::has_effect),
    })
}
