//! Orders each block's instructions, pairs them, and gives its temporaries their register classes.
//!
//! Needs: constants placed, and a file for every register that lives from one block to another.
//! Leaves: bundles that each encode as one instruction, with no hazard within a block, and a class
//! for every register. A block that branches ends with the three bundles of its delay slots.
//!
//! On a QPU these are one problem. An instruction reads one register of each file, a file register
//! cannot be read straight after it is written, and only four accumulators escape both rules. So
//! this is a list scheduler that leaves a value's class open until its first use, when it is known
//! how long the value lived and what it is read with; see [`registers`].

mod bundle;
mod graph;
mod list;
mod lives;
mod registers;

use super::machine::{Block, Bundle, Exit, Inst, Liveness, MachineFunction};
use graph::Order;
use list::Attempt;

/// How freely instructions move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freedom {
    /// One at a time, as selected. It needs the fewest registers.
    InOrder,
    /// With at most this many more values live than in the selected order, as registers allow.
    Ahead(usize),
}

/// The bundles of each block, or the position of a block that ran out of registers.
pub fn schedule(
    program: &mut MachineFunction,
    liveness: &Liveness,
    freedom: Freedom,
) -> Result<Vec<Vec<Bundle>>, usize> {
    /// Below this many instructions the two orders seldom differ.
    const WORTH_TWO_TRIES: usize = 12;
    let hottest = program.blocks.iter().map(|block| block.frequency).max().unwrap_or(0);
    let mut scheduled = Vec::with_capacity(program.blocks.len());
    for position in 0..program.blocks.len() {
        let block = &program.blocks[position];
        let is_hot = block.frequency >= Block::ONCE.max(hottest / Block::ONCE)
            && block.insts.len() >= WORTH_TWO_TRIES;
        let orders = match freedom {
            Freedom::Ahead(_) if is_hot => &[Order::Source, Order::CriticalPath][..],
            _ => &[Order::Source],
        };
        let attempt = |order, freedom| Attempt::run(program, liveness, position, order, freedom);
        let best = orders
            .iter()
            .filter_map(|&order| attempt(order, freedom))
            .min_by_key(Attempt::duration);
        scheduled.push(
            best.or_else(|| attempt(Order::Source, Freedom::InOrder))
                .ok_or(position)?
                .accept(program),
        );
    }
    program.shares_r4 = false;
    Ok(scheduled)
}

/// For each instruction, those that must come before it.
pub fn predecessors(insts: &[Inst], regs: usize, tmu_depth: usize) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); insts.len()];
    for node in graph::build(insts.to_vec(), regs, Exit::Next, tmu_depth, Order::Source) {
        for edge in &node.successors {
            predecessors[edge.to].push(node.position);
        }
    }
    predecessors
}
