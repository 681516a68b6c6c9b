//! Holds each instruction against the ones that really ran before it, and against its stage.

use vc4_core::isa::Access;
use vc4_core::isa::check::{LONGEST_HAZARD, Level, Rule, between};

use super::Stage;
use super::decode::{Code, Op};
use crate::emulator::fault::{Fallible, Fault};

/// How many instructions after a VPM read setup may not read.
const READ_SETUP_SHADOW: u8 = 3;

#[derive(Default)]
pub(super) struct Pipeline {
    level: Level,
    /// What this kind of program does not have.
    unavailable: Access,
    /// The places in [`Code`] of the last instructions, the latest first.
    recent: [usize; LONGEST_HAZARD],
    /// A bit for each of those that did more than use registers, and so can reach further than one.
    with_access: u8,
    read_setup_shadow: u8,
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
        Self {
            level,
            unavailable,
            recent: [Code::NOP; LONGEST_HAZARD],
            with_access: 0,
            read_setup_shadow: 0,
        }
    }

    #[inline]
    pub fn check(&self, op: &Op, code: &Code) -> Fallible {
        let after = |distance: usize| {
            between(&code.ops[self.recent[distance - 1]].effects, &op.effects, distance, self.level)
        };
        let mut broken = op.breaks.or_else(|| after(1));
        if self.with_access & 0b110 != 0 {
            broken = broken.or_else(|| after(2)).or_else(|| after(3));
        }
        if op.effects.access.intersects(self.unavailable) {
            broken = Some(Rule::Unavailable);
        } else if self.read_setup_shadow != 0 && op.effects.access.intersects(Access::VPM_READ) {
            broken = Some(Rule::VpmReadLatency);
        }
        broken.map_or(Ok(()), |rule| {
            Err(Fault::rule(rule, format!("the rule is that {}", rule.statement())))
        })
    }

    /// The current instruction's word has turned out to set up VPM reads.
    pub fn note_read_setup(&mut self) {
        if self.level.enforces(Rule::VpmReadLatency) {
            self.read_setup_shadow = READ_SETUP_SHADOW + 1;
        }
    }

    #[inline]
    pub fn advance(&mut self, place: usize, op: &Op) {
        self.recent = [place, self.recent[0], self.recent[1]];
        self.with_access = self.with_access << 1 | u8::from(!op.effects.access.is_empty());
        self.read_setup_shadow = self.read_setup_shadow.saturating_sub(1);
    }
}
