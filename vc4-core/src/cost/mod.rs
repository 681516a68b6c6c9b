//! The cost model of both targets.
//!
//! It answers two questions. What code *typically* takes, in clocks, ranks the ways to compile a
//! kernel. What it takes *at worst*, as a launch expression, keeps it within Linux's time limits.
//! Where that is not known, the code gets a meter from its target.

pub mod block;
pub mod bound;

pub mod shader;
pub mod size;

use self::size::op_cost;
use crate::ir::ScalarOp::{FMul, Mul24, UToFTowardZero};
use crate::ir::{Expr, Expressions, Lane, Loop, LoopKind, Op, Scalar, Term, polynomial};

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

/// The size of a line, in every cache.
pub const LINE_BYTES: u32 = 64;
/// What an operation of the mul ALU counts for, since much of that runs beside the add ALU's work.
const PAIRED: f32 = 0.3;

/// How often a loop is taken to run, in estimating a time.
const TYPICAL_TRIPS: f32 = 32.0;
const REST_TRIPS: f32 = 2.0;
/// How much more a loop's body counts than the code around it, in choosing what to favour.
pub const LOOP_WEIGHT: u32 = 8;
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

impl Work {
    /// The chip's time for it, with this many QPUs at work, and the DMA engine busy for `engine`.
    pub fn clocks(self, qpus: usize, engine: f32) -> f32 {
        let rounds =
            if self.fetches > 0.0 { (self.fetches / LOADS_IN_FLIGHT).max(1.0) } else { 0.0 };
        let on_one_qpu =
            bound_by_tmu(self.instructions * INSTRUCTION + rounds * LOAD_LATENCY, self.fetches);
        // Of two nearly equal bounds neither hides the other entirely.
        let issue = on_one_qpu / qpus as f32;
        (issue * issue + engine * engine).sqrt()
    }
}

/// The instruction times that an operation typically takes.
fn typical_cost(op: Op) -> f32 {
    match op {
        Op::Scalar(FMul | Mul24) | Op::Lane(Lane::Coordinate) => PAIRED,
        _ => op_cost(op) as f32,
    }
}

/// For a loop whose trips are not known.
fn guessed_trips(repeat: &Loop) -> f32 {
    if repeat.kind == LoopKind::Rest { REST_TRIPS } else { TYPICAL_TRIPS }
}

/// A QPU's time for code that would take `clocks` if its TMU kept up with so many fetches.
fn bound_by_tmu(clocks: f32, fetches: f32) -> f32 {
    clocks.max(fetches * TMU_REQUEST * QPUS_PER_TMU)
}

fn to_float(e: &Expressions, count: impl Term) -> Expr {
    e.op(UToFTowardZero, Scalar::F32, &[count.expr(e)])
}

/// Whether rows that lie this many bytes apart all fall into a few sets of the caches.
pub fn crowds_the_caches(e: &Expressions, pitch: Expr) -> Expr {
    const CROWDED_PITCH: u32 = 512;
    polynomial::is_multiple(e, pitch, CROWDED_PITCH)
}

/// How long a DMA store keeps the engine that all QPUs share.
pub fn dma_clocks(rows: u32, row_bytes: u32) -> f32 {
    DMA_START + rows as f32 * DMA_LEAST_ROW.max(row_bytes as f32 * DMA_BYTE)
}
