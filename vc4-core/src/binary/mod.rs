//! Compiled kernels as they are stored: code for each target, the signature, and the launch plans.
//!
//! The compiler writes these types and the runtime follows them. `docs/binary.md` has the format.

mod code;
pub mod cpu;
pub mod cursor;
pub mod drm;
pub mod firmware;
mod format1;
pub mod lattice;
#[cfg(feature = "assembly")]
mod listing;
pub mod wire;

use std::fmt;

pub use code::{Code, Uniform};
use wire::{Malformed, Wire, wire_enum, wire_struct};

pub use crate::interface::*;

const MAGIC: [u8; 4] = *b"VC4K";
/// The format that this release writes.
pub const VERSION: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub signature: Signature,
    pub checks: Vec<Check>,
    /// If there are any, a launch has a log of [`LOG_BYTES`], whose records name them.
    pub prints: Vec<Print>,
    /// The `Element` parameters of which every item overwrites its whole element, without reading it.
    pub overwrites: Vec<u16>,
    /// Places in the source, sorted by the key that [`Code::spans`] and the like hold.
    pub locations: Vec<(u32, Location)>,
    pub drm: Support<drm::Plan>,
    pub firmware: Support<firmware::Plan>,
    /// The last resort of `drm` by itself, for the CPU device. A Rust kernel needs none.
    pub cpu: Support<drm::Plan>,
}

/// What a binary holds of a kernel for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Support<Plan> {
    NotBuilt,
    /// The kernel is valid, but this target cannot run it. Only binaries of format 1 say so.
    Refused {
        reason: String,
        span: u32,
    },
    /// A launch takes the first variant whose condition holds and whose plan suits it.
    Built {
        expressions: ExprTable,
        requirements: Vec<Requirement>,
        variants: Vec<Variant<Plan>>,
    },
}

/// The kernel, compiled under assumptions about the launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant<Plan> {
    pub condition: Expr,
    pub plan: Plan,
    /// How it reports a failed check, if it can fail one.
    pub verdicts: Option<Verdicts>,
    /// How it was compiled: first as a whole, and then each of its programs if it has several.
    pub choices: Vec<Choice>,
}

/// Which of the compiler's strategies won, and why. These are words for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub subject: String,
    pub strategy: String,
    pub reason: String,
    pub remarks: Vec<Remark>,
}

/// Something in the source that costs time, for a profile to point at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Keys of [`Kernel::locations`].
    pub spans: Vec<u32>,
    pub cause: String,
    /// What to change, if the compiler knows a better way.
    pub cure: Option<String>,
}

/// Why bytes are not a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadError {
    NotABinary,
    Newer { version: u32 },
    Damaged,
}

impl Program {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        self.kernels.write(&mut body);
        [&MAGIC[..], &VERSION.to_le_bytes(), &checksum(&body).to_le_bytes(), &body].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, LoadError> {
        let input = &mut bytes.strip_prefix(&MAGIC).ok_or(LoadError::NotABinary)?;
        let version = u32::read(input)?;
        if version > VERSION {
            return Err(LoadError::Newer { version });
        }
        if u64::read(input)? != checksum(input) {
            return Err(LoadError::Damaged);
        }
        let kernels = match version {
            1 => format1::upgrade(input)?,
            VERSION => Vec::read(input)?,
            _ => return Err(LoadError::Damaged),
        };
        if input.is_empty() { Ok(Self { kernels }) } else { Err(LoadError::Damaged) }
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.signature.name == name)
    }
}

impl Kernel {
    pub fn location(&self, span: u32) -> Option<&Location> {
        let index = self.locations.binary_search_by_key(&span, |(key, _)| *key).ok()?;
        Some(&self.locations[index].1)
    }

    /// Makes an error of every launch on `drm` that would need the CPU.
    pub fn deny_cpu(&mut self) {
        let Support::Built { variants, .. } = &mut self.drm else { return };
        for variant in variants.iter_mut().filter(|it| it.plan.uses_cpu() && !it.foresees_failure())
        {
            variant.plan = drm::Plan { memories: Vec::new(), steps: vec![drm::Step::Denied] };
            variant.choices.clear();
        }
    }

    /// Every program of every variant for a target.
    pub fn codes(&self, target: Target) -> Vec<&Code> {
        match target {
            Target::Drm => self.drm.plans().flat_map(drm::Plan::codes).collect(),
            Target::Firmware => self.firmware.plans().flat_map(firmware::Plan::codes).collect(),
        }
    }
}

impl<Plan> Variant<Plan> {
    /// Whether it serves only the launches that are sure to fail a check.
    pub fn foresees_failure(&self) -> bool {
        self.verdicts.as_ref().is_some_and(|it| it.reporting == Reporting::Foreseen)
    }
}

impl<Plan> Support<Plan> {
    pub fn variants(&self) -> &[Variant<Plan>] {
        if let Self::Built { variants, .. } = self { variants } else { &[] }
    }

    /// Those of each variant.
    pub fn choices_mut(&mut self) -> impl Iterator<Item = &mut Vec<Choice>> {
        let variants =
            if let Self::Built { variants, .. } = self { &mut variants[..] } else { &mut [] };
        variants.iter_mut().map(|variant| &mut variant.choices)
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.variants().iter().map(|variant| &variant.plan)
    }
}

/// 64-bit FNV-1a.
fn checksum(bytes: &[u8]) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    bytes.iter().fold(OFFSET_BASIS, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(PRIME))
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}, because {}", self.subject, self.strategy, self.reason)
    }
}

impl From<Malformed> for LoadError {
    fn from(_: Malformed) -> Self {
        Self::Damaged
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotABinary => write!(f, "this is not a kernel binary from `vc4 build`"),
            Self::Newer { version } => write!(
                f,
                "this kernel binary is newer than this release: it has format {version}, and formats up to {VERSION} can be read"
            ),
            Self::Damaged => write!(f, "this kernel binary is damaged; build it again"),
        }
    }
}

impl std::error::Error for LoadError {}

wire_struct!(Kernel { signature, checks, prints, overwrites, locations, drm, firmware, cpu });
wire_struct!(Location { file, line, column });
wire_struct!(Variant<Plan> { condition, plan, verdicts, choices });
wire_struct!(Choice { subject, strategy, reason, remarks });
wire_struct!(Remark { spans, cause, cure });
wire_enum!(Support<Plan> {
    0 => NotBuilt,
    1 => Refused { reason, span },
    2 => Built { expressions, requirements, variants },
});
