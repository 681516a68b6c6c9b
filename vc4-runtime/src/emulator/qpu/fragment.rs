//! What only a fragment shader has: pixels, the tile buffer, the scoreboard and a second thread.

use vc4_core::isa::check::Rule;
use vc4_core::isa::{LANES, ReadAddress, SAMPLES, START_UP_SLOTS, Space};

use super::effects::Enabled;
use super::registers::{Lanes, Reg, lanes, nonzero_lanes};
use super::{ActiveThread, TaskKind, Thread};
use crate::emulator::Strictness;
use crate::emulator::chip::SharedUnits;
use crate::emulator::fault::{Fallible, Fault, TrapKind};
use crate::emulator::tile::Batch;
use crate::emulator::timing::parameters::SAMPLE_WRITE;

/// How far a fragment shader has come.
#[derive(Default)]
pub(super) struct ShaderProgress {
    switched_last: bool,
    awaits_scoreboard: bool,
    wrote_color: bool,
    samples_loaded: usize,
    samples_written: usize,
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
            (_, Space::A) => lanes(|lane| batch.sample_flags(lane)),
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

    /// In a multisampled tile, each load gives the next sample.
    pub(super) fn load_color(&mut self) -> Fallible {
        let (tile, loaded) = (&mut self.shared.tile, &mut self.thread.progress.samples_loaded);
        if *loaded == SAMPLES {
            return Err(misuse("more than four samples are loaded"));
        }
        let sample = tile.sample_after(*loaded);
        *loaded += usize::from(tile.multisampled);
        let batch = self.thread.batch();
        let colors = std::array::from_fn(|lane| *tile.color(batch, lane, sample));
        self.thread.registers.set(Reg::R4, colors);
        Ok(())
    }

    pub(super) fn write_color(&mut self, source: Reg, enabled: Enabled) -> Fallible {
        if std::mem::replace(&mut self.thread.progress.wrote_color, true) {
            return Err(misuse("the colour is written twice"));
        } else if self.thread.progress.samples_written != 0 {
            return Err(Fault::broken(Rule::SampleWrites));
        }
        let samples = if self.shared.tile.multisampled { SAMPLES } else { 1 };
        (0..samples).try_for_each(|sample| self.store_sample(sample, source, enabled))?;
        self.count_written(enabled);
        Ok(())
    }

    pub(super) fn write_sample(&mut self, source: Reg, enabled: Enabled) -> Fallible {
        let earlier = self.thread.progress.samples_written;
        if !self.shared.tile.multisampled {
            return Err(misuse("a sample is written in a frame that is not multisampled"));
        } else if earlier == SAMPLES || self.thread.progress.wrote_color {
            return Err(Fault::broken(Rule::SampleWrites));
        }
        self.thread.progress.samples_written += 1;
        self.stall(self.clock + SAMPLE_WRITE, |stalls| &mut stalls.tile_buffer);
        self.store_sample(self.shared.tile.sample_after(earlier), source, enabled)?;
        if earlier + 1 == SAMPLES {
            self.count_written(enabled);
        }
        Ok(())
    }

    fn store_sample(&mut self, sample: usize, source: Reg, enabled: Enabled) -> Fallible {
        let (batch, registers) = (self.thread.batch(), &self.thread.registers);
        let covered = batch.covered & batch.flagged[sample];
        let written = enabled.lanes & covered;
        if enabled.unsure & covered != 0 {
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
            *self.shared.tile.color(batch, lane, sample) = registers[source][lane];
        }
        Ok(())
    }

    fn count_written(&mut self, enabled: Enabled) {
        let written = enabled.lanes & self.thread.batch().covered;
        let quads = (0..4).filter(|quad| written >> (4 * quad) & 0xf != 0).count();
        self.shared.counters.quads_written += quads as u64;
    }

    /// Clears multisample flags. Mesa never sets one, so nothing says what that would do.
    pub(super) fn drop_samples(&mut self, source: Reg, enabled: Enabled) -> Fallible {
        let Thread { task, registers, .. } = &mut *self.thread;
        let TaskKind::Fragment { batch, .. } = &mut task.kind else { return Ok(()) };
        let poison = registers.poison(source);
        if (enabled.unsure | nonzero_lanes(&poison.bits)) & batch.covered != 0 {
            return Err(poison.origin.reaches("the multisample flags"));
        }
        for (sample, flagged) in batch.flagged.iter_mut().enumerate() {
            let kept = nonzero_lanes(&registers[source].map(|flags| flags >> sample & 1));
            if kept & enabled.lanes & batch.covered & !*flagged != 0 {
                return Err(misuse("a multisample flag is set"));
            }
            *flagged &= kept | !enabled.lanes;
        }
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
        if (1..SAMPLES).contains(&self.thread.progress.samples_written) {
            return Err(Fault::rule(Rule::SampleWrites, "the thread ends with samples unwritten"));
        }
        self.unlock_scoreboard();
        Ok(())
    }
}

fn misuse(message: &str) -> Fault {
    Fault::new(TrapKind::TileBuffer, message)
}
