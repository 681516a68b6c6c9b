//! Merges blocks, and removes the jumps that coalescing has made pointless.
//!
//! Selection already orders blocks so that the usual path of an `if` takes one branch and no jump.
//! Here a jump to a block with nothing in it goes straight on, a jump to the next block goes, and a
//! block joins the one before it when nothing else leads to it, the entry and the exit included.

use super::machine::{Block, Exit, MachineFunction};

pub fn merge_blocks(program: &mut MachineFunction) {
    let blocks = &mut program.blocks;
    // Where control that reaches each block first does something. Only loops jump backwards, by a branch.
    let mut landing: Vec<usize> = (0..blocks.len()).collect();
    for position in (0..blocks.len()).rev() {
        let block = &mut blocks[position];
        if let Some(target) = block.exit.target_mut().filter(|target| **target > position) {
            *target = landing[*target];
            if *target == landing[position + 1] {
                block.exit = Exit::Next;
            }
        }
        match block.exit {
            Exit::Next if block.insts.is_empty() => landing[position] = landing[position + 1],
            Exit::Jump(target) if block.insts.is_empty() => landing[position] = target,
            _ => {}
        }
    }

    let mut is_target = vec![false; blocks.len()];
    for target in blocks.iter_mut().filter_map(|block| block.exit.target_mut()) {
        is_target[*target] = true;
    }
    let mut merged: Vec<Block> = Vec::new();
    let mut new_position = Vec::with_capacity(blocks.len());
    for (mut block, is_target) in blocks.drain(..).zip(is_target) {
        match merged.last_mut() {
            Some(last) if !is_target && last.exit == Exit::Next => {
                last.insts.append(&mut block.insts);
                last.exit = block.exit;
            }
            Some(last) if !is_target && matches!(last.exit, Exit::Jump(_)) => {}
            _ => merged.push(block),
        }
        new_position.push(merged.len() - 1);
    }
    for target in merged.iter_mut().filter_map(|block| block.exit.target_mut()) {
        *target = new_position[*target];
    }
    *blocks = merged;
}
