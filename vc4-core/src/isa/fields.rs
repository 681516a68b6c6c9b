//! The small enumerated fields of an instruction.

/// Declares an enum whose discriminants are a field's codes.
macro_rules! field {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$variant_meta])* $variant = $code,)*
        }

        impl $name {
            /// Every value, in the order of their codes.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The value's code.
            #[inline]
            pub const fn code(self) -> u8 {
                self as u8
            }

            /// The value with this code, unless the code is reserved.
            #[inline]
            pub const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
pub(super) use field;

field! {
    /// What an ALU instruction does beside its two operations.
    Signal {
        /// Stops the QPU for a debugger.
        Breakpoint = 0,
        /// Nothing.
        None = 1,
        /// Lets the other thread run, after two delay slots.
        ThreadSwitch = 2,
        /// Ends the program, after two delay slots.
        ThreadEnd = 3,
        /// Waits for this shader's turn at the tile buffer.
        ScoreboardWait = 4,
        /// Gives up the tile buffer.
        ScoreboardUnlock = 5,
        /// A thread switch that promises to be the last.
        LastThreadSwitch = 6,
        /// Loads the coverage into r4.
        LoadCoverage = 7,
        /// Loads the tile buffer's colour into r4.
        LoadColor = 8,
        /// Loads the colour and ends the program.
        LoadColorAndEnd = 9,
        /// Loads TMU 0's oldest result into r4.
        LoadTmu0 = 10,
        /// Loads TMU 1's oldest result into r4.
        LoadTmu1 = 11,
        /// Loads the alpha mask into r4.
        LoadAlphaMask = 12,
        /// Port B's address is a [`SmallImmediate`].
        SmallImmediate = 13,
    }
}

impl Signal {
    /// Whether r4 holds a new value from the next instruction on.
    #[inline]
    pub const fn loads_r4(self) -> bool {
        matches!(self.code(), 7..=12)
    }

    /// The TMU whose result this collects, if any.
    #[inline]
    pub const fn tmu(self) -> Option<usize> {
        match self {
            Self::LoadTmu0 => Some(0),
            Self::LoadTmu1 => Some(1),
            _ => None,
        }
    }
}

/// One of the three flags that each lane has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    /// All 32 bits of the result were zero.
    Zero,
    /// Bit 31 of the result was set.
    Negative,
    /// Depends on the operation: see [`alu::add_carry`](super::alu::add_carry).
    Carry,
}

impl Flag {
    const IN_CODE_ORDER: [Self; 3] = [Self::Zero, Self::Negative, Self::Carry];
}

field! {
    /// The lanes in which an ALU writes its result.
    Condition {
        /// None.
        Never = 0,
        /// All.
        Always = 1,
        /// Those with Z set.
        ZeroSet = 2,
        /// Those with Z clear.
        ZeroClear = 3,
        /// Those with N set.
        NegativeSet = 4,
        /// Those with N clear.
        NegativeClear = 5,
        /// Those with C set.
        CarrySet = 6,
        /// Those with C clear.
        CarryClear = 7,
    }
}

impl Condition {
    /// The flag tested and the value it must have, unless this is `Never` or `Always`.
    #[inline]
    pub const fn test(self) -> Option<(Flag, bool)> {
        match self.code() {
            0 | 1 => None,
            code => Some((Flag::IN_CODE_ORDER[code as usize / 2 - 1], code & 1 == 0)),
        }
    }

    /// The condition that holds in exactly the other lanes.
    #[inline]
    pub const fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }
}

field! {
    /// When a branch is taken.
    BranchCondition {
        /// Z is set in all lanes.
        AllZeroSet = 0,
        /// Z is clear in all lanes.
        AllZeroClear = 1,
        /// Z is set in some lane.
        AnyZeroSet = 2,
        /// Z is clear in some lane.
        AnyZeroClear = 3,
        /// N is set in all lanes.
        AllNegativeSet = 4,
        /// N is clear in all lanes.
        AllNegativeClear = 5,
        /// N is set in some lane.
        AnyNegativeSet = 6,
        /// N is clear in some lane.
        AnyNegativeClear = 7,
        /// C is set in all lanes.
        AllCarrySet = 8,
        /// C is clear in all lanes.
        AllCarryClear = 9,
        /// C is set in some lane.
        AnyCarrySet = 10,
        /// C is clear in some lane.
        AnyCarryClear = 11,
        /// Whatever the flags.
        Always = 15,
    }
}

impl BranchCondition {
    /// The flag tested, unless this is `Always`.
    #[inline]
    pub const fn flag(self) -> Option<Flag> {
        match self {
            Self::Always => None,
            _ => Some(Flag::IN_CODE_ORDER[self as usize / 4]),
        }
    }

    /// Whether the branch is taken, given a bit for each lane in which [`flag`](Self::flag) is set.
    #[inline]
    pub const fn holds(self, lanes: u16) -> bool {
        match (self, self.code() & 3) {
            (Self::Always, _) => true,
            (_, 0) => lanes == u16::MAX,
            (_, 1) => lanes == 0,
            (_, 2) => lanes != 0,
            _ => lanes != u16::MAX,
        }
    }

    /// The condition that holds exactly when this does not. `Always` has none.
    #[inline]
    pub const fn negated(self) -> Option<Self> {
        Self::from_code(self.code() ^ 3)
    }
}

field! {
    /// Where an ALU takes an operand from.
    Mux {
        /// Accumulator 0.
        R0 = 0,
        /// Accumulator 1.
        R1 = 1,
        /// Accumulator 2.
        R2 = 2,
        /// Accumulator 3.
        R3 = 3,
        /// The last result of a TMU, the SFU or the tile buffer.
        R4 = 4,
        /// The accumulator that holds one word for each quad.
        R5 = 5,
        /// What port A read.
        A = 6,
        /// What port B read, or the small immediate.
        B = 7,
    }
}

field! {
    /// How port A's word (or r4, when `pm` is set) is widened on its way to the ALUs.
    Unpack {
        /// As it is.
        None = 0,
        /// The low half, as an `i16` or an `f16`.
        Low16 = 1,
        /// The high half, as an `i16` or an `f16`.
        High16 = 2,
        /// The top byte, in all four.
        ReplicateByte3 = 3,
        /// Byte 0, as a `u8` or a colour from 0.0 to 1.0.
        Byte0 = 4,
        /// Byte 1.
        Byte1 = 5,
        /// Byte 2.
        Byte2 = 6,
        /// Byte 3.
        Byte3 = 7,
    }
}

field! {
    /// How a result bound for file A (or the mul ALU's, as a colour, when `pm` is set) is narrowed.
    Pack {
        /// As it is.
        None = 0,
        /// Into the low half: its low 16 bits, or an `f16`.
        Low16 = 1,
        /// Into the high half.
        High16 = 2,
        /// The low byte (or the colour) into all four.
        AllBytes = 3,
        /// The low byte (or the colour) into byte 0.
        Byte0 = 4,
        /// Into byte 1.
        Byte1 = 5,
        /// Into byte 2.
        Byte2 = 6,
        /// Into byte 3.
        Byte3 = 7,
        /// Saturated to an `i32`.
        Saturate32 = 8,
        /// Saturated to an `i16`, into the low half.
        Low16Saturate = 9,
        /// Saturated to an `i16`, into the high half.
        High16Saturate = 10,
        /// Saturated to a `u8`, into all four bytes.
        AllBytesSaturate = 11,
        /// Saturated to a `u8`, into byte 0.
        Byte0Saturate = 12,
        /// Saturated to a `u8`, into byte 1.
        Byte1Saturate = 13,
        /// Saturated to a `u8`, into byte 2.
        Byte2Saturate = 14,
        /// Saturated to a `u8`, into byte 3.
        Byte3Saturate = 15,
    }
}

impl Pack {
    /// The bits of the destination that are written. The others keep their values.
    #[inline]
    pub const fn mask(self) -> u32 {
        match self.code() & 7 {
            0 | 3 => u32::MAX,
            1 => 0x0000_ffff,
            2 => 0xffff_0000,
            byte => 0xff << (8 * (byte - 4)),
        }
    }

    /// Whether the value is clamped, not cut, to the narrower type.
    #[inline]
    pub const fn saturates(self) -> bool {
        self.code() >= Self::Saturate32.code()
    }

    /// Whether the code has a meaning when `pm` is set.
    #[inline]
    pub const fn is_valid_for_color(self) -> bool {
        matches!(self.code(), 0 | 3..=7)
    }
}

field! {
    /// How a load immediate reads its 32 bits.
    LoadMode {
        /// One word for all lanes.
        Word = 0,
        /// -2 to 1 in each lane: lane `i` takes its low bit from bit `i`, its high bit from bit `16 + i`.
        PerLaneSigned = 1,
        /// 0 to 3 in each lane, laid out likewise.
        PerLaneUnsigned = 3,
    }
}

/// How far the mul ALU's result moves toward higher lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rotation {
    /// By the low four bits of r5's lane 0.
    ByR5,
    /// By 1 to 15 lanes.
    By(u8),
}

/// The six-bit code that replaces port B's address: a constant and, from 48 up, also a rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SmallImmediate(pub u8);

impl SmallImmediate {
    const FIRST_ROTATION: u8 = 48;
    const ONE_EXPONENT: u32 = 127;

    /// The code that gives this word and no rotation: -16 to 15, or a power of two from 1/256 to 128.0.
    #[inline]
    pub const fn from_value(word: u32) -> Option<Self> {
        let exponent = (word >> 23) as i32 - Self::ONE_EXPONENT as i32;
        match (word as i32, exponent) {
            (-16..=15, _) => Some(Self(word as u8 & 31)),
            (_, -8..=7) if word << 9 == 0 => Some(Self(32 + (exponent & 15) as u8)),
            _ => None,
        }
    }

    /// The code for a rotation.
    #[inline]
    pub const fn from_rotation(rotation: Rotation) -> Self {
        match rotation {
            Rotation::ByR5 => Self(Self::FIRST_ROTATION),
            Rotation::By(lanes) => {
                debug_assert!(matches!(lanes, 1..=15));
                Self(Self::FIRST_ROTATION + lanes)
            }
        }
    }

    /// The word on [`Mux::B`]. The guide omits it for rotations; vc4asm's addendum gives -16 to -1.
    #[inline]
    pub const fn value(self) -> u32 {
        let code = self.0 as u32;
        match code {
            0..=15 => code,
            32..=39 => (Self::ONE_EXPONENT + code - 32) << 23,
            40..=47 => (Self::ONE_EXPONENT + code - 48) << 23,
            _ => code | !15,
        }
    }

    /// The rotation of the mul ALU's result, if any.
    #[inline]
    pub const fn rotation(self) -> Option<Rotation> {
        match self.0.checked_sub(Self::FIRST_ROTATION) {
            None => None,
            Some(0) => Some(Rotation::ByR5),
            Some(lanes) => Some(Rotation::By(lanes)),
        }
    }
}
