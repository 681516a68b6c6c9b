//! A QPU's own reads and writes of the VPM, a vector at a time (the guide's tables 32 and 33).

use vc4_core::isa::LANES;
use vc4_core::isa::check::Rule;

use super::{ROWS, bits, count};
use crate::emulator::Strictness;
use crate::emulator::chip::SharedUnits;
use crate::emulator::fault::{Fallible, Fault, TrapKind};
use crate::emulator::qpu::{Lanes, Poison};
use crate::emulator::sync::Event;
use crate::emulator::timing::Clock;
use crate::emulator::timing::parameters::VPM_READ_LATENCY;

/// One thread's block setups.
#[derive(Default)]
pub(in crate::emulator) struct BlockPort {
    reader: BlockCursor,
    reads_left: usize,
    read_setup: Event,
    /// When the first vector of a block read arrives.
    pub read_ready: Clock,
    writer: Option<BlockCursor>,
    /// How many vectors the thread has read and written.
    pub moved: [usize; 2],
}

#[derive(Clone, Copy, Default)]
struct BlockCursor {
    address: usize,
    stride: usize,
    horizontal: bool,
    laned: bool,
    /// The base 2 logarithm of how many elements a word holds.
    split: usize,
}

impl BlockCursor {
    fn new(word: u32) -> Fallible<Self> {
        let Some(split) = 2usize.checked_sub(bits(word, 8, 2)) else {
            return Err(Fault::new(TrapKind::Unsupported, "a VPM setup has the reserved size 3"));
        };
        let [laned, horizontal] = [10, 11].map(|bit| bits(word, bit, 1) != 0);
        Ok(Self { address: bits(word, 0, 8), stride: count(word, 12, 6), horizontal, laned, split })
    }

    /// Moves on to the next vector, and returns the place of this one.
    fn advance(&mut self) -> Self {
        let address = (self.address + self.stride) % (ROWS << self.split);
        std::mem::replace(self, Self { address, ..*self })
    }

    /// The size of an element.
    #[inline(always)]
    fn bytes(&self) -> usize {
        4 >> self.split
    }

    /// A lane's word of the VPM, and its first byte there.
    #[inline(always)]
    fn place(&self, lane: usize) -> (usize, usize) {
        let (vector, part) =
            ((self.address >> self.split) % ROWS, self.address % (1 << self.split));
        let (first, step) = match self.horizontal {
            true => (vector * LANES, 1),
            false => ((vector & !15) * LANES + vector % LANES, LANES),
        };
        let byte = match self.laned {
            true => 4 * lane + part * self.bytes(),
            false => (part * LANES + lane) * self.bytes(),
        };
        (first + byte / 4 * step, byte % 4)
    }

    #[inline(always)]
    fn write(
        &self,
        vector: &Lanes,
        poison: &Poison,
        event: Event,
        shared: &mut SharedUnits,
    ) -> Fallible {
        let qpu = usize::from(event.qpu);
        for (lane, &value) in vector.iter().enumerate() {
            let (index, at) = self.place(lane);
            let cell = shared.vpm.access(index, qpu, &shared.sync.known[qpu], true)?;
            cell.write = event;
            cell.put(at, self.bytes(), (value, poison.bits[lane]), poison.origin);
        }
        Ok(())
    }
}

impl BlockPort {
    pub fn set_up_reads(
        &mut self,
        word: u32,
        shared: &mut SharedUnits,
        qpu: usize,
        now: Clock,
    ) -> Fallible {
        self.check_all_read(shared.strictness)?;
        self.reader = BlockCursor::new(word)?;
        self.reads_left = count(word, 20, 4);
        self.read_setup = shared.sync.event(qpu);
        self.read_ready = now + VPM_READ_LATENCY;
        Ok(())
    }

    pub fn set_up_writes(&mut self, word: u32) -> Fallible {
        self.writer = Some(BlockCursor::new(word)?);
        Ok(())
    }

    pub fn check_all_read(&self, strictness: Strictness) -> Fallible {
        if self.reads_left == 0 || strictness == Strictness::Unstarred {
            return Ok(());
        }
        let message =
            format!("{} vectors of the last VPM read setup were not read", self.reads_left);
        Err(Fault::rule(Rule::VpmReadCount, message))
    }

    pub fn read(&mut self, shared: &mut SharedUnits, qpu: usize) -> Fallible<(Lanes, Poison)> {
        let Some(left) = self.reads_left.checked_sub(1) else {
            return Err(Fault::rule(Rule::VpmReadCount, "no VPM read setup has a vector left"));
        };
        self.reads_left = left;
        self.moved[0] += 1;
        // The setup went through the same FIFO as the writes before it.
        shared.sync.drain(qpu);
        let event = shared.sync.event(qpu);
        let from = self.reader.advance();
        let (mut vector, mut poison) = ([0; LANES], Poison::NONE);
        for (lane, value) in vector.iter_mut().enumerate() {
            let (index, at) = from.place(lane);
            let cell = shared.vpm.access(index, qpu, &shared.sync.known[qpu], false)?;
            if cell.write.is_later_than(self.read_setup) && shared.strictness == Strictness::All {
                let message = "this vector changed after the read setup, which may have fetched it";
                return Err(Fault::new(TrapKind::VpmRace, message));
            }
            cell.read = event;
            (*value, poison.bits[lane]) = cell.get(at, from.bytes());
            if poison.bits[lane] != 0 {
                poison.origin = poison.origin.max(cell.origin);
            }
        }
        Ok((vector, poison))
    }

    pub fn write(
        &mut self,
        vector: &Lanes,
        poison: &Poison,
        shared: &mut SharedUnits,
        qpu: usize,
    ) -> Fallible {
        let Some(writer) = &mut self.writer else {
            return Err(Fault::new(TrapKind::UndefinedValue, "no VPM write setup came first"));
        };
        self.moved[1] += 1;
        let event = shared.sync.event(qpu);
        let at = writer.advance();
        match at.split {
            // Whole words get code of their own, in which the size is a constant.
            0 => BlockCursor { split: 0, ..at }.write(vector, poison, event, shared),
            _ => at.write(vector, poison, event, shared),
        }
    }
}
