//! The launch plan of the `drm` target.
//!
//! A shader can store only at its own pixel. So a [`Pass`] lays a frame over the words that some
//! of the kernel's stores reach, and each pixel runs the item that stores there. Stores that
//! cannot be turned round like that are a [`Scatter`], which the CPU applies.

use super::wire::{wire_enum, wire_struct};
use super::{Code, Expr, Input, ScalarOp};
use crate::named::named_enum;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Shaders and passes name memory by its place here.
    pub memories: Vec<Memory>,
    /// In the order in which they run. The plan suits a launch only if each one's map does.
    pub passes: Vec<Pass>,
    /// Runs last.
    pub scatter: Option<Scatter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Memory {
    Param(u16),
    Constant(Vec<u8>),
    /// Memory for this launch alone.
    Scratch {
        bytes: Expr,
    },
    /// The records that the scatter has drawn so far.
    Records,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shader {
    pub code: Code,
    /// The memory behind each source that [`Code::loads`] names.
    pub sources: Vec<u16>,
    /// An estimate, on the high side, of the instruction times that one pixel takes.
    pub cost: Expr,
    /// Whether a pixel with nothing to store writes its old word back. A shader that loops does, so
    /// that the count of written quads shows whether Linux cut it short.
    pub writes_every_pixel: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    pub shader: Shader,
    pub output: u16,
    pub map: StoreMap,
    /// Whether every unit of every cell is stored.
    pub fills_cells: bool,
}

/// Where a pass stores: a *cell* of neighbouring *units* at each point of a lattice.
///
/// It suits a launch if the levels nest, each pitch spanning all that lies below it, for then a
/// unit's place gives its point by repeated division.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreMap {
    /// 1, 2 or 4 bytes.
    pub unit: u8,
    /// In units.
    pub cell: u32,
    /// The byte offset of the cell where every level is at its first step. Signed.
    pub origin: Expr,
    /// Innermost first, unless `sorted_at_launch`.
    pub levels: Vec<Level>,
    /// Whether the shader takes levels in any order and direction, as [`Given::Rank`] tells it.
    pub sorted_at_launch: bool,
    /// Whether any item stores. If so, every count is at least 1.
    pub runs: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// Units from one step to the next. Signed.
    pub pitch: Expr,
    pub count: Expr,
    /// Whether the shader takes the pitch to be negative.
    pub backwards: bool,
    /// Whether the shader divides by shifting. The pitch is then a constant power of two, of at
    /// most [`MAX_SHIFTED_PITCH`].
    pub shifts: bool,
}

pub const MAX_SHIFTED_PITCH: u32 = 1 << 16;

/// Stores and atomics that a shader describes and the CPU carries out.
///
/// An item's stores are numbered as it makes them. Round `r` holds a record of every item's `r`th:
/// its tag if the scatter is `tagged`, a byte offset, and values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scatter {
    pub shader: Shader,
    /// The cell is a record. Records lie in the order of the items' indices, round after round.
    pub map: StoreMap,
    /// What a record with tag `k + 1` does. Tag 0 means that the item had no more stores.
    pub channels: Vec<Vec<HostStore>>,
    /// If not, there is one channel, and an empty record has the offset [`NO_STORE`].
    pub tagged: bool,
    /// The most records that an item makes, if the kernel bounds that.
    pub rounds: Option<u32>,
}

pub const NO_STORE: i32 = i32::MIN;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostStore {
    pub memory: u16,
    /// Added to the record's offset.
    pub offset: Expr,
    pub bytes: u8,
    pub value: Operand,
    /// Gives the new word from the old one and the value.
    pub combiner: Option<ScalarOp>,
    /// If there is one, the store takes place only where the old word equals it.
    pub expected: Option<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// This word of the record.
    Field(u8),
    Launch(Expr),
}

named_enum! {
    /// What the runtime tells a shader about one frame: the kinds of [`Input::Target`].
    ///
    /// A *rank* is a level's place when they are ordered by pitch, innermost first.
    pub enum Given {
        /// Pixels in a row.
        Width = "width" => 0,
        /// The first unit of the frame, counted from the first that is wanted: zero or less.
        Start = "start" => 1,
        /// How many units are wanted.
        Wanted = "wanted" => 2,
        /// Where in the output the first wanted unit is, in units.
        Position = "position" => 3,
        /// Added to a unit's number before the divisions.
        Phase = "phase" => 4,
        /// By rank: the divisor.
        Pitch = "pitch" => 5,
        /// By rank: a float that is a little above 1 / pitch, or 0 if the step is the same throughout.
        Reciprocal = "reciprocal" => 6,
        /// By rank: how many steps there are.
        Count = "count" => 7,
        /// By rank: what to add to the quotient to get the step, counted from the lowest address.
        Step = "step" => 8,
        /// By level.
        Rank = "rank" => 9,
        /// By source: where the word that holds its first byte is in its buffer object.
        SourceOffset = "source_offset" => 10,
        /// The size of [`Memory::Records`].
        RecordBytes = "record_bytes" => 11,
    }
}

impl Given {
    pub const fn input(self, index: usize) -> Input {
        Input::Target { kind: self as u16, index: index as u16 }
    }
}

impl Plan {
    /// Every program of the plan, for listings and statistics.
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        let shaders = self.passes.iter().map(|pass| &pass.shader);
        shaders.chain(self.scatter.iter().map(|scatter| &scatter.shader)).map(|shader| &shader.code)
    }
}

wire_struct!(Plan { memories, passes, scatter });
wire_enum!(Memory { 0 => Param(param), 1 => Constant(bytes), 2 => Scratch { bytes }, 3 => Records });
wire_struct!(Shader { code, sources, cost, writes_every_pixel });
wire_struct!(Pass { shader, output, map, fills_cells });
wire_struct!(StoreMap { unit, cell, origin, levels, sorted_at_launch, runs });
wire_struct!(Level { pitch, count, backwards, shifts });
wire_struct!(Scatter { shader, map, channels, tagged, rounds });
wire_struct!(HostStore { memory, offset, bytes, value, combiner, expected });
wire_enum!(Operand { 0 => Field(field), 1 => Launch(expr) });
