//! Follows the launch plan of the `drm` target: each pass as frames, and then the scatter.

mod lattice;
mod scatter;
mod shape;

use std::ops::Range;
use std::sync::Arc;

use vc4_core::binary::drm::{Given, Memory, Plan, Shader, StoreMap};
use vc4_core::binary::{Evaluated, Uniform};

use self::lattice::{Lattice, MAX_FRAME_UNITS};
use self::shape::{Shape, Wishes};
use super::{Chosen, Launch, damaged};
use crate::gpu::drm::{Background, DrmGpu, Frame, Window};
use crate::gpu::{Allocation, Region};
use crate::{Result, progress};

/// Whether each pass can tell, in this launch, which item stores to a word.
pub(super) fn suits(plan: &Plan, values: &Evaluated) -> bool {
    let maps = plan.passes.iter().map(|pass| &pass.map);
    maps.filter(|map| values.holds(map.runs)).all(|map| Lattice::solve(map, values).is_some())
}

pub(super) fn run(gpu: &Arc<DrmGpu>, launch: &Launch<'_>, chosen: &Chosen<'_, Plan>) -> Result<()> {
    let Chosen { plan, values, .. } = chosen;
    let allocate = |memory: &Memory| match memory {
        Memory::Param(_) | Memory::Records => Ok(None),
        Memory::Scratch { bytes } => gpu.allocate(values.word(*bytes) as usize).map(Some),
        Memory::Constant(bytes) => {
            let table = gpu.allocate(bytes.len())?;
            table.write(0, bytes).map(|()| Some(table))
        }
    };
    let own = plan.memories.iter().map(allocate).collect::<Result<Vec<_>, _>>()?;
    let mut run = Run { gpu, launch, chosen, own, first_instruction: 0 };
    let steps = 0..(plan.passes.len() + plan.scatter.iter().len()) as i64;
    for (step, pass) in (0..).zip(&plan.passes) {
        let _pass = progress::part(step..step + 1, steps.clone());
        if values.holds(pass.map.runs) {
            let (output, lattice) = (run.memory(pass.output)?, run.lattice(&pass.map)?);
            let unit = u32::from(pass.map.unit);
            let units = 0..i64::from(output.bytes / unit);
            let disposable = pass.fills_cells && lattice.is_dense();
            run.draw(&pass.shader, &lattice, &Canvas { output, unit, units, disposable })?;
        }
        run.first_instruction += pass.shader.code.words.len();
    }
    let _scatter = progress::part(plan.passes.len() as i64..steps.end, steps);
    plan.scatter.as_ref().map_or(Ok(()), |scatter| run.scatter(scatter))
}

struct Run<'a> {
    gpu: &'a Arc<DrmGpu>,
    launch: &'a Launch<'a>,
    chosen: &'a Chosen<'a, Plan>,
    /// For each of the plan's memories, the allocation that the launch made for it.
    own: Vec<Option<Allocation>>,
    /// Where the current shader starts in the kernel's listing.
    first_instruction: usize,
}

/// Memory that holds a part of a lattice.
struct Canvas<'a> {
    output: Region<'a>,
    /// In bytes.
    unit: u32,
    /// The units that it holds.
    units: Range<i64>,
    /// Whether the old contents of every stretch are overwritten.
    disposable: bool,
}

impl Run<'_> {
    fn memory(&self, index: u16) -> Result<Region<'_>> {
        let index = usize::from(index);
        match (self.chosen.plan.memories.get(index), self.own.get(index)) {
            (Some(&Memory::Param(param)), _) => self.launch.region(param.into()),
            (_, Some(Some(allocation))) => Ok(allocation.region()),
            _ => Err(damaged("names memory that it lacks")),
        }
    }

    fn lattice(&self, map: &StoreMap) -> Result<Lattice> {
        let lattice = Lattice::solve(map, &self.chosen.values);
        let lattice = lattice.filter(|_| matches!(map.unit, 1 | 2 | 4));
        lattice.ok_or_else(|| damaged("has stores that collide"))
    }

    /// Queues the frames that cover what `canvas` holds of a lattice.
    fn draw(&self, shader: &Shader, lattice: &Lattice, canvas: &Canvas<'_>) -> Result<()> {
        let Canvas { output, unit, .. } = *canvas;
        let per_word = 4 / unit;
        // From the lattice's units to those of the buffer object.
        let shift = i64::from(output.offset / unit) - canvas.units.start;
        let pitches = lattice.ranks.iter().filter(|rank| rank.count > 1).map(|rank| rank.pitch);
        let wishes = Wishes {
            capacity: output.allocation.capacity() / 4,
            most_words: MAX_FRAME_UNITS as u32 / per_word,
            pitch: pitches.skip(1).map(|pitch| pitch as u32 / per_word).next(),
            cost: self.chosen.values.word(shader.cost),
        };
        for stretch in lattice.stretches(canvas.units.clone()) {
            let (mut next, end) = ((stretch.start + shift) as u32, (stretch.end + shift) as u32);
            let only_padding_follows =
                output.owns_tail() && end * unit == output.offset + output.bytes;
            while next < end {
                let shape = Shape::covering(next / per_word..end.div_ceil(per_word), wishes);
                let covered = shape.start * per_word..shape.end() * per_word;
                let clears = canvas.disposable
                    && covered.start == next
                    && (covered.end <= end || only_padding_follows);
                let wanted = next..covered.end.min(end);
                let placed = Placed {
                    shape,
                    start: covered.start.wrapping_sub(next),
                    units: i64::from(wanted.start) - shift..i64::from(wanted.end) - shift,
                    background: if clears { Background::Clear } else { Background::Keep },
                    bytes: wanted.start * unit..wanted.end * unit,
                    overwrites: canvas.disposable,
                };
                let _frame = progress::part(placed.units.clone(), canvas.units.clone());
                self.frame(shader, lattice, output.allocation, &placed)?;
                next = wanted.end;
            }
        }
        Ok(())
    }

    fn frame(
        &self,
        shader: &Shader,
        lattice: &Lattice,
        output: &Allocation,
        placed: &Placed,
    ) -> Result<()> {
        let Placed { shape: Shape { start: first_word, width, height }, ref units, .. } = *placed;
        let sources: Vec<Region> = shader
            .sources
            .iter()
            .map(|&memory| self.memory(memory))
            .collect::<Result<Vec<_>, _>>()?;
        let start = lattice.start(units.start);
        let values = self.launch.evaluate(self.chosen.expressions, |kind, index| {
            let index = usize::from(index);
            let rank = lattice.ranks.get(index);
            let given = Given::from_tag(kind).and_then(|given| match given {
                Given::Width => Some(width),
                Given::Start => Some(placed.start),
                Given::Wanted => Some((units.end - units.start) as u32),
                Given::Position => Some(units.start as u32),
                Given::Phase => Some(start.phase as u32),
                Given::Pitch => rank.map(|rank| rank.pitch as u32),
                Given::Reciprocal => rank.map(|rank| rank.reciprocal()),
                Given::Count => rank.map(|rank| rank.count as u32),
                Given::Step => start.steps.get(index).map(|&step| step as u32),
                Given::Rank => {
                    lattice.ranks.iter().position(|rank| rank.level == index).map(|at| at as u32)
                }
                Given::SourceOffset => sources.get(index).map(|source| source.offset & !3),
                Given::RecordBytes => Some(output.bytes()),
            });
            // The expressions of the plan's other shaders are evaluated too.
            given.unwrap_or(0)
        });
        let word = |uniform: &Uniform| match *uniform {
            Uniform::Value(expr) => values.word(expr),
            Uniform::StreamAddress => 0,
        };
        let uniforms: Vec<u32> = shader.code.uniforms.iter().map(word).collect();
        let source = |&index: &u16| sources.get(usize::from(index)).copied();
        let loads: Option<Vec<_>> = shader.code.loads.iter().map(source).collect();
        let frame = Frame {
            shader: &*self.gpu.shader(&shader.code.words)?,
            first_instruction: self.first_instruction,
            loads: &loads.ok_or_else(|| damaged("loads from a source that it lacks"))?,
            uniforms: &uniforms,
            output,
            offset: 4 * first_word,
            width,
            height,
            window: Window { x: 0, y: 0, width, height },
            background: placed.background,
            writes_every_pixel: shader.writes_every_pixel,
            stores: placed.bytes.clone(),
            overwrites: placed.overwrites,
        };
        let drawn = self.gpu.draw(self.launch.ledger, &frame);
        drawn.map_err(|error| self.launch.locate_trap(error, &shader.code))
    }
}

/// A frame, and the part of a lattice that it is to store.
struct Placed {
    shape: Shape,
    /// See [`Given::Start`].
    start: u32,
    units: Range<i64>,
    background: Background,
    /// Where the units lie in the buffer object.
    bytes: Range<u32>,
    /// Whether every unit is stored.
    overwrites: bool,
}
