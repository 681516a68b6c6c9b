//! Chooses how many batches a chunk has, and how many staging rows a program.
//!
//! More batches make DMAs longer and share the loop's overhead, but cost code and registers. More
//! rows make DMAs longer too, but leave room for fewer programs. A rough model of the QPUs, the
//! TMUs and the DMA engine ranks the choices.

use super::super::emit::{LANES, ROW_BYTES, WORD_BYTES};
use super::super::item::{Assumptions, Item};
use super::super::ports::{self, Home, MAX_GAP, Rectangle, Vpm, balanced};
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::{contains, op_cost};
use crate::binary::firmware::vpm_areas;
use crate::ir::ScalarOp::{Eq, Mul, Or, SMin, Sub, ULe};
use crate::ir::{Expressions, Id, Node, Op};

// Times are in clocks, as in `docs/emulator.md`.
const INSTRUCTION: f32 = 4.0;
const DMA_START: f32 = 45.0;
const DMA_LEAST_ROW: f32 = 7.2;
const DMA_BYTE: f32 = 0.2125;
const TMU_REQUEST: f32 = 16.0;
const QPUS_PER_TMU: f32 = 2.0;
/// How long a QPU waits for a round of loads from memory, and how many it can have in flight.
const LOAD_LATENCY: f32 = 100.0;
const LOADS_IN_FLIGHT: f32 = 8.0;

/// The instructions that a chunk, and each of its DMAs, takes besides the items' own.
const CHUNK_OVERHEAD: f32 = 12.0;
const DMA_OVERHEAD: f32 = 8.0;
/// How often a loop is taken to run.
const TYPICAL_TRIPS: f32 = 32.0;
/// The operations that a chunk may have, to stay within the instruction cache.
const MAX_CODE: f32 = 480.0;
/// A dearer choice must be this much faster than a cheaper one.
const WORTHWHILE: f32 = 0.93;

#[derive(Clone, Copy, Debug)]
pub(in super::super) struct Shape {
    pub batches: u32,
    /// Whether the batches follow one another along the range's first axis, 0, or its second, 1.
    pub axis: usize,
    pub staging: u32,
    pub transposed: bool,
}

/// What the item does, weighted by how often.
#[derive(Clone, Copy, Default)]
struct Work {
    instructions: f32,
    fetches: f32,
    code: f32,
}

impl Shape {
    pub fn choose(item: &Item, most_batches: u32) -> Self {
        let e = item.function.expressions.clone();
        let transposed = needs_columns(item, &e);
        let mut best = Self { batches: 1, axis: 0, staging: 1, transposed };
        let mut best_time = f32::INFINITY;
        for axis in 0..item.space.axes.len().min(2) {
            let differs =
                |value| item.function[value].op == Op::Id(Id::Global, item.space.axes[axis]);
            let same = Uniformity::with_sources(&item.function, &differs);
            let mut work = [Work::default(); 2];
            tally(item, item.function.nodes(), 1.0, &same, &mut work);
            let most = if stores_are_shared(item, item.function.nodes(), &same) {
                most_batches.min(batch_limit(item, axis, work, &e))
            } else {
                1
            };
            for batches in [1, 2, 4, 8].into_iter().filter(|&batches| batches <= most) {
                for staging in [1, 2, 4, 5, 8, 16] {
                    let shape = Self { batches, axis, staging, transposed };
                    let time = shape.time(item, work, &e);
                    let costs_nothing = (batches, axis) == (best.batches, best.axis)
                        && shape.programs(item) == best.programs(item);
                    let margin = if costs_nothing { 1.0 } else { WORTHWHILE };
                    if time < best_time * margin && (axis == 0 || batches > 1) {
                        (best, best_time) = (shape, time);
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

    /// What a chunk of this shape makes of a whole store.
    pub(super) fn rectangle(self, e: &Expressions, whole: Rectangle) -> Rectangle {
        match self.axis {
            0 => Rectangle { batch_stride: e.calc(Mul, whole.lane_stride, LANES), ..whole },
            _ => whole,
        }
    }

    /// A DMA across several rows of the range needs a gap that fits.
    pub(super) fn assume_strides(
        self,
        item: &Item,
        e: &Expressions,
        assumptions: &mut Assumptions,
    ) {
        let space = &item.space;
        for whole in item.bursts.all.iter().filter_map(|burst| burst.whole) {
            if self.axis == 1 && whole.is_contiguous(e) {
                let lanes = e.calc(SMin, space.extent[space.axes[0] as usize], LANES);
                let row_bytes = e.calc(Mul, lanes, whole.bytes);
                let gap = e.calc(Sub, whole.batch_stride, row_bytes);
                let fits = e.calc(ULe, gap, MAX_GAP - ROW_BYTES);
                let flat = e.calc(Eq, space.extent[space.axes[1] as usize], 1);
                let condition = e.calc(Or, fits, flat);
                assumptions.assume(e, condition);
            }
        }
    }

    fn programs(self, item: &Item) -> usize {
        vpm_areas(self.staging, item.layout.typical_rows).count()
    }

    /// The time for each batch, with all programs running, given what the batches share and what
    /// each does for itself.
    fn time(self, item: &Item, [shared, own]: [Work; 2], e: &Expressions) -> f32 {
        let batches = self.batches as f32;
        let programs = self.programs(item) as f32;
        let (mut dmas, mut engine) = (0.0, 0.0);
        for burst in &item.bursts.all {
            let place = item.layout.place(burst.region);
            if place.private || matches!(place.home, Home::Vpm { .. }) {
                continue;
            }
            let total = burst.stores.len() as u32;
            let (shape, together, depth) = match burst.whole {
                Some(_) if burst.pitch.is_some() && self.batches == 1 => {
                    let rows = balanced(total, self.staging);
                    (ports::Shape::Across, rows, rows)
                }
                Some(whole) => {
                    let (vpm, rectangle) = (self.vpm(e), self.rectangle(e, whole));
                    let cut = rectangle.cut(e, vpm, self.batches, self.axis == 1);
                    (cut.shape, cut.batches, cut.depth)
                }
                None if total == 1 => (ports::Shape::Across, 1, 1),
                None => (ports::Shape::Down, 1, balanced(total, self.staging)),
            };
            let (rows, elements) = match shape {
                ports::Shape::Across => (together, LANES),
                ports::Shape::Down => (LANES, together * depth),
            };
            let count = (self.batches.div_ceil(together) * total.div_ceil(depth)) as f32
                * TYPICAL_TRIPS.powi(burst.loops.min(3) as i32);
            let row = DMA_LEAST_ROW.max((elements * burst.bytes) as f32 * DMA_BYTE);
            dmas += count;
            engine += count * (DMA_START + rows as f32 * row);
        }
        let fetches = shared.fetches + batches * own.fetches;
        let instructions =
            shared.instructions + batches * own.instructions + CHUNK_OVERHEAD + dmas * DMA_OVERHEAD;
        let latency =
            if fetches > 0.0 { LOAD_LATENCY * (fetches / LOADS_IN_FLIGHT).max(1.0) } else { 0.0 };
        let own_time =
            (instructions * INSTRUCTION + latency).max(fetches * TMU_REQUEST * QPUS_PER_TMU);
        // Of two nearly equal bounds neither hides the other entirely.
        let issue = own_time / programs;
        (issue * issue + engine * engine).sqrt() / batches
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
fn batch_limit(item: &Item, axis: usize, [shared, own]: [Work; 2], e: &Expressions) -> u32 {
    let function = &item.function;
    let has_requests =
        contains(function, function.nodes(), |op| matches!(op, Op::Load(_) | Op::Atomic(..)));
    let wholes = item.bursts.all.iter().map(|burst| burst.whole).collect::<Option<Vec<_>>>();
    let Some(wholes) = wholes.filter(|_| item.space.group.is_none() && !has_requests) else {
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

fn tally(item: &Item, nodes: &[Node], weight: f32, same: &Uniformity, work: &mut [Work; 2]) {
    for node in nodes {
        if let Node::Inst(value) = node {
            let op = item.function[*value].op;
            let work = &mut work[usize::from(!same.is_uniform(*value))];
            let cost = if matches!(op, Op::Store(_)) { 1 } else { op_cost(op) } as f32;
            work.code += cost;
            work.instructions += cost * weight;
            work.fetches += if matches!(op, Op::Fetch | Op::OrderedFetch) { weight } else { 0.0 };
        }
        let inner = if matches!(node, Node::Loop(_)) { weight * TYPICAL_TRIPS } else { weight };
        for body in node.bodies() {
            tally(item, &body.nodes, inner.min(f32::from(u16::MAX)), same, work);
        }
    }
}
