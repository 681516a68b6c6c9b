//! The standard's error codes, and the words that go with those that a code cannot explain.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opencl_sys::*;
use vc4_runtime::ErrorKind;

pub type Result<T, E = cl_int> = std::result::Result<T, E>;

pub fn ensure(holds: bool, otherwise: cl_int) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// The code for a failure of the GPU or of a launch.
pub fn code_of(error: &vc4_runtime::Error) -> cl_int {
    match error.kind() {
        ErrorKind::OutOfMemory => CL_MEM_OBJECT_ALLOCATION_FAILURE,
        _ => CL_OUT_OF_RESOURCES,
    }
}

/// Turns a panic into an error. The panic's own message has gone to standard error.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(CL_OUT_OF_RESOURCES))
}

pub fn print(message: &str) {
    // A client may have closed its standard error.
    let _ = writeln!(std::io::stderr(), "vc4-opencl: {}", message.trim_end());
}
