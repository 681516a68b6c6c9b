//! The instruction set: encoding, arithmetic, rules and text form.

mod arithmetic;
#[path = "../common/mod.rs"]
mod common;
mod rules;
mod text;
