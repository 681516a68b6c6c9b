//! Memory as the 3D block sees it: one channel that all readers and writers share, to the
//! system's cache and a DRAM with a few open rows.
//!
//! Requests do not come in order of time, because a DMA books its lines when it is queued. So the
//! channel is a calendar of short windows, and a request takes the first free time from its own on.

use super::Clock;
use super::cache::Cache;
use super::parameters::{DRAM_BANKS, DRAM_LINE, DRAM_ROW_BYTES, DRAM_ROW_MISS, SYSTEM_CACHE};
use crate::emulator::memory::LINE_BYTES;

const WINDOW: Clock = 32;
/// Enough for the longest queue: twelve DMA transfers of 128 rows.
const WINDOWS: usize = 4096;

pub(super) struct Dram {
    /// A ring of window numbers, each with the time that is booked in it.
    calendar: Vec<(Clock, Clock)>,
    system_cache: Cache,
    open_rows: [u32; DRAM_BANKS],
    pub busy: Clock,
}

impl Dram {
    pub fn new() -> Self {
        Self {
            calendar: vec![(0, 0); WINDOWS],
            system_cache: Cache::new(SYSTEM_CACHE),
            open_rows: [u32::MAX; DRAM_BANKS],
            busy: 0,
        }
    }

    /// Moves one line. Returns how much later than on an idle channel it is done.
    pub fn transfer(&mut self, line: u32, now: Clock) -> Clock {
        let mut left = DRAM_LINE;
        self.system_cache.access(line, || {
            let row = line / (DRAM_ROW_BYTES / LINE_BYTES);
            if std::mem::replace(&mut self.open_rows[row as usize % DRAM_BANKS], row) != row {
                left += DRAM_ROW_MISS;
            }
            now
        });
        self.busy += left;
        let mut window = now / WINDOW;
        loop {
            let (number, booked) = &mut self.calendar[window as usize % WINDOWS];
            if *number != window {
                (*number, *booked) = (window, 0);
            }
            let taken = left.min(WINDOW - *booked);
            *booked += taken;
            left -= taken;
            if left == 0 {
                return (window * WINDOW + *booked).saturating_sub(now + DRAM_LINE);
            }
            window += 1;
        }
    }
}
