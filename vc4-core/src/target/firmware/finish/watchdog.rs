//! Keeps every mailbox call well within the second that Linux allows, since nothing can stop a QPU.
//!
//! If each loop has a bound that the launch can work out, the plan gets the longest time that a
//! chunk can take, the runtime cuts the launch accordingly, and the code pays nothing.
//!
//! Otherwise the program is [metered](crate::target::meter). With a part of the budget gone it starts
//! no further chunk, and the runtime calls it again. With all of it gone the launch is an error.

use super::super::emit::{Emit, IntoValue};
use super::super::ports::Vpm;
use crate::binary::firmware::{Given, LAUNCH_SLOTS, MAX_PROGRAMS, OUT_OF_TIME};
use crate::cost::bound::{Clock, Loops, Time, to_integer};
use crate::diagnostic::Span;
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Add, ULe};
use crate::ir::{Builder, Expr, Function, LoopKind, Term, Type, Variable};
use crate::target::meter::{Debt, Metered, Terms, meter};

/// A metered program starts no chunk with less than this left.
const RESERVE: u32 = LAUNCH_SLOTS / 8 * 7;
const OVERDRAFT: u32 = LAUNCH_SLOTS / 4;

/// What the plan says of a program's time.
#[derive(Clone, Copy)]
pub struct ProgramTime {
    pub own_slots: Expr,
    pub shared_slots: Expr,
    pub metered: bool,
}

pub fn limit_time(function: &mut Function, vpm: Vpm, assumptions: &mut Assumptions) -> ProgramTime {
    let (mut clock, e) = (Clock::new(function), function.expressions.clone());
    let bounded = clock.nodes(function.nodes(), false, Loops::Longest, &e).filter(|time| {
        let alone = time.slots(&e, 1);
        let fits = e.calc(ULe, alone, LAUNCH_SLOTS);
        assumptions.assume(fits)
    });
    let zero = e.int(0);
    let timing = match bounded {
        Some(Time { own, shared }) => ProgramTime {
            own_slots: to_integer(&e, own),
            shared_slots: to_integer(&e, shared),
            metered: false,
        },
        None => ProgramTime { own_slots: zero, shared_slots: zero, metered: true },
    };
    if timing.metered {
        let terms = Terms {
            budget: LAUNCH_SLOTS.expr(&e),
            programs: Given::Programs.expr(&e),
            most_programs: MAX_PROGRAMS,
            overdraft: OVERDRAFT,
        };
        let mut b = Builder::new(function.without_code());
        let (chunks_done, none) = (b.variable(Type::I32), b.int(0));
        b.set(chunks_done, none);
        *function = meter(clock, b, terms, assumptions, &mut ChunkCount { vpm, chunks_done });
    }
    timing
}

/// Tells the runtime how many chunks a program finished.
struct ChunkCount {
    vpm: Vpm,
    chunks_done: Variable,
}

impl Metered for ChunkCount {
    fn end_round(&mut self, b: &mut Builder, kind: LoopKind) -> Option<u32> {
        match kind {
            LoopKind::Chunks => {
                let done = b.get(self.chunks_done);
                let done = b.emit(Add, done, 1);
                b.set(self.chunks_done, done);
                Some(RESERVE)
            }
            LoopKind::Short | LoopKind::Batches => None,
            _ => Some(0),
        }
    }

    fn end_program(&mut self, b: &mut Builder, debt: Debt) {
        b.span = Span::NONE;
        let (in_time, done) = (debt.leaves(b, 0), b.get(self.chunks_done));
        let (report, address) = (b.choose(in_time, done, OUT_OF_TIME), Given::Status.value(b));
        self.vpm.store_words(b, address, 1, report);
    }
}
