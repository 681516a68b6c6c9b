//! Keeps every mailbox call well within the second that Linux allows, since nothing can stop a QPU.
//!
//! If each loop has a bound that the launch can work out, the plan gets the longest time that a
//! chunk can take, the runtime cuts the launch accordingly, and the code pays nothing.
//!
//! Otherwise the program is *metered*: it takes each loop's estimated time off a budget. With a
//! part of the budget gone it starts no further chunk, and the runtime calls it again. With all of
//! it gone every loop ends at once, and the launch is an error.

use super::super::emit::{BATCH_LOOP, CHUNK_LOOP, Emit, Operand, SHORT_LOOP};
use super::super::item::Assumptions;
use super::super::ports::Vpm;
use super::super::variables::lower_variables;
use super::time::{Clock, Loops, Time, to_integer};
use crate::backend::calculate::Calculate;
use crate::binary::firmware::{LAUNCH_SLOTS, MAX_PROGRAMS, OUT_OF_TIME, Supplied};
use crate::diagnostic::Span;
use crate::ir::ScalarOp::{Add, SLt, ULe, UMin};
use crate::ir::{
    Builder, Expr, Function, Loop, Node, Rewrite, Rewriter, Type, Value, Variable, for_each_node,
};

/// A metered program starts no chunk with less than this left.
const RESERVE: u32 = LAUNCH_SLOTS / 8 * 7;
/// How far its bounded loops, which are paid for in advance and never cut short, may overdraw.
const OVERDRAFT: u32 = LAUNCH_SLOTS / 4;

/// What the plan says of a program's time.
pub(in super::super) struct Pace {
    pub own_slots: Expr,
    pub shared_slots: Expr,
    pub metered: bool,
}

pub(in super::super) fn limit_time(
    function: &Function,
    vpm: Vpm,
    assumptions: &mut Assumptions,
) -> (Function, Pace) {
    let (mut clock, mut e) = (Clock::new(function), function.expressions.clone());
    let bounded = clock.nodes(function.nodes(), false, Loops::Longest, &mut e).filter(|time| {
        let alone = time.slots(&mut e, 1);
        let fits = e.calc(ULe, alone, LAUNCH_SLOTS);
        assumptions.assume(&mut e, fits)
    });
    let zero = e.int(0);
    let pace = match bounded {
        Some(Time { own, shared }) => Pace {
            own_slots: to_integer(&mut e, own),
            shared_slots: to_integer(&mut e, shared),
            metered: false,
        },
        None => Pace { own_slots: zero, shared_slots: zero, metered: true },
    };
    let mut result = if pace.metered { function.without_code() } else { function.clone() };
    result.expressions = e;
    if pace.metered {
        result = meter(function, Builder::new(result), clock, vpm, assumptions);
    }
    unmark(result.nodes_mut());
    // What the optimiser makes of a loop takes the loop's span.
    let marked = result.values.values_mut().filter(|data| is_mark(data.span));
    for data in marked {
        data.span = Span::NONE;
    }
    (result, pace)
}

fn meter(
    function: &Function,
    mut b: Builder,
    clock: Clock,
    vpm: Vpm,
    assumptions: &mut Assumptions,
) -> Function {
    let mut loops = 0;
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
        let slots = time.slots(b.graph(), Supplied::Programs);
        let slots = b.calc(UMin, slots, LAUNCH_SLOTS);
        let before = b.get(self.debt);
        let debt = b.emit(Add, before, slots);
        b.set(self.debt, debt);
        debt
    }

    fn pays_in_advance(&mut self, b: &mut Builder, repeat: &Loop) -> bool {
        let e = b.graph();
        let Some(time) = self.clock.whole(repeat, Loops::Bounded, e) else { return false };
        let longest = time.slots(e, MAX_PROGRAMS);
        let fits = e.calc(ULe, longest, self.advance);
        let pays = self.assumptions.assume(e, fits);
        if pays {
            self.charge(b, time);
        }
        pays
    }
}

impl Rewrite for Meter<'_> {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        rewriter.new.span = if is_mark(repeat.span) { Span::NONE } else { repeat.span };
        if repeat.span != CHUNK_LOOP && self.pays_in_advance(&mut rewriter.new, repeat) {
            return rewriter.copy_loop(&mut (), repeat);
        }
        let inits = rewriter.values(&repeat.inits);
        let params = rewriter.new.loop_params(&inits);
        rewriter.bind_all(&repeat.params, &params);
        let enclosing = rewriter.new.begin_body();
        let yields = rewriter.inline(self, &repeat.body);
        let (mut again, b) = (rewriter.value(repeat.again), &mut rewriter.new);
        let time = self.clock.round(repeat, Loops::Skipped, b.graph()).expect("no loop is counted");
        let debt = self.charge(b, time);
        if repeat.span == CHUNK_LOOP {
            let done = b.get(self.chunks_done);
            let done = b.emit(Add, done, 1);
            b.set(self.chunks_done, done);
        }
        if ![SHORT_LOOP, BATCH_LOOP].contains(&repeat.span) {
            let reserve = if repeat.span == CHUNK_LOOP { RESERVE as i32 } else { 0 };
            let has_time = b.emit(SLt, debt, -reserve);
            again = b.and(again, has_time);
        }
        let body = b.end_body(enclosing, yields);
        b.push_loop(params, inits, body, again, repeat.unroll)
    }
}

fn is_mark(span: Span) -> bool {
    [CHUNK_LOOP, SHORT_LOOP, BATCH_LOOP].contains(&span)
}

fn unmark(nodes: &mut [Node]) {
    for node in nodes {
        if let Node::Loop(repeat) = node
            && is_mark(repeat.span)
        {
            repeat.span = Span::NONE;
        }
        for body in node.bodies_mut() {
            unmark(&mut body.nodes);
        }
    }
}
