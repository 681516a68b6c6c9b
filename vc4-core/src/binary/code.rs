//! One QPU program, and what it must be fed.

use super::Expr;
use super::wire::{wire_enum, wire_struct};
use crate::isa::{Access, Instruction, START_UP_SLOTS, decode};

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

impl Code {
    /// Puts as many `nop`s in front as keep the first TMU write out of the start-up slots.
    /// Every branch is relative, so none changes.
    pub(crate) fn delay_first_tmu_write(&mut self) {
        let writes_tmu = |&word: &u64| {
            decode(word).is_ok_and(|it| it.effects().access.intersects(Access::TMU_WRITE))
        };
        if let Some(first) = self.words.iter().take(START_UP_SLOTS).position(writes_tmu) {
            let nops = START_UP_SLOTS - first;
            self.words.splice(..0, vec![Instruction::NOP.encode(); nops]);
            self.spans.splice(..0, vec![self.spans.first().copied().unwrap_or_default(); nops]);
        }
    }
}

wire_struct!(Code { words, uniforms, loads, spans });
wire_enum!(Uniform { 0 => Value(expr), 1 => StreamAddress });
