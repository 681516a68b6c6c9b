//! The launch plan of the `firmware` target.
//!
//! The range is cut into *chunks*: a few batches of 16 items, or one work-group. Up to twelve
//! copies of one program run at once, and each takes every so-manyth chunk. The copies differ only
//! in their uniforms, which are expressions over the [`Given`] inputs.

use super::wire::wire_struct;
use super::{Code, Expr, Input};
use crate::named::named_enum;

/// The rows of the VPM that user programs can address.
pub const VPM_ROWS: u32 = 64;
/// A DMA across rows wraps within a block of this many, so staging rows stay in one block.
pub const VPM_BLOCK_ROWS: u32 = 16;
/// The most programs that run at once: one for each QPU.
pub const MAX_PROGRAMS: u32 = crate::isa::QPUS;
/// The instruction times that one mailbox call may take by the compiler's pessimistic estimate:
/// 0.58 s at 250 MHz, where Linux gives up after 1 s.
pub const LAUNCH_SLOTS: u32 = 36_000_000;
/// The fresh memory that a program may use up in one mailbox call.
pub const FRESH_BYTES: u32 = 1 << 19;
/// What a metered program reports when one chunk alone used up [`LAUNCH_SLOTS`].
pub const OUT_OF_TIME: u32 = u32::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub code: Code,
    /// The kernel's constant data.
    pub constants: Vec<u8>,
    /// How many chunks the launch has. It may be zero.
    pub chunks: Expr,
    /// The VPM rows through which each program moves data to and from memory: 1 to 16.
    pub staging_rows: u32,
    /// The rows after those, in which it keeps data.
    pub resident_rows: Expr,
    /// The memory that each program has to itself.
    pub scratch_bytes: Expr,
    /// The memory that a chunk uses up, because it must not have been in a cache during this call.
    pub fresh_bytes: Expr,
    /// A chunk takes at most `own_slots + shared_slots * programs` instruction times. A metered
    /// program is not bound by this.
    pub own_slots: Expr,
    pub shared_slots: Expr,
    /// Whether the program counts its own time. If so it may stop after any chunk, and it stores
    /// at [`Given::Status`] how many it finished, or [`OUT_OF_TIME`].
    pub metered: bool,
}

named_enum! {
    /// The kinds of [`Input::Target`]. Only the first has an index.
    pub enum Given {
        /// The bus address of the parameter with this index.
        Buffer = "buffer" => 0,
        /// The bus address of [`Plan::constants`].
        Constants = "constants" => 1,
        /// The bus address of this program's scratch memory, at the start of a cache line.
        Scratch = "scratch" => 2,
        /// The bus address of a word for this program's report.
        Status = "status" => 3,
        /// This program's first resident row. Its staging rows come just before.
        FirstRow = "first_row" => 4,
        /// Which program this is, from 0.
        Program = "program" => 5,
        Programs = "programs" => 6,
        /// This program runs `ChunkCount` chunks, at least one: `FirstChunk`, and then every
        /// `ChunkStep`th.
        FirstChunk = "first_chunk" => 7,
        ChunkStep = "chunk_step" => 8,
        ChunkCount = "chunk_count" => 9,
        /// The bus address of `ChunkCount` times [`Plan::fresh_bytes`], at the start of a cache line.
        Fresh = "fresh" => 10,
        /// The bus address of the launch's verdicts.
        Verdicts = "verdicts" => 11,
        /// The bus address of the launch's log.
        Log = "log" => 12,
    }
}

impl Given {
    pub fn input(self, index: u16) -> Input {
        Input::Target { kind: self as u16, index }
    }
}

impl Plan {
    /// Every program of the plan, for listings and statistics.
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        std::iter::once(&self.code)
    }
}

/// The first VPM row of each program, for as many programs as fit.
pub fn vpm_areas(staging_rows: u32, resident_rows: u32) -> impl Iterator<Item = u32> {
    let mut free = 0u32;
    let areas = std::iter::from_fn(move || {
        let straddles = (free % VPM_BLOCK_ROWS).saturating_add(staging_rows) > VPM_BLOCK_ROWS;
        let first = if straddles { free.next_multiple_of(VPM_BLOCK_ROWS) } else { free };
        free = first.saturating_add(staging_rows).saturating_add(resident_rows);
        (free <= VPM_ROWS).then_some(first)
    });
    areas.take(MAX_PROGRAMS as usize)
}

wire_struct!(Plan {
    code,
    constants,
    chunks,
    staging_rows,
    resident_rows,
    scratch_bytes,
    fresh_bytes,
    own_slots,
    shared_slots,
    metered,
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn staging_rows_stay_in_one_block() {
        let areas = |staging, resident| vpm_areas(staging, resident).collect::<Vec<_>>();
        assert_eq!(areas(5, 0), [0, 5, 10, 16, 21, 26, 32, 37, 42, 48, 53, 58]);
        assert_eq!(areas(16, 0), [0, 16, 32, 48]);
        assert_eq!(areas(2, 13), [0, 16, 32, 48]);
        assert_eq!(areas(1, 20), [0, 21, 42]);
        assert_eq!(areas(1, u32::MAX), []);
    }
}
