//! Keeps every mailbox call well within the second that Linux allows, since nothing can stop a QPU.
//!
//! If each loop has a bound that the launch can work out, the plan gets the longest time that a
//! chunk can take, the runtime cuts the launch accordingly, and the code pays nothing.
//!
//! Otherwise the program is *metered*: it takes each loop's estimated time off a budget. With a
//! part of the budget gone it starts no further chunk, and the runtime calls it again. With all of
//! it gone every loop ends at once, and the launch is an error.

use super::super::emit::{Emit, Operand};
use super::super::ports::Vpm;
use crate::binary::firmware::{LAUNCH_SLOTS, MAX_PROGRAMS, OUT_OF_TIME, Supplied};
use crate::cost::bound::{Clock, Loops, Time, to_integer};
use crate::diagnostic::Span;
use crate::ir::ScalarOp::{Add, SLt, ULe, UMin};
use crate::ir::{
    Builder, Expr, Function, Loop, LoopKind, Node, Rewrite, Rewriter, Type, Value, Variable,
    for_each_node,
};
use crate::lower::variables::lower_variables;
use crate::stages::Assumptions;

/// A metered program starts no chunk with less than this left.
const RESERVE: u32 = LAUNCH_SLOTS / 8 * 7;
/// How far its bounded loops, which are paid for in advance and never cut short, may overdraw.
const OVERDRAFT: u32 = LAUNCH_SLOTS / 4;

/// What the plan says of a program's time.
#[derive(Clone, Copy)]
pub struct Pace {
    pub own_slots: Expr,
    pub shared_slots: Expr,
    pub metered: bool,
}

pub fn limit_time(function: &mut Function, vpm: Vpm, assumptions: &mut Assumptions) -> Pace {
    let (mut clock, e) = (Clock::new(function), function.expressions.clone());
    let bounded = clock.nodes(function.nodes(), false, Loops::Longest, &e).filter(|time| {
        let alone = time.slots(&e, 1);
        let fits = e.calc(ULe, alone, LAUNCH_SLOTS);
        assumptions.assume(fits)
    });
    let zero = e.int(0);
    let pace = match bounded {
        Some(Time { own, shared }) => Pace {
            own_slots: to_integer(&e, own),
            shared_slots: to_integer(&e, shared),
            metered: false,
        },
        None => Pace { own_slots: zero, shared_slots: zero, metered: true },
    };
    if pace.metered {
        *function = meter(function, clock, vpm, assumptions);
    }
    pace
}

fn meter(function: &Function, clock: Clock, vpm: Vpm, assumptions: &mut Assumptions) -> Function {
    let (mut b, mut loops) = (Builder::new(function.without_code()), 0);
    for_each_node(function.nodes(), &mut |node| loops += u32::from(matches!(node, Node::Loop(_))));
    let (debt, chunks_done) = (b.variable(Type::I32), b.variable(Type::I32));
    for (variable, start) in [(debt, -(LAUNCH_SLOTS as i32)), (chunks_done, 0)] {
        let start = b.int(start);
        b.set(variable, start);
    }
    let mut rewriter = Rewriter::onto(function, b);
    let mut pass =
        Meter { clock, assumptions, debt, chunks_done, advance: OVERDRAFT / loops.max(1) };
    rewriter.nodes(&mut pass, function.nodes());

    let mut b = rewriter.new;
    b.span = Span::NONE;
    let (debt, done) = (b.get(debt), b.get(chunks_done));
    let in_time = b.emit(SLt, debt, 0);
    let (report, address) = (b.choose(in_time, done, OUT_OF_TIME), Supplied::Status.value(&mut b));
    vpm.store_words(&mut b, address, 1, report);
    lower_variables(b.finish())
}

struct Meter<'a> {
    clock: Clock<'a>,
    assumptions: &'a mut Assumptions,
    /// What is left of the budget, negated: its sign then says whether a loop may go on.
    debt: Variable,
    chunks_done: Variable,
    /// The most that one loop may be paid in advance.
    advance: u32,
}

impl Meter<'_> {
    /// Returns the new debt.
    fn charge(&self, b: &mut Builder, time: Time) -> Value {
        let slots = time.slots(b.cpu(), Supplied::Programs);
        let slots = b.cpu().calc(UMin, slots, LAUNCH_SLOTS);
        let before = b.get(self.debt);
        let debt = b.emit(Add, before, slots);
        b.set(self.debt, debt);
        debt
    }

    fn pays_in_advance(&mut self, b: &mut Builder, repeat: &Loop) -> bool {
        let e = b.cpu();
        let Some(time) = self.clock.whole(repeat, Loops::Bounded, e) else { return false };
        let longest = time.slots(e, MAX_PROGRAMS);
        let fits = e.calc(ULe, longest, self.advance);
        let pays = self.assumptions.assume(fits);
        if pays {
            self.charge(b, time);
        }
        pays
    }
}

impl Rewrite for Meter<'_> {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if repeat.kind != LoopKind::Chunks && self.pays_in_advance(&mut rewriter.new, repeat) {
            return rewriter.copy_loop(&mut (), repeat);
        }
        let inits = rewriter.values(&repeat.inits);
        let params = rewriter.new.loop_params(&inits);
        rewriter.bind_all(&repeat.params, &params);
        let enclosing = rewriter.new.begin_body();
        let yields = rewriter.inline(self, &repeat.body);
        let (mut again, b) = (rewriter.value(repeat.again), &mut rewriter.new);
        let time = self.clock.round(repeat, Loops::Skipped, b.cpu()).expect("no loop is counted");
        let debt = self.charge(b, time);
        if repeat.kind == LoopKind::Chunks {
            let done = b.get(self.chunks_done);
            let done = b.emit(Add, done, 1);
            b.set(self.chunks_done, done);
        }
        if ![LoopKind::Short, LoopKind::Batches].contains(&repeat.kind) {
            let reserve = if repeat.kind == LoopKind::Chunks { RESERVE as i32 } else { 0 };
            let has_time = b.emit(SLt, debt, -reserve);
            again = b.and(again, has_time);
        }
        let body = b.end_body(enclosing, yields);
        b.push_loop(params, inits, body, again, repeat.kind)
    }
}
