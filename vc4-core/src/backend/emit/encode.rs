//! Encodes a bundle whose registers have classes and numbers.

use std::collections::BTreeSet;

use super::Line;
use crate::backend::allocate::Numbers;
use crate::backend::machine::{
    Bundle, Class, Dest, Inst, MachineFunction, Opcode, Operand, Reg, Role,
};
use crate::diagnostic::Span;
use crate::isa::{
    Alu, Condition, Instruction, LoadImmediate, LoadMode, MulOp, Mux, Output, ReadAddress,
    Semaphore, SmallImmediate, Space, WriteAddress,
};

pub struct Encoder<'a> {
    pub program: &'a MachineFunction,
    pub numbers: &'a Numbers,
}

fn load_immediate(immediate: u32, output: Output) -> Instruction {
    Instruction::LoadImmediate(LoadImmediate { mode: LoadMode::Word, output, immediate })
}

impl Encoder<'_> {
    pub fn line(&self, bundle: &Bundle) -> Line {
        let output = self.output(bundle);
        let opcode = bundle.add.map(|inst| inst.opcode);
        let instruction = match opcode {
            Some(Opcode::LoadImmediate(bits)) => load_immediate(bits, output),
            Some(Opcode::LoadStreamOffset) => load_immediate(0, output),
            Some(Opcode::Semaphore { number, up: true }) => {
                Instruction::Semaphore(Semaphore::release(number))
            }
            Some(Opcode::Semaphore { number, up: false }) => {
                Instruction::Semaphore(Semaphore::acquire(number))
            }
            _ => Instruction::Alu(self.alu(bundle, output)),
        };
        Line {
            instruction,
            uniform: bundle.insts().find_map(Inst::uniform),
            loads_stream_offset: opcode == Some(Opcode::LoadStreamOffset),
            is_anchored: bundle.insts().any(|inst| inst.role == Role::Validated),
            span: bundle
                .insts()
                .map(|inst| inst.span)
                .find(|&span| span != Span::NONE)
                .unwrap_or(Span::NONE),
        }
    }

    /// Lines that zero these file registers, one of each file at a time.
    pub fn clear(&self, regs: impl Iterator<Item = Reg>) -> Vec<Line> {
        let mut files = [BTreeSet::new(), BTreeSet::new()];
        for reg in regs {
            if let Some(Class::File(file)) = self.program.classes[reg] {
                files[file as usize].insert(WriteAddress(self.numbers[reg]));
            }
        }
        let next = || {
            let [a, b] = files.each_mut().map(BTreeSet::pop_first);
            let [waddr_add, waddr_mul] =
                [a, b].map(|address| address.unwrap_or(WriteAddress::NONE));
            let output = Output {
                waddr_add,
                waddr_mul,
                cond_add: Condition::Always,
                cond_mul: Condition::Always,
                ..Output::NONE
            };
            a.or(b).map(|_| Line::of(load_immediate(0, output), Span::NONE))
        };
        std::iter::from_fn(next).collect()
    }

    fn destination(&self, dest: Dest) -> (Option<Space>, WriteAddress) {
        match dest {
            Dest::None => (None, WriteAddress::NONE),
            Dest::Port(space, address) => (space, address),
            Dest::Quads(_) => (Some(Space::A), WriteAddress::R5),
            Dest::Sfu(function, _) => (None, function.address()),
            Dest::Reg(reg) | Dest::Merge(reg) => match self.program.classes[reg] {
                Some(Class::File(file)) => (Some(file), WriteAddress(self.numbers[reg])),
                Some(Class::R5) => (Some(Space::B), WriteAddress::R5),
                _ => (None, WriteAddress(WriteAddress::R0.0 + self.numbers[reg])),
            },
        }
    }

    fn output(&self, bundle: &Bundle) -> Output {
        let condition =
            |inst: &Inst| inst.guard.map_or(Condition::Always, |(_, condition)| condition);
        let mut output = Output::NONE;
        if let Some(inst) = &bundle.add {
            let (space, address) = self.destination(inst.dest);
            (output.waddr_add, output.cond_add, output.set_flags) =
                (address, condition(inst), inst.sets.is_some());
            output.write_swap = space == Some(Space::B);
        }
        if let Some(inst) = &bundle.mul {
            let (space, address) = self.destination(inst.dest);
            (output.waddr_mul, output.cond_mul) = (address, condition(inst));
            output.write_swap |= space == Some(Space::A);
        }
        output
    }

    fn alu(&self, bundle: &Bundle, output: Output) -> Alu {
        let mut alu = Alu { output, ..Alu::NOP };
        if let Some(Inst { opcode: Opcode::Collect(signal), .. }) = bundle.signal {
            alu.signal = signal;
        }
        // What either port can read takes the one that the other operands leave.
        let args = || bundle.insts().flat_map(|inst| inst.args);
        let port = |operand: Operand| operand.port(|reg| self.program.classes[reg]);
        let mut on_a = args().find(|&arg| port(arg) == Some(Space::A));
        let mut read = |alu: &mut Alu, operand: Operand| {
            let (space, address) = match operand {
                Operand::Small(immediate) => {
                    alu.set_small_immediate(immediate);
                    return Mux::B;
                }
                Operand::Reg(reg) | Operand::Unpacked(reg, _) => match self.program.classes[reg] {
                    Some(Class::File(file)) => (Some(file), ReadAddress(self.numbers[reg])),
                    Some(Class::R4) => return Mux::R4,
                    Some(Class::R5) => return Mux::R5,
                    _ => return Mux::ALL[usize::from(self.numbers[reg])],
                },
                Operand::Port(space, address) => (space, address),
                _ => (None, ReadAddress::UNIFORM),
            };
            if let Operand::Unpacked(_, unpack) = operand {
                alu.unpack = unpack;
            }
            if space
                .map_or_else(|| *on_a.get_or_insert(operand) == operand, |space| space == Space::A)
            {
                alu.raddr_a = address;
                Mux::A
            } else {
                alu.raddr_b = address;
                Mux::B
            }
        };
        let mut inputs = |alu: &mut Alu, inst: &Inst| {
            let first = read(alu, inst.args[0]);
            let is_unary =
                inst.args[1] == Operand::None || matches!(inst.opcode, Opcode::Rotate(_));
            (first, if is_unary { first } else { read(alu, inst.args[1]) })
        };
        if let Some(inst @ Inst { opcode: Opcode::Add(op) | Opcode::Either(op, _), .. }) =
            &bundle.add
        {
            (alu.add_a, alu.add_b) = inputs(&mut alu, inst);
            alu.op_add = *op;
        }
        if let Some(inst) = &bundle.mul {
            (alu.mul_a, alu.mul_b) = inputs(&mut alu, inst);
            alu.op_mul = if let Opcode::Mul(op) | Opcode::Either(_, op) = inst.opcode {
                op
            } else {
                MulOp::V8Min
            };
            if let Opcode::Rotate(rotation) = inst.opcode {
                alu.set_small_immediate(SmallImmediate::from_rotation(rotation));
            }
        }
        alu
    }
}
