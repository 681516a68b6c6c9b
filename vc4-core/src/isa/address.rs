//! The six-bit addresses that name file registers and peripherals (the guide's table 14).

use super::{FILE_REGISTERS, SfuOp};

/// One of the two address spaces. Each holds a register file and its own view of the peripherals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// The space of `ra0` to `ra31`.
    A,
    /// The space of `rb0` to `rb31`.
    B,
}

impl Space {
    /// The space that this is not.
    #[inline]
    pub const fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }
}

/// What a read port reads. Addresses 0 to 31 are the file's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadAddress(pub u8);

impl ReadAddress {
    /// The next word of the uniform stream.
    pub const UNIFORM: Self = Self(32);
    /// The next varying.
    pub const VARYING: Self = Self(35);
    /// In space A, the lane's number.
    pub const ELEMENT_NUMBER: Self = Self(38);
    /// In space B, the QPU's number.
    pub const QPU_NUMBER: Self = Self(38);
    /// Nothing: what an idle port holds.
    pub const NONE: Self = Self(39);
    /// The pixel's X in space A, its Y in space B.
    pub const PIXEL_COORD: Self = Self(41);
    /// The multisample flags in space A, the reverse flag in space B.
    pub const PIXEL_FLAGS: Self = Self(42);
    /// The next vector of a VPM block read.
    pub const VPM: Self = Self(48);
    /// Whether the DMA reader (space A) or writer (space B) is busy.
    pub const DMA_BUSY: Self = Self(49);
    /// Waits for the DMA reader (space A) or writer (space B).
    pub const DMA_WAIT: Self = Self(50);
    /// Acquires the mutex.
    pub const MUTEX: Self = Self(51);

    /// The number of the file register, if this is one.
    #[inline]
    pub const fn register(self) -> Option<u8> {
        if self.0 < FILE_REGISTERS { Some(self.0) } else { None }
    }

    /// Whether the guide gives this address no meaning.
    #[inline]
    pub const fn is_reserved(self) -> bool {
        !matches!(self.0, 0..=32 | 35 | 38 | 39 | 41 | 42 | 48..=51)
    }
}

/// Where an ALU's result goes. Addresses 0 to 31 are the file's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WriteAddress(pub u8);

impl WriteAddress {
    /// Accumulator 0.
    pub const R0: Self = Self(32);
    /// Accumulator 1.
    pub const R1: Self = Self(33);
    /// Accumulator 2.
    pub const R2: Self = Self(34);
    /// Accumulator 3.
    pub const R3: Self = Self(35);
    /// Stops the upper two QPUs of a slice from swapping the TMUs.
    pub const TMU_NOSWAP: Self = Self(36);
    /// Accumulator 5: from each quad's first lane in space A, from lane 0 in space B.
    pub const R5: Self = Self(37);
    /// Interrupts the host.
    pub const HOST_INTERRUPT: Self = Self(38);
    /// Nowhere.
    pub const NONE: Self = Self(39);
    /// Restarts the uniform stream. Sound in space A only.
    pub const UNIFORMS_ADDRESS: Self = Self(40);
    /// The quad's X in space A, its Y in space B.
    pub const QUAD_COORD: Self = Self(41);
    /// The multisample flags in space A, the reverse flag in space B.
    pub const PIXEL_FLAGS: Self = Self(42);
    /// The tile buffer's stencil setup.
    pub const TLB_STENCIL: Self = Self(43);
    /// The tile buffer's depth.
    pub const TLB_Z: Self = Self(44);
    /// The tile buffer's colour, one sample at a time.
    pub const TLB_COLOR_MS: Self = Self(45);
    /// The tile buffer's colour, all samples.
    pub const TLB_COLOR_ALL: Self = Self(46);
    /// The tile buffer's alpha mask.
    pub const TLB_ALPHA_MASK: Self = Self(47);
    /// The next vector of a VPM block write.
    pub const VPM: Self = Self(48);
    /// Sets up block reads and DMA loads (space A), or block writes and DMA stores (space B).
    pub const VPM_SETUP: Self = Self(49);
    /// Starts a DMA load (space A) or store (space B) at this bus address.
    pub const DMA_ADDRESS: Self = Self(50);
    /// Releases the mutex.
    pub const MUTEX: Self = Self(51);
    /// Starts `1 / x`.
    pub const SFU_RECIP: Self = Self(52);
    /// Starts `1 / sqrt(x)`.
    pub const SFU_RSQRT: Self = Self(53);
    /// Starts `exp2(x)`.
    pub const SFU_EXP2: Self = Self(54);
    /// Starts `log2(x)`.
    pub const SFU_LOG2: Self = Self(55);
    /// Starts a lookup on TMU 0. Written alone, it is a gather from 16 bus addresses.
    pub const TMU0_S: Self = Self(56);
    /// TMU 0's `t` coordinate.
    pub const TMU0_T: Self = Self(57);
    /// TMU 0's `r` coordinate.
    pub const TMU0_R: Self = Self(58);
    /// TMU 0's bias.
    pub const TMU0_B: Self = Self(59);
    /// Starts a lookup on TMU 1.
    pub const TMU1_S: Self = Self(60);
    /// TMU 1's `t` coordinate.
    pub const TMU1_T: Self = Self(61);
    /// TMU 1's `r` coordinate.
    pub const TMU1_R: Self = Self(62);
    /// TMU 1's bias.
    pub const TMU1_B: Self = Self(63);

    /// The number of the file register, if this is one.
    #[inline]
    pub const fn register(self) -> Option<u8> {
        if self.0 < FILE_REGISTERS { Some(self.0) } else { None }
    }

    /// The number of the accumulator (0 to 3, or 5), if this is one.
    #[inline]
    pub const fn accumulator(self) -> Option<u8> {
        match self.0 {
            32..=35 | 37 => Some(self.0 - Self::R0.0),
            _ => None,
        }
    }

    /// The TMU (0 or 1), if this is one of its four registers.
    #[inline]
    pub const fn tmu(self) -> Option<usize> {
        match self.0 {
            56..=59 => Some(0),
            60..=63 => Some(1),
            _ => None,
        }
    }

    /// The special function that a write here starts, if any.
    #[inline]
    pub const fn sfu(self) -> Option<SfuOp> {
        SfuOp::from_code(self.0)
    }

    /// Whether this is one of the tile buffer's registers.
    #[inline]
    pub const fn is_tile_buffer(self) -> bool {
        matches!(self.0, 43..=47)
    }

    /// Whether the address means the same in both spaces.
    #[inline]
    pub const fn is_same_in_both_spaces(self) -> bool {
        matches!(self.0, 32..=36 | 38 | 39 | 43..=48 | 51..=63)
    }
}
