//! Shows the code between passes: all of it for `VC4_DEBUG=print`, or one stage's for `vc4 opt`.
//!
//! The macro and `Build` have no disassembler, so they stop at the schedule; `listing` gives the rest.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Debug)]
pub enum Watch {
    Nothing,
    /// Prints every stage to standard error.
    Everything,
    /// Keeps the code as it is the first time that a stage has run.
    Stage(&'static str, Arc<OnceLock<String>>),
}

impl Watch {
    pub fn from_environment() -> Self {
        let list = std::env::var("VC4_DEBUG").unwrap_or_default();
        if list.split(',').any(|flag| flag == "print") { Self::Everything } else { Self::Nothing }
    }

    pub fn after(&self, stage: &str, code: &dyn Display) {
        match self {
            Self::Everything => eprintln!("// after {stage}\n{code}"),
            Self::Stage(wanted, kept) if *wanted == stage => {
                _ = kept.get_or_init(|| code.to_string())
            }
            _ => {}
        }
    }
}
