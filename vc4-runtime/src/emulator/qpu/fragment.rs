//! What only a fragment shader has: pixels, the tile buffer, the scoreboard and a second thread.

use vc4_core::isa::check::Rule;
use vc4_core::isa::{LANES, ReadAddress, START_UP_SLOTS, Space};

use super::effects::Enabled;
use super::registers::{Lanes, Reg, lanes, nonzero_lanes};
use super::{ActiveThread, TaskKind, Thread};
use crate::emulator::Strictness;
use crate::emulator::chip::SharedUnits;
use crate::emulator::fault::{Fallible, Fault, TrapKind};
use crate::emulator::tile::Batch;

/// How far a fragment shader has come.
#[derive(Default)]
pub(super) struct ShaderProgress {
    switched_last: bool,
    awaits_scoreboard: bool,
    wrote_color: bool,
    unlocked: bool,
}

impl Thread {
    /// Whether the thread has asked for the tile buffer, and earlier batches still have its pixels.
    pub fn is_blocked(&self, shared: &SharedUnits) -> bool {
        self.running && self.progress.awaits_scoreboard && !shared.tile.may_enter(self.batch())
    }

    /// Other tasks are stopped before they run an instruction that needs this.
    fn batch(&self) -> &Batch {
        match &self.task.kind {
            TaskKind::Fragment { batch, .. } => batch,
            _ => &Batch::EMPTY,
        }
    }
}

impl ActiveThread<'_> {
    pub(super) fn read_pixel(&self, address: ReadAddress, space: Space) -> Lanes {
        let batch = self.thread.batch();
        match (address, space) {
            (ReadAddress::PIXEL_COORD, Space::A) => lanes(|lane| batch.x(lane)),
            (ReadAddress::PIXEL_COORD, Space::B) => lanes(|lane| batch.y(lane)),
            (_, Space::A) => {
                lanes(|lane| u32::from(batch.flagged >> lane & 1) * batch.sample_flags)
            }
            (_, Space::B) => [batch.facet.faces_back.into(); LANES],
        }
    }

    pub(super) fn must_wait_for_scoreboard(&mut self) -> bool {
        self.thread.progress.awaits_scoreboard = true;
        self.thread.is_blocked(self.shared)
    }

    pub(super) fn enter_tile_buffer(&mut self) -> Fallible {
        let progress = &self.thread.progress;
        if self.thread.issued < START_UP_SLOTS {
            return Err(Fault::rule(
                Rule::EarlyTileAccess,
                "the first two instructions may not use the tile buffer",
            ));
        } else if progress.unlocked {
            return Err(misuse("the tile buffer is used after the scoreboard was unlocked"));
        } else if self.thread.task.is_threaded() && !progress.switched_last {
            let message = "the tile buffer is used before the last thread switch";
            return Err(Fault::rule(Rule::LastThreadSwitch, message));
        }
        self.stall(self.shared.tile.ready, |stalls| &mut stalls.tile_buffer);
        Ok(())
    }

    pub(super) fn load_color(&mut self) {
        let batch = self.thread.batch();
        let colors = lanes(|lane| self.shared.tile.colors[batch.pixel(lane)]);
        self.thread.registers.set(Reg::R4, colors);
    }

    pub(super) fn write_color(&mut self, source: Reg, enabled: Enabled) -> Fallible {
        if std::mem::replace(&mut self.thread.progress.wrote_color, true) {
            return Err(misuse("the colour is written twice"));
        }
        let (batch, registers) = (self.thread.batch(), &self.thread.registers);
        let written = enabled.lanes & batch.covered;
        if enabled.unsure & batch.covered != 0 {
            return Err(enabled.origin.reaches("whether a pixel is written"));
        }
        if registers.is_suspect(source) {
            let poison = registers.poison(source);
            let lane = (nonzero_lanes(&poison.bits) & written).trailing_zeros() as usize;
            if lane < LANES {
                return Err(poison.origin.reaches(&format!(
                    "pixel ({}, {})",
                    batch.x(lane),
                    batch.y(lane)
                )));
            }
        }
        for lane in (0..LANES).filter(|lane| written >> lane & 1 != 0) {
            self.shared.tile.colors[batch.pixel(lane)] = registers[source][lane];
        }
        let quads = (0..4).filter(|quad| written >> (4 * quad) & 0xf != 0).count();
        self.shared.counters.quads_written += quads as u64;
        Ok(())
    }

    pub(super) fn unlock_scoreboard(&mut self) {
        self.thread.progress.unlocked = true;
        self.shared.signalled |= self.shared.tile.leave(self.thread.batch());
    }

    pub(super) fn announce_switch(&mut self, last: bool) -> Fallible {
        if std::mem::replace(&mut self.thread.progress.switched_last, last) {
            return Err(Fault::rule(
                Rule::LastThreadSwitch,
                "the thread switches after its last switch",
            ));
        }
        Ok(())
    }

    pub(super) fn switch(&mut self) -> Fallible {
        if self.shared.strictness == Strictness::All {
            self.thread.registers.forget(Reg::VOLATILE);
        }
        self.thread.tmus.note_switch()
    }

    pub(super) fn end_fragment(&mut self) -> Fallible {
        if self.thread.task.is_threaded() && !self.thread.progress.switched_last {
            return Err(Fault::rule(
                Rule::LastThreadSwitch,
                "a threaded shader ends with no last switch",
            ));
        }
        self.unlock_scoreboard();
        Ok(())
    }
}

fn misuse(message: &str) -> Fault {
    Fault::new(TrapKind::TileBuffer, message)
}
