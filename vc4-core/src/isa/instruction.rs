//! The four forms of instruction, field for field. Start from a constant such as [`Alu::NOP`].

use super::{
    AddOp, BRANCH_DELAY_SLOTS, BranchCondition, Condition, INSTRUCTION_BYTES, LoadMode, MulOp, Mux,
    Pack, ReadAddress, Rotation, Signal, SmallImmediate, Space, Unpack, WriteAddress,
};

/// One 64-bit instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// An operation on each ALU, and a signal.
    Alu(Alu),
    /// A constant out of both ALUs.
    LoadImmediate(LoadImmediate),
    /// A step of a semaphore.
    Semaphore(Semaphore),
    /// A jump, after three delay slots.
    Branch(Branch),
}

impl Instruction {
    /// The instruction that does nothing.
    pub const NOP: Self = Self::Alu(Alu::NOP);

    /// Where the results go. A branch writes its link unconditionally, but only if it is taken.
    #[inline]
    pub const fn output(&self) -> Output {
        match self {
            Self::Alu(Alu { output, .. })
            | Self::LoadImmediate(LoadImmediate { output, .. })
            | Self::Semaphore(Semaphore { output, .. }) => *output,
            Self::Branch(branch) => branch.output(),
        }
    }

    /// The signal. Only ALU instructions have one.
    #[inline]
    pub const fn signal(&self) -> Signal {
        match self {
            Self::Alu(alu) => alu.signal,
            _ => Signal::None,
        }
    }
}

/// One of the two ALUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// The add ALU.
    Add,
    /// The mul ALU.
    Mul,
}

/// The destinations of the two results, and what happens on the way there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    /// When set, the unpack acts on r4 and the pack makes a colour of the mul result; else both act on file A.
    pub pm: bool,
    /// How a result is narrowed.
    pub pack: Pack,
    /// The lanes that the add ALU writes.
    pub cond_add: Condition,
    /// The lanes that the mul ALU writes.
    pub cond_mul: Condition,
    /// Sets the flags from the add ALU, or from the mul ALU if the add ALU's operation is `nop`.
    pub set_flags: bool,
    /// When clear the add ALU writes space A and the mul ALU space B; when set, the reverse.
    pub write_swap: bool,
    /// The add ALU's destination.
    pub waddr_add: WriteAddress,
    /// The mul ALU's destination.
    pub waddr_mul: WriteAddress,
}

/// One ALU's part of an [`Output`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    /// The space of the address.
    pub space: Space,
    /// The destination.
    pub address: WriteAddress,
    /// The lanes written.
    pub condition: Condition,
    /// The pack that acts on this result: a colour pack if `pm` is set.
    pub pack: Pack,
}

impl Write {
    /// Whether anything is written.
    #[inline]
    pub const fn happens(self) -> bool {
        self.address.0 != WriteAddress::NONE.0 && !matches!(self.condition, Condition::Never)
    }
}

impl Output {
    /// Writes nothing.
    pub const NONE: Self = Self {
        pm: false,
        pack: Pack::None,
        cond_add: Condition::Never,
        cond_mul: Condition::Never,
        set_flags: false,
        write_swap: false,
        waddr_add: WriteAddress::NONE,
        waddr_mul: WriteAddress::NONE,
    };

    /// What one ALU writes.
    #[inline]
    pub const fn write(self, unit: Unit) -> Write {
        let (is_mul, address, condition) = match unit {
            Unit::Add => (false, self.waddr_add, self.cond_add),
            Unit::Mul => (true, self.waddr_mul, self.cond_mul),
        };
        let in_a = is_mul == self.write_swap;
        let packed = if self.pm { is_mul } else { in_a };
        Write {
            space: if in_a { Space::A } else { Space::B },
            address,
            condition,
            pack: if packed { self.pack } else { Pack::None },
        }
    }
}

/// An operation on each ALU, and a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alu {
    /// What else happens.
    pub signal: Signal,
    /// How port A or r4 is widened.
    pub unpack: Unpack,
    /// Where the results go.
    pub output: Output,
    /// The add ALU's operation.
    pub op_add: AddOp,
    /// The mul ALU's operation.
    pub op_mul: MulOp,
    /// What port A reads, whether or not an ALU uses it.
    pub raddr_a: ReadAddress,
    /// What port B reads or, under [`Signal::SmallImmediate`], that code. See [`Alu::read`].
    pub raddr_b: ReadAddress,
    /// The add ALU's first operand.
    pub add_a: Mux,
    /// The add ALU's second operand.
    pub add_b: Mux,
    /// The mul ALU's first operand.
    pub mul_a: Mux,
    /// The mul ALU's second operand.
    pub mul_b: Mux,
}

impl Alu {
    /// Does nothing.
    pub const NOP: Self = Self {
        signal: Signal::None,
        unpack: Unpack::None,
        output: Output::NONE,
        op_add: AddOp::Nop,
        op_mul: MulOp::Nop,
        raddr_a: ReadAddress::NONE,
        raddr_b: ReadAddress::NONE,
        add_a: Mux::R0,
        add_b: Mux::R0,
        mul_a: Mux::R0,
        mul_b: Mux::R0,
    };

    /// What a port reads: nothing for port B when it holds a small immediate.
    #[inline]
    pub const fn read(&self, port: Space) -> ReadAddress {
        match (port, self.signal) {
            (Space::A, _) => self.raddr_a,
            (Space::B, Signal::SmallImmediate) => ReadAddress::NONE,
            (Space::B, _) => self.raddr_b,
        }
    }

    /// The small immediate, if there is one.
    #[inline]
    pub const fn small_immediate(&self) -> Option<SmallImmediate> {
        match self.signal {
            Signal::SmallImmediate => Some(SmallImmediate(self.raddr_b.0)),
            _ => None,
        }
    }

    /// Puts a small immediate in the place of the signal and of port B's read.
    #[inline]
    pub const fn set_small_immediate(&mut self, immediate: SmallImmediate) {
        self.signal = Signal::SmallImmediate;
        self.raddr_b = ReadAddress(immediate.0);
    }

    /// The rotation of the mul ALU's result, if any.
    #[inline]
    pub const fn rotation(&self) -> Option<Rotation> {
        match self.small_immediate() {
            Some(immediate) => immediate.rotation(),
            None => None,
        }
    }

    /// An ALU's operands, unless its operation is `nop`.
    #[inline]
    pub const fn operands(&self, unit: Unit) -> Option<[Mux; 2]> {
        match (unit, self.op_add, self.op_mul) {
            (Unit::Add, AddOp::Nop, _) | (Unit::Mul, _, MulOp::Nop) => None,
            (Unit::Add, ..) => Some([self.add_a, self.add_b]),
            (Unit::Mul, ..) => Some([self.mul_a, self.mul_b]),
        }
    }

    /// The ALU that `set_flags` listens to. The add ALU keeps the role even if its condition is `Never`.
    #[inline]
    pub const fn flags_unit(&self) -> Unit {
        if matches!(self.op_add, AddOp::Nop) { Unit::Mul } else { Unit::Add }
    }

    /// Whether the unpack gives floats: always for r4, and for port A if *any* float operation uses it.
    #[inline]
    pub const fn unpacks_to_float(&self) -> bool {
        let add_uses_a = matches!(self.add_a, Mux::A) || matches!(self.add_b, Mux::A);
        let mul_uses_a = matches!(self.mul_a, Mux::A) || matches!(self.mul_b, Mux::A);
        self.output.pm
            || (add_uses_a && self.op_add.info().float_in)
            || (mul_uses_a && self.op_mul.info().float_in)
    }
}

/// A constant out of both ALUs, so it can go to two places, under conditions, and set flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadImmediate {
    /// How the bits are read.
    pub mode: LoadMode,
    /// Where the value goes.
    pub output: Output,
    /// The bits.
    pub immediate: u32,
}

impl LoadImmediate {
    /// The value in one lane.
    #[inline]
    pub const fn lane(&self, lane: usize) -> u32 {
        let low = (self.immediate >> lane) & 1;
        let high = (self.immediate >> (16 + lane)) & 1;
        match self.mode {
            LoadMode::Word => self.immediate,
            LoadMode::PerLaneSigned => low.wrapping_sub(2 * high),
            LoadMode::PerLaneUnsigned => low + 2 * high,
        }
    }
}

/// A step of a semaphore. It is also a load of `immediate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Semaphore {
    /// Where the immediate goes.
    pub output: Output,
    /// Bits 3:0 name the semaphore, and bit 4 is set to decrement it.
    pub immediate: u32,
}

impl Semaphore {
    const DECREMENT: u32 = 1 << 4;

    /// Decrements a semaphore, waiting while it is 0.
    pub const fn acquire(number: u8) -> Self {
        Self { output: Output::NONE, immediate: number as u32 | Self::DECREMENT }
    }

    /// Increments a semaphore, waiting while it is 15.
    pub const fn release(number: u8) -> Self {
        Self { output: Output::NONE, immediate: number as u32 }
    }

    /// Which semaphore, 0 to 15.
    #[inline]
    pub const fn number(&self) -> usize {
        self.immediate as usize % super::SEMAPHORES
    }

    /// Whether it decrements.
    #[inline]
    pub const fn acquires(&self) -> bool {
        self.immediate & Self::DECREMENT != 0
    }
}

/// A jump to `offset`, plus the link address if `relative`, plus a register if `add_register`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Branch {
    /// When it is taken.
    pub condition: BranchCondition,
    /// Counts from the instruction after the delay slots.
    pub relative: bool,
    /// Adds the file A register `raddr_a`.
    pub add_register: bool,
    /// A register of file A. Its low bit doubles as `set_flags`, so keep it even, and 0 when unused.
    pub raddr_a: u8,
    /// As in [`Output`].
    pub write_swap: bool,
    /// Receives the link address if the branch is taken.
    pub waddr_add: WriteAddress,
    /// Receives it too.
    pub waddr_mul: WriteAddress,
    /// In bytes.
    pub offset: i32,
}

impl Branch {
    /// Bytes from a branch to its link address, the instruction after the delay slots.
    pub const LINK_BYTES: u32 = (1 + BRANCH_DELAY_SLOTS as u32) * INSTRUCTION_BYTES;

    /// A relative branch with no link that, placed at instruction `from`, goes to instruction `to`.
    pub const fn between(condition: BranchCondition, from: usize, to: usize) -> Self {
        Self {
            condition,
            relative: true,
            add_register: false,
            raddr_a: 0,
            write_swap: false,
            waddr_add: WriteAddress::NONE,
            waddr_mul: WriteAddress::NONE,
            offset: (to as i32 - from as i32) * INSTRUCTION_BYTES as i32 - Self::LINK_BYTES as i32,
        }
    }

    /// The instruction that this goes to when placed at instruction `from`, if the word alone says so.
    pub fn target(&self, from: usize) -> Option<usize> {
        let step = INSTRUCTION_BYTES as i32;
        if !self.relative || self.add_register || self.offset % step != 0 {
            return None;
        }
        (from + 1 + BRANCH_DELAY_SLOTS).checked_add_signed((self.offset / step) as isize)
    }

    /// What the branch writes when it is taken.
    #[inline]
    pub const fn output(&self) -> Output {
        Output {
            cond_add: Condition::Always,
            cond_mul: Condition::Always,
            set_flags: self.raddr_a & 1 != 0,
            write_swap: self.write_swap,
            waddr_add: self.waddr_add,
            waddr_mul: self.waddr_mul,
            ..Output::NONE
        }
    }
}
