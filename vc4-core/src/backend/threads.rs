//! Splits a threaded shader's blocks where it waits for loads, so that the other thread runs meanwhile.
//!
//! ```text
//! request a; collect a                  request a; request b
//! request b; collect b         =>       switch threads
//! add                                   collect a; collect b; add
//! ```
//!
//! Needs: constants placed, and r4 still copied out after each load.
//! Leaves: every result collected in the block after the switch that follows its request, and one
//! last switch, in the final block and before the tile buffer is touched.
//!
//! A switch destroys the accumulators and the flags. Ending the block there sees to both, since
//! neither ever lives from one block to the next.

use std::collections::BTreeSet;

use super::machine::{Block, Exit, Inst, MachineFunction, Queue};
use super::schedule::predecessors;

/// Fails if the tile buffer is needed before the last load, or if flags would have to outlive a switch.
pub fn switch_threads(program: &mut MachineFunction) -> Option<()> {
    let (regs, tmu_depth) = (program.classes.len(), program.flavour.tmu_depth());
    let mut new_position = Vec::new();
    for block in std::mem::take(&mut program.blocks) {
        new_position.push(program.blocks.len());
        let mut phases = phases(&block.insts, regs, tmu_depth);
        if block.exit == Exit::End && phases.len() == 1 {
            phases.insert(0, Vec::new());
        }
        let count = phases.len();
        for (index, insts) in phases.into_iter().enumerate() {
            let exit = match count - index {
                1 => block.exit,
                left => Exit::SwitchThreads { last: left == 2 && block.exit == Exit::End },
            };
            (exit == Exit::End || insts.iter().all(|inst| inst.queue() != Some(Queue::Ports)))
                .then_some(())?;
            sets_its_own_flags(&insts, exit).then_some(())?;
            program.blocks.push(Block { insts, exit, frequency: block.frequency });
        }
    }
    let targets = program.blocks.iter_mut().filter_map(|block| block.exit.target_mut());
    for target in targets {
        *target = new_position[*target];
    }
    Some(())
}

fn sets_its_own_flags(insts: &[Inst], exit: Exit) -> bool {
    let mut held = None;
    let are_guarded = insts.iter().all(|inst| {
        let before = held;
        held = inst.sets.or(held);
        inst.guard.is_none_or(|(flags, _)| before == Some(flags))
    });
    are_guarded && !matches!(exit, Exit::Branch { flags, .. } if held != Some(flags))
}

/// The instructions between one switch and the next.
fn phases(insts: &[Inst], regs: usize, tmu_depth: usize) -> Vec<Vec<Inst>> {
    let is_request = |index: &usize| matches!(insts[*index].queue(), Some(Queue::Requests(_)));
    let is_result = |index: usize| matches!(insts[index].queue(), Some(Queue::Results(_)));
    let mut requests = (0..insts.len()).filter(is_request).peekable();
    if requests.peek().is_none() {
        return vec![insts.to_vec()];
    }
    let predecessors = predecessors(insts, regs, tmu_depth);
    let mut is_taken = vec![false; insts.len()];
    let (mut phases, mut phase, mut swept) = (Vec::new(), Vec::new(), 0);
    loop {
        // Whatever was selected before the next request needs none of the results to come.
        let next = requests.peek().copied().unwrap_or(insts.len());
        phase.extend((swept..next).filter(|&index| !std::mem::replace(&mut is_taken[index], true)));
        swept = next;

        let mut results = Vec::new();
        while let Some(&request) = requests.peek() {
            let needed = ancestors(&predecessors, &is_taken, request);
            if needed.iter().any(|&index| is_result(index)) {
                break;
            }
            for &index in &needed {
                is_taken[index] = true;
            }
            phase.extend(needed);
            results.extend((request..insts.len()).find(|&index| is_result(index)));
            requests.next();
        }
        phases.push(phase.drain(..).map(|index| insts[index]).collect());
        if results.is_empty() {
            return phases;
        }
        for result in results {
            let copies_it = |index: &usize| {
                insts.get(*index).is_some_and(|next| next.args[0].reg() == insts[result].dest.reg())
            };
            // The copy must wait for whatever still reads the register that it overwrites.
            let last = Some(result + 1).filter(copies_it).unwrap_or(result);
            for index in ancestors(&predecessors, &is_taken, last) {
                is_taken[index] = true;
                phase.push(index);
            }
        }
    }
}

/// An instruction and all that it needs which is not yet taken, in their selected order.
fn ancestors(predecessors: &[Vec<usize>], is_taken: &[bool], index: usize) -> Vec<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![index]);
    while let Some(index) = pending.pop() {
        if !is_taken[index] && found.insert(index) {
            pending.extend(&predecessors[index]);
        }
    }
    found.into_iter().collect()
}
