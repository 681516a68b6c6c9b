//! `merge-blocks`: joins blocks that always follow one another.
//!
//! ```text
//! block0: a; jump block2
//! block1: c; return          =>   block0: a; b; c; return
//! block2: b; jump block1
//! ```
//!
//! Needs: the graph form. Leaves: no jump to a block that has no other predecessor, the entry and
//! the exits included; no empty block that only jumps, unless it heads a loop with a pragma or an
//! endless one; no unreachable block; and the blocks numbered in reverse postorder.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::graph::Graph;
use crate::ir::{Block, Function, Terminator, Unroll};

pub fn opt_merge_blocks(function: &mut Function) {
    thread_jumps(function);
    let graph = Graph::of(function);
    for &block in &graph.order {
        while let Terminator::Jump(next) = function.blocks[block].terminator
            && graph.predecessors[next].len() == 1
        {
            let absorbed = std::mem::take(&mut function.blocks[next]);
            function.blocks[block].nodes.extend(absorbed.nodes);
            function.blocks[block].terminator = absorbed.terminator;
        }
    }
    let graph = Graph::of(function);
    let mut old = std::mem::take(&mut function.blocks);
    for &block in &graph.order {
        let mut data = std::mem::take(&mut old[block]);
        data.terminator.retarget(|target| Block::new(graph.position[target] as usize));
        function.blocks.push(data);
    }
}

fn thread_jumps(function: &mut Function) {
    // In postorder a block's forward successors are settled before it is.
    let graph = Graph::of(function);
    let mut shortcut = SecondaryMap::<Block, Option<Block>>::new();
    for &block in graph.order.iter().rev() {
        let data = &mut function.blocks[block];
        data.terminator.retarget(|target| shortcut[target].unwrap_or(target));
        if let Terminator::Branch { condition, then, otherwise, .. } = data.terminator {
            match function.constant(condition) {
                Some(0) => function.blocks[block].terminator = Terminator::Jump(otherwise),
                None if then != otherwise => {}
                _ => function.blocks[block].terminator = Terminator::Jump(then),
            }
        }
        let data = &function.blocks[block];
        if let Terminator::Jump(target) = data.terminator
            && data.nodes.is_empty()
            && data.unroll == Unroll::Auto
        {
            shortcut[block] = Some(target);
        }
    }
    for &block in &graph.order {
        function.blocks[block].terminator.retarget(|target| shortcut[target].unwrap_or(target));
    }
}
