//! The middle end, checked against the interpreter.

#![cfg(feature = "compiler")]

mod generator;
mod limits;
mod random;
