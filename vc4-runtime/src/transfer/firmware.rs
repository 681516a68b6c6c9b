//! A transfer by DMA, in blocks. DMA moves only aligned words, so the CPU does the ragged ends, and
//! the whole of a copy between buffers that are not aligned alike.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::{Payload, assemble};
use crate::Result;
use crate::gpu::Region;
use crate::gpu::firmware::{FirmwareGpu, Start};
use crate::ledger::Ledger;

/// The most that one DMA load can fetch: 16 rows of 16 words.
const BLOCK_BYTES: u32 = 1024;
/// About 6 ms of work, which also bounds a pattern's scratch buffer.
const BLOCKS_PER_LAUNCH: u32 = 4096;

/// One QPU keeps both DMA engines busy: a block is loaded into one half of 32 VPM rows while the
/// one before it is stored from the other.
const PROGRAM: &str = "
    mov r0, unif                # the source
    mov ra0, unif               # its pitch
    mov r1, unif                # the destination
    mov ra1, unif               # the bytes in a block
    mov r2, unif                # the number of blocks
    ldi ra2, 0x83001000         # load 16 rows of 16 words, to row 0
    ldi ra3, 0x88104000         # store the same
    ldi rb2, 0x100              # row 16, for a load
    ldi rb3, 0x800              # row 16, for a store
    ldi vw_setup, 0xc0000000    # no gap between stored rows
:block
    mov vr_setup, ra2
    mov vr_addr, r0
    mov -, vr_wait
    mov -, vw_wait
    mov vw_setup, ra3
    mov vw_addr, r1
    sub.setf r2, r2, 1
    xor ra2, ra2, rb2
    brr.anynz -, :block
    xor ra3, ra3, rb3
    add r0, r0, ra0
    add r1, r1, ra1

    mov -, vw_wait
    mov interrupt, 1
    nop; thrend
    nop
    nop
";

pub(super) fn transfer(
    gpu: &Arc<FirmwareGpu>,
    ledger: &Ledger,
    source: Payload<'_>,
    into: Region<'_>,
) -> Result<()> {
    static CODE: LazyLock<Vec<u64>> = LazyLock::new(|| assemble(PROGRAM));
    let head = (into.offset.next_multiple_of(4) - into.offset).min(into.bytes);
    let blocks = match source {
        Payload::Buffer(from) if from.offset % 4 != into.offset % 4 => 0,
        _ => (into.bytes - head) / BLOCK_BYTES,
    };
    by_cpu(source, into, 0..head)?;
    for first in (0..blocks).step_by(BLOCKS_PER_LAUNCH as usize) {
        let (position, count) = (head + first * BLOCK_BYTES, BLOCKS_PER_LAUNCH.min(blocks - first));
        source.with_rows(into.allocation.gpu(), position as i32, [count, BLOCK_BYTES], |rows| {
            let from = rows.source.allocation.bus_address() + rows.first as u32;
            let to = into.allocation.bus_address() + into.offset + position;
            let values = [from, rows.pitch, to, BLOCK_BYTES, count];
            let (code, uniforms) = (gpu.code(&CODE)?, gpu.allocate(size_of_val(&values))?);
            uniforms.write(0, bytemuck::bytes_of(&values))?;
            let start = Start { uniforms: uniforms.bus_address(), code: code.bus_address() };
            gpu.execute(ledger, &[start])
        })?;
    }
    by_cpu(source, into, head + blocks * BLOCK_BYTES..into.bytes)
}

fn by_cpu(source: Payload<'_>, into: Region<'_>, positions: Range<u32>) -> Result<()> {
    let bytes = source.bytes(positions.start as i32, positions.end - positions.start)?;
    into.allocation.write(into.offset + positions.start, &bytes)
}
