//! The compiler for the VideoCore IV GPU.

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod isa;
