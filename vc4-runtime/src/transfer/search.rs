//! Finds a word in GPU memory, of which the CPU then reads only a bit for each word searched.
//!
//! Each square of 4 × 4 pixels searches one *section* of 32 cache lines. Its 16 lanes load one line
//! at a time, so no line is fetched twice, and each pixel gets a bit for its word of every line.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use vc4_core::isa::TMU_QUEUE_DEPTH;

use super::assemble;
use crate::Result;
use crate::gpu::Allocation;
use crate::gpu::Region;
use crate::gpu::drm::{Background, DrmGpu, Frame, Samples, TILE_SIDE, Window};
use crate::ledger::Ledger;

const SQUARE_SIDE: u32 = 4;
const LINE_WORDS: u32 = SQUARE_SIDE * SQUARE_SIDE;
const LINES: u32 = u32::BITS;
/// It divides a page, so a section lies wholly inside its buffer object.
const SECTION_WORDS: u32 = LINES * LINE_WORDS;
const SECTIONS_IN_ROW: u32 = TILE_SIDE / SQUARE_SIDE;

/// Leaves the word that is sought in `r2`, and the address of the pixel's first word in `r0`.
const PROLOGUE: &str = "
    mov r0, x_coord
    mov r1, y_coord
    shr r2, r1, 2
    shl r2, r2, 4
    shr r3, r0, 2
    add r2, r2, r3
    add r2, r2, unif            # the first section
    shl r2, r2, 9
    and r0, r0, 3
    and r1, r1, 3
    shl r1, r1, 2
    add r0, r0, r1
    add r0, r0, r2
    shl r0, r0, 2
    mov r2, unif                # the word that is sought
    mov r1, 0
    max r0, r0, 0
    min r0, r0, unif            # the last word of the last section's first line
";

/// The first line ends up in the highest bit.
fn shader() -> Vec<u64> {
    const REQUEST: &str = "add t0s, r0, unif\n";
    const COMPARE: &str = "add r1, r1, r1; ldtmu0\n xor.setf -, r4, r2\n or.ifz r1, r1, 1\n";
    const END: &str = "mov tlbc, r1\n nop; thrend\n nop\n nop; sbdone";
    let steady = [COMPARE, REQUEST].concat().repeat(LINES as usize - TMU_QUEUE_DEPTH);
    let [fill, drain] = [REQUEST, COMPARE].map(|text| text.repeat(TMU_QUEUE_DEPTH));
    assemble(&[PROLOGUE, &fill, &steady, &drain, END].concat())
}

/// Which of `words`, at most a frame's worth, hold `sought`, in order. It waits for the GPU.
pub(crate) fn search(
    gpu: &Arc<DrmGpu>,
    ledger: &Arc<Ledger>,
    memory: &Allocation,
    words: Range<u32>,
    sought: u32,
) -> Result<Vec<u32>> {
    static CODE: LazyLock<Vec<u64>> = LazyLock::new(shader);
    let sections = words.start / SECTION_WORDS..words.end.div_ceil(SECTION_WORDS);
    let count = sections.len() as u32;
    let [width, height] = [count.min(SECTIONS_IN_ROW), count.div_ceil(SECTIONS_IN_ROW)]
        .map(|squares| squares * SQUARE_SIDE);
    let mut flags = vec![0u32; (width * height) as usize];
    let output = gpu.allocate(size_of_val(&flags[..]))?;
    let limit = 4 * ((sections.end - 1) * SECTION_WORDS + LINE_WORDS - 1);
    let lines = (0..LINES).map(|line| 4 * LINE_WORDS * line);
    let uniforms: Vec<u32> = [sections.start, sought, limit].into_iter().chain(lines).collect();
    let frame = Frame {
        shader: &*gpu.shader(&CODE)?,
        first_instruction: None,
        loads: &[Region::regardless(memory, 0); LINES as usize],
        uniforms: &uniforms,
        output: &output,
        offset: 0,
        samples: Samples::One,
        width,
        height,
        window: Window { x: 0, y: 0, width, height },
        background: Background::Clear,
        writes_every_pixel: true,
        stores: output.region().range(),
        overwrites: true,
    };
    gpu.draw(ledger, &frame)?;
    output.read(0, bytemuck::cast_slice_mut(&mut flags))?;

    let mut found = Vec::new();
    for (pixel, &bits) in (0..).zip(&flags).filter(|&(_, &bits)| bits != 0) {
        let (x, y) = (pixel % width, pixel / width);
        let section = sections.start + y / SQUARE_SIDE * SECTIONS_IN_ROW + x / SQUARE_SIDE;
        let first = section * SECTION_WORDS + y % SQUARE_SIDE * SQUARE_SIDE + x % SQUARE_SIDE;
        let lines = (0..LINES).filter(|line| bits << line >> (LINES - 1) != 0);
        found.extend(lines.map(|line| first + line * LINE_WORDS).filter(|at| words.contains(at)));
    }
    found.sort_unstable();
    Ok(found)
}
