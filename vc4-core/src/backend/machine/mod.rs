//! The machine IR: QPU operations on virtual registers.
//!
//! Nothing here is implicit. A conditional write names the flags that it tests and says that it
//! keeps its register's other lanes; r4 and r5 are registers with a fixed class; and [`Inst::queue`]
//! is the one table of which operations push or pop a hardware queue. [`verify`] holds every pass to this.

mod liveness;
mod text;
mod verify;

use cranelift_entity::{PrimaryMap, entity_impl};

use super::Flavour;
use crate::diagnostic::Span;
use crate::ir::Expr;
use crate::isa::{
    AddOp, BranchCondition, Condition, MulOp, ReadAddress, Rotation, SfuOp, Signal, SmallImmediate,
    Space, Unpack, WriteAddress,
};
pub use liveness::{Liveness, RegSet};
pub use text::Scheduled;
pub use verify::{verify, verify_bundles};

/// A virtual register. It may be written more than once.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u32);
entity_impl!(Reg, "%");

/// What one instruction made of the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(pub u32);

#[derive(Clone, Debug)]
pub struct MachineFunction {
    pub flavour: Flavour,
    /// In the order of their layout. The first is the entry, and the last ends the program.
    pub blocks: Vec<Block>,
    /// Each register's class, once it has one.
    pub classes: PrimaryMap<Reg, Option<Class>>,
    pub r5: Reg,
    /// Whether the lives of registers in r4 may overlap, for the scheduler to sort out.
    pub shares_r4: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    File(Space),
    /// One of r0 to r3. Like r4 and r5, it never lives from one block to another.
    Accumulator,
    R4,
    R5,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub exit: Exit,
    /// A guess at how often it runs, against [`Block::ONCE`].
    pub frequency: u64,
}

/// Blocks are named by position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    End,
    /// Into the next block.
    Next,
    Jump(usize),
    /// To `target`, or else into the next block.
    Branch {
        flags: Flags,
        condition: BranchCondition,
        target: usize,
        usually_taken: bool,
        span: Span,
    },
    /// Into the next block, by way of the other thread.
    SwitchThreads {
        last: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inst {
    pub opcode: Opcode,
    pub dest: Dest,
    /// A unary operation has only the first.
    pub args: [Operand; 2],
    /// The lanes that it writes.
    pub guard: Option<(Flags, Condition)>,
    pub sets: Option<Flags>,
    pub role: Role,
    /// Rises along each [`Queue`].
    pub ticket: u32,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Add(AddOp),
    Mul(MulOp),
    /// The same operation on whichever ALU is free.
    Either(AddOp, MulOp),
    /// Its operand must be in an accumulator, unless it [stays in quads](Inst::stays_in_quads).
    /// The second operand is r5, if that holds the count.
    Rotate(Rotation),
    LoadImmediate(u32),
    /// Loads the offset in the uniform stream at which this block's uniforms start.
    LoadStreamOffset,
    /// A signal that loads r4.
    Collect(Signal),
    Semaphore {
        number: u8,
        up: bool,
    },
    /// Says that the register's content does not matter. It becomes no instruction.
    Undefine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dest {
    None,
    Reg(Reg),
    /// A register whose other lanes keep what they hold.
    Merge(Reg),
    /// r5, in which each quad takes the result of its first lane.
    Quads(Reg),
    /// A peripheral, in the one space that has it or in either.
    Port(Option<Space>, WriteAddress),
    /// The special function unit, whose result arrives in this register of class r4.
    Sfu(SfuOp, Reg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    None,
    Reg(Reg),
    /// Part of a register of file A, as an integer.
    Unpacked(Reg, Unpack),
    Small(SmallImmediate),
    /// Not yet given a register, a load immediate or a place in the uniform stream.
    Constant(Word),
    /// The next word of the uniform stream, which is laid out last, in the order of the code.
    Uniform(StreamWord),
    Port(Option<Space>, ReadAddress),
}

/// A value that is known by the time of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Word {
    Bits(u32),
    Launch(Expr),
    /// A `bool` expression: all ones or zero.
    Truth(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StreamWord {
    Value(Word),
    /// An offset into a shader's source, to which Linux adds the source's address.
    LoadBase(u16, Word),
    StreamAddress,
    /// A word of a buffer, at which the stream has been aimed.
    Data,
}

/// Constraints on an instruction that its operands do not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Linux's validator looks for this very instruction, so its result may not be copied and it
    /// may not leave its block.
    Validated,
    /// Part of a fetch that keeps its place among the ports.
    Fenced,
}

/// Hardware state that takes operations in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// The VPM, DMA, mutex, semaphores, host interrupt and tile buffer.
    Ports,
    /// The uniform stream, while it reads a buffer.
    Stream,
    Requests(usize),
    Results(usize),
}

/// The instructions that issue together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bundle {
    /// A load immediate or a semaphore is here too, and alone.
    pub add: Option<Inst>,
    pub mul: Option<Inst>,
    pub signal: Option<Inst>,
}

impl Block {
    pub const ONCE: u64 = 16;
}

impl Opcode {
    pub const MOVE: Self = Self::Either(AddOp::Or, MulOp::V8Min);

    /// Whether it takes a whole instruction word.
    pub fn is_exclusive(self) -> bool {
        matches!(self, Self::LoadImmediate(_) | Self::LoadStreamOffset | Self::Semaphore { .. })
    }
}

impl Dest {
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) | Self::Merge(reg) | Self::Quads(reg) | Self::Sfu(_, reg) => Some(reg),
            Self::None | Self::Port(..) => None,
        }
    }
}

impl Operand {
    pub fn bits(word: u32) -> Self {
        SmallImmediate::from_value(word).map_or(Self::Constant(Word::Bits(word)), Self::Small)
    }

    /// The read port that it needs, if only one will do.
    pub fn port(self, class: impl FnOnce(Reg) -> Option<Class>) -> Option<Space> {
        match self {
            Self::Small(_) => Some(Space::B),
            Self::Port(space, _) => space,
            _ => match class(self.reg()?)? {
                Class::File(space) => Some(space),
                _ => None,
            },
        }
    }

    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) | Self::Unpacked(reg, _) => Some(reg),
            _ => None,
        }
    }
}

impl Inst {
    pub fn new(opcode: Opcode, dest: Dest, args: [Operand; 2], span: Span) -> Self {
        Self { opcode, dest, args, guard: None, sets: None, role: Role::Plain, ticket: 0, span }
    }

    pub fn mov(dest: Dest, source: Operand, span: Span) -> Self {
        Self::new(Opcode::MOVE, dest, [source, Operand::None], span)
    }

    /// The destination and source, if it does nothing but copy a register.
    pub fn as_copy(&self) -> Option<(Reg, Reg)> {
        match (self.opcode, self.dest, self.args, self.sets) {
            (Opcode::MOVE, Dest::Reg(to), [Operand::Reg(from), Operand::None], None) => {
                Some((to, from))
            }
            _ => None,
        }
    }

    /// The registers whose values it needs: its operands, and one that it merges into.
    pub fn needs(&self) -> [Option<Reg>; 3] {
        let merged = if let Dest::Merge(reg) = self.dest { Some(reg) } else { None };
        [self.args[0].reg(), self.args[1].reg(), merged]
    }

    pub fn rename(&mut self, mut new: impl FnMut(Reg) -> Reg) {
        for arg in &mut self.args {
            if let Operand::Reg(reg) | Operand::Unpacked(reg, _) = arg {
                *reg = new(*reg);
            }
        }
        if let Dest::Reg(reg) | Dest::Merge(reg) | Dest::Quads(reg) | Dest::Sfu(_, reg) =
            &mut self.dest
        {
            *reg = new(*reg);
        }
    }

    pub fn queue(&self) -> Option<Queue> {
        match (self.opcode, self.dest, self.args[0]) {
            (Opcode::Collect(signal), ..) => {
                Some(signal.tmu().map_or(Queue::Ports, Queue::Results))
            }
            (Opcode::Semaphore { .. }, ..) => Some(Queue::Ports),
            _ if self.restarts_stream() => (self.role != Role::Validated).then_some(Queue::Stream),
            _ if self.uniform() == Some(StreamWord::Data) => Some(Queue::Stream),
            (_, Dest::Port(_, address), _) => {
                Some(address.tmu().map_or(Queue::Ports, Queue::Requests))
            }
            (
                _,
                _,
                Operand::Port(_, ReadAddress::VPM | ReadAddress::DMA_WAIT | ReadAddress::MUTEX),
            ) => Some(Queue::Ports),
            _ => None,
        }
    }

    /// The count of a rotation within quads. It takes the port of file B from the operand.
    pub fn quad_rotation(&self) -> Option<Operand> {
        let Opcode::Rotate(rotation) = self.opcode else { return None };
        self.stays_in_quads().then(|| Operand::Small(SmallImmediate::from_rotation(rotation)))
    }

    /// Whether no lane that matters takes anything from another quad, even in a rotation.
    pub fn stays_in_quads(&self) -> bool {
        matches!(self.dest, Dest::Quads(_))
    }

    pub fn restarts_stream(&self) -> bool {
        matches!(self.dest, Dest::Port(_, WriteAddress::UNIFORMS_ADDRESS))
    }

    pub fn uniform(&self) -> Option<StreamWord> {
        match self.args {
            [Operand::Uniform(word), _] | [_, Operand::Uniform(word)] => Some(word),
            _ => None,
        }
    }
}

impl Bundle {
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        [self.add.as_ref(), self.mul.as_ref(), self.signal.as_ref()].into_iter().flatten()
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        [self.add.as_mut(), self.mul.as_mut(), self.signal.as_mut()].into_iter().flatten()
    }
}

impl Exit {
    /// Where the block at `position` may go.
    pub fn successors(self, position: usize) -> impl Iterator<Item = usize> {
        let slots = match self {
            Self::End => [None, None],
            Self::Next | Self::SwitchThreads { .. } => [Some(position + 1), None],
            Self::Jump(target) => [Some(target), None],
            Self::Branch { target, .. } => [Some(target), Some(position + 1)],
        };
        slots.into_iter().flatten()
    }

    pub fn target_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Jump(target) | Self::Branch { target, .. } => Some(target),
            _ => None,
        }
    }
}

impl MachineFunction {
    pub fn new(flavour: Flavour) -> Self {
        let mut classes = PrimaryMap::new();
        let r5 = classes.push(Some(Class::R5));
        Self { flavour, blocks: Vec::new(), classes, r5, shares_r4: false }
    }

    pub fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (position, block) in self.blocks.iter().enumerate() {
            for successor in block.exit.successors(position) {
                predecessors[successor].push(position);
            }
        }
        predecessors
    }
}
