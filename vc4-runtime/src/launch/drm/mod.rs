//! Follows the launch plan of the `drm` target: each pass as frames, and the rest on the CPU.

mod cpu;
mod drawing;
mod host;
mod metered;
mod rectangle;
mod scatter;
mod wide;

use std::ops::Range;
use std::sync::Arc;

use vc4_core::binary::Uniform;
use vc4_core::binary::cursor::Cursor;
use vc4_core::binary::drm::{
    Backing, DrawnPass, Given, MemoryId, Plan, Shader, Step, StoreMap, UNBOUNDED,
};
use vc4_core::binary::lattice::Lattice;

use self::drawing::{Canvas, Drawing};
pub(super) use self::host::word;
use self::metered::Attempt;
use super::{Chosen, Launch, damaged};
use crate::gpu::drm::DrmGpu;
use crate::gpu::usage::Spoilage;
use crate::gpu::{Allocation, Gpu, Region};
use crate::{Error, ErrorKind, Result, progress};

/// Why the plan does not suit a launch, if it does not. It suits if its assumptions hold, and each pass
/// can tell which item stores to a word, every time that the launch would reach them; and if the device
/// has what it needs.
pub(super) fn miss(
    gpu: &Arc<DrmGpu>,
    launch: &Launch<'_>,
    chosen: &Chosen<'_, Plan>,
) -> Result<Option<String>> {
    let Chosen { plan, expressions, .. } = *chosen;
    let input = |input| launch.input(input);
    let mut cursor = Cursor::new(plan, expressions, &input, chosen.values.clone());
    loop {
        return Ok(Some(match cursor.advance() {
            Ok(Some(step)) if cursor.admits(step) => continue,
            Ok(None) => break,
            Ok(Some(&Step::Assume(condition))) => {
                launch.explain(expressions, &cursor.values, condition)
            }
            Ok(Some(Step::Pass(pass))) => {
                let output = match plan.memories.get(usize::from(pass.output.0)) {
                    Some(&Backing::Param(param)) => format!("`{}`", launch.param_name(param)),
                    _ => "local memory".into(),
                };
                format!(
                    "with these sizes and strides, the stores to {output} may overlap, interleave or run backward"
                )
            }
            Ok(Some(_)) => "an item has too much work to store four words in one pass".into(),
            Err(endless) => endless.to_string(),
        }));
    }
    // This comes last, so that only a launch that would use a feature has it probed.
    for feature in plan.steps.iter().filter_map(Step::needs) {
        let works = gpu.has(feature)?;
        launch.ledger.restart_clock();
        if !works {
            return Ok(Some(format!("this GPU does not pass the probe `{}`", feature.name())));
        }
    }
    Ok(None)
}

pub(super) fn run(gpu: &Gpu, launch: &Launch<'_>, chosen: &Chosen<'_, Plan>) -> Result<()> {
    let Chosen { plan, values, .. } = chosen;
    let allocate = |memory: &Backing| match memory {
        Backing::Param(_) | Backing::Records | Backing::Verdicts | Backing::Log => Ok(None),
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
        Err(error) if let Some(why) = error.spoilage() => {
            // The CPU met spoilt bytes. The launch ends as a pass that reads them would.
            run.abandon(launch.ledger.spoil(why))
        }
        Err(error) if error.kind() == ErrorKind::KernelFailed => {
            run.abandon(Spoilage::Stopped).and(Err(error))
        }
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
            Step::Wide { ref shader, output, points } => run.wide(shader, output, points)?,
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
            Step::Assume(_) | Step::Needs(_) | Step::Set(_) | Step::Jump { .. } => {}
        }
    }
    Ok(())
}

struct Run<'a> {
    gpu: &'a Gpu,
    launch: &'a Launch<'a>,
    plan: &'a Plan,
    cursor: Cursor<'a>,
    /// For each of the plan's memories, the allocation that the launch made for it.
    own: Vec<Option<Allocation>>,
}

impl Run<'_> {
    /// The CPU device follows plans too, but only those that draw nothing.
    fn drm(&self) -> Result<&Arc<DrmGpu>> {
        let Gpu::Drm(gpu) = self.gpu else { return Err(damaged("has the CPU draw a pass")) };
        Ok(gpu)
    }

    fn memory(&self, MemoryId(index): MemoryId) -> Result<Region<'_>> {
        let index = usize::from(index);
        let region = match self.plan.memories.get(index) {
            Some(&Backing::Param(param)) => return self.launch.region(param.into()),
            Some(Backing::Log) => self.launch.log,
            Some(Backing::Verdicts) => self.launch.verdicts,
            _ => self.own.get(index).and_then(Option::as_ref),
        };
        region.map(Allocation::region).ok_or_else(|| damaged("names memory that it lacks"))
    }

    fn is_log(&self, MemoryId(index): MemoryId) -> bool {
        self.plan.memories.get(usize::from(index)) == Some(&Backing::Log)
    }

    /// Where the current step's shader starts in the kernel's listing.
    fn first_instruction(&self) -> usize {
        let earlier = self.plan.steps[..self.cursor.position - 1].iter().filter_map(Step::shader);
        earlier.map(|shader| shader.code.words.len()).sum()
    }

    fn pass(&self, pass: &DrawnPass) -> Result<()> {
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

    /// What each of a shader's load instructions reads.
    fn loads(&self, shader: &Shader) -> Result<Vec<Region<'_>>> {
        let load = |&index: &u16| {
            let memory = shader.sources.get(usize::from(index));
            self.memory(*memory.ok_or_else(|| damaged("loads from a source that it lacks"))?)
        };
        shader.code.loads.iter().map(load).collect()
    }

    /// A shader's uniforms. `frame` gives what it is told about the frame.
    fn uniforms(
        &self,
        shader: &Shader,
        frame: impl Fn(Given, usize) -> Option<u32>,
    ) -> Result<Vec<u32>> {
        let sources: Vec<Region> =
            shader.sources.iter().map(|&memory| self.memory(memory)).collect::<Result<_>>()?;
        let values = self.cursor.evaluate(|given, index| match given {
            Given::SourceOffset => sources.get(index).map(|source| source.offset & !3),
            _ => frame(given, index),
        });
        let word = |uniform: &Uniform| match *uniform {
            Uniform::Value(expr) => values.word(expr),
            Uniform::StreamAddress => 0,
        };
        Ok(shader.code.uniforms.iter().map(word).collect())
    }

    /// Queues the frames that cover what `canvas` holds of a lattice.
    fn draw(&self, shader: &Shader, lattice: &Lattice, canvas: &Canvas<'_>) -> Result<()> {
        let drawing = Drawing { run: self, shader, lattice, canvas };
        let (cost, shift) = (self.cursor.values.word(shader.cost), canvas.shift());
        let is_metered = shader.metered && cost == UNBOUNDED;
        for stretch in lattice.stretches(canvas.units.clone()) {
            let (mut next, end) = ((stretch.start + shift) as u32, (stretch.end + shift) as u32);
            while next < end {
                let placed = drawing.place(next..end, if is_metered { 0 } else { cost });
                let _frame = progress::part(placed.units.clone(), canvas.units.clone());
                if is_metered {
                    drawing.metered_frame(&placed)?;
                } else {
                    drawing.frame(&placed, Attempt::UNLIMITED)?;
                }
                next = placed.bytes.end / canvas.unit;
            }
        }
        Ok(())
    }

    /// Spoils what the current step and those after it were to store.
    fn abandon(&self, why: Spoilage) -> Result<()> {
        let steps = &self.plan.steps;
        // With control flow, any step may be still to come, and its map may change.
        let is_straight =
            !steps.iter().any(|step| matches!(step, Step::Set(_) | Step::Jump { .. }));
        let spoil = |memory, bytes: Range<i64>| {
            let Region { allocation, offset, bytes: length } = self.memory(memory)?;
            let [start, end] = [bytes.start, bytes.end].map(|at| at.min(length.into()) as u32);
            allocation.spoil(offset + start..offset + end, why.clone())
        };
        for step in &steps[if is_straight { self.cursor.position - 1 } else { 0 }..] {
            match step {
                Step::Pass(DrawnPass { map, .. })
                    if is_straight && !self.cursor.values.holds(map.runs) => {}
                Step::Pass(DrawnPass { output, map, .. }) if is_straight => {
                    let unit = i64::from(map.unit);
                    let units = 0..i64::from(self.memory(*output)?.bytes) / unit;
                    for stretch in self.lattice(map)?.stretches(units) {
                        spoil(*output, stretch.start * unit..stretch.end * unit)?;
                    }
                }
                _ => {
                    let mut outputs = step.outputs().into_iter().filter(|&it| !self.is_log(it));
                    outputs.try_for_each(|memory| spoil(memory, 0..i64::MAX))?
                }
            }
        }
        Ok(())
    }
}
