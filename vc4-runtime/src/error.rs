//! The one error type of the runtime.

use std::fmt;

use crate::driver::{DriverError, Errno, Trap};
use crate::gpu::usage::Spoilage;

/// The result of anything that uses the GPU.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words that name the cause and, where there is one, the cure.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    trap: Option<Box<Trap>>,
    spoilage: Option<Spoilage>,
}

/// The sort of an [`Error`], for programs that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// This machine has no VideoCore IV.
    NoGpu,
    /// There is a VideoCore IV, but the system's set-up or permissions keep it from us.
    Unavailable,
    /// A range, a size, an index, an argument or an environment variable is wrong.
    InvalidArgument,
    /// A compiled program is damaged, or comes from a newer version of the compiler.
    InvalidProgram,
    /// The request is valid, but this device's target cannot do it, or it needs the CPU where that
    /// is denied.
    Unsupported,
    /// The GPU's memory is used up.
    OutOfMemory,
    /// A kernel failed one of its own checks, or ran past its limit.
    KernelFailed,
    /// The GPU has not finished yet. Waiting can be tried again.
    Timeout,
    /// A `firmware` launch never finished, so this process can make no more use of the GPU.
    Lost,
    /// Linux reset the GPU while a launch was queued, so the results are incomplete.
    Reset,
    /// Linux or the firmware refused a request.
    Driver,
    /// The emulator stopped code that could misbehave on the chip.
    Trap,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), trap: None, spoilage: None }
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The rule and the instruction, if the emulator stopped the kernel.
    pub(crate) fn trap(&self) -> Option<&Trap> {
        self.trap.as_deref()
    }

    /// An error of kind [`ErrorKind::InvalidArgument`], for a library that checks its own arguments.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// Why, if the error is that some bytes are spoilt.
    pub(crate) fn spoilage(&self) -> Option<Spoilage> {
        self.spoilage.clone()
    }

    pub(crate) fn spoilt(why: Spoilage) -> Self {
        let error = match &why {
            Spoilage::Failed(message) => Self::new(ErrorKind::KernelFailed, &**message),
            Spoilage::Reset => Self::new(
                ErrorKind::Reset,
                "Linux reset the GPU, so the results of the launches that were queued, and all that was \
                 computed from them, are incomplete; a work-item that runs too long causes this",
            ),
            Spoilage::Stopped => Self::new(
                ErrorKind::KernelFailed,
                "an earlier launch was stopped, so its results, and all that was computed from them, \
                 are incomplete",
            ),
        };
        Self { spoilage: Some(why), ..error }
    }

    /// The failure of a driver call that was meant to `action`.
    pub(crate) fn driver(action: &str, error: DriverError) -> Self {
        let message = format!("cannot {action}: {error}");
        match error {
            DriverError::Trap(trap) => Self {
                kind: ErrorKind::Trap,
                message: trap.to_string(),
                trap: Some(Box::new(trap)),
                spoilage: None,
            },
            DriverError::Refused { errno: Errno::NOMEM, .. } => Self::new(
                ErrorKind::OutOfMemory,
                format!("{message}; drop some buffers, or enlarge the GPU's CMA pool"),
            ),
            DriverError::Refused { errno: Errno::TIME | Errno::TIMEDOUT, .. } => {
                Self::new(ErrorKind::Timeout, message)
            }
            DriverError::Refused { errno: Errno::NODEV, .. } => {
                Self::new(ErrorKind::Unavailable, message)
            }
            DriverError::Refused { .. } => Self::new(ErrorKind::Driver, message),
        }
    }

    /// Puts `context` and a colon before the message.
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Readable, because this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{:?}]", self.message, self.kind)
    }
}

impl std::error::Error for Error {}
