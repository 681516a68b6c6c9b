//! What an instruction reads, writes and touches. The checker, the emulator and the scheduler share this.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use super::{
    Alu, Condition, Flag, Instruction, Mux, ReadAddress, Rotation, Signal, Space, Unit, Write,
    WriteAddress,
};

/// A summary of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// The operands, a branch's register, r5 as a rotation count, and the flags that conditions test.
    pub reads: Registers,
    /// What may change, in any lane or bit. An SFU write counts as a write of r4.
    pub writes: Registers,
    /// The part of `writes` that keeps nothing of its old value.
    pub replaces: Registers,
    /// The part of `writes` that is left undefined: C, when the mul ALU or a load sets the flags.
    pub spoils: Registers,
    /// The operands of a rotation.
    pub rotates: Registers,
    /// Everything that is not a register.
    pub access: Access,
}

impl Instruction {
    /// What the instruction reads, writes and touches.
    pub fn effects(&self) -> Effects {
        let mut effects = Effects::default();
        let output = self.output();
        let mut flags_unit = Unit::Add;
        let mut defines_carry = false;
        let mut executes = true;
        match self {
            Self::Alu(alu) => {
                effects.note_alu(alu);
                flags_unit = alu.flags_unit();
                defines_carry = flags_unit == Unit::Add;
            }
            Self::LoadImmediate(_) => {}
            Self::Semaphore(semaphore) => {
                effects.access |= if semaphore.acquires() {
                    Access::SEMAPHORE_ACQUIRE
                } else {
                    Access::SEMAPHORE_RELEASE
                };
            }
            Self::Branch(branch) => {
                effects.access |= Access::BRANCH;
                if branch.add_register {
                    effects.reads |= Registers::file(Space::A, branch.raddr_a);
                }
                if let Some(flag) = branch.condition.flag() {
                    effects.reads |= Registers::flag(flag);
                    executes = false;
                }
            }
        }
        effects.note_write(output.write(Unit::Add), executes);
        effects.note_write(output.write(Unit::Mul), executes);
        let condition = output.write(flags_unit).condition;
        if output.set_flags && condition != Condition::Never {
            effects.note_condition(condition);
            effects.note_change(Registers::FLAGS, executes && condition == Condition::Always);
            if !defines_carry {
                effects.spoils = Registers::flag(Flag::Carry);
            }
        }
        effects
    }
}

impl Effects {
    fn note_alu(&mut self, alu: &Alu) {
        if let Some([a, b]) = alu.operands(Unit::Add) {
            self.reads |= Registers::operand(alu, a) | Registers::operand(alu, b);
        }
        if let Some([a, b]) = alu.operands(Unit::Mul) {
            let operands = Registers::operand(alu, a) | Registers::operand(alu, b);
            self.reads |= operands;
            if let Some(rotation) = alu.rotation() {
                self.rotates = operands;
                if rotation == Rotation::ByR5 {
                    self.reads |= Registers::R5;
                    self.access |= Access::ROTATE_BY_R5;
                }
            }
        }
        self.access |= Access::of_read(Space::A, alu.read(Space::A))
            | Access::of_read(Space::B, alu.read(Space::B))
            | Access::of_signal(alu.signal);
        if alu.signal.loads_r4() {
            self.note_change(Registers::R4, true);
        }
        if self.access.intersects(Access::VARYING) {
            self.note_change(Registers::R5, true);
        }
    }

    fn note_write(&mut self, write: Write, executes: bool) {
        if !write.happens() {
            return;
        }
        self.note_condition(write.condition);
        let whole =
            executes && write.condition == Condition::Always && write.pack.mask() == u32::MAX;
        self.note_change(Registers::destination(write.space, write.address), whole);
        self.access |= Access::of_write(write.space, write.address);
        if write.address.sfu().is_some() {
            self.note_change(Registers::R4, true);
        }
    }

    fn note_condition(&mut self, condition: Condition) {
        if let Some((flag, _)) = condition.test() {
            self.reads |= Registers::flag(flag);
        }
    }

    fn note_change(&mut self, registers: Registers, whole: bool) {
        self.writes |= registers;
        if whole {
            self.replaces |= registers;
        }
    }
}

macro_rules! bit_set {
    ($name:ident) => {
        impl $name {
            /// The empty set.
            pub const NONE: Self = Self(0);

            /// Whether the set is empty.
            #[inline]
            pub const fn is_empty(self) -> bool {
                self.0 == 0
            }

            /// Whether the sets share a member.
            #[inline]
            pub const fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            /// The members of either set.
            #[inline]
            pub const fn union(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl BitOr for $name {
            type Output = Self;
            #[inline]
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl BitOrAssign for $name {
            #[inline]
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }

        impl BitAnd for $name {
            type Output = Self;
            #[inline]
            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }

        impl Sub for $name {
            type Output = Self;
            #[inline]
            fn sub(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }
        }
    };
}

/// A set of registers and flags. Indices 0 to 31 are file A, 32 to 63 file B, 64 to 69 r0 to r5, then Z, N and C.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Registers(u128);
bit_set!(Registers);

impl Registers {
    const FIRST_ACCUMULATOR: usize = 64;
    const FIRST_FLAG: usize = 70;

    /// One more than the highest index.
    pub const COUNT: usize = Self::FIRST_FLAG + 3;
    /// Both register files.
    pub const FILES: Self = Self(u64::MAX as u128);
    /// r0 to r5.
    pub const ACCUMULATORS: Self = Self(0b11_1111 << Self::FIRST_ACCUMULATOR);
    /// Z, N and C.
    pub const FLAGS: Self = Self(0b111 << Self::FIRST_FLAG);
    /// r4.
    pub const R4: Self = Self::accumulator(4);
    /// r5.
    pub const R5: Self = Self::accumulator(5);

    /// A register of a file.
    #[inline]
    pub const fn file(space: Space, number: u8) -> Self {
        Self(1 << (space as u8 * super::FILE_REGISTERS + number))
    }

    /// One of r0 to r5.
    #[inline]
    pub const fn accumulator(number: u8) -> Self {
        Self(1 << (Self::FIRST_ACCUMULATOR + number as usize))
    }

    /// A flag.
    #[inline]
    pub const fn flag(flag: Flag) -> Self {
        Self(1 << (Self::FIRST_FLAG + flag as usize))
    }

    /// The register behind an operand; none for a peripheral or a small immediate.
    #[inline]
    pub const fn operand(alu: &Alu, mux: Mux) -> Self {
        let port = match mux {
            Mux::A => Space::A,
            Mux::B => Space::B,
            _ => return Self::accumulator(mux.code()),
        };
        match alu.read(port).register() {
            Some(number) => Self::file(port, number),
            None => Self::NONE,
        }
    }

    /// The register behind a write address; none for a peripheral.
    #[inline]
    pub const fn destination(space: Space, address: WriteAddress) -> Self {
        match (address.register(), address.accumulator()) {
            (Some(number), _) => Self::file(space, number),
            (_, Some(number)) => Self::accumulator(number),
            _ => Self::NONE,
        }
    }

    /// The register or flag with this index.
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(1 << index)
    }

    /// The lowest index in the set.
    #[inline]
    pub const fn first(self) -> Option<usize> {
        if self.is_empty() { None } else { Some(self.0.trailing_zeros() as usize) }
    }

    /// The indices in the set, lowest first.
    #[inline]
    pub fn indices(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let index = self.first()?;
            self.0 &= self.0 - 1;
            Some(index)
        })
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, index) in self.indices().enumerate() {
            f.write_str(if position == 0 { "" } else { ", " })?;
            match index {
                0..32 => write!(f, "ra{index}"),
                32..Self::FIRST_ACCUMULATOR => write!(f, "rb{}", index - 32),
                Self::FIRST_ACCUMULATOR..Self::FIRST_FLAG => {
                    write!(f, "r{}", index - Self::FIRST_ACCUMULATOR)
                }
                _ => write!(f, "the {} flag", ["Z", "N", "C"][index - Self::FIRST_FLAG]),
            }?;
        }
        Ok(())
    }
}

impl fmt::Debug for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

/// A set of things that an instruction does beside reading and writing registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access(u64);
bit_set!(Access);

macro_rules! accesses {
    ($($name:ident: $doc:literal,)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "it only numbers the constants")]
        enum Bit { $($name,)* }

        impl Access {
            $(#[doc = $doc] pub const $name: Self = Self(1 << Bit::$name as u32);)*
        }
    };
}

accesses! {
    UNIFORM: "Reads a uniform.",
    UNIFORMS_ADDRESS: "Restarts the uniform stream.",
    VARYING: "Reads a varying.",
    PIXEL: "Reads or writes the pixel's coordinates or flags.",
    TMU0_REQUEST: "Starts a lookup on TMU 0.",
    TMU1_REQUEST: "Starts a lookup on TMU 1.",
    TMU_PARAMETER: "Writes a TMU's `t`, `r` or `b`.",
    TMU0_LOAD: "Collects a result from TMU 0.",
    TMU1_LOAD: "Collects a result from TMU 1.",
    TMU_NOSWAP: "Writes `TMU_NOSWAP`.",
    SFU: "Starts a special function.",
    VPM_READ: "Reads a vector from the VPM.",
    VPM_WRITE: "Writes a vector to the VPM.",
    READ_SETUP: "Sets up a block read or a DMA load; the word says which.",
    WRITE_SETUP: "Sets up a block write or a DMA store; the word says which.",
    DMA_LOAD: "Starts a DMA load.",
    DMA_STORE: "Starts a DMA store.",
    DMA_LOAD_WAIT: "Waits for a DMA load.",
    DMA_STORE_WAIT: "Waits for a DMA store.",
    DMA_BUSY: "Polls a DMA engine.",
    MUTEX_ACQUIRE: "Acquires the mutex.",
    MUTEX_RELEASE: "Releases the mutex.",
    SEMAPHORE_ACQUIRE: "Decrements a semaphore.",
    SEMAPHORE_RELEASE: "Increments a semaphore.",
    TILE_READ: "Loads r4 from the tile buffer.",
    TILE_WRITE: "Writes the tile buffer.",
    SCOREBOARD: "Waits for the scoreboard or unlocks it.",
    HOST_INTERRUPT: "Interrupts the host.",
    BREAKPOINT: "Stops for a debugger.",
    THREAD_SWITCH: "Switches threads, for the last time or not.",
    THREAD_END: "Ends the program.",
    BRANCH: "Branches.",
    ROTATE_BY_R5: "Takes a rotation's count from r5.",
}

impl Access {
    /// A request to each TMU, by its number.
    pub const TMU_REQUEST: [Self; 2] = [Self::TMU0_REQUEST, Self::TMU1_REQUEST];
    /// A load from each TMU, by its number.
    pub const TMU_LOAD: [Self; 2] = [Self::TMU0_LOAD, Self::TMU1_LOAD];
    /// Any write to a TMU's registers.
    pub const TMU_WRITE: Self =
        Self::TMU0_REQUEST.union(Self::TMU1_REQUEST).union(Self::TMU_PARAMETER);
    /// Any signal that loads r4.
    pub const R4_LOAD: Self = Self::TMU0_LOAD.union(Self::TMU1_LOAD).union(Self::TILE_READ);
    /// Either step of a semaphore.
    pub const SEMAPHORE: Self = Self::SEMAPHORE_ACQUIRE.union(Self::SEMAPHORE_RELEASE);
    /// Either use of the mutex.
    pub const MUTEX: Self = Self::MUTEX_ACQUIRE.union(Self::MUTEX_RELEASE);
    /// Any access to the tile buffer.
    pub const TILE_BUFFER: Self = Self::TILE_READ.union(Self::TILE_WRITE);
    /// Any access to addresses 48 to 50: the VPM and its DMA engines.
    pub const VPM: Self = (Self::VPM_READ.union(Self::VPM_WRITE))
        .union(Self::READ_SETUP.union(Self::WRITE_SETUP))
        .union(Self::DMA_LOAD.union(Self::DMA_STORE))
        .union(Self::DMA_LOAD_WAIT.union(Self::DMA_STORE_WAIT))
        .union(Self::DMA_BUSY);

    /// What a port does by reading an address, whether or not an ALU uses the value.
    #[inline]
    pub const fn of_read(space: Space, address: ReadAddress) -> Self {
        match (address, space) {
            (ReadAddress::UNIFORM, _) => Self::UNIFORM,
            (ReadAddress::VARYING, _) => Self::VARYING,
            (ReadAddress::PIXEL_COORD | ReadAddress::PIXEL_FLAGS, _) => Self::PIXEL,
            (ReadAddress::VPM, _) => Self::VPM_READ,
            (ReadAddress::DMA_BUSY, _) => Self::DMA_BUSY,
            (ReadAddress::DMA_WAIT, Space::A) => Self::DMA_LOAD_WAIT,
            (ReadAddress::DMA_WAIT, Space::B) => Self::DMA_STORE_WAIT,
            (ReadAddress::MUTEX, _) => Self::MUTEX_ACQUIRE,
            _ => Self::NONE,
        }
    }

    /// What a write to an address does.
    #[inline]
    pub const fn of_write(space: Space, address: WriteAddress) -> Self {
        match (address, space) {
            (WriteAddress::TMU_NOSWAP, _) => Self::TMU_NOSWAP,
            (WriteAddress::HOST_INTERRUPT, _) => Self::HOST_INTERRUPT,
            (WriteAddress::UNIFORMS_ADDRESS, _) => Self::UNIFORMS_ADDRESS,
            (WriteAddress::QUAD_COORD | WriteAddress::PIXEL_FLAGS, _) => Self::PIXEL,
            (WriteAddress::VPM, _) => Self::VPM_WRITE,
            (WriteAddress::VPM_SETUP, Space::A) => Self::READ_SETUP,
            (WriteAddress::VPM_SETUP, Space::B) => Self::WRITE_SETUP,
            (WriteAddress::DMA_ADDRESS, Space::A) => Self::DMA_LOAD,
            (WriteAddress::DMA_ADDRESS, Space::B) => Self::DMA_STORE,
            (WriteAddress::MUTEX, _) => Self::MUTEX_RELEASE,
            (WriteAddress::TMU0_S, _) => Self::TMU0_REQUEST,
            (WriteAddress::TMU1_S, _) => Self::TMU1_REQUEST,
            _ if address.tmu().is_some() => Self::TMU_PARAMETER,
            _ if address.sfu().is_some() => Self::SFU,
            _ if address.is_tile_buffer() => Self::TILE_WRITE,
            _ => Self::NONE,
        }
    }

    /// What a signal does.
    #[inline]
    pub const fn of_signal(signal: Signal) -> Self {
        match signal {
            Signal::None | Signal::SmallImmediate => Self::NONE,
            Signal::Breakpoint => Self::BREAKPOINT,
            Signal::ThreadSwitch | Signal::LastThreadSwitch => Self::THREAD_SWITCH,
            Signal::ThreadEnd => Self::THREAD_END,
            Signal::ScoreboardWait | Signal::ScoreboardUnlock => Self::SCOREBOARD,
            Signal::LoadCoverage | Signal::LoadColor | Signal::LoadAlphaMask => Self::TILE_READ,
            Signal::LoadColorAndEnd => Self::TILE_READ.union(Self::THREAD_END),
            Signal::LoadTmu0 => Self::TMU0_LOAD,
            Signal::LoadTmu1 => Self::TMU1_LOAD,
        }
    }
}
