//! Holds each instruction against the ones that really ran before it, and against its stage.

use vc4_core::isa::Access;
use vc4_core::isa::check::{LONGEST_HAZARD, Level, Rule, between};

use super::Stage;
use super::decode::{Code, Op};
use crate::emulator::fault::{Fallible, Fault};

/// The places in [`Code`] of the last instructions, the latest in the lowest bits.
const HISTORY_MASK: u64 = (1 << (LONGEST_HAZARD * Code::PLACE_BITS)) - 1;

#[derive(Default)]
pub(super) struct Pipeline {
    level: Level,
    /// What this kind of program does not have.
    unavailable: Access,
    history: u64,
}

impl Pipeline {
    pub fn new(stage: &Stage, level: Level) -> Self {
        let fragment_only =
            Access::PIXEL | Access::VARYING | Access::TILE_BUFFER | Access::SCOREBOARD;
        let dma = Access::VPM
            - (Access::VPM_READ | Access::VPM_WRITE | Access::READ_SETUP | Access::WRITE_SETUP);
        let user_only = dma | Access::MUTEX | Access::SEMAPHORE | Access::HOST_INTERRUPT;
        let unavailable = match stage {
            Stage::User => fragment_only | Access::THREAD_SWITCH,
            Stage::Vertex { .. } => fragment_only | Access::THREAD_SWITCH | user_only,
            Stage::Fragment { threaded: true, .. } => user_only | Access::VPM,
            Stage::Fragment { threaded: false, .. } => {
                user_only | Access::VPM | Access::THREAD_SWITCH
            }
        };
        Self { level, unavailable, history: 0 }
    }

    #[inline]
    pub fn check(&self, op: &Op, code: &Code) -> Fallible {
        if op.cleared_after.get() == self.history && !op.effects.access.intersects(self.unavailable)
        {
            return Ok(());
        }
        self.check_afresh(op, code)
    }

    #[inline(never)]
    fn check_afresh(&self, op: &Op, code: &Code) -> Fallible {
        let after = |distance: usize| {
            let place =
                (self.history >> ((distance - 1) * Code::PLACE_BITS)) % (1 << Code::PLACE_BITS);
            between(&code.ops[place as usize].effects, &op.effects, distance, self.level)
        };
        let unavailable =
            op.effects.access.intersects(self.unavailable).then_some(Rule::Unavailable);
        if let Some(rule) =
            unavailable.or(op.breaks).or_else(|| (1..=LONGEST_HAZARD).find_map(after))
        {
            return Err(Fault::broken(rule));
        }
        op.cleared_after.set(self.history);
        Ok(())
    }

    #[inline]
    pub fn advance(&mut self, place: usize) {
        self.history = (self.history << Code::PLACE_BITS | place as u64) & HISTORY_MASK;
    }
}
