//! Estimates, at launch, how long one pixel takes, so that no tile comes near Linux's reset.

use crate::analysis::affine::Affines;
use crate::analysis::loops::trips;
use crate::analysis::uses::op_cost;
use crate::ir::{Expr, Expressions, Loop, Node, Op, Scalar, ScalarOp, Value};

/// Instruction times for a load that misses every cache while all QPUs load.
const LOAD: u32 = 24;
/// Instruction times for each unit of [`op_cost`], where nothing pairs and everything waits.
const SLOTS_PER_OPERATION: u32 = 2;
/// The branch and its delay slots, and the uniform stream's reset.
const LOOP_OVERHEAD: u32 = 8;
/// How often a loop is taken to run if nothing bounds it, and if it is inside such a loop too.
const GUESSED_TRIPS: [i32; 2] = [4096, 16];

pub(super) struct Estimator<'a, 'f> {
    pub affines: &'a mut Affines<'f>,
    pub e: &'a Expressions,
    /// Whether the shader computes a value.
    pub computes: &'a dyn Fn(Value) -> bool,
    /// Whether it runs just one iteration of a loop.
    pub runs_once: &'a dyn Fn(&Loop) -> bool,
}

impl Estimator<'_, '_> {
    /// An `i32` that saturates.
    pub fn estimate(mut self, copies: u32) -> Expr {
        let each = self.nodes(self.affines.function.nodes(), false);
        let all = self.e.calc(ScalarOp::Mul, each, copies);
        let all = self.e.calc(ScalarOp::SMin, all, i32::MAX);
        self.e.narrow(all)
    }

    /// An `i64` of at most 2^31.
    fn nodes(&mut self, nodes: &[Node], has_guessed: bool) -> Expr {
        let zero = self.e.int(0);
        let (mut plain, mut total) = (0, self.e.wide(zero));
        for node in nodes {
            let mut nested = match node {
                Node::Inst(value) if !(self.computes)(*value) => continue,
                Node::Inst(value) => {
                    let op = self.affines.function[*value].op;
                    plain += if matches!(op, Op::Load(_)) {
                        LOAD
                    } else {
                        SLOTS_PER_OPERATION * op_cost(op)
                    };
                    continue;
                }
                Node::Loop(repeat) if !(self.computes)(repeat.again) => continue,
                Node::Loop(repeat) if !(self.runs_once)(repeat) => {
                    vec![self.repeated(repeat, has_guessed)]
                }
                _ => node.bodies().map(|body| self.nodes(&body.nodes, has_guessed)).collect(),
            };
            total = nested.drain(..).fold(total, |sum, cost| self.e.calc(ScalarOp::Add, sum, cost));
        }
        let total = self.e.calc(ScalarOp::Add, total, plain);
        self.e.calc(ScalarOp::SMin, total, i32::MAX)
    }

    fn repeated(&mut self, repeat: &Loop, has_guessed: bool) -> Expr {
        let guess = self.e.int(GUESSED_TRIPS[usize::from(has_guessed)]);
        let trips = trips(repeat, self.affines);
        let count = trips.map_or(guess, |trips| self.e.pick(trips.valid, trips.count, guess));
        let count = self.e.op(ScalarOp::ZeroExtend, Scalar::I64, &[count]);
        let count = self.e.calc(ScalarOp::SMin, count, i32::MAX);
        let body = self.nodes(&repeat.body.nodes, has_guessed || trips.is_none());
        let body = self.e.calc(ScalarOp::Add, body, LOOP_OVERHEAD);
        let all = self.e.calc(ScalarOp::Mul, body, count);
        self.e.calc(ScalarOp::SMin, all, i32::MAX)
    }
}
