//! One thread's registers and flags, and which of their bits cannot be trusted.
//!
//! Flags and the values in flight within an instruction are registers too, so that one set of
//! masks says whether an instruction meets anything unwritten or poisoned.

use vc4_core::isa::{Condition, FILE_REGISTERS, Flag, LANES, Space};

use crate::emulator::fault::PoisonOrigin;
use crate::emulator::random::Random;

pub(in crate::emulator) type Lanes = [u32; LANES];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reg(u8);

/// A bit for each [`Reg`].
pub(super) type RegSet = u128;

/// More than there are, so that an index needs only a mask.
const COUNT: usize = 128;

impl Reg {
    pub const R4: Self = Self::accumulator(4);
    pub const R5: Self = Self::accumulator(5);
    /// A flag is all ones in the lanes where it is set.
    pub const FLAGS: [Self; 3] = [Self(70), Self(71), Self(72)];
    /// What the ports read from peripherals.
    pub const PORTS: [Self; 2] = [Self(73), Self(74)];
    pub const UNPACKED: Self = Self(75);
    pub const ROTATED: [Self; 2] = [Self(76), Self(77)];
    /// The results of the add and the mul ALU.
    pub const RESULTS: [Self; 2] = [Self(78), Self(79)];
    pub const PACKED: Self = Self(80);
    pub const NEXT_CARRY: Self = Self(81);
    /// An immediate or a link address. It is never suspect.
    pub const CONSTANT: Self = Self(82);

    /// Both register files.
    pub const FILES: RegSet = u64::MAX as RegSet;
    /// The accumulators and flags, which a thread switch destroys.
    pub const VOLATILE: RegSet = 0x1ff << 64;

    pub const fn file(space: Space, number: u8) -> Self {
        Self(space as u8 * FILE_REGISTERS + number)
    }

    pub const fn accumulator(number: u8) -> Self {
        Self(2 * FILE_REGISTERS + number)
    }

    pub const fn flag(flag: Flag) -> Self {
        Self::FLAGS[flag as usize]
    }

    #[inline]
    pub const fn bit(self) -> RegSet {
        1 << self.0
    }

    /// The name of the first register in a set.
    pub fn first_name(set: RegSet) -> String {
        match set.trailing_zeros() {
            number @ 0..32 => format!("ra{number}"),
            number @ 32..64 => format!("rb{}", number - 32),
            number @ 64..70 => format!("r{}", number - 64),
            number => format!("the {} flag", ["Z", "N", "C"][number as usize - 70]),
        }
    }
}

/// The bits of a vector that cannot be trusted, and why.
#[derive(Clone, Copy, Debug)]
pub(in crate::emulator) struct Poison {
    pub bits: Lanes,
    pub origin: PoisonOrigin,
}

impl Poison {
    pub const NONE: Self = Self { bits: [0; LANES], origin: PoisonOrigin::Register };
    const UNWRITTEN: Self = Self { bits: [!0; LANES], origin: PoisonOrigin::Register };

    #[inline]
    pub fn is_none(&self) -> bool {
        self.bits.iter().fold(0, |any, bits| any | bits) == 0
    }
}

#[repr(C, align(64))]
pub(super) struct RegisterValues {
    values: [Lanes; COUNT],
    /// Meaningful only for a register that is suspect and has been written.
    poison: [Poison; COUNT],
    /// The registers that have a poisoned bit or are unwritten.
    pub suspect: RegSet,
    /// The registers that no instruction has written, under any condition.
    pub unwritten: RegSet,
    /// Picks the results that the chip leaves open.
    pub seed: u64,
    /// Whether a rotation moves every operand across all lanes, and none within its quad.
    pub turns_whole: bool,
}

impl RegisterValues {
    pub fn new(random: &mut Random, seed: u64) -> Self {
        let mut values: [Lanes; COUNT] = std::array::from_fn(|_| random.words());
        for flag in Reg::FLAGS {
            values[usize::from(flag.0)] = random.words().map(|word| mask(word & 1 != 0));
        }
        Self {
            values,
            poison: [Poison::NONE; COUNT],
            suspect: 0,
            unwritten: 0,
            seed,
            turns_whole: false,
        }
    }

    #[inline]
    pub fn forget(&mut self, set: RegSet) {
        self.suspect |= set;
        self.unwritten |= set;
    }

    #[inline]
    pub fn trust(&mut self, set: RegSet) {
        self.suspect &= !set;
        self.unwritten &= !set;
    }

    #[inline]
    pub fn is_suspect(&self, reg: Reg) -> bool {
        self.suspect & reg.bit() != 0
    }

    #[inline]
    pub fn poison(&self, reg: Reg) -> &Poison {
        if !self.is_suspect(reg) {
            &Poison::NONE
        } else if self.unwritten & reg.bit() != 0 {
            &Poison::UNWRITTEN
        } else {
            &self.poison[usize::from(reg.0) % COUNT]
        }
    }

    #[inline]
    pub fn set_poison(&mut self, reg: Reg, poison: &Poison) {
        self.trust(reg.bit());
        if !poison.is_none() {
            self.suspect |= reg.bit();
            self.poison[usize::from(reg.0) % COUNT] = *poison;
        }
    }

    /// Writes a value that can be trusted.
    #[inline]
    pub fn set(&mut self, reg: Reg, value: Lanes) {
        self[reg] = value;
        self.trust(reg.bit());
    }

    /// All ones in the lanes where `condition` holds.
    #[inline]
    pub fn lanes_where(&self, condition: Condition) -> Lanes {
        match condition.test() {
            Some((flag, set)) => lanes(|lane| self[Reg::flag(flag)][lane] ^ mask(!set)),
            None => [mask(condition == Condition::Always); LANES],
        }
    }

    /// The lanes in which it is unknown whether `condition` holds.
    pub fn condition_poison(&self, condition: Condition) -> &Poison {
        condition.test().map_or(&Poison::NONE, |(flag, _)| self.poison(Reg::flag(flag)))
    }
}

impl std::ops::Index<Reg> for RegisterValues {
    type Output = Lanes;

    #[inline]
    fn index(&self, reg: Reg) -> &Lanes {
        &self.values[usize::from(reg.0) % COUNT]
    }
}

impl std::ops::IndexMut<Reg> for RegisterValues {
    #[inline]
    fn index_mut(&mut self, reg: Reg) -> &mut Lanes {
        &mut self.values[usize::from(reg.0) % COUNT]
    }
}

#[inline(always)]
pub(super) fn mask(set: bool) -> u32 {
    u32::from(set).wrapping_neg()
}

/// Builds a vector lane by lane, in a form that the compiler vectorises.
#[cfg_attr(debug_assertions, inline)]
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn lanes(mut lane: impl FnMut(usize) -> u32) -> Lanes {
    let mut vector = [0; LANES];
    for (index, word) in vector.iter_mut().enumerate() {
        *word = lane(index);
    }
    vector
}

/// A bit for each lane that is not zero.
#[inline]
pub(super) fn nonzero_lanes(vector: &Lanes) -> u16 {
    lanes(|lane| mask(vector[lane] != 0) & 1 << lane).iter().fold(0, |all, bit| all | bit) as u16
}
