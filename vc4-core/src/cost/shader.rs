//! What a shader typically takes, in instruction times, as a float that the launch works out.

use super::{INSTRUCTION, bound_by_tmu, guessed_trips, to_float, typical_cost};
use crate::analysis::affine::Affines;
use crate::analysis::sample::SampleLaunch;
use crate::analysis::uniformity::Uniformity;
use crate::ir::ScalarOp::{FAdd, FMul, RawMax};
use crate::ir::{Access, Expr, Expressions, Function, Memory, Node, Op, Term};
use crate::isa::{LANES, QPUS};

/// What starting a pass costs, summed over the QPUs.
pub const PASS: f32 = 375_000.0;

const TYPICAL: SampleLaunch = SampleLaunch::roomy(128);

/// The lanes of a quad, which can share their loads.
pub const QUAD: u32 = 4;

/// For one batch. A load that `in_quads` finds uniform is taken to be one of four that share a fetch.
pub fn batch_time(shader: &Function, in_quads: Option<&Uniformity>) -> Expr {
    time(shader.nodes(), in_quads, &mut Affines::new(shader))
}

fn time(nodes: &[Node], in_quads: Option<&Uniformity>, affines: &mut Affines) -> Expr {
    let (function, e) = (affines.function, &affines.function.expressions);
    let (mut instructions, mut loads, mut inner) = (0.0, 0.0, 0f32.expr(e));
    for node in nodes {
        let trips = match node {
            &Node::Inst(value) => {
                let is_shared = in_quads.is_some_and(|same| same.is_uniform(value));
                let (own, fetches) = match function[value].op {
                    Op::Load(Memory { access: Access::Full, .. }) if is_shared => (1.5, 0.25),
                    op @ Op::Load(_) => (typical_cost(op), 1.0),
                    op => (typical_cost(op), 0.0),
                };
                (instructions, loads) = (instructions + own, loads + fetches);
                continue;
            }
            Node::If(_) => 1f32.expr(e),
            Node::Loop(repeat) => match affines.trips(repeat) {
                Some(trips) => e.pick(trips.valid, to_float(e, trips.count), guessed_trips(repeat)),
                None => guessed_trips(repeat).expr(e),
            },
        };
        for body in node.bodies() {
            inner = e.calc(FAdd, inner, e.calc(FMul, time(&body.nodes, in_quads, affines), trips));
        }
    }
    e.calc(FAdd, inner, bound_by_tmu(instructions * INSTRUCTION, loads) / INSTRUCTION)
}

/// For so many pixels, summed over the QPUs, which all wait for the last.
pub fn pass_time(e: &Expressions, pixels: Expr, batch_time: Expr) -> Expr {
    let batches = e.calc(FMul, to_float(e, pixels), 1.0 / LANES as f32);
    e.calc(FAdd, e.calc(FMul, e.calc(RawMax, batches, QPUS as f32), batch_time), PASS)
}

/// A time in a launch whose sizes and arguments are all of a typical size.
pub fn typically(e: &Expressions, time: Expr) -> f32 {
    f32::from_bits(e.evaluate(time, TYPICAL.inputs()) as u32)
}
