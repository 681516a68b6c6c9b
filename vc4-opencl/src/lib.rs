//! An OpenCL 1.2 driver for the VideoCore IV, which the standard ICD loader loads.
//!
//! `api` is the C boundary: it turns handles and pointers into Rust values, and catches panics. Each
//! other module is one kind of OpenCL object or one job, in safe Rust over `vc4_core::Compiler` and
//! `vc4_runtime`. `docs/driver.md` is the manual.

#![cfg(target_os = "linux")]
#![deny(unsafe_code)]
#![deny(missing_docs)]

mod api;
mod block;
mod cache;
mod context;
mod device;
mod error;
mod event;
mod executable;
mod info;
mod kernel;
mod launch;
mod memory;
mod object;
mod package;
mod program;
mod queue;
mod transfer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api::exports::clIcdGetPlatformIDsKHR;

/// Locks a mutex even after a panic, which the call that met it has already reported.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
