//! A kernel as a routine for the CPU: the last resort of the `drm` target.
//!
//! It is code for a register machine that runs one item at a time. Its arithmetic is that of
//! [`ScalarOp::evaluate`], so floats round as they do on the GPU.

use super::drm::MemoryId;
use super::wire::{wire_enum, wire_struct};
use super::{Expr, Scalar, ScalarOp};

/// One of an item's words.
pub type CpuRegister = u32;

/// The first registers start as the item's global, local and group id, each along x, y and z.
pub const ID_REGISTERS: CpuRegister = 9;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routine {
    pub registers: u32,
    /// What other registers hold at the start. No instruction changes them.
    pub inputs: Vec<(CpuRegister, Expr)>,
    /// Instructions name memory by its place here.
    pub spaces: Vec<CpuSpace>,
    /// An item ends when it runs past the last.
    pub operations: Vec<Operation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuSpace {
    Global(MemoryId),
    Local { bytes: Expr },
    Private { bytes: Expr },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `operands` is the type of the last operand, and `ty` that of the result.
    Compute {
        to: CpuRegister,
        op: ScalarOp,
        operands: Scalar,
        ty: Scalar,
        args: [CpuRegister; 3],
    },
    Copy {
        to: CpuRegister,
        from: CpuRegister,
    },
    /// Outside its space it gives the nearest element, or zero if there is none.
    Load {
        to: CpuRegister,
        at: Element,
        signed: bool,
    },
    /// A store or an atomic, which does nothing outside its space. `to` gets the old value.
    Update {
        to: CpuRegister,
        at: Element,
        value: CpuRegister,
        /// Gives the new word from the old one and the value.
        combiner: Option<ScalarOp>,
        /// If there is one, the update takes place only where the old word equals it.
        expected: Option<CpuRegister>,
    },
    /// Lets the group's other items catch up.
    Barrier,
    /// Goes on at operation `to` if the condition is `when`.
    Jump {
        condition: CpuRegister,
        when: bool,
        to: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub space: u16,
    pub offset: CpuRegister,
    pub bytes: u8,
}

impl Routine {
    /// The global spaces that it may store to, each with its memory.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, MemoryId)> {
        self.spaces.iter().enumerate().filter_map(|(number, space)| {
            let CpuSpace::Global(memory) = *space else { return None };
            let writes = |operation: &_| matches!(operation, Operation::Update { at, .. } if usize::from(at.space) == number);
            self.operations.iter().any(writes).then_some((number, memory))
        })
    }
}

wire_struct!(Routine { registers, inputs, spaces, operations });
wire_enum!(CpuSpace { 0 => Global(memory), 1 => Local { bytes }, 2 => Private { bytes } });
wire_enum!(Operation {
    0 => Compute { to, op, operands, ty, args },
    1 => Copy { to, from },
    2 => Load { to, at, signed },
    3 => Update { to, at, value, combiner, expected },
    4 => Barrier,
    5 => Jump { condition, when, to },
});
wire_struct!(Element { space, offset, bytes });
