//! Steps from one address to the next, where a block would otherwise hold an offset for each.
//!
//! ```text
//! unif_addr = add p, $0             t = add p, $0;  unif_addr = t
//! unif_addr = add p, $0 + n   =>    u = add t, n;   unif_addr = u
//! unif_addr = add p, $0 + 2n        v = add u, n;   unif_addr = v
//! ```
//!
//! A launch value is normally read from the uniform stream for nothing. In a block that aims the
//! stream at a buffer each takes a register, and the rows of a matrix would take them all.
//!
//! Needs: constants not yet placed.

use std::collections::BTreeMap;

use super::machine::{Dest, Inst, MachineFunction, Opcode, Operand, Reg, Role, Word};
use crate::ir::{Expr, Expressions, polynomial};
use crate::isa::AddOp;

/// A chain needs its first offset, its step and a link, so a shorter one saves no register.
const SHORTEST_CHAIN: usize = 4;

pub fn chain_addresses(program: &mut MachineFunction, expressions: &Expressions) {
    for position in 0..program.blocks.len() {
        let insts = &program.blocks[position].insts;
        if !insts.iter().any(Inst::restarts_stream) {
            continue;
        }
        let links = links(insts, expressions);
        let mut addresses: BTreeMap<usize, Reg> = BTreeMap::new();
        let mut chained = Vec::with_capacity(insts.len() + links.len());
        for (index, &inst) in insts.iter().enumerate() {
            let Some(&link) = links.get(&index) else {
                chained.push(inst);
                continue;
            };
            let args = match link {
                Link::First => inst.args,
                Link::After(previous, step) => {
                    let step = match expressions.constant(step) {
                        Some(bits) => Operand::bits(bits as u32),
                        None => Operand::Constant(Word::Launch(step)),
                    };
                    [Operand::Reg(addresses[&previous]), step]
                }
            };
            let address = program.classes.push(None);
            addresses.insert(index, address);
            chained.push(Inst::new(inst.opcode, Dest::Reg(address), args, inst.span));
            let args = [Operand::Reg(address), Operand::None];
            chained.push(Inst { opcode: Opcode::MOVE, args, ..inst });
        }
        program.blocks[position].insts = chained;
    }
}

#[derive(Clone, Copy)]
enum Link {
    First,
    /// This far on from the address of the instruction at that index.
    After(usize, Expr),
}

/// The instructions that belong to chains, by index.
fn links(insts: &[Inst], expressions: &Expressions) -> BTreeMap<usize, Link> {
    // A register that is written again is another base.
    let mut written_at: BTreeMap<Reg, usize> = BTreeMap::new();
    let mut families: BTreeMap<_, Vec<(usize, Expr)>> = BTreeMap::new();
    for (index, inst) in insts.iter().enumerate() {
        if let Some((base, offset)) = as_address(inst) {
            let key = (base, written_at.get(&base).copied());
            families.entry(key).or_default().push((index, offset));
        }
        written_at.extend(inst.dest.reg().map(|reg| (reg, index)));
    }
    let mut links = BTreeMap::new();
    for family in families.values() {
        let step = |pair: &[(usize, Expr)]| {
            (pair[0].0, pair[1].0, polynomial::sub(expressions, pair[1].1, pair[0].1))
        };
        let steps: Vec<(usize, usize, Expr)> = family.windows(2).map(step).collect();
        let chains = steps.chunk_by(|one, next| one.2 == next.2);
        for chain in chains.filter(|chain| chain.len() + 1 >= SHORTEST_CHAIN) {
            links.entry(chain[0].0).or_insert(Link::First);
            links.extend(chain.iter().map(|&(from, to, step)| (to, Link::After(from, step))));
        }
    }
    links
}

/// The base and offset, if the instruction gives their sum to a TMU or to the stream.
fn as_address(inst: &Inst) -> Option<(Reg, Expr)> {
    let is_load = matches!(inst.dest, Dest::Port(_, port) if port.tmu().is_some());
    let is_plain = inst.role != Role::Validated && inst.guard.is_none() && inst.sets.is_none();
    match (inst.opcode, inst.args) {
        (
            Opcode::Add(AddOp::Add),
            [Operand::Reg(base), Operand::Constant(Word::Launch(offset))],
        ) if is_plain && (is_load || inst.restarts_stream()) => Some((base, offset)),
        _ => None,
    }
}
