//! Follows the launch plan of the `firmware` target.
//!
//! The plan's chunks are dealt out to the programs in turn. One mailbox call runs as many of them
//! as surely end well within Linux's limit, and further calls run the rest.

use std::sync::Arc;

use vc4_core::binary::Uniform;
use vc4_core::binary::firmware::{FRESH_BYTES, Given, LAUNCH_SLOTS, OUT_OF_TIME, Plan, vpm_areas};

use super::{Chosen, Launch, damaged};
use crate::gpu::Allocation;
use crate::gpu::firmware::{FirmwareGpu, Start};
use crate::{Error, ErrorKind, Result, progress};

const WORD_BYTES: usize = size_of::<u32>();
const LINE_BYTES: usize = 64;
/// A QPU reads this far ahead in its uniforms.
const UNIFORM_PREFETCH_WORDS: usize = 2;

pub(super) fn run(
    gpu: &Arc<FirmwareGpu>,
    launch: &Launch<'_>,
    chosen: &Chosen<'_, Plan>,
    after_each_call: &mut dyn FnMut(),
) -> Result<()> {
    let (plan, chunks) = (chosen.plan, chosen.values.word(chosen.plan.chunks));
    if chunks == 0 {
        return Ok(());
    }
    let areas: Vec<u32> =
        vpm_areas(plan.staging_rows, chosen.values.word(plan.resident_rows)).collect();
    if areas.is_empty() {
        return Err(damaged("needs more of the VPM than there is"));
    }
    let (programs, chunks_per_call) = pace(chosen, chunks.min(areas.len() as u32));
    let mut shares: Vec<_> = (0..programs)
        .map(|first| Share { next: first, left: (chunks - first).div_ceil(programs) })
        .collect();

    let code = gpu.code(&plan.code.words)?;
    let memory =
        Workspace::new(gpu, chosen, programs as usize, shares[0].left.min(chunks_per_call))?;
    while !shares.is_empty() {
        let mut starts = Vec::with_capacity(shares.len());
        for (program, share) in shares.iter().enumerate() {
            let values =
                launch.evaluate(chosen.expressions, |kind, index| match Given::from_tag(kind) {
                    Some(Given::Buffer) => launch
                        .region(index.into())
                        .map_or(0, |region| region.allocation.bus_address() + region.offset),
                    Some(Given::Verdicts) => launch.verdicts.map_or(0, Allocation::bus_address),
                    Some(Given::Log) => launch.log.map_or(0, Allocation::bus_address),
                    Some(Given::Constants) => memory.address(0),
                    Some(Given::Scratch) => memory.address(memory.scratch(program)),
                    Some(Given::Fresh) => memory.address(memory.fresh(program)),
                    Some(Given::Status) => memory.address(memory.status(program)),
                    Some(Given::FirstRow) => areas[program] + plan.staging_rows,
                    Some(Given::Program) => program as u32,
                    Some(Given::Programs) => shares.len() as u32,
                    Some(Given::FirstChunk) => share.next,
                    Some(Given::ChunkStep) => programs,
                    Some(Given::ChunkCount) => share.left.min(chunks_per_call),
                    None => 0,
                });
            let uniforms = memory.address(memory.uniforms(program));
            let word = |uniform: &Uniform| match *uniform {
                Uniform::Value(expr) => values.word(expr),
                Uniform::StreamAddress => uniforms,
            };
            let words: Vec<u32> = plan.code.uniforms.iter().map(word).collect();
            memory.block.write(memory.uniforms(program) as u32, bytemuck::cast_slice(&words))?;
            starts.push(Start { uniforms, code: code.bus_address() });
        }
        gpu.execute(launch.ledger, &starts)
            .map_err(|error| launch.locate_trap(error, &plan.code))?;
        after_each_call();

        for (program, share) in shares.iter_mut().enumerate() {
            let given = share.left.min(chunks_per_call);
            let done = if plan.metered { memory.chunks_done(program, given)? } else { given };
            share.next += done * programs;
            share.left -= done;
        }
        shares.retain(|share| share.left > 0);
        let left: u32 = shares.iter().map(|share| share.left).sum();
        drop(progress::part(0..(chunks - left).into(), 0..chunks.into()));
    }
    Ok(())
}

/// The chunks that one program has yet to run.
struct Share {
    next: u32,
    left: u32,
}

/// How many programs to run, up to `most`, and how many chunks each may take in one call.
///
/// Programs slow one another at the TMUs and the DMA engines, so very long chunks get fewer.
fn pace(chosen: &Chosen<'_, Plan>, most: u32) -> (u32, u32) {
    let plan = chosen.plan;
    let [own, shared] = [plan.own_slots, plan.shared_slots].map(|slots| chosen.values.word(slots));
    let slots = |programs: u32| own.saturating_add(shared.saturating_mul(programs)).max(1);
    let programs = (1..=most).rfind(|&programs| slots(programs) <= LAUNCH_SLOTS).unwrap_or(1);
    let with_memory =
        FRESH_BYTES.checked_div(chosen.values.word(plan.fresh_bytes)).unwrap_or(u32::MAX);
    (programs, (LAUNCH_SLOTS / slots(programs)).min(with_memory).max(1))
}

/// The memory that a launch has besides its arguments: the constants, and then for each program
/// its status word, its uniforms, its scratch memory and its fresh memory.
struct Workspace {
    block: Allocation,
    constant_bytes: usize,
    uniform_bytes: usize,
    scratch_bytes: usize,
    program_bytes: usize,
}

impl Workspace {
    fn new(
        gpu: &Arc<FirmwareGpu>,
        chosen: &Chosen<'_, Plan>,
        programs: usize,
        chunks: u32,
    ) -> Result<Self> {
        let plan = chosen.plan;
        let lines = |bytes: usize| bytes.div_ceil(LINE_BYTES).saturating_mul(LINE_BYTES);
        // A line of zeros stands for an empty table, and keeps the last word readable.
        let constant_bytes = lines(plan.constants.len() + 1);
        let uniform_bytes = lines((plan.code.uniforms.len() + UNIFORM_PREFETCH_WORDS) * WORD_BYTES);
        let scratch_bytes = lines(chosen.values.word(plan.scratch_bytes) as usize);
        let fresh_bytes =
            lines(chosen.values.word(plan.fresh_bytes).saturating_mul(chunks) as usize);
        let program_bytes =
            scratch_bytes.saturating_add(fresh_bytes).saturating_add(LINE_BYTES + uniform_bytes);
        let block =
            gpu.allocate(program_bytes.saturating_mul(programs).saturating_add(constant_bytes))?;
        block.write(0, &plan.constants)?;
        Ok(Self { block, constant_bytes, uniform_bytes, scratch_bytes, program_bytes })
    }

    fn address(&self, offset: usize) -> u32 {
        self.block.bus_address() + offset as u32
    }

    fn status(&self, program: usize) -> usize {
        self.constant_bytes + program * self.program_bytes
    }

    fn uniforms(&self, program: usize) -> usize {
        self.status(program) + LINE_BYTES
    }

    fn scratch(&self, program: usize) -> usize {
        self.uniforms(program) + self.uniform_bytes
    }

    fn fresh(&self, program: usize) -> usize {
        self.scratch(program) + self.scratch_bytes
    }

    /// What a metered program reported, having been given this many chunks.
    fn chunks_done(&self, program: usize, given: u32) -> Result<u32> {
        let mut report = [0; WORD_BYTES];
        self.block.read(self.status(program) as u32, &mut report)?;
        match u32::from_le_bytes(report) {
            OUT_OF_TIME => Err(Error::new(
                ErrorKind::KernelFailed,
                "a loop ran for too long and was stopped, so the results are incomplete: it never \
                 ends, or one item has more work than fits in the second that Linux allows a launch; \
                 spread the work over more items or launches",
            )),
            done if (1..=given).contains(&done) => Ok(done),
            _ => Err(damaged("has a program that did not report its progress")),
        }
    }
}
