//! The launch plan of the `drm` target.
//!
//! A shader can store only at its own pixel. So a [`DrawnPass`] lays a frame over the words that some
//! of the kernel's stores reach, and each pixel runs the item that stores there. Stores that
//! cannot be turned round like that are a [`Scatter`], which the CPU applies.

pub use super::RecordWord;
use super::cpu::Routine;
use super::wire::{wire_enum, wire_struct};
use super::{Code, Expr, Input, ScalarOp};
use crate::named::named_enum;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub memories: Vec<Backing>,
    /// They run in order, but for jumps. The plan suits a launch only if each pass's map does, and
    /// each assumption holds, every time that they are reached.
    pub steps: Vec<Step>,
}

/// A place in [`Plan::memories`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemoryId(pub u16);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Pass(DrawnPass),
    /// A pass of `points` pixels, each of which stores four words. It needs [`Feature::FourWords`].
    ///
    /// The output is scratch memory of whole tiles, whose old contents are lost. Pixel (x, y) of a
    /// frame is the point `position + 1024 * tile + 64 * (y % 32 / 2) + 4 * (x % 32 / 2) + 2 * (y % 2)
    /// + x % 2`, where `tile` is `y / 32 * (width / 32) + x / 32`: see [`Given::Position`] and
    /// [`Given::Width`]. Word `s` of point `p` is word `16 * (p / 4) + 4 * s + p % 4` of the output.
    ///
    /// The shader writes every pixel that it runs for, which may include the rest of the last tile.
    /// The plan suits a launch only if the shader's cost is at most [`WIDE_BUDGET`].
    Wide {
        shader: Shader,
        output: MemoryId,
        points: Expr,
    },
    Scatter(Scatter),
    /// The CPU runs every item.
    Cpu(Routine),
    /// The launch fails, for it would need the CPU, and the author has ruled that out.
    Denied,
    Assume(Expr),
    /// The plan suits only a device that has the feature, whether or not this step is reached.
    Needs(Feature),
    /// Changes some words of the [state](Given::State), all at once.
    Set(Vec<(u16, Expr)>),
    /// Goes on at another step, if the condition holds.
    Jump {
        condition: Expr,
        to: u32,
    },
    /// Waits for the GPU, and sets a word of the state to whether any of some memory is not zero.
    /// Nothing that decides whether the plan suits a launch depends on it.
    Vote {
        ballots: MemoryId,
        state: u16,
    },
}

named_enum! {
    /// Something that the chip should do, but that no Pi has confirmed. The runtime probes it first.
    pub enum Feature {
        /// A threaded shader has two loads in flight on each TMU. Mesa uses only the first TMU.
        FourLoads = "four_loads",
        /// A pixel's four writes of `tlb_colour_ms` land as [`Step::Wide`] says.
        FourWords = "four_words",
        /// Lanes `4q` to `4q + 3` are a quad, row by row, and a rotation passes values among them.
        QuadRotation = "quad_rotation",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backing {
    Param(u16),
    Constant(Vec<u8>),
    /// Memory for this launch alone.
    Scratch {
        bytes: Expr,
    },
    /// The records that the scatter has drawn so far. Only plans from format 1 have it.
    Records,
    /// See [`Variant::verdicts`](super::Variant::verdicts).
    Verdicts,
    /// See [`Kernel::prints`](super::Kernel::prints).
    Log,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shader {
    pub code: Code,
    /// The memory behind each source that [`Code::loads`] names.
    pub sources: Vec<MemoryId>,
    /// An estimate, on the high side, of the instruction times that one pixel takes.
    pub cost: Expr,
    /// Whether it stops itself at [`Given::Budget`]. That matters where the cost is [`UNBOUNDED`].
    pub metered: bool,
    /// Whether a pixel with nothing to store writes its old word back. A shader that loops does, so
    /// that the count of written quads shows whether Linux cut it short.
    pub writes_every_pixel: bool,
}

/// The cost of a metered shader in a launch that puts no fair bound on its time.
pub const UNBOUNDED: u32 = u32::MAX;
/// What a shader's cost has over its plain estimate, since in a shader everything may wait.
pub const SHADER_MARGIN: u32 = 2;
/// The cost that a tile may have on each QPU: 50 ms, a quarter of Linux's patience.
pub const TILE_BUDGET: u32 = 3_000_000;
/// The points in a tile of a [wide](Step::Wide) pass.
pub const WIDE_TILE_POINTS: u32 = 1024;
/// The highest cost of a wide pass's shader. No QPU shades more than eight batches of its tile.
pub const WIDE_BUDGET: u32 = TILE_BUDGET / 8;
/// The instruction times that a batch may take with a QPU to itself: 144 ms.
pub const LONGEST_BATCH: u32 = 9_000_000;
/// [`Given::Programs`] while every QPU is at work. Fewer than all are counted, as loads seldom all
/// miss the caches. If they do, a tile still takes only half of the time that Linux allows.
pub const BUSY_PROGRAMS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DrawnPass {
    pub shader: Shader,
    pub output: MemoryId,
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
    pub levels: Vec<MapLevel>,
    /// Whether the shader takes levels in any order and direction, as [`Given::Rank`] tells it.
    pub sorted_at_launch: bool,
    /// Whether any item stores. If so, every count is at least 1.
    pub runs: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapLevel {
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
/// If an item has this many stores, a pixel may run only the segment of it that has its own. With
/// fewer, that gains less than a pass costs.
pub const LEAST_SEGMENTED_STORES: u32 = 32;

/// Stores and atomics that a shader describes and the CPU carries out.
///
/// An item's stores are numbered in order. Round `r` holds a record of every item's `r`th:
/// its tag if the scatter is `tagged`, a byte offset, and values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scatter {
    pub shader: Shader,
    /// The cell is a record. Records lie in the order of the items' indices, round after round.
    pub map: StoreMap,
    /// What a record with tag `k + 1` does. Tag 0 means that the item did not make that store.
    pub channels: Vec<Vec<HostStore>>,
    /// If not, there is one channel, and an empty record has the offset [`NO_STORE`].
    pub tagged: bool,
    /// The most records that an item makes, unless the plan is from format 1 and stores in a loop.
    pub rounds: Option<u32>,
}

pub const NO_STORE: i32 = i32::MIN;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostStore<Memory = MemoryId> {
    pub memory: Memory,
    /// Added to the record's offset.
    pub offset: Expr,
    pub bytes: u8,
    pub value: RecordWord,
    /// Gives the new word from the old one and the value.
    pub combiner: Option<ScalarOp>,
    /// If there is one, the store takes place only where the old word equals it.
    pub expected: Option<RecordWord>,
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
        /// Where in the output the first wanted unit is, in units. In a wide pass, the frame's first point.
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
        /// The size of [`Backing::Records`].
        RecordBytes = "record_bytes" => 11,
        /// By number: a word that the control flow between stages carries. It starts as zero.
        State = "state" => 12,
        /// The instruction times that a batch of a [metered](Shader::metered) shader may take.
        Budget = "budget" => 13,
        /// How many batches it must take to be using the memory at once.
        Programs = "programs" => 14,
        /// What a batch that runs out of time stores, in each of its words that has a wanted unit.
        Sentinel = "sentinel" => 15,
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
        self.steps.iter().filter_map(|step| Some(&step.shader()?.code))
    }

    /// Whether the CPU applies some of its stores.
    pub fn scatters(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Scatter(_)))
    }

    /// Whether the CPU applies some of its stores, or runs its items.
    pub fn uses_cpu(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Scatter(_) | Step::Cpu(_)))
    }
}

impl Step {
    /// The memories that it may store to.
    pub fn outputs(&self) -> Vec<MemoryId> {
        match self {
            Self::Pass(DrawnPass { output, .. }) | Self::Wide { output, .. } => vec![*output],
            Self::Scatter(scatter) => {
                scatter.channels.iter().flatten().map(|store| store.memory).collect()
            }
            Self::Cpu(routine) => routine.outputs().map(|(_, memory)| memory).collect(),
            _ => Vec::new(),
        }
    }

    pub fn shader(&self) -> Option<&Shader> {
        match self {
            Self::Pass(DrawnPass { shader, .. })
            | Self::Wide { shader, .. }
            | Self::Scatter(Scatter { shader, .. }) => Some(shader),
            _ => None,
        }
    }

    /// The feature without which a device cannot run it.
    pub fn needs(&self) -> Option<Feature> {
        match self {
            Self::Needs(feature) => Some(*feature),
            Self::Wide { .. } => Some(Feature::FourWords),
            _ => None,
        }
    }
}

wire_struct!(Plan { memories, steps });
wire_struct!(MemoryId { 0 });
wire_enum!(Step {
    0 => Pass(pass),
    1 => Scatter(scatter),
    2 => Cpu(routine),
    3 => Assume(condition),
    4 => Set(states),
    5 => Jump { condition, to },
    6 => Vote { ballots, state },
    7 => Denied,
    8 => Needs(feature),
    9 => Wide { shader, output, points },
});
wire_enum!(Feature { 0 => FourLoads, 1 => FourWords, 2 => QuadRotation });
wire_enum!(Backing { 0 => Param(param), 1 => Constant(bytes), 2 => Scratch { bytes }, 3 => Records, 4 => Verdicts, 5 => Log });
wire_struct!(Shader { code, sources, cost, metered, writes_every_pixel });
wire_struct!(DrawnPass { shader, output, map, fills_cells });
wire_struct!(StoreMap { unit, cell, origin, levels, sorted_at_launch, runs });
wire_struct!(MapLevel { pitch, count, backwards, shifts });
wire_struct!(Scatter { shader, map, channels, tagged, rounds });
wire_struct!(HostStore { memory, offset, bytes, value, combiner, expected });
