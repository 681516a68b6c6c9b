//! Tests of the layers below the launch plans. Their code is written by hand, so that they do not
//! depend on the compiler.

mod buffers;
mod frames;
mod programs;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod system_calls;
mod transfers;

use crate::{Error, ErrorKind, Result, Target};

const TARGETS: [Target; 2] = [Target::Drm, Target::Firmware];

/// Asserts that `result` is an error of this kind, whose message holds `text`.
#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error: Error = result.err().expect("an error");
    assert!(error.kind() == kind && error.to_string().contains(text), "got: {error:?}");
}
