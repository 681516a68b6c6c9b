//! The `drm` target: kernels as fragment shaders that Linux's vc4 driver accepts.
//!
//! A shader loads anywhere but stores only at its own pixel. So "item `i` stores to `f(i)`" is
//! turned round into "the pixel at `p` runs the item that stores there". `compile::drm` runs
//! these in about this order, and each rewrite where it applies.
//!
//! | Step | Does |
//! |---|---|
//! | `rewrite` | Saves stages, and makes more stores invertible or cheaper |
//! | `scratch` | Moves local memory and large private arrays to memory that a shader can read |
//! | `sequence` | Makes a function of each stage, and leaves the control flow between them to the CPU |
//! | `draft` | Finds a stage's draws, by the next five rows |
//! | `hazards`, `forward` | Hand an item's stores to its own loads as values |
//! | `clusters`, `reroll` | Group the stores that one pass can make |
//! | `inversion` | Finds a pass's box of items, and where each stores |
//! | `gather`, `pixels`, `slice`, `packing` | Build a pass's shader |
//! | `wide` | Moves a long pass's work to one whose pixels have four words |
//! | `verdicts`, `shares` | Make a search for the first item that fails a check |
//! | `records` | Builds the shader for the stores that the CPU must apply |
//! | `order`, `copy`, `memories` | Order the draws, and copy the inputs that they overwrite |
//! | `suspects` | Notes which store to blame for each assumption |
//! | `cpu` | Flattens the kernel for the CPU, as a last resort |
//! | `loads` | Turns a shader's loads into fetches |
//! | `watchdog` | Bounds a shader's time, or has it stop itself |

mod clusters;
mod copy;
pub mod cpu;
mod draft;
mod forward;
mod gather;
mod hazards;
mod inversion;
mod loads;
mod memories;
mod order;
mod packing;
mod pixels;
mod records;
mod reroll;
mod rewrite;
mod scratch;
mod sequence;
mod shares;
mod slice;
mod suspects;
mod verdicts;
mod watchdog;
mod wide;

pub use self::draft::draft;
pub use self::loads::{LoadAssumptions, lower_loads};
pub use self::memories::Memories;
pub use self::order::{Sink, Wired, wire};
pub use self::rewrite::{fold_atomics, nest_repeated_guards};
pub use self::scratch::lower_to_scratch;
pub use self::sequence::{Command, sequence};
pub use self::suspects::{Suspect, suspects};
pub use self::verdicts::report_in_turn;
pub use self::watchdog::{ShaderTime, meter_shader, time_shader};
use crate::diagnostic::{Diagnostic, Span};

/// How much a variant assumes of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assumes {
    /// What `Usual` does, that the device has the features which no Pi has confirmed, that rows of
    /// bytes are whole words, and that stores which lie far apart can share a pass.
    Most,
    /// That it is the usual one: aligned, in range, with pitches in the usual order.
    Usual,
    /// Only that pitches nest, so that no two items store to one place.
    Nesting,
    /// Nothing: the CPU applies whatever a launch could make collide.
    Nothing,
}

impl Assumes {
    pub fn is_usual(self) -> bool {
        matches!(self, Self::Most | Self::Usual)
    }
}

/// Says why shaders cannot do something, at the place in the source that does it.
pub fn obstacle(what: &str, span: Span, label: impl Into<String>, cure: &str) -> Diagnostic {
    Diagnostic::warning(what).label(span, label).help(cure)
}
