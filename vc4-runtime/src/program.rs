//! Compiled kernels, loaded from their binary form.

use std::fmt;
use std::sync::{Arc, OnceLock};

use vc4_core::binary;

use crate::kernel::native::Native;
use crate::{Arg, Device, Error, ErrorKind, Job, Range, Result, launch};

/// Kernels that were compiled ahead of time by `vc4 build`, and are launched by name.
///
/// Kernels that are compiled with the application have typed launchers, and need none of this.
pub struct Program(Arc<binary::Program>);

impl Program {
    /// Loads the output of `vc4 build`.
    ///
    /// # Errors
    ///
    /// If the bytes are not such a binary, are damaged, or come from a newer release.
    ///
    /// # Safety
    ///
    /// The bytes must come from this project's compiler. Accidental damage is noticed, but crafted
    /// code for the firmware target can write anywhere in physical memory.
    #[allow(unsafe_code)]
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        binary::Program::from_bytes(bytes)
            .map(|program| Self(program.into()))
            .map_err(|error| Error::new(ErrorKind::InvalidProgram, error.to_string()))
    }

    /// Queues the kernel called `name` over `range`.
    ///
    /// # Errors
    ///
    /// If there is no such kernel, the range or the arguments do not suit it, or the device's
    /// target cannot run it.
    pub fn launch(
        &self,
        device: &Device,
        name: &str,
        range: impl Into<Range>,
        args: &[Arg<'_>],
    ) -> Result<Job> {
        launch::run(device, self.find(name)?, None, range.into(), args)
    }

    #[doc(hidden)]
    pub fn binary(&self) -> &binary::Program {
        &self.0
    }

    #[doc(hidden)]
    pub fn kernel(&self, name: &str) -> Result<&binary::Kernel> {
        Ok(&self.0.kernels[self.find(name)?.1])
    }

    fn find(&self, name: &str) -> Result<(&Arc<binary::Program>, usize)> {
        let number = self.0.kernels.iter().position(|kernel| kernel.signature.name == name);
        number.map(|number| (&self.0, number)).ok_or_else(|| {
            Error::invalid(format!("there is no kernel `{name}`; there are {:?}", self.names()))
        })
    }

    fn names(&self) -> Vec<&str> {
        self.0.kernels.iter().map(|kernel| kernel.signature.name.as_str()).collect()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.names()).finish()
    }
}

/// The `&'static LazyProgram` of a generated launcher, from the compiler's output.
///
/// What `vc4_core::Build` writes counts as the application's own source, where `unsafe` may be
/// forbidden, so the promise is made here. Taking only a literal keeps out all data read at run time.
#[doc(hidden)]
#[macro_export]
macro_rules! __unsafe_compiled_program {
    ($bytes:literal $(, $constants:expr, $native:expr)?) => {{
        // SAFETY: only the compiler writes calls of this macro.
        static PROGRAM: $crate::__private::LazyProgram =
            unsafe { $crate::__private::LazyProgram::embedded($bytes) } $(.of_function(&$constants, $native))?;
        &PROGRAM
    }};
}

/// A program that a generated launcher embeds, decoded on first use.
pub struct LazyProgram {
    bytes: &'static [u8],
    /// The last arguments of every launch: constants whose values the compiler could not see.
    constants: &'static [u64],
    /// The function that its one kernel is, if that is written in Rust.
    native: Option<Native>,
    program: OnceLock<Result<Program>>,
}

impl LazyProgram {
    /// # Safety
    ///
    /// As for [`Program::from_bytes`].
    #[allow(unsafe_code)]
    pub const unsafe fn embedded(bytes: &'static [u8]) -> Self {
        Self { bytes, constants: &[], native: None, program: OnceLock::new() }
    }

    /// The same program, which takes these constants, and is this function to the CPU device.
    #[must_use]
    pub const fn of_function(mut self, constants: &'static [u64], native: Native) -> Self {
        (self.constants, self.native) = (constants, Some(native));
        self
    }

    /// The decoded program.
    pub fn get(&self) -> Result<&Program> {
        self.program.get_or_init(|| Program::decode(self.bytes)).as_ref().map_err(Error::clone)
    }

    /// As [`Program::launch`].
    pub fn launch(
        &self,
        device: &Device,
        name: &str,
        range: Range,
        args: &[Arg<'_>],
    ) -> Result<Job> {
        let own = args.iter().map(Arg::reborrow);
        let args: Vec<_> = own.chain(self.constants.iter().map(Arg::value)).collect();
        launch::run(device, self.get()?.find(name)?, self.native, range, &args)
    }
}
