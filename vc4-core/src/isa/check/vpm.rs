//! The rules of the VPM and its DMA engines (19 to 24), as far as constant setup words decide them.
//!
//! The setup words are in section 7 of Broadcom's guide. Rows are followed for horizontal 32-bit
//! vectors, which cover a row whole; any other shape is left to the emulator.

use super::Rule;
use super::state::{KnownValue, Reporter};
use crate::isa::{Access, Write, WriteAddress};

const ROWS: u32 = 64;
/// Instructions that must lie between a block read's setup and its first read.
const READ_DELAY: u8 = 3;

/// What is known of one QPU's use of the VPM. `None` is unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct VpmFacts {
    reader: Option<NextRow>,
    writer: Option<NextRow>,
    reads_left: Option<u32>,
    /// Instructions still to run, on some path, before a read may come.
    read_delay: u8,
    load: DmaFacts,
    store: DmaFacts,
    /// On every path, the last rows written have been neither read back nor stored.
    has_unread_rows: bool,
    /// The semaphore release that, on every path, has followed those writes.
    signalled_at: Option<usize>,
    /// On every path, a semaphore has been acquired.
    has_waited: bool,
    /// On some path, this QPU has put something in the VPM.
    has_filled: bool,
}

/// The next row of a block read or write.
#[derive(Clone, Copy, PartialEq, Eq)]
struct NextRow {
    row: u32,
    stride: u32,
}

/// One DMA engine. Rows are a bit each, and are those that every path agrees on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct DmaFacts {
    rows_set_up: u64,
    rows_in_use: u64,
    /// On some path, a transfer has not been waited for.
    running: bool,
}

impl VpmFacts {
    pub(super) fn at_entry() -> Self {
        Self { reads_left: Some(0), has_filled: false, ..Self::unknown() }
    }

    pub(super) fn unknown() -> Self {
        Self {
            reader: None,
            writer: None,
            reads_left: None,
            read_delay: 0,
            load: DmaFacts::default(),
            store: DmaFacts::default(),
            has_unread_rows: false,
            signalled_at: None,
            has_waited: false,
            has_filled: true,
        }
    }

    pub(super) fn join(&mut self, other: &Self) {
        fn agree<T: PartialEq>(ours: &mut Option<T>, theirs: &Option<T>) {
            if ours != theirs {
                *ours = None;
            }
        }
        agree(&mut self.reader, &other.reader);
        agree(&mut self.writer, &other.writer);
        agree(&mut self.reads_left, &other.reads_left);
        agree(&mut self.signalled_at, &other.signalled_at);
        self.read_delay = self.read_delay.max(other.read_delay);
        for (ours, theirs) in [(&mut self.load, other.load), (&mut self.store, other.store)] {
            ours.rows_set_up &= theirs.rows_set_up;
            ours.rows_in_use &= theirs.rows_in_use;
            ours.running |= theirs.running;
        }
        self.has_unread_rows &= other.has_unread_rows;
        self.has_waited &= other.has_waited;
        self.has_filled |= other.has_filled;
    }

    /// Runs one instruction, given what its two ALUs write.
    pub(super) fn step(
        &mut self,
        index: usize,
        access: Access,
        results: &[(Write, KnownValue); 2],
        report: &mut Reporter,
    ) {
        let read_is_early = self.read_delay > 0;
        self.read_delay = self.read_delay.saturating_sub(1);
        if !access.intersects(Access::VPM.union(Access::SEMAPHORE).union(Access::HOST_INTERRUPT)) {
            return;
        }
        for (wait, dma) in
            [(Access::DMA_LOAD_WAIT, &mut self.load), (Access::DMA_STORE_WAIT, &mut self.store)]
        {
            if access.intersects(wait) {
                (dma.running, dma.rows_in_use) = (false, 0);
            }
        }
        self.move_rows(access, read_is_early, report);
        for (write, value) in results {
            if write.address == WriteAddress::VPM_SETUP {
                let word = if let KnownValue::Constant(word) = value { Some(*word) } else { None };
                match Access::of_write(write.space, write.address) {
                    Access::READ_SETUP => self.set_up_reading(word, report),
                    _ => self.set_up_writing(word, report),
                }
            }
        }
        for (start, dma) in
            [(Access::DMA_LOAD, &mut self.load), (Access::DMA_STORE, &mut self.store)]
        {
            if access.intersects(start) {
                dma.expect_idle(report);
                (dma.running, dma.rows_in_use) = (true, dma.rows_set_up);
            }
        }
        self.synchronise(index, access, report);
    }

    /// Reads or writes the next row of a block.
    fn move_rows(&mut self, access: Access, read_is_early: bool, report: &mut Reporter) {
        if access.intersects(Access::VPM_READ) {
            if self.reads_left == Some(0) {
                report(Rule::VpmReadCount, &"no read is due");
            } else if read_is_early {
                report(Rule::VpmReadLatency, &"");
            }
            self.reads_left = self.reads_left.map(|left| left.saturating_sub(1));
            if next_row(&mut self.reader) & self.load.rows_in_use != 0 {
                report(Rule::DmaRows, &"a DMA is loading this row");
            }
        }
        if access.intersects(Access::VPM_WRITE) {
            if next_row(&mut self.writer) & self.store.rows_in_use != 0 {
                report(Rule::DmaRows, &"a DMA is storing this row");
            }
            self.has_unread_rows = true;
        }
    }

    fn synchronise(&mut self, index: usize, access: Access, report: &mut Reporter) {
        if (access.intersects(Access::SEMAPHORE | Access::HOST_INTERRUPT) && self.store.running)
            || (access.intersects(Access::HOST_INTERRUPT) && self.load.running)
        {
            report(Rule::DmaWait, &"");
        }
        if access.intersects(Access::VPM_READ | Access::DMA_STORE) {
            (self.has_unread_rows, self.signalled_at) = (false, None);
        }
        if access.intersects(Access::SEMAPHORE_RELEASE) && self.has_unread_rows {
            self.signalled_at.get_or_insert(index);
        }
        self.has_waited |= access.intersects(Access::SEMAPHORE_ACQUIRE);
        self.has_filled |= access.intersects(Access::VPM_WRITE | Access::DMA_LOAD);
    }

    pub(super) fn end_thread(&self, report: &mut Reporter) {
        if self.reads_left.is_some_and(|left| left > 0) {
            report(Rule::VpmReadCount, &"the thread ends with reads due");
        }
        if self.load.running || self.store.running {
            report(Rule::DmaWait, &"the thread ends with a DMA running");
        }
    }

    /// At the thread's end: where it signalled with rows that only another QPU can have a use for.
    pub(super) fn gives_rows(&self) -> Option<usize> {
        self.signalled_at
    }

    /// Whether an instruction uses rows that another QPU must have written.
    pub(super) fn takes_rows(&self, access: Access) -> bool {
        self.has_waited
            && !self.has_filled
            && access.intersects(Access::VPM_READ | Access::DMA_STORE)
    }

    fn set_up_reading(&mut self, word: Option<u32>, report: &mut Reporter) {
        const PITCH_SETUP: u32 = 9;
        let Some(word) = word else {
            (self.reader, self.reads_left, self.load.rows_set_up) = (None, None, 0);
            return;
        };
        if bits(word, 31, 31) == 0 {
            if self.reads_left.is_some_and(|left| left > 0) {
                report(Rule::VpmReadCount, &"reads of the last setup are still due");
            }
            (self.reader, self.reads_left) = (cursor(word), Some(count(word, 23, 20)));
            self.read_delay = READ_DELAY;
            return;
        }
        self.load.expect_idle(report);
        if bits(word, 31, 28) != PITCH_SETUP {
            let horizontal_words = bits(word, 30, 28) == 0 && bits(word, 11, 11) == 0;
            let rows = rows(bits(word, 9, 4), count(word, 19, 16), count(word, 15, 12));
            self.load.rows_set_up = if horizontal_words { rows } else { 0 };
        }
    }

    fn set_up_writing(&mut self, word: Option<u32>, report: &mut Reporter) {
        const BASIC_SETUP: u32 = 2;
        let Some(word) = word else {
            (self.writer, self.store.rows_set_up) = (None, 0);
            return;
        };
        if bits(word, 31, 31) == 0 {
            self.writer = cursor(word);
            return;
        }
        self.store.expect_idle(report);
        if bits(word, 31, 30) == BASIC_SETUP {
            let horizontal_words = bits(word, 2, 0) == 0 && bits(word, 14, 14) == 1;
            self.store.rows_set_up =
                if horizontal_words { rows(bits(word, 13, 7), count(word, 29, 23), 1) } else { 0 };
        }
    }
}

impl DmaFacts {
    fn expect_idle(&self, report: &mut Reporter) {
        if self.running {
            report(Rule::DmaOverlap, &"");
        }
    }
}

fn cursor(word: u32) -> Option<NextRow> {
    const SIZE_32: u32 = 2;
    let horizontal_words = bits(word, 11, 11) == 1 && bits(word, 9, 8) == SIZE_32;
    horizontal_words.then(|| NextRow { row: bits(word, 5, 0), stride: bits(word, 17, 12) })
}

/// The bit of the row that a cursor is on, if known. Moves the cursor on.
fn next_row(cursor: &mut Option<NextRow>) -> u64 {
    let Some(NextRow { row, stride }) = cursor else { return 0 };
    1 << std::mem::replace(row, (*row + *stride) % ROWS)
}

fn rows(first: u32, count: u32, step: u32) -> u64 {
    (0..count).fold(0, |rows, n| rows | 1 << ((first + n * step) % ROWS))
}

fn bits(word: u32, high: u32, low: u32) -> u32 {
    word << (31 - high) >> (31 - high + low)
}

/// A field in which 0 stands for one more than its largest value.
fn count(word: u32, high: u32, low: u32) -> u32 {
    match bits(word, high, low) {
        0 => 2 << (high - low),
        count => count,
    }
}
