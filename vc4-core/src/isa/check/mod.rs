//! Holds encoded words against the hardware's rules and, for shaders, Linux's.
//!
//! It runs on everything that the compiler emits, so that a compiler bug is an error and not a frozen Pi.
//! [`alone`] and [`between`] judge instructions in isolation, `paths` follows the control flow, and
//! [`linux_shader`] repeats the driver's scan. What depends on run-time values is judged only where
//! constants decide it, and is otherwise left to the emulator.

mod linux;
mod local;
#[cfg(feature = "compiler")]
mod paths;
mod rule;
#[cfg(feature = "compiler")]
mod state;
#[cfg(feature = "compiler")]
mod vpm;

use std::fmt;

pub use linux::{ShaderLayout, ShaderLoad, linux_shader};
pub use local::{LONGEST_HAZARD, alone, between};
pub use rule::{Rule, Strictness};

use super::{Instruction, decode};

/// Checks a program that starts at its first word. For a shader that includes Linux's rules.
///
/// # Errors
///
/// The earliest violation found.
#[cfg(feature = "compiler")]
pub fn check(words: &[u64], kind: ProgramKind, strictness: Strictness) -> Result<(), Violation> {
    let code = decode_all(words)?;
    if kind != ProgramKind::User {
        let layout = linux::layout(&code)?;
        if kind.is_threaded() && !layout.threaded {
            return Err(Violation::new(Rule::LinuxThreads, 0)
                .because("it is declared threaded, but never switches"));
        }
        // The reverse is `Rule::Unavailable`, which `paths` finds on the switch itself.
    }
    paths::check(&code, kind, strictness)
}

/// How a program is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    /// A user program, started through the firmware.
    User,
    /// A fragment shader, submitted to Linux.
    Fragment {
        /// Two threads share the QPU.
        threaded: bool,
    },
    /// A vertex or coordinate shader, submitted to Linux.
    Vertex,
}

#[cfg(feature = "compiler")]
impl ProgramKind {
    fn is_threaded(self) -> bool {
        matches!(self, Self::Fragment { threaded: true })
    }
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// The index of the instruction at which it shows.
    pub instruction: usize,
    /// What the rule's statement does not already say. May be empty.
    pub detail: String,
}

impl Violation {
    fn new(rule: Rule, instruction: usize) -> Self {
        Self { rule, instruction, detail: String::new() }
    }

    fn because(self, detail: impl fmt::Display) -> Self {
        Self { detail: detail.to_string(), ..self }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "instruction {} breaks {}", self.instruction, self.rule)?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, " ({})", self.detail) }
    }
}

impl std::error::Error for Violation {}

/// A word that does not decode has no behaviour to check, so it is refused at either level.
fn decode_all(words: &[u64]) -> Result<Vec<Instruction>, Violation> {
    let decode_at = |(index, &word)| {
        decode(word).map_err(|why| Violation::new(Rule::Undefined, index).because(why))
    };
    words.iter().enumerate().map(decode_at).collect()
}
