//! One QPU program, and what it must be fed.

use super::expression::Expr;
use super::wire::{wire_enum, wire_struct};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub words: Vec<u64>,
    /// The uniform stream, in program order.
    pub uniforms: Vec<Uniform>,
    /// For a fragment shader, the source that each load instruction reads, in program order.
    /// The plan says which memory a source is.
    pub loads: Vec<u16>,

    /// For each instruction, the key of its entry in [`Kernel::locations`](super::Kernel::locations).
    pub spans: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniform {
    Value(Expr),
    /// The bus address of the stream's first word. For a shader, Linux fills it in.
    StreamAddress,
}

wire_struct!(Code { words, uniforms, loads, spans });
wire_enum!(Uniform { 0 => Value(expr), 1 => StreamAddress });
