//! Makes a program whose time the launch cannot bound stop by itself.
//!
//! A *metered* program takes each loop's estimated time off a budget. With all of it gone every loop
//! ends at once, and the target reports that the results are not to be used.
//!
//! Needs: the lanes form, in which all lanes go round together and so have one debt.

use crate::cost::bound::{Clock, Loops, Time};
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{SLt, Sub, ULe, UMin};
use crate::ir::{
    Builder, Expr, Function, Loop, LoopKind, Node, Rewrite, Rewriter, Type, Value, Variable,
    for_each_node,
};
use crate::lower::variables::lower_variables;

/// The most that is charged at once: more than any budget, and too little to wrap the debt.
const MAX_CHARGE: u32 = 1 << 26;

/// What a program may spend, in instruction times.
pub struct Terms {
    pub budget: Expr,
    /// How many programs share the memory, and the most that this can be.
    pub programs: Expr,
    pub most_programs: u32,
    /// How far the bounded loops, which are paid for in advance and never cut short, may overdraw.
    pub overdraft: u32,
}

/// What is left of the budget, negated: its sign then says whether a loop may go on.
#[derive(Clone, Copy)]
pub struct Debt(Variable);

impl Debt {
    /// Whether more than `reserve` is left. If any is left at the end, no loop was cut short.
    pub fn leaves(self, b: &mut Builder, reserve: u32) -> Value {
        let debt = b.get(self.0);
        b.op_with(SLt, debt, -i64::from(reserve))
    }
}

/// A target's part in metering.
pub trait Metered {
    /// Ends a round of a loop. Gives what must be left for another, unless the loop is never cut short.
    fn end_round(&mut self, _: &mut Builder, _: LoopKind) -> Option<u32> {
        Some(0)
    }

    fn inst(&mut self, rewriter: &mut Rewriter, value: Value, _: Debt) -> Value {
        rewriter.copy_inst(value)
    }

    fn end_program(&mut self, _: &mut Builder, _: Debt) {}
}

/// Appends the metered code of the clock's function to `b`, which has its regions.
pub fn meter<'a>(
    clock: Clock<'a>,
    mut b: Builder,
    terms: Terms,
    assumptions: &'a mut Assumptions,
    target: &'a mut dyn Metered,
) -> Function {
    let (function, mut loops) = (clock.function(), 0);
    for_each_node(function.nodes(), &mut |node| loops += u32::from(matches!(node, Node::Loop(_))));
    let (debt, start) =
        (Debt(b.variable(Type::I32)), b.function.expressions.calc(Sub, 0, terms.budget));
    let start = b.launch(start);
    b.set(debt.0, start);
    let advance = terms.overdraft / loops.max(1);
    let mut rewriter = Rewriter::onto(function, b);
    let mut pass = Meter { clock, terms, assumptions, target, debt, advance };
    rewriter.nodes(&mut pass, function.nodes());
    target.end_program(&mut rewriter.new, debt);
    lower_variables(rewriter.new.finish())
}

struct Meter<'a> {
    clock: Clock<'a>,
    terms: Terms,
    assumptions: &'a mut Assumptions,
    target: &'a mut dyn Metered,
    debt: Debt,
    /// The most that one loop may be paid in advance.
    advance: u32,
}

impl Meter<'_> {
    fn charge(&self, b: &mut Builder, time: Time) {
        let slots = time.slots(&b.function.expressions, self.terms.programs);
        let slots = b.function.expressions.calc(UMin, slots, MAX_CHARGE);
        let (before, slots) = (b.get(self.debt.0), b.launch(slots));
        let debt = b.add(before, slots);
        b.set(self.debt.0, debt);
    }

    fn pays_in_advance(&mut self, b: &mut Builder, repeat: &Loop) -> bool {
        let e = &b.function.expressions;
        let Some(time) = self.clock.whole(repeat, Loops::Bounded, e) else { return false };
        let longest = time.slots(e, self.terms.most_programs);
        let fits = e.calc(ULe, longest, self.advance);
        let pays = self.assumptions.assume(fits);
        if pays {
            self.charge(b, time);
        }
        pays
    }
}

impl Rewrite for Meter<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        self.target.inst(rewriter, value, self.debt)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if repeat.kind != LoopKind::Chunks && self.pays_in_advance(&mut rewriter.new, repeat) {
            return rewriter.copy_loop(&mut (), repeat);
        }
        let open = rewriter.open_loop(repeat, &[]);
        let yields = rewriter.inline(self, &repeat.body);
        let (mut again, b) = (rewriter.value(repeat.again), &mut rewriter.new);
        let time = self
            .clock
            .round(repeat, Loops::Skipped, &b.function.expressions)
            .expect("no loop is counted");
        self.charge(b, time);
        if let Some(reserve) = self.target.end_round(b, repeat.kind) {
            let has_time = self.debt.leaves(b, reserve);
            again = b.and(again, has_time);
        }
        b.end_loop(open, yields, again, repeat.kind)
    }
}
