//! Picks a register within each class, by colouring the graph of overlapping lives.
//!
//! Registers are coloured in the order of their first writes. Within a block lives are intervals,
//! for which that order needs no more colours than are ever live at once.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::backend::machine::{Bundle, Class, Liveness, MachineFunction, Reg, RegSet};
use crate::isa::ACCUMULATORS;

/// Each register's number within its class.
pub type Numbers = SecondaryMap<Reg, u8>;

/// Fails with the position of a block in which a class overflows.
pub fn number(
    program: &MachineFunction,
    liveness: &Liveness,
    blocks: &[Vec<Bundle>],
) -> Result<Numbers, usize> {
    let mut overlaps: SecondaryMap<Reg, Vec<Reg>> =
        SecondaryMap::with_capacity(program.classes.len());
    let mut live = RegSet::default();
    for (bundles, live_out) in blocks.iter().zip(&liveness.live_out) {
        live.reset(live_out);
        for bundle in bundles.iter().rev() {
            let written = || bundle.insts().filter_map(|inst| inst.dest.reg());
            for reg in written() {
                live.insert(reg);
            }
            for reg in written() {
                let class = program.classes[reg];
                for &other in live.members() {
                    if other != reg && program.classes[other] == class {
                        overlaps[reg].push(other);
                        overlaps[other].push(reg);
                    }
                }
            }
            for reg in written() {
                live.remove(reg);
            }
            for reg in bundle.insts().flat_map(|inst| inst.needs()).flatten() {
                live.insert(reg);
            }
        }
    }

    let (mut numbers, mut done) = (Numbers::new(), EntitySet::new());
    for (position, bundles) in blocks.iter().enumerate() {
        let written = bundles.iter().flat_map(Bundle::insts).filter_map(|inst| inst.dest.reg());
        for reg in liveness.live_in[position].iter().copied().chain(written) {
            let size = match program.classes[reg] {
                Some(Class::File(_)) => program.flavour.file_size(),
                Some(Class::Accumulator) => ACCUMULATORS,
                _ => continue,
            };
            if done.insert(reg) {
                let rivals = overlaps[reg].iter().filter(|&&other| done.contains(other));
                let taken = rivals.fold(0u64, |taken, &other| taken | 1 << numbers[other]);
                numbers[reg] = Some(taken.trailing_ones() as u8)
                    .filter(|&free| free < size)
                    .ok_or(position)?;
            }
        }
    }
    Ok(numbers)
}
