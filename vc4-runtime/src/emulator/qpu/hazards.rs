//! Holds each instruction against the ones that really ran before it, and against its kind of task.

use vc4_core::isa::Access;
use vc4_core::isa::check::{LONGEST_HAZARD, ProgramKind, Rule, Strictness, alone, between};

use super::TaskKind;
use super::decode::{DecodedCode, DecodedOp};
use crate::emulator::fault::{Fallible, Fault};

/// The places in [`DecodedCode`] of the last instructions, the latest in the lowest bits.
const HISTORY_MASK: u64 = (1 << (LONGEST_HAZARD * DecodedCode::PLACE_BITS)) - 1;

#[derive(Default)]
pub(super) struct Pipeline {
    strictness: Strictness,
    /// What this kind of program does not have.
    unavailable: Access,
    is_fragment: bool,
    history: u64,
}

impl Pipeline {
    pub fn new(kind: &TaskKind, strictness: Strictness) -> Self {
        let fragment_only =
            Access::PIXEL | Access::VARYING | Access::TILE_BUFFER | Access::SCOREBOARD;
        let dma = Access::VPM
            - (Access::VPM_READ | Access::VPM_WRITE | Access::READ_SETUP | Access::WRITE_SETUP);
        let user_only = dma | Access::MUTEX | Access::SEMAPHORE | Access::HOST_INTERRUPT;
        let unavailable = match kind {
            TaskKind::User => fragment_only | Access::THREAD_SWITCH,
            TaskKind::Vertex { .. } => fragment_only | Access::THREAD_SWITCH | user_only,
            TaskKind::Fragment { threaded: true, .. } => user_only | Access::VPM,
            TaskKind::Fragment { threaded: false, .. } => {
                user_only | Access::VPM | Access::THREAD_SWITCH
            }
        };
        let is_fragment = matches!(kind, TaskKind::Fragment { .. });
        Self { strictness, unavailable, is_fragment, history: 0 }
    }

    #[inline]
    pub fn check(&self, op: &DecodedOp, code: &DecodedCode) -> Fallible {
        if op.cleared_after.get() == self.history && !op.effects.access.intersects(self.unavailable)
        {
            return Ok(());
        }
        self.check_afresh(op, code)
    }

    #[inline(never)]
    fn check_afresh(&self, op: &DecodedOp, code: &DecodedCode) -> Fallible {
        let after = |distance: usize| {
            let place = (self.history >> ((distance - 1) * DecodedCode::PLACE_BITS))
                % (1 << DecodedCode::PLACE_BITS);
            between(&code.ops[place as usize].effects, &op.effects, distance, self.strictness)
        };
        let unavailable =
            op.effects.access.intersects(self.unavailable).then_some(Rule::Unavailable);
        let breaks = match op.breaks {
            Some(Rule::RotateOperands) if self.is_fragment => {
                let kind = ProgramKind::Fragment { threaded: false };
                alone(&op.instruction, &op.effects, kind, self.strictness)
            }
            breaks => breaks,
        };
        if let Some(rule) = unavailable.or(breaks).or_else(|| (1..=LONGEST_HAZARD).find_map(after))
        {
            return Err(Fault::broken(rule));
        }
        op.cleared_after.set(self.history);
        Ok(())
    }

    #[inline]
    pub fn advance(&mut self, place: usize) {
        self.history = (self.history << DecodedCode::PLACE_BITS | place as u64) & HISTORY_MASK;
    }
}
