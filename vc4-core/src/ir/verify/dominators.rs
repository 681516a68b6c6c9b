//! Dominators, by Cooper, Harvey and Kennedy's "A Simple, Fast Dominance Algorithm". The verifier
//! has its own, so that it shares no mistake with the passes that it checks.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Function};

/// The blocks that each block immediately dominates. Unreachable blocks are nobody's.
pub fn tree(function: &Function) -> SecondaryMap<Block, Vec<Block>> {
    let mut predecessors: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    let mut postorder = Vec::new();
    let mut position: SecondaryMap<Block, usize> = SecondaryMap::new();
    let successors = |block: Block| (block, function.blocks[block].terminator.successors());
    let mut path = vec![successors(Block::ENTRY)];
    while let Some((block, remaining)) = path.last_mut() {
        if let Some(next) = remaining.next() {
            predecessors[next].push(*block);
            if predecessors[next].len() == 1 {
                path.push(successors(next));
            }
        } else {
            position[*block] = postorder.len();
            postorder.push(*block);
            path.pop();
        }
    }

    let entry = position[Block::ENTRY];
    let mut parents = vec![None; entry + 1];
    parents[entry] = Some(entry);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, &block) in postorder[..entry].iter().enumerate().rev() {
            let common_ancestor = |mut a: usize, mut b: usize| {
                while a != b {
                    let lower = if a < b { &mut a } else { &mut b };
                    *lower = parents[*lower].unwrap_or(entry);
                }
                a
            };
            let sources = predecessors[block].iter().map(|&source| position[source]);
            let parent =
                sources.filter(|&source| parents[source].is_some()).reduce(common_ancestor);
            changed |= std::mem::replace(&mut parents[index], parent) != parent;
        }
    }

    let mut children: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    for (&block, parent) in postorder[..entry].iter().zip(parents) {
        children[postorder[parent.unwrap_or(entry)]].push(block);
    }
    children
}
