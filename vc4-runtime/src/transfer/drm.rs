//! A transfer as frames, whose rows are the pages of the destination.

use std::sync::{Arc, LazyLock};

use super::{Payload, assemble};
use crate::Result;
use crate::driver::PAGE_BYTES;
use crate::gpu::Region;
use crate::gpu::drm::{Background, DrmGpu, Frame, MAX_FRAME_SIDE, Samples, Window};
use crate::ledger::Ledger;

const ROW_BYTES: u32 = PAGE_BYTES as u32;
const FRAME_BYTES: u32 = ROW_BYTES * MAX_FRAME_SIDE;

/// Each pixel joins the two source words that its four bytes lie in, and keeps its old value in
/// any byte outside the destination.
const SHADER: &str = "
    shl r0, x_coord, 2
    mul24 r1, y_coord, unif     # the source's pitch
    add r1, r1, r0
    add r1, r1, unif            # the source's first byte
    and r2, r1, -4
    max r3, r2, 0
    min r3, r3, unif            # the source's last word
    add t0s, r3, unif           # 0
    add r2, r2, 4
    max r3, r2, 0
    min r3, r3, unif            # the source's last word
    add t0s, r3, unif           # 0

    mul24 r2, y_coord, unif     # the bytes in a row
    add r0, r0, r2
    sub r2, unif, r0            # the destination's first byte
    sub r0, r0, unif            # the destination's end, less 4
    max r2, r2, 0
    min r2, r2, 4               # bytes to keep at the low end
    max r0, r0, 0
    min r0, r0, 4               # bytes to keep at the high end
    shl r2, r2, 2               # shifts go in two halves, as 32 would count as 0
    shl r0, r0, 2
    shl r3, -1, r2
    shl r3, r3, r2
    shr r2, -1, r0
    shr r2, r2, r0
    and r3, r3, r2              # the bits to write

    shl r1, r1, 3
    nop; ldtmu0
    shr r0, r4, r1; ldtmu0
    shl r2, r4, 1
    not r1, r1
    shl r2, r2, r1
    or r0, r0, r2; loadc
    xor r0, r0, r4
    and r0, r0, r3
    xor tlbc, r0, r4
    nop; thrend
    nop
    nop; sbdone
";

/// With `mends`, spoilt bytes that get good data are good again.
pub(crate) fn transfer(
    gpu: &Arc<DrmGpu>,
    ledger: &Arc<Ledger>,
    source: Payload<'_>,
    into: Region<'_>,
    mends: bool,
) -> Result<()> {
    static CODE: LazyLock<Vec<u64>> = LazyLock::new(|| assemble(SHADER));
    let shader = gpu.shader(&CODE)?;
    let first_page = into.offset - into.offset % ROW_BYTES;
    for offset in (first_page..into.offset + into.bytes).step_by(FRAME_BYTES as usize) {
        let position = offset as i32 - into.offset as i32;
        let start = into.offset.saturating_sub(offset);
        let end = FRAME_BYTES.min(into.offset + into.bytes - offset);
        let height = end.div_ceil(ROW_BYTES);
        let (left, right) =
            if height == 1 { (start / 4, end.div_ceil(4)) } else { (0, ROW_BYTES / 4) };
        source.with_rows(into.allocation.gpu(), position, [height, ROW_BYTES], |rows| {
            let (first, limit) = (rows.first as u32, rows.source.allocation.capacity() - 4);
            let uniforms =
                [rows.pitch, first, limit, 0, limit, 0, ROW_BYTES, start, end.wrapping_sub(4)];
            let frame = Frame {
                shader: &shader,
                first_instruction: None,
                loads: &[rows.source; 2],
                uniforms: &uniforms,
                output: into.allocation,
                offset,
                samples: Samples::One,
                width: ROW_BYTES / 4,
                height,
                window: Window { x: left, y: 0, width: right - left, height },
                background: Background::Keep,
                writes_every_pixel: false,
                stores: offset + start..offset + end,
                overwrites: mends,
            };
            gpu.draw(ledger, &frame)
        })?;
    }
    Ok(())
}
