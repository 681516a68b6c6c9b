//! Moves a block's busiest operands to r5 and an accumulator, as part of `schedule`.
//!
//! An operand that many instructions read would keep a read port from their partners.
//!
//! Needs: constants not yet placed.

use std::collections::BTreeMap;

use super::machine::{Class, Dest, Inst, MachineFunction, Opcode, Operand, Reg, Role, Word};

/// An operand is worth an accumulator if this many instructions of a block read it, and one in this many.
const BUSY_OPERAND: usize = 6;

pub fn free_read_ports(program: &mut MachineFunction) {
    for block in &mut program.blocks {
        let mut constants: BTreeMap<Word, usize> = BTreeMap::new();
        let mut regs: BTreeMap<Reg, usize> = BTreeMap::new();
        for inst in block
            .insts
            .iter()
            .filter(|inst| inst.role != Role::Validated && inst.opcode != Opcode::MOVE)
        {
            for arg in inst.args {
                match arg {
                    Operand::Constant(word) => *constants.entry(word).or_default() += 1,
                    Operand::Reg(reg) => *regs.entry(reg).or_default() += 1,
                    _ => {}
                }
            }
        }
        if block.insts.iter().any(|inst| inst.dest.reg() == Some(program.r5)) {
            constants = BTreeMap::new();
        }
        for written in block.insts.iter().filter_map(|inst| inst.dest.reg()) {
            regs.remove(&written);
        }
        let threshold = BUSY_OPERAND.max(block.insts.len() / BUSY_OPERAND);
        let constant =
            busiest(constants, threshold).map(|word| (Operand::Constant(word), program.r5));
        let reg = busiest(regs, threshold)
            .map(|reg| (Operand::Reg(reg), program.classes.push(Some(Class::Accumulator))));
        for (busy, copy) in constant.into_iter().chain(reg) {
            let args = block.insts.iter_mut().flat_map(|inst| &mut inst.args);
            for arg in args.filter(|arg| **arg == busy) {
                *arg = Operand::Reg(copy);
            }
            block.insts.insert(0, Inst::mov(Dest::Reg(copy), busy, block.insts[0].span));
        }
    }
}

fn busiest<T>(reads: BTreeMap<T, usize>, threshold: usize) -> Option<T> {
    reads
        .into_iter()
        .filter(|(_, count)| *count >= threshold)
        .max_by_key(|(_, count)| *count)
        .map(|(operand, _)| operand)
}
