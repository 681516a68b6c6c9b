//! The last steps on a program in the lanes form, before it becomes machine code.

mod gap;
mod intervals;
mod spill;
mod watchdog;

pub use self::gap::opt_shared_gap;
pub use self::spill::spill;
pub use self::watchdog::{ProgramTime, limit_time};
use super::emit::Emit;
use crate::binary::firmware::Given;
use crate::diagnostic::Span;
use crate::ir::ScalarOp::{Add, Eq, Ne, SLt, Sub};
use crate::ir::{Builder, Function, LoopKind, Op, ReadPort, WritePort};

/// Counts the programs that have ended.
const ENDED: u8 = 0;

/// Ends a program: once its last store is out, it tells program 0, which tells the host.
pub fn add_completion(function: &Function) -> Function {
    let mut b = Builder::new(function.clone());
    b.span = Span::NONE;
    b.wait(ReadPort::StoreWait);
    let leads = b.emit(Eq, Given::Program, 0);
    b.either(leads, Some(false), |b, leads| {
        if !leads {
            b.effect(Op::SemaphoreUp(ENDED), &[]);
            return Vec::new();
        }
        let others = b.cpu().calc(Sub, Given::Programs, 1);
        let has_others = b.emit(SLt, 0, others);
        b.when(has_others, None, |b| {
            let others = b.launch(others);
            b.repeat(LoopKind::ROLLED, &[others], |b, left| {
                b.effect(Op::SemaphoreDown(ENDED), &[]);
                let left = b.emit(Add, left[0], -1);
                (vec![left], b.emit(Ne, left, 0))
            });
        });
        b.effect(Op::Write(WritePort::HostInterrupt), &[]);
        Vec::new()
    });
    b.finish()
}
