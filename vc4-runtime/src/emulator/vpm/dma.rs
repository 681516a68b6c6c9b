//! The two DMA engines between the VPM and memory (the guide's tables 34 to 37).
//!
//! A transfer moves its data when it starts, and then holds its words of the VPM and its bytes of
//! memory until its QPU waits for it, so that nothing can depend on how long it takes.

use std::sync::atomic::Ordering::Relaxed;

use vc4_core::isa::LANES;
use vc4_core::isa::check::Rule;

use super::{ROWS, bits, count};
use crate::emulator::chip::SharedUnits;
use crate::emulator::fault::{Fallible, Fault, PoisonOrigin, TrapKind};
use crate::emulator::sync::Event;
use crate::emulator::timing::Clock;
use crate::emulator::timing::parameters::{DMA_LOAD, DMA_STORE};
use crate::emulator::{QPUS, Strictness};

/// The guide gives both strides 13 bits. But py-videocore's `sgemm.py` loads with a pitch of
/// 0x3000, and GPU_FFT stores with a gap of 0xffc0. Sources disagree on BLOCKMODE, the next bit.
const PROVEN_STRIDE_BITS: [u32; 2] = [14, 16];

/// Loads are controlled through space A, and stores through space B.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::emulator) enum Direction {
    Load,
    Store,
}

/// What all QPUs share of one engine.
#[derive(Default)]
pub(in crate::emulator) struct Engine {
    free: Clock,
    /// A load's pitch, or a store's gap.
    stride: Option<u32>,
    /// The last stride that each QPU set, and the last that it used.
    set: [(u32, Event); QPUS],
    used: [(u32, Event); QPUS],
    /// Each QPU's last wait.
    pub waited: [Event; QPUS],
}

/// One thread's use of one engine.
pub(in crate::emulator) struct DmaPort {
    direction: Direction,
    setup: Option<u32>,
    stride: Option<u32>,
    pending: Option<(Transfer, Clock)>,
}

#[derive(Clone, Copy)]
struct Transfer {
    address: u32,
    rows: usize,
    /// Elements in a row.
    length: usize,
    element_bytes: usize,
    /// The bytes from the start of a row to the start of the next.
    pitch: u32,
    x: usize,
    y: usize,
    /// The first element's place in its word.
    first_element: usize,
    vertical: bool,
    /// VPM rows between memory rows, or 0 for a vertical store, which moves across.
    vpm_pitch: usize,
}

impl Transfer {
    /// The VPM word and the byte in it of element `i` of memory row `j`. A row wraps within 16 words.
    #[inline(always)]
    fn place(&self, j: usize, i: usize) -> (usize, usize) {
        let byte = (self.first_element + i) * self.element_bytes;
        let (y, x) = match (self.vertical, self.vpm_pitch) {
            (false, pitch) => (self.y + j * pitch, self.x + byte / 4),
            (true, 0) => (self.y + (self.x + j) / LANES * LANES + i % LANES, self.x + j),
            (true, pitch) => (self.y + j * pitch + i % LANES, self.x),
        };
        (y * LANES + x % LANES, byte % 4)
    }

    fn row_address(&self, row: usize) -> u32 {
        self.address.wrapping_add(self.pitch.wrapping_mul(row as u32))
    }

    fn row_bytes(&self) -> u32 {
        (self.length * self.element_bytes) as u32
    }
}

impl DmaPort {
    pub fn new(direction: Direction) -> Self {
        Self { direction, setup: None, stride: None, pending: None }
    }

    /// When the transfer that has not been waited for ends.
    pub fn pending_until(&self) -> Option<Clock> {
        self.pending.map(|(_, done)| done)
    }

    fn name(&self) -> &'static str {
        ["DMA load", "DMA store"][self.direction as usize]
    }

    fn check_idle(&self, strictness: Strictness) -> Fallible {
        if self.pending.is_some() && strictness == Strictness::All {
            let message = format!("the last {} was not waited for", self.name());
            return Err(Fault::rule(Rule::DmaOverlap, message));
        }
        Ok(())
    }

    /// Takes a setup word whose top bit is set.
    pub fn set_up(&mut self, word: u32, shared: &mut SharedUnits, qpu: usize) -> Fallible {
        self.check_idle(shared.strictness)?;
        let stride = match self.direction {
            Direction::Load if word >> 28 == 9 => bits(word, 0, 16) as u32,
            Direction::Store if word >> 30 == 3 => bits(word, 0, 16) as u32,
            _ => {
                self.setup = Some(word);
                return Ok(());
            }
        };
        let known_bits = PROVEN_STRIDE_BITS[self.direction as usize];
        if bits(word, 0, 28) >> known_bits != 0 && shared.strictness == Strictness::All {
            let message = format!(
                "only {known_bits} bits of a {}'s stride word are known to work",
                self.name()
            );
            return Err(Fault::new(TrapKind::Unsupported, message));
        }
        let engine = &shared.engines[self.direction as usize];
        self.check_stride(stride, &engine.used, shared, qpu)?;
        let engine = &mut shared.engines[self.direction as usize];
        engine.set[qpu] = (stride, shared.sync.event(qpu));
        (engine.stride, self.stride) = (Some(stride), Some(stride));
        Ok(())
    }

    /// One register holds every QPU's stride, so different strides must be ordered by a lock.
    fn check_stride(
        &self,
        stride: u32,
        others: &[(u32, Event)],
        shared: &SharedUnits,
        qpu: usize,
    ) -> Fallible {
        let races = |(other, event): &&(u32, Event)| {
            *other != stride && !shared.sync.known[qpu].follows(*event)
        };
        match others.iter().find(races) {
            Some((other, event)) if shared.strictness == Strictness::All => {
                let (name, qpu) = (self.name(), event.qpu);
                let message =
                    format!("this {name} has the stride {stride} while QPU {qpu} has {other}");
                Err(Fault::new(TrapKind::SharedStride, message))
            }
            _ => Ok(()),
        }
    }

    fn use_stride(&self, shared: &mut SharedUnits, qpu: usize) -> Fallible<u32> {
        let engine = &shared.engines[self.direction as usize];
        if shared.strictness == Strictness::All
            && (self.stride.is_none() || self.stride != engine.stride)
        {
            let message =
                format!("this {} uses a stride that its program did not set", self.name());
            return Err(Fault::new(TrapKind::SharedStride, message));
        }
        let stride = engine.stride.unwrap_or(0);
        self.check_stride(stride, &engine.set, shared, qpu)?;
        shared.engines[self.direction as usize].used[qpu] = (stride, shared.sync.event(qpu));
        Ok(stride)
    }

    fn describe(&self, address: u32, shared: &mut SharedUnits, qpu: usize) -> Fallible<Transfer> {
        let Some(word) = self.setup else {
            let message = format!("no {} setup came first", self.name());
            return Err(Fault::new(TrapKind::UndefinedValue, message));
        };
        let is_load = self.direction == Direction::Load;
        let field = |load: usize, store: usize| if is_load { load } else { store };
        let (element_bytes, first_element) = match field(bits(word, 28, 3), bits(word, 0, 3)) {
            0 | 1 => (4, 0),
            mode @ 2..4 => (2, mode - 2),
            mode => (1, mode - 4),
        };
        let vertical = field(bits(word, 11, 1), 1 - bits(word, 14, 1)) != 0;
        let mut transfer = Transfer {
            address,
            rows: field(count(word, 16, 4), count(word, 23, 7)),
            length: field(count(word, 20, 4), count(word, 16, 7)),
            element_bytes,
            pitch: 0,
            x: field(bits(word, 0, 4), bits(word, 3, 4)),
            y: field(bits(word, 4, 7), bits(word, 7, 7)),
            first_element,
            vertical,
            vpm_pitch: field(count(word, 12, 4), usize::from(!vertical)),
        };
        transfer.pitch = match (is_load, bits(word, 24, 4)) {
            _ if transfer.rows == 1 => 0,
            (true, 0) => self.use_stride(shared, qpu)?,
            (true, shift) => 8 << shift,
            (false, _) => transfer.row_bytes() + self.use_stride(shared, qpu)?,
        };
        let last_row = transfer.place(transfer.rows - 1, transfer.length.min(LANES) - 1).0 / LANES;
        let problem = if last_row >= ROWS {
            "goes past the 64 rows of the VPM"
        } else if vertical && element_bytes < 4 {
            "is vertical and narrower than a word, which no published program does"
        } else if !(address | transfer.pitch).is_multiple_of(element_bytes as u32) {
            "is not aligned to its elements"
        } else {
            return Ok(transfer);
        };
        Err(Fault::new(TrapKind::Unsupported, format!("this {} {problem}", self.name())))
    }

    /// Queues a transfer. Returns when the QPU can go on: at once, unless its last is under way.
    pub fn start(
        &mut self,
        address: u32,
        shared: &mut SharedUnits,
        qpu: usize,
        now: Clock,
    ) -> Fallible<Clock> {
        self.check_idle(shared.strictness)?;
        let now = self.wait(shared, qpu).max(now);
        let transfer = self.describe(address, shared, qpu)?;
        match transfer {
            // The usual shape gets code of its own, in which these fields are constants.
            Transfer { element_bytes: 4, vertical: false, .. } => {
                let usual = Transfer { element_bytes: 4, vertical: false, ..transfer };
                usual.run(self.direction, shared, qpu)?;
            }
            _ => transfer.run(self.direction, shared, qpu)?,
        }
        let (cost, count, busy) = match self.direction {
            Direction::Load => {
                (DMA_LOAD, &mut shared.stats.dma_loads, &mut shared.stats.busy.dma_load)
            }
            Direction::Store => {
                (DMA_STORE, &mut shared.stats.dma_stores, &mut shared.stats.busy.dma_store)
            }
        };
        let engine = &mut shared.engines[self.direction as usize];
        let begin = now.max(engine.free);
        let mut sixteenths = 16 * (begin + cost.start);
        for row in 0..transfer.rows {
            let (address, bytes) = (transfer.row_address(row), transfer.row_bytes());
            let memory_done = shared.caches.transfer(address, bytes, sixteenths / 16);
            sixteenths = (sixteenths + cost.row(bytes)).max(16 * memory_done);
        }
        engine.free = sixteenths.div_ceil(16);
        *count += 1;
        *busy += engine.free - begin;
        self.pending = Some((transfer, engine.free));
        Ok(now)
    }

    /// Ends the transfer in flight, if any, and returns when it was over.
    pub fn wait(&mut self, shared: &mut SharedUnits, qpu: usize) -> Clock {
        let Some((transfer, done)) = self.pending.take() else { return 0 };
        let event = shared.sync.event(qpu);
        // The address went through the same FIFO as the writes before it.
        shared.sync.drain(qpu);
        shared.engines[self.direction as usize].waited[qpu] = event;
        for row in 0..transfer.rows {
            let cells = (0..transfer.length).map(|element| transfer.place(row, element).0);
            shared.vpm.release(cells, self.direction, event);
            if self.direction == Direction::Store {
                shared.memory.note_store(transfer.row_address(row), transfer.row_bytes(), false);
            }
        }
        done
    }
}

/// The data's movement.
impl Transfer {
    /// Moves every row, and marks what it touched as in flight.
    #[inline(always)]
    fn run(&self, direction: Direction, shared: &mut SharedUnits, qpu: usize) -> Fallible {
        for row in 0..self.rows {
            match direction {
                Direction::Load => self.load_row(row, shared, qpu)?,
                Direction::Store => self.store_row(row, shared, qpu)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn load_row(&self, row: usize, shared: &mut SharedUnits, qpu: usize) -> Fallible {
        for element in 0..self.length {
            let (index, at) = self.place(row, element);
            let cell = &mut shared.vpm.cells[index];
            // Several elements of this transfer may share a word.
            cell.in_flight[Direction::Load as usize] &= !(1 << qpu);
            let cell = shared.vpm.access(index, qpu, &shared.sync.known[qpu], true)?;
            cell.in_flight[Direction::Load as usize] |= 1 << qpu;
            let address = self.row_address(row).wrapping_add((element * self.element_bytes) as u32);
            let ((word, poison), shift) = (shared.memory.read_direct(address)?, 8 * (address % 4));
            cell.put(
                at,
                self.element_bytes,
                (word >> shift, poison >> shift),
                PoisonOrigin::Stale { address },
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn store_row(&self, row: usize, shared: &mut SharedUnits, qpu: usize) -> Fallible {
        let (first, bytes) = (self.row_address(row), self.element_bytes);
        let words = shared.memory.words(first, self.row_bytes(), "a DMA store")?;
        for element in 0..self.length {
            let (index, at) = self.place(row, element);
            let cell = shared.vpm.access(index, qpu, &shared.sync.known[qpu], false)?;
            cell.in_flight[Direction::Store as usize] |= 1 << qpu;
            let (value, 0) = cell.get(at, bytes) else {
                let address = first.wrapping_add((element * bytes) as u32);
                return Err(cell.origin.reaches(&format!("the store to {address:#010x}")));
            };
            let byte = (first as usize % 4 / bytes + element) * bytes;
            let (word, shift) = (&words[byte / 4], 8 * (byte % 4));
            let kept = !(u32::MAX >> (32 - 8 * bytes) << shift);
            word.store(
                if kept == 0 { value } else { word.load(Relaxed) & kept | value << shift },
                Relaxed,
            );
        }
        shared.memory.note_store(first, self.row_bytes(), true);
        Ok(())
    }
}
