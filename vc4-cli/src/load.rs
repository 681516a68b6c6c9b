//! Hands a compiled program to the runtime.

use vc4_runtime::{Program, Result};

#[allow(unsafe_code)]
pub fn load(binary: &[u8]) -> Result<Program> {
    // SAFETY: either the command has just compiled it, or the user has named it as code to run.
    unsafe { Program::from_bytes(binary) }
}
