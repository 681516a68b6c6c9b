//! Tests of the emulator through its three fronts, with programs written in assembly.

mod drm;

use vc4_core::isa::assemble;

use crate::driver::{DriverError, DriverResult, Trap};

/// Assembles lines that may also be separated by `|`.
fn words(source: &str) -> Vec<u64> {
    assemble(&source.replace('|', "\n")).unwrap_or_else(|error| panic!("{error} in\n{source}"))
}

#[track_caller]
fn trap<T>(result: DriverResult<T>) -> Trap {
    match result {
        Err(DriverError::Trap(trap)) => trap,
        Err(refusal) => panic!("refused, not trapped: {refusal}"),
        Ok(_) => panic!("nothing trapped"),
    }
}
