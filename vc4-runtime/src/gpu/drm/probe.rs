//! Features of the chip that no Pi has confirmed.
//!
//! Before its first use on a device, each is tried by one small job with a known answer. If the
//! answer differs, the device does without it.

use std::sync::{Arc, Mutex};

use vc4_core::isa::{Access, Alu, Instruction, Signal, assemble, decode};

use super::{Background, DrmGpu, Frame, LoadedShader, Window};
use crate::gpu::lock;
use crate::ledger::Ledger;
use crate::{ErrorKind, Result, Stats, progress};

/// Something that the chip should do, by its guide, but that Mesa never asks of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A threaded shader has two loads in flight on each TMU. Mesa uses only the first TMU.
    FourLoads,
}

impl Feature {
    /// Every feature.
    pub const ALL: [Self; 1] = [Self::FourLoads];

    /// The job that tries it.
    pub fn probe(self) -> &'static KnownAnswer {
        match self {
            Self::FourLoads => &FOUR_LOADS,
        }
    }
}

/// A hand-written fragment shader, and what it must store if the chip is as we believe.
pub struct KnownAnswer {
    /// One word, for reports.
    pub name: &'static str,
    /// What it puts to the test.
    pub assumption: &'static str,
    /// Assembly that starts with its pixel's byte offset in `ra0`. The thread's end is added.
    pub body: &'static str,
    /// With a slot for each one that Linux fills in.
    pub uniforms: &'static [u32],
    /// What the pixel of each index must hold afterwards. It starts as zero.
    pub answer: fn(u32) -> u32,
}

/// A frame's width, as a shift, and its height: enough for two threads on every QPU, twice over.
const WIDTH_BITS: u32 = 6;
const HEIGHT: u32 = 16;

impl KnownAnswer {
    /// The pixels that are shaded.
    pub const PIXELS: u32 = HEIGHT << WIDTH_BITS;
    /// The size of the buffer that every load reads: four words for each pixel.
    pub const INPUT_BYTES: u32 = 16 * Self::PIXELS;

    /// A word of that buffer.
    pub fn input(index: u32) -> u32 {
        (index + 1).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)
    }

    /// Every pixel's answer.
    pub fn expected(&self) -> Vec<u32> {
        (0..Self::PIXELS).map(self.answer).collect()
    }

    /// The whole shader.
    pub fn code(&self) -> Vec<u64> {
        let text = format!(
            "mov r0, y_coord
            shl r0, r0, {WIDTH_BITS}
            add r0, r0, x_coord
            shl ra0, r0, 2
            nop
            {}
            nop; thrend
            nop
            nop; sbdone",
            self.body
        );
        assemble(&text).expect("the project's own shaders assemble")
    }
}

const FOUR_LOADS: KnownAnswer = {
    const PIXELS: u32 = KnownAnswer::PIXELS;
    KnownAnswer {
        name: "four_loads",
        assumption: "a threaded shader may have two loads in flight on each TMU",
        body: "
            max r0, ra0, 0
            min r0, r0, unif
            add t0s, r0, unif
            add t1s, r0, unif
            add t0s, r0, unif; lthrsw
            add t1s, r0, unif
            nop
            nop; ldtmu0
            mov r0, r4; ldtmu1
            ror r0, r0, 7
            add r0, r0, r4; ldtmu0
            ror r0, r0, 7
            add r0, r0, r4; ldtmu1
            ror r0, r0, 7
            add tlbc, r0, r4",
        uniforms: &[4 * PIXELS - 4, 0, 4 * PIXELS, 8 * PIXELS, 12 * PIXELS],
        answer: |pixel| {
            let loaded = (0..4).map(|load| KnownAnswer::input(load * PIXELS + pixel));
            loaded.fold(0, |sum, word| sum.rotate_right(7).wrapping_add(word))
        },
    }
};

/// Whether each feature works on one device, once it has been tried.
#[derive(Default)]
pub(super) struct Findings(Mutex<[Option<bool>; Feature::ALL.len()]>);

impl DrmGpu {
    /// Whether a feature works here. The first call runs its probe.
    pub fn has(self: &Arc<Self>, feature: Feature) -> Result<bool> {
        let finding = &mut lock(&self.findings.0)[feature as usize];
        if let Some(works) = *finding {
            return Ok(works);
        }
        let probe = feature.probe();
        let works = match self.run_known_answer(probe) {
            Ok((pixels, _)) => pixels == probe.expected(),
            Err(error) if error.kind() == ErrorKind::Reset => false,
            Err(error) => return Err(error),
        };
        if !works {
            log::warn!("this GPU does not confirm that {}; doing without", probe.assumption);
        }
        Ok(*finding.insert(works))
    }

    /// Runs the shader as it is written, as no part of any launch. Gives the pixels and the cost.
    pub fn run_known_answer(self: &Arc<Self>, job: &KnownAnswer) -> Result<(Vec<u32>, Stats)> {
        let _no_share = progress::part(0..0, 0..1);
        // An earlier job's reset must not be taken for this one's.
        self.queue.drain()?;
        let shader = LoadedShader::new(&self.connection, &job.code())?;
        let words: Vec<u32> = (0..KnownAnswer::INPUT_BYTES / 4).map(KnownAnswer::input).collect();
        let input = self.allocate(size_of_val(&words[..]))?;
        input.write(0, bytemuck::cast_slice(&words))?;
        let mut pixels = vec![0; KnownAnswer::PIXELS as usize];
        let output = self.allocate(size_of_val(&pixels[..]))?;

        let (ledger, width) = (Ledger::new(false), 1 << WIDTH_BITS);
        let frame = Frame {
            shader: &shader,
            first_instruction: None,
            loads: &vec![input.region(); shader.layout.loads.len()],
            uniforms: job.uniforms,
            output: &output,
            offset: 0,
            width,
            height: HEIGHT,
            window: Window { x: 0, y: 0, width, height: HEIGHT },
            background: Background::Clear,
            writes_every_pixel: false,
            stores: output.region().range(),
            overwrites: true,
        };
        self.draw(&ledger, &frame)?;
        output.read(0, bytemuck::cast_slice_mut(&mut pixels))?;
        Ok((pixels, ledger.outcome()?))
    }

    /// Code that gives the same results as `code`, with only the features that work here.
    pub(super) fn adapt(self: &Arc<Self>, code: &[u64]) -> Result<Vec<u64>> {
        let uses = |access| {
            let mut instructions = code.iter().filter_map(|&word| decode(word).ok());
            instructions.any(|instruction| instruction.effects().access.intersects(access))
        };
        let unthread = uses(Access::THREAD_SWITCH)
            && uses(Access::TMU1_REQUEST)
            && !self.has(Feature::FourLoads)?;
        Ok(code.iter().map(|&word| if unthread { without_switch(word) } else { word }).collect())
    }
}

/// A shader that never switches has the QPU's whole queues to itself, and needs no other change.
fn without_switch(word: u64) -> u64 {
    match decode(word) {
        Ok(Instruction::Alu(
            alu @ Alu { signal: Signal::ThreadSwitch | Signal::LastThreadSwitch, .. },
        )) => Instruction::Alu(Alu { signal: Signal::None, ..alu }).encode(),
        _ => word,
    }
}
