//! Splits the registers that live between blocks over the two files.
//!
//! An instruction reads one register of each file, so operands that meet should be in different
//! ones. That is a maximum cut, weighted by how often they meet; a greedy pass and one pass of
//! second thoughts come close enough, and the scheduler copies an operand where they fail.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::backend::machine::{Class, Inst, Liveness, MachineFunction, Operand, Reg};
use crate::isa::Space;

/// Registers of each file that are left to temporaries, if there is a choice.
const RESERVE: usize = 3;

pub fn choose_files(program: &mut MachineFunction, liveness: &Liveness) {
    // The blocks at whose end each register is live; every register that crosses an edge is in some.
    let mut ends: SecondaryMap<Reg, Vec<usize>> = SecondaryMap::new();
    let (mut crossing, mut seen) = (Vec::new(), EntitySet::new());
    for (position, live) in liveness.live_out.iter().enumerate() {
        for &reg in live {
            ends[reg].push(position);
            crossing.extend(seen.insert(reg).then_some(reg));
        }
    }
    let mut meetings: SecondaryMap<Reg, Vec<(Operand, u64)>> = SecondaryMap::new();
    for block in &program.blocks {
        let reads = |inst: &Inst| [inst.args[0], inst.quad_rotation().unwrap_or(inst.args[1])];
        for [a, b] in block.insts.iter().map(reads).filter(|[a, b]| a != b) {
            for (reg, other) in [(a.reg(), b), (b.reg(), a)] {
                if let Some(reg) = reg.filter(|&reg| seen.contains(reg)) {
                    meetings[reg].push((other, block.frequency));
                }
            }
        }
    }

    let mut loads = vec![[0usize; 2]; program.blocks.len()];
    crossing.retain(|&reg| {
        let Some(Class::File(file)) = program.classes[reg] else { return true };
        for &end in &ends[reg] {
            loads[end][file as usize] += 1;
        }
        false
    });
    let mut weights: SecondaryMap<Reg, u64> = SecondaryMap::new();
    for &reg in &crossing {
        weights[reg] = meetings[reg].iter().map(|&(_, weight)| weight).sum();
    }
    crossing.sort_by_key(|&reg| std::cmp::Reverse(weights[reg]));
    let comfortable = usize::from(program.flavour.file_size()) - RESERVE;
    for &reg in crossing.iter().chain(&crossing) {
        if let Some(Class::File(file)) = program.classes[reg] {
            for &end in &ends[reg] {
                loads[end][file as usize] -= 1;
            }
        }
        let cost = |file: Space| {
            let load = ends[reg].iter().map(|&end| loads[end][file as usize]).max().unwrap_or(0);
            let clashes =
                meetings[reg].iter().filter(|(other, _)| port(program, *other) == Some(file));
            (
                (load + 1).saturating_sub(comfortable),
                clashes.map(|&(_, weight)| weight).sum::<u64>(),
                load,
            )
        };
        // On a tie, file B is left to small immediates.
        let file = if cost(Space::A) <= cost(Space::B) { Space::A } else { Space::B };
        program.classes[reg] = Some(Class::File(file));
        for &end in &ends[reg] {
            loads[end][file as usize] += 1;
        }
    }
}

fn port(program: &MachineFunction, operand: Operand) -> Option<Space> {
    operand.port(|reg| program.classes[reg])
}
