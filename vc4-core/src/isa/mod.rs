//! The QPU's instruction set: types, encoding, semantics, rules and text form.
//!
//! The types stay close to the encoding (Broadcom's *VideoCore IV 3D Architecture Reference Guide*,
//! section 3), so [`decode`] then [`Instruction::encode`] gives back every word that uses no reserved
//! code. Nothing here knows of the IR or has a dependency: the runtime uses it too.

mod address;
pub mod alu;
pub mod check;
mod effects;
mod encoding;
mod fields;
mod instruction;
pub mod names;
mod opcode;
#[cfg(feature = "assembly")]
mod text;

pub use address::{ReadAddress, Space, WriteAddress};
pub use effects::{Access, Effects, Registers};
pub use encoding::{Reserved, decode};
pub use fields::{
    BranchCondition, Condition, Flag, LoadMode, Mux, Pack, Rotation, Signal, SmallImmediate, Unpack,
};
pub use instruction::{Alu, Branch, Instruction, LoadImmediate, Output, Semaphore, Unit, Write};
pub use opcode::{AddOp, MulOp, OpInfo, SfuOp};
#[cfg(feature = "assembly")]
pub use text::{AssemblyError, assemble, disassemble, disassemble_lines};

/// The GPU's processors.
pub const QPUS: u32 = 12;
/// Lanes in a QPU's vector.
pub const LANES: usize = 16;
/// The samples of a pixel, in a multisampled frame.
pub const SAMPLES: usize = 4;
/// Bytes in an instruction.
pub const INSTRUCTION_BYTES: u32 = 8;
/// Instructions that run after a branch, taken or not.
pub const BRANCH_DELAY_SLOTS: usize = 3;
/// Instructions that run after a thread end or a thread switch.
pub const THREAD_DELAY_SLOTS: usize = 2;
/// Instructions at a program's start that may use neither a TMU (Broadcom's erratum HW-2615) nor the tile buffer.
pub const START_UP_SLOTS: usize = 2;
/// The accumulators that hold any value: r0 to r3.
pub const ACCUMULATORS: u8 = 4;
/// Registers in each of the files A and B.
pub const FILE_REGISTERS: u8 = 32;
/// Lookups that one QPU may have outstanding on one TMU.
pub const TMU_QUEUE_DEPTH: usize = 4;
/// Semaphores on the chip.
pub const SEMAPHORES: usize = 16;
