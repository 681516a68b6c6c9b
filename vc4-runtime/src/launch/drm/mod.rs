//! Follows the launch plan of the `drm` target: each pass as frames, and the rest on the CPU.

mod cpu;
mod host;
mod rectangle;
mod scatter;

use std::ops::Range;
use std::sync::Arc;

use vc4_core::binary::Uniform;
use vc4_core::binary::cursor::Cursor;
use vc4_core::binary::drm::{Backing, Given, MemoryId, Pass, Plan, Shader, Step, StoreMap};
use vc4_core::binary::lattice::{Lattice, MAX_FRAME_UNITS};

pub(super) use self::host::word;
use self::rectangle::{FrameLimits, Rectangle};
use super::{Chosen, Launch, damaged};
use crate::gpu::drm::{Background, DrmGpu, Frame, Window};
use crate::gpu::{Allocation, Region};
use crate::{Error, ErrorKind, Result, progress};

/// Whether the plan's assumptions hold, and each pass can tell which item stores to a word, every
/// time that this launch would reach them.
pub(super) fn suits(launch: &Launch<'_>, chosen: &Chosen<'_, Plan>) -> bool {
    let input = |input| launch.input(input);
    let mut cursor = Cursor::new(chosen.plan, chosen.expressions, &input, chosen.values.clone());
    loop {
        match cursor.advance() {
            Ok(Some(step)) if cursor.admits(step) => {}
            outcome => return matches!(outcome, Ok(None)),
        }
    }
}

pub(super) fn run(gpu: &Arc<DrmGpu>, launch: &Launch<'_>, chosen: &Chosen<'_, Plan>) -> Result<()> {
    let Chosen { plan, values, .. } = chosen;
    let allocate = |memory: &Backing| match memory {
        Backing::Param(_) | Backing::Records | Backing::Verdicts => Ok(None),
        Backing::Scratch { bytes } => gpu.allocate(values.word(*bytes) as usize).map(Some),
        Backing::Constant(bytes) => {
            let table = gpu.allocate(bytes.len())?;
            table.write(0, bytes).map(|()| Some(table))
        }
    };
    let own = plan.memories.iter().map(allocate).collect::<Result<_>>()?;
    let input = |input| launch.input(input);
    let cursor = Cursor::new(plan, chosen.expressions, &input, values.clone());
    let mut run = Run { gpu, launch, plan, cursor, own };
    match follow(&mut run) {
        Err(error) if error.kind() == ErrorKind::Reset => run.spoil_outputs(),
        outcome => outcome,
    }
}

fn follow(run: &mut Run<'_>) -> Result<()> {
    let plan = run.plan;
    let failed = |endless| Error::new(ErrorKind::KernelFailed, format!("{endless}"));
    while let Some(step) = run.cursor.advance().map_err(failed)? {
        let done = run.cursor.position as i64;
        let _step = progress::part(done - 1..done, 0..plan.steps.len() as i64);
        match *step {
            Step::Pass(ref pass) => run.pass(pass)?,
            Step::Scatter(ref scatter) => run.scatter(scatter)?,
            Step::Cpu(ref routine) => run.on_the_cpu(routine)?,
            Step::Denied => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    "this launch needs the CPU, whose use is denied: with these sizes and \
                     arguments, shaders cannot tell which item stores to an element",
                ));
            }
            Step::Vote { ballots, state } => {
                let any = run.copy_out([ballots])?.values().flatten().any(|&byte| byte != 0);
                run.cursor.set(vec![(state, any.into())]);
            }
            Step::Assume(condition) if !run.cursor.values.holds(condition) => {
                return Err(damaged("assumes something of a vote"));
            }
            Step::Assume(_) | Step::Set(_) | Step::Jump { .. } => {}
        }
    }
    Ok(())
}

struct Run<'a> {
    gpu: &'a Arc<DrmGpu>,
    launch: &'a Launch<'a>,
    plan: &'a Plan,
    cursor: Cursor<'a>,
    /// For each of the plan's memories, the allocation that the launch made for it.
    own: Vec<Option<Allocation>>,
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
    fn memory(&self, MemoryId(index): MemoryId) -> Result<Region<'_>> {
        let index = usize::from(index);
        let region = match self.plan.memories.get(index) {
            Some(&Backing::Param(param)) => return self.launch.region(param.into()),
            Some(Backing::Verdicts) => self.launch.verdicts,
            _ => self.own.get(index).and_then(Option::as_ref),
        };
        region.map(Allocation::region).ok_or_else(|| damaged("names memory that it lacks"))
    }

    /// Where the current step's shader starts in the kernel's listing.
    fn first_instruction(&self) -> usize {
        let earlier = self.plan.steps[..self.cursor.position - 1].iter().filter_map(Step::shader);
        earlier.map(|shader| shader.code.words.len()).sum()
    }

    fn pass(&self, pass: &Pass) -> Result<()> {
        if !self.cursor.values.holds(pass.map.runs) {
            return Ok(());
        }
        let (output, lattice) = (self.memory(pass.output)?, self.lattice(&pass.map)?);
        let unit = u32::from(pass.map.unit);
        let units = 0..i64::from(output.bytes / unit);
        let disposable = pass.fills_cells && lattice.is_dense();
        self.draw(&pass.shader, &lattice, &Canvas { output, unit, units, disposable })
    }

    fn lattice(&self, map: &StoreMap) -> Result<Lattice> {
        let lattice = Lattice::solve(map, &self.cursor.values);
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
        let limits = FrameLimits {
            capacity: output.allocation.capacity() / 4,
            most_words: MAX_FRAME_UNITS as u32 / per_word,
            pitch: pitches.skip(1).map(|pitch| pitch as u32 / per_word).next(),
            cost: self.cursor.values.word(shader.cost),
        };
        for stretch in lattice.stretches(canvas.units.clone()) {
            let (mut next, end) = ((stretch.start + shift) as u32, (stretch.end + shift) as u32);
            let only_padding_follows =
                output.owns_tail() && end * unit == output.offset + output.bytes;
            while next < end {
                let rectangle =
                    Rectangle::covering(next / per_word..end.div_ceil(per_word), limits);
                let covered = rectangle.start * per_word..rectangle.end() * per_word;
                let clears = canvas.disposable
                    && covered.start == next
                    && (covered.end <= end || only_padding_follows);
                let wanted = next..covered.end.min(end);
                let placed = Placed {
                    rectangle,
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
        let Placed { rectangle: Rectangle { start: first_word, width, height }, ref units, .. } =
            *placed;
        let sources: Vec<Region> = shader
            .sources
            .iter()
            .map(|&memory| self.memory(memory))
            .collect::<Result<Vec<_>, _>>()?;
        let start = lattice.start(units.start);
        let values = self.cursor.evaluate(|given, index| {
            let rank = lattice.ranks.get(index);
            match given {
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
                Given::State => None,
            }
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
            first_instruction: self.first_instruction(),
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
    rectangle: Rectangle,
    /// See [`Given::Start`].
    start: u32,
    units: Range<i64>,
    background: Background,
    /// Where the units lie in the buffer object.
    bytes: Range<u32>,
    /// Whether every unit is stored.
    overwrites: bool,
}
