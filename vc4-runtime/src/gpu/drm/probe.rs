//! Features of the chip that no Pi has confirmed.
//!
//! Before its first use on a device, each is tried by one small job with a known answer. If the
//! answer differs, the device does without it.

use std::sync::{Arc, Mutex};

use vc4_core::binary::drm::Feature;
use vc4_core::isa::{Access, Alu, Instruction, Signal, assemble, decode};

use super::{Background, DrmGpu, Frame, LoadedShader, Samples, Window};
use crate::gpu::lock;
use crate::ledger::Ledger;
use crate::{ErrorKind, Result, Stats, progress};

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
    /// How many words each pixel stores.
    pub samples: Samples,
    /// What each word of the output must hold afterwards. It starts as zero.
    pub answer: fn(u32) -> u32,
}

/// A frame's width, as a shift, and its height: enough for two threads on every QPU, twice over.
const WIDTH_BITS: u32 = 6;
const HEIGHT: u32 = 16;
/// With four samples: two rows of two tiles.
const WIDE_HEIGHT: u32 = 2 * Samples::Four.tile_side();

impl KnownAnswer {
    /// The job that tries a feature.
    pub fn of(feature: Feature) -> &'static Self {
        match feature {
            Feature::FourLoads => &FOUR_LOADS,
            Feature::FourWords => &FOUR_WORDS,
            Feature::QuadRotation => &QUAD_ROTATION,
        }
    }

    /// The pixels that are shaded, if each has one sample.
    pub const PIXELS: u32 = HEIGHT << WIDTH_BITS;
    /// The size of the buffer that every load reads: four words for each pixel.
    pub const INPUT_BYTES: u32 = 16 * Self::PIXELS;

    /// A word of that buffer.
    pub fn input(index: u32) -> u32 {
        (index + 1).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)
    }

    /// Every word's answer.
    pub fn expected(&self) -> Vec<u32> {
        (0..self.words()).map(self.answer).collect()
    }

    fn height(&self) -> u32 {
        if self.samples == Samples::One { HEIGHT } else { WIDE_HEIGHT }
    }

    fn words(&self) -> u32 {
        (self.height() << WIDTH_BITS) * self.samples.pixel_bytes() / 4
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
        name: Feature::FourLoads.name(),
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
        samples: Samples::One,
        answer: |pixel| {
            let loaded = (0..4).map(|load| KnownAnswer::input(load * PIXELS + pixel));
            loaded.fold(0, |sum, word| sum.rotate_right(7).wrapping_add(word))
        },
    }
};

const FOUR_WORDS: KnownAnswer = KnownAnswer {
    name: Feature::FourWords.name(),
    assumption: "a pixel's four samples are dumped in the order in which they were written",
    body: "
        max r0, ra0, 0
        min r0, r0, unif
        add t0s, r0, unif
        nop; ldtmu0
        mov tlbm, r4
        ror tlbm, r4, 1
        ror tlbm, r4, 2
        ror tlbm, r4, 3",
    uniforms: &[KnownAnswer::INPUT_BYTES - 4, 0],
    samples: Samples::Four,
    answer: |word| {
        let (tile, quad, sample, lane) = (word / 4096, word / 16 % 256, word / 4 % 4, word % 4);
        let x = 32 * (tile % 2) + 2 * (quad % 16) + lane % 2;
        let y = 32 * (tile / 2) + 2 * (quad / 16) + lane / 2;
        KnownAnswer::input((y << WIDTH_BITS) + x).rotate_right(sample)
    },
};

/// It turns r4 and a register of file A, which stay within their quads. Then it swaps each quad's rows
/// as Mesa does, by turning an accumulator both ways. Last, it hands each quad its last lane's word.
const QUAD_ROTATION: KnownAnswer = KnownAnswer {
    name: Feature::QuadRotation.name(),
    assumption: "a rotation passes values among the pixels of a quad, covered or not",
    body: "
        max r0, ra0, 0
        min r0, r0, unif
        add t0s, r0, unif
        nop; ldtmu0
        mov ra1, r4
        mov r2, r4
        mov r0, r4 >> 1
        mov r1, ra1 >> 3
        ror r0, r0, 7
        add r0, r0, r1
        ror r0, r0, 7
        and.setf -, elem_num, 2
        mov r1, r2 >> 2
        mov.ifz r1, r2 << 2
        add r0, r0, r1
        mov r5quad, r2 << 3
        ror r0, r0, 7
        add tlbc, r0, r5",
    uniforms: &[KnownAnswer::INPUT_BYTES - 4, 0],
    samples: Samples::One,
    answer: |pixel| {
        let (column, row) = (pixel & 1, pixel >> WIDTH_BITS & 1);
        let corner = pixel - column - (row << WIDTH_BITS);
        let [first, second, third] = [1, 3, 2].map(|by| (2 * row + column + 4 - by) % 4);
        let turned = [first, second, third, 3]
            .map(|lane| KnownAnswer::input(corner + ((lane / 2) << WIDTH_BITS) + lane % 2));
        turned.iter().fold(0, |sum, &word| sum.rotate_right(7).wrapping_add(word))
    },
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
        let probe = KnownAnswer::of(feature);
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
        let mut pixels = vec![0; job.words() as usize];
        let output = self.allocate(size_of_val(&pixels[..]))?;

        let (ledger, width, height) = (Ledger::new(false), 1 << WIDTH_BITS, job.height());
        let frame = Frame {
            shader: &shader,
            first_instruction: None,
            loads: &vec![input.region(); shader.layout.loads.len()],
            uniforms: job.uniforms,
            output: &output,
            offset: 0,
            samples: job.samples,
            width,
            height,
            window: Window { x: 0, y: 0, width, height },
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
