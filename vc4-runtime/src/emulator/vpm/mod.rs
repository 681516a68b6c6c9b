//! The VPM: 64 rows of 16 words that all programs share (the guide's section 7).
//!
//! Each word remembers who last wrote and read it, and which DMA transfers are using it, so that
//! two accesses that nothing orders are a fault.

mod block;
mod dma;

use vc4_core::isa::LANES;
use vc4_core::isa::check::Rule;

use super::Strictness;
use super::fault::{Fallible, Fault, PoisonOrigin, TrapKind};
use super::random::Random;
use super::sync::{Event, VectorClock};

pub(super) use block::BlockPort;
pub(super) use dma::{Direction, DmaPort, Engine};

pub(super) const ROWS: usize = 64;
const WORDS: usize = ROWS * LANES;

pub(super) struct Vpm {
    cells: Box<[VpmWord; WORDS]>,
    strictness: Strictness,
}

#[derive(Clone, Copy)]
struct VpmWord {
    value: u32,
    poison: u32,
    origin: PoisonOrigin,
    write: Event,
    read: Event,
    /// For each [`Direction`], a bit for each QPU that has not waited for its DMA of this word.
    in_flight: [u16; 2],
}

impl VpmWord {
    fn junk(value: u32, poison: u32) -> Self {
        let never = Event::default();
        Self {
            value,
            poison,
            origin: PoisonOrigin::Vpm,
            write: never,
            read: never,
            in_flight: [0; 2],
        }
    }

    /// The `bytes` bytes from byte `at` on: their value and their poison.
    #[inline]
    fn get(&self, at: usize, bytes: usize) -> (u32, u32) {
        let field = |word: u32| word >> (8 * at) & u32::MAX >> (32 - 8 * bytes);
        (field(self.value), field(self.poison))
    }

    #[inline]
    fn put(&mut self, at: usize, bytes: usize, (value, poison): (u32, u32), origin: PoisonOrigin) {
        let field = u32::MAX >> (32 - 8 * bytes) << (8 * at);
        self.value = self.value & !field | value << (8 * at) & field;
        self.poison = self.poison & !field | poison << (8 * at) & field;
        if poison != 0 {
            self.origin = origin;
        }
    }
}

impl Vpm {
    pub fn new(strictness: Strictness, random: &mut Random) -> Self {
        Self { cells: Box::new(random.words().map(|word| VpmWord::junk(word, 0))), strictness }
    }

    /// Starts a launch: the words keep their values, but no program may rely on them.
    pub fn reset(&mut self) {
        let poison = if self.strictness == Strictness::All { u32::MAX } else { 0 };
        for cell in self.cells.iter_mut() {
            *cell = VpmWord::junk(cell.value, poison);
        }
    }

    /// Places a word of a vertex's attributes.
    pub fn set(&mut self, row: usize, column: usize, value: u32) {
        self.cells[row * LANES + column] = VpmWord::junk(value, 0);
    }

    /// Takes a word of a vertex's results.
    pub fn get(&self, row: usize, column: usize) -> Fallible<u32> {
        match &self.cells[row * LANES + column] {
            VpmWord { poison: 0, value, .. } => Ok(*value),
            cell => Err(cell.origin.reaches("a vertex")),
        }
    }

    /// A QPU has waited for the transfer that used these words.
    #[inline]
    fn release(&mut self, words: impl Iterator<Item = usize>, direction: Direction, wait: Event) {
        for index in words {
            let cell = &mut self.cells[index];
            cell.in_flight[direction as usize] &= !(1 << wait.qpu);
            *if direction == Direction::Load { &mut cell.write } else { &mut cell.read } = wait;
        }
    }

    /// The word at `index`, if `qpu`, which knows `known`, may read it now, or also write it.
    #[inline(always)]
    fn access(
        &mut self,
        index: usize,
        qpu: usize,
        known: &VectorClock,
        writes: bool,
    ) -> Fallible<&mut VpmWord> {
        let cell = &mut self.cells[index];
        let busy = cell.in_flight[Direction::Load as usize] != 0
            || writes && cell.in_flight[Direction::Store as usize] != 0;
        let unordered = !known.follows(cell.write) || writes && !known.follows(cell.read);
        let undrained = usize::from(cell.write.qpu) != qpu
            && self.strictness == Strictness::All
            && !known.follows_drained(cell.write);
        if busy || unordered || undrained {
            return Err(conflict(cell, index, known, busy, unordered));
        }
        Ok(cell)
    }
}

#[cold]
fn conflict(
    cell: &VpmWord,
    index: usize,
    known: &VectorClock,
    busy: bool,
    unordered: bool,
) -> Fault {
    let word = format!("row {}, column {} of the VPM", index / LANES, index % LANES);
    if busy {
        let qpu = (cell.in_flight[0] | cell.in_flight[1]).trailing_zeros();
        let message = format!("{word} is in use by a DMA that QPU {qpu} has not waited for");
        Fault::rule(Rule::DmaRows, message)
    } else if unordered {
        let (qpu, did) = match known.follows(cell.write) {
            true => (cell.read.qpu, "read"),
            false => (cell.write.qpu, "wrote"),
        };
        let message = format!("QPU {qpu} {did} {word}, and no semaphore or mutex orders the two");
        Fault::new(TrapKind::VpmRace, message)
    } else {
        let qpu = cell.write.qpu;
        let message = format!("QPU {qpu} wrote {word}, but read nothing back before it signalled");
        Fault::rule(Rule::VpmHandOver, message)
    }
}

/// The `width` bits of a setup word from bit `low` up.
fn bits(word: u32, low: u32, width: u32) -> usize {
    (word >> low & ((1 << width) - 1)) as usize
}

/// The same for a count, where 0 stands for the largest.
fn count(word: u32, low: u32, width: u32) -> usize {
    match bits(word, low, width) {
        0 => 1 << width,
        count => count,
    }
}
