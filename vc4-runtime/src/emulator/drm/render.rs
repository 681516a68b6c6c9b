//! Runs a whole job: its geometry first, as the binner does, and then one tile after another.

use super::control_list::{self, Draw};
use super::raster::Rasteriser;
use super::record::{self, ShaderRecord, Uniforms};
use super::surface::RenderTarget;
use super::{JobBos, geometry};
use crate::driver::{DriverResult, Submit};
use crate::emulator::Start;
use crate::emulator::chip::{Chip, RunEnd};
use crate::emulator::qpu::{Task, TaskKind};
use crate::emulator::random::Random;
use crate::emulator::timing::Clock;
use crate::emulator::timing::parameters::{BATCH_INTERVAL, TILE_START};
use crate::progress;

/// The flags that fix the order of tiles, and make it rise along each axis.
const FIXED_ORDER: u32 = 2;
const RISING: [u32; 2] = [4, 8];

/// A job that has passed every check that needs no running.
pub(super) struct ValidJob<'a> {
    flags: u32,
    frame: RenderTarget<'a>,
    draws: Vec<Draw>,
    records: Vec<ShaderRecord<'a>>,
    uniforms: Uniforms,
}

impl<'a> ValidJob<'a> {
    pub fn validate(submit: &Submit, bos: &JobBos<'a>) -> DriverResult<Self> {
        let list = control_list::parse(&submit.bin_cl, submit.shader_rec_count)?;
        let (records, uniforms) = record::parse(submit, &list, bos)?;
        let frame = RenderTarget::validate(submit, &list, bos)?;
        Ok(Self { flags: submit.flags, frame, draws: list.draws, records, uniforms })
    }

    /// [`RunEnd::OutOfTime`] means that a tile took longer than `limit`, and the GPU was reset.
    pub fn run(&self, chip: &mut Chip, seed: u64, limit: Clock) -> DriverResult<RunEnd> {
        let mut words = self.uniforms.words.clone();
        let (address, mapping) = chip.shared.memory.allocate(size_of_val(&words[..]) as u32)?;
        for &index in &self.uniforms.self_references {
            words[index] += address;
        }
        mapping.write_words(0, &words);
        let outcome = self.render(chip, address, seed, limit);
        chip.shared.memory.free(address);
        chip.now = chip.now.max(chip.shared.tile.ready);
        outcome
    }

    fn render(
        &self,
        chip: &mut Chip,
        uniforms: u32,
        seed: u64,
        limit: Clock,
    ) -> DriverResult<RunEnd> {
        // Binning places every triangle.
        chip.clear_caches();
        let mut triangles = Vec::new();
        for draw in &self.draws {
            let shaded =
                geometry::triangles(chip, draw, &self.records[draw.record], uniforms, limit)?;
            triangles.extend(shaded.into_iter().map(|triangle| (draw, triangle)));
        }

        // Rendering then loads, shades and stores one tile after another.
        chip.clear_caches();
        let output = self.frame.write.bo.address;
        let in_place = self.uniforms.loaded.contains(&output);
        if in_place {
            chip.shared.memory.watch(output);
        }
        let multisampled = self.frame.multisampled;
        chip.shared.tile.multisampled = multisampled;
        let mut rasteriser =
            Rasteriser::new(seed, multisampled, Random::new(chip.random.word().into()));
        let mut batches = Vec::new();
        let tiles = self.tile_order(seed, &mut chip.random);
        for (done, &tile) in (0..).zip(&tiles) {
            let _tile = progress::part(done..done + 1, 0..tiles.len() as i64);
            for (draw, triangle) in &triangles {
                let emit = |batch| batches.push((&self.records[draw.record], batch));
                chip.shared.counters.quads_rasterised +=
                    rasteriser.batches(triangle, &draw.window, tile, emit);
            }
            chip.shared.tile.order(batches.iter_mut().map(|(_, batch)| batch));
            // Shading starts while the last tile is still being stored.
            self.frame.load(tile, &mut chip.shared, chip.now);
            chip.now += TILE_START;
            let times = (chip.now..).step_by(BATCH_INTERVAL as usize);
            let tasks = batches.drain(..).zip(times).map(|((record, batch), not_before)| Task {
                start: Start { uniforms: uniforms + record.fragment.uniforms, ..record.fragment },
                kind: TaskKind::Fragment { batch, threaded: record.threaded },
                not_before,
            });
            if chip.run(tasks, chip.now + limit)? == RunEnd::OutOfTime {
                return Ok(RunEnd::OutOfTime);
            }
            self.frame.store(tile, &mut chip.shared, chip.now, in_place, seed % 2 == 1);
        }
        Ok(RunEnd::Finished)
    }

    fn tile_order(&self, seed: u64, random: &mut Random) -> Vec<[usize; 2]> {
        let fixed = self.flags & FIXED_ORDER != 0;
        let [columns, rows] = [0, 1].map(|axis| {
            let mut along: Vec<_> = self.frame.tiles[axis].clone().collect();
            if fixed && self.flags & RISING[axis] == 0 {
                along.reverse();
            }
            along
        });
        let mut tiles: Vec<_> =
            rows.iter().flat_map(|y| columns.iter().map(|x| [*x, *y])).collect();
        if !fixed && seed != 0 {
            random.shuffle(&mut tiles);
        }
        tiles
    }
}
