//! The middle end, checked against the interpreter.

#![cfg(feature = "compiler")]

#[path = "../common/mod.rs"]
mod common;
mod generator;
mod limits;
mod random;
