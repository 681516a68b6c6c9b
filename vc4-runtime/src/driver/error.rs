//! How a driver fails: with Linux's error numbers, or with an emulator's trap.

use std::fmt;

/// The result of a driver call.
pub type DriverResult<T> = Result<T, DriverError>;

/// Why a driver call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DriverError {
    /// The call was refused.
    Refused {
        /// The number that Linux gives.
        errno: Errno,
        /// The reason, where it is known. Linux itself gives none.
        detail: String,
    },
    /// The emulator stopped a program that could misbehave on the chip.
    Trap(Trap),
}

impl DriverError {
    /// A refusal with its reason.
    pub fn refused(errno: Errno, detail: impl Into<String>) -> Self {
        Self::Refused { errno, detail: detail.into() }
    }

    /// `EINVAL`, with its reason.
    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::refused(Errno::INVAL, detail)
    }

    /// The error number, unless this is a trap.
    pub fn errno(&self) -> Option<Errno> {
        match self {
            Self::Refused { errno, .. } => Some(*errno),
            Self::Trap(_) => None,
        }
    }
}

impl From<Errno> for DriverError {
    fn from(errno: Errno) -> Self {
        Self::refused(errno, "")
    }
}

impl From<Trap> for DriverError {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { errno, detail } if detail.is_empty() => errno.fmt(f),
            Self::Refused { errno, detail } => write!(f, "{errno}: {detail}"),
            Self::Trap(trap) => trap.fmt(f),
        }
    }
}

impl std::error::Error for DriverError {}

/// A rule that an emulated program broke.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trap {
    /// The rule's short name, such as `stale-read`.
    pub rule: &'static str,
    /// What happened.
    pub message: String,
    /// The instruction at fault, counted from the start of its shader or program.
    pub instruction: Option<usize>,
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the emulator stopped on `{}`", self.rule)?;
        if let Some(index) = self.instruction {
            write!(f, " at instruction {index}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for Trap {}

/// An error number of Linux, whatever the host is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

macro_rules! errnos {
    ($($name:ident = $number:literal, $meaning:literal;)*) => {
        impl Errno {
            $(#[doc = $meaning] pub const $name: Self = Self($number);)*
        }

        impl fmt::Display for Errno {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($number => f.write_str(concat!($meaning, " (E", stringify!($name), ")")),)*
                    other => std::io::Error::from_raw_os_error(other).fmt(f),
                }
            }
        }
    };
}

errnos! {
    PERM = 1, "operation not permitted";
    NOENT = 2, "not found";
    IO = 5, "input or output error";
    NOMEM = 12, "out of memory";
    ACCES = 13, "permission denied";
    NODEV = 19, "no such device";
    INVAL = 22, "invalid argument";
    TIME = 62, "timer expired";
    TIMEDOUT = 110, "timed out";
    ALREADY = 114, "already in use";
}
