//! The cost model of both targets.
//!
//! It answers two questions. What code *typically* takes, in clocks, ranks the ways to compile a
//! kernel. What it takes *at worst*, as a launch expression, keeps it within Linux's time limits.
//! Where that is not known, the code gets a [meter].

pub mod bound;
pub mod meter;
pub mod size;

use crate::analysis::uniformity::Uniformity;
use crate::cost::size::op_cost;
use crate::ir::{Function, Node, Op};

// Times are in clocks, as in `docs/emulator.md`.
pub const INSTRUCTION: f32 = 4.0;
const DMA_START: f32 = 45.0;
const DMA_LEAST_ROW: f32 = 7.2;
const DMA_BYTE: f32 = 0.2125;
const TMU_REQUEST: f32 = 16.0;
const QPUS_PER_TMU: f32 = 2.0;
/// How long a QPU waits for a round of loads from memory, and how many it can have in flight.
const LOAD_LATENCY: f32 = 100.0;
const LOADS_IN_FLIGHT: f32 = 8.0;

/// How often a loop is taken to run.
pub const TYPICAL_TRIPS: f32 = 32.0;
/// The operations that cost as much as parking a value between stages and fetching it back.
pub const PARKING: u32 = 24;

/// What some code does.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// These two are weighted by how often they run.
    pub instructions: f32,
    pub fetches: f32,
    /// Its length.
    pub code: f32,
}

/// The work of points that run side by side: what they share, and what each does for itself.
#[derive(Clone, Copy, Default)]
pub struct Split {
    pub shared: Work,
    pub own: Work,
}

impl Split {
    /// `same` takes as uniform what the points agree on.
    pub fn of(function: &Function, same: &Uniformity) -> Self {
        let mut split = Self::default();
        split.tally(function, function.nodes(), 1.0, same);
        split
    }

    fn tally(&mut self, function: &Function, nodes: &[Node], weight: f32, same: &Uniformity) {
        for node in nodes {
            if let Node::Inst(value) = *node {
                let op = function[value].op;
                let work = if same.is_uniform(value) { &mut self.shared } else { &mut self.own };
                let cost = if matches!(op, Op::Store(_)) { 1 } else { op_cost(op) } as f32;
                work.code += cost;
                work.instructions += cost * weight;
                work.fetches +=
                    if matches!(op, Op::Fetch | Op::OrderedFetch) { weight } else { 0.0 };
            }
            let inner = if matches!(node, Node::Loop(_)) { weight * TYPICAL_TRIPS } else { weight };
            for body in node.bodies() {
                self.tally(function, &body.nodes, inner.min(f32::from(u16::MAX)), same);
            }
        }
    }

    pub fn for_points(self, points: u32) -> Work {
        let total = |part: fn(Work) -> f32| part(self.shared) + points as f32 * part(self.own);
        Work {
            instructions: total(|work| work.instructions),
            fetches: total(|work| work.fetches),
            code: total(|work| work.code),
        }
    }
}

impl Work {
    /// The chip's time for it, with this many QPUs at work, and the DMA engine busy for `engine`.
    pub fn clocks(self, qpus: usize, engine: f32) -> f32 {
        let rounds =
            if self.fetches > 0.0 { (self.fetches / LOADS_IN_FLIGHT).max(1.0) } else { 0.0 };
        let on_one_qpu = (self.instructions * INSTRUCTION + rounds * LOAD_LATENCY)
            .max(self.fetches * TMU_REQUEST * QPUS_PER_TMU);
        // Of two nearly equal bounds neither hides the other entirely.
        let issue = on_one_qpu / qpus as f32;
        (issue * issue + engine * engine).sqrt()
    }
}

/// How long a DMA store keeps the engine that all QPUs share.
pub fn dma_clocks(rows: u32, row_bytes: u32) -> f32 {
    DMA_START + rows as f32 * DMA_LEAST_ROW.max(row_bytes as f32 * DMA_BYTE)
}
