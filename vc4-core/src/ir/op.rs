//! The operations that define values.

use super::{Axis, Expr, Math, Region, ScalarOp, Type, Variable};
use crate::named::named_enum;

/// Operands are given in brackets. `mask` is a `bool` that only the lanes form has: the lanes in
/// which the operation takes place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Floats. These bits, in every component. The only `ptr` constant is null, 0.
    Constant(u64),
    /// Floats. Any value will do.
    Undefined,
    /// Floats. A scalar that the runtime computes for the whole launch.
    Launch(Expr),
    /// A parameter of a loop's body.
    Param,
    /// A result of an `If` or a `Loop`.
    Result,

    /// On each component. The condition of a `select` of vectors is a scalar or a vector.
    Scalar(ScalarOp),
    Math(Math),
    /// The item's position, counted from zero: the launch's offset is not included.
    Id(Id, Axis),

    /// `[components...]`
    Collect,
    /// `[vector]`
    Extract(u8),
    /// `[vector, component]`
    Insert(u8),

    /// The variable's value: undefined until it is set. Graph form only.
    Get(Variable),
    /// `[value]`. Graph form only.
    Set(Variable),

    /// A pointer to a region's first byte.
    Address(Region),
    /// `[pointer, bytes]`
    PointerAdd,
    /// `[pointer]` to `i32`: the byte offset in its region. For ordering and subtracting pointers.
    PointerOffset,
    /// `[pointer, pointer]` to `bool`: whether region and offset agree.
    PointerEq,
    /// `[pointer]` to an `i32` that is 0 for null, keeps the offset's low bits, and can be turned back.
    PointerToInt,
    /// `[integer]`
    IntToPointer,

    /// `[place]`, or `[place, mask]` if the region is ever written.
    Load(Memory),
    /// `[place, value, mask]`
    Store(Memory),
    /// `[place, operand, mask]` on an `i32`, or `[place, expected, new, mask]`. Gives the old value.
    Atomic(AtomicOp, Option<Region>),
    /// Waits for the whole group, and makes its stores visible to it.
    Barrier,
    /// `[bool]`: a barrier that gives whether its operand is true for any of the items that wait.
    Vote,
    /// `[holds, words...]`: if the `bool` is false, the item has failed the function's check with this
    /// index, and the `i32`s and `f32`s fill its message. The item goes on.
    Check(u32),

    /// An operation that knows of lanes or pixels; targets introduce these.
    Lane(Lane),
    /// `[operands..., mask]`: an access that a target expands once it has its mask. The number is
    /// its place in the target's own list. Gives an `i32` that differs between lanes.
    Request(u32),
    /// `[address]`: a word from each lane's bus address, through a TMU. Every address must be valid.
    /// Like a read of constant memory it may be moved or shared, so the words must not change
    /// before the last use of the result; see [`Op::OrderedFetch`]. It is never speculated.
    Fetch,
    /// `[address]`: a `Fetch` whose result arrives before any later write to a port.
    OrderedFetch,
    /// `[address, word]`: the narrow element at an address, out of the word that was fetched there.
    Element(Access),
    /// `[offset, limit, base]`: the word at `base + clamp(offset, 0, limit)` of one of a shader's
    /// sources, in the form that Linux accepts. `limit` and `base` are constants or launch values.
    ClampedFetch(u16),
    /// Reads a peripheral. Reads and writes of ports keep their order.
    Read(ReadPort),
    /// `[value]`, or none for a port that takes none, or `[value, mask]` for `TileColour`.
    Write(WritePort),
    /// Adds one to a semaphore, or takes one from it, in order with the ports.
    SemaphoreUp(u8),
    SemaphoreDown(u8),
}

named_enum! {
    pub enum Id {
        Global = "global_id",
        Local = "local_id",
        Group = "group_id",
    }
}

/// What a load or store touches. Each component is aligned to its own size, and a vector's
/// components lie side by side. `bool` is never in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    /// Without a region, `place` is a pointer. With one, it is an `i32` byte offset.
    pub region: Option<Region>,
    pub access: Access,
}

named_enum! {
    /// How wide each component is in memory. Narrow ones are `i32` in registers: loads extend them
    /// and stores drop the upper bits.
    pub enum Access {
        Full = "full",
        U8 = "u8",
        I8 = "i8",
        U16 = "u16",
        I16 = "i16",
    }
}

impl Memory {
    /// Whole words of a region.
    pub const fn words(region: Region) -> Self {
        Self { region: Some(region), access: Access::Full }
    }
}

impl Access {
    pub fn unsigned(bytes: u32) -> Self {
        [Self::U8, Self::U16, Self::Full][bytes.ilog2() as usize]
    }

    /// The bytes that one component of type `ty` takes.
    pub fn bytes(self, ty: Type) -> u32 {
        match self {
            Self::Full => ty.scalar.bits() / 8,
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
        }
    }
}

named_enum! {
    pub enum AtomicOp {
        Add = "add",
        And = "and",
        Or = "or",
        Xor = "xor",
        SMin = "smin",
        SMax = "smax",
        UMin = "umin",
        UMax = "umax",
        Exchange = "exchange",
        CompareExchange = "compare_exchange",
        /// Takes the words of a [`Report`](super::Report), and gives nothing. Of all the items'
        /// reports, the verdicts keep the one with the greatest rank.
        Report = "report",
    }
}

impl AtomicOp {
    /// The operation that gives the new value from the old one and the operand, if one does.
    pub fn combiner(self) -> Option<ScalarOp> {
        ScalarOp::from_name(self.name())
    }
}

named_enum! {
    /// These are pure. Those before `Segment` are `i32`s with no operand.
    pub enum Lane {
        /// 0 to 15.
        Index = "lane_index",
        /// 0 to 2047.
        PixelX = "pixel_x",
        PixelY = "pixel_y",
        /// Zero in a lane that has no pixel.
        Coverage = "coverage",
        /// Which of the units that a pixel computes side by side this is. It is 0 for a lone one.
        Unit = "unit_in_pixel",
        /// True, with no operand. An `If` on it is a segment: a pixel that keeps none of the stores
        /// in its body may skip that.
        Segment = "segment",
        /// `[bool]`: whether it is true in some lane. Uniform.
        Any = "any",
        /// `[value]`: what lane 0 holds. Uniform.
        First = "first_lane",
        /// `[value, count]`: moves lane `i` to lane `(i + count) % 16`. The count is uniform.
        Rotate = "rotate_lanes",
        /// `[value, lane]`: what that lane of each quad holds. The lane is a constant from 0 to 3.
        FromQuad = "from_quad",
        /// `[value, first, last]`: the `i32` itself, which lies in `first..=last` in every lane that
        /// matters. The bounds are constants or launch values.
        Coordinate = "coordinate",
    }
}

named_enum! {
    pub enum ReadPort {
        /// The next vector of a VPM read: an `i32`.
        Vpm = "vpm",
        /// The colour that the pixel has in the tile buffer: an `i32`.
        TileColour = "tile_colour",
        /// The rest have no result.
        LoadWait = "load_wait",
        StoreWait = "store_wait",
        AcquireMutex = "acquire_mutex",
    }
}

named_enum! {
    /// Setups and addresses are taken from lane 0.
    pub enum WritePort {
        Vpm = "vpm",
        /// Sets up VPM reads or a DMA load.
        ReadSetup = "read_setup",
        /// Sets up VPM writes or a DMA store.
        WriteSetup = "write_setup",
        LoadAddress = "load_address",
        StoreAddress = "store_address",
        /// Written once, at the end of a shader.
        TileColour = "tile_colour",
        /// Written four times, in the place of that, by a shader whose pixels have four words.
        TileSample = "tile_sample",
        /// These two take no value.
        ReleaseMutex = "release_mutex",
        HostInterrupt = "host_interrupt",
    }
}

impl Op {
    /// Whether the value stands in no block.
    pub fn floats(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Undefined | Self::Launch(_))
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        use Op::*;
        matches!(self, Set(_) | Store(_) | Atomic(..) | Barrier | Check(_) | Read(_) | Write(_))
            || matches!(self, Vote | Request(_) | SemaphoreUp(_) | SemaphoreDown(_))
    }

    /// Whether its operands alone decide its result, so that equal ones may be shared.
    pub fn is_pure(self) -> bool {
        use Op::*;
        !self.has_effect() && !matches!(self, Param | Result | Get(_) | Load(_) | OrderedFetch)
    }

    /// Whether it may also run where the source would not run it.
    pub fn can_speculate(self) -> bool {
        self.is_pure() && self != Self::Fetch
    }

    pub fn is_report(self) -> bool {
        matches!(self, Self::Atomic(AtomicOp::Report, _))
    }

    /// The same access, made in a region.
    #[must_use]
    pub fn in_region(self, region: Region) -> Self {
        match self {
            Self::Load(memory) => Self::Load(Memory { region: Some(region), ..memory }),
            Self::Store(memory) => Self::Store(Memory { region: Some(region), ..memory }),
            Self::Atomic(op, _) => Self::Atomic(op, Some(region)),
            _ => self,
        }
    }

    /// The bytes that a scalar access touches.
    pub fn access_bytes(self) -> u32 {
        match self {
            Self::Load(memory) | Self::Store(memory) => memory.access.bytes(Type::I32),
            _ => Access::Full.bytes(Type::I32),
        }
    }

    /// The region that it reads or writes, once pointers are resolved.
    pub fn region(self) -> Option<Region> {
        match self {
            Self::Load(memory) | Self::Store(memory) => memory.region,
            Self::Atomic(_, region) => region,
            _ => None,
        }
    }
}

impl From<ScalarOp> for Op {
    fn from(op: ScalarOp) -> Self {
        Self::Scalar(op)
    }
}
