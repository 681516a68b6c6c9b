//! Copies and fills on the CPU device.

use super::Payload;
use crate::Result;
use crate::gpu::Region;
use crate::ledger::Ledger;

/// About how many bytes go at a time: few enough to stay in the cache.
const PIECE_BYTES: usize = 16 << 10;

pub(super) fn transfer(ledger: &Ledger, source: Payload<'_>, into: Region<'_>) -> Result<()> {
    let mut piece = match source {
        Payload::Repeat(pattern) => {
            pattern.repeat(PIECE_BYTES.min(into.bytes as usize).div_ceil(pattern.len()))
        }
        Payload::Buffer(_) => vec![0; PIECE_BYTES.min(into.bytes as usize)],
    };
    for position in (0..into.bytes).step_by(piece.len()) {
        piece.truncate((into.bytes - position) as usize);
        if let Payload::Buffer(from) = source {
            from.allocation.read(from.offset + position, &mut piece)?;
        }
        into.allocation.write(into.offset + position, &piece)?;
    }
    // This notes the time.
    ledger.update(|_| {});
    Ok(())
}
