//! Why the emulator stops: a rule of the instruction set, or a danger that only running shows.

use vc4_core::isa::check::Rule;

use crate::driver::Trap;

pub(super) type Fallible<T = ()> = Result<T, Fault>;

/// A [`Trap`] that does not yet say where it happened. Boxed, to keep results in a register.
#[derive(Clone, Debug)]
pub(super) struct Fault(Box<Trap>);

impl Fault {
    #[cold]
    pub fn new(kind: TrapKind, message: impl Into<String>) -> Self {
        Self(Box::new(Trap { rule: kind.name(), message: message.into(), instruction: None }))
    }

    #[cold]
    pub fn rule(rule: Rule, message: impl Into<String>) -> Self {
        Self(Box::new(Trap { rule: rule.name(), message: message.into(), instruction: None }))
    }

    /// For a rule whose statement says all there is to say.
    #[cold]
    pub fn broken(rule: Rule) -> Self {
        Self::rule(rule, format!("the rule is that {}", rule.statement()))
    }

    /// Says which instruction was at fault, and describes it.
    pub fn at(mut self, instruction: Option<usize>, place: &str) -> Self {
        self.0.instruction = instruction;
        self.0.message = format!("{} ({place})", self.0.message);
        self
    }
}

impl From<Fault> for Trap {
    fn from(fault: Fault) -> Self {
        *fault.0
    }
}

impl From<Fault> for crate::driver::DriverError {
    fn from(fault: Fault) -> Self {
        Self::Trap(fault.into())
    }
}

/// What the emulator traps beyond the rules that [`Rule`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TrapKind {
    UndefinedValue,
    StaleRead,
    OutsideBuffer,
    VpmRace,
    SharedStride,
    Deadlock,
    MutexNotHeld,
    NeverEnds,
    Completion,
    TileBuffer,
    VertexData,
    UnsafeJob,
    Unsupported,
}

impl TrapKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::UndefinedValue => "undefined-value",
            Self::StaleRead => "stale-read",
            Self::OutsideBuffer => "outside-buffer",
            Self::VpmRace => "vpm-race",
            Self::SharedStride => "shared-stride",
            Self::Deadlock => "deadlock",
            Self::MutexNotHeld => "mutex-not-held",
            Self::NeverEnds => "never-ends",
            Self::Completion => "completion",
            Self::TileBuffer => "tile-buffer",
            Self::VertexData => "vertex-data",
            Self::UnsafeJob => "unsafe-job",
            Self::Unsupported => "unsupported",
        }
    }
}

/// Where bits that cannot be trusted came from. Of two origins, the greater is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PoisonOrigin {
    /// A lane or byte of a register that no write reached.
    Register,
    /// A word of the VPM that nothing wrote.
    Vpm,
    /// A result that the chip does not define, such as the carry of a multiplication.
    Unspecified,
    /// A load of memory that may have been old or new.
    Stale { address: u32 },
}

impl PoisonOrigin {
    /// The fault for such bits reaching `sink`.
    #[cold]
    pub fn reaches(self, sink: &str) -> Fault {
        let what = match self {
            Self::Register => "a lane of a register or flag that was never written",
            Self::Vpm => "a word of the VPM that was never written",
            Self::Unspecified => "a value that the chip does not define",
            Self::Stale { address } => {
                let message = format!(
                    "{sink} depends on a load from {address:#010x}, which a store of this launch \
                     may or may not have reached"
                );
                return Fault::new(TrapKind::StaleRead, message);
            }
        };
        Fault::new(TrapKind::UndefinedValue, format!("{sink} depends on {what}"))
    }
}
